"""Figures by class: Khan et al.'s Figures 5 and 6, and the sizes of the boxes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes

from replicate.evaluation.metrics import confusion_matrix
from replicate.experiments.box_study import PERCENTILES
from replicate.experiments.records import Record
from replicate.reporting.claims import has
from replicate.reporting.display import BLUE, COLOURS, GREY, panels, plain, say, show, table
from replicate.reporting.results import MINUS, class_scores
from replicate.reporting.scope import NAMES, caption
from replicate.reporting.sweep_figures import lacks

MARKED_CHANGE = 4  # points, as in the paper


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [name.replace("_", " ") for name in names], parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)


def confusion_figure(record: Record) -> None:
    """Figure 5: the confusions of absolute plus relative coding, with their changes from `fv`."""
    if lacks(record, "controls", "both", "fv"):
        return
    names = record.run.data.classes
    ours, before = (confusion_matrix(record.arrays["1/labels"], record.arrays[f"1/scores/{v}"]) for v in ("both", "fv"))
    change = ours - before
    marks = [
        [
            f"{value:.0f}" + (f"\n({by:+.0f})".replace("-", MINUS) if abs(by) >= MARKED_CHANGE else "")
            for value, by in zip(*row, strict=True)
        ]
        for row in zip(ours, change, strict=True)
    ]
    figure, (axes,) = panels(2 + 0.4 * len(names))
    style = {"fmt": "", "annot_kws": {"size": 8}, "cmap": "Blues", "cbar": False}
    sns.heatmap(ours, vmin=0, vmax=100, annot=marks, xticklabels=names, yticklabels=names, ax=axes, **style)
    axes.set_xticks(axes.get_xticks(), names, rotation=35, ha="right")
    axes.set(xlabel="Best-scored class", ylabel="True class")
    diagonal = ", ".join(
        f"{n} {v:.0f} ({c:+.0f})" for n, v, c in zip(names, ours.diagonal(), change.diagonal(), strict=True)
    )
    text = (
        "percent of each class's persons, with the sum of absolute and relative scores. In brackets, changes from `fv` "
        f"of {MARKED_CHANGE} points or more."
    )
    show(figure, caption(record, text), f"A confusion matrix, whose diagonal is {diagonal}.")


def gain_figure(record: Record) -> None:
    """Figure 6: each class's gain over `fv`."""
    methods = [name for name in ("absolute", "relative", "fused") if has(record, name, "fv")]
    if not methods:
        return
    gains = {name: class_scores(record, name) - class_scores(record, "fv") for name in methods}
    last = gains[methods[-1]]
    order = np.argsort(-last, kind="stable")
    names = [record.run.data.classes[column] for column in order]
    figure, (axes,) = panels(1.2 + 0.2 * len(names))
    for (name, values), marker in zip(gains.items(), "s^o"[-len(gains) :], strict=True):
        axes.plot(values[order], range(len(names)), marker, color=COLOURS[name], label=name, markersize=5)
    _name_rows(axes, names)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.grid(axis="y", linewidth=0.4)
    axes.set_xlabel("Gain over fv (points)")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    alt = f"Gains by class, for {methods[-1]} from {last.max():+.1f} on {names[0]} to {last.min():+.1f} on {names[-1]}."
    show(figure, caption(record, "gains by class. One class's gain is far noisier than the mean's."), alt)
    wins = ", ".join(f"`{name}` on {(values > 0).sum()}" for name, values in gains.items())
    leaders = ", ".join(
        f"{plain(name.replace('_', ' '))} ({last[c]:+.0f})" for name, c in zip(names[:3], order, strict=False)
    )
    say(f"Of {len(names)} classes, `fv` is beaten by {wins}. `{methods[-1]}` does best on {leaders}.")


def _size_ranges(percentiles: dict[str, Sequence[float]], text: str) -> None:
    names = sorted(percentiles, key=lambda name: percentiles[name][2])
    least, low, median, high, most = np.transpose([percentiles[name] for name in names])
    figure, (axes,) = panels(0.9 + 0.2 * len(names))
    axes.hlines(range(len(names)), least, most, color=BLUE, linewidth=1)
    axes.hlines(range(len(names)), low, high, color=BLUE, linewidth=5)
    axes.plot(median, range(len(names)), "|", color="white")
    _name_rows(axes, names)
    axes.set(xlabel="Width plus height of the box (pixels)", xlim=(0, None))
    alt = f"Box sizes by class. Medians run from {median[0]:.0f} for {names[0]} to {median[-1]:.0f} for {names[-1]}."
    show(figure, text, alt)


SIZE_KEY = "Bars hold the middle half of the persons, and lines the middle 90%."


def size_figure(record: Record) -> None:
    """Figure 1's point in numbers: how the test boxes vary within each class."""
    sizes, members = record.arrays["1/box_sizes"].sum(axis=1), (record.arrays["1/labels"] > 0).T
    ranges = {
        n: np.percentile(sizes[rows], PERCENTILES).tolist()
        for n, rows in zip(record.run.data.classes, members, strict=True)
    }
    _size_ranges(ranges, caption(record, f"the test persons' boxes. {SIZE_KEY}"))


def box_study(study: dict[str, Any]) -> None:
    """From `replicate boxes`: sizes by class, and how the relative groups fill."""
    classes, everyone = study["classes"], study["classes"]["all"]
    source = f"Recorded, from the annotations of {NAMES[study['dataset']]}'s {everyone['persons']:,} labelled persons"
    _size_ranges({name: each["sizes"] for name, each in classes.items()}, f"{source}. {SIZE_KEY}")
    rows: list[dict[str, object]] = [
        {"Class": name, "Persons": each["persons"]}
        | {
            f"Group {n}": f"{scales:.1f} ({empty:.0%})"
            for n, (scales, empty) in enumerate(zip(each["scales"], each["empty"], strict=True), 1)
        }
        for name, each in classes.items()
    ]
    table(rows, f"{source}: the mean number of the 21 scales in each relative group, and how often it is empty.")
    top = {name: each["empty"][-1] for name, each in classes.items()}
    rarest, commonest = min(top, key=top.__getitem__), max(top, key=top.__getitem__)
    say(
        f"The top group is empty for **{top['all']:.0%}** of the persons: for {top[commonest]:.0%} in "
        f"{plain(commonest)}, but {top[rarest]:.0%} in {plain(rarest)}. So the empty blocks hint at the class "
        f"before any pixel is seen. The narrowest box is {study['narrowest']:.0f} pixels wide."
    )
