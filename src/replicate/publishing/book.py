"""Building the site: stage the sources afresh, execute the notebooks into the stage, and run Jupyter Book on it."""

import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import nbformat
import yaml

from replicate.datasets import BENCHMARKS, data_root, find_dataset
from replicate.errors import ReplicateError
from replicate.experiments import provenance
from replicate.experiments.profiles import profile_settings
from replicate.experiments.settings import make_experiment
from replicate.features.weights import weights_file
from replicate.parallel import threads
from replicate.publishing.contents import notebooks_in
from replicate.publishing.execution import execute
from replicate.publishing.source_offer import offer_source
from replicate.publishing.staging import cache_setting, staging
from replicate.reporting.scope import machine
from replicate.reporting.sources import GIVEN_RECORDS, ROOT, check_given, our_runs, records_in
from replicate.storage import check_writable, raise_if_disk_full, replacing, user_path, writing_to

BACKBONES = ("resnet18", "vgg16")  # those that the method notebooks use
MOST_AT_ONCE = 3  # notebooks, of up to 2 GB each
MANIFEST = ".replicate-book"  # lists what a build wrote, which is all that the next one may delete
RECORD_PAGE = Path(__file__).with_name("record.ipynb")

Pages = dict[Path, tuple[Path, dict[str, str]]]  # from a page's place in the book to its notebook and parameters


def build_book(
    out: Path, data: str | None = None, profile: str = "quick", only: str | None = None, records: Path | None = None
) -> None:
    """Build into `out`. An earlier site there is replaced only once the new one has passed.

    `records` is a record or a folder of them, to stand beside ours, or in their place where the name is the same.
    """
    out = user_path(out)
    notebooks = notebooks_in(ROOT)
    chosen = [path for path in notebooks if only is None or path.stem == Path(only).stem]
    if not chosen:
        raise ReplicateError(f"no notebook {only!r}: choose from {', '.join(path.stem for path in notebooks)}")
    profile_settings(profile)
    given = records_in(records) if records else {}
    for name, folder in given.items():
        check_given(name, folder)
    if out.is_dir() and any(out.iterdir()) and not (out / MANIFEST).exists():
        raise ReplicateError(f"{out} holds files that are not a build of this book: choose a new or empty folder")
    check_writable(out)
    root = data_root(data)
    live = [found for path in chosen if path.stem in BENCHMARKS and (found := find_dataset(path.stem, root))]
    folders = [benchmark.folder for benchmark in BENCHMARKS.values()]
    if root and not any((root / folder).is_dir() for folder in folders):
        raise ReplicateError(f"{root} holds no data set: give the folder that holds {'/ or '.join(folders)}/")
    if profile != "quick" and not live:
        raise ReplicateError(
            f"--profile {profile} would have no effect, since no page of this build has its data set on disk: "
            "give --data, or leave it out"
        )
    for backbone in {*BACKBONES, *(make_experiment(dataset, profile).backbone for dataset in live)}:
        weights_file(backbone)

    with staging() as stage:
        # The folders go by the environment, so that no page shows a path.
        environment = cache_setting(stage, keep_cache=profile != "quick") | {
            "REPLICATE_DATA": str(root.resolve()) if root else "",
            GIVEN_RECORDS: str(user_path(records).absolute()) if records else "",
        }
        for name in ("_config.yml", "_toc.yml"):
            shutil.copyfile(ROOT / name, stage / name)
        with ExitStack() as copies:
            _copy_files(ROOT / "book", stage / "book", copies)
        _append(stage / "book" / "citing.md", offer_source(ROOT, stage / "book"))
        (stage / "notebooks").mkdir()
        for path in set(notebooks) - set(chosen):
            _write_placeholder(ROOT / path, stage / path)
        on_disk = [dataset.name for dataset in live]
        pages = {path: (ROOT / path, {"profile": profile} if path.stem in on_disk else {}) for path in chosen}
        pages |= _add_record_pages(stage, list(given))
        seconds = _execute_all(pages, stage, environment, alone=on_disk)
        _append(stage / "book" / "status.md", _status(seconds, profile, on_disk, list(given)))
        _install(render(stage), out)


def _append(page: Path, text: str) -> None:
    """End a page with what only the build knows. JupyterLab would show a directive that included it as raw text."""
    with page.open("a", encoding="utf-8") as file:
        file.write(f"\n{text}\n")


def _add_record_pages(stage: Path, names: list[str]) -> Pages:
    """Write a notebook for each given record, and list them in a part of their own."""
    if not names:
        return {}
    (stage / "records").mkdir()
    pages: Pages = {}
    for number, name in enumerate(names, 1):
        path = Path(f"records/record-{number}.ipynb")  # a record's own name may not be fit for an address
        notebook = nbformat.read(RECORD_PAGE, as_version=4)
        title = re.sub('[<>&"]', "_", name)  # the theme copies titles into its HTML unescaped
        notebook.cells[0].source = f"# {_as_text(title)}"
        nbformat.write(notebook, stage / path)
        pages[path] = stage / path, {"record": name}
    toc = yaml.safe_load((stage / "_toc.yml").read_bytes())
    chapters = [{"file": path.with_suffix("").as_posix()} for path in pages]
    toc["parts"].insert(0, {"caption": "Your records", "chapters": chapters})
    (stage / "_toc.yml").write_text(yaml.safe_dump(toc), encoding="utf-8")
    return pages


