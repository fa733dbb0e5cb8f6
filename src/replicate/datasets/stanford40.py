"""Stanford 40 Actions (Yao et al., 2011): one person and one action an image."""

from pathlib import Path

from replicate.datasets.annotations import box_of, damaged, read_objects
from replicate.datasets.dataset import Box, Counts, Dataset, Sample, one_class_each
from replicate.datasets.lists import read_list

OFFICIAL = Counts(classes=40, train=4000, test=5532)


def read_stanford40(folder: Path) -> Dataset:
    """Read `JPEGImages/`, `XMLAnnotations/` and `ImageSplits/{train,test}.txt`."""
    actions: dict[Sample, str] = {}
    train: list[str] = []
    test: list[str] = []
    for side, ids in (("train", train), ("test", test)):
        for name in read_list(folder / "ImageSplits" / f"{side}.txt"):
            image = folder / "JPEGImages" / name
            action, box = _read_annotation(folder / "XMLAnnotations" / f"{image.stem}.xml")
            actions[Sample(image.stem, image, box)] = action
            ids.append(image.stem)
    return one_class_each("stanford40", actions, [(train, test)], OFFICIAL)


def _read_annotation(path: Path) -> tuple[str, Box]:
    persons = read_objects(path)
    if len(persons) != 1:
        raise damaged(path, f"has {len(persons)} objects, not one")
    action = "_".join(persons[0].findtext("action", "").lower().split())
    if not action:
        raise damaged(path, "names no action")
    return action, box_of(persons[0], path)
