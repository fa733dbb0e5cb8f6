"""Scores as a table of predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replicate.datasets.dataset import Box, Sample


def named_labels(classes: Sequence[str], present: NDArray) -> list[str]:
    """Each sample's classes in one cell, from (n, C) of true and false."""
    return ["; ".join(name for name, has in zip(classes, row, strict=True) if has) for row in present]


def predicted(scores: NDArray, exclusive: bool) -> NDArray:
    """(n, C) of true and false: the best-scored class, or each attribute whose score is above 0."""
    return scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1]) if exclusive else scores > 0


def prediction_table(
    samples: Sequence[Sample],
    boxed: bool,
    classes: Sequence[str],
    scores: NDArray,
    exclusive: bool,
    labels: NDArray | None = None,
    probabilities: NDArray | None = None,
) -> pd.DataFrame:
    """A row for each sample: its box if `boxed`, any true `labels`, the prediction, and scores and probabilities."""
    columns: dict[str, object] = {"path": [sample.id for sample in samples]}
    if boxed:
        for place, edge in enumerate(Box._fields):
            edges = [_as_given(float(sample.box[place])) if sample.box else "" for sample in samples]
            columns[edge] = pd.Series(edges, dtype=object)
    if labels is not None:
        columns["true label"] = named_labels(classes, labels > 0)
    columns["label"] = named_labels(classes, predicted(scores, exclusive))
    for kind, numbers in (("score", scores), ("probability", probabilities)):
        if numbers is not None:
            numbers = np.asarray(numbers, np.float64)
            if exclusive:
                columns[kind] = numbers.max(axis=1)
            columns |= {f"{kind} {name}": column for name, column in zip(classes, numbers.T, strict=True)}
    return pd.DataFrame(columns)


def _as_given(edge: float) -> int | float:
    """Whole pixels stay whole, and the others keep their digits."""
    return int(edge) if edge.is_integer() else edge
