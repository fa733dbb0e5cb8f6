"""The sweeps of `experiments/sweeps.py`, each drawn whole."""

import numpy as np
import seaborn as sns

from replicate.errors import ReplicateError
from replicate.experiments.records import Record
from replicate.experiments.sweeps import LOWER, UPPER
from replicate.reporting.claims import difference, has, numbered
from replicate.reporting.differences import curve
from replicate.reporting.display import COLOURS, GREY, colour, panels, say, show, with_interval
from replicate.reporting.results import compare
from replicate.reporting.scope import caption, short_scope


def lacks(record: Record, sweep: str, *variants: str) -> bool:
    """Say so, if the record was made without a sweep."""
    if not has(record, *variants):
        say(f"*The run on {short_scope(record.run)} has no `{sweep}` sweep.*")
    return not has(record, *variants)


def partition_figure(record: Record) -> None:
    """Figure 3: the gain of absolute coding over `fv`, by the number of partitions."""
    if lacks(record, "partitions", "fv", "absolute-1"):
        return
    variants = numbered(record, "absolute-")
    figure, (axes,) = panels(2.8)
    gains = [difference(record, name, "fv") for name in variants.values()]
    alt = curve(axes, list(variants), gains, COLOURS["absolute"], "absolute")
    axes.axhline(0, color=COLOURS["fv"], linewidth=1)
    axes.set(xlabel="Partitions", ylabel="Gain over fv (mAP)", xticks=list(variants))
    show(figure, caption(record, "gains with 95% paired intervals."), f"Gain by partitions. {alt}")


def component_figure(record: Record) -> None:
    """Figure 4: each coding by the number of Gaussians, against `fv` with the paper's 16."""
    if lacks(record, "vocabularies", "fv", "relative", "relative-k4"):
        return
    figure, (axes,) = panels(3)
    alts = []
    for method in ("fv", "absolute", "relative"):
        variants = dict(sorted((numbered(record, f"{method}-k") | {16: method}).items()))
        gains = [difference(record, name, "fv") for name in variants.values()]
        alts.append(curve(axes, list(variants), gains, COLOURS[method], method))
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks(list(variants), [f"{count:g}" for count in variants])
    axes.minorticks_off()
    axes.set(xlabel="Components of the GMM", ylabel="Gain over fv with 16 (mAP)")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    show(figure, caption(record, "gains with 95% paired intervals."), f"Gain by components. {' '.join(alts)}")
    say(f"With 400 descriptors an image in place of 100, {compare(record, 'relative-d400', 'relative')}.")


def threshold_figure(record: Record) -> None:
    """The gain over `fv` for every pair of thresholds."""
    codings = ("absolute", "relative")
    if lacks(record, "thresholds", "fv", *(f"{name}@{LOWER[0]},{UPPER[0]}" for name in codings)):
        return
    maps = {name: metrics.map - record.run.metrics["fv"].map for name, metrics in record.run.metrics.items()}
    grids = np.array([[[maps.get(f"{name}@{a},{b}", np.nan) for b in UPPER] for a in LOWER] for name in codings])
    reach = max(np.nanmax(np.abs(grids)), 0.1)
    figure, both = panels(2.9, columns=2, sharey=True)
    for axes, name, grid in zip(both, codings, grids, strict=True):
        style = {"annot": True, "fmt": "+.1f", "annot_kws": {"size": 8}, "cmap": "PuOr_r", "cbar": False}
        sns.heatmap(grid, vmin=-reach, vmax=reach, xticklabels=UPPER, yticklabels=LOWER, ax=axes, **style)
        axes.set(title=name, xlabel="Upper threshold")
        axes.tick_params(rotation=0)
    both[0].set_ylabel("Lower threshold")
    spans = [
        f"`{n}` from {np.nanmin(grid):+.1f} to {np.nanmax(grid):+.1f}" for n, grid in zip(codings, grids, strict=True)
    ]
    show(figure, caption(record, "gain over `fv` in mAP."), f"Two grids of gains: {' and '.join(spans)}.")
    say(f"Over the grid, the gain runs for {' and for '.join(spans)} mAP.")


def at_thresholds(record: Record, lower: float, upper: float) -> None:
    """One cell of the grid, with intervals."""
    if lower not in LOWER or upper not in UPPER or lower >= upper:
        raise ReplicateError(f"the grid has a lower threshold from {LOWER} and a larger upper one from {UPPER}")
    names = [name for name in ("absolute", "relative") if has(record, "fv", f"{name}@{lower},{upper}")]
    gains = [f"`{name}` gains {with_interval(difference(record, f'{name}@{lower},{upper}', 'fv'))}" for name in names]
    if gains:
        say(f"At {lower} and {upper}, {' and '.join(gains)} mAP over `fv`.")


def thinning(record: Record) -> None:
    """What two of every three scales add."""
    if has(record, "absolute", "absolute-thinned"):
        scales = record.run.experiment.variants["absolute-thinned"].scales
        cost = np.square(scales).sum() / np.square(record.run.experiment.scales).sum()
        gain = with_interval(difference(record, "absolute-thinned", "absolute"))
        say(
            f"Keeping every third scale, as the `cpu` profile does, takes {cost:.0%} of the cost. On "
            f"{short_scope(record.run)} it changes absolute coding by {gain} mAP."
        )


def cost_figure(record: Record) -> None:
    """mAP against the network's cost, from the two small zooms up, as the large zooms are dropped."""
    if lacks(record, "zooms", "fv", "absolute", "fv-to-0.3"):
        return
    zooms = list(numbered(record, "fv-to-"))
    costs = 100 * np.cumsum(np.square(zooms)) / np.square(record.run.experiment.scales).sum()
    figure, (axes,) = panels(3.3)
    level = record.run.metrics["absolute"].map
    distances = {
        method: [difference(record, name, "absolute") for name in numbered(record, f"{method}-to-").values()]
        for method in ("fv", "fv-equal", "absolute")
    }
    alts = [
        curve(axes, costs, [type(gain)(*np.add(gain, level)) for gain in gains], colour(method), method)
        for method, gains in distances.items()
    ]
    axes.axhline(level, color=GREY, linewidth=0.8, label="absolute, on the run's own scales")
    axes.set(xscale="log", xlabel="Cost, in percent of the run's own scales", ylabel="mAP")
    axes.xaxis.set_major_formatter("{x:g}")
    top = axes.secondary_xaxis("top")
    marked = [index for index, zoom in enumerate(zooms) if zoom in (0.3, 0.4, 0.6, 0.9, 1.2, 1.8, zooms[-1])]
    top.set_xticks(costs[marked], [f"{zooms[index]:g}" for index in marked])
    top.minorticks_off()
    top.set_xlabel("Largest zoom kept")
    axes.legend(frameon=False, loc="lower right")
    text = "mAP with the zooms from 0.3 up. Bands are 95% paired intervals of the distance to the grey line."
    show(figure, caption(record, text), f"mAP by cost. {' '.join(alts)}")
    for method, gains in distances.items():
        enough = next((index for index, gain in enumerate(gains) if gain.estimate > -1), None)
        if enough is not None:
            say(
                f"`{method}` first comes within 1 mAP of the grey line at zoom {zooms[enough]:g}, for "
                f"{costs[enough]:.{int(costs[enough] < 10)}f}% of the cost: {with_interval(gains[enough])}."
            )