def _as_text(name: str) -> str:
    """Markdown that shows `name` as it is."""
    return "".join(letter if letter.isalnum() else f"&#{ord(letter)};" for letter in " ".join(name.split()))


def _execute_all(pages: Pages, stage: Path, environment: dict[str, str], alone: list[str]) -> dict[str, float]:
    """Seconds for each. Small notebooks run side by side, a core each; those in `alone` run a data set on all cores."""
    notebooks = list(pages)

    def timed(path: Path) -> float:
        print(f"Executing {path.stem}", flush=True)
        start = time.perf_counter()
        source, parameters = pages[path]
        cores = threads() if path.stem in alone else threads() // at_once
        execute(source, stage / path, parameters, environment, cores)
        return time.perf_counter() - start

    at_once = min(threads(), MOST_AT_ONCE, len(notebooks))
    small = [path for path in notebooks if path.stem not in alone]
    pool = ThreadPoolExecutor(at_once)
    try:
        seconds = dict(zip(small, pool.map(timed, small), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    return {path.stem: seconds[path] if path in seconds else timed(path) for path in notebooks}


def render(stage: Path) -> Path:
    """Run Jupyter Book on every page with every warning fatal, and return the folder of the site."""
    print("Rendering the pages", flush=True)
    program = "from jupyter_book.cli.main import main; main()"
    command = [sys.executable, "-c", program, "build", str(stage), "--all", "-W", "-n", "--keep-going", "-q"]
    plain = {**os.environ, "NO_COLOR": "1"}
    result = subprocess.run(command, env=plain, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        raise_if_disk_full(result.stdout)
        marks = r"WARNING|ERROR|CRITICAL|^[\w.]+Error: \S"
        problems = [line for line in result.stdout.splitlines() if re.search(marks, line)]
        raise ReplicateError(
            "the pages did not build:\n"
            + "\n".join(problems or result.stdout.splitlines()[-30:]).replace(f"{stage}/", "")
        )
    if not shutil.which("node"):
        print("Node.js is not installed, so the mathematics has not been checked.")
    return stage / "_build" / "html"


def _write_placeholder(source: Path, target: Path) -> None:
    """The page's headings alone, since other pages link to them."""
    notebook = nbformat.read(source, as_version=4)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    title, *headings = re.findall(r"^#+ .*", re.sub(r"(?s)```.*?```", "", prose), re.MULTILINE)
    text = "\n\n".join([title, "This build, made with `--only`, left this page out.", *headings])
    notebook.cells = [nbformat.v4.new_markdown_cell(text)]
    nbformat.write(notebook, target)


def _status(seconds: dict[str, float], profile: str, datasets: list[str], given: list[str]) -> str:
    live = f"{' and '.join(datasets)} ran live at the `{profile}` profile" if datasets else "No data set was on disk"
    lines = [f"Built from commit `{provenance.commit() or 'unknown'}` on {machine(provenance.hardware())}. {live}."]
    if given:
        lines += ["", "These records are not ours. They were given to this build with `--records`.", ""]
    for name in given:
        place = "in place of ours of that name" if name in our_runs() else "beside ours"
        lines.append(f"- {_as_text(name)}, {place}")
    lines += ["", "| Notebook | Seconds |", "|---|--:|", *(f"| `{name}` | {s:.0f} |" for name, s in seconds.items())]
    lines += ["", "| Package | Version |", "|---|---|", *(f"| {n} | {v} |" for n, v in provenance.versions().items())]
    return "\n".join(lines) + "\n"


def _copy_files(source: Path, target: Path, copies: ExitStack) -> list[str]:
    """Copy each file to a temporary name, and return the names that they all take once `copies` closes."""
    names = sorted(path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file())
    for name in names:
        shutil.copyfile(source / name, copies.enter_context(replacing(target / name)))
    return names


def _install(site: Path, out: Path) -> None:
    """The earlier site is not touched until all of the new one is on its disk."""
    manifest = out / MANIFEST
    with writing_to(out):
        manifest.touch()  # so that what a failure leaves does not bar the next build
        earlier = set(manifest.read_text(encoding="utf-8").splitlines())
        with ExitStack() as copies:
            names = _copy_files(site, out, copies)
            copies.enter_context(replacing(manifest)).write_text("\n".join(names), encoding="utf-8")
        stale = earlier - set(names)
        for path in list(out.rglob("*")):
            if path.relative_to(out).as_posix() in stale:
                path.unlink()
