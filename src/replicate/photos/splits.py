"""The user's own split, or folds that keep a group, a photograph's persons and its copies on one side."""

import warnings
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedGroupKFold

from replicate.datasets.dataset import Split
from replicate.photos.collection import Collection

FOLDS = 5


def units(photos: Collection) -> NDArray:
    """For each sample (n,), the number of the set that it must stay with."""
    first: dict[tuple[str, str], int] = {}
    links = [
        (sample, first.setdefault(key, sample))
        for sample, (row, picture) in enumerate(zip(photos.rows, photos.pictures, strict=True))
        for key in (("photograph", picture.photograph), ("group", row.group))
        if key[1]
    ]
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), shape=(len(photos.rows),) * 2)
    return connected_components(graph, directed=False)[1]


def plan_splits(photos: Collection, folds: int = FOLDS, seed: int = 0) -> list[Split]:
    """What stands in the way is added to the collection's problems."""
    if not photos.rows:
        return []
    _note_copies(photos)
    return _given(photos) if any(row.side for row in photos.rows) else _folds(photos, folds, seed)


def _note_copies(photos: Collection) -> None:
    copies = defaultdict(list)
    for row, picture in zip(photos.rows, photos.pictures, strict=True):
        copies[picture.photograph, row.box].append(row)
    for first, *others in copies.values():
        for other in others:
            labels = f", labelled {first.label!r} and {other.label!r}" if first.label != other.label else ""
            photos.notes.append(f"{first.name} and {other.name} are the same picture{labels}")


def _given(photos: Collection) -> list[Split]:
    sides = np.array([row.side for row in photos.rows])
    if unset := [row.name for row in photos.rows if not row.side]:
        photos.problems += [f"{name} has no split: give every row one, or none" for name in unset]
        return []
    tested = sides == ("test" if "test" in sides else "val")
    if {"val", "test"} <= set(sides):
        photos.notes.append("nothing is tuned, so val trains along with train")
    sets = units(photos)
    for unit in np.intersect1d(sets[tested], sets[~tested]):
        first, second = (photos.rows[np.flatnonzero((sets == unit) & side)[0]] for side in (~tested, tested))
        photos.problems.append(
            f"{first.name} trains and {second.name} is tested, but they are duplicates, one photograph or one group: "
            "put them on one side"
        )
    for side, word in ((~tested, "training"), (tested, "test")):
        absent = set(range(len(photos.classes))) - set(photos.targets[side])
        photos.problems += [
            f"class {photos.classes[each]!r} has no {word} photograph: add one" for each in sorted(absent)
        ]
    return [Split(np.flatnonzero(~tested).tolist(), np.flatnonzero(tested).tolist())]


def _folds(photos: Collection, folds: int, seed: int) -> list[Split]:
    sets, targets = units(photos), photos.targets
    counts = [len(set(sets[targets == each])) for each in range(len(photos.classes))]
    advice = "is too small to split: it needs two or more photographs that are neither duplicates nor of one group"
    if min(counts) < 2:
        photos.problems += [
            f"class {name!r} {advice}" for name, count in zip(photos.classes, counts, strict=True) if count < 2
        ]
        return []
    count = min(folds, max(counts))
    # The splitter balances the classes, but may still put all of a small one in one fold.
    for attempt in range(20):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # a class smaller than the number of folds
            drawn = StratifiedGroupKFold(count, shuffle=True, random_state=seed + attempt).split(targets, targets, sets)
            splits = [Split(train.tolist(), test.tolist()) for train, test in drawn if len(test)]
        absent = {each for train, _ in splits for each in set(targets) - set(targets[train])}
        if not absent:
            return splits
    photos.problems += [f"class {photos.classes[each]!r} {advice}" for each in sorted(absent)]
    return []
