"""Reporting and publishing leave the settings of the process as they found them."""

import subprocess
import sys
import tomllib

import matplotlib

from replicate.reporting.display import panels, use_book_style
from replicate.reporting.sources import ROOT

PROGRAM = """
import ast, importlib, logging, os, pathlib, sys, warnings
import matplotlib, numpy, pandas, plotly.io
from IPython.core.interactiveshell import InteractiveShell

def settings():
    return {
        "matplotlib": dict(matplotlib.rcParams.copy().items()),
        "colours": dict(matplotlib.colors.get_named_colors_mapping()),
        "pandas": repr(pandas.options.d),
        "numpy": (numpy.geterr(), numpy.get_printoptions()),
        "plotly": plotly.io.templates.default,
        "warnings": list(warnings.filters),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "hooks": (sys.excepthook, {name: list(calls) for name, calls in shell.events.callbacks.items()}),
        "environment": dict(os.environ),
    }

shell = InteractiveShell.instance()
matplotlib.use("agg")
OURS = ("replicate.reporting", "replicate.publishing")
files = [path for name in OURS for path in pathlib.Path(importlib.import_module(name).__path__[0]).glob("[a-z]*.py")]
# Other packages add warning filters as they load, so those that we import are loaded first.
for node in (node for path in files for node in ast.walk(ast.parse(path.read_bytes()))):
    if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "module", "").startswith(OURS):
        exec(ast.unparse(node), {})

before = settings()
for path in files:
    importlib.import_module(f"replicate.{path.parent.name}.{path.stem}")
from replicate.reporting import diagrams, display, export, parameters, sources
parameters.check_parameters({"seed": 1}, seed=int)
display.show(diagrams.idea_picture())
export.export_record(sources.our_record("mit67-sample"), pathlib.Path(sys.argv[1]))
changed = [name for name, value in settings().items() if value != before[name]]
assert not changed, changed
"""


def test_importing_showing_and_exporting_change_no_setting(tmp_path):
    result = subprocess.run([sys.executable, "-c", PROGRAM, tmp_path / "out"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_notebook_gets_the_books_style_by_asking():
    with matplotlib.rc_context():
        assert panels(2)[1][0].spines["top"].get_visible()
        use_book_style()
        assert not panels(2)[1][0].spines["top"].get_visible()


def test_no_other_program_loads_the_library_as_a_plugin():
    assert "entry-points" not in tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
