"""PCA in float32, within the memory of its input and one square matrix.

scikit-learn's PCA needs the 50,000 x 50,000 covariance of VLAD vectors, or several copies of the data.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

# A dense eigensolver waits on memory beyond this side, so there the leading subspace is found by power iterations.
LARGEST_EXACT = 8192


class Projection(NamedTuple):
    """A mean (D,) and orthonormal axes (d, D), the largest variance first."""

    mean: NDArray
    axes: NDArray

    def __call__(self, vectors: NDArray) -> NDArray:
        """(N, D) to (N, d)."""
        return (vectors - self.mean) @ self.axes.T


def fit_pca(vectors: NDArray, dimensions: int, seed: int = 0) -> Projection:
    """Up to `dimensions` axes of float32 vectors (N, D), which are centred in place. Fewer if their rank is lower."""
    mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    vectors -= mean
    wide = vectors.shape[0] < vectors.shape[1]
    variances, axes = _leading_eigenvectors(vectors if wide else vectors.T, min(dimensions, *vectors.shape), seed)
    real = np.flatnonzero(variances > 1e-6 * max(variances[-1], 0))[::-1]  # the rest is float32 rounding
    axes = axes.T[real]
    if wide:
        axes = (axes / np.sqrt(variances[real, None])) @ vectors
    return Projection(mean, axes)


def _leading_eigenvectors(rows: NDArray, count: int, seed: int) -> tuple[NDArray, NDArray]:
    """Eigenvalues (count,), rising, and eigenvectors (len(rows), count) of rows @ rows.T."""
    from sklearn.utils.extmath import randomized_range_finder  # slow to import

    square = rows @ rows.T
    if len(rows) <= LARGEST_EXACT:
        return eigh(square, subset_by_index=(len(rows) - count, len(rows) - 1), check_finite=False)
    basis = randomized_range_finder(square, size=min(count + count // 8, len(rows)), n_iter=2, random_state=seed)
    values, rotation = eigh(basis.T @ (square @ basis), driver="evd", check_finite=False)
    return values[-count:], basis @ rotation[:, -count:]
