"""Where the book's sources, our recorded results and the papers' figures are, in a checkout or in an install."""

from pathlib import Path
from typing import Any

import yaml

from replicate.experiments.measurements import load_measurement
from replicate.experiments.records import Record, load_record

PACKAGE = Path(__file__).parents[1]
# The wheel carries the book inside the package; an editable install finds it at the top of the checkout.
ROOT = PACKAGE / "_book" if (PACKAGE / "_book").is_dir() else PACKAGE.parents[1]


def recorded(name: str) -> Record:
    """The run record `results/NAME`."""
    return load_record(ROOT / "results" / name)


def measured(name: str) -> dict[str, Any]:
    """The measurement `results/NAME.json`."""
    return load_measurement(ROOT / "results" / f"{name}.json")


def published(dataset: str) -> dict[str, Any]:
    """What the paper reports on a data set: its `measure`, and `scores` by method."""
    return yaml.safe_load(Path(__file__).with_name("published.yml").read_bytes())[dataset]
