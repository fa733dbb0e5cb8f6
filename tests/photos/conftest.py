import numpy as np
import pytest

from miniatures import piece

CLASSES = {"café": "coffee", "cat": "chelsea", "rocket": "rocket"}


@pytest.fixture
def folder(tmp_path):
    """Three photographs of each of three classes."""
    rng = np.random.default_rng(0)
    for label, source in CLASSES.items():
        (tmp_path / "photos" / label).mkdir(parents=True)
        for number in range(3):
            piece(source, rng, 150, 100).save(tmp_path / "photos" / label / f"{label} {number}.png")
    return tmp_path / "photos"


@pytest.fixture
def table(folder):
    """Writes a CSV of two persons in each photograph, after `change` to its lines."""

    def write(change=lambda lines: lines, encoding="utf-8"):
        lines = ["path,label,left,top,right,bottom"]
        for path in sorted(folder.glob("*/*.png")):
            name = path.relative_to(folder).as_posix()
            lines += [f"{name},{path.parent.name},{box}" for box in ("10,10,50.5,60", "40,5,140,95")]
        (folder / "list.csv").write_bytes("\n".join(change(lines)).encode(encoding))
        return folder / "list.csv"

    return write
