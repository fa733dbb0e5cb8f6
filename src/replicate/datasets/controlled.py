"""A generated task in which only scale tells the classes apart, from the CC0 textures that scikit-image ships."""

from typing import Literal

import numpy as np
import skimage.data
from PIL import Image

from replicate.datasets.dataset import Box, Dataset, Sample, one_class_each
from replicate.datasets.images import save_generated

TEXTURES = ("brick", "grass", "gravel")
GRAINS = {"fine": 0.7, "medium": 1.0, "coarse": 1.4}
BOX_SIDES = (44, 124)  # drawn evenly in the logarithm
MEAN_SIDE = 74


def controlled_task(reference: Literal["image", "box"], train: int = 12, test: int = 24, seed: int = 0) -> Dataset:
    """Squares of brick, grass or gravel, whose class is the size of the grain: fine, medium or coarse.

    With `reference` "image" the grain is measured in pixels; with "box", as a share of the box. Texture, place,
    orientation and the size of the box say nothing about the class. `train` and `test` count pictures a class,
    and they are cut from different halves of each photograph.
    """
    rng = np.random.default_rng(seed)
    grains: dict[Sample, str] = {}
    ids: tuple[list[str], list[str]] = ([], [])
    for half, count in enumerate((train, test)):
        sources = [np.hsplit(getattr(skimage.data, name)(), 2)[half] for name in TEXTURES]
        for number in range(count):
            for grain, magnification in GRAINS.items():
                side = round(np.exp(rng.uniform(*np.log(BOX_SIDES))))
                zoom = magnification * (side / MEAN_SIDE if reference == "box" else 1)
                size = round(1.5 * side)
                source = np.rot90(sources[number % len(sources)], rng.integers(4))
                left, top = (rng.uniform(0, length - min(size / zoom, 256)) for length in source.shape[::-1])
                tiled = Image.fromarray(np.pad(source, ((0, 256), (0, 256)), mode="symmetric"))
                region = (left, top, left + size / zoom, top + size / zoom)
                picture = tiled.resize((size, size), Image.Resampling.BICUBIC, region)
                box = Box(side / 4, side / 4, 1.25 * side, 1.25 * side)
                sample = Sample(f"{grain}-{('train', 'test')[half]}-{number}", save_generated(picture), box)
                grains[sample] = grain
                ids[half].append(sample.id)
    return one_class_each(f"controlled-{reference}", grains, [ids], official=None)
