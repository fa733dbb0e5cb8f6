"""Arrays on disk, each under a hash of everything that it was computed from.

An entry is a CRC-32 and then a safetensors file, deflated or not. It reads five times as fast as an .npz.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from replicate.errors import ReplicateError
from replicate.storage import WriteError, cache_root, replacing

# Part of every key. Raise it with any change to the code that alters a cached value: decoding, cropping, resizing,
# the networks, the GMM, the statistics, a head's training or the bootstrap. tests/test_pinned_scores.py tells of most.
VERSION = 2
# After a ReLU most activations are zero: as deflated float16, full SUN397 fits on a laptop's disk.
DEFLATED = ("maps", "patches", "descriptors")

Arrays = dict[str, NDArray]


def _describe(array: NDArray) -> object:
    return array.dtype.str, array.shape, hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


_encoder = json.JSONEncoder(default=_describe, sort_keys=True)


def digest(*parts: object) -> str:
    """A SHA-256 of JSON values and arrays, nested in any way."""
    return hashlib.sha256(_encoder.encode(parts).encode()).hexdigest()


def nested(prefix: str, arrays: Arrays) -> Arrays:
    """The same arrays, as PREFIX/NAME."""
    return {f"{prefix}/{name}": np.atleast_1d(array) for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The reverse of `nested`. Empty if there are none."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def _path(kind: str, key: str) -> str:
    """As text, since a run asks for a million of these, and making a `Path` takes longer than the hash."""
    name = hashlib.sha256(f"{VERSION} {key}".encode()).hexdigest()
    return f"{cache_root()}/{kind}/{name[:2]}/{name[2:]}"


def has(kind: str, key: str) -> bool:
    """Whether an entry is there. Only `load` tells whether it is whole."""
    return os.path.exists(_path(kind, key))  # noqa: PTH110


def load(kind: str, key: str) -> Arrays | None:
    """None if the entry is absent, cut short or fails its checksum, so that it is computed again."""
    try:
        with open(_path(kind, key), "rb", buffering=0) as file:  # noqa: PTH123
            checksum, content = file.read(4), file.read()
    except OSError:
        return None
    if not content or checksum != zlib.crc32(content).to_bytes(4):
        return None
    return safetensors.numpy.load(zlib.decompress(content) if kind in DEFLATED else content)


def encoded(kind: str, arrays: Arrays) -> bytes:
    """An entry's content, without its checksum."""
    content = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    if kind not in DEFLATED:
        return content
    # Activations that have passed no ReLU would shrink by a tenth, and take several times as long to read.
    as_bits = (array.view(f"u{array.itemsize}") for array in arrays.values())  # far quicker to count than float16
    sparse = any(np.count_nonzero(bits) < 0.8 * bits.size for bits in as_bits)
    return zlib.compress(content, level=1 if sparse else 0)


def store(kind: str, key: str, arrays: Arrays) -> None:
    """An entry appears whole or not at all, so runs can be killed, and can share a cache."""
    content = encoded(kind, arrays)
    try:
        with replacing(Path(_path(kind, key))) as partial, partial.open("wb") as file:
            file.writelines([zlib.crc32(content).to_bytes(4), content])
    except WriteError as error:
        raise ReplicateError(
            f"cannot write to the cache in {cache_root()} ({error.reason}): make room, or set REPLICATE_CACHE to "
            "another folder. The same command then goes on from here"
        ) from error


def load_or_compute(kind: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
    """An entry's arrays, which are computed and stored first if need be."""
    arrays = load(kind, key)
    if arrays is None:
        arrays = compute()
        store(kind, key, arrays)
    return arrays
