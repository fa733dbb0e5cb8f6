"""The samples that a user's folder, table or annotation files list. No picture is decoded here."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from replicate.datasets.dataset import Sample
from replicate.datasets.images import is_photograph
from replicate.errors import ReplicateError
from replicate.photos.annotation_files import is_annotation_file, read_annotated_folder, read_annotation_file
from replicate.photos.boxes import BOX_FORMS, measure_boxes
from replicate.photos.files import Contents, contents_of
from replicate.photos.folders import has_class_folders, read_class_folders
from replicate.photos.formats import format_of, refuse_unread
from replicate.photos.names import folded, folded_label, grouped, listed, shown, tidied
from replicate.photos.rows import ABSENT, NOT_VISIBLE, PRESENT, Reading, Row
from replicate.photos.tables import read_table
from replicate.photos.yolo import is_label_file

MAX_SAMPLES = 100_000
TABLES = (".csv", ".tsv", ".txt")
WHAT_TO_GIVE = "give a folder with a subfolder for each class, a CSV, or an annotation tool's export"


@dataclass(eq=False)
class Listing:
    """Samples with labels (n, C) of +1, -1 and 0 (not visible). A side or group that is not stated is "".

    A sample's id is its path as the user knows it, and its box is in pixels of the upright picture. With `problems` the
    listing cannot be used; `notes` are only for the user to know.
    """

    samples: list[Sample]
    classes: list[str]
    labels: NDArray
    sides: list[str]
    groups: list[str]
    problems: list[str]
    notes: list[str]


def read_labelled(source: str | Path, boxes: str | None = None, *, limit: int | None = MAX_SAMPLES) -> Listing:
    """The samples of class folders, a table or annotation files. `boxes` is the value of `--boxes`."""
    path, reading = Path(source).expanduser(), Reading(True, _box_form(boxes), limit)
    with _readable():
        if path.is_dir():
            _read_labelled_folder(contents_of(path), reading)
        elif not path.is_file():
            raise ReplicateError(f"{path} does not exist: {WHAT_TO_GIVE}")
        elif is_photograph(path):
            raise ReplicateError(f"{path} is one photograph: {WHAT_TO_GIVE}")
        else:
            _read_file(path, reading)
        measure_boxes(reading)
    if reading.bare:
        names = listed([row.name for row in reading.bare], 5)
        reading.notes.append(f"passed over the pictures for which no box was read: {names}")
    reading.problems += [f"{row.place} has a class with no name" for row in reading.rows if "" in row.labels]
    _unify_spellings(reading)
    _merge_rows(reading)
    _drop_constant_labels(reading)
    listing = _listing(reading)
    # One class needs samples without it. An attribute has them.
    if len(listing.classes) < 2 and not (listing.labels == ABSENT).any() and not listing.problems:
        found = f"only the class {listing.classes[0]!r}" if listing.classes else "no labelled photograph"
        listing.problems.append(f"{shown(path)} has {found}: it needs two or more classes, each a subfolder or a label")
    return listing


def read_unlabelled(sources: Sequence[str | Path], boxes: str | None = None) -> Listing:
    """The samples of image files, folders, tables and annotation files, with no labels and no classes."""
    whole = Reading(False, _box_form(boxes), limit=None)
    for source in sources:
        path, reading = Path(source).expanduser(), replace(whole, rows=[], bare=[])
        with _readable():
            if path.is_dir():
                _read_unlabelled_folder(contents_of(path), reading)
            elif path.is_file() and (is_annotation_file(path) or path.suffix.lower() in TABLES or format_of(path)):
                _read_file(path, reading)
            else:
                reading.rows.append(Row(shown(path), path))
            measure_boxes(reading)
        reading.rows = [replace(row, labels={}) for row in reading.rows]
        _merge_rows(reading)
        whole.rows += [replace(row, side="") for row in reading.rows + reading.bare]
    if not whole.rows and not whole.problems:
        whole.problems.append(f"there is no photograph in {', '.join(map(shown, sources))}")
    return _listing(whole)


def _box_form(boxes: str | None) -> str | None:
    form = boxes.replace("center", "centre") if boxes else None
    if form not in (None, *BOX_FORMS):
        raise ReplicateError(f"--boxes cannot be {boxes!r}: choose from {', '.join(BOX_FORMS)}")
    return form


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ReplicateError(
            f"cannot read {error.filename} ({error.strerror}): check the path and its rights"
        ) from error


def _read_file(path: Path, reading: Reading) -> None:
    refuse_unread(path)
    if is_annotation_file(path):
        read_annotation_file(path, reading)
    elif is_label_file(path):
        raise ReplicateError(f"{path} has one picture's YOLO boxes: give data.yaml, classes.txt or their folder")
    else:
        read_table(path, reading)


def _read_labelled_folder(contents: Contents, reading: Reading) -> None:
    if _read_annotations(contents, reading):
        return
    read_class_folders(contents, reading)
    has_classes = len({label for row in reading.rows for label in row.labels}) > 1
    tables = [shown(name) for name in contents.others if name.suffix.lower() in (".csv", ".tsv")]
    if tables and not has_classes:
        reading.problems.append(
            f"{shown(contents.root)} has no subfolder for each class: give the table instead ({listed(tables, 3)})"
        )
    elif reading.boxes or not has_classes:
        for name in contents.others:
            refuse_unread(contents.root / name)


def _read_unlabelled_folder(contents: Contents, reading: Reading) -> None:
    """Add every picture: by its boxes if the folder's annotations give it any, and otherwise whole."""
    if not _read_annotations(contents, reading):
        reading.notes += contents.passed_over()
        reading.rows += [Row(shown(contents.root / name), contents.root / name) for name in contents.photographs]


