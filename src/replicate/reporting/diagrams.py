"""Drawings of the method. They hold no result, and need no network."""

from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, Rectangle
from matplotlib.typing import ColorType
from PIL import Image

from replicate.datasets.examples import photograph
from replicate.reporting.display import GREY, WIDTH, Plot, panels

GROUP_NAMES = ("small", "medium", "large")
PATCHES_ACROSS = (2, 4, 6)  # at the three zooms that are drawn
INK = "#222222"


def group_colours(count: int) -> list[tuple[float, float, float]]:
    """From dark for the small zooms to light for the large."""
    return list(matplotlib.colormaps["viridis"](np.linspace(0.1, 0.95, count))[:, :3])


def outline(axes: Axes, edges: Sequence[float], colour: object, **style: object) -> None:
    """Draw a box, given as left, top, right and bottom, on an image shown with `imshow`."""
    left, top, right, bottom = edges
    options: dict = {"fill": False, "edgecolor": colour, "linewidth": 2} | style
    axes.add_patch(Rectangle((left - 0.5, top - 0.5), right - left, bottom - top, **options))


def idea_picture() -> Plot:
    """One person at three zooms, whose patches are pooled in one bag or kept apart in three."""
    figure, axes = _canvas(4.9)
    portrait, colours = photograph("astronaut").crop((70, 0, 390, 320)), group_colours(3)
    patch, left, floor = 0.34, 0.55, 2.5
    for name, across, colour in zip(GROUP_NAMES, PATCHES_ACROSS, colours, strict=True):
        side = across * patch
        _gridded(axes, portrait, left, floor, side, across, colour)
        axes.text(left + side / 2, floor + side + 0.09, f"{name} zoom", ha="center", size=12, weight="bold")
        axes.text(left + side / 2, floor - 0.22, f"{across**2} patches", ha="center", size=11)
        left += side + 0.6

    for middle, tail in ((1.45, 2.4), (4.7, 3.9)):
        _arrow(axes, (tail, 2.17), (middle, 1.87))
    counts = np.square(PATCHES_ACROSS)
    axes.text(1.45, 1.62, "Pooled: one bag", ha="center", size=12, weight="bold")
    mixed = np.random.default_rng(0).permutation(np.repeat(colours, counts, axis=0))
    _bag(axes, 0.33, 2.24, mixed.tolist(), columns=14)
    axes.text(1.45, 0.42, "The zoom is forgotten, and\nlarge zooms outvote the rest.", ha="center", va="top", size=11)
    axes.text(4.7, 1.62, "Kept apart: three bags", ha="center", size=12, weight="bold")
    for number, (across, colour) in enumerate(zip(PATCHES_ACROSS, colours, strict=True)):
        _bag(axes, 3.15 + 1.06 * number, 0.98, [colour] * across**2, columns=across)
    axes.text(4.7, 0.42, "The zoom is remembered, and\neach bag counts the same.", ha="center", va="top", size=11)
    return figure.described(
        "The idea. A network describes patches of one fixed size, so a small zoom shows it half a face and a large "
        "zoom an eye. The usual method pools all the patches, drawn here as dots. Scale coding keeps three bags.",
        f"An astronaut at three sizes, cut into {counts[0]}, {counts[1]} and {counts[2]} equal patches. On the left "
        "their dots are mixed in one bag, where the largest zoom's are the majority. On the right each zoom has a bag.",
    )


def _canvas(height: float) -> tuple[Plot, Axes]:
    """A blank figure whose coordinates are inches."""
    figure, (axes,) = panels(height)
    figure.set_layout_engine("none")
    axes.set(position=(0, 0, 1, 1), xlim=(0, WIDTH), ylim=(0, height), autoscale_on=False)
    axes.set_axis_off()
    return figure, axes


def _gridded(
    axes: Axes, image: Image.Image, left: float, bottom: float, side: float, across: int, colour: ColorType
) -> None:
    """A square picture, cut into patches and framed in its group's colour."""
    axes.imshow(image, extent=(left, left + side, bottom, bottom + side), aspect="auto")
    cuts = side * np.arange(1, across) / across
    axes.vlines(left + cuts, bottom, bottom + side, color="white", linewidth=1)
    axes.hlines(bottom + cuts, left, left + side, color="white", linewidth=1)
    axes.add_patch(Rectangle((left, bottom), side, side, fill=False, edgecolor=colour, linewidth=4, zorder=3))


def _bag(axes: Axes, left: float, width: float, dots: list[ColorType], columns: int) -> None:
    bottom, height, spacing = 0.52, 0.98, 0.145
    shape = "round,pad=0,rounding_size=0.12"
    axes.add_patch(FancyBboxPatch((left, bottom), width, height, shape, facecolor="#f3f3f3", edgecolor=GREY))
    down, across = np.divmod(np.arange(len(dots)), columns)
    x = left + width / 2 + spacing * (across - across.max() / 2)
    y = bottom + height / 2 + spacing * (down - down.max() / 2)
    axes.scatter(x, y, c=dots, s=62, edgecolors=INK, linewidths=0.3)


def _arrow(axes: Axes, tail: tuple[float, float], head: tuple[float, float]) -> None:
    axes.annotate("", head, tail, arrowprops={"arrowstyle": "-|>", "color": INK, "linewidth": 1.5})
