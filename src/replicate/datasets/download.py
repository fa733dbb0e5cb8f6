"""Fetching the data sets that their authors still serve. A data set appears in the data root whole, or not at all."""

import shutil
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import pooch

from replicate.datasets import folder_of, read_dataset
from replicate.datasets.dataset import Dataset
from replicate.errors import ReplicateError
from replicate.storage import check_writable


class Source(NamedTuple):
    """Archives under `address`, with the checksums that are published. `marker` lies in the data set's top folder."""

    address: str
    archives: dict[str, str | None]
    marker: str


VOC = "http://host.robots.ox.ac.uk/pascal/VOC"
SOURCES = {
    "willow": Source("http://www.di.ens.fr/willow/research/stillactions", {"willowactions.zip": None}, "ImageSets"),
    "voc2010": Source(
        f"{VOC}/voc2010", {"VOCtrainval_03-May-2010.tar": "md5:da459979d0c395079b5c75ee67908abb"}, "ImageSets"
    ),
    "voc2012": Source(
        f"{VOC}/voc2012", {"VOCtrainval_11-May-2012.tar": "md5:6cd6e144f989b92b3379bac3b3de84fd"}, "ImageSets"
    ),
    "stanford40": Source(
        "http://vision.stanford.edu/Datasets",
        {f"Stanford40_{part}.zip": None for part in ("JPEGImages", "XMLAnnotations", "ImageSplits")},
        "ImageSplits",
    ),
    "hat27": Source("https://jurie.users.greyc.fr/datasets", {"hatdb.tar": None}, "anno.mat"),
}
NOT_SERVED = {
    "mit67": "Images/, TrainImages.txt and TestImages.txt of MIT Indoor 67 (Quattoni and Torralba, 2009)",
    "sun397": "the folders a/ to y/ and Partitions/ of SUN397 (Xiao et al., 2010)",
}


def download(name: str, root: Path, mirror: str | None = None) -> Dataset:
    """Fetch, check and unpack a data set under `root`, unless it is there. `mirror` serves the same file names."""
    target = root / folder_of(name)
    if target.is_dir() and any(target.iterdir()):
        return read_dataset(name, root)
    if name in NOT_SERVED:
        raise ReplicateError(f"the authors no longer serve {name}: obtain {NOT_SERVED[name]}, and put them in {target}")
    check_writable(target.parent)
    source, kept = SOURCES[name], root / ".downloads" / name  # so that a second try need not fetch them all again
    archives = [
        _fetch(f"{(mirror or source.address).rstrip('/')}/{file}", checksum, kept / file, target)
        for file, checksum in source.archives.items()
    ]
    with tempfile.TemporaryDirectory(dir=kept) as scratch:
        unpacked, staged = Path(scratch, "unpacked"), Path(scratch, folder_of(name))
        for archive in archives:
            _unpack(archive, unpacked)
        try:
            markers = [path for path in unpacked.rglob(source.marker) if "__MACOSX" not in path.parts]
            if not markers:
                raise ReplicateError(f"there is no {source.marker}")
            staged.parent.mkdir(exist_ok=True)
            min(markers, key=lambda path: len(path.parts)).parent.rename(staged)
            read_dataset(name, scratch)
        except ReplicateError as error:
            cause = str(error).replace(f"{staged}/", "").partition(": ")[0]
            raise ReplicateError(
                f"the archives in {kept} do not hold {name} ({cause}): delete them to try again"
            ) from error
        staged.replace(target)
    shutil.rmtree(kept)
    if not any(kept.parent.iterdir()):
        kept.parent.rmdir()
    return read_dataset(name, root)


def _fetch(url: str, checksum: str | None, path: Path, target: Path) -> Path:
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, checksum, path.name, path.parent, progressbar=True)
    except OSError as error:  # as are all that requests raises
        raise ReplicateError(
            f"cannot download {url} ({type(error).__name__}): give --mirror, or unpack your own copy into {target}"
        ) from error
    except ValueError as error:
        cause = "does not match its published checksum" if "hash" in str(error) else "is not a web address"
        raise ReplicateError(f"{url} {cause}: try again, or give another --mirror") from error
    return path


def _unpack(archive: Path, folder: Path) -> None:
    """Zip files carry their own checksums. Neither kind may write outside `folder`."""
    try:
        shutil.unpack_archive(archive, folder, filter="data" if archive.suffix == ".tar" else None)
    except (shutil.ReadError, tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        archive.unlink()
        raise ReplicateError(f"{archive.name} is damaged or unsafe ({error}): try again, or give --mirror") from error
