"""What can be asked of the network for a sample. Each kind is one array, and says how it is computed and its size."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from replicate.coding.scale_coding import small_enough, zoom_statistics
from replicate.coding.vocabulary import FittedVocabulary
from replicate.features.architectures import ARCHITECTURES
from replicate.features.backbones import Backbone
from replicate.features.network import Network
from replicate.features.patches import from_shared_map, level_by_level, patch_by_patch
from replicate.features.pyramid import prepare, resize
from replicate.features.sizes import INPUT_SIDE, PatchLayout, Shape, View
from replicate.features.spp import Head
from replicate.features.windows import Geometry, split_quadrants

DEFLATED_BYTES = 0.85  # for one float16 activation after a ReLU, as measured on VGG-16's patches and maps


def half(tensor: Tensor) -> NDArray:
    """As float16, for the cache."""
    return tensor.clamp(max=float(np.finfo(np.float16).max)).half().cpu().numpy()


@dataclass(frozen=True)
class Feature:
    """One cache entry for each sample, in the folder `kind`. Beside the crop and the network, its fields decide it."""

    kind: ClassVar[str]
    view: View

    @cached_property
    def name(self) -> str:
        """Its part of a cache key."""
        return repr(self)

    def inputs(self, crop: Shape) -> list[Shape]:
        """The sizes of the images that it puts through the network."""
        raise NotImplementedError

    def disk(self, backbone: Backbone, crop: Shape) -> float:
        """About how many bytes its entry takes."""
        raise NotImplementedError

    def compute(self, network: Network, pixels: Tensor) -> NDArray:
        """From the crop (H, W, 3)."""
        raise NotImplementedError


@dataclass(frozen=True)
class Pooled(Feature):
    """fc6, or the network's own summary (D,): Khan et al.'s FC baseline."""

    kind = "fc"

    def inputs(self, crop: Shape) -> list[Shape]:
        return [self.view.shape(*crop)]

    def disk(self, backbone: Backbone, crop: Shape) -> float:
        return 4 * backbone.feature_width

    def compute(self, network: Network, pixels: Tensor) -> NDArray:
        # A very thin crop is widened to what the network can take.
        smallest = network.backbone.last_shape.smallest_side
        height, width = (max(side, smallest) for side in self.view.shape(*pixels.shape[:2]))
        return network.pooled([resize(pixels, height, width)], layer=6)[0].cpu().numpy()


@dataclass(frozen=True)
class OfMaps(Feature):
    """Follows from the descriptor maps at some zooms. Features that need the same map share its pass."""

    zooms: tuple[float, ...]
    before_relu: bool

    @cached_property
    def maps(self) -> list["Descriptors"]:
        """The maps that it follows from."""
        return [Descriptors(self.view, (zoom,), self.before_relu) for zoom in self.zooms]

    def inputs(self, crop: Shape) -> list[Shape]:
        return [self.view.shape(*crop, zoom) for zoom in self.zooms]

    def of_maps(self, maps: list[Tensor], geometry: Geometry, crop: Shape) -> NDArray:
        """From a map (h, w, C) for each of its zooms."""
        raise NotImplementedError


@dataclass(frozen=True)
class Descriptors(OfMaps):
    """The map (h, w, C) itself at one zoom, in float16."""

    kind = "descriptors"

    def disk(self, backbone: Backbone, crop: Shape) -> float:
        after_relu = backbone.name in ARCHITECTURES and not backbone.transformer and not self.before_relu
        bytes_each = DEFLATED_BYTES if after_relu else 2
        return bytes_each * backbone.descriptor_count(*self.inputs(crop)[0]) * backbone.channels

    def of_maps(self, maps: list[Tensor], geometry: Geometry, crop: Shape) -> NDArray:
        return half(maps[0])


@dataclass(frozen=True)
class Draw(OfMaps):
    """Some `rows` (N, C) of the descriptors at one zoom, on which a vocabulary is fitted."""

    kind = "draws"
    rows: tuple[int, ...]

    def disk(self, backbone: Backbone, crop: Shape) -> float:
        return 4 * len(self.rows) * backbone.channels

    def of_maps(self, maps: list[Tensor], geometry: Geometry, crop: Shape) -> NDArray:
        return maps[0].flatten(0, 1).cpu().numpy()[list(self.rows)]


@dataclass(frozen=True)
class Statistics(OfMaps):
    """The Fisher statistics (1, K, 1 + 2D) of the descriptors at one zoom (Khan et al., section 4)."""

    kind = "statistics"
    set_count: ClassVar[int] = 1
    vocabulary: FittedVocabulary

    def disk(self, backbone: Backbone, crop: Shape) -> float:
        components, dimensions = self.vocabulary.mixture.means.shape
        return 4 * self.set_count * components * (1 + 2 * dimensions)

    def sets(self, maps: list[NDArray], geometry: Geometry, crop: Shape) -> list[NDArray]:
        """The sets of descriptors (N, C) that are each summed by themselves."""
        return [_rows(level) for level in maps]

    def of_maps(self, maps: list[Tensor], geometry: Geometry, crop: Shape) -> NDArray:
        sets = self.sets([level.numpy() for level in maps], geometry, crop)
        return zoom_statistics(map(self.vocabulary.reduced, sets), self.vocabulary.mixture).astype(np.float32)


@dataclass(frozen=True)
class QuadrantStatistics(Statistics):
    """Those (4, K, 1 + 2D) of each quarter of the crop, over all its zooms that are not past `largest`."""

    set_count = 4
    largest: int | None = None

    def sets(self, maps: list[NDArray], geometry: Geometry, crop: Shape) -> list[NDArray]:
        shapes = self.inputs(crop)
        by_zoom = [split_quadrants(level, geometry, *shape) for level, shape in zip(maps, shapes, strict=True)]
        if self.largest:
            by_zoom = list(compress(by_zoom, small_enough(np.prod(shapes, axis=1), self.largest)))
        return [np.concatenate(list(map(_rows, quarter))) for quarter in zip(*by_zoom, strict=True)]


def _rows(level: NDArray) -> NDArray:
    return level.reshape(-1, level.shape[2])


@dataclass(frozen=True)
class Patches(Feature):
    """The features (patches, D) of MOP's three levels in turn, with a pass for each, as in Gong et al.'s MOP-CNN."""

    kind = "patches"
    layout: PatchLayout

    def counts(self, crop: Shape) -> list[int]:
        """How many patches each level has."""
        return [len(level) for level in self.layout.levels(*self.layout.shape(*crop))]

    def inputs(self, crop: Shape) -> list[Shape]:
        return [(INPUT_SIDE, INPUT_SIDE)] * sum(self.counts(crop))

    def disk(self, backbone: Backbone, crop: Shape) -> float:
        return DEFLATED_BYTES * sum(self.counts(crop)) * backbone.feature_width

    def compute(self, network: Network, pixels: Tensor) -> NDArray:
        return half(torch.cat(patch_by_patch(network, prepare(pixels, self.layout), self.layout)))


@dataclass(frozen=True)
class LevelPatches(Patches):
    """The same features with one pass for each level, at the resolution that a pass for each patch gives it."""

    def inputs(self, crop: Shape) -> list[Shape]:
        return self.layout.enlarged_shapes(*self.layout.shape(*crop))

    def compute(self, network: Network, pixels: Tensor) -> NDArray:
        return half(torch.cat(level_by_level(network, prepare(pixels, self.layout), self.layout)))


@dataclass(frozen=True)
class SharedMap(Feature):
    """The last feature map (h, w, C) of a whole prepared crop, which serves every head."""

    kind = "maps"
    layout: PatchLayout

    def inputs(self, crop: Shape) -> list[Shape]:
        return [self.layout.shape(*crop)]

    def disk(self, backbone: Backbone, crop: Shape) -> float:
        height, width = self.layout.shape(*crop)
        cells = height * width / backbone.last_geometry.stride**2
        return DEFLATED_BYTES / 3 * cells * backbone.last_shape.channels  # maps are sparser than fc7

    def compute(self, network: Network, pixels: Tensor) -> NDArray:
        return half(network.last_maps([prepare(pixels, self.layout)])[0])


@dataclass(frozen=True)
class SharedPatches(Patches):
    """The same features from a `SharedMap`, with the head run once a window, as in Li and Zhou.

    It needs no pixels, and never goes to a cluster. `head` None is the network's own; `head_digest` names another.
    """

    head: Head | None = field(default=None, compare=False, repr=False)
    head_digest: str = ""

    @cached_property
    def source(self) -> SharedMap:
        """The map that it follows from."""
        return SharedMap(self.view, self.layout)

    def inputs(self, crop: Shape) -> list[Shape]:
        return []

    def of_source(self, network: Network, source: NDArray, crop: Shape) -> NDArray:
        """From the array of its `source`."""
        levels, geometry = self.layout.levels(*self.layout.shape(*crop)), network.backbone.last_geometry
        last_map = torch.from_numpy(source).float().to(network.device)
        return half(torch.cat(from_shared_map(self.head or network.head, geometry, last_map, levels)))
