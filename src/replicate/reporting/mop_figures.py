"""The pictures of the MOP and SPP notebooks, our Figures 1 to 3 among them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.patches import ConnectionPatch
from torch import Tensor

from replicate.evaluation.bootstrap import mean_interval
from replicate.experiments.records import DataSummary
from replicate.features.spp import bin_edges
from replicate.features.windows import Geometry, Window
from replicate.reporting.display import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    SKY,
    direction,
    panels,
    show,
    table,
    with_interval,
)
from replicate.reporting.scale_figures import outline
from replicate.reporting.scope import NAMES, extent

FEATURE_COLOURS = {"level 1": GREY, "level 2": BLUE, "level 3": GREEN, "all levels": RED}
UNCHANGED = {"shift": 0, "rotation": 0, "zoom": 1}


def figure1(image: Tensor, levels: list[list[Window]]) -> None:
    """The patch grid of each level on a prepared image (H, W, 3)."""
    figure, axes = panels(2.7, 1, len(levels))
    for number, (panel, windows) in enumerate(zip(axes, levels, strict=True), 1):
        panel.imshow(image.byte().numpy())
        centres = np.array([[(w.left + w.right) / 2, (w.top + w.bottom) / 2] for w in windows])
        panel.scatter(*centres.T, s=16, color="white", edgecolors="black", linewidths=0.6)
        for window, colour in zip(windows[1::-1], (SKY, ORANGE)[-len(windows) :], strict=False):
            outline(panel, window, colour, clip_on=False)
        side, pooling = windows[0].right - windows[0].left, "fc7" if number == 1 else "fc7, PCA, VLAD, PCA"
        panel.set_title(f"Level {number}: {len(windows)} of {side} px\n{pooling}")
        panel.set_axis_off()
    caption = "Our version of the paper's Figure 1. Dots are the patches' centres; the first two patches are outlined."
    show(figure, caption, "One photograph three times: whole, under a grid of large patches, and of small ones.")


def figure2(last_map: Tensor, bins: Sequence[int]) -> None:
    """The bins of each level on the most active channel of a map (h, w, C), and the maximum in each."""
    channel = last_map[..., int(last_map.mean(dim=(0, 1)).argmax())].numpy()
    figure, axes = panels(3.2, 2, len(bins))
    for column, count in enumerate(bins):
        rows, columns = (bin_edges(cells, count) for cells in channel.shape)
        axes[column].imshow(channel, cmap="cividis", vmin=0)
        for top, bottom in rows:
            for left, right in columns:
                outline(axes[column], (left, top, right, bottom), "white", linewidth=0.7)
        axes[column].set_title(f"{count} x {count}")
        maxima = [[channel[slice(*row), slice(*across)].max() for across in columns] for row in rows]
        axes[len(bins) + column].imshow(maxima, cmap="cividis", vmin=0, vmax=channel.max())
    for panel in axes:
        panel.set_axis_off()
    caption = (
        f"Our version of the paper's Figure 2, live. Above, one channel of a {len(channel)} x {channel.shape[1]} map "
        "under each level's bins, which overlap where the map does not divide evenly. Below, each bin's maximum."
    )
    show(figure, caption, "A feature map under ever coarser grids, and below each the small grid of maxima.")


def figure3(image: Tensor, last_map: Tensor, geometry: Geometry, window: Window) -> None:
    """A window on an image (H, W, 3) and on its map (h, w, C)."""
    cells = geometry.on_map(window, *last_map.shape[:2])
    figure, (left, right) = panels(3.2, 1, 2)
    left.imshow(image.byte().numpy())
    right.imshow(last_map.norm(dim=2).numpy(), cmap="cividis")
    centres = [geometry.offset + geometry.stride * np.arange(*span) for span in (cells[0::2], cells[1::2])]
    left.scatter(*np.meshgrid(*centres), s=3, color="white")
    outline(left, window, ORANGE)
    outline(right, cells, ORANGE)
    for pixel, cell in ((window.top, cells.top), (window.bottom, cells.bottom)):
        ends = (window.right - 0.5, pixel - 0.5), (cells.left - 0.5, cell - 0.5)
        figure.add_artist(ConnectionPatch(*ends, left.transData, right.transData, color=ORANGE, linestyle=":"))
    left.set(xlabel="Pixel", ylabel="Pixel")
    right.set(xlabel="Cell", ylabel="Cell")
    caption = (
        "Our version of the paper's Figure 3, live. A window on the image, with the centres of its cells' receptive "
        "fields, and the same window on the feature map, drawn as the length of each descriptor."
    )
    show(figure, caption, "A square on a photograph, joined by lines to the matching square on a coarse feature map.")


def pretraining_figure(log: dict[str, Any]) -> None:
    """Loss and test accuracy by epoch, from the log of `replicate pretrain`."""
    epochs, data = log["epochs"], DataSummary(**log["data"])
    figure, axes = panels(2.5, 1, 2)
    guessing = (np.log(len(data.classes)), 100 / len(data.classes))
    names = {"loss": "Training loss", "test_accuracy": "Test accuracy (%)"}
    for panel, (key, label), level in zip(axes, names.items(), guessing, strict=True):
        panel.plot([epoch["epoch"] for epoch in epochs], [epoch[key] for epoch in epochs], "o-", color=BLUE)
        panel.axhline(level, color=GREY, linestyle="--", label="even guess")
        panel.set(xlabel="Epoch", ylabel=label)
    axes[1].legend(frameon=False, loc="center right")
    alt = f"Loss goes from {epochs[0]['loss']:.2f} to {epochs[-1]['loss']:.2f} over {len(epochs)} epochs."
    show(figure, f"Recorded: ZF-5 with an SPP layer, from random weights. {extent('sun397', data)}.", alt)


def _invariance_scope(measurement: dict[str, Any]) -> str:
    images = len(measurement["features"]["level 1"]["moved"][0])
    return (
        f"`mop-spp` with {NAMES[measurement['network']['architecture']]} on {images} test images. "
        f"{extent('sun397', DataSummary(**measurement['data']))}."
    )


def invariance_figure(measurement: dict[str, Any]) -> None:
    """How far each feature moves, and its accuracy, under each kind of change."""
    figure, axes = panels(4.6, 2, 3, sharey="row", sharex="col")
    labels = ("Shift (share of the view)", "Rotation (degrees)", "Zoom")
    for column, (kind, none) in enumerate(UNCHANGED.items()):
        rows = [0, *(row for row, change in enumerate(measurement["changes"]) if change[kind] != none)]
        amounts = [measurement["changes"][row][kind] for row in rows]
        for name, feature in measurement["features"].items():
            for panel, key in ((axes[column], "moved"), (axes[3 + column], "correct")):
                means = 100 * np.mean(feature[key], axis=1)[rows]
                panel.plot(amounts, means, "o-", color=FEATURE_COLOURS[name], label=name, markersize=4)
        axes[3 + column].set(xlabel=labels[column], xticks=amounts)
    axes[0].set_ylabel("Distance moved (%)")
    axes[3].set_ylabel("Accuracy (%)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    alt = "Six panels of distance moved and accuracy under shift, rotation and zoom. The next table has the figures."
    show(figure, f"Recorded: {_invariance_scope(measurement)}", alt)


def invariance_table(measurement: dict[str, Any]) -> None:
    """The pooled levels against the global one, for each change."""
    moved, correct = (
        {name: 100 * np.array(feature[key]) for name, feature in measurement["features"].items()}
        for key in ("moved", "correct")
    )
    gained = correct["all levels"] - correct["level 1"]
    rows: list[dict[str, object]] = [
        {
            "Change": ", ".join(f"{kind} {amount:g}" for kind, amount in change.items() if amount != UNCHANGED[kind]),
            **{
                f"{name.capitalize()} moves": with_interval(mean_interval(moved[name][row]), False, 0)
                for name in list(moved)[:3]
            },
            "Accuracy kept by pooling": with_interval(mean_interval(gained[row] - gained[0])),
        }
        for row, change in enumerate(measurement["changes"])
        if row
    ]
    caption = (
        "Recorded: distance moved, in percent of that to another image, and how many fewer points of accuracy all "
        f"levels lose than level 1 alone, with 95% intervals. {_invariance_scope(measurement)}"
    )
    table(rows, caption)


def invariance_summary(measurement: dict[str, Any]) -> str:
    """One sentence on distances and one on accuracy, over all changes together."""
    features = measurement["features"]
    moved = {name: 100 * np.mean(feature["moved"][1:], axis=0) for name, feature in features.items()}
    further = mean_interval((moved["level 2"] + moved["level 3"]) / 2 - moved["level 1"])
    gained = 100 * np.subtract(features["all levels"]["correct"], features["level 1"]["correct"])
    kept = mean_interval(gained[1:].mean(axis=0) - gained[0])
    return (
        f"On the SUN397 sample, over all the changes, the pooled levels' movement is {direction(further)} the global "
        f"level's, by {with_interval(further)} percent of the distance to another image. With all levels, the "
        f"accuracy that survives a change is {direction(kept)} that with the global level alone, at "
        f"{with_interval(kept)} points."
    )
