"""The openly licensed photographs that scikit-image ships, for the pages that need no data set."""

import skimage.data
from PIL import Image

from replicate.datasets.dataset import Box

PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket")


def photograph(name: str, longer_side: int | None = None) -> Image.Image:
    """A photograph by its name in `skimage.data`, in RGB, shrunk to `longer_side` if that is given."""
    image = Image.fromarray(getattr(skimage.data, name)()).convert("RGB")
    if longer_side:
        image.thumbnail((longer_side, longer_side), Image.Resampling.BICUBIC)
    return image


def person() -> tuple[Image.Image, Box]:
    """The astronaut at 256 x 256, with a box around her head and shoulders."""
    return photograph("astronaut", 256), Box(50, 10, 180, 170)
