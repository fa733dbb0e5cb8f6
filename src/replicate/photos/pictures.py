"""From a photograph as people have it, to the small upright crop that the network sees."""

import io
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from replicate.datasets.dataset import Box
from replicate.datasets.images import as_rgb
from replicate.errors import ReplicateError
from replicate.experiments.cache import digest
from replicate.features.pyramid import crop
from replicate.features.sizes import fitting_zoom

MAX_PIXELS = 80_000_000
LONGER_SIDE = 500  # as in the papers' data sets, so that a zoom means the same here
OVERSHOOT = 0.01  # of a side: labelling tools let a box stray a little past the edge
FORMATS = ("JPEG", "PNG", "HEIF", "AVIF", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000")

pillow_heif.register_heif_opener()
Image.init()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # our own limit is lower


class NotAnImageError(ReplicateError):
    """A file in no format that we read."""


class TooLargeError(ReplicateError):
    """An image past `MAX_PIXELS`."""


class Picture(NamedTuple):
    """The grown box (H, W, 3) in 8 bits, cut as if the photograph's longer side were `LONGER_SIDE`.

    `box_size` is at that size too. `name` hashes the pixels, and `photograph` those of the whole photograph.
    """

    pixels: NDArray
    box_size: tuple[float, float]
    boxed: bool
    name: str
    photograph: str


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """By its content, whatever its extension. Only the header has been read, and its size has passed."""
    too_large = TooLargeError(f"{path} has more than {MAX_PIXELS:,} pixels: shrink it")
    try:
        with Image.open(path, formats=[name for name in FORMATS if name in Image.OPEN]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        raise NotAnImageError(f"{path} is not an image that can be read: replace or remove it") from error
    except ReplicateError:
        raise
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise ReplicateError(f"cannot read {path} ({cause}): replace or remove it") from error


def check_size(path: Path) -> None:
    """Refuse an image past the limit from its header, before any other is decoded. Other faults can wait."""
    try:
        with opened(path):
            pass
    except TooLargeError:
        raise
    except ReplicateError:
        pass


def _upright(image: Image.Image) -> Image.Image:
    """As a viewer shows it: turned by the camera's tag, and in sRGB."""
    image = ImageOps.exif_transpose(image)
    if image.mode in ("RGB", "RGBA", "CMYK") and (embedded := image.info.get("icc_profile")):
        try:
            profile, mode = ImageCms.ImageCmsProfile(io.BytesIO(embedded)), "RGBA" if image.mode == "RGBA" else "RGB"
            if "sRGB" not in ImageCms.getProfileDescription(profile):
                image = (
                    ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode=mode) or image
                )
        except (OSError, ImageCms.PyCMSError):
            pass  # viewers ignore a broken profile too
    return as_rgb(image)


def _from_array(array: NDArray) -> Image.Image:
    array = array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise ReplicateError(f"an image array must be (H, W), (H, W, 3) or (H, W, 4), not {array.shape}")
    top = 1 if array.dtype.kind in "fb" else 65535 if array.dtype == np.uint16 else 255
    if array.dtype.kind not in "fbiu" or not (array.min() >= 0 and array.max() <= top):
        raise ReplicateError(f"an image array of {array.dtype} must run from 0 to {top}: rescale it")
    return Image.fromarray(array if array.dtype == np.uint8 else np.rint(array * (255 / top)).astype(np.uint8))


def open_photograph(source: Any) -> Image.Image:
    """Upright 8-bit RGB, from a path, a PIL image or an array."""
    if isinstance(source, str | os.PathLike):
        with opened(Path(source)) as image:
            return _upright(image)
    if not isinstance(source, Image.Image | np.ndarray):
        raise ReplicateError(f"an image must be a path, a PIL image or an array, not {type(source).__name__}")
    if math.prod(source.size if isinstance(source, Image.Image) else source.shape[:2]) > MAX_PIXELS:
        raise ReplicateError(f"an image has more than {MAX_PIXELS:,} pixels: shrink it")
    return _upright(source if isinstance(source, Image.Image) else _from_array(source))


def cut(image: Image.Image, boxes: list[Box | None]) -> list[Picture]:
    """One picture for each box (left, top, right, bottom) in an upright photograph. None is the whole of it."""
    whole = crop(image, longer_side=LONGER_SIDE).byte().numpy()
    photograph = digest(whole)
    zoom, (width, height), pictures = fitting_zoom(image.size, LONGER_SIDE), image.size, []
    for box in boxes:
        if box and not _inside(box, width, height):
            edges = ", ".join(f"{edge:g}" for edge in box)
            raise ReplicateError(
                f"the box {edges} does not lie inside the upright picture's {width} x {height} pixels: give its left, "
                "top, right and bottom in pixels"
            )
        pixels = crop(image, box, longer_side=LONGER_SIDE).byte().numpy() if box else whole
        across, down = box.size if box else image.size
        pictures.append(Picture(pixels, (zoom * across, zoom * down), bool(box), digest(pixels), photograph))
    return pictures


def _inside(box: Box, width: int, height: int) -> bool:
    spans = ((box.left, box.right, width), (box.top, box.bottom, height))
    return max(box) > 1 and all(  # a box within the first pixel is in fractions of the picture
        -OVERSHOOT * side - 1 <= start < min(end, side) and 0 < end <= (1 + OVERSHOOT) * side + 1
        for start, end, side in spans
    )


def picture_of(item: Any) -> Picture:
    """From an image as `open_photograph` takes it, or a pair of one and its box."""
    if isinstance(item, Picture):
        return item
    paired = isinstance(item, tuple | list) or (isinstance(item, np.ndarray) and item.dtype == object)
    try:
        source, edges = item if paired else (item, None)
        box = None if edges is None else Box(*map(float, edges))
    except (TypeError, ValueError) as error:
        raise ReplicateError("give an image, or a pair of an image and its (left, top, right, bottom)") from error
    return cut(open_photograph(source), [box])[0]
