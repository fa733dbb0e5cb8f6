"""MOP's three levels of patches, and the two ways to get their features (Li and Zhou, Figures 1 and 3)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from replicate.features.network import Network
from replicate.features.pyramid import resize, zoomed_size
from replicate.features.spp import Head
from replicate.features.windows import Geometry, Window, patch_grid


@dataclass(frozen=True)
class PatchLayout:
    """An image is warped to `side` x `side` or, with `keep_aspect`, scaled until its shorter side is `side`.

    `shrink` first brings it down to that size, so that a copy whose resolution depends on the class cannot give
    the class away by its blur.
    """

    side: int = 480
    sizes: tuple[int, int] = (256, 128)
    stride: int = 64
    keep_aspect: bool = False
    shrink: int = 0

    def shape(self, height: int, width: int, side: int | None = None) -> tuple[int, int]:
        """The height and width that an image takes."""
        side = side or self.side
        return zoomed_size(height, width, side / min(height, width)) if self.keep_aspect else (side, side)

    def prepare(self, pixels: Tensor) -> Tensor:
        """An image (H, W, 3) at the size on which the patches lie."""
        height, width = pixels.shape[:2]
        if self.shrink:
            pixels = resize(pixels, *self.shape(height, width, self.shrink))
        return resize(pixels, *self.shape(height, width))

    def levels(self, height: int, width: int) -> list[list[Window]]:
        """The windows on a prepared image: the whole of it, the large patches and the small ones."""
        return [[Window(0, 0, width, height)], *(patch_grid(height, width, size, self.stride) for size in self.sizes)]


KHAN_LAYOUT = PatchLayout(side=256, sizes=(128, 64), stride=32)  # Khan et al., section 5.2.1


def patch_by_patch(network: Network, image: Tensor, layout: PatchLayout) -> list[Tensor]:
    """fc7 features (patches, D) for each level of a prepared image, with one network pass a patch."""
    levels = layout.levels(*image.shape[:2])
    features = network.fully_connected((window.of(image) for level in levels for window in level), layer=7)
    return list(features.split([len(level) for level in levels]))


def pool_windows(head: Head, geometry: Geometry, last_map: Tensor, windows: Sequence[Window]) -> Tensor:
    """The head's input (windows, P) for windows in pixels, pooled from the whole image's map (h, w, C)."""
    parts = (geometry.on_map(window, *last_map.shape[:2]).of(last_map) for window in windows)
    return torch.cat([head.pool(part[None].permute(0, 3, 1, 2)) for part in parts])


def from_shared_map(head: Head, geometry: Geometry, last_map: Tensor, levels: list[list[Window]]) -> list[Tensor]:
    """fc7 features (patches, D) for each level, from one pass over the whole image."""
    features = head(pool_windows(head, geometry, last_map, [window for level in levels for window in level]))
    return list(features.split([len(level) for level in levels]))
