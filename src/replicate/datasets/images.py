"""Opening images, and checking them before the long work starts."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from replicate.datasets.dataset import Box, Sample
from replicate.errors import ReplicateError
from replicate.storage import cache_root, replacing


class Region(NamedTuple):
    """A sample whose image is known to decode: its file, the SHA-256 of its content, its size and its box."""

    image: Path
    digest: str
    image_size: tuple[int, int]
    box: Box

    def check_unchanged(self, content: bytes) -> None:
        """Features of a file that was replaced during a run would be cached under the old one's name."""
        if hashlib.sha256(content).hexdigest() != self.digest:
            raise ReplicateError(f"{self.image} has changed since this run started: run it again")


@contextmanager
def _opened(path: Path, content: bytes | None = None) -> Iterator[Image.Image]:
    try:
        with Image.open(path if content is None else io.BytesIO(content)) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ReplicateError(f"cannot read the image {path} ({error}): replace it with a good copy") from error


def open_image(path: Path, content: bytes | None = None) -> Image.Image:
    """8-bit RGB, in the orientation as stored, to which the data sets' boxes refer. The extension plays no part."""
    with _opened(path, content) as image:
        return as_rgb(image)


def as_rgb(image: Image.Image) -> Image.Image:
    """In 8 bits, and on white where it is transparent."""
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        values = np.nan_to_num(np.asarray(image, np.float32))
        top = 65536 if image.mode != "F" or values.max() > 255 else 256 if values.max() > 1 else 1
        return Image.fromarray(np.clip(values * (256 / top), 0, 255).astype(np.uint8)).convert("RGB")
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    return image.convert("RGB")


def save_generated(picture: Image.Image) -> Path:
    """Keep a picture that we made in the cache, losslessly, so that it can be a sample like any other."""
    name = hashlib.sha256(f"{picture.size}".encode() + picture.tobytes()).hexdigest()[:32]
    path = cache_root() / "generated" / f"{name}.png"
    with replacing(path) as partial:
        picture.save(partial, compress_level=1)
    return path


def check_sample(sample: Sample) -> Region:
    """Decode and hash the image, and see that the box meets it. With no box, the whole image is the box."""
    with _opened(sample.image) as image:
        width, height = image.size
        image.draft(None, (1, 1))  # a JPEG is read to its end, but at an eighth of its size
        image.load()
        digest = hashlib.sha256(sample.image.read_bytes()).hexdigest()
    box = sample.box or Box(0, 0, width, height)
    if box.left >= width or box.top >= height or box.right <= 0 or box.bottom <= 0:
        raise ReplicateError(
            f"the box of {sample.image} lies outside its {width} x {height} pixels: correct its annotation"
        )
    return Region(sample.image, digest, (width, height), Box(*map(float, box)))
