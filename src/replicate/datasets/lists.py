"""Text files that list one image or person a line."""

from collections import Counter
from pathlib import Path

from replicate.errors import ReplicateError


def read_list(path: Path) -> list[str]:
    """The names in a list, with forward slashes, and without blank lines, outer spaces or a leading slash."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise ReplicateError(f"cannot read {path} ({error.strerror}): restore it from the data set") from error
    except UnicodeError as error:
        raise ReplicateError(f"{path} is not UTF-8 text: save it as UTF-8") from error
    names = [line.strip().replace("\\", "/").lstrip("/") for line in lines if line.strip()]
    if not names:
        raise ReplicateError(f"{path} lists no images: restore it from the data set")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ReplicateError(f"{path} lists {name!r} {count} times: keep one")
    return names
