"""Making a result of the index from its declaration, and reading the figures by which it is compared with ours."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from replicate.datasets import find_dataset
from replicate.datasets.benchmarks import BENCHMARKS
from replicate.datasets.dataset import Dataset, Split
from replicate.errors import ReplicateError
from replicate.experiments import reproduction, runner
from replicate.experiments.index import Result
from replicate.experiments.learning_curves import learning_curve, load_curve
from replicate.experiments.measurements import save_measurement
from replicate.experiments.records import Record, load_record
from replicate.experiments.settings import make_experiment
from replicate.experiments.studies.boxes import study_boxes
from replicate.experiments.studies.costs import study_costs
from replicate.experiments.studies.invariance import measure_invariance
from replicate.experiments.studies.pretraining import pretrain
from replicate.experiments.studies.pyramids import pyramid_curve
from replicate.experiments.studies.short_statistics import (
    load_short_statistics,
    measure_short_statistics,
    save_short_statistics,
)


def data_for(result: Result, root: Path, ours: Path) -> Dataset:
    """The samples that a result was declared on, from a data root. The error says what is lacking there."""
    benchmark = BENCHMARKS[result.data]
    dataset = find_dataset(result.data, root, need_images=False)
    if dataset is None:
        raise ReplicateError(f"needs {benchmark.folder}/")
    if result.sample:
        dataset = _named_samples(dataset, ours / "samples" / f"{result.sample}.csv")
    elif dataset.official and not dataset.counts.meets(dataset.official):
        raise ReplicateError(f"needs all of {benchmark.title}, and {benchmark.folder}/ holds only a part")
    if result.kind != "boxes" and (absent := [each.image for each in dataset.samples if not each.image.is_file()]):
        raise ReplicateError(f"needs {len(absent)} more images, such as {absent[0]}")
    return dataset


def _named_samples(dataset: Dataset, listing: Path) -> Dataset:
    rows = {sample.id: row for row, sample in enumerate(dataset.samples)}
    names = pd.read_csv(listing, dtype=str)
    if absent := [name for name in names["id"] if name not in rows]:
        raise ReplicateError(f"needs {len(absent)} more of the samples in samples/{listing.name}, such as {absent[0]}")
    split = Split(*([rows[name] for name in names["id"][names["side"] == side]] for side in Split._fields))
    return dataset.part(split, np.flatnonzero((dataset.labels[split.train] > 0).any(axis=0)).tolist())


@dataclass(frozen=True)
class Rebuilder:
    """Makes results in `out`. Where the folder `ours` has a run, its arithmetic and its vocabularies are used again."""

    ours: Path
    out: Path
    device: str = "auto"
    scheduler: str | None = None
    new_vocabulary: bool = False

    def make(self, result: Result, dataset: Dataset) -> None:
        """The result appears whole or not at all, and the cache keeps the work of one that was interrupted."""
        path, settings = self.out / result.file_name, result.settings
        if result.kind == "run":
            record = self._run(result, dataset)
            (record.thinned(result.to_thin(record)) if result.thinned else record).save(path)
        elif result.kind == "curve":
            learning_curve(dataset, device=self.device, **settings).save(path)
        elif result.kind == "pyramids":
            pyramid_curve(dataset, device=self.device, **settings).save(path)
        elif result.kind == "invariance":
            measure_invariance(make_experiment(dataset, **settings), dataset, path, device=self.device)
        elif result.kind == "statistics":
            save_short_statistics(path, measure_short_statistics(dataset, device=self.device, **settings))
        elif result.kind == "pretraining":
            list(pretrain(dataset, path.with_suffix(".safetensors"), device=self.device, **settings))
        else:
            save_measurement(path, study_boxes(dataset) if result.kind == "boxes" else study_costs(dataset))

    def _run(self, result: Result, dataset: Dataset) -> Record:
        engine, precision, vocabularies = "auto", result.precision, None
        if result.is_in(self.ours):
            recorded = load_record(self.ours / result.name)
            engine, precision = reproduction.arithmetic_for(recorded.run.network, self.device, self.scheduler)
            vocabularies = None if self.new_vocabulary else recorded
        experiment = make_experiment(dataset, **result.settings)
        return runner.run(experiment, dataset, None, self.device, engine, precision, self.scheduler, vocabularies)


def figures(result: Result, folder: Path) -> dict[str, float]:
    """The numbers of a result that is in `folder`, by name."""
    path = folder / result.file_name
    if result.kind == "run":
        return {f"mAP of {name}": own.map for name, own in load_record(path).run.metrics.items()}
    if result.kind in ("curve", "pyramids"):
        accuracies = load_curve(path).table()["accuracy"]
        return {f"accuracy of {name} at {size}": value for (name, size), value in accuracies.items()}
    if result.kind == "statistics":
        return {"mean size of a statistic": float(np.abs(load_short_statistics(path).statistics).mean())}
    content = json.loads(path.read_bytes())
    if result.kind == "invariance":
        return {f"distance of {name}": 100 * np.mean(own["moved"]) for name, own in content["features"].items()}
    if result.kind == "pretraining":
        return {"last accuracy": content["epochs"][-1]["test_accuracy"]}
    return {"mean box": content["mean_size"]} if result.kind == "boxes" else {"mean crop": content["crop_pixels"]}
