"""Executing one notebook for the book, with papermill."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import yaml

from replicate.errors import ReplicateError
from replicate.storage import raise_if_disk_full

# For each of our tags, the theme's tag that folds such a cell, and what the fold is called. The injected cell stays on
# the page, which would otherwise show values that it did not use.
FOLDS = {
    "parameters": ("hide-input", "the parameters"),
    "injected-parameters": ("hide-input", "the values that this build gave them"),
    "imports": ("hide-input", "the imports"),
    "solution": ("hide-input", "a solution's code"),
}


def unfinished(notebook: nbformat.NotebookNode) -> str | None:
    """Why a notebook's outputs cannot be trusted, if so. papermill counts `sys.exit(0)` as a success."""
    for number, cell in enumerate(notebook.cells, 1):
        if cell.cell_type != "code" or not cell.source.strip():
            continue
        if cell.execution_count is None:
            return f"cell {number} has not been executed"
        for output in cell.outputs:
            if output.output_type == "error":
                return f"cell {number} stopped with {output.ename}: {' '.join(output.evalue.split())}"
    return None


def execute(source: Path, target: Path, parameters: dict[str, str], environment: dict[str, str]) -> None:
    """Run `source` into `target`, in this Python's kernel, and leave no trace of the machine in it."""
    command = [sys.executable, "-m", "papermill", str(source), str(target), "--kernel", "python3", "--no-progress-bar"]
    command += ["--parameters_yaml", yaml.safe_dump(parameters)] if parameters else []
    quiet = {"REPLICATE_QUIET": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1", "JUPYTER_PREFER_ENV_PATH": "1"}
    quiet["HF_HUB_DISABLE_SYMLINKS_WARNING"] = "1"  # on Windows it would fail the first page that downloads weights
    result = subprocess.run(command, env={**os.environ, **quiet, **environment}, capture_output=True, text=True)
    if result.returncode:
        last_line = re.sub(r"\x1b\[[0-9;]*m", "", result.stderr).strip().rpartition("\n")[2]
        if "cannot write to" in last_line:  # the library's own message, with its path
            raise ReplicateError(last_line.partition(": ")[2])
        raise_if_disk_full(result.stderr)
        raise ReplicateError(f"{source.name} failed with {last_line}. Run it in JupyterLab to see the traceback")
    notebook = nbformat.read(target, as_version=4)
    if problem := unfinished(notebook):
        raise ReplicateError(f"{source.name} did not run to its end: {problem}")
    notebook.metadata = {key: notebook.metadata[key] for key in ("kernelspec", "language_info")}
    for cell in notebook.cells:
        cell.metadata = _for_the_site(cell)
    nbformat.write(notebook, target)


def _for_the_site(cell: nbformat.NotebookNode) -> dict[str, object]:
    """A cell's tags, and MyST-NB's options for it."""
    tags = set(cell.metadata.get("tags", []))
    options: dict[str, object] = {}
    for tag in tags & FOLDS.keys():
        fold, name = FOLDS[tag]
        tags.add(fold)
        options |= {"code_prompt_show": f"Show {name}", "code_prompt_hide": f"Hide {name}"}
    for output in cell.get("outputs", []):
        if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
            options["image"] = {"alt": alt}  # the site reads it from the cell alone
    return {"tags": sorted(tags), "mystnb": options}
