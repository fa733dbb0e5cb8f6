"""scikit-learn transformers around the library's coders. With the same settings they give a run's own vectors.

`X` is a sequence of images: paths, PIL images, or arrays (H, W) or (H, W, 3 or 4) of uint8, uint16, or floats from 0
to 1. An item may also be a pair of an image and its box (left, top, right, bottom), and `X` a table with a column of
images and perhaps four of a box. Features are cached on disk, so folds and parameter searches share one network pass.
"""

from collections.abc import Sequence
from itertools import batched
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from replicate.datasets.dataset import Dataset, Origin, Sample, Split
from replicate.datasets.in_memory import as_samples
from replicate.datasets.regions import shared_depth
from replicate.errors import ReplicateError
from replicate.experiments.coders import classifier_vectors, first_features, make_coders
from replicate.experiments.methods import METHODS, OwnMethod
from replicate.experiments.model import VECTORS_AT_ONCE
from replicate.experiments.opening import load_network, store_of
from replicate.experiments.profiles import PHOTOS
from replicate.experiments.settings import make_experiment, merged
from replicate.experiments.store import FeatureStore

type RandomState = int | np.random.RandomState | None


def _samples(images: Any) -> list[Sample]:
    if not (samples := list(as_samples(images))):
        raise ReplicateError("X must hold one image or more")
    return samples


class _OnImages(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    backbone: str
    device: str
    precision: str
    settings: dict[str, Any] | None

    def _choices(self) -> dict[str, Any]:
        """Its parameters, as keywords of `make_experiment`."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit whatever the method learns without labels. `y` is not used."""
        samples = _samples(X)
        rows, labels = list(range(len(samples))), np.empty((len(samples), 0), np.int8)
        dataset = Dataset("X", [], samples, labels, [Split(rows, [])], None, upright=True, origin=Origin())
        settings = merged({"backbone": str(self.backbone)} | self._choices(), self.settings or {})
        self.experiment_ = make_experiment(dataset, **settings)
        self.depth_ = shared_depth(samples)
        self.coders_ = make_coders(self.experiment_)
        given = self._store(samples)
        by_content = sorted(given.regions, key=lambda region: (region.digest, region.box))  # not by their place in X
        store = FeatureStore(self.experiment_, given.network, by_content)
        for coder in self.coders_:
            coder.check(store.network)
            coder.fit(store, rows, labels)
        self._n_features_out = self._vectors(store, [0]).shape[1]
        return self

    def transform(self, X: Any) -> NDArray:
        """Vectors (n, d) in float32. Each has unit length or, for "one-pass", joins two that have."""
        check_is_fitted(self, "_n_features_out")
        store = self._store(_samples(X))
        batches = batched(range(len(store.regions)), VECTORS_AT_ONCE)
        return np.concatenate([self._vectors(store, batch) for batch in batches])

    def _store(self, samples: list[Sample]) -> FeatureStore:
        experiment = self.experiment_
        network = load_network(experiment.backbone, experiment.layer, self.device, precision=self.precision)
        store = store_of(experiment, network, samples, self.depth_)
        store.fill(dict.fromkeys(range(len(samples)), first_features(self.coders_)))
        return store

    def _vectors(self, store: FeatureStore, samples: Sequence[int]) -> NDArray:
        return classifier_vectors(self.coders_, store, samples)[self.experiment_.classifiers()[0]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def _seed(random_state: RandomState) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


class PooledFeature(_OnImages):
    """The network's own summary of an image: fc6, its pooled map or its class token. Khan et al.'s FC baseline."""

    def __init__(
        self,
        backbone: str = PHOTOS["backbone"],
        device: str = "auto",
        settings: dict[str, Any] | None = None,
        precision: str = "auto",
    ) -> None:
        self.backbone = backbone
        self.device = device
        self.settings = settings
        self.precision = precision

    def _choices(self) -> dict[str, Any]:
        return {"methods": ["fc"]}


class ScaleCodedFisher(_OnImages):
    """Scale-coded Fisher vectors (Khan et al., section 3), of groups * 2 * n_components * channels numbers.

    `coding` is "fv", "fv-equal", "fv-sp", "absolute", "relative", or a `Weighting` or `Pooling` of your own.
    `thresholds` None cuts `scales` into three even groups. "fv-area" and "one-pass" give the vectors of `evaluate`,
    which have one zoom of their own.
    """

    def __init__(
        self,
        coding: str | OwnMethod = "absolute",
        scales: Sequence[float] = PHOTOS["scales"],
        thresholds: Sequence[float] | None = None,
        n_components: int = 16,
        backbone: str = PHOTOS["backbone"],
        layer: str | None = None,
        device: str = "auto",
        random_state: RandomState = 0,
        settings: dict[str, Any] | None = None,
        precision: str = "auto",
    ) -> None:
        self.coding = coding
        self.scales = scales
        self.thresholds = thresholds
        self.n_components = n_components
        self.backbone = backbone
        self.layer = layer
        self.device = device
        self.random_state = random_state
        self.settings = settings
        self.precision = precision

    def _choices(self) -> dict[str, Any]:
        codings = [name for name, method in METHODS.items() if method.coder == "fisher"] + ["one-pass"]
        if not isinstance(self.coding, OwnMethod) and self.coding not in codings:
            raise ReplicateError(f"unknown coding {self.coding!r}: choose from {', '.join(codings)}")
        return {
            "methods": [self.coding],
            "scales": sorted(set(self.scales)),
            "thresholds": None if self.thresholds is None else sorted(set(self.thresholds)),
            "vocabulary": {"components": self.n_components},
            "layer": self.layer,
            "seed": _seed(self.random_state),
        }


class MopCNN(_OnImages):
    """Multi-scale orderless pooling (Li and Zhou): the whole image's feature, and VLAD of its patches at two sizes.

    With `shared` the patches come from one feature map, and otherwise from a pass each. The paper has 500
    `patch_dimensions` and 100 `n_centres`; few patches give fewer. For its last reduction, put a PCA after this step.
    """

    def __init__(
        self,
        shared: bool = True,
        patch_dimensions: int = PHOTOS["mop_sizes"]["patch_dimensions"],
        n_centres: int = PHOTOS["mop_sizes"]["centres"],
        backbone: str = PHOTOS["backbone"],
        device: str = "auto",
        random_state: RandomState = 0,
        settings: dict[str, Any] | None = None,
        precision: str = "auto",
    ) -> None:
        self.shared = shared
        self.patch_dimensions = patch_dimensions
        self.n_centres = n_centres
        self.backbone = backbone
        self.device = device
        self.random_state = random_state
        self.settings = settings
        self.precision = precision

    def _choices(self) -> dict[str, Any]:
        sizes = {"patch_dimensions": self.patch_dimensions, "centres": self.n_centres}
        return {
            "methods": ["mop-spp" if self.shared else "mop-patches"],
            "mop_sizes": sizes | {"dimensions": max(self.patch_dimensions * self.n_centres, 1)},  # so no last PCA
            "seed": _seed(self.random_state),
        }
