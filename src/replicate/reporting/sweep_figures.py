"""The sweeps of `experiments/sweeps.py`, each drawn whole."""

import numpy as np
import pandas as pd

from replicate.evaluation.bootstrap import Interval
from replicate.experiments.records import Record
from replicate.reporting.claims import has, numbered
from replicate.reporting.differences import curve
from replicate.reporting.display import GREY, Missing, Plot, colour, panels
from replicate.reporting.missing import no_sweep
from replicate.reporting.names import in_prose, in_words, label
from replicate.reporting.results import gain_or_estimate
from replicate.reporting.scope import caption
from replicate.reporting.sentences import listed
from replicate.reporting.tables import GAIN, make_table, naming_methods, number

CODINGS = ("absolute", "relative")
MARKED_ZOOMS = (0.3, 0.4, 0.6, 0.9, 1.2, 1.8)
NONE = Interval(0.0, 0.0, 0.0)


def _intervals(record: Record, of: str = "") -> str:
    """How `curve` draws them, for a caption."""
    if len(record.with_scores) < len(record.run.metrics):
        return f"Bands or upright lines are 95% paired intervals{of}, where the record keeps them."
    return f"Bands are 95% paired intervals{of}."


def partition_figure(record: Record) -> Plot | Missing:
    """Figure 3: the gain in mAP of absolute coding over `fv`, by the number of groups."""
    variants = numbered(record, "absolute-")
    if not variants or not has(record, "fv"):
        return no_sweep(record, "partitions")
    # One group is `fv` itself, so there its gain is known to be none.
    gains = [gain_or_estimate(record, name, "fv") if groups > 1 else NONE for groups, name in variants.items()]
    figure, (axes,) = panels(3)
    alt = curve(axes, list(variants), gains, colour("absolute"), label("absolute"))
    axes.axhline(0, color=colour("fv"), linewidth=1)
    axes.set(xlabel="Groups of zooms (partitions)", ylabel=f"Gain in mAP over\n{in_words('fv')}", xticks=list(variants))
    text = f"absolute coding, with the zooms shared evenly among more and more groups. {_intervals(record)}"
    return figure.described(caption(record, text), f"Gain by partitions. {alt}")


def component_figure(record: Record) -> Plot | Missing:
    """Figure 4: each coding's gain in mAP by the number of components, over `fv` with the run's own number."""
    methods = [name for name in ("fv", *CODINGS) if numbered(record, f"{name}-k") and has(record, name, "fv")]
    if not methods:
        return no_sweep(record, "vocabularies")
    usual = record.run.experiment.variants["fv"].vocabulary.components
    figure, (axes,) = panels(3.3)
    alts = []
    for method in methods:
        variants = dict(sorted((numbered(record, f"{method}-k") | {usual: method}).items()))
        gains = [NONE if name == "fv" else gain_or_estimate(record, name, "fv") for name in variants.values()]
        alts.append(curve(axes, list(variants), gains, colour(method), label(method)))
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks(list(variants), [f"{count:g}" for count in variants])
    axes.minorticks_off()
    axes.set(xlabel="Components of the vocabulary", ylabel="Gain in mAP")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    text = caption(record, f"gains over {in_words('fv')} with {usual} components. {_intervals(record)}")
    return figure.described(text, f"Gain by components. {' '.join(alts)}")


def threshold_gains(record: Record, intervals: bool = True) -> pd.DataFrame:
    """The Gain in mAP of each Method over `fv`, by its Lower and Upper threshold. It may have no rows."""
    metrics, rows = record.run.metrics, []
    for name in metrics:
        method, _, thresholds = name.partition("@")
        if method in CODINGS and thresholds and has(record, "fv"):
            lower, upper = map(float, thresholds.split(","))
            gain = gain_or_estimate(record, name, "fv") if intervals else metrics[name].map - metrics["fv"].map
            rows.append({"Method": method, "Lower": lower, "Upper": upper, "Gain": gain})
    return naming_methods(make_table(rows, "", {"Lower": "g", "Upper": "g", "Gain": GAIN}))


def threshold_figure(record: Record) -> Plot | Missing:
    """A grid of gains for each coding. One stands above the other, so that a phone can show them."""
    gains = threshold_gains(record, intervals=False)
    if gains.empty:
        return no_sweep(record, "thresholds")
    codings = gains.groupby("Method", sort=False)
    reach = 1.7 * max(gains["Gain"].abs().max(), 0.1)  # pale enough for black figures
    figure, column_of_axes = panels(2.4 * len(codings), rows=len(codings))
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
    alts = []
    for method in ("fv", "fv-equal", "absolute"):
        variants = numbered(record, f"{method}-to-")
        kept = [zooms.index(zoom) for zoom in variants]
        distances = [gain_or_estimate(record, name, "absolute") for name in variants.values()]
        scores = [Interval(*np.add(distance, level)) for distance in distances]
        alts.append(curve(axes, costs[kept], scores, colour(method), label(method)))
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
    return figure.described(caption(record, text), f"mAP by cost. {' '.join(alts)}")
