"""The two normalisations that Fisher vectors and VLAD share."""

import numpy as np
from numpy.typing import NDArray


def unit_length(vectors: NDArray) -> NDArray:
    """Scale (..., D) to an L2 norm of 1 along the last axis. Zeros stay zeros."""
    norms = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    return vectors / np.where(norms > 0, norms, 1)


def signed_root(vectors: NDArray) -> NDArray:
    """The square root of each magnitude, with its sign."""
    return np.copysign(np.sqrt(np.abs(vectors)), vectors)


def improve(vectors: NDArray) -> NDArray:
    """Signed square root, then unit length (Perronnin et al., 2010)."""
    return unit_length(signed_root(vectors))
