import functools
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from scipy import ndimage
from skimage import data
from sklearn.datasets import load_digits

from replicate.photos import likeness
from replicate.photos.copies import PREVIEW_SIDE, File, alike, fingerprint, kept_together

CAT = Image.fromarray(data.chelsea())


def fingerprints(pictures):
    previews = [picture.convert("RGB") for picture in pictures]
    for preview in previews:
        preview.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    return [fingerprint(preview) for preview in previews]


def copies_among(pictures, names=None):
    """Each picture that is like an earlier one, after the first of its set."""
    sets = alike(fingerprints(pictures), names or [""] * len(pictures)).tolist()
    return [(sets.index(own), at) for at, own in enumerate(sets) if sets.index(own) != at]


def together(pictures, classes, groups=None):
    files = []
    for at, own in enumerate(fingerprints(pictures)):
        present = np.arange(max(classes) + 1) == classes[at]
        files.append(File(f"{at:03}.jpg", Path(), own, frozenset([groups[at]] if groups else []), present, ~present))
    return kept_together(files)


def saved(picture, quality=60):
    picture.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


@functools.cache
def clouds(seed):
    """A picture with detail of every size, as a photograph has."""
    noise = np.random.default_rng(seed).normal(size=(96, 128))
    field = sum(sigma * ndimage.gaussian_filter(noise, sigma) for sigma in (1.5, 4, 10))
    return Image.fromarray(np.interp(field, (field.min(), field.max()), (0, 255)).astype(np.uint8))


def watermarked(picture):
    marked = picture.copy()
    ImageDraw.Draw(marked).text((280, 240), "example.org", "white", font_size=26)
    return marked


def noisy(picture):
    noise = np.random.default_rng(0).normal(0, 10, (picture.height, picture.width, 3))
    return Image.fromarray(np.clip(np.asarray(picture) + noise, 0, 255).astype(np.uint8))


