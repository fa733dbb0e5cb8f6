"""What a user's folder holds, and the text of its files."""

from dataclasses import dataclass, field
from pathlib import Path

from bs4 import UnicodeDammit
from pydantic import TypeAdapter, ValidationError

from replicate.datasets.images import is_photograph
from replicate.errors import ReplicateError
from replicate.photos.names import ANNOTATION_WORDS, is_storage, shown, side_named, words
from replicate.photos.rows import Reading

SYSTEM_FILES = ("__MACOSX", "@eaDir", "Thumbs.db")
MOST_JSON_BYTES = 500_000_000  # outlines make these files far larger than a table of the same boxes


def is_hidden(path: Path) -> bool:
    """Whether it is a hidden file, or one that an operating system leaves in folders."""
    return path.name.startswith(".") or path.name in SYSTEM_FILES


@dataclass
class Contents:
    """All that lies under `root`, in order. The paths start from `root`."""

    root: Path
    photographs: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    hidden: list[Path] = field(default_factory=list)

    def passed_over(self) -> list[str]:
        """A note for each file that is no photograph."""
        notes = [f"passed over {shown(name)}, a hidden or system file" for name in self.hidden]
        return notes + [f"passed over {shown(name)}, which is not an image" for name in self.others]


def contents_of(root: Path) -> Contents:
    """Walk a folder, following links."""
    contents = Contents(root)

    def walk(inside: Path, above: set[Path]) -> None:
        for path in sorted((root / inside).iterdir(), key=lambda path: path.name):
            name = inside / path.name
            if is_hidden(path):
                contents.hidden.append(name)
            elif path.is_dir():
                if path.resolve() not in above:  # a link may lead back up
                    walk(name, above | {path.resolve()})
            elif (path.is_file() or not path.exists()) and is_photograph(path):  # a broken link is named later
                contents.photographs.append(name)
            else:
                contents.others.append(name)

    walk(Path(), {root.resolve()})
    return contents


def read_text(path: Path, reading: Reading, most_bytes: int = 100_000_000) -> str:
    """A file's text. Where samples are limited, so is its size."""
    if reading.limit is not None and path.stat().st_size > most_bytes:
        raise ReplicateError(f"{path} is larger than {most_bytes:,} bytes: list at most {reading.limit:,} samples")
    content = path.read_bytes()
    if not content:  # the decoder would log a warning
        return ""
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    encoding = decoded.original_encoding or "utf-8"
    if not encoding.startswith("utf"):
        reading.notes.append(
            f"{shown(path.name)} is not UTF-8, and was read as {encoding.capitalize()}: "
            "if its labels or paths look wrong, save it as UTF-8"
        )
    return (decoded.unicode_markup or "").replace("\0", "")


def read_json[Parsed](path: Path, kind: type[Parsed], name: str, reading: Reading) -> Parsed:
    """A file's JSON as `kind`, which is the format called `name`."""
    try:
        return TypeAdapter(kind).validate_json(read_text(path, reading, MOST_JSON_BYTES))
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise ReplicateError(f"{path} is not {name} ({cause}): export it as that, or give a CSV") from error


def split_lists(folder: Path) -> dict[Path, str]:
    """The side of each text file that is named as one, such as `Train.txt`: first train, then val, then test."""
    sides = {path: side_named(path.stem) for path in sorted(folder.glob("[!.]*.[tT][xX][tT]"))}
    return {path: side for side in ("train", "val", "test") for path in sides if sides[path] == side}


def above_annotations(folder: Path) -> Path:
    """The data set's folder, for one such as `Annotations/` or `labels/train/`. Any other folder is its own."""
    for candidate in (folder, folder.parent):
        if is_storage(candidate.name) and set(words(candidate.name)) & ANNOTATION_WORDS:
            return candidate.parent
    return folder
