"""Where cached files live, and how to write one so that a crash never leaves half of it."""

import os
import re
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from replicate.errors import ReplicateError

CACHE_KINDS = (
    "statistics", "draws", "mixtures", "descriptors", "fc", "patches", "maps", "heads", "generated", "pretraining",
    "kernels",
)  # fmt: skip


def cache_root() -> Path:
    """`REPLICATE_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("REPLICATE_CACHE") or platformdirs.user_cache_dir("replicate-scale")).expanduser()


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `target` when the block ends without an error."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}.partial{target.suffix}")
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(folder: Path) -> None:
    """Create an output folder, or say why not, before the long work starts."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ReplicateError(f"cannot write to {folder} ({error.strerror}): choose another folder") from error


def check_new(path: Path) -> None:
    """Refuse to replace a file that took long to make, or to start on one that could not be written."""
    if path.exists():
        raise ReplicateError(f"{path} exists: choose another name, or delete it")
    check_writable(path.parent)


def size_text(size: float) -> str:
    """Bytes, such as "1.2 GB"."""
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _cached_files() -> Iterator[tuple[str, Path]]:
    # Only what has our names, since REPLICATE_CACHE may point at a folder that holds other things.
    for kind in CACHE_KINDS:
        for path in (cache_root() / kind).rglob("*"):
            if re.match(r"[0-9a-f]{32}|winograd-[0-9a-f]{16}|\.[0-9a-f]{32}\.partial", path.name):
                yield kind, path


def cache_sizes() -> dict[str, int]:
    """Bytes in the cache, by kind of entry."""
    sizes: Counter[str] = Counter()
    for kind, path in _cached_files():
        with suppress(FileNotFoundError):  # a run may be renaming it
            sizes[kind] += path.stat().st_size
    return sizes


def clear_cache() -> None:
    """Delete every entry."""
    for _, path in list(_cached_files()):
        path.unlink(missing_ok=True)
