"""Figures by class: Khan et al.'s Figures 5 and 6, and the sizes of the boxes."""

import itertools
import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from replicate.evaluation.metrics import confusion_matrix
from replicate.experiments.methods import METHODS
from replicate.experiments.records import Record
from replicate.reporting.claims import has
from replicate.reporting.display import BLUE, GREY, Missing, Plot, colour, panels
from replicate.reporting.missing import no_boxes, no_methods
from replicate.reporting.names import in_prose, in_words, label
from replicate.reporting.results import class_names, class_scores, main_method, methods_of
from replicate.reporting.scope import caption, sample_noun, short_scope
from replicate.reporting.sentences import capitalised, listed
from replicate.reporting.tables import number

MARKED_CHANGE = 4  # points, as in the paper
MOST_NUMBERED, MOST_NAMED = 15, 45  # classes whose numbers, and whose names, a confusion matrix has room for


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)


def confusions(record: Record, variant: str) -> pd.DataFrame:
    """The percent of each true class (rows) whose best score is for each class (columns), over all splits."""
    labels, scores = (np.concatenate(record.by_split(name)) for name in ("labels", f"scores/{variant}"))
    return pd.DataFrame(confusion_matrix(labels, scores), class_names(record), class_names(record))


def _mark(percent: float, change: float) -> str:
    return f"{percent:.0f}\n({number(change, '+.0f')})" if abs(change) >= MARKED_CHANGE else f"{percent:.0f}"


def _commonest_mistake(percents: NDArray, names: Sequence[str], noun: str) -> str:
    mistakes = np.nan_to_num(percents) * (1 - np.eye(len(names)))
    true, taken = np.unravel_index(mistakes.argmax(), mistakes.shape)
    if not mistakes.any():
        return f"None of the test {noun} is taken for another class."
    return (
        f"The commonest mistake is to take “{names[true]}” for “{names[taken]}”, which happens to "
        f"{mistakes[true, taken]:.0f}% of that class's {noun}."
    )


def confusion_figure(record: Record) -> Plot | Missing:
    """Figure 5: confusions, with their changes from `fv`, of the two codings or else of the main method."""
    # A few of VOC's persons have two actions, but most of HAT-27's have several attributes.
    usual_labels = np.median((record.arrays["1/labels"] > 0).sum(axis=1))
    if not record.run.data.exclusive or usual_labels > 1:
        return Missing(f"A sample of {short_scope(record.run)} may have several labels, so it has no confusion matrix.")
    names, noun = class_names(record), sample_noun(record)
    summed = has(record, "both") and "both" not in record.methods  # the controls' variant, and no user's method
    variant = "both" if summed else main_method(record)
    percents = confusions(record, variant).to_numpy()
    scored_by = f"`{variant}`" if variant == "both" and not summed else in_prose(variant)
    text = f"percent of each class's {noun}, with {scored_by}."
    diagonal = [f"{name} {percent:.0f}" for name, percent in zip(names, percents.diagonal(), strict=True)]

    numbered = len(names) <= MOST_NUMBERED
    change = np.zeros_like(percents)
    if numbered and variant != "fv" and has(record, "fv"):
        change = percents - confusions(record, "fv").to_numpy()
        text += f" In brackets, changes from {in_prose('fv')} of {MARKED_CHANGE} points or more."
        diagonal = [f"{entry} ({by:+.0f})" for entry, by in zip(diagonal, change.diagonal(), strict=True)]

    figure, (axes,) = panels(min(2.4 + 0.52 * len(names), 6.4))
    size = min(14, 105 / len(names)) if numbered else 6  # as large as the cells allow, for a phone
    cells = axes.pcolormesh(percents, vmin=0, vmax=100, cmap="Blues")
    axes.set(xticks=[], yticks=[], ylim=(len(names), 0), frame_on=False)
    if numbered:
        for (row, column), percent in np.ndenumerate(percents):
            style = {"size": size, "color": "white" if percent > 60 else "black", "ha": "center", "va": "center"}
            axes.text(column + 0.5, row + 0.5, _mark(percent, change[row, column]), **style)
    else:
        figure.colorbar(cells).solids.set_rasterized(False)  # type: ignore[union-attr]  # or a PDF would hold a bitmap
    if len(names) <= MOST_NAMED:
        middles = np.arange(len(names)) + 0.5
        ticks = [textwrap.fill(name, 14, break_long_words=False) for name in names] if numbered else names
        axes.set_xticks(middles, ticks, rotation=90, parse_math=False, size=min(size, 13))
        axes.set_yticks(middles, ticks, parse_math=False, size=min(size, 13))
    axes.set_xlabel("Best-scored class", size=13)
    axes.set_ylabel("True class", size=13)
    alt = f"A confusion matrix, whose diagonal is {', '.join(diagonal)}."
    return figure.described(caption(record, text), alt, _commonest_mistake(percents, names, noun))


