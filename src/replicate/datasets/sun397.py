"""SUN397 (Xiao et al., 2010): scenes, in ten overlapping partitions."""

from pathlib import Path

from replicate.datasets.dataset import Counts, Dataset, Sample, one_class_each
from replicate.datasets.lists import read_list
from replicate.errors import ReplicateError

OFFICIAL = Counts(classes=397, train=19_850, test=19_850, splits=10)


def read_sun397(folder: Path) -> Dataset:
    """Read `a/abbey/sun_*.jpg` and so on, with whichever partitions are in `Partitions/`, inside or beside `folder`."""
    partitions = folder / "Partitions" if (folder / "Partitions").is_dir() else folder.parent / "Partitions"
    scenes: dict[Sample, str] = {}
    lists = []
    for number in range(1, OFFICIAL.splits + 1):
        listings = [partitions / f"{side}_{number:02}.txt" for side in ("Training", "Testing")]
        if not any(listing.exists() for listing in listings):
            continue
        train, test = map(read_list, listings)
        lists.append((train, test))
        for listing, names in zip(listings, (train, test), strict=True):
            for name in names:
                # The class is the whole path below the letter: 44 classes end in "indoor".
                scene = "/".join(name.split("/")[1:-1])
                if not scene:
                    raise ReplicateError(f"{listing} has the line {name!r}: each must be like /a/abbey/sun_x.jpg")
                scenes[Sample(name, folder / name)] = scene
    if not lists:
        raise ReplicateError(f"{folder / 'Partitions' / 'Training_01.txt'} is missing: unpack Partitions.zip there")
    return one_class_each("sun397", scenes, lists, OFFICIAL)
