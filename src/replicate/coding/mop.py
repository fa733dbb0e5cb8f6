"""One level of multi-scale orderless pooling: PCA, VLAD, PCA again (Li and Zhou, "The proposed MOP-CNN")."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from replicate.coding.normalise import unit_length
from replicate.coding.pca import Projection, fit_pca
from replicate.coding.vlad import Codebook, fit_codebook, vlad
from replicate.errors import ReplicateError

IMAGES_AT_ONCE = 128


@dataclass(frozen=True)
class MopSizes:
    """The paper's sizes, and the most patches on which the first PCA and the codebook are fitted."""

    patch_dimensions: int = 500
    centres: int = 100
    neighbours: int = 5
    dimensions: int = 4096
    fitting_patches: int = 100_000


def fit_patch_coding(
    patches: Callable[[int], NDArray], train: Sequence[int], sizes: MopSizes, seed: int = 0
) -> tuple[Projection, Codebook, dict[str, int]]:
    """The first PCA and the codebook, from the training images' patch features (P, D), and their sizes."""
    rng = np.random.default_rng(seed)
    each = max(1, sizes.fitting_patches // len(train))
    # Copied, since a slice would keep all of its image's patches in memory.
    sample = np.concatenate([rng.permutation(patches(image))[:each].copy() for image in train], dtype=np.float32)
    reduce = fit_pca(sample, sizes.patch_dimensions, seed)
    if not len(reduce.axes):
        raise ReplicateError("the training patches are all alike, so no codebook can be fitted: use more images")
    # At ten patches a centre or fewer, centres sit on training patches and their residuals vanish.
    centres = max(1, min(sizes.centres, len(sample) // 10))
    codebook = fit_codebook(sample @ reduce.axes.T, centres, sizes.neighbours, seed)
    used = {"fitting_patches": len(sample), "patch_dimensions": len(reduce.axes), "centres": centres}
    return reduce, codebook, used


def pool_level(
    patches: Callable[[int], NDArray], train: Sequence[int], test: Sequence[int], sizes: MopSizes, seed: int = 0
) -> tuple[NDArray, dict[str, int]]:
    """Unit vectors (len(train) + len(test), d), fitted on `train` alone, and the sizes that the data allowed.

    `patches(i)` gives image i's patch features (P, D). It is called as needed, so they are never all in memory.
    With no more training images than `sizes.dimensions` the last PCA is skipped: it would keep all of a training
    vector and only part of a test vector.
    """
    reduce, codebook, used = fit_patch_coding(patches, train, sizes, seed)

    def encode(images: Sequence[int]) -> NDArray:
        vectors = np.empty((len(images), codebook.centres.size), np.float32)
        for start in range(0, len(images), IMAGES_AT_ONCE):
            batch = [patches(image) for image in images[start : start + IMAGES_AT_ONCE]]
            ends = np.cumsum([len(features) for features in batch])
            for row, reduced in enumerate(np.split(reduce(np.concatenate(batch)), ends[:-1]), start):
                vectors[row] = vlad(reduced, codebook)
        return vectors

    if min(len(train), codebook.centres.size) <= sizes.dimensions:
        return encode([*train, *test]), used | {"dimensions": codebook.centres.size}
    centred = encode(train)
    project = fit_pca(centred, sizes.dimensions, seed)
    parts = [centred @ project.axes.T]
    del centred
    step = 8 * IMAGES_AT_ONCE
    parts += [project(encode(test[start : start + step])) for start in range(0, len(test), step)]
    return unit_length(np.concatenate(parts)), used | {"dimensions": len(project.axes)}
