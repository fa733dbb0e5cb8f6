"""Executing one notebook for the book, in IPython and in a process of its own.

A kernel for each would spend longer on starting and importing than most pages spend on their work. So on Linux, where
that is safe, the processes are forked from one that has done the imports.
"""

import gc
import multiprocessing
import os
import sys
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

import nbformat
from IPython.core.displayhook import DisplayHook
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import publish_display_data
from IPython.utils.capture import capture_output
from nbformat.v4 import new_code_cell, new_output
from threadpoolctl import threadpool_limits
from traitlets.config import Config

from replicate.errors import ReplicateError
from replicate.storage import WriteError, raise_if_disk_full

SHARED_IMPORTS = [__name__, "matplotlib.pyplot", "replicate.api", "replicate.reporting.pages"]
# A progress bar or a warning would fail the page. The second comes with a download on Windows.
QUIET = {"REPLICATE_QUIET": "1", "HF_HUB_DISABLE_SYMLINKS_WARNING": "1"}
# What the site calls the fold of a cell with each of these tags. The injected cell stays on the page, which would
# otherwise show values that it did not use.
FOLDS = {
    "parameters": "the parameters",
    "injected-parameters": "the values that this build gave them",
    "imports": "the imports",
    "solution": "a solution's code",
}


class _LastValue(DisplayHook):
    def write_output_prompt(self) -> None:
        """A page has no prompts."""

    def write_format_data(self, format_dict: dict, md_dict: dict | None = None) -> None:
        publish_display_data(format_dict, md_dict)


class _Shell(InteractiveShell):
    def enable_gui(self, gui: str | None = None) -> None:
        """pyplot's figures go into the page, so there is no window to serve."""


def execute(source: Path, target: Path, parameters: dict[str, str], environment: dict[str, str], cores: int) -> None:
    """Run `source` into `target`, with `environment` added to this process's, and leave no trace of the machine."""
    context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(SHARED_IMPORTS)
    environment = {**os.environ, **QUIET, **environment, "OMP_NUM_THREADS": str(cores)}
    with ProcessPoolExecutor(1, context, _prepare_process, (environment, cores)) as process:
        try:
            process.submit(_run_notebook, source, target, parameters).result()
        except BrokenProcessPool:
            raise ReplicateError(f"the process that ran {source.name} died, perhaps for lack of memory") from None


def _prepare_process(environment: dict[str, str], cores: int) -> None:
    os.environ.clear()
    os.environ.update(environment)
    import torch  # these two read the environment as they load
    from huggingface_hub.utils import disable_progress_bars

    gc.freeze()  # or each `%reset` would search all the imported objects for garbage
    disable_progress_bars()
    torch.set_num_threads(cores)
    threadpool_limits(cores)


def _run_notebook(source: Path, target: Path, parameters: dict[str, str]) -> None:
    notebook = nbformat.read(source, as_version=4)
    if parameters:
        _inject(notebook, parameters)
    shell = _Shell.instance(displayhook_class=_LastValue, config=Config(HistoryManager={"enabled": False}))
    shell.enable_matplotlib("inline")
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
        with capture_output() as captured:
            result = shell.run_cell(cell.source, store_history=True)
        error = result.error_before_exec or result.error_in_exec
        if isinstance(error, WriteError | KeyboardInterrupt):
            raise error
        if error:
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            raise_if_disk_full(reason)
            raise ReplicateError(f"{source.name} failed with {reason}. Run it in JupyterLab to see the traceback")
        printed = {"stdout": captured.stdout, "stderr": captured.stderr}
        cell.outputs = [new_output("stream", name=name, text=text) for name, text in printed.items() if text]
        cell.outputs += [new_output("display_data", each.data, metadata=each.metadata) for each in captured.outputs]
        cell.execution_count = count
        cell.metadata = _for_the_site(cell)
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    nbformat.write(notebook, target)


def _inject(notebook: nbformat.NotebookNode, parameters: dict[str, str]) -> None:
    """Set them in a new cell after the one with their defaults, as papermill does."""
    (place,) = (n for n, cell in enumerate(notebook.cells) if "parameters" in cell.metadata.get("tags", []))
    code = "\n".join(f"{name} = {value!r}" for name, value in parameters.items())
    notebook.cells.insert(place + 1, new_code_cell(code, metadata={"tags": ["injected-parameters"]}))


def _for_the_site(cell: nbformat.NotebookNode) -> dict[str, object]:
    """A cell's tags, and MyST-NB's options for it."""
    tags = set(cell.metadata.get("tags", []))
    options: dict[str, object] = {}
    for tag in tags & FOLDS.keys():
        tags.add("hide-input")
        options |= {"code_prompt_show": f"Show {FOLDS[tag]}", "code_prompt_hide": f"Hide {FOLDS[tag]}"}
    for output in cell.outputs:
        if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
            options["image"] = {"alt": alt}  # the site reads it from the cell alone
    return {"tags": sorted(tags), "mystnb": options}
