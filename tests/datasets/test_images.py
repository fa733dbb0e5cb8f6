import numpy as np
import pytest
from PIL import Image

from replicate.datasets.images import open_image

GREY = np.arange(0, 256, 4, dtype=np.uint8).reshape(8, 8)


@pytest.mark.parametrize(
    ("image", "kind"),
    [
        (Image.fromarray(GREY), "PNG"),
        (Image.fromarray(GREY).convert("P"), "GIF"),
        (Image.fromarray(GREY).convert("RGB"), "BMP"),
        (Image.fromarray(GREY).convert("RGBA"), "PNG"),
        (Image.fromarray(GREY).convert("CMYK"), "TIFF"),
        (Image.fromarray(GREY.astype(np.uint16) * 257), "PNG"),
    ],
)
def test_any_format_under_a_jpg_name_gives_the_same_pixels(tmp_path, image, kind):
    image.save(tmp_path / "sun.jpg", kind)
    np.testing.assert_array_equal(open_image(tmp_path / "sun.jpg"), np.dstack([GREY] * 3))


def test_transparency_is_white(tmp_path):
    Image.new("RGBA", (2, 2), (9, 9, 9, 0)).save(tmp_path / "clear.png")
    assert open_image(tmp_path / "clear.png").getpixel((0, 0)) == (255, 255, 255)
