"""The book's pages, in the order of `_toc.yml`."""

from pathlib import Path

import yaml


def parts_in(root: Path) -> dict[str, dict[Path, str | None]]:
    """Each part's pages by its caption, with any title that the contents give them. The front page has no caption."""

    def source(page: str) -> Path:
        return Path(f"{page}.ipynb" if (root / f"{page}.ipynb").exists() else f"{page}.md")

    toc = yaml.safe_load((root / "_toc.yml").read_bytes())
    parts = [{"caption": "", "chapters": [{"file": toc["root"]}]}, *toc["parts"]]
    return {part["caption"]: {source(each["file"]): each.get("title") for each in part["chapters"]} for part in parts}


def notebooks_in(root: Path) -> list[Path]:
    """The pages that are notebooks, relative to `root`."""
    return [page for pages in parts_in(root).values() for page in pages if page.suffix == ".ipynb"]
