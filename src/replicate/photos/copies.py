"""Which files show one picture: saved again, resized, lightly edited, flipped, turned, or taken by a fixed camera.

Each pair is judged by its likeness alone, and every connected set is kept together. Only identical pictures are, in a
set that is too large for folds to be dealt, or that the user has parted into groups.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path, PurePath
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from replicate.photos import likeness
from replicate.photos.names import grouped, some
from replicate.photos.splits import FOLDS, units

PREVIEW_SIDE = 128

# How well two pictures' detail must agree: in every cell, in nearly all cells, or in half of them as they lie.
EVERYWHERE, NEARLY_EVERYWHERE, UNMOVED = 0.8, 0.85, 0.95
WATERMARK = 0.15  # the share of cells that "nearly all" leaves out
FEWEST_CELLS = 24  # of 64, that must agree as they lie. Fewer may be the outline that two products share
LARGEST_SHARE = 1 - 1 / FOLDS  # of a class, in one set: the rest of the class must fill a fold

ONE_TONE = 9  # grey levels
PLAIN_SHARE = 0.7  # of a picture's border in one tone, from which it counts as a thing on a plain ground

EXPORTED = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]{16,}")  # Roboflow's name for each version of a picture, less its suffix
MOST_EXPORTED = 50


class Fingerprint(NamedTuple):
    """What is kept of a picture, in about 4 KB."""

    digest: bytes
    grey: NDArray  # (likeness.SIDE, likeness.SIDE)
    tint: NDArray  # the mean (2,) of its blue and red differences
    plain: bool


class File(NamedTuple):
    """A photograph, by the user's name for it. `present` and `absent` (C,) are the labels of any of its samples."""

    name: str
    path: Path
    fingerprint: Fingerprint
    groups: frozenset[str]
    present: NDArray
    absent: NDArray


def fingerprint(preview: Image.Image) -> Fingerprint:
    """The fingerprint of an upright RGB picture whose longer side is at most PREVIEW_SIDE."""
    digest = hashlib.sha256(str(preview.size).encode() + preview.tobytes()).digest()
    picture = _without_bars(preview)
    grey = np.asarray(picture.convert("L").resize((likeness.SIDE, likeness.SIDE), Image.Resampling.LANCZOS))
    tint = np.asarray(picture.convert("YCbCr"))[..., 1:].mean(axis=(0, 1)) - 128
    border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    commonest_tone = np.convolve(np.bincount(border), np.ones(ONE_TONE)).max()
    return Fingerprint(digest, grey, tint, bool(commonest_tone > PLAIN_SHARE * len(border)))


def _without_bars(picture: Image.Image) -> Image.Image:
    """The picture without two bars that pad it to another shape. A margin on all four sides is its own ground."""
    grey = np.asarray(picture.convert("L"), int)
    differs = np.abs(grey - grey[0, 0]) > 2 * ONE_TONE
    used_rows, used_columns = differs.any(axis=1), differs.any(axis=0)
    # How many at both ends are of the corner's tone. A blank picture gets none.
    rows = int(min(used_rows.argmax(), used_rows[::-1].argmax()))
    columns = int(min(used_columns.argmax(), used_columns[::-1].argmax()))
    if rows and columns:
        return picture
    return picture.crop((columns, rows, picture.width - columns, picture.height - rows))


def kept_together(files: Sequence[File]) -> tuple[list[list[int]], list[str]]:
    """The sets of two or more files that must stay on one side, and notes that tell the user of them."""
    marks = np.array([np.append(file.present, file.absent) for file in files])
    totals = marks.sum(axis=0)
    together, notes = [], []
    set_of = alike([file.fingerprint for file in files], [str(file.path) for file in files])
    for members in _sharing(range(len(files)), lambda at: set_of[at]):
        parted_by_user = len({files[at].groups for at in members if files[at].groups}) > 1
        too_large = len(members) > FOLDS and (marks[members].sum(axis=0) > LARGEST_SHARE * totals).any()
        if not parted_by_user and not too_large:
            together.append(members)
            continue
        identical = _sharing(members, lambda at: files[at].fingerprint.digest)
        together += identical
        if not parted_by_user and identical != [members]:
            notes.append(
                f"{_named(files, members)} look alike, as a fixed camera's frames do, but they are most of a class "
                "and so are not kept together: the scores hold only for more pictures of that same view"
            )
    return together, sorted(notes) + _notes_on(files, together)


