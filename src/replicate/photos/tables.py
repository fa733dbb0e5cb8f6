"""Tables as CSV and as LaTeX, in which users' labels and file names stay text."""

import csv
import io
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from replicate.photos.table import Row

Table = list[list[str | float | int]]  # the first row is the header

LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "-": "-{}",  # or two would make a dash
}


def as_csv(table: Table, digits: int = 2) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""

    def cell(value: str | float) -> str:
        if isinstance(value, str):
            return f"'{value}" if re.match(r"\s*[=+\-@]|[\t\r]", value) else value
        return f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([cell(value) for value in row] for row in table)
    return text.getvalue()


def as_latex(table: Table) -> str:
    """A `tabular` that needs no package."""

    def cell(value: str | float) -> str:
        if isinstance(value, str):  # in braces, or the line break before it would take a leading [ or * for its own
            return "{" + "".join(LATEX.get(character, character) for character in " ".join(value.split())) + "}"
        return f"${value:.1f}$" if isinstance(value, float) else str(value)

    header, *rows = (" & ".join(map(cell, row)) + r" \\" for row in table)
    start = rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
    return "\n".join([start, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])


def prediction_table(rows: Sequence[Row], classes: Sequence[str], scores: NDArray, truth: bool = False) -> Table:
    """A row for each sample, with its best-scored class and every class's score (n, C)."""
    edges = ["left", "top", "right", "bottom"] if any(row.box for row in rows) else []
    table: Table = [["path", *edges, *["true label"] * truth, "label", "score", *(f"score {name}" for name in classes)]]
    for row, own in zip(rows, np.asarray(scores, np.float64), strict=True):
        box = [int(edge) if edge.is_integer() else edge for edge in row.box] if row.box else [""] * len(edges)
        table.append([row.name, *box, *[row.label] * truth, classes[own.argmax()], own.max(), *own])
    return table
