"""What the classifiers are given: all samples' inner products with the training samples, within bounded memory.

Those of joined vectors are the sum of their parts', so each coding's are taken once. Their number grows as the square
of the samples, so the balanced classifier takes the vectors themselves wherever those are the smaller.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from replicate.coding.normalise import join
from replicate.datasets.dataset import Split
from replicate.evaluation.products import inner_products, own_products
from replicate.experiments.coders.coder import Coder
from replicate.experiments.experiment import Experiment
from replicate.experiments.store import FeatureStore
from replicate.experiments.vectors import Coding, Joined, vector_of
from replicate.features.devices import device_memory

HELD_BYTES = 10**9  # of training vectors. The other samples' vectors pass by them, a batch at a time
ROWS_AT_ONCE = 1024


class Products(NamedTuple):
    """Of n vectors: inner products (n, t) with the first t, and squared lengths (n,)."""

    gram: NDArray
    squared_norms: NDArray


def join_products(parts: Sequence[Products], normalise: bool = False) -> Products:
    """What `coding.normalise.join` does to vectors, done to their inner products."""
    if len(parts) == 1 and not normalise:
        return parts[0]
    gram, squared_norms = np.zeros_like(parts[0].gram), np.zeros(len(parts[0].gram))
    for part in parts:
        gram += part.gram
        squared_norms += part.squared_norms
    if not normalise:
        return Products(gram, squared_norms)
    norms = np.sqrt(np.where(squared_norms > 0, squared_norms, 1)).astype(np.float32)
    gram /= norms[:, None]
    gram /= norms[: gram.shape[1]]
    return Products(gram, squared_norms / norms**2)


def takes_vectors(experiment: Experiment, length: int, train: int) -> bool:
    """Whether the classifier takes vectors of this length as they are, given so many training samples."""
    return experiment.classifier == "balanced" and length < train


def classifier_inputs(
    experiment: Experiment, vector: Joined, found: Mapping[Coding, Products | NDArray], train: int
) -> NDArray:
    """A joined vector's values (n, d) or its inner products (n, t), from what `coding_products` gave."""
    parts = {coding: found[coding] for coding in vector.codings()}
    vectors = {coding: own for coding, own in parts.items() if not isinstance(own, Products)}
    products = {coding: own for coding, own in parts.items() if isinstance(own, Products)}
    lengths = {coding: own.shape[1] for coding, own in vectors.items()}
    if not products and takes_vectors(experiment, vector.length(lengths), train):
        return vector.assemble(vectors, join)
    for coding, own in vectors.items():
        products[coding] = Products(inner_products(own, own[:train]), np.vecdot(own, own))
    return vector.assemble(products, join_products).gram


def peak_bytes(experiment: Experiment, lengths: Mapping[Coding, int], split: Split) -> float:
    """About the most memory that the codings, of these lengths, and one classifier take together."""
    train, count = len(split.train), len(split.train + split.test)
    short = sum(length for length in lengths.values() if takes_vectors(experiment, length, train))
    longest = max(vector_of(experiment, variant).length(lengths) for variant in experiment.classifiers())
    if takes_vectors(experiment, longest, train):
        return 4 * count * (short + longest) + 4 * longest**2
    held = min(HELD_BYTES, 4 * train * (sum(lengths.values()) - short))
    return 4 * count * short + 1.25 * held + 12 * count * train + 8 * train**2


def coding_products(coder: Coder, store: FeatureStore, split: Split) -> Iterator[tuple[Coding, Products | NDArray]]:
    """Each of a fitted coder's codings, with its products or, if a classifier may take them, its vectors (n, d).

    As many as fit in memory together share one reading of the features.
    """
    lengths = vector_lengths(coder, store, split.train[0])
    train, count = len(split.train), len(split.train + split.test)
    if short := [coding for coding in coder.codings if takes_vectors(store.experiment, lengths[coding], train)]:
        vectors = coder.vectors(store, short, split.train + split.test)
        for coding in short:
            yield coding, vectors.pop(0)  # so that the caller can free it
    waiting = [coding for coding in coder.codings if coding not in short]
    while waiting:
        sizes = np.cumsum([4 * train * (lengths[coding] + count) for coding in waiting])
        fitting = max(1, int(np.sum(sizes <= HELD_BYTES)))
        together, waiting = waiting[:fitting], waiting[fitting:]
        rows_held = max(1, HELD_BYTES // (4 * sum(lengths[coding] for coding in together)))
        yield from zip(together, _products(coder, store, together, split, rows_held), strict=True)


def vector_lengths(coder: Coder, store: FeatureStore, sample: int) -> dict[Coding, int]:
    """Of a fitted coder's codings, as one sample shows them."""
    vectors = coder.vectors(store, coder.codings, [sample])
    return {coding: own.shape[1] for coding, own in zip(coder.codings, vectors, strict=True)}


def _products(coder: Coder, store: FeatureStore, codings: list[Coding], split: Split, rows_held: int) -> list[Products]:
    samples, train = split.train + split.test, len(split.train)
    products = [Products(np.empty((len(samples), train), np.float32), np.empty(len(samples))) for _ in codings]
    step = max(1, min(ROWS_AT_ONCE, rows_held // 4))
    for start in range(0, train, rows_held):
        columns = slice(start, min(start + rows_held, train))
        held = coder.vectors(store, codings, samples[columns])
        later = [slice(first, first + step) for first in range(columns.stop, len(samples), step)]
        for rows in (columns, *later):
            passing = held if rows is columns else coder.vectors(store, codings, samples[rows])
            for (gram, squared_norms), new, known in zip(products, passing, held, strict=True):
                gram[rows, columns] = products_on(new, known, store.network.device)
                squared_norms[rows] = np.vecdot(new, new)
        for gram, _ in products:  # the training samples' products are symmetric
            gram[columns, columns.stop :] = gram[columns.stop : train, columns].T
        del held, passing, new, known  # before the next ones are made
    return products


@device_memory()
def products_on(first: NDArray, second: NDArray, device: torch.device) -> NDArray:
    """(n, m), of vectors (n, d) and (m, d)."""
    if device.type == "cpu":
        return own_products(first) if first is second else inner_products(first, second)
    return (torch.as_tensor(first, device=device) @ torch.as_tensor(second, device=device).T).cpu().numpy()
