"""Which scales and which places carried a score.

An improved Fisher vector's entry is g / sqrt(|g|), over a norm, where g sums one term a descriptor. With those
divisors held fixed the score is linear in the terms, so each descriptor has a share, and the shares sum to it.
"""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from replicate.coding.fisher import FisherEncoder, gradient
from replicate.coding.gmm import Mixture, posteriors
from replicate.coding.scale_groups import scale_groups
from replicate.errors import ReplicateError
from replicate.photos.coders import FisherCoder, flat
from replicate.photos.model import Model
from replicate.photos.pictures import Picture, picture_of
from replicate.photos.recipe import FISHER_METHODS, parts_of


class Explanation(NamedTuple):
    """`score` is `bias`, plus `whole`, from features that have no place, plus the sums of the `maps` (H, W).

    There is a map for each group of zooms, by their names, with the share of each of the picture's `pixels`.
    """

    label: str
    score: float
    bias: float
    whole: float
    maps: dict[str, NDArray]
    pixels: NDArray

    def figure(self) -> Figure:
        """The picture, and each group's map over it: orange speaks for the label, purple against."""
        height, width = self.pixels.shape[:2]
        columns = min(1 + len(self.maps), 4 if height > width else 2)
        rows = -(-(1 + len(self.maps)) // columns)
        figure = Figure((6.4, 0.5 + rows * (0.4 + min(6.4 / columns * height / width, 4))), layout="constrained")
        first, *others = figure.subplots(rows, columns, squeeze=False).ravel()
        first.imshow(self.pixels)
        first.set_title(f"Whole picture {self.whole:+.2f}\nBias {self.bias:+.2f}", size=9)
        reach = max([np.percentile(np.abs(shares), 99) for shares in self.maps.values()], default=0) or 1
        for axes, (name, shares) in zip(others, self.maps.items(), strict=False):
            axes.imshow(Image.fromarray(self.pixels).convert("L"), cmap="gray", vmin=-150, vmax=255)
            axes.imshow(shares, cmap="PuOr_r", vmin=-reach, vmax=reach, alpha=0.65)
            axes.set_title(f"{name}\n{shares.sum():+.2f}", size=9)
        for axes in (first, *others):
            axes.set_axis_off()
        figure.suptitle(
            f"{self.label}: {self.score:+.2f}. Orange speaks for it, purple against.", size=10, parse_math=False
        )
        return figure


def explain(model: Model, image: Any, label: str | None = None) -> Explanation:
    """The score of `label`, or of the predicted class, for an image as `Model.scores` takes it."""
    if label is not None and label not in model.classes:
        raise ReplicateError(f"the model has no class {label!r}: choose from {', '.join(model.classes)}")
    picture = picture_of(image)
    (scores,) = model.scores([picture])
    column = int(scores.argmax()) if label is None else model.classes.index(label)
    parts = parts_of(model.recipe.method, model.boxed)
    placeless = model.vectors([part for part in parts if part not in FISHER_METHODS], picture)
    whole = sum(float(vector @ model.linear[part][0][:, column]) for part, vector in placeless.items())
    maps = {}
    if model.fisher and (coded := [part for part in parts if part in FISHER_METHODS]):
        by_scale = np.sum([_shares(model, model.fisher, part, picture, column) for part in coded], axis=0)
        groups = scale_groups(model.recipe.scales, model.recipe.cuts)
        for group in np.unique(groups):
            zooms = np.array(model.recipe.scales)[groups == group]
            maps[f"Zoom {' to '.join(dict.fromkeys(f'{zoom:g}' for zoom in zooms[[0, -1]]))}"] = by_scale[
                groups == group
            ].sum(axis=0)
    bias = sum(float(model.linear[part][1][column]) for part in parts)
    return Explanation(model.classes[column], float(scores[column]), bias, whole, maps, picture.pixels)


def _shares(model: Model, coder: FisherCoder, part: str, picture: Picture, column: int) -> NDArray:
    """(M, H, W): of one Fisher classifier's score, by scale and pixel."""
    levels, encoder = model.extractor.maps(picture, model.recipe.scales), FisherEncoder(coder.mixture, exact=True)
    groups, count = coder.groups(model.recipe, part, picture)
    factors = [1 / max(len(flat(level)), 1) if part == "fv-equal" else 1 for level in levels]
    sums = np.zeros((count, 2 * coder.mixture.means.size))
    for level, group, factor in zip(levels, groups, factors, strict=True):
        sums[group] += factor * gradient(encoder.statistics(flat(level)), coder.mixture.weights)
    magnitudes = np.abs(sums)
    divisors = np.sqrt(magnitudes * magnitudes.sum(axis=1, keepdims=True) * magnitudes.any(axis=1).sum())
    slopes = np.divide(
        model.linear[part][0][:, column].reshape(count, -1), divisors, np.zeros_like(sums), where=divisors > 0
    )
    height, width = picture.pixels.shape[:2]
    shares = []
    for level, group, factor in zip(levels, groups, factors, strict=True):
        cells = factor * _along(slopes[group], flat(level), coder.mixture).reshape(level.shape[:2])
        shares.append(_spread(height, cells.shape[0]) @ cells @ _spread(width, cells.shape[1]).T)
    return np.array(shares)


def _along(slopes: NDArray, descriptors: NDArray, mixture: Mixture) -> NDArray:
    """(N,): the inner product of slopes (2KD,) with each descriptor's own term of the plain Fisher vector."""
    x, (weights, means, variances) = descriptors.astype(np.float64), mixture
    ones = np.ones((len(weights), 1 + 2 * means.shape[1]))
    u, v = (slopes * gradient(ones, weights)).reshape(2, *means.shape)
    shares = np.zeros(len(x))
    for component, q in enumerate(posteriors(x, mixture).T):
        z = (x - means[component]) / np.sqrt(variances[component])
        shares += q * (z @ u[component] + (z**2 - 1) @ v[component])
    return shares


def _spread(pixels: int, cells: int) -> NDArray:
    """(pixels, cells): each cell's share falls evenly on the pixels under it."""
    edges = np.linspace(0, pixels, cells + 1)
    covered = np.clip(np.arange(pixels + 1)[:, None], edges[:-1], edges[1:])
    return np.diff(covered, axis=0) * cells / pixels
