"""Crops and zooms (Khan et al., section 5.1). Images are float tensors (H, W, 3) from 0 to 255."""

import math

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate

from replicate.datasets.dataset import Box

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


def crop(image: Image.Image, box: Box | None = None, growth: float = GROWTH) -> Tensor:
    """The grown box, or the whole image, at its native size."""
    part = image if box is None else image.crop(grow(box, image.size, growth))
    return torch.from_numpy(np.array(part.convert("RGB"), np.float32))


def resize(pixels: Tensor, height: int, width: int) -> Tensor:
    """Bicubic and antialiased."""
    resized = interpolate(pixels.permute(2, 0, 1)[None], (height, width), mode="bicubic", antialias=True)
    return resized[0].permute(1, 2, 0).clamp(0, 255)


def zoomed_size(height: int, width: int, scale: float) -> tuple[int, int]:
    """Height and width after a zoom, at least one pixel each."""
    return max(1, round(height * scale)), max(1, round(width * scale))


def zoom(pixels: Tensor, scale: float) -> Tensor:
    """One level of the pyramid. A small scale shows the network large structures."""
    return resize(pixels, *zoomed_size(pixels.shape[0], pixels.shape[1], scale))
