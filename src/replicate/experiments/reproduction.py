"""Running a record's experiment again, from its own settings."""

from pathlib import Path

import numpy as np

from replicate.datasets.dataset import Dataset
from replicate.errors import ReplicateError
from replicate.experiments.methods import OWN_METHODS
from replicate.experiments.opening import checked, precision_like
from replicate.experiments.records import Record
from replicate.experiments.runner import run, summarise
from replicate.features.devices import choose_device

# In mAP. With the record's vocabulary only the arithmetic differs. One that is fitted again may settle elsewhere.
TOLERANCE = 0.2
TOLERANCE_IF_REFITTED = 1.0


def reproduce(
    record: Record,
    dataset: Dataset,
    out: str | Path | None = None,
    backbone: str | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    new_vocabulary: bool = False,
) -> Record:
    """Other data or weights than the record's are refused before the network runs. `backbone` finds a local file.

    The record's vocabularies are used again, unless `new_vocabulary`. A user's own methods are left out, since a record
    does not hold their code.
    """
    experiment = record.run.experiment.model_copy(update={"backbone": backbone} if backbone else {})
    experiment = experiment.only([name for name in experiment.variants if name not in own_methods(record)])
    if not experiment.variants:
        raise ReplicateError("the record has only methods of your own, whose code it does not hold: run them again")
    engine, precision = arithmetic_for(record.run.network, device, scheduler)
    with checked(experiment, dataset, device, engine, precision, scheduler) as (used, store):
        found, wanted = summarise(used, store.regions), record.run.data
        if found.fingerprint != wanted.fingerprint:
            here, there = (", ".join(f"{n} {name}" for name, n in data.counts.items()) for data in (found, wanted))
            cause = f"{here} here, but {there} there" if here != there else "an image, a box, a label or the order"
            raise ReplicateError(
                f"this copy of {dataset.name} differs from the record's ({cause}): see the manual's page on data sets"
            )
        if store.identity["weights_sha256"] != record.run.network["weights_sha256"]:
            raise ReplicateError(f"{experiment.backbone} is not the record's weights file: give that one as --backbone")
    return run(experiment, dataset, out, device, engine, precision, scheduler, None if new_vocabulary else record)


def arithmetic_for(recorded: dict[str, str], device: str, scheduler: str | None = None) -> tuple[str, str]:
    """The engine and the precision that come nearest to a record's. A cluster's kind of device is not known yet.

    Another kind of device takes its own 16 bits for the record's, which it would lack or compute very slowly.
    """
    engine, precision = recorded["engine"], recorded["precision"]
    if not scheduler and choose_device(device).type == recorded["device"]:
        return "torch" if engine == "torch" else "auto", precision
    return "auto", precision_like(precision)


def own_methods(record: Record) -> list[str]:
    """The variants that need a user's function."""
    variants = record.run.experiment.variants
    return [name for name in variants if any(part.method in OWN_METHODS for part in variants[name].codings())]


def differences(recorded: Record, again: Record) -> dict[str, float]:
    """Each variant's mAP now, less the record's."""
    return {name: metrics.map - recorded.run.metrics[name].map for name, metrics in again.run.metrics.items()}


def has_vocabularies_of(recorded: Record, again: Record) -> bool:
    """Whether the new record has every vocabulary that the two share by name."""
    names = [name for name in recorded.arrays if "/mixtures" in name and name in again.arrays]
    return all(np.array_equal(recorded.arrays[name], again.arrays[name]) for name in names)


def past_tolerance(recorded: Record, again: Record) -> list[str]:
    """The variants whose mAP has moved too far. A record keeps neither MOP's codebooks nor its folds' vocabularies."""
    failed = []
    for name, change in differences(recorded, again).items():
        coders = {coding.row.coder for coding in again.run.experiment.variants[name].codings()}
        refitted = "mop" in coders or ("fisher" in coders and recorded.run.data.folds)
        if abs(change) > (TOLERANCE_IF_REFITTED if refitted else TOLERANCE):
            failed.append(name)
    return failed
