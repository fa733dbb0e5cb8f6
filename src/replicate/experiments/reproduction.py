"""Running a record's experiment again, from its own settings."""

from pathlib import Path

from replicate.datasets.dataset import Dataset
from replicate.errors import ReplicateError
from replicate.experiments.records import Record
from replicate.experiments.runner import checked, run, summarise
from replicate.features.network import PRECISIONS, choose_device, choose_engine

TOLERANCE = 1.0  # mAP. On another processor a vocabulary may settle elsewhere, which costs about half of this


def reproduce(
    record: Record,
    dataset: Dataset,
    out: str | Path | None = None,
    backbone: str | None = None,
    device: str = "auto",
    scheduler: str | None = None,
) -> Record:
    """Other data or weights than the record's are refused before the network runs. `backbone` finds a local file."""
    experiment = record.run.experiment.model_copy(update={"backbone": backbone} if backbone else {})
    engine, precision = record.run.network["engine"], record.run.network["precision"]
    engine = "torch" if engine == "torch" else "auto"
    if not scheduler and precision not in PRECISIONS[choose_engine(engine, choose_device(device))]:
        precision = "float32"  # this device lacks the record's arithmetic
    with checked(experiment, dataset, device, engine, precision, scheduler) as (used, crops):
        found, wanted = summarise(used, crops.regions), record.run.data
        if found.fingerprint != wanted.fingerprint:
            here, there = (", ".join(f"{n} {name}" for name, n in data.counts.items()) for data in (found, wanted))
            cause = f"{here} here, but {there} there" if here != there else "an image, a box, a label or the order"
            raise ReplicateError(
                f"this copy of {dataset.name} differs from the record's ({cause}): see the manual's page on data sets"
            )
        if crops.identity["weights_sha256"] != record.run.network["weights_sha256"]:
            raise ReplicateError(f"{experiment.backbone} is not the record's weights file: give that one as --backbone")
    return run(experiment, dataset, out, device, engine, precision, scheduler)


def differences(recorded: Record, again: Record) -> dict[str, float]:
    """Each variant's mAP now, less the record's."""
    return {name: again.run.metrics[name].map - metrics.map for name, metrics in recorded.run.metrics.items()}
