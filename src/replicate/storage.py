"""Where cached files live, and how to write one so that a crash never leaves half of it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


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
