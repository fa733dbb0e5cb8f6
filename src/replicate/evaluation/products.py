"""Inner products of many long vectors, on which the classifiers spend most of their time."""

import numpy as np
import torch
from numpy.typing import NDArray

PANEL = 512  # rows of a symmetric matrix at a time, so that its other half costs little


def inner_products(first: NDArray, second: NDArray) -> NDArray:
    """(n, m), of vectors (n, d) and (m, d), in float32."""
    one, other = (torch.from_numpy(np.ascontiguousarray(each, np.float32)) for each in (first, second))
    if not torch.backends.mkldnn.is_available():
        return (one @ other.T).numpy()
    # On AMD's processors oneDNN takes less than half the time of MKL, which conda's NumPy and torch's default use.
    return torch.nn.functional.linear(one.to_mkldnn(), other).to_dense().numpy()


def add_own_products(sums: NDArray, vectors: NDArray) -> None:
    """Add the inner products of vectors (n, d) with themselves to the lower triangle of `sums` (n, n).

    The upper triangle is left with no meaning.
    """
    for start in range(0, len(vectors), PANEL):
        stop = start + PANEL
        sums[start:stop, :stop] += inner_products(vectors[start:stop], vectors[:stop])


def own_products(vectors: NDArray) -> NDArray:
    """`inner_products` (n, n) of vectors with themselves, for little more than half the work."""
    sums = np.zeros((len(vectors), len(vectors)), np.float32)
    add_own_products(sums, vectors)
    return np.where(np.tri(len(sums), dtype=bool), sums, sums.T)
