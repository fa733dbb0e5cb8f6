"""Networks side by side on Willow, at the `cpu` profile's scales: what scale coding adds to each, and at what cost."""

from typing import NamedTuple

from replicate.evaluation.bootstrap import Interval
from replicate.experiments.records import Record
from replicate.reporting.claims import difference, difference_across, has, score
from replicate.reporting.differences import Row, forest
from replicate.reporting.display import colour, direction, network_legend, panels, say, show, table, with_interval
from replicate.reporting.results import MINUS
from replicate.reporting.scope import NAMES, extent
from replicate.reporting.sources import recorded
from replicate.reporting.speed import benchmark, where

RECORDS = ("willow", "willow-resnet50", "willow-dinov2-small")
METHODS = ("fc", "fv", "absolute", "relative", "fused")
GAINS = (("absolute", "fv"), ("relative", "fv"), ("fused", "fc"))
MARKERS = {"vgg16": "o", "resnet50": "^", "dinov2-small": "D"}


class Result(NamedTuple):
    """One method on one network."""

    record: Record
    method: str

    @property
    def architecture(self) -> str:
        """Such as "vgg16"."""
        return self.record.run.network["architecture"]

    @property
    def variant(self) -> str:
        """A record at 21 scales has the seven as its `thinned` sweep."""
        return f"{self.method}-thinned" if has(self.record, f"{self.method}-thinned") else self.method

    @property
    def map(self) -> float:
        """In percent."""
        return self.record.run.metrics[self.variant].map

    @property
    def seconds(self) -> float:
        """Of the network, for one person."""
        spent = benchmark("backbones")["seconds"][self.architecture]
        return sum(spent.values()) if self.method == "fused" else spent["fc" if self.method == "fc" else "descriptors"]

    def __str__(self) -> str:
        return f"{NAMES[self.architecture]}'s `{self.method}`"


def _records() -> list[Record]:
    return [recorded(name) for name in RECORDS]


def _gain(record: Record, first: str, second: str) -> Interval:
    return difference(record, Result(record, first).variant, Result(record, second).variant)


def _against(first: Result, second: Result) -> str:
    gain = difference_across(first.record, first.variant, second.record, second.variant)
    return f"{first} is {direction(gain)} {second}, at {with_interval(gain)} mAP"


def _caption(text: str) -> str:
    run = _records()[0].run
    return (
        f"Recorded: {text} {extent(run.experiment.dataset, run.data)}; seven scales; {run.network['precision']} "
        "products. VGG-16's vocabulary was fitted on all 21 scales."
    )


def findings() -> None:
    """What a newer network gains, and what scale coding adds to the best one."""
    old, *newer = _records()
    best = max(newer, key=lambda record: Result(record, "fc").map)
    plain, theirs, fused = Result(best, "fc"), Result(old, "fused"), Result(best, "fused")
    say(
        f"On Willow (unofficial split, seven scales), {_against(plain, theirs)}. That is one plain feature against the "
        f"paper's best method, in {plain.seconds / theirs.seconds:.0%} of the time. {_against(fused, plain)}, and "
        f"takes {fused.seconds / plain.seconds:.0f} times as long."
    )
    clauses = [
        f"{with_interval(_gain(record, 'absolute', 'fv'))} with {NAMES[record.run.network['architecture']]}"
        for record in _records()
    ]
    say(f"Over the scale-invariant vector, absolute coding gains in mAP {'; '.join(clauses)}.")


def cost_figure() -> None:
    """mAP against the network's time."""
    results = [Result(record, method) for record in _records() for method in METHODS]
    figure, (axes,) = panels(3.8)
    for each in results:
        axes.plot(each.seconds, each.map, MARKERS[each.architecture], color=colour(each.method), alpha=0.85)
    network_legend(axes, {NAMES[name]: marker for name, marker in MARKERS.items()}, METHODS)
    axes.set(xscale="log", xlabel="Seconds a person", ylabel="mAP")
    axes.xaxis.set_major_formatter("{x:g}")
    timing = benchmark("backbones")
    text = f"mAP against the network's time, timed for {timing['samples']} persons {where(timing)}."
    alt = "; ".join(f"{each} {each.map:.1f} in {each.seconds:.2f} seconds" for each in results).replace("`", "")
    show(figure, _caption(text), f"mAP against time: {alt}.")


def gain_figure() -> None:
    """Each network's gains from scale coding, and from fusion."""
    rows = [
        Row(f"{NAMES[record.run.network['architecture']]}: {a} {MINUS} {b}", colour(a), _gain(record, a, b))
        for record in _records()
        for a, b in GAINS
    ]
    forest(rows, "mAP", _caption("gains within each network."))


def score_table() -> None:
    """A column for each network."""
    rows: list[dict[str, object]] = [
        {"Method": method}
        | {
            NAMES[each.architecture]: with_interval(score(each.record, each.variant), signed=False)
            for each in (Result(record, method) for record in _records())
        }
        for method in METHODS
    ]
    table(rows, _caption("mAP in percent, with 95% intervals."))
