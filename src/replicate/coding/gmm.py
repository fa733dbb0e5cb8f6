"""The visual vocabulary: a Gaussian mixture with diagonal covariances (Khan et al., sections 3.1 and 5.1)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from replicate.coding.words import fit_words, nearest_word

VARIANCE_FLOOR = 1e-4  # of the largest variance of any dimension
DEAD_WEIGHT = 1e-6  # as in VLFeat, a lighter component takes no part


class Mixture(NamedTuple):
    """Weights (K,), means (K, D) and variances (K, D), in float64."""

    weights: NDArray
    means: NDArray
    variances: NDArray


def log_joint_terms(mixture: Mixture) -> tuple[NDArray, NDArray]:
    """log(w_k u_k(x)) as a quadratic: its constant (K,), and its slopes (2, D, K) in x and in x^2."""
    weights, means, variances = mixture
    log_weights = np.log(weights, where=weights >= DEAD_WEIGHT, out=np.full(len(weights), -np.inf))
    constant = log_weights - 0.5 * (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=1)
    return constant, np.ascontiguousarray([(means / variances).T, (-0.5 / variances).T])


def log_joint(x: NDArray, mixture: Mixture) -> NDArray:
    """log(w_k u_k(x)) for descriptors (N, D), as (N, K)."""
    constant, (linear, quadratic) = log_joint_terms(mixture)
    return constant + x @ linear + np.square(x) @ quadratic


def posteriors(x: NDArray, mixture: Mixture) -> NDArray:
    """The share q (N, K) that each component takes of each descriptor (N, D)."""
    return softmax(log_joint(x, mixture), axis=1)


def fit_mixture(descriptors: NDArray, components: int, seed: int = 0, iterations: int = 100) -> Mixture:
    """Fit to descriptors (N, D) by EM from a k-means start.

    scikit-learn's mixture adds a constant to every variance. VLFeat, which the paper used, sets a floor, as here.
    """
    centre = descriptors.mean(axis=0, dtype=np.float64)
    x = descriptors - centre
    squares = np.square(x)
    floor = VARIANCE_FLOOR * (squares.mean(axis=0).max() or 1.0)
    shares = np.eye(components)[nearest_word(x, fit_words(x, components, seed))]
    previous = -np.inf
    for _ in range(iterations):
        mass = shares.sum(axis=0)
        divisor = np.maximum(mass, 1e-12)[:, None]
        means = shares.T @ x / divisor
        mixture = Mixture(mass / len(x), means, np.maximum(shares.T @ squares / divisor - means**2, floor))
        constant, (linear, quadratic) = log_joint_terms(mixture)
        joint = constant + x @ linear + squares @ quadratic
        shares = softmax(joint, axis=1)
        shares[shares < 1e-100] = 0  # their products would be denormal, and slow
        likelihood = np.mean(joint.max(axis=1) - np.log(shares.max(axis=1)))
        if likelihood - previous < 1e-5 * x.shape[1]:
            break
        previous = likelihood
    return mixture._replace(means=mixture.means + centre)
