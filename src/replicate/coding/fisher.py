"""Improved Fisher vectors, by way of statistics that add across scales (Khan et al., section 3.1)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from replicate.coding.gmm import DEAD_WEIGHT, Mixture, posteriors
from replicate.coding.normalise import improve

ROWS_AT_ONCE = 256  # keeps the float64 copies in the processor's cache


def fisher_statistics(descriptors: NDArray, mixture: Mixture) -> NDArray:
    """Sums over descriptors (N, D), as (K, 1 + 2D): for each component, sum q, sum q z and sum q (z^2 - 1).

    q is the posterior and z = (x - mean) / sigma. The statistics of a union of sets are the sum of theirs.
    """
    # Raw moments cancel badly, so they are taken about the mixture's centre and in float64.
    centre = mixture.weights @ mixture.means / mixture.weights.sum()
    means, variances = mixture.means - centre, mixture.variances
    centred = mixture._replace(means=means)
    mass, first, second = np.zeros((len(means), 1)), np.zeros_like(means), np.zeros_like(means)
    for start in range(0, len(descriptors), ROWS_AT_ONCE):
        x = descriptors[start : start + ROWS_AT_ONCE] - centre
        q = posteriors(x, centred).T
        mass += q.sum(axis=1, keepdims=True)
        first += q @ x
        second += q @ np.square(x)
    z = (first - mass * means) / np.sqrt(variances)
    z_squared = (second - 2 * means * first + mass * means**2) / variances
    return np.hstack([mass, z, z_squared - mass])


def improved_vector(statistics: NDArray, weights: NDArray) -> NDArray:
    """Statistics (..., K, 1 + 2D) as improved vectors (..., 2KD) in VLFeat's layout: all u, then all v.

    The 1/N of the definition, and the 1/|S| of Equation 3, cancel in the L2 norm. No descriptors give zeros.
    """
    inverse_roots = np.where(weights >= DEAD_WEIGHT, np.maximum(weights, DEAD_WEIGHT) ** -0.5, 0)
    u, v = np.split(statistics[..., 1:] * inverse_roots[:, None], 2, axis=-1)
    return improve(np.stack([u, v / np.sqrt(2)], axis=-3).reshape(*statistics.shape[:-2], -1))


def fisher_vector(descriptors: ArrayLike, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> NDArray:
    """The improved Fisher vector (2KD,), in VLFeat's layout, for shapes (N, D), (K,), (K, D) and (K, D)."""
    x = np.asarray(descriptors)
    mixture = Mixture(*(np.asarray(part, np.float64) for part in (weights, means, variances)))
    shapes = (x.shape, *(part.shape for part in mixture))
    if x.ndim != 2 or mixture.weights.ndim != 1 or not shapes[2] == shapes[3] == (*shapes[1], x.shape[1]):
        raise ValueError(f"descriptors, weights, means and variances must be (N, D), (K,), (K, D), (K, D): {shapes}")
    if not all(np.isfinite(part).all() for part in (x, *mixture)):
        raise ValueError("descriptors, weights, means and variances must be finite")
    if (mixture.variances <= 0).any() or (mixture.weights < 0).any() or mixture.weights.max() < DEAD_WEIGHT:
        raise ValueError("variances must be positive, and weights non-negative and not all zero")
    return improved_vector(fisher_statistics(x, mixture), mixture.weights)
