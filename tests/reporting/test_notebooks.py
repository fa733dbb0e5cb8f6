import ast
import re
import subprocess
import sys

import nbformat
import pytest

from replicate import ReplicateError
from replicate.reporting.book import notebooks_in
from replicate.reporting.parameters import convert
from replicate.reporting.sources import ROOT

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_are_listed_stripped_and_check_their_parameters(path):
    assert path.relative_to(ROOT) in notebooks_in(ROOT)
    cells = nbformat.read(path, as_version=4).cells
    parameters, following, *_ = code = [cell for cell in cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    assert "parameters" in parameters.metadata.tags and "check_parameters(globals())" in following.source
    for statement in ast.parse(parameters.source).body:
        ast.literal_eval(statement.value)  # overrides land after this cell, so nothing may be derived in it
    prose = " ".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert not re.search(r"\{[\w:]+\}`|```\{", prose)  # JupyterLab does not render MyST


@pytest.mark.parametrize(
    ("given", "default", "expected"),
    [
        ("false", True, False),
        ("[1,2]", [0.5], [1.0, 2.0]),
        ("0.6, 1.2", [0.5], [0.6, 1.2]),
        (1.5, [0.5], [1.5]),
        ("fv,fv-sp", ["fc"], ["fv", "fv-sp"]),
        (2024, "", "2024"),
    ],
)
def test_injected_values_take_the_type_of_their_default(given, default, expected):
    assert repr(convert("name", given, default)) == repr(expected)


def test_a_value_of_the_wrong_kind_is_refused():
    with pytest.raises(ReplicateError, match="parameter seed cannot be 'many'"):
        convert("seed", "many", 0)


def papermill(tmp_path, **parameters):
    options = [word for name, value in parameters.items() for word in ("-p", name, value)]
    command = [sys.executable, "-m", "papermill", ROOT / "notebooks/stanford40.ipynb", "out.ipynb", *options]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)


def test_plain_papermill_refuses_a_misspelt_parameter(tmp_path):
    result = papermill(tmp_path, profle="cpu")
    assert result.returncode and "no parameter 'profle'" in result.stderr


def test_plain_papermill_runs_a_data_set_and_writes_its_record(data, tmp_path):
    result = papermill(tmp_path, data=data, out="mine", methods="fv,relative")
    assert result.returncode == 0, result.stderr
    assert '"relative"' in (tmp_path / "mine/run.json").read_text()
    assert '"fused"' not in (tmp_path / "mine/run.json").read_text()
