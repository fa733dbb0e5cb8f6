"""The links and folds that JupyterLab needs to read like the site. Run this module to write them.

Each notebook ends with a cell that leads to the one before and the one after, and the start page lists every page.
JupyterLab ignores the tags by which the site folds code, so those cells get its own mark too.
"""

import posixpath
from pathlib import Path

import nbformat

from replicate.publishing.contents import notebooks_in, parts_in
from replicate.reporting.sources import ROOT

START = Path("notebooks/start.md")
LIST_HEADING = "## Every page\n"  # the start page is written anew from here on
TAG = "navigation"
FOLDED = {"imports", "hide-input", "remove-input", "remove-cell", "solution"}


def outdated(root: Path) -> dict[Path, str]:
    """The files under `root` whose links do not follow `_toc.yml` and the titles, each with the text that would."""
    texts = {}
    start = (root / START).read_text("utf-8")
    if start != (listed := start.partition(LIST_HEADING)[0] + LIST_HEADING + _every_page(root)):
        texts[START] = listed
    order = notebooks_in(root)
    for before, page, after in zip([None, *order[:-1]], order, [*order[1:], None], strict=True):
        links = [f"Previous: {_link(root, page, before)}"] if before else []
        links += [_link(root, page, START)]
        links += [f"Next: {_link(root, page, after)}"] if after else []
        notebook = nbformat.read(root / page, as_version=4)
        cells = [_with_fold(cell) for cell in notebook.cells if TAG not in cell.metadata.get("tags", [])]
        cells.append(_last_cell(" · ".join(links)))
        if cells != notebook.cells:
            notebook.cells = cells
            texts[page] = nbformat.writes(notebook) + "\n"
    return texts


def write_links(root: Path) -> list[Path]:
    """Bring the links up to date, and return the files that changed."""
    texts = outdated(root)
    for page, text in texts.items():
        (root / page).write_text(text, encoding="utf-8", newline="\n")
    return list(texts)


def _with_fold(cell: nbformat.NotebookNode) -> nbformat.NotebookNode:
    metadata = {key: value for key, value in cell.metadata.items() if key != "jupyter"}
    if cell.cell_type == "code" and FOLDED.intersection(metadata.get("tags", [])):
        metadata["jupyter"] = {"source_hidden": True}
    return nbformat.from_dict({**cell, "metadata": metadata})


def _last_cell(links: str) -> nbformat.NotebookNode:
    tags = [TAG, "remove-cell"]  # the site has such links of its own
    return nbformat.v4.new_markdown_cell(f"***\n\n{links}", id=TAG, metadata={"tags": tags})


def _every_page(root: Path) -> str:
    text = ""
    for caption, pages in parts_in(root).items():
        text += f"\n### {caption}\n\n" if caption else "\n"
        text += "".join(f"- {_link(root, START, page, title)}\n" for page, title in pages.items())
    return text


def _link(root: Path, source: Path, target: Path, title: str | None = None) -> str:
    text = (root / target).read_text("utf-8")
    if target.suffix == ".ipynb":
        text = nbformat.reads(text, as_version=4).cells[0].source
    title = title or next(line for line in text.splitlines() if line.startswith("# ")).removeprefix("# ")
    return f"[{title}]({posixpath.relpath(target.as_posix(), source.parent.as_posix())})"


if __name__ == "__main__":
    for changed in write_links(ROOT):
        print(f"Wrote the links and folds of {changed}")
