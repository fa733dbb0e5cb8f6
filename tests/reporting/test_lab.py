"""What a student meets after `make lab`, against a real server."""

import os
import posixpath
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect, sync_playwright

from browser import FIGURE, check_pages, needs_browser
from lab_server import running_lab
from replicate.publishing.contents import notebooks_in
from replicate.publishing.navigation import START
from replicate.reporting.sources import ROOT

# As it is before the tests take a cache of their own, since the notebooks are quick with the one that the book filled.
ENVIRONMENT = dict(os.environ)
NOTEBOOKS = [path.as_posix() for path in notebooks_in(ROOT)]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory.mktemp("lab"), ENVIRONMENT) as server:
        yield server


def prose(lab, path):
    content = lab.ask(f"contents/{path}")["content"]
    if path.endswith(".ipynb"):
        content = "\n".join(cell["source"] for cell in content["cells"] if cell["cell_type"] == "markdown")
    return content


def test_the_server_has_every_page_that_a_notebook_links_to(lab):
    targets = {
        posixpath.normpath(f"{posixpath.dirname(page)}/{address}")
        for page in [START.as_posix(), *NOTEBOOKS]
        for address in re.findall(r"\]\(([\w./-]+)[#)]", prose(lab, page))
    }
    assert "book/datasets.md" in targets
    for target in targets:
        assert lab.ask(f"contents/{target}?content=0")["path"] == target


@pytest.fixture
def page(lab):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=check_pages.find_browser()).new_page()
        page.route(lambda url: not url.startswith(lab.url), lambda route: route.abort())
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        yield page
    for session in lab.ask("sessions"):
        lab.ask(f"sessions/{session['id']}", "DELETE")


def write_with_last_words(path, notebook):
    notebook.cells.append(new_code_cell("print('The run', 'is over')"))
    nbformat.write(notebook, path)
    return notebook.cells


def run_all_and_move_the_figures(page, cells):
    """Checks that Run All leaves the solutions closed, and drags each slider."""
    code = [cell for cell in cells if cell.cell_type == "code"]
    page.get_by_text("| Idle").wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()
    error = page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
    page.get_by_text("The run is over").or_(error).first.wait_for(state="attached")
    assert error.all_text_contents() == []
    shown = page.locator(".jp-NotebookPanel:visible .jp-CodeCell")
    for cell, place in zip(code, shown.all(), strict=True):
        if "solution" in cell.metadata.get("tags", []):
            assert place.locator(".jp-OutputArea-output").all_text_contents()[0].strip().startswith("Show the answer")
            assert place.locator("details:not([open])").count() == 1 and not place.locator(".cm-editor:visible").count()
    figures = page.locator(".jp-NotebookPanel:visible .jp-RenderedPlotly").all()
    assert figures and [fault for figure in figures for fault in check_pages.movement_faults(figure)] == []


@needs_browser
def test_it_opens_on_the_start_page_links_lead_to_their_heading_solutions_stay_closed_and_figures_move(lab, page):
    filler = "\n\nText." * 40
    link = "[A notebook](../notebooks/a.ipynb#figure-4-why)"
    (lab.root / "book/long.md").write_text(f"# Long{filler}\n\n## Which `seed`?\n\n{link}")
    texts = [f"# A{filler}", filler, f"{filler}\n\n## Figure 4: why?\n\n[Further down](#the-end)", filler, "## The end"]
    solution = "# A solution\nfrom replicate.reporting.display import answer\nanswer('It is **42**.')"
    cells = [*map(new_markdown_cell, texts), new_code_cell(FIGURE)]
    cells.append(new_code_cell(solution, metadata={"tags": ["solution"], "jupyter": {"source_hidden": True}}))
    metadata = nbformat.read(ROOT / NOTEBOOKS[0], 4).metadata
    cells = write_with_last_words(lab.root / "notebooks/a.ipynb", new_notebook(cells=cells, metadata=metadata))
    start = lab.root / START
    start.write_text(start.read_text("utf-8") + "\n[A long page](../book/long.md#which-seed)\n", "utf-8")

    page.goto(f"{lab.url}?token={lab.token}")
    expect(page.get_by_role("heading", name="Start here")).to_be_in_viewport()
    for link, heading in [("A long page", "Which seed?"), ("A notebook", "Figure 4"), ("Further down", "The end")]:
        page.get_by_role("link", name=link, exact=True).click()
        expect(page.get_by_role("heading", name=heading)).to_be_in_viewport()
    run_all_and_move_the_figures(page, cells)


@needs_browser
@pytest.mark.every_notebook
@pytest.mark.parametrize("path", [path for path in NOTEBOOKS if "show_movable(" in (ROOT / path).read_text("utf-8")])
def test_each_slider_of_the_book_can_be_dragged(lab, page, path):
    cells = write_with_last_words(lab.root / path, nbformat.read(ROOT / path, 4))
    page.goto(f"{lab.url}lab/tree/{path}?reset&token={lab.token}")
    run_all_and_move_the_figures(page, cells)


def edited(cells, **values):
    """The cells' code, with these values typed into the parameters cell."""
    typed = "".join(f"\n{name} = {value!r}" for name, value in values.items())
    return [cell["source"] + (typed if "parameters" in cell["metadata"].get("tags", []) else "") for cell in cells]


def test_a_bad_value_gives_one_line_and_the_notebook_goes_on_once_it_is_corrected(lab):
    with lab.notebook("notebooks/absolute.ipynb") as (cells, run):
        (line,) = run(edited(cells, seed=-1))
        assert line.startswith("ParameterError: parameter seed cannot be -1")
        (line,) = run(edited(cells, thresholds=[1.85, 1.15]))
        assert "larger than the one before" in line
        assert run([*edited(cells[:3], thresholds=0.75), "assert thresholds == [0.75]"]) == []
        assert run(["import traceback; traceback.print_last()"]) == []
        assert len(run(["1 / 0"])) > 1


def test_after_an_error_no_cell_shows_a_result_of_earlier_parameters(lab):
    """JupyterLab skips only the cells that it had sent by the time of the error, so any of the others may run."""
    with lab.notebook("notebooks/baselines.ipynb") as (cells, run):
        misspelt = edited(cells, metods="fv")
        unclosed_quote = [source.replace("metods = 'fv'", "metods = 'fv") for source in misspelt]
        for sources, fails in ((misspelt, 2), (unclosed_quote, 1)):
            assert run(edited(cells), earlier := []) == [] and earlier
            assert run(sources[:fails]) == [] and run([sources[fails]])
            shown = []
            for source in sources[fails + 1 :]:
                run([source], shown)
            assert shown == []


@pytest.mark.every_notebook
@pytest.mark.parametrize("path", NOTEBOOKS)
def test_a_notebook_runs_twice_in_one_kernel_and_meets_bad_values_with_one_line(lab, path):
    with lab.notebook(path) as (cells, run):
        parameters = "".join(cell["source"] for cell in cells if "parameters" in cell["metadata"].get("tags", []))
        for _ in range(2):
            lines = run(edited(cells))
            assert not lines, "\n".join(lines)
        if re.search(r"^seed =", parameters, re.MULTILINE):
            (line,) = run(edited(cells, seed=-1))
            assert "seed" in line
        if re.search(r"^thresholds =", parameters, re.MULTILINE):
            lines = run(edited(cells, thresholds=0.75))  # one threshold is a fair request where it has a meaning
            assert not lines or (len(lines) == 1 and "threshold" in lines[0]), "\n".join(lines)
