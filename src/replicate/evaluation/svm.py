"""Linear SVMs with the hinge loss, one class against the rest, solved on a Gram matrix that all classes share."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import sklearn
from joblib import cpu_count
from numpy.typing import NDArray
from sklearn.svm import SVC

ROWS_AT_ONCE = 1024


def gram_matrix(blocks: Iterable[NDArray], train_count: int, unit_length: bool = True) -> NDArray:
    """Inner products (n, train_count) of the concatenation of blocks (n, d), training rows first.

    One block is in memory at a time. With `unit_length`, each concatenated vector is L2-normalised.
    """
    gram = squared_norms = np.empty(0)
    for block in blocks:
        if not gram.size:
            gram, squared_norms = np.zeros((len(block), train_count), np.float32), np.zeros(len(block))
        for start in range(0, len(block), ROWS_AT_ONCE):
            gram[start : start + ROWS_AT_ONCE] += block[start : start + ROWS_AT_ONCE] @ block[:train_count].T
        squared_norms += np.einsum("nd,nd->n", block, block)
        del block
    if unit_length:
        norms = np.sqrt(np.where(squared_norms > 0, squared_norms, 1))
        gram /= norms[:, None]
        gram /= norms[:train_count]
    return gram


def svm_scores(gram: NDArray, train_labels: NDArray, c: float = 1.0) -> NDArray:
    """Test scores (n - t, C) from a `gram_matrix` (n, t) and training labels (t, C) of +1, -1 and 0 (ignored)."""
    count = len(train_labels)
    train_gram = gram[:count].astype(np.float64)

    def fit(labels: NDArray) -> NDArray:
        used = np.flatnonzero(labels)
        kernel = train_gram if len(used) == count else train_gram[np.ix_(used, used)]
        with sklearn.config_context(assume_finite=True):  # checked once below, not once a class
            svm = SVC(C=c, kernel="precomputed", tol=1e-4, random_state=0).fit(kernel, labels[used])
        coefficients = np.zeros(count + 1, np.float32)
        coefficients[used[svm.support_]] = svm.dual_coef_[0]
        coefficients[-1] = svm.intercept_[0]
        return coefficients

    if not np.isfinite(gram.sum(dtype=np.float64)):
        raise ValueError("the Gram matrix must be finite")
    with ThreadPoolExecutor(cpu_count()) as pool:
        model = np.stack(list(pool.map(fit, train_labels.T)), axis=1)
    return gram[count:] @ model[:-1] + model[-1]