def _read_annotations(contents: Contents, reading: Reading) -> bool:
    """Whether the folder was read by its annotation files. Class folders come first, unless boxes were asked for."""
    if has_class_folders(contents) and not reading.boxes:
        if files := [shown(name) for name in contents.others if is_annotation_file(name)]:
            reading.notes.append(
                f"the photographs in the subfolders are taken whole: if {listed(files, 1)} should give their boxes and "
                "labels, add --boxes pixels (--boxes shares-centre for YOLO)"
            )
        return False
    return read_annotated_folder(contents, reading)


def _unify_spellings(reading: Reading) -> None:
    """Give each label its most frequent spelling, and of equals the shortest, in lower case if there is one."""

    def meaning(label: str) -> tuple[str, str]:
        return folded_label(label), tidied(label) if tidied(label) in reading.apart else ""

    usual: dict[str, str] = {}
    typed = Counter(label for row in reading.rows for label in row.labels)
    shortest_first = sorted(typed, key=lambda label: (len(tidied(label)), tidied(label).swapcase()))
    for labels in grouped(shortest_first, meaning).values():
        spellings: Counter[str] = Counter()
        for label in labels:
            spellings[tidied(label)] += typed[label]
        if len(spellings) > 1:
            reading.notes.append(f"{' and '.join(map(repr, spellings))} are one class")
        usual |= dict.fromkeys(labels, spellings.most_common(1)[0][0])
    for row in reading.rows:
        row.labels = {usual[label]: value for label, value in row.labels.items()}


def _merge_rows(reading: Reading) -> None:
    """Make one sample of the rows that have the same picture, box and side."""
    samples: dict[tuple, Row] = {}
    repeats = []
    for row in reading.rows:
        first = samples.setdefault((row.image, row.box, row.side), row)
        if first is row:
            continue
        disputed = [label for label, value in row.labels.items() if first.labels.get(label, value) != value]
        if disputed or (first.group and row.group and first.group != row.group):
            what = repr(disputed[0]) if disputed else "its group"
            reading.problems.append(f"{row.place} and {first.place} are one sample, but differ in {what}: correct one")
        elif row.labels.keys() <= first.labels.keys():
            repeats.append(row.place)
        first.labels |= row.labels
        first.group = first.group or row.group
        first.name = min(first.name, row.name)  # whichever row came first
    if repeats:
        more = f", as do {len(repeats) - 1:,} more" if len(repeats) > 1 else ""
        reading.notes.append(f"{repeats[0]} repeats an earlier sample{more}: each sample counts once")
    reading.rows = list(samples.values())


def _drop_constant_labels(reading: Reading) -> None:
    """Drop each label that all samples have, or none. Nothing can be learnt of it, but the others can go on."""
    if reading.problems:  # the rows that failed may be the ones that differ
        return
    having = Counter(label for row in reading.rows for label, value in row.labels.items() if value == PRESENT)
    labels = sorted({label for row in reading.rows for label in row.labels})
    constant = [label for label in labels if having[label] in (0, len(reading.rows))]
    if len(constant) == len(labels):
        return
    for label in constant:
        cause = "every sample has it: add some without it" if having[label] else "no sample has it: add some with it"
        reading.notes.append(f"passed over the label {label!r}, since {cause}")
        for row in reading.rows:
            row.labels.pop(label, None)


def _listing(reading: Reading) -> Listing:
    rows = reading.rows
    reading.check_count(len(rows))
    classes = sorted({label for row in rows for label in row.labels}, key=lambda label: (folded(label), label))
    column = {label: index for index, label in enumerate(classes)}
    labels = np.empty((len(rows), len(classes)), np.int8)
    for values, row in zip(labels, rows, strict=True):
        values[:] = row.unstated
        for label, value in row.labels.items():
            values[column[label]] = value
    return Listing(
        samples=[Sample(row.name, row.image, row.box) for row in rows],
        classes=classes,
        labels=labels,
        sides=[row.side for row in rows],
        groups=[row.group for row in rows],
        problems=list(dict.fromkeys(reading.problems)),
        notes=[*dict.fromkeys(reading.notes), *_notes_on_labels(rows, classes, labels)],
    )


def _notes_on_labels(rows: list[Row], classes: list[str], labels: NDArray) -> Iterator[str]:
    """Notes on how the labels were understood, since one mistyped row can turn classes into attributes."""
    several = np.flatnonzero((labels == PRESENT).sum(axis=1) > 1)
    if len(several):
        first = rows[several[0]]
        its_labels = [label for label, value in first.labels.items() if value == PRESENT]
        yield (
            f"{len(several):,} of {len(rows):,} samples have several labels, such as {first.name} with "
            f"{listed(its_labels, 3)}, so each label is a question of yes or no"
        )
    if any(row.unstated == NOT_VISIBLE and len(row.labels) < len(classes) for row in rows):
        yield "where a sample has no row for a label, that label was read as not visible: for absent, add a row with no"
    known = set(classes)
    for label in classes:
        parts = re.split(r"\s*[;|,+ ]\s*", label)
        if len(parts) > 1 and set(parts) <= known:
            yield f"{label!r} was read as one class: if it is several labels, give each a row of its own"
            break
