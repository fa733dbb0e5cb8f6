"""Improved Fisher vectors, by way of statistics that add across scales (Khan et al., section 3.1)."""

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from replicate.coding.gmm import DEAD_WEIGHT, Mixture, log_joint_terms
from replicate.coding.normalise import improve

# Raw moments cancel by the factor mean^2 / variance. Up to this, float32 keeps five digits. After a ReLU it is small.
LARGEST_CANCELLATION = 100


class FisherEncoder:
    """A mixture made ready for many sets of descriptors: NumPy arrays or, with `xp=torch`, tensors on `device`.

    Moments are taken in float32 where that is safe, and otherwise in float64 about the mixture's centre.
    """

    def __init__(self, mixture: Mixture, exact: bool = False, xp: ModuleType = np, device: Any = "cpu") -> None:
        self.exact = exact or (mixture.means**2 / mixture.variances).max() > LARGEST_CANCELLATION
        centre = self.exact * mixture.weights @ mixture.means / mixture.weights.sum()
        centred = mixture._replace(means=mixture.means - centre)
        self.xp, self.device, self.dtype = xp, device, xp.float64 if self.exact else xp.float32
        self.constant, self.slopes = (xp.asarray(x, dtype=self.dtype, device=device) for x in log_joint_terms(centred))
        self.centre, self.means, self.variances = (xp.asarray(x, device=device) for x in (centre, *centred[1:]))
        self.rows_at_once = 256 if str(device) == "cpu" else 65536  # the former stay in the processor's cache

    def statistics(self, descriptors: Any) -> Any:
        """Sums over descriptors (N, D), as (K, 1 + 2D): for each component, sum q, sum q z and sum q (z^2 - 1).

        q is the posterior and z = (x - mean) / sigma. The statistics of a union of sets are the sum of theirs.
        """
        xp = self.xp
        first, second, mass = xp.zeros_like(self.means), xp.zeros_like(self.means), xp.zeros_like(self.means[:, :1])
        for start in range(0, len(descriptors), self.rows_at_once):
            x = xp.asarray(descriptors[start : start + self.rows_at_once], dtype=self.dtype)
            x = x - self.centre if self.exact else x
            squares = xp.square(x)
            joint = xp.empty((len(mass), len(x)), dtype=self.dtype, device=self.device)  # sums down a column are quick
            xp.add((x @ self.slopes[0] + squares @ self.slopes[1]).T, self.constant[:, None], out=joint)
            joint -= xp.amax(joint, axis=0)
            q = xp.exp(xp.clip(joint, -60, 0)) * (joint > -60)  # smaller shares would be denormal, and slow
            q /= q.sum(axis=0)
            mass += q.sum(axis=1)[:, None]
            first += q @ x
            second += q @ squares
        z = (first - mass * self.means) / xp.sqrt(self.variances)
        z_squared = (second - 2 * self.means * first + mass * self.means**2) / self.variances
        return xp.hstack([mass, z, z_squared - mass])


def fisher_statistics(descriptors: NDArray, mixture: Mixture) -> NDArray:
    """`FisherEncoder.statistics` of one set (N, D), in the precision that its type calls for."""
    if descriptors.dtype in (np.float16, np.float32):
        with np.errstate(all="ignore"):
            statistics = FisherEncoder(mixture).statistics(descriptors)
        if np.isfinite(statistics).all():
            return statistics
    if not np.isfinite(descriptors).all():
        raise ValueError("descriptors must be finite")
    return FisherEncoder(mixture, exact=True).statistics(descriptors)


def gradient(statistics: NDArray, weights: NDArray) -> NDArray:
    """Statistics (..., K, 1 + 2D) as N times the plain Fisher vector (..., 2KD): all u, then all v, as in VLFeat."""
    inverse_roots = np.where(weights >= DEAD_WEIGHT, np.maximum(weights, DEAD_WEIGHT) ** -0.5, 0)
    factors = np.multiply.outer([1, 0.5**0.5], inverse_roots)[..., None].astype(statistics.dtype)
    terms = statistics[..., 1:].reshape(*statistics.shape[:-1], 2, -1).swapaxes(-2, -3)
    return (terms * factors).reshape(*statistics.shape[:-2], -1)


def improved_vector(statistics: NDArray, weights: NDArray) -> NDArray:
    """Statistics (..., K, 1 + 2D) as improved vectors (..., 2KD).

    The 1/N of the definition, and the 1/|S| of Equation 3, cancel in the L2 norm. No descriptors give zeros.
    """
    return improve(gradient(statistics, weights))


def per_descriptor(statistics: NDArray) -> NDArray:
    """Statistics (..., K, 1 + 2D) over their number of descriptors. Summed, these give each scale the same weight."""
    return statistics / np.maximum(statistics[..., :1].sum(axis=-2, keepdims=True), 1)


def fisher_vector(descriptors: ArrayLike, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> NDArray:
    """The improved Fisher vector (2KD,), in VLFeat's layout, for shapes (N, D), (K,), (K, D) and (K, D)."""
    x = np.asarray(descriptors)
    mixture = Mixture(*(np.asarray(part, np.float64) for part in (weights, means, variances)))
    shapes = (x.shape, *(part.shape for part in mixture))
    if x.ndim != 2 or mixture.weights.ndim != 1 or not shapes[2] == shapes[3] == (*shapes[1], x.shape[1]):
        raise ValueError(f"descriptors, weights, means and variances must be (N, D), (K,), (K, D), (K, D): {shapes}")
    if not all(np.isfinite(part).all() for part in mixture):
        raise ValueError("weights, means and variances must be finite")
    if (mixture.variances <= 0).any() or (mixture.weights < 0).any() or mixture.weights.max() < DEAD_WEIGHT:
        raise ValueError("variances must be positive, and weights non-negative and not all zero")
    return improved_vector(fisher_statistics(x, mixture), mixture.weights)
