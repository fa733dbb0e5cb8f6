"""A folder with a subfolder of images for each class, as ImageNet's training set comes."""

from pathlib import Path

from PIL import Image

from replicate.datasets.dataset import Dataset, Sample, one_class_each
from replicate.errors import ReplicateError


def read_class_folders(folder: Path) -> Dataset:
    """Every image trains. Hidden files, and files whose extension is no image format's, are passed over."""
    if not folder.is_dir():
        raise ReplicateError(f"{folder} is not a folder: give one that has a subfolder of images for each class")
    extensions = {extension for extension, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    classes = {}
    for subfolder in sorted(path for path in folder.iterdir() if path.is_dir()):
        for path in sorted(subfolder.rglob("*")):
            name = path.relative_to(folder)
            hidden = any(part.startswith(".") for part in name.parts)
            if path.suffix.lower() in extensions and path.is_file() and not hidden:
                classes[Sample(name.as_posix(), path)] = subfolder.name
    if len(set(classes.values())) < 2:
        raise ReplicateError(f"{folder} needs two or more subfolders of images, one for each class")
    return one_class_each(folder.resolve().name, classes, [([sample.id for sample in classes], [])], official=None)
