"""Arrays on disk, each under a hash of everything that it was computed from."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from replicate.storage import cache_root, replacing

# Part of every key. Raise it with any change to the code that alters a cached value: decoding, cropping, resizing,
# the networks, the GMM, the statistics or a head's training. tests/test_pinned_scores.py tells when that happens.
VERSION = 1

Arrays = dict[str, NDArray]


def digest(*parts: object) -> str:
    """A SHA-256 of JSON values and arrays, nested in any way."""

    def describe(array: NDArray) -> object:
        return array.dtype.str, array.shape, hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()

    return hashlib.sha256(json.dumps(parts, default=describe, sort_keys=True).encode()).hexdigest()


def _path(kind: str, key: object) -> Path:
    name = digest(VERSION, key)
    return cache_root() / kind / name[:2] / f"{name[2:]}.npz"


def load(kind: str, key: object) -> Arrays | None:
    """None if the entry is absent, cut short or fails its checksum, so that it is computed again."""
    try:
        with _path(kind, key).open("rb") as file, np.lib.npyio.NpzFile(file) as entry:
            return dict(entry) or None
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return None


def store(kind: str, key: object, arrays: Arrays, compress: bool = False) -> None:
    """An entry appears whole or not at all, so runs can be killed, and can share a cache."""
    with replacing(_path(kind, key)) as partial:
        (np.savez_compressed if compress else np.savez)(partial, allow_pickle=False, **arrays)


def cached(kind: str, key: object, compute: Callable[[], Arrays], compress: bool = False) -> Arrays:
    """The entry, computed and stored first if need be."""
    arrays = load(kind, key)
    if arrays is None:
        arrays = compute()
        store(kind, key, arrays, compress)
    return arrays
