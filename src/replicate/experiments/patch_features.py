"""Cached features from the fully connected layers: of a whole crop, or of MOP's patches by either route."""

from collections.abc import Callable, Sequence
from dataclasses import astuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from replicate.experiments import cache
from replicate.experiments.crops import Crops
from replicate.features.patches import PatchLayout, from_shared_map, patch_by_patch
from replicate.features.spp import Head

# From a sample to its features (patches, D) at each of MOP's three levels.
Levels = Callable[[int], list[NDArray]]


def fc_feature(crops: Crops, sample: int) -> NDArray:
    """fc6 of the crop warped to 224 x 224 (D,): Khan et al.'s FC baseline."""

    def compute() -> cache.Arrays:
        return {"fc6": crops.network.fully_connected([crops.pixels(sample)], layer=6)[0].cpu().numpy()}

    return cache.cached("fc", crops.key(sample), compute)["fc6"]


def _half(tensor: Tensor) -> NDArray:
    # Activations after a ReLU are mostly zero: as compressed float16, full SUN397 fits on a laptop's disk.
    return tensor.clamp(max=torch.finfo(torch.float16).max).half().cpu().numpy()


def _cached_levels(key: object, compute: Callable[[], Sequence[Tensor]]) -> list[NDArray]:
    entry = cache.cached("patches", key, lambda: dict(zip("123", map(_half, compute()), strict=True)), compress=True)
    return [entry[level] for level in "123"]


def separate_passes(crops: Crops, layout: PatchLayout) -> Levels:
    """The network runs once a patch, as in Gong et al.'s MOP-CNN."""
    return lambda sample: _cached_levels(
        (crops.key(sample), astuple(layout)),
        lambda: patch_by_patch(crops.network, layout.prepare(crops.pixels(sample)), layout),
    )


def shared_map(crops: Crops, layout: PatchLayout, sample: int) -> Tensor:
    """The last feature map (h, w, C) of the whole prepared image, which serves every head."""

    def compute() -> cache.Arrays:
        return {"map": _half(crops.network.last_maps([layout.prepare(crops.pixels(sample))])[0])}

    entry = cache.cached("maps", (crops.key(sample), astuple(layout)), compute, compress=True)
    return torch.from_numpy(entry["map"].astype(np.float32)).to(crops.network.device)


def one_pass(crops: Crops, layout: PatchLayout, head: Head) -> Levels:
    """The convolutions run once an image, and `head` once a window of their map, as in Li and Zhou."""
    weights = cache.digest({name: tensor.cpu().numpy() for name, tensor in head.state_dict().items()})
    geometry = crops.network.backbone.last_geometry

    def compute(sample: int) -> list[Tensor]:
        levels = layout.levels(*layout.shape(*crops.shape(sample)))
        return from_shared_map(head, geometry, shared_map(crops, layout, sample), levels)

    return lambda sample: _cached_levels((crops.key(sample), astuple(layout), weights), lambda: compute(sample))
