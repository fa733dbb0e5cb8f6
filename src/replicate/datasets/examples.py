"""The openly licensed photographs that scikit-image ships, for the pages that need no data set."""

from pathlib import Path

import numpy as np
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


def example_photographs(folder: str | Path, each: int = 6) -> Path:
    """Fill a new folder with a subfolder for each of three classes: `each` random squares of one photograph."""
    rng = np.random.default_rng(0)
    for label, name in {"cat": "chelsea", "coffee": "coffee", "rocket": "rocket"}.items():
        whole = photograph(name)
        (Path(folder) / label).mkdir(parents=True)
        for number in range(each):
            side = round(whole.height * rng.uniform(0.25, 0.8))
            left, top = (int(rng.integers(length - side)) for length in whole.size)
            whole.crop((left, top, left + side, top + side)).save(Path(folder) / label / f"{number}.jpg", quality=95)
    return Path(folder)
