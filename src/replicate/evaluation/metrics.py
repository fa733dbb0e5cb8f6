"""Average precision and accuracy. Labels are +1, -1, or 0 for a sample that a class ignores.

The measures take `counts` (B, n), how often each sample stands in each of B resamples, so that a score and its
bootstrap come from the same code.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray


def _ratio(numerator: NDArray, denominator: NDArray) -> NDArray:
    return np.divide(numerator, denominator, where=denominator > 0, out=np.full(numerator.shape, np.nan))


def _average_precision(labels: NDArray, scores: NDArray, counts: NDArray) -> NDArray:
    order = np.flatnonzero(labels)
    order = order[np.argsort(-scores[order])]
    positives = order[labels[order] > 0]
    # Tied samples enter together. Otherwise the order of a data set's list, sorted by class, would earn precision.
    rank = np.searchsorted(-scores[order], -scores[positives], side="right") - 1
    positive_rank = np.searchsorted(-scores[positives], -scores[positives], side="right") - 1
    hits = counts[:, positives]
    precision = hits.cumsum(axis=1)[:, positive_rank] / np.maximum(counts[:, order].cumsum(axis=1)[:, rank], 1)
    envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    return _ratio((envelope * hits).sum(axis=1), hits.sum(axis=1))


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
    return float(_average_precision(y, s, np.ones((1, len(y))))[0])


def class_precisions(labels: NDArray, scores: NDArray, counts: NDArray) -> NDArray:
    """Average precision (B, C) from labels and scores (n, C). NaN where a class has no positive."""
    columns = zip(labels.T, scores.T.astype(np.float64), strict=True)
    return np.stack([_average_precision(y, s, counts) for y, s in columns], axis=1)


def class_accuracies(labels: NDArray, scores: NDArray, counts: NDArray) -> NDArray:
    """The share (B, C) of each class's samples whose best-scored class is one of their labels."""
    positive = (labels > 0).astype(np.float64)
    correct = positive[np.arange(len(labels)), scores.argmax(axis=1)]
    return _ratio(counts @ (positive * correct[:, None]), counts @ positive)


MEASURES: dict[str, Callable[[NDArray, NDArray, NDArray], NDArray]] = {
    "map": class_precisions,
    "accuracy": class_accuracies,
}


def per_class(measure: str, labels: NDArray, scores: NDArray) -> NDArray:
    """`"map"` or `"accuracy"` for each class (C,), in percent. Their mean is the figure that the papers report."""
    return 100 * MEASURES[measure](labels, scores, np.ones((1, len(labels))))[0]
