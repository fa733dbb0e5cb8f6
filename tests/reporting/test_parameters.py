"""Parameters as papermill passes them and as a student types them, in real kernels."""

import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from jupyter_client.manager import start_new_kernel
from nbformat.v4 import new_code_cell, new_notebook

from replicate import ReplicateError
from replicate.reporting.parameters import convert

PARAMETERS = '%reset -f\nout = ""\nthresholds = [1.15, 1.85]\nsettings = []\nseed = 0'
CHECK = """from replicate.reporting.parameters import check_parameters
check_parameters(globals(), out=str, thresholds=list[float], settings=list[str], seed=int)"""
BODY = "for threshold in thresholds:\n    pass\nprint(repr(out), thresholds, settings, seed)"
DEFAULTS = "'' [1.15, 1.85] [] 0"
SUGGESTION = "ParameterError: this notebook has no parameter 'treshold': did you mean 'thresholds'?"


@pytest.mark.parametrize(
    ("given", "kind", "expected"),
    [
        ("false", bool, False),
        ("[1,2]", list[float], [1.0, 2.0]),
        ("0.6, 1.2", list[float], [0.6, 1.2]),
        (1.5, list[float], [1.5]),
        ("2, 2.5", list[float], [2.0, 2.5]),
        (np.array([1, 2.5]), list[float], [1.0, 2.5]),
        (None, list[float], []),
        ("fv,fv-sp", list[str], ["fv", "fv-sp"]),
        ("growth=1.25 layout.sizes=256,128", list[str], ["growth=1.25", "layout.sizes=256,128"]),
        ("[layout.sizes=[256, 128], growth=1.25]", list[str], ["layout.sizes=[256, 128]", "growth=1.25"]),
        ("['layout.sizes=256,128', 'growth=1']", list[str], ["layout.sizes=256,128", "growth=1"]),
        (Path("a/b"), str, "a/b"),
        (None, str, ""),
    ],
)
def test_values_take_their_stated_type(given, kind, expected):
    assert repr(convert("name", given, kind)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "parsed"),
    [("2024_05", 202405), ("007", 7), ("1e3", 1000.0), ("1.10", 1.1), ("True", True), ("None", None)],
)
def test_text_that_papermill_parsed_is_recovered_from_its_command_line(monkeypatch, text, parsed):
    command = ["papermill", "in.ipynb", "-p", "out", "earlier", "--parameters", "out", text, "-p", "seed", "1"]
    monkeypatch.setattr("replicate.reporting.parameters._launching_command", lambda: command)
    assert convert("out", parsed, str) == text
    with pytest.raises(ReplicateError, match=r"takes text, not 5: .* -r"):
        convert("out", 5, str)


def test_a_value_of_the_wrong_kind_is_refused():
    with pytest.raises(ReplicateError, match="parameter seed cannot be 'many'"):
        convert("seed", "many", int)


@pytest.mark.parametrize(
    ("name", "value"),
    [("seed", -1), ("seed", 2**31), ("words", 0), ("scales", "1,nan"), ("thresholds", 0), ("thresholds", [1, 1])],
)
def test_a_value_outside_its_limits_is_refused(name, value):
    with pytest.raises(ReplicateError, match=f"^parameter {name} cannot be"):
        convert(name, value, int if name in ("seed", "words") else list[float])


def save(path):
    cells = [new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]}), new_code_cell(CHECK), new_code_cell(BODY)]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


def papermill(folder, notebook, *options):
    command = [sys.executable, "-m", "papermill", notebook, "out.ipynb", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_plain_papermill_ends_with_the_line_that_names_a_misspelt_parameter(tmp_path):
    result = papermill(tmp_path, save(tmp_path / "in.ipynb"), "-p", "treshold", "1")
    assert result.returncode and result.stderr.strip().splitlines()[-1] == SUGGESTION


def test_plain_papermill_passes_text_as_it_was_typed_and_may_inject_its_paths(tmp_path):
    options = ["-p", "out", "2024_05", "-p", "thresholds", "0.75", "-p", "settings", "growth=1.25 layout.sizes=256,128"]
    result = papermill(tmp_path, save(tmp_path / "in.ipynb"), *options, "--inject-paths")
    assert result.returncode == 0, result.stderr
    (output,) = nbformat.read(tmp_path / "out.ipynb", 4).cells[-1].outputs
    assert output.text == "'2024_05' [0.75] ['growth=1.25', 'layout.sizes=256,128'] 0\n"


@pytest.fixture(scope="module")
def run_all():
    """Runs cells in one kernel, and gives what they print or the first error."""
    manager, client = start_new_kernel()

    def run(*cells):
        messages = []
        for cell in cells:
            reply = client.execute_interactive(cell, output_hook=messages.append, stop_on_error=False, timeout=120)
            if reply["content"]["status"] == "error":
                return "\n".join(reply["content"]["traceback"])
        return "".join(message["content"].get("text", "") for message in messages).strip()

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_a_misspelling_in_jupyterlab_stops_every_run_until_it_is_corrected(run_all):
    assert run_all(PARAMETERS, CHECK, BODY) == DEFAULTS
    renamed = PARAMETERS.replace("thresholds", "treshold")
    for cells in ([renamed], [PARAMETERS + "\ntreshold = [0.75]"], [PARAMETERS, "treshold = [0.75]"]):
        assert run_all(*cells, CHECK, BODY) == run_all(CHECK, BODY) == SUGGESTION
        assert run_all(PARAMETERS, CHECK, BODY) == DEFAULTS
    assert "did you mean 'thresholds'" in run_all(PARAMETERS + "\nthreshold = 1", CHECK)  # the page has that name too
    assert "'scales': it takes out, thresholds, settings, seed" in run_all(PARAMETERS, "scales = [1]", CHECK)
    assert "parameter seed has no value" in run_all(PARAMETERS.removesuffix("seed = 0"), CHECK)


def test_typed_values_are_converted_and_the_check_can_run_again_beside_the_pages_variables(run_all):
    assert run_all(PARAMETERS.replace("[1.15, 1.85]", "0.75"), CHECK, BODY) == "'' [0.75] [] 0"
    assert run_all("seeds = [4, 5]\nseed = seeds[1]", CHECK, BODY) == "'' [0.75] [] 5"
    assert "parameter seed cannot be 'many'" in run_all(PARAMETERS, "seed = 'many'", CHECK)
