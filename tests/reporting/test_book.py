"""Each way in which a build can pass while it is wrong, on a book of two pages with the real configuration."""

import errno
import os
import shutil
import subprocess
import sys
import zipfile

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from replicate import ReplicateError
from replicate.publishing import book, staging
from replicate.publishing.execution import execute
from replicate.reporting.sources import GIVEN_RECORDS, ROOT, recorded, records_of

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
    for name in ("book/static", "book/templates"):
        shutil.copytree(ROOT / name, root / name)
    for name in ("_config.yml", "book/references.bib"):
        shutil.copy(ROOT / name, root / name)
    toc = "format: jb-book\nroot: book/index\nparts:\n- caption: Part\n  chapters:\n  - file: notebooks/page\n"
    (root / "_toc.yml").write_text(toc)
    (root / "book/index.md").write_text("# Front\n\n$\\alpha^2$\n")
    write_notebook(root / "notebooks/page.ipynb", "print(6 * 7)")
    monkeypatch.setattr(book, "ROOT", root)
    return root


def test_a_folder_with_other_files_is_refused_and_only_an_earlier_builds_are_deleted(sources, tmp_path):
    out = tmp_path / "site"
    out.mkdir()
    for name in ("old.html", "CNAME"):
        (out / name).write_text("")
    with pytest.raises(ReplicateError, match="not a build of this book"):
        book.build_book(out)
    (out / book.MANIFEST).write_text("old.html")
    book._install(sources / "notebooks", out)
    assert {path.name for path in out.iterdir()} == {book.MANIFEST, "CNAME", "page.ipynb"}


def test_broken_tex_a_warning_and_a_dead_link_each_fail_and_keep_the_old_site(sources, tmp_path):
    text = "# Page\n\n$\\frac{1}$ and $\\alhpa$ and [gone](gone.md) and {nonsense}`role`"
    write_notebook(sources / "notebooks/page.ipynb", "import warnings; warnings.warn('mind')", text=text)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/old.html").write_text("")
    (tmp_path / "site" / book.MANIFEST).write_text("old.html")
    with pytest.raises(ReplicateError) as failure:
        book.build_book(tmp_path / "site")
    for words in ("Missing argument for \\frac", "Undefined control sequence \\alhpa", "gone.md", "nonsense", "stderr"):
        assert words in str(failure.value)
    assert (tmp_path / "site/old.html").exists()


def test_a_home_that_cannot_be_written_does_not_stop_the_book(sources, tmp_path, monkeypatch):
    (tmp_path / "file").write_text("")
    monkeypatch.setenv("HOME", str(tmp_path / "file/home"))  # not even root can make that
    for name in [name for name in os.environ if name.startswith(("XDG_", "MPL", "REPLICATE_", "IPYTHON"))]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(book, "BACKBONES", ())
    code = "import matplotlib.figure\nfrom replicate.experiments import cache\ncache.store('fc', 1, {})"
    write_notebook(sources / "notebooks/page.ipynb", code)
    monkeypatch.setattr(book, "render", lambda stage: stage / "notebooks")
    book.build_book(tmp_path / "site")
    assert nbformat.read(tmp_path / "site/page.ipynb", 4).cells[-1].execution_count == 2


def test_a_cache_that_was_asked_for_and_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("")
    monkeypatch.setenv("REPLICATE_CACHE", str(tmp_path / "file/cache"))
    with pytest.raises(ReplicateError, match=r"file/cache/replicate-cache \(Not a directory\): set REPLICATE_CACHE"):
        staging.cache_setting(tmp_path, keep_cache=False)


def test_a_disk_that_fills_keeps_the_earlier_site_whole(tmp_path, monkeypatch):
    site, out = tmp_path / "site", tmp_path / "out"
    for folder in (site, out):
        folder.mkdir()
    for name in "abc":
        (site / name).write_text("old")
    book._install(site, out)
    before = {path: path.read_text() for path in out.iterdir()}

    def filling(source, target):
        target.write_text("new")
        if source.name == "c":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(shutil, "copyfile", filling)
    with pytest.raises(ReplicateError, match=f"^cannot write to {out} .No space left on device.: make room"):
        book._install(site, out)
    assert {path: path.read_text() for path in out.iterdir()} == before


def test_a_full_temporary_folder_is_named_in_one_line(sources, tmp_path, monkeypatch):
    failed = subprocess.CompletedProcess([], 1, *["Traceback\n" * 5000 + "[Errno 28] No space left on device\n)"] * 2)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: failed)
    with pytest.raises(ReplicateError, match=r"^cannot write to \S+ \(No space left on device\): .*TMPDIR.*$"):
        book.build_book(tmp_path / "site")


