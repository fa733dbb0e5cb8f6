"""Paired bootstrap intervals. Images are resampled, since the persons of one photograph are not independent."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replicate.evaluation.metrics import MEASURES

RESAMPLES = 2000
COUNTS_AT_ONCE = 20_000_000  # images times resamples, which bounds the memory of a step


class Interval(NamedTuple):
    """An estimate and its 95% percentile interval."""

    estimate: float
    low: float
    high: float

    @property
    def direction(self) -> str:
        """What a difference's interval allows one to say: "above", "below" or "within noise of"."""
        return "above" if self.low > 0 else "below" if self.high < 0 else "within noise of"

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

    def measured(counts: NDArray) -> NDArray:
        own = (counts[at].T for at in columns)
        splits = [MEASURES[measure](y, s, each) for y, s, each in zip(labels, scores, own, strict=True)]
        return 100 * np.mean([_mean_of_measured(classes) for classes in splits], axis=0)

    return np.concatenate([measured(counts) for counts in _draws(len(names), seed)])


def _mean_of_measured(values: NDArray) -> NDArray:
    """The mean (B,) of the classes (B, C) that are not NaN. A resample may miss them all, and is then NaN itself."""
    return np.ma.masked_invalid(values).mean(axis=1).filled(np.nan)


@functools.lru_cache(maxsize=4)
def _draws(images: int, seed: int) -> list[NDArray]:
    """How often each image stands in each resample, in parts (images, B). The first column is the test set itself."""
    rng, uniform = np.random.default_rng(seed), np.full(images, 1 / images)
    counts = np.ones((1 + RESAMPLES, images), np.uint8)
    for resample in counts[1:]:
        resample[:] = rng.multinomial(images, uniform)
    parts = np.array_split(counts, 1 + counts.size // COUNTS_AT_ONCE)
    return [np.ascontiguousarray(part.T) for part in parts]


def mean_interval(values: NDArray, seed: int = 0) -> Interval:
    """Of the mean of one value (n,) an image."""
    draws = np.random.default_rng(seed).choice(values, (RESAMPLES, len(values)))
    return Interval.of(np.concatenate([[np.mean(values)], draws.mean(axis=1)]))
