"""The network pass for Fisher vectors, and the codings that are sums over what it caches (Khan et al., section 3)."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from replicate.coding.fisher import fisher_statistics, improved_vector
from replicate.coding.gmm import Mixture
from replicate.coding.scale_groups import relative_scales, scale_groups
from replicate.experiments import cache
from replicate.experiments.crops import Crops
from replicate.experiments.settings import Variant, Vocabulary
from replicate.features.pyramid import zoomed_size
from replicate.features.windows import Geometry

QUADRANTS = "quadrants"
# What is cached for a sample and a vocabulary: one scale's statistics, or those of the 2 x 2 cells over all scales.
Part = float | str


def split_quadrants(descriptors: NDArray, geometry: Geometry, height: int, width: int) -> list[NDArray]:
    """A map (h, w, D) as four sets (N, D), by the quarter of the zoomed crop in which each descriptor is centred."""
    row, column = (int(np.ceil(((side - 1) / 2 - geometry.offset) / geometry.stride)) for side in (height, width))
    parts = [part for half in np.split(descriptors, [max(row, 0)]) for part in np.split(half, [max(column, 0)], axis=1)]
    return [part.reshape(-1, descriptors.shape[2]) for part in parts]


class FisherFeatures:
    """One pass serves every vocabulary. Those in `spatial` also keep quadrants, asked for or not, for `fv-sp`."""

    def __init__(
        self, crops: Crops, scales: Sequence[float], mixtures: dict[Vocabulary, Mixture], spatial: set[Vocabulary]
    ) -> None:
        self.crops, self.scales, self.mixtures = crops, tuple(scales), mixtures
        self._digests = {vocabulary: cache.digest(mixture) for vocabulary, mixture in mixtures.items()}
        self._entries: list[tuple[Vocabulary, Part]] = [(each, scale) for each in mixtures for scale in scales]
        self._entries += [(vocabulary, QUADRANTS) for vocabulary in spatial]

    def _key(self, sample: int, vocabulary: Vocabulary, part: Part) -> object:
        return self.crops.key(sample), self._digests[vocabulary], self.scales if part == QUADRANTS else part

    def _missing(self, sample: int) -> list[tuple[Vocabulary, Part]]:
        return [entry for entry in self._entries if cache.load("statistics", self._key(sample, *entry)) is None]

    def fill_cache(self, samples: Sequence[int]) -> None:
        """The network pass. Finished samples are set aside first, so that a resumed run's time left is true."""
        missing = list(self.crops.each(self._missing, samples, "Reading the cache"))
        self.crops.visit(self._extract, list(compress(samples, missing)), "Network pass")

    def _extract(self, sample: int) -> dict[tuple[Vocabulary, Part], NDArray]:
        """Run the network if the cache lacks any of a sample's entries, and return those that were added."""
        missing = self._missing(sample)
        if not missing:
            return {}
        network = self.crops.network
        scales = [scale for scale in self.scales if any(part in (scale, QUADRANTS) for _, part in missing)]
        maps = [level.cpu().numpy() for level in network.descriptors(self.crops.pixels(sample), scales)]
        # Always by quadrant, so that an entry has the same bits whether or not its run kept the quadrants.
        sets = [
            split_quadrants(level, network.backbone.geometry, *zoomed_size(*self.crops.shape(sample), scale))
            for scale, level in zip(scales, maps, strict=True)
        ]
        added = {}
        for vocabulary in dict(missing):
            statistics = np.array([[fisher_statistics(x, self.mixtures[vocabulary]) for x in four] for four in sets])
            for part in (part for owner, part in missing if owner == vocabulary):
                summed = statistics.sum(axis=0) if isinstance(part, str) else statistics[scales.index(part)].sum(axis=0)
                added[vocabulary, part] = summed.astype(np.float32)
                cache.store("statistics", self._key(sample, vocabulary, part), {"sums": added[vocabulary, part]})
        return added

    def statistics(self, sample: int, vocabulary: Vocabulary, part: Part) -> NDArray:
        """(K, 1 + 2D) for a scale, or (4, K, 1 + 2D) for `QUADRANTS`. A lost entry is computed again."""
        while (entry := cache.load("statistics", self._key(sample, vocabulary, part))) is None:
            if (vocabulary, part) in (added := self._extract(sample)):
                return added[vocabulary, part]
        return entry["sums"]

    def blocks(self, variant: Variant, samples: Sequence[int], mean_box_size: NDArray) -> Iterator[NDArray]:
        """The improved vectors (samples, 2KD) of each scale group or spatial cell, to be concatenated."""
        vocabulary = variant.vocabulary
        weights, means, _ = self.mixtures[vocabulary]

        def of_group(group: int, sample: int) -> NDArray:
            scales = np.array(self.scales)
            if variant.method == "relative":
                scales = relative_scales(scales, self.crops.regions[sample].box.size, mean_box_size)
            total = np.zeros((len(weights), 1 + 2 * means.shape[1]), np.float32)
            for index in np.flatnonzero(scale_groups(scales, variant.thresholds) == group):
                total += self.statistics(sample, vocabulary, self.scales[index])
            return total

        def of_quadrant(quadrant: int, sample: int) -> NDArray:
            return self.statistics(sample, vocabulary, QUADRANTS)[quadrant]

        def block(statistics_of: Callable[[int], NDArray]) -> NDArray:
            vectors = np.empty((len(samples), 2 * means.size), np.float32)
            rows = self.crops.each(lambda sample: improved_vector(statistics_of(sample), weights), samples, "Coding")
            for row, vector in enumerate(rows):
                vectors[row] = vector
            return vectors

        for group in range(len(variant.thresholds) + 1):
            yield block(partial(of_group, group))
        if variant.method == "fv-sp":
            for quadrant in range(4):
                yield block(partial(of_quadrant, quadrant))
