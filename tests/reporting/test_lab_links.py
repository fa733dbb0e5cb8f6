"""In JupyterLab each notebook leads on to the next, folds what the site folds, and shows no MyST as raw text."""

import ast
import re

import nbformat
import pytest

from replicate.publishing.contents import notebooks_in
from replicate.publishing.navigation import outdated
from replicate.reporting.sources import ROOT


def test_the_links_and_folds_are_current():
    assert list(outdated(ROOT)) == [], "run python -m replicate.publishing.navigation"


@pytest.mark.parametrize("path", notebooks_in(ROOT), ids=lambda path: path.stem)
def test_a_folded_cell_begins_with_a_comment_and_a_solution_shows_only_its_answer(path):
    for cell in nbformat.read(ROOT / path, 4).cells:
        tags = set(cell.metadata.get("tags", []))
        assert "hide-cell" not in tags  # JupyterLab would show its output
        if tags & {"hide-input", "remove-input", "solution"} and not tags & {"imports", "parameters"}:
            assert cell.source.startswith("# "), cell.source  # the one line that JupyterLab shows of it
        if "solution" in tags:
            code = ast.parse(cell.source)
            called = {ast.unparse(node.func) for node in ast.walk(code) if isinstance(node, ast.Call)}
            assert cell.source.startswith("# A solution\n") and "answer" in called
            assert not called & {"display", "print", "say", "show", "show_movable", "table"}, cell.source


@pytest.mark.parametrize("path", sorted(ROOT.glob("book/*.md")), ids=lambda path: path.stem)
def test_the_manual_is_plain_markdown(path):
    assert re.findall(r"(?m)(?:^|\s)\{[\w:]+\}`|^(?:```|:::)\{\w+|^\(\S+\)=$", path.read_text("utf-8")) == []
