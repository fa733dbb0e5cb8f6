"""A large test set's resamples are slow to measure, and many pages draw the same ones, so the cache keeps them."""

from collections.abc import Sequence
from contextlib import suppress

from numpy.typing import NDArray

from replicate.errors import ReplicateError
from replicate.evaluation.bootstrap import RESAMPLES
from replicate.evaluation.intervals import Sampling
from replicate.experiments import cache

LARGE = 20_000  # samples times classes


class CachedSampling(Sampling):
    """Gives what `Sampling` gives."""

    def compute_resamples(self, measure: str, scores: Sequence[NDArray]) -> NDArray:
        if sum(labels.size for labels in self.labels) < LARGE:
            return super().compute_resamples(measure, scores)
        key = cache.digest(measure, RESAMPLES, self.labels, self.units, list(scores))
        if found := cache.load("resamples", key):
            return found["values"]
        values = super().compute_resamples(measure, scores)
        with suppress(ReplicateError):  # reading a record needs no room on disk
            cache.store("resamples", key, {"values": values})
        return values
