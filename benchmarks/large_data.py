"""`replicate evaluate` with an empty cache, on `--samples` made-up photographs and on a tenth of them.

Each is a mosaic of nine of Stanford-40's training photographs of one class, so only time and memory mean anything.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from common import REPLICATE, arguments, empty_cache, report, timed_command
from replicate import load_record, read_dataset
from replicate.datasets.images import preview

TILE = 167, 125  # three by three have the usual size of the data set's photographs
TESTED = 5  # one in so many, where a split is given


def write_mosaics(folder: Path, data: str | None, count: int) -> None:
    """With `all.csv`, whose first rows have like shares of each class and side, however many they are."""
    dataset, rng, rows = read_dataset("stanford40", data), np.random.default_rng(0), {}
    train = np.array(dataset.splits[0].train)
    for column, label in enumerate(dataset.classes):
        paths = [dataset.samples[row].image for row in train[dataset.labels[train, column] > 0]]
        tiles = np.array([preview(path, 2 * TILE[0])[0].resize(TILE) for path in paths])
        (folder / label).mkdir(parents=True, exist_ok=True)
        for place, number in enumerate(range(column, count, len(dataset.classes))):
            mosaic = np.vstack([np.hstack(row) for row in rng.choice(tiles, (3, 3), replace=False)])
            Image.fromarray(mosaic).save(folder / label / f"{number}.jpg")
            rows[number] = f"{label}/{number}.jpg", label, "train" if place % TESTED else "test"
    table = pd.DataFrame([rows[number] for number in range(count)], columns=["path", "label", "split"])
    table.to_csv(folder / "all.csv", index=False)


def main() -> None:
    """The data root needs Stanford40/. 50,000 mosaics take 2 GB, and their cache 10 GB."""
    options = arguments(
        __doc__,
        samples=50_000,
        work="a folder that keeps the mosaics for later runs",
        side="of the area at which the network sees a photograph (default: 224)",
        protocol="folds, the default, or split: a fifth is tested, and the rest train",
    )
    side, protocol, runs = int(options.side or 224), options.protocol or "folds", {}
    columns = {"folds": ["path", "label"], "split": ["path", "label", "split"]}[protocol]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.work or scratch)
        if not (folder / "all.csv").exists():
            write_mosaics(folder, options.data, options.samples)
        for count in (options.samples // 10, options.samples):
            table, out = folder / f"{count}.csv", Path(scratch) / f"report{count}"
            pd.read_csv(folder / "all.csv", usecols=columns).iloc[range(count)].to_csv(table, index=False)
            with empty_cache():
                command = [*REPLICATE, "evaluate", table, "--set", f"area_view.side={side}", "--out", out]
                runs[count] = timed_command(command)[0] | {"stages": load_record(out).run.seconds}
            print(count, runs[count], flush=True)
    report(options, {"photographs": "made-up mosaics", "side": side, "protocol": protocol, "runs": runs})


if __name__ == "__main__":
    main()
