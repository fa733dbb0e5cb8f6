"""Khan et al.'s tables, with our rows where a record has them."""

from collections.abc import Sequence

from replicate.experiments.records import Record
from replicate.experiments.settings import KHAN_METHODS
from replicate.reporting.claims import PERSON_DATASETS, has, judge
from replicate.reporting.differences import Row, forest
from replicate.reporting.display import colour, say, table
from replicate.reporting.results import MINUS, class_scores
from replicate.reporting.scope import NAMES, caption, scope, short_extent, short_scope
from replicate.reporting.sources import published


def scopes(records: Sequence[Record]) -> str:
    """The scope of each of several records."""
    return " ".join(scope(record.run) for record in records)


def baseline_table(datasets: Sequence[str] = PERSON_DATASETS) -> None:
    """Table 1 as printed."""
    rows: list[dict[str, object]] = [
        {"Method": method} | {NAMES[name]: f"{published(name)['scores'][method]:.1f}" for name in datasets}
        for method in KHAN_METHODS
    ]
    table(rows, "The paper's Table 1: mAP with VGG-19 at 21 scales. For VOC, on the validation set.")


def our_baseline_table(records: Sequence[Record]) -> None:
    """Table 1 with a column for each record."""
    rows: list[dict[str, object]] = [
        {"Method": method}
        | {short_scope(r.run): f"{r.run.metrics[method].map:.1f}" if has(r, method) else "not run" for r in records}
        for method in KHAN_METHODS
    ]
    table(rows, f"Recorded: mAP. {scopes(records)}")


def gains_across(records: Sequence[Record]) -> None:
    """Every claimed gain on every record."""
    names = [
        NAMES[r.run.experiment.dataset] + (" sample" if short_extent(r.run) == "a sample" else "") for r in records
    ]
    rows = [
        Row(f"{claim.better} {MINUS} {claim.worse}, {name}", colour(claim.better), ours, theirs)
        for findings in zip(*map(judge, records), strict=True)
        for name, (claim, theirs, ours, _) in zip(names, findings, strict=True)
        if ours
    ]
    forest(rows, "mAP", f"Recorded: our gains against the paper's. {scopes(records)}")


def comparison_table(dataset: str, record: Record | None = None) -> None:
    """One of Tables 2 to 5, 7 and 8, with our fusion as a last row."""
    printed = published(dataset)["table"]
    rows = dict(printed["rows"])
    text = f"The paper's {printed['title']}. Earlier methods go by its abbreviations."
    if record and has(record, "fused") and len(printed["columns"]) in (1, record.counts.classes + 1):
        ours = class_scores(record, "fused")
        where = "on the validation set, " if dataset.startswith("voc") else ""
        rows[f"Ours ({where}{short_extent(record.run)})"] = [*ours, ours.mean()][-len(printed["columns"]) :]
        text += " " + caption(record, "the last row, which is shown but not tested.")
    cells = (
        {title: f"{value:.1f}" for title, value in zip(printed["columns"], row, strict=True)} for row in rows.values()
    )
    table([{"Method": name} | row for name, row in zip(rows, cells, strict=True)], text)


def rank_table() -> None:
    """Table 6 as printed."""
    rows: list[dict[str, object]] = [
        {"Class": name} | {method: f"{rank} ({before})" for method, (rank, before) in ranks.items()}
        for name, ranks in published("stanford40")["ranks"].items()
    ]
    table(rows, "The paper's Table 6: one chosen test image's rank among 5532, and the false positives before it.")


def stated_gains(dataset: str, lead: str) -> None:
    """The gains by class that the paper's prose picks out, after the words `lead`."""
    say(f"{lead} {', '.join(f'{name} (+{gain})' for name, gain in published(dataset)['gains'].items())}.")