def class_gains(record: Record, methods: Sequence[str]) -> pd.DataFrame:
    """Each class's gain (rows) over `fv`, for those of the methods (columns) that the record has."""
    present = [name for name in methods if has(record, name, "fv")]
    gains = {name: class_scores(record, name) - class_scores(record, "fv") for name in present}
    return pd.DataFrame(gains, class_names(record)).dropna()  # a class with no test sample has no score


def gain_figure(record: Record) -> Plot | Missing:
    """Figure 6: the `class_gains` of the codings and of a user's own methods, in the order of the last one's."""
    own = [name for name in methods_of(record) if name not in METHODS]
    gains = class_gains(record, ["absolute", "relative", "fused", *own])
    if gains.empty:
        return no_methods(record, "the gains by class", "fv", "absolute")
    leader = gains.columns[-1]
    gains = gains.sort_values(leader, ascending=False, kind="stable")
    names = list(gains.index)

    figure, (axes,) = panels(1.3 + 0.2 * len(names))
    for name, marker in zip(gains, itertools.cycle("s^oDvP")):
        axes.plot(gains[name], range(len(names)), marker, color=colour(name), label=label(name), markersize=5)
    _name_rows(axes, names)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.grid(axis="y", linewidth=0.4)
    axes.set_xlabel(f"Gain over {in_words('fv')} (points)")
    figure.legend(loc="outside upper right", ncols=3, frameon=False)

    most, least = gains[leader].iloc[[0, -1]]
    winners = gains[leader][gains[leader] > 0]
    remark = f"{capitalised(in_prose(leader))} is ahead of {in_prose('fv')} on {len(winners)} of {len(names)} classes"
    if len(winners):
        remark += ", most on " + listed([f"{name} ({gain:+.1f})" for name, gain in winners.head(3).items()])
    return figure.described(
        caption(record, "gains by class. One class's gain is far noisier than the mean's."),
        alt=f"Gains by class, for {in_prose(leader)} from {most:+.1f} on {names[0]} to {least:+.1f} on {names[-1]}.",
        remark=f"{remark}.",
    )


def box_sizes(record: Record) -> pd.DataFrame:
    """A row for each test sample and class that it belongs to, with the Size of its box: width plus height."""
    rows, columns = np.nonzero(record.arrays["1/labels"] > 0)
    sizes = record.arrays["1/box_sizes"].sum(axis=1)
    return pd.DataFrame({"Class": np.array(class_names(record))[columns], "Size": sizes[rows]})


def size_figure(record: Record) -> Plot | Missing:
    """Figure 1's point in numbers: how the test boxes vary in size within each class."""
    if not record.run.data.boxes:
        return no_boxes(record, "their sizes")
    by_class = box_sizes(record).groupby("Class")["Size"]
    sizes = by_class.quantile(np.array([0.05, 0.25, 0.5, 0.75, 0.95])).unstack().sort_values(0.5)
    least, low, median, high, most = sizes.to_numpy().T
    names, noun = list(sizes.index), sample_noun(record)

    figure, (axes,) = panels(0.9 + 0.2 * len(names))
    axes.hlines(range(len(names)), least, most, color=BLUE, linewidth=1)
    axes.hlines(range(len(names)), low, high, color=BLUE, linewidth=5)
    axes.plot(median, range(len(names)), "|", color="white")
    _name_rows(axes, names)
    axes.set(xlabel="Width plus height of the box (pixels)", xlim=(0, None))
    text = f"a bar holds the middle half of a class's test {noun}, a line the middle 90%, and the mark is the median."
    return figure.described(
        caption(record, text),
        alt=f"Box sizes by class. Medians run from {median[0]:.0f} for {names[0]} to {median[-1]:.0f} for {names[-1]}.",
        remark=f"Within a typical class, the two ends of the line differ by a factor of {np.median(most / least):.1f}. "
        f"Between classes, the medians differ by a factor of up to {median[-1] / median[0]:.1f}.",
    )
