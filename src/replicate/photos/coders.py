"""What is fitted before the classifier: a vocabulary for the Fisher methods, and codebooks for MOP."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replicate.coding.fisher import fisher_statistics, improved_vector, per_descriptor
from replicate.coding.gmm import Mixture
from replicate.coding.mop import MopSizes, fit_patch_coding
from replicate.coding.normalise import unit_length
from replicate.coding.pca import Projection
from replicate.coding.scale_groups import pool_groups, relative_scales, scale_groups
from replicate.coding.vlad import Codebook, vlad
from replicate.experiments.cache import Arrays
from replicate.experiments.vocabularies import mixture_entry
from replicate.photos.extractor import Extractor
from replicate.photos.pictures import Picture
from replicate.photos.recipe import Recipe

DESCRIPTORS_EACH, MOST_DESCRIPTORS = 100, 15_000  # for the GMM: the paper's number, and what a laptop fits in seconds


def flat(level: NDArray) -> NDArray:
    """A map (h, w, C) as a set (N, C)."""
    return level.reshape(-1, level.shape[2])


class FisherCoder(NamedTuple):
    """A GMM, and the training boxes' mean width and height (2,)."""

    mixture: Mixture
    mean_box_size: NDArray

    @classmethod
    def fit(cls, extractor: Extractor, recipe: Recipe, pictures: Sequence[Picture]) -> "FisherCoder":
        """On descriptors drawn from all scales (Khan et al., section 5.1)."""
        count = min(DESCRIPTORS_EACH, -(-MOST_DESCRIPTORS // len(pictures)))

        def draw(picture: Picture) -> NDArray:
            descriptors = np.concatenate([flat(level) for level in extractor.maps(picture, recipe.scales)])
            return descriptors[
                np.random.default_rng([recipe.seed, int(picture.name, 16)]).permutation(len(descriptors))[:count]
            ]

        drawn = np.concatenate(list(extractor.each(draw, pictures, "Vocabulary")))
        mixture = Mixture(**mixture_entry(drawn, recipe.components, recipe.seed).get())
        return cls(mixture, np.mean([picture.box_size for picture in pictures], axis=0))

    def groups(self, recipe: Recipe, method: str, picture: Picture) -> tuple[NDArray, int]:
        """The group (M,) of each of the recipe's scales, and how many groups there are."""
        cuts = recipe.cuts if method in ("absolute", "relative") else ()
        coded = (
            relative_scales(recipe.scales, picture.box_size, self.mean_box_size)
            if method == "relative"
            else recipe.scales
        )
        return scale_groups(coded, cuts), len(cuts) + 1

    def vectors(
        self, extractor: Extractor, recipe: Recipe, methods: Sequence[str], picture: Picture
    ) -> dict[str, NDArray]:
        """A unit vector (groups * 2KD,) for each method."""
        per_scale = np.array([fisher_statistics(flat(x), self.mixture) for x in extractor.maps(picture, recipe.scales)])
        vectors = {}
        for method in methods:
            weighted = per_descriptor(per_scale) if method == "fv-equal" else per_scale
            sums = pool_groups(weighted, *self.groups(recipe, method, picture)).astype(np.float32)
            vectors[method] = unit_length(improved_vector(sums, self.mixture.weights).ravel())
        return vectors

    def arrays(self) -> Arrays:
        """For a saved model."""
        return self.mixture._asdict() | {"mean_box_size": self.mean_box_size}

    @classmethod
    def of(cls, arrays: Arrays) -> "FisherCoder":
        """From `arrays()`."""
        return cls(Mixture(*(arrays[name] for name in Mixture._fields)), arrays["mean_box_size"])


class MopCoder(NamedTuple):
    """The first PCA and the codebook of levels "2" and "3". The last PCA is left out, as for any small training set."""

    levels: dict[str, tuple[Projection, Codebook]]

    @classmethod
    def fit(cls, features: Sequence[Arrays], sizes: MopSizes, seed: int) -> "MopCoder":
        """On each training picture's three levels."""
        patches = {level: [each[level] for each in features] for level in "23"}
        return cls(
            {
                level: fit_patch_coding(own.__getitem__, range(len(own)), sizes, seed)[:2]
                for level, own in patches.items()
            }
        )

    def vector(self, features: Arrays) -> NDArray:
        """The three levels' unit vectors, joined, at unit length."""
        pooled = [
            vlad(reduce(features[level].astype(np.float32)), codebook)
            for level, (reduce, codebook) in self.levels.items()
        ]
        return unit_length(
            np.concatenate([unit_length(features["1"][0].astype(np.float32)), *pooled], dtype=np.float32)
        )

    def arrays(self) -> Arrays:
        """For a saved model."""
        parts = {level: reduce._asdict() | codebook._asdict() for level, (reduce, codebook) in self.levels.items()}
        return {f"{level}/{name}": np.atleast_1d(value) for level, own in parts.items() for name, value in own.items()}

    @classmethod
    def of(cls, arrays: Arrays) -> "MopCoder":
        """From `arrays()`."""

        def level(name: str) -> tuple[Projection, Codebook]:
            mean, axes, centres, variance, neighbours = (
                arrays[f"{name}/{part}"] for part in Projection._fields + Codebook._fields
            )
            return Projection(mean, axes), Codebook(centres, variance.item(), neighbours.item())

        return cls({name: level(name) for name in "23"})
