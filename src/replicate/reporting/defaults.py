"""The measurement behind the defaults for photographs: accuracy against cost."""

from typing import Any

from replicate.evaluation.bootstrap import Interval
from replicate.reporting.display import (
    colour,
    direction,
    network_legend,
    panels,
    say,
    show,
    signed_range,
    table,
    with_interval,
)
from replicate.reporting.scope import NAMES
from replicate.reporting.speed import benchmark, where

MARKERS = "os^D"


def _network(candidate: dict[str, Any]) -> str:
    return NAMES[candidate["backbone"]] + (f" {candidate['layer']}" if "resnet" in candidate["backbone"] else "")


def _scope(study: dict[str, Any]) -> str:
    return (
        f"{study['folds']} folds within {study['samples']} training persons of {study['classes']} Stanford-40 classes. "
        f"Seconds are for the network on {study['photographs']} photographs, {where(study)}."
    )


def advice() -> None:
    """The default, and what scale coding adds to its network."""
    study = benchmark("defaults")
    chosen, gain = study["chosen"], Interval(*study["chosen"]["gain"])
    best = {each["backbone"]: each["map"] for each in sorted(study["candidates"], key=lambda each: each["map"])}
    say(
        f"**Use {_network(chosen)} with `{chosen['method']}`, the default for [your photographs](your_photos.ipynb).** "
        f"In cross-validation on a sample of Stanford-40 it has {chosen['map']:.1f} mAP, where VGG-16's best is "
        f"{best['vgg16']:.1f}."
    )
    if chosen["method"] != "fc":
        say(
            f"It is {direction(gain)} the same network's plain pooled feature, at {with_interval(gain)} mAP, and that "
            "flatters it, since it is the best of many. `--method fc` takes a fraction of the time."
        )
    absolute, fv = (
        [each["map"] for each in study["candidates"] if each["method"] == name] for name in ("absolute", "fv")
    )
    gains = [coded - pooled for coded, pooled in zip(absolute, fv, strict=True)]
    say(
        f"At these small zooms, absolute coding by itself beats the scale-invariant vector in "
        f"{sum(gain > 0 for gain in gains)} of {len(gains)} settings. Its gain runs from {signed_range(gains)} mAP."
    )


def cost_figure() -> None:
    """Every candidate for the defaults."""
    study = benchmark("defaults")
    figure, (axes,) = panels(3.8)
    markers = dict(zip(dict.fromkeys(map(_network, study["candidates"])), MARKERS, strict=True))
    shown = [each for each in study["candidates"] if each["method"] != "fv-equal"]
    for each in shown:
        axes.plot(each["seconds"], each["map"], markers[_network(each)], color=colour(each["method"]), alpha=0.8)
    network_legend(axes, markers, (each["method"] for each in shown))
    axes.set(xlim=(0, None), xlabel=f"Seconds for {study['photographs']} photographs", ylabel="mAP")
    chosen = study["chosen"]
    show(
        figure,
        f"Recorded: {_scope(study)}",
        f"mAP against time. The best is {_network(chosen)}, at {chosen['map']:.1f}.",
    )


def candidate_table() -> None:
    """A row for each network and set of zooms."""
    study = benchmark("defaults")
    rows: dict[tuple[str, str], dict[str, object]] = {}
    for each in study["candidates"]:
        network, zooms = _network(each), ", ".join(map(str, each["scales"]))
        row = rows.setdefault((network, zooms), {"Network": network, "Zooms": zooms})
        row[each["method"]] = f"{each['map']:.1f}"
        if each["method"] == "fused":
            row |= {
                "fused \N{MINUS SIGN} fc": with_interval(Interval(*each["gain"])),
                "Seconds": f"{each['seconds']:.0f}",
            }
    table(list(rows.values()), f"Recorded: mAP over {_scope(study)}")
