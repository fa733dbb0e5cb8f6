"""Stanford 40 Actions (Yao et al., 2011): one person and one action an image."""

import math
from pathlib import Path
from xml.etree import ElementTree

from replicate.datasets.dataset import Box, Counts, Dataset, Sample, one_class_each
from replicate.datasets.lists import listed_image, read_list
from replicate.errors import ReplicateError

OFFICIAL = Counts(classes=40, train=4000, test=5532)


def read_stanford40(folder: Path) -> Dataset:
    """Read `JPEGImages/`, `XMLAnnotations/` and `ImageSplits/{train,test}.txt`."""
    actions: dict[Sample, str] = {}
    train: list[str] = []
    test: list[str] = []
    for side, ids in (("train", train), ("test", test)):
        listing = folder / "ImageSplits" / f"{side}.txt"
        for name in read_list(listing):
            image = listed_image(folder / "JPEGImages", name, listing)
            action, box = _read_annotation(folder / "XMLAnnotations" / f"{image.stem}.xml")
            actions[Sample(image.stem, image, box)] = action
            ids.append(image.stem)
    return one_class_each("stanford40", actions, [(train, test)], OFFICIAL)


def _read_annotation(path: Path) -> tuple[str, Box]:
    def bad(cause: str) -> ReplicateError:
        return ReplicateError(f"{path} {cause}: restore it from Stanford40_XMLAnnotations.zip")

    try:
        persons = ElementTree.parse(path).findall("object")
    except OSError as error:
        raise bad(f"cannot be read ({error.strerror})") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise bad(f"is not valid XML ({error})") from error
    if len(persons) != 1:
        raise bad(f"has {len(persons)} objects, not one")
    action = "_".join(persons[0].findtext("action", "").lower().split())
    if not action:
        raise bad("names no action")
    try:
        xmin, ymin, xmax, ymax = (
            float(persons[0].findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax")
        )
    except ValueError as error:
        raise bad("lacks a number for xmin, ymin, xmax or ymax") from error
    if not (math.isfinite(xmin + ymin + xmax + ymax) and xmin <= xmax and ymin <= ymax):
        raise bad(f"has an empty box, x {xmin:g} to {xmax:g} and y {ymin:g} to {ymax:g}")
    return action, Box(xmin - 1, ymin - 1, xmax, ymax)  # the file counts from 1 and includes both ends
