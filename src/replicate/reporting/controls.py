"""What the paper did not ask: whether it is scale that helps, and whom it helps."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from replicate.evaluation.bootstrap import Interval
from replicate.experiments.records import Record
from replicate.reporting.claims import PLUS, Portion, difference, has, numbered, over_seeds, paper_scores
from replicate.reporting.differences import Row, forest
from replicate.reporting.display import Missing, Plot, colour, markdown, plain
from replicate.reporting.missing import no_boxes, no_methods, no_sweep
from replicate.reporting.names import in_prose, in_words, label
from replicate.reporting.results import seed_spread
from replicate.reporting.scope import caption, data_name, network_name, sample_noun, short_scope
from replicate.reporting.sentences import capitalised, contrast
from replicate.reporting.sources import recorded, records_of
from replicate.reporting.tables import GAIN, MINUS, make_table
from replicate.reporting.verdicts import direction

THIRDS = ("small", "medium", "large")
FEWEST_IN_A_THIRD = 20
UNIT = "mAP from scale-invariant coding"
ANSWERS = {
    "reproduced": "Keeping zooms apart gains more than weighting them equally does",
    "not reproduced": "Keeping zooms apart does no better than weighting them equally",
    "inconclusive": "The data cannot tell scale coding from equal weighting",
    "no verdict": "The test set is too small to tell",
}


class Evidence(NamedTuple):
    """A record, or a portion of one."""

    record: Record
    portion: Portion | None = None

    @property
    def name(self) -> str:
        """For a sentence."""
        outside = f"the {len(self.portion.columns)} classes outside our sample of " if self.portion else ""
        return outside + short_scope(self.record.run)

    @property
    def title(self) -> str:
        """For the head of a column."""
        run = self.record.run
        return f"{data_name(run.experiment.dataset, run.data)}, {network_name(run.network['architecture'])}"

    @property
    def has_controls(self) -> bool:
        """Whether it was run with that sweep."""
        return has(self.record, "fv", "absolute", "fv-equal")

    def gain(self, first: str, second: str) -> Interval:
        """In mAP. Either side may be a sum of scores, such as "fv-equal + relative"."""
        return difference(self.record, first, second, portion=self.portion)


def outside(record: Record, classes: list[str]) -> Portion:
    """The record's other classes, and the test samples that belong to them."""
    columns = [column for column, name in enumerate(record.run.data.classes) if name not in classes]
    rows = np.flatnonzero((record.arrays["1/labels"][:, columns] > 0).any(axis=1))
    return Portion(tuple(rows), tuple(columns))


def outside_sample(record: Record) -> Evidence:
    """The question arose on the Stanford-40 sample, so that sample's classes cannot also be its test."""
    return Evidence(record, outside(record, recorded("stanford40-sample").run.data.classes))


def evidence() -> list[Evidence]:
    """The records that can test the question: Stanford-40's, then Willow's."""
    found = [
        source for source in map(outside_sample, records_of("stanford40")) if source.portion and source.portion.columns
    ]
    found += [Evidence(record) for record in records_of("willow")]
    return [source for source in found if source.has_controls]


def gains(sources: Sequence[Evidence], comparisons: Mapping[str, tuple[str, str]]) -> pd.DataFrame | Missing:
    """A row for each comparison of two variants or sums, and a column of gains in mAP for each source that has both."""
    titles = [source.title for source in sources]
    if len(set(titles)) < len(titles):
        titles = [f"{number}: {title}" for number, title in enumerate(titles, 1)]
    rows = []
    for words, (first, second) in comparisons.items():
        cells = {
            title: source.gain(first, second)
            for title, source in zip(titles, sources, strict=True)
            if has(source.record, *first.split(PLUS), *second.split(PLUS))
        }
        if cells:
            rows.append({"Comparison": words} | dict.fromkeys(titles) | cells)
    if not rows:
        return Missing("No run here has the variants for these comparisons: `--methods` and `--sweeps` add them.")
    text = f"Recorded: gains in mAP on {', and on '.join(source.name for source in sources)}."
    return make_table(rows, text, dict.fromkeys(titles, GAIN), dict.fromkeys(titles, "not run"))


def answer(source: Evidence) -> str:
    """In Markdown, whether scale coding gains more than equal weights do, by the rule for the paper's own claim."""
    record, paper = source.record, paper_scores(source.record)
    if not source.has_controls:
        return markdown(no_sweep(record, "controls").reason)
    beyond = source.gain("absolute", "fv-equal")
    samples = len(source.portion.rows) if source.portion else record.counts.test
    # With no published gain to rule out, only a loss shows that it does no better.
    claimed = paper["absolute"] - paper["fv"] if "absolute" in paper else 0
    pairs = [("absolute", "fv"), ("fv-equal", "fv"), ("absolute", "fv-equal"), ("relative", "fv-equal")]
    sentences = [
        capitalised(contrast(in_prose(first), in_prose(second), source.gain(first, second), "points of mAP"))
        for first, second in pairs
        if has(record, first)
    ]
    return f"**{ANSWERS[direction(beyond, claimed, samples)]}** on {plain(source.name)}. {'. '.join(sentences)}."


