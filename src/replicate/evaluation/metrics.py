"""Average precision and accuracy. Labels are +1, -1, or 0 for a sample that a class ignores.

The measures take `counts` (B, n), how often each sample stands in each of B resamples, so that a score and its
bootstrap come from the same code.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csc_array


def _ratio(numerator: NDArray, denominator: NDArray) -> NDArray:
    return np.divide(numerator, denominator, where=denominator > 0, out=np.full(numerator.shape, np.nan))


def _accumulate(operation: np.ufunc, rows: NDArray) -> None:
    """In place, what `operation.accumulate(rows)` gives several times more slowly on long rows."""
    for previous, row in pairwise(rows):
        operation(previous, row, out=row)


def _average_precision(labels: NDArray, scores: NDArray, counts: NDArray) -> NDArray:
    """For one class (B,), from labels and scores (n,) and counts (n, B) of a type that can hold their sums."""
    positives = np.flatnonzero(labels > 0)
    positives = positives[np.argsort(-scores[positives])]
    # Precision is needed at the positives alone, so the samples below the last of them play no part.
    judged = np.flatnonzero((labels != 0) & (scores >= scores[positives].min(initial=np.inf)))
    # Tied samples enter together. Otherwise the order of a data set's list, sorted by class, would earn precision.
    enters_at = np.searchsorted(-scores[positives], -scores[judged], side="left")
    last_tied = np.searchsorted(-scores[positives], -scores[positives], side="right") - 1
    entering = csc_array((np.ones(len(judged), counts.dtype), (enters_at, judged)), (len(positives), len(labels)))
    seen, found, hits = entering @ counts, counts[positives], counts[positives]
    _accumulate(np.add, seen)
    _accumulate(np.add, found)
    precision = found[last_tied] / np.maximum(seen, 1)
    _accumulate(np.maximum, precision[::-1])  # each becomes the best at any later rank
    return _ratio(np.einsum("pb,pb->b", precision, hits), hits.sum(axis=0, dtype=hits.dtype))


def average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    """The VOC 2010 measure in [0, 1], for labels (n,) of +1, -1 and 0 (ignored) and scores (n,).

    Precision is replaced by its maximum at later ranks, and summed over the steps of recall.
    """
    y, s = np.asarray(labels), np.asarray(scores, np.float64)
    if y.ndim != 1 or y.shape != s.shape:
        raise ValueError(f"labels and scores must both be (n,), not {y.shape} and {s.shape}")
    if y.dtype == bool or not np.isin(y, (-1, 0, 1)).all():
        raise ValueError("labels must be +1, -1 or 0 (ignored)")
    if np.isnan(s).any():
        raise ValueError("scores must not be NaN")
    if not (y > 0).any():
        raise ValueError("average precision needs at least one label of +1")
    return float(_average_precision(y, s, np.ones((len(y), 1)))[0])


def class_precisions(labels: NDArray, scores: NDArray, counts: NDArray) -> NDArray:
    """Average precision (B, C) from labels and scores (n, C). NaN where a class has no positive."""
    # The narrower the integers, the faster their sums.
    by_sample = counts.T.astype(np.min_scalar_type(len(labels) * int(counts.max(initial=1))), order="C")
    columns = zip(labels.T.copy(), scores.T.astype(np.float64, order="C"), strict=True)
    return np.stack([_average_precision(y, s, by_sample) for y, s in columns], axis=1)


def class_accuracies(labels: NDArray, scores: NDArray, counts: NDArray) -> NDArray:
    """The share (B, C) of each class's samples whose best-scored class is one of their labels."""
    positive = (labels > 0).astype(np.float64)
    correct = positive[np.arange(len(labels)), scores.argmax(axis=1)]
    return _ratio(counts @ (positive * correct[:, None]), counts @ positive)


def balanced_accuracies(labels: NDArray, scores: NDArray, counts: NDArray) -> NDArray:
    """For attributes (B, C): the mean of the hit rates on present and on absent samples. Above 0 means present."""
    present, absent = labels > 0, labels < 0
    counts = counts.astype(np.float64)
    found = _ratio(counts @ (present & (scores > 0)), counts @ present)
    rejected = _ratio(counts @ (absent & (scores <= 0)), counts @ absent)
    return (found + rejected) / 2


MEASURES: dict[str, Callable[[NDArray, NDArray, NDArray], NDArray]] = {
    "map": class_precisions,
    "accuracy": class_accuracies,
    "balanced": balanced_accuracies,
}


def per_class(measure: str, labels: NDArray, scores: NDArray) -> NDArray:
    """One of `MEASURES` for each class (C,), in percent. Their mean is the figure that the papers report.

    A class that the samples cannot measure is masked, so that the mean is over the others.
    """
    values = 100 * MEASURES[measure](labels, scores, np.ones((1, len(labels))))[0]
    return np.ma.masked_invalid(values) if np.isnan(values).any() else values


def confusion_matrix(labels: NDArray, scores: NDArray) -> NDArray:
    """The percent (C, C) of each class's samples, by row, whose best score is each class's, by column."""
    positive = (labels > 0).T
    return (
        100 * (positive @ np.eye(labels.shape[1])[scores.argmax(axis=1)]) / np.maximum(positive.sum(axis=1), 1)[:, None]
    )


def ranks(labels: NDArray, scores: NDArray) -> tuple[NDArray, NDArray]:
    """For one class (n,): each sample's rank from 1, and how many negatives score higher. Ignored ones do not count."""
    higher = [np.searchsorted(np.sort(-scores[rows]), -scores, side="left") for rows in (labels != 0, labels < 0)]
    return higher[0] + 1, higher[1]
