import dataclasses
import re
import shlex

import pydantic
import pytest

from replicate.cli import main
from replicate.experiments.experiment import Experiment
from replicate.experiments.records import load_record
from replicate.experiments.settings import SETTINGS, Choices
from replicate.reporting.sources import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["book/api.md", "tests/manuals/release.md"])
def test_the_python_examples_run(page, data, tmp_path, monkeypatch):
    monkeypatch.setenv("REPLICATE_DATA", str(data))
    monkeypatch.chdir(tmp_path)
    for example in blocks(page, "python"):
        exec(example, {})
    assert len(list(tmp_path.glob("*/run.json"))) == 1 and (tmp_path / "why.png").exists()


def test_the_example_of_other_readings_runs(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (command,) = blocks("book/settings.md", "sh")
    assert main(shlex.split(command.replace("\\\n", "").replace("DIR", data.as_posix()))[1:]) == 0
    experiment = load_record("other").run.experiment
    assert (experiment.fc_view.region, experiment.variants["fv"].vocabulary.pca, experiment.svm_c) == ("image", 64, 10)


def test_every_setting_is_listed():
    names = []
    for name in SETTINGS:
        default = (Experiment.model_fields | Choices.model_fields)[name].default
        grouped = isinstance(default, pydantic.BaseModel) or dataclasses.is_dataclass(default)
        group = "VIEW" if name.endswith("_view") else name
        names += [f"{group}.{inner}" for inner in vars(default)] if grouped else [name]
    settings = (ROOT / "book/settings.md").read_text(encoding="utf-8")
    assert [name for name in names if f"`{name}`" not in settings] == []
