"""A small site with the real configuration, in a browser. One page is sound, and one has each fault that is checked."""

import shutil
import subprocess
import zipfile

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import sync_playwright

from browser import FIGURE, check_pages, needs_browser
from replicate.publishing import book
from replicate.reporting.sources import ROOT, recorded

PAGES = ["notebooks/sound", "book/faulty", "book/citing", "book/datasets", "book/installing"]
RECORD = "<b>my *run* {x}`$1$`"
FAULTY_FIGURES = """
<div class="movable-figure"></div>
<div class="movable-figure" id="still" aria-label="Bars"></div>
<div class="movable-figure" id="stuck" aria-label="Bars"></div>
<div style="height: 8000px"></div>
<script>
const steps = [{method: "skip", label: "a"}, {method: "skip", label: "b"}];
Plotly.newPlot("still", [{y: [1, 2]}]);
Plotly.newPlot("stuck", [{y: [1, 2]}], {sliders: [{steps}], updatemenus: [{type: "buttons", buttons: steps}]});
</script>
"""


def table(*headings, cell="12.3456"):
    rows = [headings, ["---"] * len(headings), [cell] * len(headings)]
    return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def code(source, *tags):
    return new_code_cell(source, metadata={"tags": list(tags)})


def write_sources(root):
    (root / "notebooks").mkdir()
    for name in ("book/static", "book/templates"):
        shutil.copytree(ROOT / name, root / name)
    for name in ("_config.yml", "book/references.bib"):
        shutil.copy(ROOT / name, root / name)
    for name in ("index", "datasets", "installing", "status"):
        (root / f"book/{name}.md").write_text(f"# {name}\n\nA figure, a table and a confusion matrix.\n")
    (root / "book/citing.md").write_text("# Citing\n\n## How to cite, with BibTeX\n\n## The licence\n")
    chapters = "".join(f"  - file: {page}\n" for page in [*PAGES, "book/status"])
    (root / "_toc.yml").write_text(f"format: jb-book\nroot: book/index\nparts:\n- caption: P\n  chapters:\n{chapters}")

    headings = ["Figure 40", "Figure 1 and Table 4", "Figure 4: how many components are enough?", "Tables 5, 6 and 7"]
    headings += ["Figures 7 to 9", "What is taken for what? The confusion matrix of the seven actions"]
    headings += ["Map", "Feature map", "mAP and points"]
    sentences = table("Claim", "Paper", "Ours", "Verdict", cell="Incomprehensibly long sentences overcrowd telephones")
    cells = [
        new_markdown_cell("# Sound\n\nThe finding, $\\alpha^2$."),
        code("size = 1", "parameters"),
        code("size = 2", "injected-parameters"),
        code("import os\nprint('A notice')", "imports", "hide-input"),
        code(FIGURE),
        new_markdown_cell(table("Method", "mAP", *"abcdefg") + sentences),
        new_markdown_cell("\n\n".join(f"## {heading}" for heading in headings)),
        code("from replicate.reporting.display import answer\nanswer(f'It is **{6 * 7}**.')", "solution"),
        new_markdown_cell("Next: [a page](nowhere.ipynb)", metadata={"tags": ["navigation", "remove-cell"]}),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), root / "notebooks/sound.ipynb")

    links = '\n<a href="citing.html#gone">a</a> <a href="gone.html">b</a> <a href="citing.html#the-licence">c</a>\n'
    tables = table("Late", *"abcdefg", "Verdict", "mAP") + table("Wide", *"abcdefghijklmnopqrs")
    (root / "book/faulty.md").write_text("# Faulty\n" + links + tables + FAULTY_FIGURES)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root, out = tmp_path_factory.mktemp("sources"), tmp_path_factory.mktemp("site")
    write_sources(root)
    author = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Begin"]):
        subprocess.run(["git", *command], cwd=root, check=True, capture_output=True)
    given = shutil.copytree(ROOT / "results/mit67-sample", tmp_path_factory.mktemp("given") / RECORD)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(book, "ROOT", root)
        patch.setattr(book, "BACKBONES", ())
        patch.delenv("GITHUB_REPOSITORY", raising=False)
        book.build_book(out, records=given)
    return out


def article(site, page):
    return BeautifulSoup((site / f"{page}.html").read_bytes(), "html.parser").article


