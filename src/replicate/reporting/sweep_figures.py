"""The sweeps of `experiments/sweeps.py`, each drawn whole."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replicate.evaluation.bootstrap import Interval
from replicate.experiments.records import Record
from replicate.reporting.claims import has, numbered
from replicate.reporting.differences import curve
from replicate.reporting.display import GREY, Missing, Plot, colour, panels
from replicate.reporting.missing import no_sweep
from replicate.reporting.names import in_prose, in_words, label
from replicate.reporting.results import GAIN_COLUMNS, gain_or_estimate
from replicate.reporting.scope import caption
from replicate.reporting.sentences import capitalised, listed
from replicate.reporting.tables import GAIN, naming_methods, number

CODINGS = ("absolute", "relative")
MARKED_ZOOMS = (0.3, 0.4, 0.6, 0.9, 1.2, 1.8)
NONE = Interval(0.0, 0.0, 0.0)


def _intervals(record: Record, of: str = "") -> str:
    """How `curve` draws them, for a caption."""
    if len(record.with_scores) < len(record.run.metrics):
        return f"Bands or upright lines are 95% paired intervals{of}, where the record keeps them."
    return f"Bands are 95% paired intervals{of}."


def partition_gains(record: Record) -> pd.DataFrame:
    """The Gain in mAP of absolute coding over `fv`, with its ends, by the number of Groups. It may have no rows."""
    variants = numbered(record, "absolute-") if has(record, "fv") else {}
    # One group is `fv` itself, so there its gain is known to be none.
    rows = [(int(n), *(gain_or_estimate(record, name, "fv") if n > 1 else NONE)) for n, name in variants.items()]
    return pd.DataFrame(rows, columns=["Groups", *GAIN_COLUMNS])


def partition_figure(record: Record, gains: pd.DataFrame | None = None) -> Plot | Missing:
    """Figure 3, from `partition_gains`."""
    gains = partition_gains(record) if gains is None else gains
    if gains.empty:
        return no_sweep(record, "partitions")
    figure, (axes,) = panels(3)
    alt = curve(axes, gains["Groups"], gains[GAIN_COLUMNS], colour("absolute"), label("absolute"))
    axes.axhline(0, color=colour("fv"), linewidth=1)
    axes.set(
        xlabel="Groups of zooms (partitions)", ylabel=f"Gain in mAP over\n{in_words('fv')}", xticks=gains["Groups"]
    )
    text = f"absolute coding, with the zooms shared evenly among more and more groups. {_intervals(record)}"
    return figure.described(caption(record, text), f"Gain by partitions. {alt}")


def component_gains(record: Record, against: str | None = "fv") -> pd.DataFrame:
    """The Gain in mAP of each Method, with its ends, by the number of Components. It may have no rows.

    It is over `against` or, if that is None, over the same method. Either has the run's own number of components.
    """
    rows = []
    for method in ("fv", *CODINGS):
        variants = numbered(record, f"{method}-k")
        if variants and has(record, method, against or method):
            variants[record.run.experiment.variants[method].vocabulary.components] = method
            for count, name in sorted(variants.items()):
                gain = NONE if name == (against or method) else gain_or_estimate(record, name, against or method)
                rows.append((method, against or method, int(count), *gain))
    frame = pd.DataFrame(rows, columns=["Method", "Against", "Components", *GAIN_COLUMNS])
    frame.attrs["formats"] = {"Gain": GAIN}
    return naming_methods(frame, ("Method", "Against"))


def component_figure(record: Record, gains: pd.DataFrame | None = None) -> Plot | Missing:
    """Figure 4, from `component_gains`."""
    gains = component_gains(record) if gains is None else gains
    if gains.empty:
        return no_sweep(record, "vocabularies")
    figure, (axes,) = panels(3.3)
    alts = [
        curve(axes, rows["Components"], rows[GAIN_COLUMNS], colour(method), label(method))
        for method, rows in gains.groupby("Method", sort=False)
    ]
    baseline, *others = gains["Against"].unique()
    usual = record.run.experiment.variants[baseline].vocabulary.components
    against = f"{'the same method' if others else in_words(baseline)} with {usual}"
    counts = sorted(gains["Components"].unique())
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks(counts, [f"{count:g}" for count in counts])
    axes.minorticks_off()
    axes.set(xlabel="Components of the vocabulary", ylabel=f"Gain in mAP over\n{against}")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    text = caption(record, f"smaller and larger vocabularies, against {against} components. {_intervals(record)}")
    return figure.described(text, f"Gain by components. {' '.join(alts)}")


def threshold_gains(record: Record) -> pd.DataFrame:
    """The Gain in mAP of each Method over `fv`, by its Lower and Upper threshold. It may have no rows."""
    metrics, rows = record.run.metrics, []
    for name in metrics:
        method, _, thresholds = name.partition("@")
        if method in CODINGS and thresholds and has(record, "fv"):
            rows.append((method, *map(float, thresholds.split(",")), metrics[name].map - metrics["fv"].map))
    return pd.DataFrame(rows, columns=["Method", "Lower", "Upper", "Gain"])


def threshold_figure(record: Record, gains: pd.DataFrame | None = None) -> Plot | Missing:
    """From `threshold_gains`, a grid for each coding. One stands above the other, so that a phone can show them."""
    gains = threshold_gains(record) if gains is None else gains
    if gains.empty:
        return no_sweep(record, "thresholds")
    codings = gains.groupby("Method", sort=False)
    reach = 1.7 * max(gains["Gain"].abs().max(), 0.1)  # pale enough for black figures
    figure, column_of_axes = panels(3 * len(codings), rows=len(codings))
    spans = []
    for axes, (method, rows) in zip(column_of_axes, codings, strict=True):
        grid = rows.pivot(index="Lower", columns="Upper", values="Gain")
        size = min(14, 84 / max(grid.shape))
        axes.pcolormesh(grid, vmin=-reach, vmax=reach, cmap="PuOr_r")
        for (row, column), gain in np.ndenumerate(grid.to_numpy()):
            if not np.isnan(gain):
                axes.text(column + 0.5, row + 0.5, number(gain, GAIN), size=size, ha="center", va="center")
        axes.set_xticks(np.arange(grid.shape[1]) + 0.5, grid.columns)
        axes.set_yticks(np.arange(grid.shape[0]) + 0.5, grid.index)
        axes.set(ylim=(len(grid), 0), frame_on=False)
        axes.set_title(label(method), size=14)
        axes.set_xlabel("Upper threshold", size=13)
        axes.set_ylabel("Lower threshold", size=13)
        axes.tick_params(rotation=0, labelsize=min(size, 13))
        least, most = (number(gain, "+.1f") for gain in rows["Gain"].agg(["min", "max"]))
        spans.append(f"from {least} to {most} for {in_prose(method)}")
    return figure.described(
        caption(record, f"the gain in mAP over {in_words('fv')}, for each pair of thresholds."),
        alt=f"Grids of gains, {listed(spans)}.",
        remark=f"With the choice of thresholds, the gain runs {listed(spans)}.",
    )


def cost_figure(record: Record) -> Plot | Missing:
    """mAP against the network's cost, from the smallest zoom up, as the large zooms are dropped."""
    zooms = list(numbered(record, "fv-to-"))
    if not zooms or not has(record, "absolute"):
        return no_sweep(record, "zooms")
    costs = 100 * np.cumsum(np.square(zooms)) / np.square(record.run.experiment.scales).sum()
    level = record.run.metrics["absolute"].map
    figure, (axes,) = panels(3.3)
    alts, remarks = [], []
    for method in ("fv", "fv-equal", "absolute"):
        variants = numbered(record, f"{method}-to-")
        kept = [zooms.index(zoom) for zoom in variants]
        distances = [gain_or_estimate(record, name, "absolute") for name in variants.values()]
        scores = [Interval(*np.add(distance, level)) for distance in distances]
        alts.append(curve(axes, costs[kept], scores, colour(method), label(method)))
        remarks += _first_close(method, list(variants), costs[kept], distances)
    axes.axhline(level, color=GREY, linewidth=0.8, label="Absolute coding, on the run's own zooms")
    axes.set(xscale="log", xlabel="Cost, in percent of the run's own zooms", ylabel="mAP")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(frameon=False, loc="lower right")

    top = axes.secondary_xaxis("top")
    marked = [index for index, zoom in enumerate(zooms) if zoom in (*MARKED_ZOOMS, zooms[-1])]
    top.set_xticks(costs[marked], [f"{zooms[index]:g}" for index in marked])
    top.minorticks_off()
    top.set_xlabel("Largest zoom kept")
    text = f"mAP with the zooms from {zooms[0]:g} up. {_intervals(record, ' of the distance to the grey line')}"
    return figure.described(caption(record, text), f"mAP by cost. {' '.join(alts)}", " ".join(remarks))


def _first_close(method: str, zooms: Sequence[float], costs: NDArray, distances: Sequence[Interval]) -> list[str]:
    """A sentence on the cheapest point within 1 mAP of the line, if there is one."""
    for zoom, cost, distance in zip(zooms, costs, distances, strict=True):
        if distance.estimate > -1:
            share = f"{cost:.1f}" if cost < 10 else f"{cost:.0f}"
            return [
                f"{capitalised(in_prose(method))} needs the zooms up to {zoom:g}, at {share}% of the cost, "
                "to come within a point of the grey line."
            ]
    return []
