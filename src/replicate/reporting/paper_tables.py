"""Khan et al.'s tables, with our rows where a record has them."""

import pandas as pd

from replicate.experiments.records import Record
from replicate.reporting.claims import has
from replicate.reporting.results import class_scores
from replicate.reporting.scope import caption, short_extent
from replicate.reporting.sentences import listed
from replicate.reporting.sources import published
from replicate.reporting.tables import make_table

PAPERS_ROW = "Khan et al."


def comparison_table(dataset: str, record: Record | None = None) -> pd.DataFrame:
    """One of Tables 2 to 5, 7 and 8, with our fusion as a last row. The mean stands before the classes."""
    printed = published(dataset)["table"]
    columns, scores = printed["columns"], dict(printed["rows"])
    text = f"The paper's {printed['title']}. Earlier methods go by its abbreviations."
    if record and has(record, "fused") and len(columns) in (1, record.counts.classes + 1):
        ours = class_scores(record, "fused")
        where = "on the validation set, " if dataset.startswith("voc") else ""
        scores[f"Ours ({where}{short_extent(record.run)})"] = [*ours, ours.mean()][-len(columns) :]
        text += " " + caption(record, "ours, which is shown but not tested.")
    rows = [
        {"Method": name, columns[-1]: row[-1]} | dict(zip(columns, row, strict=True)) for name, row in scores.items()
    ]
    return make_table(rows, text)


def best_by_class(comparison: pd.DataFrame) -> pd.DataFrame:
    """A `comparison_table` turned to fit a page: by class, the paper's fusion beside the best method before it."""
    scores = comparison.set_index("Method")
    theirs = scores.index.tolist().index(PAPERS_ROW)
    earlier = scores.iloc[:theirs]
    best = {"Best earlier": earlier.max(), "Which": earlier.idxmax()}
    frame = scores.iloc[theirs:].T.assign(**best).rename_axis(index="Class", columns=None).reset_index()
    frame.attrs = comparison.attrs
    return frame


def stated_gains(dataset: str) -> str:
    """The gains by class that the paper's prose picks out, such as "reading (+11) and playing music (+10)"."""
    return listed([f"{name} (+{gain})" for name, gain in published(dataset)["gains"].items()])
