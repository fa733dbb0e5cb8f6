"""What every feature source starts from: a network, and the checked samples' crops with their cache keys."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from replicate.datasets.dataset import Sample
from replicate.datasets.images import Region, check_sample, open_image
from replicate.experiments.parallel import each
from replicate.features.network import Network
from replicate.features.pyramid import crop, grow


def check_samples(samples: Sequence[Sample]) -> list[Region]:
    """Decode every image once, so that a bad one is named before the long work starts."""
    return list(each(check_sample, samples, "Checking images", torch.get_num_threads()))


@dataclass(frozen=True)
class Crops:
    """Samples are known by their index in `regions`."""

    network: Network
    regions: Sequence[Region]
    growth: float

    def edges(self, sample: int) -> tuple[int, int, int, int]:
        """The grown box: left, top, right and bottom."""
        region = self.regions[sample]
        return grow(region.box, region.image_size, self.growth)

    def shape(self, sample: int) -> tuple[int, int]:
        """The crop's height and width."""
        left, top, right, bottom = self.edges(sample)
        return bottom - top, right - left

    def pixels(self, sample: int) -> Tensor:
        """The crop (H, W, 3)."""
        region = self.regions[sample]
        return crop(open_image(region.image), region.box, self.growth)

    def content(self, sample: int) -> tuple[object, ...]:
        """Names the crop's pixels, whatever their file is called."""
        return self.regions[sample].digest, self.edges(sample)

    def key(self, sample: int) -> tuple[object, ...]:
        """Names the crop's activations."""
        return self.content(sample), self.network.identity

    def each[R](self, function: Callable[[int], R], samples: Sequence[int], label: str) -> Iterator[R]:
        """`function` of each sample, on as many threads as suit the network."""
        return each(function, samples, label, self.network.workers)

    def visit(self, function: Callable[[int], object], samples: Sequence[int], label: str) -> None:
        """As `each`, for a function that fills the cache: results are dropped at once."""
        for _ in self.each(lambda sample: function(sample) is None, samples, label):
            pass
