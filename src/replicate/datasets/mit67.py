"""MIT Indoor 67 (Quattoni and Torralba, 2009): scenes, with no boxes."""

from pathlib import Path

from replicate.datasets.dataset import Counts, Dataset, Sample, one_class_each
from replicate.datasets.lists import read_list
from replicate.errors import ReplicateError

OFFICIAL = Counts(classes=67, train=5360, test=1340)


def read_mit67(folder: Path) -> Dataset:
    """Read `Images/CLASS/NAME`, which may lie under `indoorCVPR_09/`, with `TrainImages.txt` and `TestImages.txt`."""
    images = folder / "Images" if (folder / "Images").is_dir() else folder / "indoorCVPR_09" / "Images"
    scenes: dict[Sample, str] = {}
    lists = []
    for listing in (folder / "TrainImages.txt", folder / "TestImages.txt"):
        lists.append(read_list(listing))
        for name in lists[-1]:
            if name.count("/") != 1:
                raise ReplicateError(f"{listing} has the line {name!r}: each must be like kitchen/int474.jpg")
            scenes[Sample(name, images / name)] = name.partition("/")[0]  # file names repeat across classes
    return one_class_each("mit67", scenes, [(lists[0], lists[1])], OFFICIAL)
