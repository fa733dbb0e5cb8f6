"""`replicate evaluate` with its defaults and an empty cache, against `plain_evaluate.py`, each as a whole command.

Both get the same folds. The photographs are whole ones from test lists, where the defaults are chosen on training
lists: a tenth of `--samples` in 10 classes of Stanford-40, and then all, from Stanford-40 and 15 Scenes together.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from common import REPLICATE, arguments, empty_cache, report, timed_command
from replicate import load_record, read_dataset
from replicate.evaluation.intervals import Sampling
from replicate.experiments.records import Record

SCORED_BEFORE = 4000  # of Stanford-40's test list, taken class by class in turn, and seen while the command was written
SMALLEST_CLASS = 20

Photos = dict[str, list[Path]]  # by class


def listed_for_test(name: str, data: str | None) -> Photos:
    """In the order of the data set's list."""
    dataset = read_dataset(name, data)
    test = np.array(dataset.splits[0].test)
    columns = zip(dataset.classes, dataset.labels[test].T, strict=True)
    return {label: [dataset.samples[row].image for row in test[column > 0]] for label, column in columns}


def first(photos: Photos, count: int) -> Photos:
    """Class by class in turn, so that a class that has too few photographs is made up by the others."""
    places = sorted((place, number) for number, paths in enumerate(photos.values()) for place in range(len(paths)))
    taken = np.bincount([number for _, number in places[:count]], minlength=len(photos))
    return {label: paths[:own] for (label, paths), own in zip(photos.items(), taken, strict=True)}


def photo_sets(data: str | None, count: int) -> tuple[list[Photos], Photos]:
    """The small set and the large one, and all the scenes."""
    persons, scenes = listed_for_test("stanford40", data), listed_for_test("scenes15", data)
    left = {label: persons[label][len(paths) :] for label, paths in first(persons, SCORED_BEFORE).items()}
    left = {label: paths for label, paths in left.items() if len(paths) >= SMALLEST_CLASS}
    largest = sorted(left, key=lambda label: -len(left[label]))[:10]
    return [first({label: left[label] for label in largest}, count // 10), first(left | scenes, count)], scenes


def write_folder(folder: Path, photos: Photos) -> None:
    """With a subfolder for each class."""
    for label, paths in photos.items():
        (folder / label).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, folder / label)


def accuracies(record: Record, predicted: dict[str, str], rows: np.ndarray) -> dict[str, Any]:
    """Means over the classes of some rows, and ours less the plain script's with its 95% paired interval."""
    labels, units, ids, ours = (
        record.arrays[f"1/{name}"][rows] for name in ("labels", "images", "ids", "scores/one-pass")
    )
    plain = (np.array([predicted[name] for name in ids])[:, None] == record.run.data.classes).astype(float)
    sampling = Sampling([labels], [units])
    return {
        "samples": len(ids),
        "classes": int((labels > 0).any(axis=0).sum()),
        "ours": round(sampling.score("accuracy", [ours]).estimate, 2),
        "plain script": round(sampling.score("accuracy", [plain]).estimate, 2),
        "gain": np.round(sampling.gain("accuracy", [ours], [plain]), 2).tolist(),
    }


def side_by_side(photos: Photos, scenes: Photos, work: Path) -> dict[str, Any]:
    """Each program's time and memory, and the accuracies: of all photographs, and of each kind in a mixed set."""
    folder, out, folds, answers = (work / name for name in ("photos", "report", "folds.json", "predicted.json"))
    write_folder(folder, photos)
    os.sync()
    ours, _ = timed_command([*REPLICATE, "evaluate", folder, "--out", out])
    record = load_record(out)
    folds.write_text(json.dumps(dict(zip(record.arrays["1/ids"], record.arrays["1/folds"].tolist(), strict=True))))
    plain, _ = timed_command([sys.executable, Path(__file__).with_name("plain_evaluate.py"), folder, folds, answers])

    is_scene = np.isin(record.run.data.classes, list(scenes))[record.arrays["1/labels"].argmax(axis=1)]
    kinds = {"all": np.ones_like(is_scene)} | ({"persons": ~is_scene, "scenes": is_scene} if is_scene.any() else {})
    predicted = json.loads(answers.read_text())
    accuracy = {kind: accuracies(record, predicted, rows) for kind, rows in kinds.items()}
    return {"programs": {"ours": ours, "plain script": plain}, "accuracy": accuracy}


def main() -> None:
    """The data root needs all of Stanford40/ and Scenes15/."""
    options = arguments(__doc__, samples=4000)
    sets, scenes = photo_sets(options.data, options.samples)
    runs = {}
    for photos in sets:
        count = sum(map(len, photos.values()))
        with tempfile.TemporaryDirectory() as work, empty_cache():
            runs[count] = side_by_side(photos, scenes, Path(work))
        print(runs[count], flush=True)
    report(options, {"runs": runs})


if __name__ == "__main__":
    main()
