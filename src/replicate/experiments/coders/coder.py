"""A coder says which features it needs, is fitted on training samples, and gives its codings' vectors."""

from collections.abc import Sequence
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from replicate.experiments.cache import Arrays
from replicate.experiments.experiment import Experiment
from replicate.experiments.features import Feature
from replicate.experiments.store import FeatureStore, Wanted
from replicate.experiments.vectors import Coding
from replicate.features.network import Network
from replicate.parallel import each, threads

SAMPLES_A_TASK = 8  # handing one to a thread may take longer than coding it


class Fitting(NamedTuple):
    """What a coder's `fit` would need: features beyond the first pass, and bytes of memory and of the cache."""

    features: Wanted
    memory: float = 0
    disk: float = 0


class Coder:
    """Serves some codings of one view."""

    def __init__(self, experiment: Experiment, codings: list[Coding]) -> None:
        self.experiment = experiment
        self.codings = codings
        self.view = codings[0].view
        self.scales = codings[0].variant.row.scales or experiment.scales  # those from which a vocabulary is drawn

    def check(self, network: Network) -> None:
        """Refuse a network that cannot serve."""

    def features(self) -> list[Feature]:
        """What it needs of every sample, whatever the split."""
        return []

    def fit(self, store: FeatureStore, train: list[int], labels: NDArray) -> None:
        """On training samples, with their labels (train, C)."""

    def rehearse(self, store: FeatureStore, train: list[int], labels: NDArray) -> Fitting:
        """In place of `fit`, for planning a run: take what the cache holds, or else stand-ins of the same sizes."""
        return Fitting({})

    def fitted_features(self, store: FeatureStore) -> list[Feature]:
        """What it needs of every sample once it is fitted."""
        return []

    def sample_vectors(self, store: FeatureStore, codings: Sequence[Coding], sample: int) -> list[NDArray]:
        """One sample's vector (d,) for each of these codings."""
        raise NotImplementedError

    def vectors(self, store: FeatureStore, codings: Sequence[Coding], samples: Sequence[int]) -> list[NDArray]:
        """Each coding's vectors (samples, d) in float32, from one reading of each sample's features."""
        first = self.sample_vectors(store, codings, samples[0])
        arrays = [np.empty((len(samples), len(vector)), np.float32) for vector in first]

        def fill(rows: Sequence[int]) -> None:
            for row in rows:
                vectors = self.sample_vectors(store, codings, samples[row]) if row else first
                for array, vector in zip(arrays, vectors, strict=True):
                    array[row] = vector

        users_code = any(coding.variant.own for coding in codings)  # which need not be safe on threads
        each(fill, list(batched(range(len(samples)), SAMPLES_A_TASK)), "Coding", 1 if users_code else threads())
        return arrays

    def arrays(self) -> Arrays:
        """All that was fitted, for a saved model."""
        return {}

    def restore(self, arrays: Arrays) -> None:
        """From `arrays()`, in place of `fit`."""

    def recorded(self) -> tuple[dict[str, Any], Arrays]:
        """What a record keeps of the fitting, in `run.json` and in `scores.npz`."""
        return {}, {}

    def adopt(self, recorded: Arrays) -> None:
        """Before `fit`: take what an earlier record kept, so that it is not fitted again."""
