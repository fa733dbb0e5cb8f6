"""What the paper did not ask: whether it is scale that helps, and whom it helps."""

from typing import NamedTuple

import numpy as np

from replicate.evaluation.bootstrap import Interval
from replicate.experiments.records import Record
from replicate.reporting.claims import Portion, difference, has, numbered, over_seeds, verdict
from replicate.reporting.differences import Row, forest
from replicate.reporting.display import colour, direction, say, table, with_interval
from replicate.reporting.results import MINUS, seed_spread, without_empty_columns
from replicate.reporting.scope import caption, short_scope
from replicate.reporting.sources import published, recorded, records_of

THIRDS = ("small", "medium", "large")


class Evidence(NamedTuple):
    """A record with the `controls` sweep, or a portion of one."""

    record: Record
    portion: Portion | None = None

    @property
    def name(self) -> str:
        """For a sentence."""
        outside = f"the {len(self.portion.columns)} classes outside our sample of " if self.portion else ""
        return outside + short_scope(self.record.run)

    def gain(self, first: str, second: str | list[str]) -> Interval:
        """In mAP."""
        return difference(self.record, first, second, portion=self.portion)

    def caption(self, text: str) -> str:
        """As a record's, with the portion."""
        return caption(self.record, text + (f" Only {self.name} are counted." if self.portion else ""))


def outside(record: Record, classes: list[str]) -> Portion:
    """The record's other classes, and the test samples that belong to them."""
    columns = [column for column, name in enumerate(record.run.data.classes) if name not in classes]
    return Portion(tuple(np.flatnonzero((record.arrays["1/labels"][:, columns] > 0).any(axis=1))), tuple(columns))


def evidence() -> list[Evidence]:
    """The question arose on the Stanford-40 sample, so that sample's classes cannot also be its test."""
    found = [Evidence(record) for record in records_of("willow")]
    for record in records_of("stanford40"):
        portion = outside(record, recorded("stanford40-sample").run.data.classes)
        found += [Evidence(record, portion)] if portion.columns else []
    return [each for each in found if has(each.record, "fv-equal")]


def answer(source: Evidence) -> str:
    """Whether scale coding gains more than equal weights do, by the rule for the paper's own claim."""
    record, paper = source.record, published(source.record.run.experiment.dataset)["scores"]
    beyond = source.gain("absolute", "fv-equal")
    coded, weighted = (with_interval(source.gain(name, "fv")) for name in ("absolute", "fv-equal"))
    samples = len(source.portion.rows) if source.portion else record.counts.test
    lead = {
        "reproduced": "Keeping scales apart gains more than weighting them equally does",
        "not reproduced": "Keeping scales apart does no better than weighting them equally",
        "inconclusive": "The data cannot tell scale coding from equal weighting",
        "no verdict": "The test set is too small to tell",
    }[verdict(beyond, paper["absolute"] - paper["fv"], samples)]
    text = (
        f"**{lead}** on {source.name}. Against `fv`, absolute coding gains {coded} mAP, "
        f"and one scale-invariant vector with equal weights {weighted}. "
        f"Absolute coding is {direction(beyond)} that vector, at {with_interval(beyond)}."
    )
    if has(record, "relative"):
        relative = source.gain("relative", "fv-equal")
        text += f" Relative coding is {direction(relative)} it, at {with_interval(relative)}."
    return text


def scale_figure(source: Evidence) -> None:
    """The codings and their controls, each against `fv`."""
    record = source.record
    names = ["absolute", "relative", "fv-equal", "absolute-equal", "relative-equal"]
    names += [*numbered(record, "random-").values(), *numbered(record, "group-").values(), "fv-k48"]
    rows = [
        Row(name, colour(name), source.gain(name, "fv"), seeds=() if source.portion else over_seeds(record, name, "fv"))
        for name in names
        if has(record, name)
    ]
    forest(rows, "mAP from fv", source.caption("the codings and their controls, each against `fv`."))


def _contrast_table(source: Evidence, contrasts: list[tuple[str, str, str | list[str]]]) -> None:
    rows: list[dict[str, object]] = [
        {
            "Question": text,
            "Difference": f"{first} {MINUS} {second if isinstance(second, str) else 'random'}",
            "mAP": with_interval(source.gain(first, second)),
            "Over seeds": seed_spread(source.record, first, second)
            if isinstance(second, str) and not source.portion
            else "",
        }
        for text, first, second in contrasts
        if second and has(source.record, first, *([second] if isinstance(second, str) else second))
    ]
    if rows:
        table(without_empty_columns(rows), source.caption("differences with 95% paired intervals."))


def scale_table(source: Evidence) -> None:
    """Absolute coding against each control, and relative coding against equal weights."""
    alone = [
        (f"Is it more than group {n:g} alone?", "absolute", name)
        for n, name in numbered(source.record, "group-").items()
    ]
    _contrast_table(
        source,
        [
            ("Is absolute coding more than equal weights?", "absolute", "fv-equal"),
            ("Do groups add to equal weights?", "absolute-equal", "fv-equal"),
            ("Must the groups follow scale?", "absolute", list(numbered(source.record, "random-").values())),
            ("Is it more than a longer vector?", "absolute", "fv-k48"),
            *alone,
            ("Is relative coding more than equal weights?", "relative", "fv-equal"),
            ("Do its groups add to them?", "relative-equal", "fv-equal"),
        ],
    )


def box_table(source: Evidence) -> None:
    """Relative coding against the box's size, and under the other reading of Equation 3."""
    _contrast_table(
        source,
        [
            ("Does the box's size help by itself?", "fv-size", "fv"),
            ("Is relative coding more than that?", "relative", "fv-size"),
            ("Does normalising only at the end help?", "relative-joint", "relative"),
            ("Does relative coding gain even so?", "relative-joint", "fv"),
            ("Does absolute coding?", "absolute-joint", "fv"),
        ],
    )


def size_figure(record: Record) -> None:
    """The gain over `fv` within each third of the test persons, by width plus height of the box."""
    sizes, columns = record.arrays["1/box_sizes"].sum(axis=1), tuple(range(record.counts.classes))
    thirds = np.array_split(np.argsort(sizes, kind="stable"), len(THIRDS))
    labelled = (record.arrays["1/labels"] > 0).any(axis=1)
    if not has(record, "fv") or min(labelled[rows].sum() for rows in thirds) < 20:
        say("*The gain by size of the person needs `fv`, and 20 labelled test persons in each third.*")
        return
    gains = {
        method: [difference(record, method, "fv", portion=Portion(tuple(third), columns)) for third in thirds]
        for method in ("absolute", "relative", "fv-equal")
        if has(record, method)
    }
    rows = [
        Row(f"{method}, {name} ({sizes[third[0]]:.0f} to {sizes[third[-1]]:.0f})", colour(method), gain)
        for method, own in gains.items()
        for name, third, gain in zip(THIRDS, thirds, own, strict=True)
    ]
    if rows:
        ends = [
            f"`{method}` gains {with_interval(small)} and {with_interval(large)}"
            for method, (small, _, large) in gains.items()
        ]
        say(f"For the smallest and the largest persons of {short_scope(record.run)}, in mAP: {'; '.join(ends)}.")
        text = "the gain over `fv` within each third of the test persons, by their box's width plus height in pixels."
        forest(rows, "mAP from fv", caption(record, text))
