"""The user's own split, or folds that keep a group, a photograph's persons and its copies on one side."""

import warnings
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from replicate.datasets.dataset import Split
from replicate.photos.names import listed

FOLDS = 5
ATTEMPTS = 20  # draws of the folds, since a draw may put all of a small class in one fold
APART = "that are neither copies nor of one group"


class Plan(NamedTuple):
    """Splits, which serve only if there are no problems."""

    splits: list[Split]
    cross_validated: bool
    problems: list[str]
    notes: list[str]


def units(count: int, links: Iterable[tuple[int, int]]) -> NDArray:
    """For each of `count` samples (n,), the number of the set that it must stay with: all that links lead to."""
    first, second = np.array(list(links), dtype=int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def plan_splits(
    labels: NDArray, classes: Sequence[str], names: Sequence[str], sides: Sequence[str], units: NDArray, seed: int = 0
) -> Plan:
    """The split that `sides` gives, or stratified folds where every side is "". No unit (n,) is ever parted.

    Labels (n, C) are +1, -1 and 0 (not visible).
    """
    if any(sides):
        return _given_split(labels, classes, names, np.array(sides), units)
    splits, problems = _folds(labels, classes, units, seed)
    return Plan(splits, True, problems, [])


def has_one_class_each(labels: NDArray) -> bool:
    """Whether labels (n, C) are of classes that exclude each other, and not of attributes."""
    return bool(labels.all() and ((labels > 0).sum(axis=1) == 1).all())


def untrainable(labels: NDArray, classes: Sequence[str]) -> list[str]:
    """A problem for each class that no training sample has, or that none lacks. `labels` (n, C) are those samples'."""
    problems = []
    for name, column in zip(classes, labels.T, strict=True):
        if not (column > 0).any():
            problems.append(f"class {name!r} has no training photograph: add one")
        elif not (column < 0).any():
            problems.append(f"class {name!r} has no training photograph without it, to tell it from: add one")
    return problems


def _given_split(labels: NDArray, classes: Sequence[str], names: Sequence[str], sides: NDArray, units: NDArray) -> Plan:
    if unset := sorted(name for name, side in zip(names, sides, strict=True) if not side):
        return Plan([], False, [f"{name} has no split: give every row one, or none" for name in unset], [])
    notes = ["nothing is tuned, so val trains along with train"] if {"val", "test"} <= set(sides) else []
    held_out = sides == ("test" if "test" in sides else "val")
    train, for_test = np.flatnonzero(~held_out).tolist(), np.flatnonzero(held_out).tolist()

    first_trained = {units[sample]: sample for sample in reversed(train)}
    test = [sample for sample in for_test if units[sample] not in first_trained]
    left_out = [sample for sample in for_test if units[sample] in first_trained]
    notes += [
        f"{names[sample]} is left out of the score: it is a copy of {names[first_trained[units[sample]]]}, "
        "which trains, or shares a photograph or a group with it"
        for sample in sorted(left_out, key=lambda sample: names[sample])
    ]

    problems = untrainable(labels[train], classes)
    if not (labels[test] > 0).any():
        problems.append(
            "no test photograph is left, since each is a copy of a training one, or shares a photograph or a group "
            "with one: add new ones or, if they only look alike, give each a group of its own"
            if (labels[for_test] > 0).any()
            else "no class has a test photograph: add some, or give no split"
        )
    elif untested := [name for name, own in zip(classes, labels[test].T, strict=True) if 1 not in own]:
        notes.append(f"the mean scores leave out the classes that have no test photograph: {listed(untested, 3)}")
    return Plan([Split(train, test)], False, problems, notes)


def _folds(labels: NDArray, classes: Sequence[str], units: NDArray, seed: int) -> tuple[list[Split], list[str]]:
    """The folds, or what stands in their way."""
    units_with = np.array([len(set(units[column > 0])) for column in labels.T])
    units_without = np.array([len(set(units[column < 0])) for column in labels.T])
    one_class_each = has_one_class_each(labels)
    if (units_with < 2).any() or (units_without < 2).any():
        # Where classes exclude each other, a small class is the cause of another's lack of negatives.
        explained = one_class_each and (units_with < 2).any()
        return [], _too_small(classes, units_with < 2, (units_without < 2) & (not explained))

    count = min(FOLDS, int(units_with.max()))
    draw = _folds_by_class if one_class_each else _folds_by_attributes
    for attempt in range(ATTEMPTS):
        fold_of = draw(labels, units, count, seed + attempt)
        splits = [
            Split(np.flatnonzero(fold_of != fold).tolist(), np.flatnonzero(fold_of == fold).tolist())
            for fold in np.unique(fold_of)
        ]
        no_positive = np.any([~(labels[split.train] > 0).any(axis=0) for split in splits], axis=0)
        no_negative = np.any([~(labels[split.train] < 0).any(axis=0) for split in splits], axis=0)
        if not no_positive.any() and not no_negative.any():
            return splits, []
    return [], _too_small(classes, no_positive, no_negative, need="more")


def _too_small(classes: Sequence[str], positives: NDArray, negatives: NDArray, need: str = "two or more") -> list[str]:
    """A problem for each class (C,) that lacks positives or negatives."""
    problems = []
    for name, lacks_positives, lacks_negatives in zip(classes, positives, negatives, strict=True):
        if lacks_positives:
            problems.append(f"class {name!r} is too small to split: it needs {need} photographs {APART}")
        elif lacks_negatives:
            problems.append(
                f"class {name!r} has too little to tell it from: it needs {need} photographs without it {APART}"
            )
    return problems


def _folds_by_class(labels: NDArray, units: NDArray, count: int, seed: int) -> NDArray:
    """Each sample's fold (n,), where each sample has one class."""
    from sklearn.model_selection import StratifiedGroupKFold  # a second to import, which a given split can save

    targets = labels.argmax(axis=1)
    fold_of = np.empty(len(labels), int)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a class smaller than the number of folds
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
        for fold, (_, test) in enumerate(splitter.split(targets, targets, units)):
            fold_of[test] = fold
    return fold_of


def _folds_by_attributes(labels: NDArray, units: NDArray, count: int, seed: int) -> NDArray:
    """Each sample's fold (n,). A unit goes to the fold that has least of the labels that it holds, rare ones first."""
    unit_of = np.unique(units, return_inverse=True)[1]
    # The last column counts every sample, so that those with no visible label are spread too.
    marks = np.column_stack([labels > 0, labels < 0, np.ones(len(labels), bool)])
    shares = np.zeros((unit_of.max() + 1, marks.shape[1]))
    np.add.at(shares, unit_of, marks)
    shares /= shares.sum(axis=0)

    shuffled = np.random.default_rng(seed).permutation(len(shares))
    held = np.zeros((count, marks.shape[1]))
    fold_of_unit = np.empty(len(shares), int)
    for unit in sorted(shuffled, key=lambda unit: -shares[unit].max()):
        fold = (held @ shares[unit]).argmin()
        fold_of_unit[unit] = fold
        held[fold] += shares[unit]
    return fold_of_unit[unit_of]
