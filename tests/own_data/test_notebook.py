"""notebooks/your_photos.ipynb, with its cells run again as in JupyterLab."""

import nbformat
import pytest

from notebook_cells import run_cell
from replicate import ReplicateError
from replicate.experiments import runner
from replicate.reporting import display
from replicate.reporting.sources import ROOT

_, PARAMETERS, *CELLS = (
    cell.source for cell in nbformat.read(ROOT / "notebooks/your_photos.ipynb", 4).cells if cell.cell_type == "code"
)
SMALL = {"backbone": "resnet18", "method": "fc", "settings": ["methods=fc"]}


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr(display, "display", lambda output: outputs.append(str(output.data)))
    return outputs


def run_all(namespace, **parameters):
    run_cell(PARAMETERS, namespace)
    namespace |= SMALL | parameters
    for cell in CELLS:
        run_cell(cell, namespace)


def test_a_second_run_all_keeps_the_report_and_another_run_is_refused_first(shown, folder, tmp_path, monkeypatch):
    given = {"photos": str(folder), "out": str(tmp_path / "report")}
    run_all(namespace := {}, **given)
    before = {path: path.read_bytes() for path in (tmp_path / "report").iterdir()}
    run_all(namespace, **given)
    monkeypatch.setattr(runner, "run", lambda *_: pytest.fail("it should have been refused before the run"))
    with pytest.raises(ReplicateError, match="exists"):
        run_all(namespace, **given, settings=["methods=fc", "svm_c=100"])
    next(folder.glob("cat/*")).unlink()
    with pytest.raises(ReplicateError, match="exists"):
        run_all(namespace, **given)
    assert {path: path.read_bytes() for path in (tmp_path / "report").iterdir()} == before
