"""The sizes of crops, zooms and patches (Khan et al., section 5.1; Li and Zhou, Figure 1). No pixels, so no torch."""

import math
from dataclasses import dataclass

from replicate.datasets.dataset import Box
from replicate.features.windows import Window, patch_grid

PAPER_SCALES = tuple(round(0.5 + 0.1 * n, 1) for n in range(21))
GROWTH = 1.5


def grow(box: Box, image_size: tuple[int, int], growth: float = GROWTH) -> tuple[int, int, int, int]:
    """The box at `growth` times its width and height about its centre, out to whole pixels, clipped to the image."""
    x, y = ((growth - 1) / 2 * side for side in box.size)
    return (
        max(0, math.floor(box.left - x)),
        max(0, math.floor(box.top - y)),
        min(image_size[0], math.ceil(box.right + x)),
        min(image_size[1], math.ceil(box.bottom + y)),
    )


def zoomed_size(height: int, width: int, scale: float) -> tuple[int, int]:
    """Height and width after a zoom, at least one pixel each."""
    return max(1, round(height * scale)), max(1, round(width * scale))


def fitting_zoom(image_size: tuple[int, int], longer_side: int | None) -> float:
    """The zoom that gives an image this longer side. None leaves it as it is."""
    return longer_side / max(image_size) if longer_side else 1.0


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

    def levels(self, height: int, width: int) -> list[list[Window]]:
        """The windows on a prepared image: the whole of it, the large patches and the small ones."""
        return [[Window(0, 0, width, height)], *(patch_grid(height, width, size, self.stride) for size in self.sizes)]


KHAN_LAYOUT = PatchLayout(side=256, sizes=(128, 64), stride=32)  # Khan et al., section 5.2.1
