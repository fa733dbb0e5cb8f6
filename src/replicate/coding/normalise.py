"""The two normalisations that Fisher vectors and VLAD share."""

import numpy as np
from numpy.typing import NDArray


def unit_length(vectors: NDArray) -> NDArray:
    """Scale (..., D) to an L2 norm of 1 along the last axis. Zeros stay zeros."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(norms > 0, norms, 1)


def improve(vectors: NDArray) -> NDArray:
    """Signed square root, then unit length (Perronnin et al., 2010)."""
    return unit_length(np.sign(vectors) * np.sqrt(np.abs(vectors)))
