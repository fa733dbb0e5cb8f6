"""A record's scores and verdicts, as sentences, tables and figures. Each caption names the run."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replicate.evaluation.bootstrap import Interval
from replicate.evaluation.metrics import per_class
from replicate.experiments.methods import METHODS
from replicate.experiments.records import MEASURE_TITLES, Record
from replicate.reporting.claims import (
    PLATEAUS,
    Finding,
    difference,
    has,
    has_metrics,
    judge,
    judge_plateau,
    measure_of,
    over_seeds,
    paper_scores,
)
from replicate.reporting.differences import Row, forest
from replicate.reporting.display import Missing, Plot, colour, markdown
from replicate.reporting.missing import no_methods
from replicate.reporting.names import class_in_words, in_prose, label, versus
from replicate.reporting.scope import (
    caption,
    is_benchmark,
    is_ours,
    machine,
    other_settings,
    scope,
    short_extent,
    short_scope,
)
from replicate.reporting.sentences import UNITS, contrast, listed
from replicate.reporting.tables import GAIN, Span, make_table, naming_methods

GAIN_COLUMNS = ["Gain", "Gain low", "Gain high"]


def methods_of(record: Record) -> list[str]:
    """Its methods in the order of the papers' tables, and then a user's own."""
    names = record.methods
    if is_benchmark(record.run.data) and "absolute-equal" in record.run.metrics:
        names = [name for name in names if name != "fv-equal"]  # here it is a control, and no row of the paper's
    return [name for name in METHODS if name in names] + [name for name in names if name not in METHODS]


def main_method(record: Record) -> str:
    """For a figure of one method alone: a user's own, or the fusion, or else the last."""
    *others, last = methods_of(record)
    return "fused" if last in METHODS and "fused" in others else last


def class_names(record: Record) -> list[str]:
    """As they are printed. A user's lose only their underscores."""
    names = record.run.data.classes
    return [class_in_words(name) if is_benchmark(record.run.data) else name.replace("_", " ") for name in names]


def class_scores(record: Record, variant: str) -> NDArray:
    """Average precision or accuracy (C,) in percent, as a mean over splits."""
    pairs = zip(record.by_split("labels"), record.scores(variant), strict=True)
    return np.mean([per_class(measure_of(record), *pair) for pair in pairs], axis=0)


def compare(record: Record, first: str, second: str, measure: str = "map") -> str:
    """A clause of Markdown, such as "absolute coding beats the FC feature by 2.6 points of mAP (95% interval ...)"."""
    gain = difference(record, first, second, measure)
    return markdown(contrast(in_prose(first), in_prose(second), gain, UNITS[measure]))


def score_table(record: Record) -> pd.DataFrame:
    """Each method's score with its interval: beside the paper's, or by both measures on a user's own data."""
    ours = methods_of(record)
    if record.run.data.extent == "own":
        frame = record.table(ours).reset_index(names="Method")
        frame.attrs["caption"] = caption(record, "scores in percent, with 95% intervals.")
        return naming_methods(frame)
    measure, theirs = measure_of(record), paper_scores(record)
    column = f"Ours ({short_extent(record.run)})"
    listed = [name for name in METHODS if name in theirs or name in ours]
    rows = []
    for method in dict.fromkeys(listed + ours):
        row: dict[str, object] = {"Method": method, column: None, "Paper (complete)": theirs.get(method)}
        if method in ours:
            row[column] = record.score(method, measure)
        if method in ours and record.counts.splits > 1:
            by_split = getattr(record.run.metrics[method], f"{measure}_by_split")
            row["Deviation over partitions"] = np.std(by_split, ddof=1)
        rows.append(row)
    text = caption(record, f"{MEASURE_TITLES[measure]} in percent, with 95% intervals.")
    return naming_methods(make_table(rows, text, {"Paper (complete)": ""}, {column: "not run"}))


def variant_table(record: Record) -> pd.DataFrame:
    """Every variant's score, those of the sweeps too."""
    first, second = (MEASURE_TITLES[measure] for measure in record.measures)
    rows = [
        {"Variant": name, first: each.map, second: each.accuracy, "In words": label(name)}
        for name, each in record.run.metrics.items()
    ]
    return make_table(rows, caption(record, "every variant's scores in percent."))


def _one_method(record: Record) -> Missing:
    return Missing(f"The run on {short_scope(record.run)} has one method alone: `--methods` adds others to compare.")


def gain_or_estimate(record: Record, first: str, second: str, measure: str = "map") -> Interval:
    """As `difference`, but with ends of NaN where the record keeps only a variant's metrics."""
    if has(record, first, second):
        return difference(record, first, second, measure)
    ours, other = (getattr(record.run.metrics[name], measure) for name in (first, second))
    return Interval(ours - other, np.nan, np.nan)


