"""The temporary folder in which the book is built, which also stands in for a home that cannot be written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from replicate.storage import WriteError, cache_root, check_writable, writing_to


@contextmanager
def staging() -> Iterator[Path]:
    """Yield a new temporary folder. A failure to write there ends in one line."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
    except (OSError, WriteError) as error:
        temporary = Path(tempfile.gettempdir())
        if isinstance(error, WriteError) and not error.path.is_relative_to(folder):
            raise  # it names another folder
        with writing_to(temporary, "set TMPDIR to another folder"):
            raise


def cache_setting(stage: Path, keep_cache: bool) -> dict[str, str]:
    """An environment variable for a temporary cache, if the default one cannot be written and need not be kept."""
    try:
        check_writable(cache_root())
    except WriteError as error:
        if keep_cache or os.environ.get("REPLICATE_CACHE"):
            raise
        print(f"Using a temporary cache, since {error.path} cannot be written ({error.reason})", flush=True)
        return {"REPLICATE_CACHE": str(stage / ".cache")}
    return {}
