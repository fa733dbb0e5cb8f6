"""What the names of labels, folders and files mean, however they were typed."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePath

SIDES = {
    **dict.fromkeys(("train", "training", "trainval", "trainset", "trainingset", "traindata"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "valset", "dev", "eval", "evaluation"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "testdata", "holdout"), "test"),
}
PICTURE_WORDS = {"image", "images", "img", "imgs", "jpeg", "jpg", "jpegimages", "png", "photos", "pictures", "pics"}
ANNOTATION_WORDS = {"annotation", "annotations", "xmlannotations", "xml", "xmls", "label", "labels", "instances"}
# Words that say how a data set is stored, and nothing of what it shows.
STORAGE_WORDS = PICTURE_WORDS | ANNOTATION_WORDS | {"set", "data", "dataset", "split", "seg", "obj", "files", "folder"}


def tidied(text: str) -> str:
    """The text with single spaces, and each accented letter as one character."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def folded(text: str) -> str:
    """One text for all ways to type a name: letter case, spaces, wide letters, accents as one character or two."""
    return unicodedata.normalize("NFKC", tidied(text)).casefold()


def folded_label(label: str) -> str:
    """One text for all ways to type a label, which may also end in a full stop."""
    return folded(label).removesuffix(".")


def folded_value(cell: str) -> str:
    """One text for all ways to type a cell, and for all ways to write a whole number: 1, 1.0 and 1E+00."""
    text = folded(cell).replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[+-]?\d{1,15}([.,]0+|([.,]\d+)?e\+\d\d)", text):
        return f"{float(text.replace(',', '.')):.15g}"
    return text


def shown(path: str | PurePath) -> str:
    """A path as text that can be written out, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def some(items: Sequence[str], most: int = 3, separator: str = "; ") -> str:
    """The first few items and how many more there are, for a message."""
    more = f"{separator}and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(items[:most]) + more


def listed(names: Sequence[str], most: int = 20) -> str:
    """The same for names, in quotes."""
    return some([repr(name[:80]) for name in names], most, ", ")


def grouped[Item, Key](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items that share each key, in their order. A key that no item has gives an empty list."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def words(name: str) -> list[str]:
    """The runs of letters: `TrainData_2017` has `train` and `data`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+", folded(spaced))


def side_in(name: str) -> str:
    """The one side that a word of the name stands for, or "". Even `freight_train` has one."""
    sides = {SIDES[word] for word in words(name) if word in SIDES}
    return sides.pop() if len(sides) == 1 else ""


def subject_of(name: str) -> tuple[str, ...]:
    """The words that say what a folder shows: `cars` for `cars_train`, and none for `Train Data`."""
    return tuple(word for word in words(name) if word not in SIDES and word not in STORAGE_WORDS)


def is_storage(name: str) -> bool:
    """Whether a folder's name, such as `images` or `valid`, has words and none that could name a class."""
    return bool(words(name)) and not subject_of(name)


def side_named(name: str) -> str:
    """The side of a name that says nothing else, such as `training_set` or `val2017`, or ""."""
    return "" if subject_of(name) else side_in(name)


def side_along(parts: Iterable[str]) -> str:
    """The side that the innermost such part of a path names, or ""."""
    sides = [side for side in map(side_named, parts) if side]
    return sides[-1] if sides else ""
