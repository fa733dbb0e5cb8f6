"""Exact PCA in float32, within the memory of its input and one square matrix.

scikit-learn's exact solvers need the 50,000 x 50,000 covariance of VLAD vectors, or several copies of the data.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, eigh


class Projection(NamedTuple):
    """A mean (D,) and orthonormal axes (d, D), the largest variance first."""

    mean: NDArray
    axes: NDArray

    def __call__(self, vectors: NDArray) -> NDArray:
        """(N, D) to (N, d)."""
        return (vectors - self.mean) @ self.axes.T


def fit_pca(vectors: NDArray, dimensions: int) -> Projection:
    """Up to `dimensions` axes of float32 vectors (N, D), which are centred in place. Fewer if their rank is lower."""
    mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    vectors -= mean
    wide = vectors.shape[0] < vectors.shape[1]
    size = min(vectors.shape)
    kept = min(dimensions, size)
    variances, axes = eigh(
        blas.ssyrk(1.0, vectors.T, trans=wide, lower=True),
        subset_by_index=(size - kept, size - 1),
        overwrite_a=True,
        check_finite=False,
    )
    real = np.flatnonzero(variances > 1e-6 * max(variances[-1], 0))[::-1]  # the rest is float32 rounding
    axes = axes.T[real]
    if wide:
        axes = (axes / np.sqrt(variances[real, None])) @ vectors
    return Projection(mean, axes)
