"""Cached features from the fully connected layers: of a whole crop, or of MOP's patches by either route."""

from collections.abc import Callable, Sequence
from dataclasses import astuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from replicate.experiments import cache
from replicate.experiments.crops import Crops
from replicate.features.network import Network
from replicate.features.patches import from_shared_map, patch_by_patch
from replicate.features.pyramid import prepare
from replicate.features.sizes import PatchLayout
from replicate.features.spp import Head

# From a sample to its features (patches, D) at each of MOP's levels, which are named "1", "2" and "3".
Levels = Callable[[int], cache.Entry]


def half(tensor: Tensor) -> NDArray:
    """As float16, for the cache."""
    return tensor.clamp(max=torch.finfo(torch.float16).max).half().cpu().numpy()


def named_levels(levels: Sequence[Tensor]) -> cache.Arrays:
    """MOP's three levels as they are cached."""
    return dict(zip("123", map(half, levels), strict=True))


def fc6(network: Network, pixels: Tensor) -> cache.Arrays:
    """fc6 of a crop warped to 224 x 224 (D,): Khan et al.'s FC baseline."""
    return {"fc6": network.fully_connected([pixels], layer=6)[0].cpu().numpy()}


def each_patch(network: Network, pixels: Tensor, layout: PatchLayout) -> cache.Arrays:
    """A crop's three levels, with a pass for each patch."""
    return named_levels(patch_by_patch(network, prepare(pixels, layout), layout))


def last_map(network: Network, pixels: Tensor, layout: PatchLayout) -> cache.Arrays:
    """The last feature map (h, w, C) of a whole prepared crop, which serves every head."""
    return {"map": half(network.last_maps([prepare(pixels, layout)])[0])}


def fc_entry(crops: Crops, sample: int) -> cache.Entry:
    """A sample's `fc6`."""
    return cache.Entry("fc", crops.key(sample), lambda: crops.apply(fc6, sample))


def separate_passes(crops: Crops, layout: PatchLayout) -> Levels:
    """The network runs once a patch, as in Gong et al.'s MOP-CNN."""
    return lambda sample: cache.Entry(
        "patches", (crops.key(sample), astuple(layout)), lambda: crops.apply(each_patch, sample, layout)
    )


def map_entry(crops: Crops, layout: PatchLayout, sample: int) -> cache.Entry:
    """A sample's `last_map`."""
    return cache.Entry("maps", (crops.key(sample), astuple(layout)), lambda: crops.apply(last_map, sample, layout))


def shared_map(crops: Crops, layout: PatchLayout, sample: int) -> Tensor:
    """`map_entry`'s map, on the network's device."""
    return torch.from_numpy(map_entry(crops, layout, sample).get()["map"].astype(np.float32)).to(crops.network.device)


def one_pass(crops: Crops, layout: PatchLayout, head: Head) -> Levels:
    """The convolutions run once an image, and `head` once a window of their map, as in Li and Zhou."""
    weights = cache.digest({name: tensor.cpu().numpy() for name, tensor in head.state_dict().items()})
    geometry = crops.network.backbone.last_geometry

    def compute(sample: int) -> cache.Arrays:
        levels = layout.levels(*layout.shape(*crops.shape(sample)))
        return named_levels(from_shared_map(head, geometry, shared_map(crops, layout, sample), levels))

    return lambda sample: cache.Entry("patches", (crops.key(sample), astuple(layout), weights), lambda: compute(sample))
