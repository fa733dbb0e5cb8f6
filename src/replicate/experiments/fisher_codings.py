"""Every Fisher variant as sums over cached statistics, and from there as a Gram matrix (Khan et al., section 3)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replicate.coding.fisher import gradient, per_descriptor
from replicate.coding.normalise import improve, signed_root
from replicate.coding.scale_groups import relative_scales, scale_groups, size_bins
from replicate.evaluation.svm import Products, inner_products, joined
from replicate.experiments.fisher_features import FisherFeatures, Part
from replicate.experiments.parallel import each, threads
from replicate.experiments.settings import Variant, Vocabulary

VECTOR_BYTES = 700_000_000  # blocks are built together up to this size, from one reading of the cache


class Block(NamedTuple):
    """One stretch of a concatenated vector. `members` has, for each sample, the parts whose statistics it sums."""

    vocabulary: Vocabulary
    members: tuple[tuple[Part, ...], ...]
    equal_weights: bool = False
    normalised: bool = True
    cell: int | None = None

    def vector(self, row: int, statistics: dict[Part, NDArray], weights: NDArray) -> NDArray | float:
        """(2KD,) for one sample, or 0 for an empty group."""
        parts = [statistics[part] if self.cell is None else statistics[part][self.cell] for part in self.members[row]]
        if not parts:
            return 0.0
        first, *others = map(per_descriptor, parts) if self.equal_weights else parts
        summed = gradient(sum(others, first), weights)
        return improve(summed) if self.normalised else signed_root(summed / len(parts))  # Equation 3's 1 / |S|


def blocks_of(variant: Variant, scales: tuple[float, ...], box_sizes: NDArray, mean_box_size: NDArray) -> list[Block]:
    """A variant's scale groups and spatial cells, for samples with boxes (n, 2)."""
    scales = variant.scales or scales
    coded = relative_scales(scales, box_sizes, mean_box_size) if variant.method == "relative" else scales
    groups = np.broadcast_to(variant.groups or scale_groups(coded, variant.thresholds), (len(box_sizes), len(scales)))
    blocks = [
        Block(
            variant.vocabulary,
            tuple(tuple(compress(scales, row)) for row in (groups == group).tolist()),
            variant.weighting == "scales",
            variant.normalise == "groups",
        )
        for group in range(max(variant.groups or [len(variant.thresholds)]) + 1)
    ]
    cells = range(4 if variant.method == "fv-sp" else 0)
    return blocks + [Block(variant.vocabulary, ((scales,),) * len(box_sizes), cell=cell) for cell in cells]


def vectors(features: FisherFeatures, blocks: Sequence[Block], samples: Sequence[int]) -> Iterator[NDArray]:
    """Each block's vectors (samples, 2KD), in order."""
    for vocabulary, run in groupby(blocks, lambda block: block.vocabulary):
        own = list(run)
        at_once = max(1, VECTOR_BYTES // (8 * len(samples) * features.mixtures[vocabulary].means.size))
        for start in range(0, len(own), at_once):
            yield from _together(features, own[start : start + at_once], samples)


def _together(features: FisherFeatures, blocks: Sequence[Block], samples: Sequence[int]) -> Iterator[NDArray]:
    vocabulary = blocks[0].vocabulary
    weights, means, _ = features.mixtures[vocabulary]
    arrays = [np.empty((len(samples), 2 * means.size), np.float32) for _ in blocks]

    def fill(row: int) -> None:
        parts = list({part for block in blocks for part in block.members[row]})
        statistics = features.statistics(samples[row], vocabulary, parts)
        for block, array in zip(blocks, arrays, strict=True):
            array[row] = block.vector(row, statistics, weights)

    list(each(fill, range(len(samples)), "Coding", min(2, threads())))  # more would only queue for the GIL
    while arrays:
        yield arrays.pop(0)


def gram_matrices(
    features: FisherFeatures, variants: Sequence[Variant], scales: tuple[float, ...], train: list[int], test: list[int]
) -> Iterator[NDArray]:
    """Each variant's inner products (train + test, train). A block that variants share is computed once."""
    box_sizes = np.array([features.crops.box_size(sample) for sample in train + test])
    plans = [blocks_of(variant, scales, box_sizes, box_sizes[: len(train)].mean(axis=0)) for variant in variants]
    uses = Counter(block for plan in plans for block in plan)
    fresh = vectors(features, list(uses), train + test)
    held: dict[Block, Products] = {}

    def products(block: Block) -> Products:
        if block not in held:
            held[block] = inner_products(next(fresh), len(train))
        uses[block] -= 1
        return held[block] if uses[block] else held.pop(block)

    for variant, plan in zip(variants, plans, strict=True):
        gram = joined(map(products, plan))
        if variant.box_size:  # added after normalising, so that the Fisher vector's own kernel is unchanged
            bins = size_bins(box_sizes, box_sizes[: len(train)])
            gram += bins[:, None] == bins[: len(train)]
        yield gram
