"""Paired bootstrap intervals. Images are resampled, since the persons of one photograph are not independent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replicate.evaluation.metrics import MEASURES

RESAMPLES = 2000
RESAMPLES_AT_ONCE = 100


class Interval(NamedTuple):
    """An estimate and its 95% percentile interval."""

    estimate: float
    low: float
    high: float

    @classmethod
    def of(cls, values: NDArray) -> "Interval":
        """From the output of `resampled`, or the difference of two such outputs."""
        low, high = np.nanpercentile(values[1:], [2.5, 97.5])
        return cls(float(values[0]), float(low), float(high))


def resampled(
    measure: str, labels: Sequence[NDArray], scores: Sequence[NDArray], images: Sequence[NDArray], seed: int = 0
) -> NDArray:
    """The measure in percent (1 + RESAMPLES,): on the test set itself, then on each resample of its images.

    Each argument has one entry a split: labels (n, C), scores (n, C) and image names (n,). Splits are averaged,
    and an image that several share is drawn once for all. The draws depend on the images and the seed alone, so
    subtracting two methods' outputs gives their paired difference.
    """
    names = np.unique(np.concatenate(images))
    columns = [np.searchsorted(names, split) for split in images]
    rng = np.random.default_rng(seed)

    def measured(counts: NDArray) -> NDArray:
        splits = [MEASURES[measure](y, s, counts[:, at]) for y, s, at in zip(labels, scores, columns, strict=True)]
        return 100 * np.mean([np.nanmean(classes, axis=1) for classes in splits], axis=0)

    uniform = np.full(len(names), 1 / len(names))
    values = [measured(np.ones((1, len(names))))]
    for _ in range(RESAMPLES // RESAMPLES_AT_ONCE):
        values.append(measured(rng.multinomial(len(names), uniform, RESAMPLES_AT_ONCE)))
    return np.concatenate(values)


def mean_interval(values: NDArray, seed: int = 0) -> Interval:
    """Of the mean of one value (n,) an image."""
    draws = np.random.default_rng(seed).choice(values, (RESAMPLES, len(values)))
    return Interval.of(np.concatenate([[np.mean(values)], draws.mean(axis=1)]))
