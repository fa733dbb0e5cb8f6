"""A CSV of photographs, as spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bs4 import UnicodeDammit

from replicate.datasets.dataset import Box
from replicate.errors import ReplicateError

MAX_BYTES = 20_000_000
# The headings of each column, ours first. Letter case, spaces and punctuation do not count.
HEADINGS = {
    "path": ("path", "imagepath", "filepath", "image", "file", "filename", "photo", "photograph"),
    "label": ("label", "class", "category"),
    "split": ("split", "set", "subset"),
    "group": ("group", "groupid"),
    "left": ("left", "xmin", "x1", "x"),
    "top": ("top", "ymin", "y1", "y"),
    "right": ("right", "xmax", "x2"),
    "bottom": ("bottom", "ymax", "y2"),
    "width": ("width", "w"),
    "height": ("height", "h"),
}
SIDES = dict.fromkeys(("train", "training"), "train") | dict.fromkeys(("val", "valid", "validation"), "val")
SIDES |= dict.fromkeys(("test", "testing"), "test")


class Row(NamedTuple):
    """One sample. `name` is its path as the user knows it, and `side` one of `SIDES`' values, or empty."""

    name: str
    path: Path
    label: str = ""
    box: Box | None = None
    side: str = ""
    group: str = ""


def folded(text: str) -> str:
    """The same for all ways to type one name: letter case, spaces, and accents as one character or two."""
    return unicodedata.normalize("NFC", " ".join(text.split())).casefold()


def read_table(path: Path, labelled: bool = True) -> tuple[list[Row], list[str]]:
    """The rows, and what is wrong with those that cannot be used."""
    if path.stat().st_size > MAX_BYTES:
        raise ReplicateError(f"{path} is larger than {MAX_BYTES:,} bytes: give a CSV that lists the photographs")
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    delimiter, lines, start = _find_header(path, text, ("path", "label") if labelled else ("path",))
    header = lines[start][1]
    columns, listing = _columns(path, header), cache(_listing)
    rows, problems = [], []
    for number, cells in lines[start + 1 :]:
        if not any(cells) or cells == header:
            continue
        fields = {name: cells[at] if at < len(cells) else "" for name, at in columns.items()}
        try:
            if any(cells[len(header) :]):
                raise ValueError(f"has more cells than the header: put quotes around a cell with a {delimiter!r}")
            if missing := [name for name in ("path", *["label"] * labelled) if not fields[name]]:
                raise ValueError(f"has no {missing[0]}")
            side = folded(fields.get("split", "")) if labelled else ""
            if side and side not in SIDES:
                raise ValueError(f"has the split {fields['split']!r}: write train, val or test")
            image = _located(path.parent, fields["path"], listing)
            box = _box(fields, delimiter)
            rows.append(
                Row(
                    fields["path"],
                    image,
                    fields.get("label", ""),
                    box,
                    SIDES.get(side, ""),
                    folded(fields.get("group", "")),
                )
            )
        except ValueError as error:
            problems.append(f"line {number} of {path.name} {error}")
    return rows, problems


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def _find_header(path: Path, text: str, needed: tuple[str, ...]) -> tuple[str, list[tuple[int, list[str]]], int]:
    """The delimiter, the numbered rows, and the header's place among them. A title may stand above it."""
    found = []
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text.replace("\0", ""), newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error:
            continue
        for index, (_, cells) in enumerate(lines[:50]):
            known = {name for name, headings in HEADINGS.items() if set(map(_heading, cells)) & set(headings)}
            if known >= set(needed):
                found.append(((-len(known), -len(cells), index), (delimiter, lines, index)))
    if not found:
        raise ReplicateError(
            f"{path} has no header with the columns {' and '.join(needed)}: add one, and save it as CSV"
        )
    return min(found, key=lambda each: each[0])[1]


def _columns(path: Path, header: list[str]) -> dict[str, int]:
    headings, columns = list(map(_heading, header)), {}
    for name, known in HEADINGS.items():
        places = [at for at, each in enumerate(headings) if each == name] or [
            at for at, each in enumerate(headings) if each in known
        ]
        if len(places) > 1:
            raise ReplicateError(
                f"{path} has the columns {header[places[0]]!r} and {header[places[1]]!r}: call just one of them {name}"
            )
        if places:
            columns[name] = places[0]
    edges = {"left", "top", "right", "bottom"} & set(columns)
    whole = len(edges) == 4 or (edges == {"left", "top"} and {"width", "height"} <= set(columns))
    if not whole and (edges or any(re.match(r"(b|bounding)?box", each) for each in headings)):
        raise ReplicateError(f"{path} must give a box as the columns left, top, right, bottom, or x, y, width, height")
    return columns


def _box(fields: dict[str, str], delimiter: str) -> Box | None:
    if "left" not in fields:
        return None
    cells = [
        fields[name] for name in ("left", "top", *(("right", "bottom") if "right" in fields else ("width", "height")))
    ]
    if not any(cells):
        return None
    left, top, across, down = (_number(cell, delimiter) for cell in cells)
    return Box(left, top, across, down) if "right" in fields else Box(left, top, left + across, top + down)


def _number(cell: str, delimiter: str) -> float:
    # Where commas part the cells, a point is a decimal point. Elsewhere either mark may part the thousands.
    if re.fullmatch(rf"[1-9]\d?{',' if delimiter == ',' else '[.,]'}\d{{3}}", cell):
        raise ValueError(
            f"has {cell!r} in its box, which may be thousands or decimals: write whole pixels with no separator"
        )
    digits = re.sub(r"\s|,(?=\d{3}\.)|\.(?=\d{3},)", "", cell).replace(",", ".")  # with both marks, the last is decimal
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?", digits):
        raise ValueError(f"has {cell!r} in its box, which needs four numbers")
    return float(digits)


def _listing(folder: Path) -> dict[str, list[Path]]:
    names: dict[str, list[Path]] = {}
    for path in folder.iterdir() if folder.is_dir() else ():
        names.setdefault(folded(path.name), []).append(path)
    return names


def _located(folder: Path, name: str, listing: Callable[[Path], dict[str, list[Path]]]) -> Path:
    """A path as Windows or macOS would find it, where letter case and the form of accents do not count."""
    try:
        for part in Path(name.replace("\\", "/")).parts:
            like = [] if (folder / part).exists() else listing(folder).get(folded(part), [])
            folder = like[0] if len(like) == 1 else folder / part
        if folder.is_file():
            return folder.resolve()
    except OSError as error:
        raise ValueError(f"names {name[:200]!r}, which cannot be opened ({error.strerror})") from error
    raise ValueError(f"names {name!r}, which is not a file: paths start from the CSV's folder")