def scale_figure(record: Record) -> Plot | Missing:
    """The codings and their controls, each against the scale-invariant vector."""
    if not Evidence(record).has_controls:
        return no_sweep(record, "controls")
    names = ["absolute", "relative", "fv-equal", "absolute-equal", "relative-equal"]
    names += [*numbered(record, "random-").values(), *numbered(record, "group-").values(), "fv-k48"]
    rows = [
        Row(label(name), colour(name), record.gain(name, "fv"), seeds=over_seeds(record, name, "fv"))
        for name in names
        if has(record, name)
    ]
    return forest(rows, UNIT, caption(record, "the codings and their controls, each against scale-invariant coding."))


def _contrast_table(record: Record, contrasts: list[tuple[str, str, str]]) -> pd.DataFrame | Missing:
    """Each contrast is a question and two variants. "random" stands for the mean of the random groupings."""
    rows = []
    for question, first, second in contrasts:
        others = list(numbered(record, "random-").values()) if second == "random" else [second]
        if Evidence(record).has_controls and others and has(record, first, *others):
            pair = f"{label(first)} {MINUS} {'random groups' if second == 'random' else in_words(second)}"
            row = {"Question": question, "mAP": difference(record, first, others), "Difference": pair}
            rows.append(row | {"Over seeds": seed_spread(record, first, second)})
    if not rows:
        return no_sweep(record, "controls")
    text = caption(record, "differences with 95% paired intervals.")
    return make_table(rows, text, {"mAP": GAIN, "Over seeds": GAIN})


def scale_table(record: Record) -> pd.DataFrame | Missing:
    """Absolute coding against each control, and relative coding against equal weights."""
    groups = numbered(record, "group-")
    contrasts = [
        ("Is absolute coding more than equal weights?", "absolute", "fv-equal"),
        ("Do groups add to equal weights?", "absolute-equal", "fv-equal"),
        ("Must the groups follow scale?", "absolute", "random"),
        ("Is it more than a longer vector?", "absolute", "fv-k48"),
        *((f"Is it more than group {number:g} alone?", "absolute", name) for number, name in groups.items()),
        ("Is relative coding more than equal weights?", "relative", "fv-equal"),
        ("Do its groups add to them?", "relative-equal", "fv-equal"),
    ]
    return _contrast_table(record, contrasts)


def box_table(record: Record) -> pd.DataFrame | Missing:
    """Relative coding against the box's size, and under the other reading of Equation 3."""
    if not record.run.data.boxes:
        return no_boxes(record, "relative coding and its controls")
    contrasts = [
        ("Does the box's size help by itself?", "fv-size", "fv"),
        ("Is relative coding more than that?", "relative", "fv-size"),
        ("Does normalising only at the end help?", "relative-joint", "relative"),
        ("Does relative coding gain even so?", "relative-joint", "fv"),
        ("Does absolute coding?", "absolute-joint", "fv"),
    ]
    return _contrast_table(record, contrasts)


def by_size(record: Record) -> list[Portion]:
    """The thirds of the test samples, by rising width plus height of the box."""
    order = np.argsort(record.arrays["1/box_sizes"].sum(axis=1), kind="stable")
    return [Portion(tuple(third), tuple(range(record.counts.classes))) for third in np.array_split(order, len(THIRDS))]


def size_figure(record: Record) -> Plot | Missing:
    """The gain over the scale-invariant vector within each third of the test samples."""
    if not record.run.data.boxes:
        return no_boxes(record, "the gain by size")
    methods = [name for name in ("absolute", "relative", "fv-equal") if has(record, name, "fv")]
    if not methods:
        return no_methods(record, "the gain by size", "fv", "absolute")
    noun, sizes, thirds = sample_noun(record), record.arrays["1/box_sizes"].sum(axis=1), by_size(record)
    labels = record.arrays["1/labels"]
    labelled = (labels > 0 if record.run.data.exclusive else labels != 0).any(axis=1)
    if min(labelled[list(third.rows)].sum() for third in thirds) < FEWEST_IN_A_THIRD:
        return Missing(f"The gain by size needs {FEWEST_IN_A_THIRD} labelled test {noun} in each third.")

    rows = []
    for method in methods:
        for name, third in zip(THIRDS, thirds, strict=True):
            gain = difference(record, method, "fv", portion=third)
            words = f"{label(method)},\n{name} boxes ({sizes[third.rows[0]]:.0f} to {sizes[third.rows[-1]]:.0f})"
            rows.append(Row(words, colour(method), gain))
    text = f"the gain within each third of the test {noun}, by their box's width plus height in pixels."
    return forest(rows, UNIT, caption(record, text))
