"""Where the book's sources, our recorded results and the papers' figures are, in a checkout or in an install."""

import functools
import os
from pathlib import Path
from typing import Any

import yaml

from replicate.errors import ReplicateError
from replicate.experiments.index import FILE_NAME, Result, read_index
from replicate.experiments.measurements import load_measurement
from replicate.experiments.records import Record, load_record
from replicate.storage import user_path

PACKAGE = Path(__file__).parents[1]
# The wheel carries the book inside the package; an editable install finds it at the top of the checkout.
ROOT = PACKAGE / "_book" if (PACKAGE / "_book").is_dir() else PACKAGE.parents[1]
RESULTS = ROOT / "results"
GIVEN_RECORDS = "REPLICATE_RECORDS"  # how `replicate book --records` reaches the notebooks' kernels

_load = functools.cache(load_record)


def records_in(folder: Path) -> dict[str, Path]:
    """By name, the record that `folder` is, or else those in it."""

    def is_record(path: Path) -> bool:
        return (path / "run.json").exists() or (path / "scores.npz").exists()  # half of one is refused when it is read

    folder = user_path(folder).absolute()
    if is_record(folder):
        return {folder.resolve().name if folder.name == ".." else folder.name: folder}
    found = {path.name: path for path in sorted(folder.glob("*")) if is_record(path)}
    if not found:
        raise ReplicateError(f"{folder} holds no record: give a folder with a run.json, or a folder of such folders")
    return found


@functools.cache
def index() -> dict[str, Result]:
    """All of the book's results, by name. One may be declared and not yet made."""
    return read_index(RESULTS)


def rebuilt_folder() -> Path | None:
    """The folder that the book was given, if `replicate reproduce --all` made it. Its results then stand for ours."""
    folder = os.environ.get(GIVEN_RECORDS)
    return Path(folder) if folder and (Path(folder) / FILE_NAME).exists() else None


def _given() -> dict[str, Path]:
    folder = os.environ.get(GIVEN_RECORDS)
    return records_in(Path(folder)) if folder and not rebuilt_folder() else {}


def _with_parts(name: str) -> list[Result]:
    return [index()[name], *(result for result in index().values() if result.part_of == name)]


def result_path(name: str) -> Path:
    """Where a result of the index is. A rebuilt one counts only once the parts that are joined to it are there too."""
    rebuilt = rebuilt_folder()
    folder = rebuilt if rebuilt and all(result.is_in(rebuilt) for result in _with_parts(name)) else RESULTS
    return folder / index()[name].file_name


def our_runs(role: str | None = None, dataset: str | None = None) -> list[str]:
    """The names of the runs that have been made: all, or those with a role in the index, or on a data set."""
    runs = [result for result in index().values() if result.kind == "run"]
    wanted = [result for result in runs if role in (None, result.role) and dataset in (None, result.data)]
    return [result.name for result in wanted if result.is_in(result_path(result.name).parent)]


def check_given(name: str, folder: Path) -> None:
    """Refuse a damaged record, and one that would take the place of ours on another data set."""
    theirs = load_record(folder).run.experiment.dataset
    if name in our_runs() and theirs != (ours := index()[name].data):
        raise ReplicateError(f"{folder} is a record of {theirs}, but ours of that name is of {ours}: rename it")


def recorded(name: str) -> Record:
    """Our run record of this name, or the one that was given to the book in its place."""
    folder = _given().get(name)
    return _load(folder) if folder else our_record(name)


def our_record(name: str) -> Record:
    """The index's run of this name, with the parts that were run apart, whatever single records the book was given."""
    folder = result_path(name).parent
    whole, *parts = _with_parts(name)
    return _joined(folder / whole.name, *(folder / part.name for part in parts if part.is_in(folder)))


@functools.cache
def _joined(*folders: Path) -> Record:
    return functools.reduce(Record.with_variants_of, map(_load, folders))


def records_of(dataset: str) -> list[Record]:
    """Ours for the paper's methods on a data set, and those given to the book, the largest first. There may be none."""
    names = our_runs("main", dataset)
    # A given record with the name of one of ours has that one's role, which may be another, such as a newer network's.
    for name in sorted(name for name in _given() if name not in our_runs()):
        run = recorded(name).run
        if run.experiment.dataset == dataset and run.data.official:  # a user's own data may have any name
            names.append(name)
    return sorted(map(recorded, names), key=lambda record: -record.counts.test)


def _names_ours(name: str) -> bool:
    return not (user_path(name) / "run.json").exists() and name in our_runs()


def record_named(name: str) -> Record:
    """The record in the folder `name`, or else ours of that name as the book shows it, with its parts."""
    return recorded(name) if _names_ours(name) else load_record(user_path(name))


def record_to_reproduce(name: str, out: str | Path | None = None) -> Record:
    """As `record_named`, but the one run alone. `out`, for the new record, must be another folder."""
    folder = _given().get(name, result_path(name)) if _names_ours(name) else user_path(name)
    if out and user_path(out).resolve() == folder.resolve():
        raise ReplicateError(f"the new record would replace the one in {folder}: choose another folder")
    return load_record(folder)


def measured(name: str) -> dict[str, Any]:
    """A measurement of the index."""
    return load_measurement(result_path(name))


@functools.cache
def _papers_figures() -> dict[str, dict[str, Any]]:
    return yaml.safe_load(Path(__file__).with_name("published.yml").read_bytes())


def published(dataset: str) -> dict[str, Any]:
    """What the paper reports on a data set: its `measure`, and `scores` by method."""
    return _papers_figures()[dataset]
