"""One reader a data set, each giving the same `Dataset`."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from replicate.datasets.actions import read_voc, read_willow
from replicate.datasets.dataset import Dataset
from replicate.datasets.hat27 import read_hat27
from replicate.datasets.mit67 import read_mit67
from replicate.datasets.stanford40 import read_stanford40
from replicate.datasets.sun397 import read_sun397
from replicate.errors import ReplicateError

# The folder under the data root, and the reader that takes it.
READERS: dict[str, tuple[str, Callable[[Path], Dataset]]] = {
    "willow": ("willowactions", read_willow),
    "voc2010": ("VOCdevkit/VOC2010", partial(read_voc, "voc2010")),
    "voc2012": ("VOCdevkit/VOC2012", partial(read_voc, "voc2012")),
    "stanford40": ("Stanford40", read_stanford40),
    "hat27": ("hatdb", read_hat27),
    "mit67": ("Indoor67", read_mit67),
    "sun397": ("SUN397", read_sun397),
}


def data_root(data: str | Path | None = None) -> Path | None:
    """The given folder, or else `REPLICATE_DATA`, or None if neither is set."""
    given = data or os.environ.get("REPLICATE_DATA")
    if not given:
        return None
    root = Path(given).expanduser()
    if not root.is_dir():
        raise ReplicateError(f"{root} is not a folder: give the folder that holds the data sets")
    return root


def folder_of(name: str) -> str:
    """Where a data set lies under the data root."""
    if name not in READERS:
        raise ReplicateError(f"unknown data set {name!r}: choose from {', '.join(READERS)}")
    return READERS[name][0]


def read_dataset(name: str, data: str | Path | None = None, need_images: bool = True) -> Dataset:
    """Read data set `name` from under the data root. Skipping a missing image would change the protocol."""
    folder, root = folder_of(name), data_root(data)
    if root is None:
        raise ReplicateError(f"no data root: give the folder that holds {folder}/ as --data or in REPLICATE_DATA")
    if not (root / folder).is_dir():
        raise ReplicateError(f"{root / folder} is missing: unpack the data set there, or give another data root")
    dataset = READERS[name][1](root / folder)
    if need_images and (absent := next((s.image for s in dataset.samples if not s.image.is_file()), None)):
        raise ReplicateError(f"{absent} is missing, but the lists name it: restore the image or correct the list")
    return dataset


def find_dataset(name: str, data: str | Path | None = None) -> Dataset | None:
    """As `read_dataset`, but None if there is no data root or this data set is not under it."""
    root = data_root(data)
    return read_dataset(name, root) if root and (root / folder_of(name)).is_dir() else None
