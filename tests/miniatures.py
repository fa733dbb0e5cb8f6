"""Tiny data sets in the official layouts, cut from scikit-image's photographs."""

import functools

import numpy as np

from replicate.datasets.examples import photograph

ACTIONS = {"drinking": "coffee", "flying_a_kite": "rocket", "waving_hands": "astronaut"}
SCENES = {"b/bakery/indoor": "coffee", "c/casino/indoor": "chelsea", "s/sky": "rocket"}
_photograph = functools.cache(photograph)


def _piece(name, rng, width, height):
    whole = _photograph(name, 200)
    left, top = rng.integers(whole.width - width), rng.integers(whole.height - height)
    return whole.crop((left, top, left + width, top + height))


def annotation(action, xmin, ymin, xmax, ymax):
    box = f"<xmax>{xmax}</xmax><xmin>{xmin}</xmin><ymax>{ymax}</ymax><ymin>{ymin}</ymin>"
    return (
        f"<annotation><object><name>person</name><action>{action}</action><bndbox>{box}</bndbox></object></annotation>"
    )


def write_stanford40(folder):
    """Three training and two test persons a class. The pictures are BMP inside, so that no codec sways a score."""
    rng = np.random.default_rng(0)
    for name in ("JPEGImages", "XMLAnnotations", "ImageSplits"):
        (folder / name).mkdir(parents=True)
    lists = {"train": [], "test": []}
    for action, source in ACTIONS.items():
        for number in range(1, 6):
            stem = f"{action}_{number:03}"
            _piece(source, rng, 80, 64).save(folder / "JPEGImages" / f"{stem}.jpg", "BMP")
            box = (11, 9, 10 + int(rng.integers(24, 66)), 8 + int(rng.integers(24, 52)))
            (folder / "XMLAnnotations" / f"{stem}.xml").write_text(annotation(action, *box))
            lists["train" if number <= 3 else "test"].append(f"{stem}.jpg")
    for side, names in lists.items():
        (folder / "ImageSplits" / f"{side}.txt").write_bytes("\r\n".join([*names, ""]).encode())


def write_sun397(folder):
    """Two partitions, in which some test images of one are training images of the other."""
    rng = np.random.default_rng(1)
    for scene, source in SCENES.items():
        (folder / scene).mkdir(parents=True)
        for number in range(5):
            _piece(source, rng, 120, 90).save(folder / scene / f"sun_{number}.jpg", "BMP")
    (folder / "Partitions").mkdir()
    lists = {"Training_01": (0, 1, 2), "Testing_01": (3, 4), "Training_02": (2, 3, 4), "Testing_02": (0, 1)}
    for name, numbers in lists.items():
        lines = [f"/{scene}/sun_{number}.jpg\n" for scene in SCENES for number in numbers]
        (folder / "Partitions" / f"{name}.txt").write_text("".join(lines))
