"""A run record: `run.json` and `scores.npz` in one folder. book/records.md gives the format."""

import hashlib
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pydantic
from numpy.typing import NDArray

from replicate.datasets.dataset import Counts
from replicate.errors import ReplicateError
from replicate.experiments.settings import Experiment, first_problem
from replicate.storage import check_writable, replacing

FORMAT_VERSION = 2  # version 1 lacks some settings, and opens with their defaults


class Metrics(pydantic.BaseModel):
    """In percent: the mean over splits, and each split's."""

    map: float
    accuracy: float
    map_by_split: list[float]
    accuracy_by_split: list[float]


class DataSummary(pydantic.BaseModel):
    """What was run on, against the official protocol. `fingerprint` hashes pixels, boxes, labels and splits."""

    extent: Literal["complete", "subset", "generated"]
    classes: list[str]
    counts: dict[str, int]
    official: dict[str, int] | None
    fingerprint: str


class Run(pydantic.BaseModel):
    """The content of `run.json`."""

    format_version: int = FORMAT_VERSION
    date: str
    commit: str | None
    seed: int
    experiment: Experiment
    network: dict[str, str]
    data: DataSummary
    versions: dict[str, str]
    hardware: dict[str, str | int]
    seconds: dict[str, float]
    fitted: list[dict[str, Any]]
    metrics: dict[str, Metrics]
    scores_sha256: str = ""


@dataclass(frozen=True, eq=False)
class Record:
    """`arrays` holds `SPLIT/scores/VARIANT`, `SPLIT/labels`, `SPLIT/ids` and so on, with splits numbered from 1.

    `live` tells a record that this process has just made from one that was read.
    """

    run: Run
    arrays: dict[str, NDArray]
    live: bool = False

    @property
    def counts(self) -> Counts:
        """Classes, training and test samples, and splits."""
        return Counts(**self.run.data.counts)

    def by_split(self, name: str) -> list[NDArray]:
        """Such as `"labels"` or `"scores/fv"`, for each split's test samples."""
        return [self.arrays[f"{split}/{name}"] for split in range(1, self.counts.splits + 1)]

    def save(self, folder: str | Path) -> None:
        """Write both files. A record of another experiment is never replaced."""
        folder = Path(folder).expanduser()
        check_destination(folder, self.run.experiment, self.run.data, self.run.network)
        with replacing(folder / "run.json") as summary, replacing(folder / "scores.npz") as scores:
            np.savez_compressed(scores, allow_pickle=False, **self.arrays)
            checksum = hashlib.sha256(scores.read_bytes()).hexdigest()
            run = self.run.model_copy(update={"format_version": FORMAT_VERSION, "scores_sha256": checksum})
            summary.write_text(run.model_dump_json(indent=1) + "\n", encoding="utf-8")


def _read_run(path: Path) -> Run:
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise ReplicateError(f"{path} has format version {content['format_version']}: upgrade to read it")
        return Run.model_validate(content)
    except OSError as error:
        raise ReplicateError(f"cannot read {path} ({error.strerror}): give the folder of a run record") from error
    except pydantic.ValidationError as error:
        raise ReplicateError(f"{path} is damaged ({first_problem(error)}): restore it or run again") from error
    except (ValueError, KeyError, TypeError) as error:
        raise ReplicateError(f"{path} is not a run record: restore it, or choose another folder") from error


def load_record(folder: str | Path) -> Record:
    """Read a record, and check that its two files belong together."""
    folder = Path(folder).expanduser()
    run = _read_run(folder / "run.json")
    path = folder / "scores.npz"
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != run.scores_sha256:
        raise ReplicateError(f"{path} is missing, or is not the file that run.json names: restore it or run again")
    return Record(run, dict(np.load(io.BytesIO(content))))


def check_destination(folder: Path, experiment: Experiment, data: DataSummary, network: dict[str, str]) -> None:
    """Refuse a folder that cannot be written, or that holds the record of other settings, data or weights."""
    if (folder / "run.json").exists():
        earlier = _read_run(folder / "run.json")
        same_weights = earlier.network["weights_sha256"] == network["weights_sha256"]
        if not same_weights or (earlier.experiment, earlier.data) != (experiment, data):
            raise ReplicateError(f"{folder} holds the record of a different run: choose another folder, or delete it")
    check_writable(folder)
