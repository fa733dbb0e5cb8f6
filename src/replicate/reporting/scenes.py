"""What several pages say of our runs on scenes."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from replicate.evaluation.bootstrap import Interval
from replicate.experiments.learning_curves import LearningCurve, Size, load_curve
from replicate.reporting.display import GREY
from replicate.reporting.scope import short_scope
from replicate.reporting.sources import our_record, result_path

DATA_SETS = ("scenes15", "sun397-sample")  # as the runs' names start, the larger first


class PyramidFinding(NamedTuple):
    """The data, network and training images, and the pyramid's gain in accuracy on them."""

    where: str
    gain: Interval


@functools.cache
def curve(name: str) -> LearningCurve:
    """A learning curve of the index."""
    return load_curve(result_path(name))


def sharing_cost() -> Interval:
    """On 15 Scenes, the accuracy of a pass for each patch less that of one shared pass."""
    return our_record("scenes15-mop-spp").gain("mop-patches", "mop-spp", "accuracy")


def sharing_with_few(data_set: str) -> dict[Size, Interval]:
    """That difference on one of `DATA_SETS`, by the number of training images a class."""
    both = curve(f"{data_set}-few-shot-mop-spp").with_variants_of(curve(f"{data_set}-few-shot-mop-patches"))
    return {size: both.gain("mop-patches", "mop-spp", size) for size in both.sizes}


def pyramid_findings(data_sets: Sequence[str] = DATA_SETS) -> list[PyramidFinding]:
    """The pyramid against its finest level, with no head, after training on all images and on the fewest."""
    found = []
    for own in (curve(f"{name}-pyramids") for name in data_sets):
        for size in (None, own.sizes[0]):
            few = f", trained on {size} images a class" if size else ""
            found.append(PyramidFinding(short_scope(own) + few, own.gain("pyramid", "grid-7", size)))
    return found


def draw_intervals(
    axes: Axes, ticks: Sequence[str], series: Mapping[str, Sequence[Interval]], colours: Sequence[str]
) -> str:
    """Up to four series, each with an interval at every tick. Returns them in words, for the alternative text."""
    words = []
    for number, (label, intervals) in enumerate(series.items()):
        estimates, lows, highs = np.transpose(intervals)
        x = np.arange(len(ticks)) + 0.15 * (number - (len(series) - 1) / 2)  # so that the intervals do not overlap
        axes.vlines(x, lows, highs, color=colours[number], linewidth=1.2)
        axes.plot(x, estimates, "osD^"[number], markersize=4, color=colours[number], label=label)
        words.append(f"{label}: {', '.join(f'{estimate:.1f}' for estimate in estimates)}.")
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_xticks(range(len(ticks)), ticks)
    return " ".join(words)
