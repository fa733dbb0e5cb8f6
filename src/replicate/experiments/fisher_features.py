"""The network pass for Fisher vectors: each sample's statistics, by scale and vocabulary (Khan et al., section 4)."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from replicate.coding.fisher import FisherEncoder
from replicate.coding.gmm import Mixture
from replicate.errors import ReplicateError
from replicate.experiments import cache
from replicate.experiments.crops import Crops
from replicate.experiments.settings import FISHER_METHODS, Experiment, Vocabulary
from replicate.features.network import Network
from replicate.features.sizes import zoomed_size
from replicate.features.windows import Geometry

# What is cached for a sample and a vocabulary: the statistics of one scale, or of the 2 x 2 cells over several.
Part = float | tuple[float, ...]


def needed_parts(experiment: Experiment) -> dict[Vocabulary, list[Part]]:
    """The main vocabulary keeps its cells whether or not `fv-sp` is asked for, so that it can be asked for later."""
    parts: dict[Vocabulary, dict[Part, None]] = {}
    for variant in experiment.classifiers():
        if variant.method in FISHER_METHODS:
            scales = variant.scales or experiment.scales
            spatial = variant.method == "fv-sp" or (variant.vocabulary, scales) == (Vocabulary(), experiment.scales)
            parts.setdefault(variant.vocabulary, {}).update(dict.fromkeys([*scales, *[scales] * spatial]))
    return {vocabulary: list(own) for vocabulary, own in parts.items()}


def scales_of(parts: Sequence[Part]) -> list[float]:
    """The zooms that the network must see."""
    return sorted({scale for part in parts for scale in (part if isinstance(part, tuple) else [part])})


def split_quadrants(level: Tensor, geometry: Geometry, height: int, width: int) -> list[Tensor]:
    """A map (h, w, D) as four, by the quarter of the zoomed crop in which each descriptor is centred."""
    row, column = (
        max(0, int(np.ceil(((side - 1) / 2 - geometry.offset) / geometry.stride))) for side in (height, width)
    )
    return [part for half in (level[:row], level[row:]) for part in (half[:, :column], half[:, column:])]


def encode(network: Network, pixels: Tensor, wanted: Sequence[tuple[Mixture, list[Part]]]) -> list[list[NDArray]]:
    """For each mixture and part, statistics (K, 1 + 2D) or (4, K, 1 + 2D). On a GPU nothing else leaves the device."""
    scales = scales_of([part for _, parts in wanted for part in parts])
    maps = dict(zip(scales, network.descriptors(pixels, scales), strict=True))
    on_cpu, (height, width, _) = network.device.type == "cpu", pixels.shape

    def statistics(encoder: FisherEncoder, level: Tensor) -> Tensor:
        descriptors = level.flatten(0, 1)
        return torch.asarray(encoder.statistics(descriptors.numpy() if on_cpu else descriptors))

    def of_part(encoder: FisherEncoder, part: Part) -> Tensor:
        if not isinstance(part, tuple):
            return statistics(encoder, maps[part]).float()
        geometry = network.backbone.geometry
        fours = [split_quadrants(maps[scale], geometry, *zoomed_size(height, width, scale)) for scale in part]
        cells = [torch.cat([level.flatten(0, 1) for level in cell])[None] for cell in zip(*fours, strict=True)]
        return torch.stack([statistics(encoder, cell) for cell in cells]).float()

    results = []
    for mixture, parts in wanted:
        encoder = FisherEncoder(mixture) if on_cpu else FisherEncoder(mixture, True, torch, network.device)
        results.append([of_part(encoder, part) for part in parts])
    return [[sums.cpu().numpy() for sums in own] for own in results]


class FisherFeatures:
    """One pass serves every vocabulary."""

    def __init__(self, crops: Crops, parts: dict[Vocabulary, list[Part]], mixtures: dict[Vocabulary, Mixture]) -> None:
        self.crops, self.parts, self.mixtures = crops, parts, mixtures
        self._digests = {vocabulary: cache.digest(mixture) for vocabulary, mixture in mixtures.items()}

    def _keys(self, sample: int, vocabulary: Vocabulary) -> dict[Part, object]:
        start = self.crops.key(sample), self._digests[vocabulary]
        return {part: (*start, part) for part in self.parts[vocabulary]}

    def missing(self, sample: int) -> dict[Vocabulary, list[Part]]:
        """What the cache lacks of a sample."""
        absent = {
            vocabulary: [
                part for part, key in self._keys(sample, vocabulary).items() if not cache.has("statistics", key)
            ]
            for vocabulary in self.parts
        }
        return {vocabulary: parts for vocabulary, parts in absent.items() if parts}

    def fill_cache(self, samples: Sequence[int]) -> None:
        """The network pass. Finished samples are set aside first, so that a resumed run's time left is true."""
        unfinished = [sample for sample in samples if self.missing(sample)]
        self.crops.visit(lambda sample: self._extract(sample, self.missing(sample)), unfinished, "Network pass")

    def _extract(self, sample: int, wanted: dict[Vocabulary, list[Part]]) -> list[list[NDArray]]:
        if not wanted:  # another run on the same cache was quicker
            return []
        results = self.crops.apply(encode, sample, [(self.mixtures[each], parts) for each, parts in wanted.items()])
        for (vocabulary, parts), arrays in zip(wanted.items(), results, strict=True):
            keys = self._keys(sample, vocabulary)
            for part, sums in zip(parts, arrays, strict=True):
                if not np.isfinite(sums).all():
                    image = self.crops.regions[sample].image
                    raise ReplicateError(
                        f"the network overflowed on {image}: use --precision float32, or other weights"
                    )
                cache.store("statistics", keys[part], {"sums": sums})
        return results

    def statistics(self, sample: int, vocabulary: Vocabulary, parts: Sequence[Part]) -> dict[Part, NDArray]:
        """As `encode` gave them. Entries that are lost or damaged are computed again."""
        keys = self._keys(sample, vocabulary)
        found = {part: entry["sums"] for part in parts if (entry := cache.load("statistics", keys[part]))}
        if lost := [part for part in parts if part not in found]:
            found.update(zip(lost, self._extract(sample, {vocabulary: lost})[0], strict=True))
        return found
