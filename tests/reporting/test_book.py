"""Each way in which a build can pass while it is wrong, on a book of two pages with the real configuration."""

import shutil
import subprocess
import sys
import zipfile

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from replicate import ReplicateError
from replicate.reporting import book
from replicate.reporting.execution import execute
from replicate.reporting.sources import ROOT

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def write_notebook(path, *code, text="# Page"):
    cells = [new_markdown_cell(text), new_code_cell("size = 1", metadata={"tags": ["parameters"]})]
    metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    nbformat.write(new_notebook(cells=cells + list(map(new_code_cell, code)), metadata=metadata), path)
    return path


@pytest.fixture
def sources(tmp_path, monkeypatch):
    root = tmp_path / "sources"
    (root / "notebooks").mkdir(parents=True)
    shutil.copytree(ROOT / "book/static", root / "book/static")
    for name in ("_config.yml", "book/references.bib"):
        shutil.copy(ROOT / name, root / name)
    toc = "format: jb-book\nroot: book/index\nparts:\n- caption: Part\n  chapters:\n  - file: notebooks/page\n"
    (root / "_toc.yml").write_text(toc)
    (root / "book/index.md").write_text("# Front\n\n$\\alpha^2$\n")
    write_notebook(root / "notebooks/page.ipynb", "print(6 * 7)")
    monkeypatch.setattr(book, "ROOT", root)
    return root


def test_a_site_has_outputs_local_mathematics_and_no_paths(sources, tmp_path):
    out = tmp_path / "site"
    out.mkdir()
    for name in ("old.html", "CNAME"):
        (out / name).write_text("")
    with pytest.raises(ReplicateError, match="not a build of this book"):
        book.build_book(out)
    (out / book.MANIFEST).write_text("old.html")
    book.build_book(out)
    assert (out / "CNAME").exists() and not (out / "old.html").exists()
    assert "<span></span>42" in (out / "notebooks/page.html").read_text()
    assert (out / "book/index.html").read_text().count("_static/tex-svg-full.js") == 1
    assert (out / "_static/tex-svg-full.js").exists()
    assert str(tmp_path) not in (out / "_sources/notebooks/page.ipynb").read_text()


def test_broken_tex_a_warning_and_a_dead_link_each_fail_and_keep_the_old_site(sources, tmp_path):
    text = "# Page\n\n$\\frac{1}$ and $\\alhpa$ and [gone](gone.md)"
    write_notebook(sources / "notebooks/page.ipynb", "import warnings; warnings.warn('mind')", text=text)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/old.html").write_text("")
    (tmp_path / "site" / book.MANIFEST).write_text("old.html")
    with pytest.raises(ReplicateError) as failure:
        book.build_book(tmp_path / "site")
    for words in ("Missing argument for \\frac", "Undefined control sequence \\alhpa", "gone.md", "stderr"):
        assert words in str(failure.value)
    assert (tmp_path / "site/old.html").exists()


def test_stripped_notebooks_do_not_build_in_place(sources):
    with pytest.raises(ReplicateError, match="has not been executed"):
        book.render(sources)


def test_a_second_build_over_a_failed_one_fails_too(sources):
    (sources / "notebooks/page.ipynb").unlink()
    (sources / "notebooks/page.md").write_text("# Page\n\n{nonsense}`role`\n")
    for _ in range(2):
        with pytest.raises(ReplicateError, match="nonsense"):
            book.render(sources)


@pytest.mark.parametrize(
    ("code", "parameters", "message"),
    [
        ("import sys; sys.exit(0)", {}, "did not run to its end.*SystemExit"),
        ("1 / 0", {}, "failed with ZeroDivisionError"),
        ("pass", {"sise": "2"}, "no parameter 'sise'"),
    ],
)
def test_a_notebook_that_does_not_run_as_asked_fails(tmp_path, code, parameters, message):
    with pytest.raises(ReplicateError, match=message):
        execute(write_notebook(tmp_path / "in.ipynb", code, "size"), tmp_path / "out.ipynb", parameters, {})


def test_the_wheel_carries_the_whole_book(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    package = tmp_path / "replicate"
    assert book.notebooks_in(package / "_book") == book.notebooks_in(ROOT)
    for name in ("_book/results/stanford40-sample/scores.npz", "features/products.h", "reporting/check_tex.cjs"):
        assert (package / name).exists()