def test_a_profile_goes_only_to_pages_whose_data_set_is_on_disk(sources, data, tmp_path, monkeypatch):
    with pytest.raises(ReplicateError, match="--profile cpu would have no effect"):
        book.build_book(tmp_path / "site", profile="cpu")
    with (sources / "_toc.yml").open("a") as toc:
        for name in ("stanford40", "willow"):
            write_notebook(sources / f"notebooks/{name}.ipynb")
            toc.write(f"  - file: notebooks/{name}\n")
    passed = {}
    monkeypatch.setattr(book, "execute", lambda source, _, parameters, *__: passed.update({source.stem: parameters}))
    monkeypatch.setattr(book, "render", lambda stage: stage / "notebooks")
    book.build_book(tmp_path / "site", str(data), "cpu")
    assert passed == {"page": {}, "stanford40": {"profile": "cpu"}, "willow": {}}


def give(folder, **records):
    """A folder with copies of our records under other names."""
    for name, ours in records.items():
        shutil.copytree(ROOT / "results" / ours, folder / name)
    return folder


def test_given_records_stand_beside_ours_or_in_their_place(tmp_path, monkeypatch):
    ours = {name: recorded(name) for name in ("willow", "stanford40", "stanford40-sample")}
    copies = {"willow": "willow-resnet50", "willow-resnet50": "willow-resnet50", "mine": "stanford40-sample"}
    monkeypatch.setenv(GIVEN_RECORDS, str(give(tmp_path, **copies)))
    assert [record.run.experiment.backbone for record in records_of("willow")] == ["resnet50"]
    assert records_of("stanford40") == [ours["stanford40"], ours["stanford40-sample"], recorded("mine")]
    monkeypatch.setenv(GIVEN_RECORDS, str(tmp_path / "mine"))
    assert records_of("willow") == [ours["willow"]] and len(records_of("stanford40")) == 3


def test_bad_records_are_refused_before_any_notebook_runs(sources, tmp_path, capsys):
    given = give(tmp_path / "given", cut="mit67-sample", half="mit67-sample", willow="mit67-sample")
    (given / "cut/scores.npz").write_bytes(b"PK")
    (given / "half/run.json").unlink()
    for name, message in [("", "cut/scores.npz"), ("half", "run.json"), ("willow", "rename"), ("no", "holds no rec")]:
        with pytest.raises(ReplicateError, match=message):
            book.build_book(tmp_path / "site", records=given / name)
    assert not capsys.readouterr().out


def test_stripped_notebooks_do_not_build_in_place(sources):
    with pytest.raises(ReplicateError, match="has not been executed"):
        book.render(sources)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import sys; sys.exit(0)", "failed with SystemExit"),
        ("import os; os._exit(0)", "in.ipynb died"),
        ("(", "failed with SyntaxError"),
        ("1 / 0", "failed with ZeroDivisionError"),
    ],
)
def test_a_notebook_that_does_not_run_as_asked_fails(tmp_path, code, message):
    with pytest.raises(ReplicateError, match=message):
        execute(write_notebook(tmp_path / "in.ipynb", code, "size"), tmp_path / "out.ipynb", {}, {}, 1)


def test_each_notebook_starts_afresh_with_its_parameters_environment_and_cores(tmp_path):
    first = (
        "import os, torch\nprint(size, os.getenv('MINE'), torch.get_num_threads(), hasattr(os, 'mark'))\nos.mark = 1"
    )
    source = write_notebook(tmp_path / "in.ipynb", first, "6 * 7", "from matplotlib import pyplot\npyplot.plot([1]);")
    for *arguments, printed in [
        ({"size": "007"}, {"MINE": "x"}, 2, "007 x 2 False\n"),
        ({}, {}, 1, "1 None 1 False\n"),
    ]:
        execute(source, tmp_path / "out.ipynb", *arguments)
        (text,), (value,), (figure,) = (cell.outputs for cell in nbformat.read(tmp_path / "out.ipynb", 4).cells[-3:])
        assert text.text == printed and value.data["text/plain"] == "42" and "image/png" in figure.data


def test_the_wheel_carries_the_whole_book(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    package = tmp_path / "replicate"
    assert book.notebooks_in(package / "_book") == book.notebooks_in(ROOT)
    assert (package / "_book/results/stanford40-sample/scores.npz").exists()
    for name in ("photos/report.html", "publishing/check_tex.cjs", "publishing/record.ipynb"):
        assert (package / name).exists()
