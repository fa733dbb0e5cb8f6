"""Building the site: stage the sources afresh, execute the notebooks into the stage, and run Jupyter Book on it."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import yaml

from replicate.datasets import READERS, data_root, find_dataset
from replicate.errors import ReplicateError
from replicate.experiments import provenance
from replicate.experiments.parallel import threads
from replicate.experiments.settings import make_experiment, profile_settings
from replicate.features.weights import weights_file
from replicate.reporting.execution import execute
from replicate.reporting.scope import machine
from replicate.reporting.sources import ROOT
from replicate.storage import check_writable

BACKBONES = ("resnet18", "vgg16")  # those that the method notebooks use
MOST_AT_ONCE = 3  # notebooks, of up to 2 GB each
MANIFEST = ".replicate-book"  # lists what a build wrote, which is all that the next one may delete


def build_book(out: Path, data: str | None = None, profile: str = "quick", only: str | None = None) -> None:
    """Build into `out`. An earlier site there is replaced only once the new one has passed."""
    notebooks = notebooks_in(ROOT)
    chosen = [path for path in notebooks if only is None or path.stem == Path(only).stem]
    if not chosen:
        raise ReplicateError(f"no notebook {only!r}: choose from {', '.join(path.stem for path in notebooks)}")
    profile_settings(profile)
    if out.is_dir() and any(out.iterdir()) and not (out / MANIFEST).exists():
        raise ReplicateError(f"{out} holds files that are not a build of this book: choose a new or empty folder")
    check_writable(out)
    root = data_root(data)
    live = [found for path in chosen if path.stem in READERS and (found := find_dataset(path.stem, root))]
    if root and not any((root / folder).is_dir() for folder, _ in READERS.values()):
        folders = " or ".join(f"{folder}/" for folder, _ in READERS.values())
        raise ReplicateError(f"{root} holds no data set: give the folder that holds {folders}")
    for backbone in {*BACKBONES, *(make_experiment(dataset, profile).backbone for dataset in live)}:
        weights_file(backbone)

    with tempfile.TemporaryDirectory() as folder:
        stage = Path(folder)
        for name in ("_config.yml", "_toc.yml"):
            shutil.copy(ROOT / name, stage)
        shutil.copytree(ROOT / "book", stage / "book")
        (stage / "notebooks").mkdir()
        # The data root goes by the environment, so that no page shows a path.
        environment = {"REPLICATE_DATA": str(root.resolve()) if root else ""}
        for path in set(notebooks) - set(chosen):
            _write_placeholder(ROOT / path, stage / path)
        seconds = _execute_all(chosen, stage, profile, environment, alone=[dataset.name for dataset in live])
        (stage / "book" / "_status.md").write_text(_status(seconds, profile, [d.name for d in live]), encoding="utf-8")
        _install(render(stage), out)


def _execute_all(
    notebooks: list[Path], stage: Path, profile: str, environment: dict[str, str], alone: list[str]
) -> dict[str, float]:
    """Seconds for each. Small notebooks run side by side, a core each; those in `alone` run a data set on all cores."""

    def timed(path: Path) -> float:
        print(f"Executing {path.stem}", flush=True)
        start = time.perf_counter()
        share = {} if path.stem in alone or len(notebooks) == 1 else {"OMP_NUM_THREADS": str(threads() // at_once)}
        execute(ROOT / path, stage / path, {"profile": profile} if path.stem in READERS else {}, environment | share)
        return time.perf_counter() - start

    at_once = min(threads(), MOST_AT_ONCE)
    small = [path for path in notebooks if path.stem not in alone]
    pool = ThreadPoolExecutor(at_once)
    try:
        seconds = dict(zip(small, pool.map(timed, small), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    return {path.stem: seconds[path] if path in seconds else timed(path) for path in notebooks}


def notebooks_in(root: Path) -> list[Path]:
    """The notebooks that `_toc.yml` lists, in its order, relative to `root`."""
    toc = yaml.safe_load((root / "_toc.yml").read_bytes())
    pages = [toc["root"], *(chapter["file"] for part in toc["parts"] for chapter in part["chapters"])]
    return [Path(f"{page}.ipynb") for page in pages if (root / f"{page}.ipynb").exists()]


def render(stage: Path) -> Path:
    """Run Jupyter Book with every warning fatal, and return the folder of the site."""
    print("Rendering the pages", flush=True)
    program = "from jupyter_book.cli.main import main; main()"
    command = [sys.executable, "-c", program, "build", str(stage), "-W", "-n", "--keep-going", "-q"]
    plain = {**os.environ, "NO_COLOR": "1"}
    result = subprocess.run(command, env=plain, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        problems = [line for line in result.stdout.splitlines() if re.search("WARNING|ERROR|CRITICAL", line)]
        raise ReplicateError(
            "the pages did not build:\n" + "\n".join(problems or [result.stdout]).replace(f"{stage}/", "")
        )
    if not shutil.which("node"):
        print("Node.js is not installed, so the mathematics has not been checked.")
    return stage / "_build" / "html"


def _write_placeholder(source: Path, target: Path) -> None:
    notebook = nbformat.read(source, as_version=4)
    title = notebook.cells[0].source.splitlines()[0]
    notebook.cells = [nbformat.v4.new_markdown_cell(f"{title}\n\nThis build, made with `--only`, left this page out.")]
    nbformat.write(notebook, target)


def _status(seconds: dict[str, float], profile: str, datasets: list[str]) -> str:
    live = f"{' and '.join(datasets)} ran live at the `{profile}` profile" if datasets else "No data set was on disk"
    lines = [f"Built from commit `{provenance.commit() or 'unknown'}` on {machine(provenance.hardware())}. {live}."]
    lines += ["", "| Notebook | Seconds |", "|---|--:|", *(f"| `{name}` | {s:.0f} |" for name, s in seconds.items())]
    lines += ["", "| Package | Version |", "|---|---|", *(f"| {n} | {v} |" for n, v in provenance.versions().items())]
    return "\n".join(lines) + "\n"


def _install(site: Path, out: Path) -> None:
    manifest = out / MANIFEST
    earlier = set(manifest.read_text(encoding="utf-8").splitlines()) if manifest.exists() else set()
    for path in list(out.rglob("*")):
        if path.relative_to(out).as_posix() in earlier:
            path.unlink()
    names = sorted(path.relative_to(site).as_posix() for path in site.rglob("*") if path.is_file())
    manifest.write_text("\n".join(names), encoding="utf-8")
    shutil.copytree(site, out, dirs_exist_ok=True)