EDITS = {
    "saved again": lambda picture: saved(picture, 30),
    "shrunk": lambda picture: ImageOps.scale(picture, 0.3),
    "stretched": lambda picture: picture.resize((320, 320)),
    "padded": lambda picture: ImageOps.pad(picture, (320, 320)),
    "brighter": lambda picture: ImageEnhance.Brightness(picture).enhance(1.3),
    "duller": lambda picture: ImageEnhance.Contrast(picture).enhance(0.7),
    "grey": lambda picture: picture.convert("L"),
    "cut on two edges": lambda picture: picture.crop((22, 15, *picture.size)),
    "cut all round": lambda picture: picture.crop((40, 27, picture.width - 40, picture.height - 27)),
    "watermarked": watermarked,
    "blurred": lambda picture: picture.filter(ImageFilter.GaussianBlur(2)),
    "noisy": noisy,
    "mirrored": ImageOps.mirror,
    "upside down": ImageOps.flip,
    "on its side": lambda picture: picture.rotate(90, expand=True),
    "tilted": lambda picture: picture.rotate(12),
    "mirrored and tilted": lambda picture: ImageOps.mirror(picture).rotate(-7),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_is_found_by_its_pixels_whichever_comes_first(edit):
    others, copy = [Image.fromarray(data.coffee()), Image.fromarray(data.astronaut())], saved(EDITS[edit](CAT), 85)
    assert copies_among([CAT, *others, copy]) == [(0, 3)]
    assert copies_among([copy, *others, CAT]) == [(0, 3)]


@pytest.mark.parametrize("piles_a_pose", [40, 4])
def test_copies_are_found_across_blocks_whether_all_piles_are_searched_or_a_fifth(monkeypatch, piles_a_pose):
    monkeypatch.setattr(likeness, "BLOCK", 16)
    monkeypatch.setattr(likeness, "PILE", 2)
    monkeypatch.setattr(likeness, "PILES_A_POSE", piles_a_pose)
    pictures = [clouds(seed) for seed in range(20)]
    assert copies_among(pictures + [each.rotate(10) for each in pictures]) == [(at, at + 20) for at in range(20)]


def test_one_picture_has_no_copies():
    assert copies_among([CAT]) == []


def test_many_copies_give_one_pair_each():
    assert copies_among([Image.new("RGB", (16, 16), "red")] * 500) == [(0, file) for file in range(1, 500)]
    assert copies_among([saved(CAT, quality) for quality in range(40, 70)]) == [(0, file) for file in range(1, 30)]


def test_a_dozen_augmentations_of_a_photograph_are_one_set():
    versions = [clouds(0).rotate(angle, Image.Resampling.BILINEAR) for angle in range(-18, 18, 3)]
    assert copies_among(versions + [clouds(seed) for seed in range(1, 120)]) == [(0, file) for file in range(1, 12)]


def test_blank_and_tiny_pictures_are_copies_only_if_equal():
    sizes = [(1, 1), (1, 128), (128, 2), (90, 90)]
    blanks = [Image.new("L", size, level) for size in sizes for level in (0, 128, 130, 255)]
    assert copies_among([*blanks, blanks[5]]) == [(5, 16)]


def shape(centre, radius, colour="black"):
    picture = Image.new("RGB", (128, 128), "white")
    ImageDraw.Draw(picture).circle(centre, radius, colour)
    return picture


def product(seed):
    picture = Image.new("RGB", (128, 128), "white")
    ImageDraw.Draw(picture).rounded_rectangle((36, 16, 92, 116), 12, "navy")
    picture.paste(clouds(seed).resize((32, 32)), (48, 56))
    return picture


def frame(camera, number):
    """The light changes, and every second frame holds an animal."""
    picture = clouds(1000 + camera).copy()
    if number % 2:
        picture.paste(clouds(number).resize((16 + number, 16 + number)), (6 * number, 40))
    return ImageEnhance.Brightness(picture).enhance(0.7 + 0.02 * number)


def scan(seed, version):
    oval = Image.new("L", (128, 96))
    ImageDraw.Draw(oval).ellipse((14, 8, 114, 88), 255)
    return Image.composite(clouds(seed), Image.new("L", oval.size), oval).rotate(version, Image.Resampling.BICUBIC)


@pytest.mark.parametrize("count", [2, 8, 9, 20])
def test_any_number_of_versions_is_kept_together(count):
    pictures = [scan(seed, version) for seed in range(4) for version in range(count)]
    sets, _ = together(pictures, np.repeat([0, 0, 1, 1], count))
    assert sets == np.arange(4 * count).reshape(4, count).tolist()


def test_each_of_several_cameras_is_kept_whole():
    sets, notes = together([frame(camera, number) for camera in range(4) for number in range(14)], [0, 1] * 28)
    assert sets == np.arange(56).reshape(4, 14).tolist()
    assert "fixed camera, are kept together" in notes[0] and "000.jpg and 001.jpg with 12 more" in notes[0]


def test_a_set_that_is_most_of_a_class_is_what_the_class_looks_like():
    frames = [frame(0, number) for number in range(14)]
    sets, notes = together([*frames, frames[0]], [0, 1] * 7 + [0])
    assert sets == [[0, 14]] and "with 13 more look alike, as a fixed camera's" in notes[0]
    circles = [shape((60 + at % 3 * 4, 64), 24 + 2 * at) for at in range(12)]
    assert together([*circles, clouds(0), clouds(1), saved(clouds(1))], [0] * 12 + [1] * 3)[0] == [[13, 14]]
    dots = [shape((20 + 8 * at, 30 + 5 * at), 2, "silver") for at in range(12)]
    assert together(dots, [0] * 6 + [1] * 6)[0] == []


def test_a_class_of_one_picture_and_its_copy_is_still_one_picture():
    assert together([CAT, saved(CAT), clouds(0), clouds(1)], [0, 0, 1, 1])[0] == [[0, 1]]


def test_the_users_groups_are_final_for_all_but_identical_pictures():
    pictures = [CAT, saved(CAT), CAT, clouds(0), clouds(1)]
    assert together(pictures, [0, 0, 0, 1, 1], "abcde")[0] == [[0, 2]]


def test_notes_stay_short_and_point_out_different_labels():
    classes = [0, 1] * 10
    classes[15] = 0
    copies, at_odds = together([clouds(seed) for seed in range(10)] * 2, classes)[1]
    assert "000.jpg and 010.jpg" in copies and copies.endswith("and 7 more")
    assert at_odds.endswith("check them if they are copies: 005.jpg and 015.jpg")


def test_pictures_that_only_look_alike_are_not_copies():
    digits = [Image.fromarray((15 * each).astype(np.uint8)) for each in load_digits().images[:200]]
    assert len(copies_among(digits)) <= 2
    assert copies_among([shape((64, 64), 40, colour) for colour in ("red", "green", "blue", "black")]) == []


def test_copies_are_still_found_among_pictures_that_look_alike():
    products = [product(seed) for seed in range(12)]
    assert copies_among([*products, saved(products[3]), ImageOps.mirror(products[5])]) == [(3, 12), (5, 13)]


def copies_by_name(stems):
    names = [f"{stem}_jpg.rf.{file:032x}.jpg" for file, stem in enumerate(stems)]
    return copies_among([clouds(file) for file in range(len(names))], names)


def test_an_exports_versions_are_joined_by_name_within_a_folder():
    assert copies_by_name(["a/1", "a/2", "a/3", "b/1"] * 2) == [(0, 4), (1, 5), (2, 6), (3, 7)]


def test_a_stem_that_distinct_photographs_share_joins_nothing():
    assert copies_by_name(["a/1", "a/2", "a/3"] * 2 + ["a/image"] * 6) == [(0, 3), (1, 4), (2, 5)]
    assert copies_by_name(["a/image", "b/image", "c/image"] * 3) == []