def test_the_set_up_and_a_solution_are_folded_under_their_names(site):
    page = article(site, "notebooks/sound")
    folds = {
        fold.select_one(".collapsed").text: fold.select("pre")[-1].text.split("\n")[0]
        for fold in page.select("details.hide")
    }
    assert folds == {
        "Show the parameters": "size = 1",
        "Show the values that this build gave them": "size = 2",
        "Show the imports": "import os",
        "Show a solution's code": "from replicate.reporting.display import answer",
    }
    assert page.select_one(".tag_solution .cell_output details:not([open]) strong").text == "42"
    assert "A notice" in page.text and "Next" not in page.text


def test_mathematics_is_served_locally_and_no_page_has_a_path(site):
    assert (site / "notebooks/sound.html").read_text("utf-8").count("_static/tex-svg-full.js") == 1
    for name in ("_sources/notebooks/sound.ipynb", "records/record-1.html", "book/status.html"):
        assert str(site.parent) not in (site / name).read_text("utf-8")


def test_a_given_record_gets_a_page_and_its_name_stays_text(site):
    status, page = ((site / f"{name}.html").read_text("utf-8") for name in ("book/status", "records/record-1"))
    assert "Your records" in status and "are not ours" in status
    assert "&lt;b&gt;my *run* {x}`$1$`, beside ours" in status
    assert "<h1>_b_my *run* {x}`$1$`" in page and "<b>my" not in status + page
    assert "MIT-67" in page and f"{recorded('mit67-sample').run.metrics['absolute'].accuracy:.1f}" in page


def test_only_a_page_with_a_movable_figure_loads_plotly(site):
    loading = [page for page in PAGES if "_static/plotly.min.js" in (site / f"{page}.html").read_text("utf-8")]
    assert loading == ["notebooks/sound", "book/faulty"]


def test_the_page_on_citing_offers_the_source(site):
    link = article(site, "book/citing").select_one("a.download")
    assert "replicate-scale/_toc.yml" in zipfile.ZipFile(site / "book" / link["href"]).namelist()


@needs_browser
def test_the_page_check_finds_each_fault_and_no_other(site, capsys, monkeypatch):
    assert not check_pages.main(site, "sound", "datasets")
    assert "     9 words    800 pixels  datasets\n" in capsys.readouterr().out
    monkeypatch.setattr(check_pages, "PATIENCE", 0)  # nothing on the faulty page will ever move
    assert check_pages.main(site, "faulty")
    _, *faults, _ = capsys.readouterr().out.splitlines()
    expected = [
        "no anchor for citing.html#gone",
        "dead link gone.html",
        "at 390 px, the table of Late, a, b has off screen: Verdict, mAP",
        "at 1280 px, the table of Wide, a, b has off screen: ",
        "movable figure 1 has no text alternative",
        "movable figure 1 is not drawn",
        "movable figure 2 has no slider or button",
        "movable figure 3 does not move with slider 1",
        "movable figure 3 does not move with menu 1",
        "the page is over 8000 pixels tall",
    ]
    assert len(faults) == len(expected), faults
    assert all(fault.startswith(f"book/faulty.html: {words}") for fault, words in zip(faults, expected, strict=True))


@pytest.fixture
def context():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=check_pages.find_browser()).new_context(offline=True)


@needs_browser
def test_the_page_check_misses_our_scripts_and_the_footer(site, tmp_path, context, monkeypatch):
    bare = shutil.copytree(site, tmp_path / "bare")
    for script in ("tables.js", "search.js"):
        (bare / "_static" / script).write_text("")
    page = bare / "notebooks/sound.html"
    page.write_text(page.read_text("utf-8").replace("citing.html", "index.html"), "utf-8")
    assert check_pages.faults_of(context.new_page(), page)[0] == [
        "no link to citing in the footer",
        "at 390 px, the table of Method, mAP, a has no sign of its hidden columns",
        "at 390 px, the table of Claim, Paper, Ours has off screen: Verdict",
        "at 390 px, the table of Claim, Paper, Ours has no sign of its hidden columns",
    ]
    monkeypatch.setattr(check_pages, "SEARCHES", ["mAP"])
    assert list(check_pages.search_faults(context, bare)) == ["a search for 'mAP' leads to 'Sound'"]


@needs_browser
def test_a_search_takes_a_numbered_figure_as_one_term_and_still_reads_the_text(site, context):
    def found(query):
        return check_pages.search(page, site, query).all_inner_texts()

    page = context.new_page()
    assert found("fig. 4") == ["Sound > Figure 4: how many components are enough?"]
    assert found("Figure 8") == ["Sound > Figures 7 to 9"]
    first, *others = found("confusion matrix")
    assert first.endswith("seven actions") and "datasets" in others
    assert found("mAP")[0] == "Sound > mAP and points"
    assert found("bibtex")[0] == "Citing > How to cite, with BibTeX"
