"""From an experiment and its data set to a record. The command line and the notebooks both come here."""

import datetime
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from replicate.datasets.dataset import Dataset
from replicate.datasets.images import Region
from replicate.errors import ReplicateError
from replicate.evaluation.metrics import per_class
from replicate.experiments import provenance
from replicate.experiments.cache import digest
from replicate.experiments.crops import Crops, check_samples
from replicate.experiments.records import DataSummary, Metrics, Record, Run, check_destination
from replicate.experiments.settings import FISHER_METHODS, LI_METHODS, TRAINED_METHODS, Experiment
from replicate.experiments.split_run import SplitRun
from replicate.features.network import MAX_PIXELS, Network
from replicate.features.pyramid import zoomed_size
from replicate.features.spp import PyramidHead


def run(
    experiment: Experiment, dataset: Dataset, out: str | Path | None = None, device: str = "auto", engine: str = "auto"
) -> Record:
    """Check everything, then score every variant on every split. With `out`, the record is saved there too.

    All slow steps go through the cache, so calling this again after an interruption resumes the run.
    """
    started, commit = datetime.datetime.now(datetime.UTC), provenance.commit()
    if experiment.subset:
        dataset = dataset.subset(*experiment.subset)
    dataset.check_splits()
    network = Network(experiment.backbone, experiment.layer, device, engine)
    regions = check_samples(dataset.samples)
    crops = Crops(network, regions, experiment.growth)
    _check_feasible(experiment, crops)
    data = summarise(dataset, regions)
    # A record names a local weights file without its folder; its hash is in `network`.
    stored = experiment.model_copy(update={"backbone": Path(experiment.backbone).name})
    if out:
        check_destination(Path(out).expanduser(), stored, data, network.identity)

    arrays: dict[str, NDArray] = {}
    fitted = []
    seconds: Counter[str] = Counter()
    for number, split in enumerate(dataset.splits, 1):
        split_run = SplitRun(experiment, crops, split, dataset.labels[split.train])
        found = {f"scores/{name}": scores.astype(np.float16) for name, scores in split_run.scores().items()}
        found |= {f"mixtures/{name}": array for name, array in split_run.mixtures.items()}
        found |= {
            "labels": dataset.labels[split.test],
            "ids": np.array([dataset.samples[sample].id for sample in split.test]),
            "images": np.array([regions[sample].digest[:16] for sample in split.test]),
            "box_sizes": np.array([regions[sample].box.size for sample in split.test], np.float32),
        }
        arrays |= {f"{number}/{name}": array for name, array in found.items()}
        fitted.append(split_run.fitted)
        seconds.update(split_run.seconds)

    seconds.update(total=round((datetime.datetime.now(datetime.UTC) - started).total_seconds()))
    summary = Run(
        date=started.date().isoformat(),
        commit=commit,
        seed=experiment.seed,
        experiment=stored,
        network=network.identity,
        data=data,
        versions=provenance.versions(),
        hardware=provenance.hardware(network.device),
        seconds={stage: round(spent, 1) for stage, spent in seconds.items()},
        fitted=fitted,
        metrics={name: _measure(arrays, name, len(dataset.splits)) for name in experiment.variants},
    )
    record = Record(summary, arrays)
    if out:
        record.save(out)
    return record


def _check_feasible(experiment: Experiment, crops: Crops) -> None:
    methods = {variant.method for variant in experiment.classifiers()}
    if methods & set(TRAINED_METHODS) and not isinstance(crops.network.head, PyramidHead):
        raise ReplicateError(
            f"{crops.network.backbone.name} has no fully connected layers for {' and '.join(TRAINED_METHODS)} "
            "to train: leave those methods out, or use vgg16"
        )
    for sample, region in enumerate(crops.regions):
        shape = crops.shape(sample)
        inputs = [zoomed_size(*shape, max(experiment.scales))] if methods & set(FISHER_METHODS) else []
        inputs += [experiment.layout.shape(*shape)] if methods & set(LI_METHODS) else []
        for height, width in inputs:
            if height * width > MAX_PIXELS:
                raise ReplicateError(
                    f"{region.image} would enter the network at {width} x {height}, past the limit of "
                    f"{MAX_PIXELS:,} pixels: use smaller scales or a smaller image"
                )


def summarise(dataset: Dataset, regions: Sequence[Region]) -> DataSummary:
    """What a record says of its data."""
    official = dataset.official
    return DataSummary(
        extent="generated" if official is None else "complete" if dataset.counts == official else "subset",
        classes=list(dataset.classes),
        counts=dataset.counts._asdict(),
        official=official._asdict() if official else None,
        fingerprint=digest([(region.digest, region.box) for region in regions], dataset.labels, dataset.splits),
    )


def _measure(arrays: dict[str, NDArray], variant: str, splits: int) -> Metrics:
    """From the float16 scores as stored, so that the book's tables agree with `run.json` to the digit."""
    pairs = [(arrays[f"{split}/labels"], arrays[f"{split}/scores/{variant}"]) for split in range(1, splits + 1)]
    maps, accuracies = ([float(per_class(measure, *pair).mean()) for pair in pairs] for measure in ("map", "accuracy"))
    return Metrics(
        map=float(np.mean(maps)), accuracy=float(np.mean(accuracies)), map_by_split=maps, accuracy_by_split=accuracies
    )
