"""Where cached files live, and how to write one so that a crash never leaves half of it."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from replicate.errors import ReplicateError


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
