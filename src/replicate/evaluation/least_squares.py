"""Ridge regression with a free bias, and what it predicts for each unit of samples from all the others.

One problem is solved in two forms. Through the samples' inner products it takes a matrix of samples by samples, and
through the vectors themselves one of dimensions by dimensions, whose cost grows only in line with the samples.

Neither fits again for each unit. The fitted scores are H y, where H is the "hat matrix". Left out, a unit whose
residuals are r has the errors (I - H_uu)^-1 r, where H_uu is the unit's own square of H.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg
import torch
from numpy.typing import NDArray

from replicate.evaluation.products import add_own_products, inner_products

ROWS_AT_ONCE = 2048
PANEL = 1024  # rows of a triangular matrix at a time, so that its zeros cost little


class Regression(NamedTuple):
    """Scores are `inputs @ coefficients + biases`. `fitted` and `held_out` (t, C) are the training samples'.

    `novelty` (t,) is the squared length of what the other units leave unexplained in a unit's mean vector.
    """

    coefficients: NDArray
    biases: NDArray
    fitted: NDArray
    held_out: NDArray
    novelty: NDArray


def in_samples(gram: NDArray, targets: NDArray, ridge: float, units: NDArray) -> Regression:
    """From inner products (t, t), targets (t, C) and each sample's unit (t,). The coefficients are (t, C)."""
    root = _inverse_root(gram.astype(np.float64), ridge)
    sums = root.T @ root.sum(axis=1)  # of the inverse's rows
    biases = sums @ targets / sums.sum()
    coefficients = root.T @ (root @ (targets - biases))

    def left_out(rows: NDArray, residuals: NDArray) -> NDArray:
        own, own_sums = root.T[rows], sums[rows][..., None]
        return np.linalg.solve(ridge * (own @ own.mT - own_sums @ own_sums.mT / sums.sum()), residuals)

    fitted = targets - ridge * coefficients
    return Regression(coefficients, biases, fitted, *_held_out(left_out, targets, fitted, ridge, units))


def in_dimensions(vectors: NDArray, targets: NDArray, ridge: float, units: NDArray) -> Regression:
    """The same from the vectors (t, d), which are never copied whole. The coefficients are their weights (d, C)."""
    count, length = vectors.shape
    mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)  # centring leaves the bias out of the system
    scatter, with_targets = np.zeros((length, length), np.float32), np.zeros((length, targets.shape[1]), np.float32)
    for start in range(0, count, ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        centred = torch.from_numpy(vectors[part] - mean).T.contiguous().numpy()  # NumPy transposes slowly
        add_own_products(scatter, centred)
        with_targets += inner_products(centred, targets[part].T)
    root = _inverse_root(scatter, ridge)
    weights = root.T @ (root @ with_targets)
    biases = targets.mean(axis=0) - mean @ weights

    def left_out(rows: NDArray, residuals: NDArray) -> NDArray:
        whitened = _whitened(vectors[rows.ravel()] - mean, root)
        own = np.column_stack([whitened, np.full(rows.size, count**-0.5)]).reshape(*rows.shape, -1)
        if rows.shape[1] <= length:  # H_uu is own @ own.mT
            return np.linalg.solve(np.eye(rows.shape[1]) - own @ own.mT, residuals)
        # Woodbury's identity, so that a very large group needs no matrix of its samples by its samples.
        return residuals + own @ np.linalg.solve(np.eye(length + 1) - own.mT @ own, own.mT @ residuals)

    fitted = vectors @ weights + biases
    return Regression(weights, biases, fitted, *_held_out(left_out, targets, fitted, ridge, units))


def _inverse_root(square: NDArray, ridge: float) -> NDArray:
    """The lower triangular R for which R.T @ R inverts `square` + ridge I, from and in place of its lower triangle."""
    square[np.diag_indices_from(square)] += ridge
    upper = scipy.linalg.cholesky(square.T, overwrite_a=True, check_finite=False)  # LAPACK's order is the transpose
    inverse, _ = scipy.linalg.get_lapack_funcs("trtri", [upper])(upper, overwrite_c=True)
    return inverse.T


def _whitened(centred: NDArray, root: NDArray) -> NDArray:
    """`centred @ root.T` (n, d), for a lower triangular root."""
    stops = range(PANEL, len(root) + PANEL, PANEL)
    return np.hstack([inner_products(centred[:, :stop], root[stop - PANEL : stop, :stop]) for stop in stops])


def _held_out(
    left_out: Callable[[NDArray, NDArray], NDArray], targets: NDArray, fitted: NDArray, ridge: float, units: NDArray
) -> tuple[NDArray, NDArray]:
    """The held-out scores (t, C) and the novelty (t,).

    For k units of m samples each, `left_out` takes their rows (k, m) and any r (k, m, j), and gives (I - H_uu)^-1 r.
    """
    residuals_and_ones = np.column_stack([targets - fitted, np.ones(len(targets))])
    held_out, novelty = np.empty(targets.shape), np.empty(len(targets))
    for rows in _rows_by_unit(units):
        solved, members = left_out(rows, residuals_and_ones[rows]), rows.shape[1]
        errors = solved[..., :-1]
        # Taking a unit out also takes its labels from the mean label, which moves every score away from them. That
        # shift is undone, or vectors that say nothing would seem to say the opposite of the truth.
        held_out[rows] = targets[rows] - errors + errors.sum(axis=1, keepdims=True) / len(targets)
        novelty[rows] = ridge * (solved[..., -1].mean(axis=1, keepdims=True) - 1) / members
    return held_out, novelty


def _rows_by_unit(units: NDArray) -> Iterator[NDArray]:
    """The rows (k, m) of some units that have m samples each, until all units have been given."""
    order = np.argsort(units, kind="stable")
    _, starts, sizes = np.unique(units[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        rows = order[starts[sizes == size, None] + np.arange(size)]
        step = max(1, ROWS_AT_ONCE // size)
        yield from np.split(rows, range(step, len(rows), step))
