"""The normalisations that Fisher vectors and VLAD share."""

from collections.abc import Sequence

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


def join(parts: Sequence[NDArray], normalise: bool = False) -> NDArray:
    """Vectors (..., d) end to end and, with `normalise`, at unit length."""
    whole = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)  # a copy may take gigabytes
    return unit_length(whole) if normalise else whole
