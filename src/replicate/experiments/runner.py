"""From an experiment and its data set to a record. The commands and the notebooks all come here."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from replicate.datasets.actions import write_server_files
from replicate.datasets.dataset import Dataset, Split
from replicate.datasets.regions import Region
from replicate.evaluation.metrics import per_class
from replicate.experiments import planning, provenance
from replicate.experiments.cache import Arrays, digest, under
from replicate.experiments.experiment import Experiment, Variant
from replicate.experiments.fitting import choose, fit, summed, unit_names
from replicate.experiments.methods import METHODS
from replicate.experiments.opening import checked
from replicate.experiments.records import DataSummary, Metrics, Record, Run, check_destination
from replicate.experiments.store import FeatureStore
from replicate.features.sizes import View
from replicate.storage import check_new, user_path


def run(
    experiment: Experiment,
    dataset: Dataset,
    out: str | Path | None = None,
    device: str = "auto",
    engine: str = "auto",
    precision: str = "auto",
    scheduler: str | None = None,
    vocabularies_of: Record | None = None,
) -> Record:
    """Check everything, then score every variant on every split. With `out`, the record is saved there too.

    All slow steps go through the cache, so calling this again after an interruption resumes the run. Vocabularies that
    the record `vocabularies_of` holds are not fitted again.
    """
    started, commit = datetime.datetime.now(datetime.UTC), provenance.commit()
    folder = user_path(out) if out else None
    if folder and any(coding.own for coding in experiment.codings()):
        check_new(folder / "run.json")  # a record holds no code, so nothing shows beforehand that the run is the same
    with checked(experiment, dataset, device, engine, precision, scheduler) as (dataset, store):
        data = summarise(dataset, store.regions)
        planning.check_disk(dataset, store)
        planning.check_memory(dataset, store)
        if folder:
            check_destination(folder, experiment.as_stored(), data, store.identity)
        recorded = vocabularies_of.arrays if vocabularies_of else {}
        outcomes = [
            run_split(dataset, store, split, under(str(n), recorded)) for n, split in enumerate(dataset.splits, 1)
        ]
        arrays = _arrays(dataset, store, outcomes)
        total = round((datetime.datetime.now(datetime.UTC) - started).total_seconds())
        cluster = {"cluster_threads": store.cluster.threads()} if store.cluster else {}
        summary = Run(
            date=started.date().isoformat(),
            commit=commit,
            seed=experiment.seed,
            experiment=experiment.as_stored(),
            network=store.identity,
            data=data,
            versions=provenance.versions(),
            hardware={**provenance.hardware(str(store.network.device)), **cluster},
            seconds={stage: round(spent, 1) for stage, spent in store.seconds.items()} | {"total": total},
            fitted=[outcome.fitted for outcome in outcomes],
            metrics={name: _measure(arrays, name, data) for name in experiment.variants},
        )
        record = Record(summary, arrays, live=True)
        if folder:
            record.save(folder)
            _submit(experiment, dataset, store, folder)
    return record


class Outcome(NamedTuple):
    """Of one split: test scores (n, C) by variant, and what a record keeps of the fitting."""

    scores: dict[str, NDArray]
    fitted: dict[str, Any]
    arrays: Arrays


def run_split(dataset: Dataset, store: FeatureStore, split: Split, recorded: Arrays | None = None) -> Outcome:
    """Fit every variant on a split's training samples, and score its test samples."""
    facts: dict[str, Any] = {"mean_box_size": store.box_sizes(split.train, View()).mean(axis=0).tolist()}
    arrays: Arrays = {}
    scores: dict[Variant, NDArray] = {}
    held_out: dict[Variant, NDArray] = {}
    labels, units = dataset.labels[split.train], unit_names(dataset, store)[split.train]
    for coder, fitted in fit(store, split, labels, units, recorded):
        scores |= {variant: own.scores for variant, own in fitted.items()}
        held_out |= {variant: own.held_out for variant, own in fitted.items() if own.held_out is not None}
        own_facts, own_arrays = coder.recorded()
        facts |= own_facts
        arrays |= own_arrays
    settled, merits = choose(store.experiment, held_out, labels)
    if merits:
        facts["held_out_map"] = merits
    return Outcome(summed(settled, scores), facts, arrays)


def _arrays(dataset: Dataset, store: FeatureStore, outcomes: list[Outcome]) -> Arrays:
    """The content of `scores.npz`."""
    if dataset.cross_validated:
        outcomes = [_pooled(dataset.splits, outcomes)]
    units = unit_names(dataset, store)
    arrays: Arrays = {}
    for number, (test, outcome) in enumerate(zip(dataset.test_sets, outcomes, strict=True), 1):
        found = {f"scores/{name}": scores.astype(np.float16) for name, scores in outcome.scores.items()}
        found |= outcome.arrays
        found |= {
            "labels": dataset.labels[test],
            "ids": np.array([dataset.samples[sample].id for sample in test]),
            "images": units[test],
            "box_sizes": store.box_sizes(test, View()).astype(np.float32),
        }
        arrays |= {f"{number}/{name}": array for name, array in found.items()}
    return arrays


def _pooled(folds: Sequence[Split], outcomes: list[Outcome]) -> Outcome:
    """All folds as one test set, in the samples' order. A single fold may hold no sample of a rare class."""
    order = np.argsort([sample for fold in folds for sample in fold.test])
    scores = {name: np.concatenate([each.scores[name] for each in outcomes])[order] for name in outcomes[0].scores}
    numbers = np.repeat(np.arange(1, len(folds) + 1), [len(fold.test) for fold in folds])
    return Outcome(scores, {}, {"folds": numbers[order]})


def _submit(experiment: Experiment, dataset: Dataset, store: FeatureStore, folder: Path) -> None:
    """Refit on all labelled samples, and write each method's scores for the evaluation server."""
    names = [name for name, variant in experiment.variants.items() if name in METHODS or variant.own]
    if dataset.withheld and names:
        for_server = FeatureStore(experiment.only(names), store.network, store.regions, store.cluster)
        for name, scores in run_split(dataset, for_server, dataset.withheld).scores.items():
            write_server_files(folder / "server" / name, dataset, scores)


def summarise(dataset: Dataset, regions: Sequence[Region]) -> DataSummary:
    """What a record says of its data."""
    official = dataset.official
    used = 1 + max(max(side, default=0) for split in dataset.splits for side in split)  # withheld samples come last
    contents = [(region.digest, region.box) for region in regions[:used]]
    extent: Any = "own" if dataset.origin else "generated"
    if official:
        extent = "complete" if dataset.counts.meets(official) else "subset"
    return DataSummary(
        extent=extent,
        classes=list(dataset.classes),
        counts=dataset.counts.stated(),
        official=official.stated() if official else None,
        fingerprint=digest(contents, dataset.labels[:used], dataset.splits),
        boxes=dataset.has_boxes,
        exclusive=dataset.exclusive,
        folds=len(dataset.splits) if dataset.cross_validated else 0,
        origin=dataset.origin,
    )


def _measure(arrays: Arrays, variant: str, data: DataSummary) -> Metrics:
    """From the float16 scores as stored, so that the book's tables agree with `run.json` to the digit."""
    numbers = range(1, data.counts["splits"] + 1)
    pairs = [(arrays[f"{number}/labels"], arrays[f"{number}/scores/{variant}"]) for number in numbers]
    maps, accuracies = ([float(per_class(measure, *pair).mean()) for pair in pairs] for measure in data.measures)
    return Metrics(
        map=float(np.mean(maps)), accuracy=float(np.mean(accuracies)), map_by_split=maps, accuracy_by_split=accuracies
    )
