"""scikit-learn transformers for the two methods.

`X` is a sequence of images: paths, PIL images, or arrays (H, W) or (H, W, 3 or 4) of uint8, uint16, or floats from 0
to 1. An item may also be a pair of an image and its box (left, top, right, bottom). Features are cached on disk, so
folds and parameter searches share one network pass.
"""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from replicate.coding.mop import MopSizes
from replicate.errors import ReplicateError
from replicate.experiments.cache import Arrays
from replicate.experiments.parallel import each, threads
from replicate.photos.coders import FisherCoder, MopCoder
from replicate.photos.collection import MOST_DECODING
from replicate.photos.extractor import Extractor
from replicate.photos.model import MOP_SIZES
from replicate.photos.pictures import Picture, picture_of
from replicate.photos.recipe import BACKBONE, FISHER_METHODS, SCALES, make_recipe, parts_of


def _pictures(images: Any) -> list[Picture]:
    if getattr(images, "ndim", 1) == 2 and images.shape[1] == 1:  # one column of a table
        images = np.ravel(images)
    if (
        isinstance(images, str | os.PathLike)
        or hasattr(images, "columns")
        or not hasattr(images, "__len__")
        or not len(images)
    ):
        raise ReplicateError("X must be a sequence of one or more images, or one column of paths")
    return list(each(picture_of, list(images), "Reading photographs", min(threads(), MOST_DECODING)))


class _OnImages(TransformerMixin, BaseEstimator):
    def fit_transform(self, X: Any, y: Any = None) -> NDArray:
        """As `fit` and `transform`, but decoding each image once."""
        pictures = _pictures(X)
        return self.fit(pictures).transform(pictures)


class ScaleCodedFisher(_OnImages):
    """Scale-coded Fisher vectors (Khan et al., section 3), of unit length.

    `coding` is "fv", "fv-equal", "absolute" or "relative". `thresholds` None cuts `scales` into three even groups.
    """

    def __init__(
        self,
        coding: str = "absolute",
        scales: Sequence[float] = SCALES,
        thresholds: Sequence[float] | None = None,
        n_components: int = 16,
        backbone: str = BACKBONE,
        layer: str | None = None,
        device: str = "auto",
        random_state: int = 0,
    ) -> None:
        self.coding, self.scales, self.thresholds, self.n_components = coding, scales, thresholds, n_components
        self.backbone, self.layer, self.device, self.random_state = backbone, layer, device, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the GMM, and note the mean box."""
        if self.coding not in FISHER_METHODS:
            raise ReplicateError(f"unknown coding {self.coding!r}: choose from {', '.join(FISHER_METHODS)}")
        shared = {name: getattr(self, name) for name in ("scales", "thresholds", "layer")}
        named = {"backbone": str(self.backbone), "method": self.coding, "components": self.n_components}
        recipe, pictures = make_recipe(**shared, **named, seed=self.random_state), _pictures(X)
        parts_of(self.coding, boxed=any(picture.boxed for picture in pictures))
        self.coder_ = FisherCoder.fit(Extractor(recipe.backbone, recipe.layer, self.device), recipe, pictures)
        self.recipe_ = recipe
        return self

    def transform(self, X: Any) -> NDArray:
        """(n, groups * 2 * n_components * channels), in float32."""
        check_is_fitted(self)
        recipe = self.recipe_
        extractor = Extractor(recipe.backbone, recipe.layer, self.device)
        rows = extractor.each(
            lambda each: self.coder_.vectors(extractor, recipe, [recipe.method], each), _pictures(X), "Coding"
        )
        return np.stack([row[recipe.method] for row in rows])


class MopCNN(_OnImages):
    """Multi-scale orderless pooling (Li and Zhou): the whole image's feature, and VLAD of its patches at two sizes.

    With `shared` the patches come from one feature map, and otherwise from a pass each. The paper has 500
    `patch_dimensions` and 100 `n_centres`; for its last reduction, put a PCA after this step.
    """

    def __init__(
        self,
        shared: bool = True,
        patch_dimensions: int = MOP_SIZES.patch_dimensions,
        n_centres: int = MOP_SIZES.centres,
        backbone: str = BACKBONE,
        device: str = "auto",
        random_state: int = 0,
    ) -> None:
        self.shared, self.patch_dimensions, self.n_centres = shared, patch_dimensions, n_centres
        self.backbone, self.device, self.random_state = backbone, device, random_state

    def _features(self, images: Any) -> list[Arrays]:
        extractor = Extractor(str(self.backbone), None, self.device)
        return list(
            extractor.each(
                lambda each: extractor.patch_entry(each, bool(self.shared)).get(), _pictures(images), "Patches"
            )
        )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit each level's PCA and codebook. Few patches give smaller ones."""
        if min(self.patch_dimensions, self.n_centres) < 1:
            raise ReplicateError("patch_dimensions and n_centres must be 1 or more")
        self.coder_ = MopCoder.fit(
            self._features(X), MopSizes(self.patch_dimensions, self.n_centres), self.random_state
        )
        return self

    def transform(self, X: Any) -> NDArray:
        """(n, feature width + 2 * n_centres * patch_dimensions), in float32 and of unit length."""
        check_is_fitted(self)
        return np.stack([self.coder_.vector(features) for features in self._features(X)])
