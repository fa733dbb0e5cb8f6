"""What a data set's notebook shows: our record or, for those who hold the data, their own run."""

from typing import Any, NamedTuple

from replicate.datasets import find_dataset, read_dataset
from replicate.datasets.dataset import Dataset
from replicate.errors import ReplicateError
from replicate.experiments.records import Record
from replicate.reporting import results
from replicate.reporting.claims import SMALLEST_TEST_SET, has
from replicate.reporting.display import say
from replicate.reporting.scope import NAMES, short_scope
from replicate.reporting.sources import record_to_reproduce, records_of


class Page(NamedTuple):
    """`record` is the one that the page discusses. `live` was run just now, and may be the same one."""

    name: str
    dataset: Dataset | None
    record: Record | None
    live: Record | None

    def headline(self) -> None:
        """The finding, in a sentence."""
        if not self.record:
            say(f"**We have not run {NAMES[self.name]}, so the paper's figures here are not tested.**")
            return
        pairs = (("absolute", "fv"), ("relative", "fv"))
        measure = results.measure_of(self.record)
        if clauses := [results.compare(self.record, *pair, measure) for pair in pairs if has(self.record, *pair)]:
            samples = self.record.counts.test
            caution = f" {samples} test samples are too few for a verdict." if samples < SMALLEST_TEST_SET else ""
            say(f"**On {short_scope(self.record.run)}, {', and '.join(clauses)}.{caution}**")

    def pictured(self) -> Record | None:
        """The record for figures of photographs: the page's, or a smaller one of ours if only its images are here."""
        on_disk = {sample.id for sample in self.dataset.samples} if self.dataset else set()
        candidates = filter(None, [self.record, *records_of(self.name)])
        return next((each for each in candidates if on_disk.issuperset(each.arrays["1/ids"])), self.record)

    def quick_check(self) -> None:
        """The scores of a `quick` run, which never takes a record's place."""
        if not self.live:
            say(f"*{NAMES[self.name]} was not on disk, so nothing ran live.*")
        elif self.live is not self.record:
            results.score_table(self.live)


def open_page(name: str, data: str, profile: str, out: str, reproduce: str, **settings: Any) -> Page:
    """Run the data set if it is on disk: with `settings` at `profile`, or as the record `reproduce` was run."""
    dataset = (read_dataset if data or out or reproduce else find_dataset)(name, data)
    ours = next(iter(records_of(name)), None)
    if not dataset:
        return Page(name, None, ours, None)
    from replicate.experiments import reproduction, runner  # torch is slow to import, and a record needs none
    from replicate.experiments.settings import make_experiment

    if reproduce:
        recorded = record_to_reproduce(reproduce, out)
        if recorded.run.experiment.dataset != name:
            raise ReplicateError(f"{reproduce} is a record of {recorded.run.experiment.dataset}: use that notebook")
        live = reproduction.reproduce(recorded, dataset, out, settings.get("backbone"))
        change = max(reproduction.differences(recorded, live).values(), key=abs)
        say(f"Against the record, the largest change in any variant's mAP is {change:+.2f}.")
    else:
        given = {option: value for option, value in settings.items() if value not in ("", [])}
        live = runner.run(make_experiment(dataset, profile, **given), dataset, out)
    return Page(name, dataset, ours if ours and live.run.experiment.profile == "quick" else live, live)