def _sharing(places: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    """The sets of two or more places that have the same key."""
    return [members for members in grouped(places, key).values() if len(members) > 1]


def _named(files: Sequence[File], members: Sequence[int]) -> str:
    first, second, *others = sorted(files[at].name for at in members)
    return f"{first} and {second}" + (f" with {len(others):,} more" if others else "")


def _notes_on(files: Sequence[File], together: list[list[int]]) -> list[str]:
    at_odds = []
    for members in together:
        present = np.array([files[at].present for at in members])
        absent = np.array([files[at].absent for at in members])
        all_have, none_has = present & ~absent, absent & ~present
        if (disputed := all_have.any(axis=0) & none_has.any(axis=0)).any():
            column = disputed.argmax()
            at_odds.append(_named(files, [members[side[:, column].argmax()] for side in (all_have, none_has)]))
    notes = []
    if together:
        notes.append(
            "copies of one picture, or frames of one fixed camera, are kept together, and never both trained on and "
            f"tested: {some(sorted(_named(files, members) for members in together))}"
        )
    if at_odds:
        notes.append(f"some of those have different labels, so check them if they are copies: {some(sorted(at_odds))}")
    return notes


def alike(fingerprints: Sequence[Fingerprint], paths: Sequence[str]) -> NDArray:
    """For each file (n,), the number of the set of all that its likenesses lead to."""
    first_with: dict[bytes, int] = {}
    links = [(first_with.setdefault(each.digest, file), file) for file, each in enumerate(fingerprints)]
    distinct = list(first_with.values())
    for match in likeness.matches([fingerprints[file].grey for file in distinct]):
        one, other = distinct[match.first], distinct[match.second]
        if _is_copy(match, fingerprints[one], fingerprints[other]):
            links.append((one, other))
    return units(len(fingerprints), links + _by_names(paths))


def _is_copy(match: likeness.Match, one: Fingerprint, other: Fingerprint) -> bool:
    worst, nearly_worst = np.quantile(match.aligned, [0, WATERMARK]) if len(match.aligned) else (0, 0)
    if one.plain and other.plain:  # as two shirts of one cut are, which a print or a colour tells apart
        stronger = max(np.linalg.norm(one.tint), np.linalg.norm(other.tint))
        return bool(worst > EVERYWHERE and np.linalg.norm(one.tint - other.tint) <= 0.4 * stronger + 1)
    same_view = (match.unmoved > UNMOVED).sum() >= max(FEWEST_CELLS, len(match.unmoved) / 2)
    return bool(worst > EVERYWHERE or nearly_worst > NEARLY_EVERYWHERE or same_view)


def _by_names(names: Sequence[str]) -> list[tuple[int, int]]:
    """The versions of a picture in an export, which may be changed past what the pixels show.

    Distinct photographs share stems such as `image_jpg`. But an export makes equally many versions of each picture,
    in one folder, so a stem that has more files than the others do is left to the pixels.
    """
    files_of: dict[tuple[PurePath, str], list[int]] = defaultdict(list)
    for file, path in enumerate(map(PurePath, names)):
        if found := EXPORTED.fullmatch(path.stem):
            files_of[path.parent, found[1]].append(file)
    size_of_stem = {stem: len(files) for (_, stem), files in files_of.items() if len(files) > 1}
    if len(size_of_stem) < 3:  # too few to tell what is usual
        return []
    usual = min(median(size_of_stem.values()), MOST_EXPORTED)
    return [(files[0], file) for files in files_of.values() if len(files) <= usual for file in files[1:]]
