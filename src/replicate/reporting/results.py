"""A record's scores and verdicts, as sentences, tables and figures. Each carries the record's scope."""

import numpy as np
from numpy.typing import NDArray

from replicate.evaluation.metrics import per_class
from replicate.experiments.records import Record
from replicate.reporting.claims import CLAIMS, PLATEAUS, Finding, difference, judge, judge_plateau, over_seeds, score
from replicate.reporting.differences import Row, forest
from replicate.reporting.display import (
    COLOURS,
    MEASURE_NAMES,
    colour,
    direction,
    plain,
    say,
    signed_range,
    table,
    with_interval,
)
from replicate.reporting.scope import caption, machine, short_extent
from replicate.reporting.sources import published

MINUS = "\N{MINUS SIGN}"


def methods_of(record: Record) -> list[str]:
    """The papers' own methods among its variants, in the order of their tables."""
    return [name for name in COLOURS if name in record.run.metrics]


def measure_of(record: Record) -> str:
    """The one that the paper uses on its data set."""
    dataset = record.run.experiment.dataset
    return published(dataset)["measure"] if dataset in CLAIMS else "map"


def class_scores(record: Record, variant: str) -> NDArray:
    """Average precision or accuracy (C,) in percent, as a mean over splits."""
    pairs = zip(record.by_split("labels"), record.by_split(f"scores/{variant}"), strict=True)
    return np.mean([per_class(measure_of(record), *pair) for pair in pairs], axis=0)


def compare(record: Record, first: str, second: str, measure: str = "map") -> str:
    """A clause such as "`absolute` is above `fv`, +2.6 (+0.4 to +4.9) mAP"."""
    gain = difference(record, first, second, measure)
    unit = "mAP" if measure == "map" else "points"
    return f"`{first}` is {direction(gain)} `{second}`, at {with_interval(gain)} {unit}"


def score_table(record: Record) -> None:
    """Each method's score with its interval, beside the paper's where it has one."""
    dataset, measure, ours = record.run.experiment.dataset, measure_of(record), methods_of(record)
    theirs = published(dataset)["scores"] if dataset in CLAIMS else {}
    rows: list[dict[str, object]] = []
    for method in (name for name in COLOURS if name in theirs or name in ours):
        row: dict[str, object] = {"Method": method} | (
            {"Paper (complete)": str(theirs.get(method, ""))} if theirs else {}
        )
        cell = with_interval(score(record, method, measure), signed=False) if method in ours else "not run"
        rows.append(row | {f"Ours ({short_extent(record.run)})": cell})
        if method in ours and record.counts.splits > 1:
            spread = np.std(getattr(record.run.metrics[method], f"{measure}_by_split"), ddof=1)
            rows[-1]["Deviation over partitions"] = f"{spread:.1f}"
    table(rows, caption(record, f"{MEASURE_NAMES[measure]} in percent, with 95% intervals."))


def seed_spread(record: Record, first: str, second: str) -> str:
    """Such as "+1.2 to +1.9", or nothing for a record with one vocabulary."""
    gains = over_seeds(record, first, second)
    return signed_range(gains) if gains else ""


def finding_row(record: Record, found: Finding) -> dict[str, object]:
    """A row of a table of claims."""
    return {
        "Claim": found.claim.text + ("" if found.paper else f" (at worst, {found.claim.better})"),
        "Paper": f"{found.paper:+.{2 if record.run.experiment.dataset == 'sun397' else 1}f}"
        if found.paper
        else "no gain",
        "Ours": with_interval(found.ours) if found.ours else "not run",
        "Over seeds": seed_spread(record, found.claim.better, found.claim.worse),
        "Verdict": found.verdict,
    }


def without_empty_columns(rows: list[dict[str, object]]) -> list[dict[str, object]]:
    """A phone has no room for them."""
    return [{name: cell for name, cell in row.items() if any(other.get(name) for other in rows)} for row in rows]


def claim_table(record: Record) -> None:
    """The paper's claims with its gain, ours and the verdict."""
    findings = [*judge(record), *filter(None, (judge_plateau(record, plateau) for plateau in PLATEAUS))]
    rows = without_empty_columns([finding_row(record, found) for found in findings])
    seeds = " Over seeds is the range under three draws of the vocabulary." if "Over seeds" in rows[0] else ""
    table(rows, caption(record, f"gains in {MEASURE_NAMES[measure_of(record)]}, with 95% paired intervals.{seeds}"))


def claim_figure(record: Record) -> None:
    """Each claimed gain as a point with its interval, against the paper's."""
    rows = [
        Row(f"{better} {MINUS} {worse}", colour(better), ours, theirs, over_seeds(record, better, worse))
        for (_, better, worse, _), theirs, ours, _ in judge(record)
        if ours
    ]
    if rows:
        forest(rows, MEASURE_NAMES[measure_of(record)], caption(record, "our gains against the paper's."))


def class_table(record: Record) -> None:
    """Each method by class."""
    columns = {name: class_scores(record, name) for name in methods_of(record)}
    rows: list[dict[str, object]] = [
        {"Class": label.replace("_", " ")} | {name: f"{values[row]:.1f}" for name, values in columns.items()}
        for row, label in enumerate(record.run.data.classes)
    ]
    table(rows, caption(record, f"{'average precision' if measure_of(record) == 'map' else 'accuracy'} in percent."))


def level_table(record: Record) -> None:
    """Each MOP method's levels alone and together."""
    names = {"Level 1": "-level1", "Level 2": "-level2", "Level 3": "-level3", "Together": ""}
    metrics = record.run.metrics
    rows: list[dict[str, object]] = [
        {"Method": method}
        | {title: f"{metrics[method + suffix].accuracy:.1f}" for title, suffix in names.items()}
        | {f"Together {MINUS} level 1": with_interval(difference(record, method, f"{method}-level1", "accuracy"))}
        for method in metrics
        if f"{method}-level1" in metrics
    ]
    table(rows, caption(record, "accuracy in percent, and a gain with its 95% paired interval."))


def describe_run(record: Record) -> None:
    """When, where and how long."""
    run = record.run
    say(
        f"Run on {run.date} from commit `{(run.commit or 'unknown')[:10]}` with seed {run.seed}, on "
        f"{plain(machine(run.hardware))}, with the {run.network['engine']} engine. It took "
        f"{run.seconds['total'] / 60:.0f} minutes, not counting what was already in the cache."
    )
