"""What a data set's notebook shows: our record or, for those who hold the data, their own run."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from replicate.datasets import BENCHMARKS, find_dataset, read_dataset
from replicate.datasets.dataset import Dataset
from replicate.experiments.records import Record
from replicate.reporting import results
from replicate.reporting.claims import SMALLEST_TEST_SET, has, measure_of
from replicate.reporting.display import Missing, Plot, plain, say, show
from replicate.reporting.parameters import ParameterError
from replicate.reporting.scope import is_ours, short_scope, title
from replicate.reporting.sentences import capitalised
from replicate.reporting.sources import published, record_to_reproduce, records_of

# What the notebooks' parameters cells hold. A reader may edit those, so they cannot themselves tell what was changed.
DEFAULTS = {
    "profile": "quick", "methods": [], "sweeps": [], "backbone": "", "seed": 0, "keep_aspect": False, "settings": [],
}  # fmt: skip
DEFAULTS_BY_PAGE: dict[str, dict[str, Any]] = {
    "willow": {"sweeps": ["controls", "partitions", "thresholds", "zooms", "thinned", "vocabularies"]},
    "voc2010": {"sweeps": ["controls", "partitions", "vocabularies"]},
    "voc2012": {"sweeps": ["controls"]},
    "stanford40": {"methods": ["fc", "fv", "fv-sp", "absolute", "relative", "fused"]},
    "hat27": {"sweeps": ["controls"]},
}


class Page(NamedTuple):
    """`record` is the one that the page discusses. `live` was run just now, and may be the same one."""

    name: str
    dataset: Dataset | None
    record: Record | None
    live: Record | None
    changed: tuple[str, ...] = ()  # the parameters that differ from their defaults

    @property
    def ours(self) -> bool:
        """Whether the page discusses a record that comes with the book."""
        return self.record is not None and is_ours(self.record)

    def headline(self) -> str:
        """The finding, in Markdown."""
        record = self.record
        if not record:
            waiting = "This page is waiting for data: we have no images, so the paper's figures are not tested."
            return f"**{waiting}**{self._claimed()}"
        codings = [name for name in ("absolute", "relative") if has(record, name, "fv")]
        clauses = [results.compare(record, name, "fv", measure_of(record)) for name in codings]
        first, *others = clauses or ["scale coding was not set against scale-invariant coding"]
        samples = record.counts.test
        caution = f" {samples} test samples are too few for a verdict." if samples < SMALLEST_TEST_SET else ""
        sentences = [f"**On {plain(short_scope(record.run))}, {first}.{caution}**"]
        return " ".join(sentences + [f"{capitalised(clause)}." for clause in others])

    def _claimed(self) -> str:
        scores = published(self.name).get("scores", {})
        if "relative" not in scores:
            return ""
        absolute, relative, fused = (scores[name] - scores["fv"] for name in ("absolute", "relative", "fused"))
        return (
            f" In the paper, absolute coding adds {absolute:.1f} points to the {scores['fv']} mAP of scale-invariant "
            f"coding, relative coding adds {relative:.1f}, and its final method adds {fused:.1f}."
        )

    def departures(self) -> str:
        """What differs from the paper, in Markdown, for a record that our own typed account does not describe."""
        return "The [list of departures](../book/departures.md) has the choices that the paper leaves open."

    def pictured(self) -> Record | None:
        """The record for figures of photographs: the page's, or a smaller one of ours if only its images are here."""
        on_disk = {sample.id for sample in self.dataset.samples} if self.dataset else set()
        candidates = records_of(self.name) if self.ours else []
        return next((each for each in candidates if on_disk.issuperset(each.arrays["1/ids"])), self.record)

    def show_own(self, *exhibits: Callable[[Record], Plot | pd.DataFrame | Missing]) -> None:
        """Tables and figures of a reader's own run. Those of our records stand on other pages."""
        if self.record and not self.ours:
            for exhibit in exhibits:
                show(exhibit(self.record))

    def show_live(self) -> None:
        """What ran live and is not yet on the page: a check of the code, or sweeps that the reader asked for."""
        if self.live and self.live is not self.record:
            show(results.score_table(self.live))
        elif self.live and "sweeps" in self.changed:
            show(results.variant_table(self.live))


def open_page(name: str, data: str, profile: str, out: str, reproduce: str, **options: Any) -> Page:
    """Run the data set if it is on disk: with `options` at `profile`, or as the record `reproduce` was run.

    A changed parameter that could have no effect is refused. The run takes our record's place, unless it is the
    `quick` check of the code with nothing changed.
    """
    defaults = DEFAULTS | DEFAULTS_BY_PAGE.get(name, {})
    given = {"profile": profile} | options
    changed = {parameter: value for parameter, value in given.items() if value != defaults[parameter]}
    if reproduce:
        # `backbone` says where the record's own weights file is.
        settled = {parameter: value for parameter, value in changed.items() if parameter != "backbone"}
        _refuse(settled, "`reproduce` takes every setting from its record: leave out one of the two")

    dataset = read_dataset(name, data) if data or out or reproduce else find_dataset(name)
    ours = next(iter(records_of(name)), None)
    if not dataset:
        folder = BENCHMARKS[name].folder
        _refuse(changed, f"{title(name)} is not on disk: give the folder that holds {folder}/ as `data`")
        return Page(name, None, ours, None)
    if reproduce:
        live = _reproduce(reproduce, dataset, out, options.get("backbone"))
    else:
        live = _run(dataset, profile, out, options, changed)
    shown = live if reproduce or changed or not ours else ours
    return Page(name, dataset, shown, live, tuple(changed))


def _refuse(ignored: dict[str, Any], reason: str) -> None:
    if ignored:
        listed = ", ".join(f"{parameter} = {value!r}" for parameter, value in ignored.items())
        raise ParameterError(f"{listed} would have no effect, since {reason}")


def _run(dataset: Dataset, profile: str, out: str, options: dict[str, Any], changed: dict[str, Any]) -> Record:
    from replicate.experiments.runner import run  # torch is slow to import, and a record needs none
    from replicate.experiments.settings import make_experiment, parse_settings

    given = {option: value for option, value in options.items() if value not in ("", [])}
    settings = parse_settings(given.pop("settings", []))
    twice = {parameter: value for parameter, value in changed.items() if parameter in settings}
    _refuse(twice, "`settings` gives it too: keep one")
    return run(make_experiment(dataset, profile, strict=True, **given | settings), dataset, out)


def _reproduce(name: str, dataset: Dataset, out: str, backbone: str | None) -> Record:
    from replicate.experiments import reproduction

    recorded = record_to_reproduce(name, out)
    if recorded.run.experiment.dataset != dataset.name:
        raise ParameterError(f"{name} is a record of {recorded.run.experiment.dataset}: use that notebook")
    live = reproduction.reproduce(recorded, dataset, out, backbone)
    change = max(reproduction.differences(recorded, live).values(), key=abs)
    say(f"Against the record, the largest change in any variant's mAP is {change:+.2f}.")
    return live
