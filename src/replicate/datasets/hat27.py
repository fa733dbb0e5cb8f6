"""HAT-27 (Sharma and Jurie, 2011): 27 attributes of persons, each present, absent or not visible."""

from pathlib import Path

import numpy as np

from replicate.datasets.annotations import damaged, inclusive_box
from replicate.datasets.dataset import Counts, Dataset, Sample, Split

OFFICIAL = Counts(classes=27, train=7000, test=2344)


def read_hat27(folder: Path) -> Dataset:
    """Read `images/` and `anno.mat`. Training and validation persons train together."""
    import scipy.io  # slow to import, and only this reader needs it

    path = folder / "anno.mat"
    try:
        with path.open("rb") as file:
            anno = scipy.io.loadmat(file, simplify_cells=True)["anno"]
        classes, files = ([str(text).strip() for text in np.ravel(anno[field])] for field in ("classes", "files"))
        edges, labels = np.asarray(anno["objbbs"], np.float64)[:, :4], np.asarray(anno["y"]).T
        train, val, test = (np.ravel(anno[f"{side}idx"]).astype(int) - 1 for side in ("train", "val", "test"))
    except OSError as error:
        raise damaged(path, f"cannot be read ({error.strerror or error})") from error
    except Exception as error:  # a damaged file can fail in the parser in any way
        raise damaged(path, f"does not hold the struct `anno` with all its fields ({error!r})") from error
    if edges.shape != (len(files), 4) or labels.shape != (len(files), len(classes)):
        raise damaged(path, "does not have one box and one column of labels for each file")
    if not np.isin(labels, (-1, 0, 1)).all():
        raise damaged(path, "has labels other than +1, -1 and 0")
    listed = np.concatenate([train, val, test])
    if not np.isin(listed, range(len(files))).all() or len(set(listed)) < len(listed):
        raise damaged(path, f"has indices that are not distinct numbers from 1 to {len(files)}")
    samples = [
        Sample(f"{files[row]}/{row + 1}", folder / "images" / files[row], inclusive_box(path, *edges[row].tolist()))
        for row in listed
    ]
    rows, cut = list(range(len(listed))), len(train) + len(val)
    return Dataset("hat27", classes, samples, labels[listed].astype(np.int8), [Split(rows[:cut], rows[cut:])], OFFICIAL)
