"""Where the book's sources, our recorded results and the papers' figures are, in a checkout or in an install."""

import functools
from pathlib import Path
from typing import Any

import yaml

from replicate.errors import ReplicateError
from replicate.experiments.measurements import load_measurement
from replicate.experiments.records import Record, load_record

PACKAGE = Path(__file__).parents[1]
# The wheel carries the book inside the package; an editable install finds it at the top of the checkout.
ROOT = PACKAGE / "_book" if (PACKAGE / "_book").is_dir() else PACKAGE.parents[1]


@functools.cache
def recorded(name: str) -> Record:
    """The run record `results/NAME`."""
    return load_record(ROOT / "results" / name)


def records_of(dataset: str) -> list[Record]:
    """Ours for the paper's methods on a data set, the largest first. There may be none."""
    return [recorded(name) for name in (dataset, f"{dataset}-sample") if (ROOT / "results" / name).is_dir()]


def record_to_reproduce(name: str, out: str | Path | None = None) -> Record:
    """The record in the folder `name`, or else ours of that name. `out`, for the new one, must be another folder."""
    folder = Path(name).expanduser()
    folder = (
        ROOT / "results" / name if not (folder / "run.json").exists() and (ROOT / "results" / name).is_dir() else folder
    )
    if out and Path(out).expanduser().resolve() == folder.resolve():
        raise ReplicateError(f"the new record would replace the one in {folder}: choose another folder")
    return load_record(folder)


def measured(name: str) -> dict[str, Any]:
    """The measurement `results/NAME.json`."""
    return load_measurement(ROOT / "results" / f"{name}.json")


@functools.cache
def published(dataset: str) -> dict[str, Any]:
    """What the paper reports on a data set: its `measure`, and `scores` by method."""
    return yaml.safe_load(Path(__file__).with_name("published.yml").read_bytes())[dataset]
