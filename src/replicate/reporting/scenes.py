"""What several pages say of our runs on scenes."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from replicate.evaluation.bootstrap import Interval
from replicate.experiments.learning_curves import LearningCurve, Size, load_curve
from replicate.reporting.display import GREY
from replicate.reporting.sources import result_path


@functools.cache
def curve(name: str) -> LearningCurve:
    """A learning curve of the index."""
    return load_curve(result_path(name))


def sharing_with_few(data_set: str) -> dict[Size, Interval]:
    """The accuracy of a pass for each patch less that of one shared pass, by the training images a class."""
    both = curve(f"{data_set}-few-shot-mop-spp").with_variants_of(curve(f"{data_set}-few-shot-mop-patches"))
    return {size: both.gain("mop-patches", "mop-spp", size) for size in both.sizes}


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