def gain_table(record: Record, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """A row for each pair that the record has: its Method, what that is set Against, and the Gain with its ends."""
    measure = measure_of(record)
    rows = [(*pair, *gain_or_estimate(record, *pair, measure)) for pair in pairs if has_metrics(record, *pair)]
    frame = pd.DataFrame(rows, columns=["Method", "Against", *GAIN_COLUMNS])
    text = caption(record, f"gains in {MEASURE_TITLES[measure]}, with 95% paired intervals.")
    frame.attrs = {"caption": text, "formats": {"Gain": GAIN}}
    return naming_methods(frame, ("Method", "Against"))


def difference_figure(record: Record, gains: pd.DataFrame) -> Plot | Missing:
    """The rows of a `gain_table` as points with intervals, beside the paper's gain where it has both methods."""
    if gains.empty:
        return Missing(f"The run on {short_scope(record.run)} has none of these pairs: `--methods` adds others.")
    paper, rows = paper_scores(record), []
    for first, second, *gain in gains[["Method", "Against", *GAIN_COLUMNS]].itertuples(index=False):
        theirs = paper[first] - paper[second] if first in paper and second in paper else None
        seeds = over_seeds(record, first, second)
        rows.append(Row(versus(first, second), colour(first), Interval(*gain), theirs, seeds))
    text = "our gains, which are beyond chance where the line stays clear of zero."
    return forest(rows, MEASURE_TITLES[measure_of(record)], caption(record, text))


def pair_table(record: Record) -> pd.DataFrame | Missing:
    """The difference between every two methods."""
    pairs = [(later, earlier) for earlier, later in itertools.combinations(methods_of(record), 2)]
    return gain_table(record, pairs) if pairs else _one_method(record)


def method_figure(record: Record) -> Plot | Missing:
    """Each method against the record's first."""
    baseline, *others = methods_of(record)
    pairs = [(name, baseline) for name in others]
    return difference_figure(record, gain_table(record, pairs)) if pairs else _one_method(record)


def seed_spread(record: Record, first: str, second: str) -> Span | None:
    """The least and the greatest gain in mAP. None for a record with one vocabulary."""
    gains = over_seeds(record, first, second)
    return Span(min(gains), max(gains)) if gains else None


def claim_notes(findings: Sequence[Finding]) -> list[str]:
    """Sentences on why some claims are undecided."""
    undecided = defaultdict(list)
    for found in findings:
        if found.why:
            undecided[found.why].append(f"“{found.claim.text}”")
    return [why if len(claims) == len(findings) else f"{listed(claims)}. {why}" for why, claims in undecided.items()]


def _no_claims(record: Record) -> Missing:
    return Missing(f"The papers make no claims on {short_scope(record.run)}.")


def claim_table(record: Record) -> pd.DataFrame | Missing:
    """The paper's claims with the verdict, our gain and its own. `attrs["notes"]` has their `claim_notes`."""
    findings = list(judge(record))
    if not findings:
        return _no_claims(record)
    findings += [found for plateau in PLATEAUS if (found := judge_plateau(record, plateau))]
    rows = [_claim_row(found) for found in findings]
    text = f"gains in {MEASURE_TITLES[measure_of(record)]}, with 95% paired intervals."
    if any(found.size and found.expected != found.paper for found in findings):
        text += " As our scores are far from the paper's, its gain is carried over as a share of the errors."
    if any(row["Over seeds"] for row in rows):
        text += " “Over seeds” is the range of our gain under three random draws of the vocabulary."
    as_printed = "+.2f" if record.run.experiment.dataset == "sun397" else GAIN
    formats = {"Paper": as_printed, "Ours": GAIN, "Over seeds": GAIN}
    frame = make_table(rows, caption(record, text), formats, missing={"Paper": "no gain", "Ours": "not run"})
    frame.attrs["notes"] = claim_notes(findings)
    return frame


def _claim_row(found: Finding) -> dict[str, object]:
    """A claim of no further gain has no figure of the paper's, and names the setting on which it was judged."""
    claim = found.claim
    setting = f" (judged at {claim.better.removeprefix(found.plateau.prefix)})" if found.plateau else ""
    return {
        "Claim": claim.text + setting,
        "Verdict": found.verdict,
        "Ours": found.ours,
        "Paper": found.paper or None,
        "Over seeds": seed_spread(found.record, claim.better, claim.worse),
        "Size": found.size or None,
    }


def claim_figure(record: Record) -> Plot | Missing:
    """Each claimed gain as a point with its interval, against the paper's."""
    pairs = [(found.claim.better, found.claim.worse) for found in judge(record)]
    return difference_figure(record, gain_table(record, pairs)) if pairs else _no_claims(record)


def class_table(record: Record) -> pd.DataFrame:
    """Each method by class."""
    columns = {name: class_scores(record, name) for name in methods_of(record)}
    rows = [
        {"Class": title} | {name: values[row] for name, values in columns.items()}
        for row, title in enumerate(class_names(record))
    ]
    measure = "average precision" if measure_of(record) == "map" else "accuracy"
    return naming_methods(make_table(rows, caption(record, f"{measure} in percent.")), cells=(), titles=columns)


def level_table(record: Record) -> pd.DataFrame | Missing:
    """Each MOP method's levels alone and together."""
    measure, metrics = measure_of(record), record.run.metrics
    gain = "Gain over level 1"
    rows = []
    for method in methods_of(record):
        variants = {f"Level {level}": f"{method}-level{level}" for level in (1, 2, 3)} | {"Together": method}
        if has_metrics(record, *variants.values()):
            scores = {title: getattr(metrics[name], measure) for title, name in variants.items()}
            added = gain_or_estimate(record, method, variants["Level 1"], measure)
            rows.append({"Method": method, **scores, gain: added})
    if not rows:
        return no_methods(record, "MOP's levels", "mop-patches", "mop-spp")
    text = f"{MEASURE_TITLES[measure]} in percent, and a gain with its 95% paired interval."
    return naming_methods(make_table(rows, caption(record, text), {gain: GAIN}))


def describe_run(record: Record) -> str:
    """The run's whole scope, and when and where it ran, in Markdown. A page says this once."""
    run = record.run
    text = (
        f"{scope(run)} Run on {run.date} from commit `{(run.commit or 'unknown')[:10]}` with seed {run.seed}, on "
        f"{machine(run.hardware)}, with the {run.network['engine']} engine. Its steps took "
        f"{run.seconds['total'] / 60:.0f} minutes in all, not counting what was already in the cache."
    )
    if not is_ours(record) and (settings := other_settings(run)):
        text += f" These settings differ from the papers' protocol: {', '.join(f'`{each}`' for each in settings)}."
    return markdown(text)
