"""The index of the book's results, `results/index.yml`, whose header explains each field."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

import pydantic
import yaml

from replicate.experiments.records import Record

FILE_NAME = "index.yml"
Kind = Literal["run", "curve", "pyramids", "invariance", "boxes", "pretraining", "costs", "statistics"]


class Result(pydantic.BaseModel, extra="forbid", frozen=True):
    """What one result is made from, what it costs, and where the book uses it."""

    name: str
    about: str
    kind: Kind = "run"
    data: str
    sample: str | None = None
    settings: dict[str, Any] = {}
    precision: str = "auto"
    minutes: float
    gigabytes: float
    role: Literal["main", "reading", "network"] | None = None
    part_of: str | None = None
    thinned: list[str] = []
    kept: list[str] = []

    @property
    def file_name(self) -> str:
        """Of its folder or its file."""
        return self.name + {"run": "", "statistics": ".npz"}.get(self.kind, ".json")

    def is_in(self, folder: Path) -> bool:
        """Whether it has been made there."""
        return (folder / self.file_name / "run.json" if self.kind == "run" else folder / self.file_name).exists()

    def to_thin(self, record: Record) -> list[str]:
        """The variants of which its record keeps only the metrics, to save room."""
        swept = [name for name in record.run.metrics if name not in (*record.methods, *self.kept)]
        return [name for name in swept if any(fnmatchcase(name, pattern) for pattern in self.thinned)]


def read_index(folder: Path) -> dict[str, Result]:
    """By name, in the order in which they are made."""
    listed = yaml.safe_load((folder / FILE_NAME).read_bytes())["results"]
    return {name: Result(name=name, **fields) for name, fields in listed.items()}
