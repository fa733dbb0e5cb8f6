"""Linear classifiers that serve unequal classes: least-squares SVMs with offsets set from held-out scores.

With fewer samples than dimensions a classifier fits its training samples whatever their class, but scores a new
sample of a rare class far lower. Weights cannot mend that, since the training scores do not show it. Held-out scores
do, and least squares gives them all exactly, from a single solution. Zero is put midway between a class's held-out
scores and the others'. Means add up, so a sum of such classifiers is balanced too.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replicate.evaluation.least_squares import Regression, in_dimensions, in_samples

RIDGE = 0.5  # over C, as in an SVM with the squared hinge loss
USUAL_NOVELTY = 0.9  # a quantile: a unit more novel than this owes the excess to its class


class Classifiers(NamedTuple):
    """Scores are `inputs @ coefficients + biases` (n, C), for inputs of the kind that they were fitted on.

    `held_out` (t, C) has each training sample's scores, on the same scale, from weights fitted without its unit.
    Where its label is 0, the score is the final classifier's, which never saw that sample either.
    """

    coefficients: NDArray
    biases: NDArray
    held_out: NDArray


def _midpoint(fit: Regression, column: int, present: NDArray, weights: NDArray, units: NDArray) -> float:
    """The score halfway between those expected of new samples with and without one label. Arrays are (t,)."""
    scores = fit.held_out[:, column]
    spread = np.std(scores - np.where(present, scores[present].mean(), scores[~present].mean()))

    def expected(side: NDArray, sign: int) -> float:
        # A held-out score lacks one of its side's units, which matters where they are few. All of a side's units
        # together are taken to be worth one standard deviation: classes that are only just told apart.
        unit_count = np.count_nonzero(np.bincount(units[side]))
        lacking = spread / unit_count
        own_novelty = fit.novelty[side].mean()
        if unit_count == 1 and own_novelty > (usual := np.quantile(fit.novelty[~side], USUAL_NOVELTY)) > 0:
            # A lone unit has no held-out score of its class. What is unusual in it should recur in new samples.
            gained = sign * np.mean(fit.fitted[side, column] - scores[side])
            lacking = max(lacking, gained * (1 - usual / own_novelty))
        return float(np.average(scores[side], weights=weights[side]) + sign * lacking)

    return (expected(present, 1) + expected(~present, -1)) / 2


def _balanced(
    solve: Callable[..., Regression], inputs: NDArray, labels: NDArray, c: float, units: NDArray
) -> Classifiers:
    """For labels (t, C) of +1 and -1, with both in every column."""
    if len(np.unique(units)) == 1:
        units = np.arange(len(labels))
    ridge = max(RIDGE / c, len(labels) * float(np.finfo(np.float32).eps))  # no smaller than the products' rounding
    fit, present = solve(inputs, labels, ridge, units), labels > 0
    sizes, exclusive = present.sum(axis=0), (present.sum(axis=1) == 1).all()
    weights = 1 / sizes[present.argmax(axis=1)] if exclusive else np.ones(len(labels))
    offsets = np.array([_midpoint(fit, column, own, weights, units) for column, own in enumerate(present.T)])
    if exclusive:
        # Classes of one size need the same offset, and their mean is the steadier. So equal classes lose nothing.
        unit_counts = np.array([len(np.unique(units[own])) for own in present.T])
        alike = (sizes[:, None] == sizes) & (unit_counts[:, None] == unit_counts)
        offsets = alike @ offsets / alike.sum(axis=1)
    return Classifiers(fit.coefficients, fit.biases - offsets, fit.held_out - offsets)


def balanced_classifiers(inputs: NDArray, labels: NDArray, c: float = 1.0, units: NDArray | None = None) -> Classifiers:
    """From unit vectors' inner products (t, t) or, if there are more than their length, from the vectors (t, d).

    Labels (t, C) are +1, -1 and 0 (ignored). The best score names a sample's class, and a score above 0 says that an
    attribute is present. Samples that share a value of `units` (t,) are held out together, unless all do. A label
    seen on one side only scores 1 or -1 always.
    """
    if not np.isfinite(inputs.sum()):
        raise ValueError("the vectors and their inner products must be finite")
    are_vectors = inputs.shape[1] < len(inputs)
    units = np.arange(len(labels)) if units is None else np.unique(units, return_inverse=True)[1]
    seen_present, seen_absent = (labels > 0).any(axis=0), (labels < 0).any(axis=0)
    coefficients = np.zeros((inputs.shape[1], labels.shape[1]), np.float32)
    biases = np.where(seen_present, 1, -1).astype(np.float32)
    held_out = np.tile(biases, (len(labels), 1))

    # Labels that ignore the same samples share one solution.
    sharing: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(seen_present & seen_absent):
        sharing.setdefault((labels[:, column] != 0).tobytes(), []).append(int(column))
    for columns in sharing.values():
        judged = labels[:, columns[0]] != 0
        solve, used = (in_dimensions, np.ones(inputs.shape[1], bool)) if are_vectors else (in_samples, judged)
        own = inputs if judged.all() else inputs[np.ix_(judged, used)]
        found = _balanced(solve, own, labels[np.ix_(judged, columns)], c, units[judged])
        coefficients[np.ix_(used, columns)], biases[columns], held_out[np.ix_(judged, columns)] = found
    if (labels == 0).any():
        held_out = np.where(labels == 0, inputs @ coefficients + biases, held_out).astype(np.float32)
    return Classifiers(coefficients, biases, held_out)
