"""The commands for a user's photographs."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

from replicate.commands.options import (
    IN_LOWER_CASE,
    NO_SETTINGS,
    Backbone,
    Boxes,
    Device,
    Engine,
    Methods,
    OptionalOut,
    Out,
    Photos,
    Precision,
    Settings,
    tell,
)
from replicate.errors import ReplicateError
from replicate.storage import check_new, new_files

if TYPE_CHECKING:
    from replicate.datasets.dataset import Dataset
    from replicate.experiments.experiment import Experiment

Method = Annotated[str | None, IN_LOWER_CASE]


def _experiment(dataset: "Dataset", method: str | None, keywords: dict[str, Any]) -> "Experiment":
    """With `method` among its variants, if one is named."""
    from replicate.experiments.methods import METHODS
    from replicate.experiments.settings import make_experiment

    if method and method not in (variants := make_experiment(dataset, **keywords).variants):
        keywords = keywords | {"methods": [*(name for name in variants if name in METHODS), method]}
    return make_experiment(dataset, strict=True, **keywords)


def check(
    photos: Photos,
    /,
    *,
    boxes: Boxes = None,
    methods: Methods = None,
    method: Method = None,
    settings: Settings = NO_SETTINGS,
    device: Device = "auto",
    engine: Engine = "auto",
    precision: Precision = "auto",
) -> None:
    """Count and check your photographs, and estimate what evaluating them takes.

    Args:
        method: As for evaluate.
    """
    from replicate.experiments import estimates, opening, planning
    from replicate.experiments.settings import notes_on, seed_of
    from replicate.photos.reader import survey

    keywords = settings.keywords(methods=methods)
    found = survey(photos, boxes)
    listing = found.listing
    for name, labels in zip(listing.classes, listing.labels.T, strict=True):
        sides = Counter(side for side, label in zip(listing.sides, labels, strict=True) if label > 0)
        details = [f"{sides[side]} {side}" for side in ("train", "val", "test") if sides[side]]
        if hidden := int((labels == 0).sum()):
            details.append(f"not visible in {hidden}")
        print(f"{sides.total():6}  {name}" + (f" ({', '.join(details)})" if details else ""), flush=True)
    dataset = found.for_evaluation(seed_of(keywords))
    experiment = _experiment(dataset, method, keywords)
    tell(notes_on(dataset, experiment))
    with opening.checked(experiment, dataset, device, engine, precision) as (used, store):
        planning.check_disk(used, store)
        planning.check_memory(used, store)
        protocol = f"{len(dataset.splits)} folds" if dataset.cross_validated else "the given split"
        kind = f"in {len(dataset.classes)} classes" if dataset.exclusive else f"with {len(dataset.classes)} attributes"
        print(f"{len(dataset.samples)} samples {kind}, and no problems. To evaluate them on {protocol}:", flush=True)
        print(estimates.estimate(used, store))


def evaluate(
    photos: Photos,
    /,
    *,
    out: Out,
    boxes: Boxes = None,
    methods: Methods = None,
    method: Method = None,
    settings: Settings = NO_SETTINGS,
    device: Device = "auto",
    engine: Engine = "auto",
    precision: Precision = "auto",
) -> None:
    """Compare the methods on your photographs, and write a report and a record.

    Args:
        out: The folder for report.html, its tables and the record.
        method: The one whose mistakes the report shows. By default fused, or else the last.
    """
    from replicate.experiments import runner
    from replicate.experiments.settings import notes_on, seed_of
    from replicate.photos import report
    from replicate.photos.reader import survey

    keywords = settings.keywords(methods=methods)
    report.check_destination(out)
    dataset = survey(photos, boxes).for_evaluation(seed_of(keywords))
    experiment = _experiment(dataset, method, keywords)
    tell(notes_on(dataset, experiment))
    record = runner.run(experiment, dataset, device=device, engine=engine, precision=precision)
    report.write_report(record, dataset, out, method)
    table = report.score_table(record)
    width, heading = max(map(len, table.index)), f"{table.columns[0]} (95% interval)"
    print(f"{'':{width}}  {heading}  mAP")
    for name, row in table.iterrows():
        accuracy, precision = ("{:5.1f} ({:5.1f} to {:5.1f})".format(*row.iloc[at : at + 3]) for at in (0, 3))
        print(f"{name:{width}}  {accuracy:{len(heading)}}  {precision}")
    print(f"The report is at {out / 'report.html'}")


def fit(
    photos: Photos,
    /,
    *,
    out: Out,
    boxes: Boxes = None,
    method: Method = None,
    settings: Settings = NO_SETTINGS,
    device: Device = "auto",
    engine: Engine = "auto",
    precision: Precision = "auto",
) -> None:
    """Fit a model to your photographs, and save it.

    Args:
        out: The file to write.
        method: Such as fc, absolute or fused. By default one-pass, or fused if you give zooms.
    """
    from replicate import api
    from replicate.photos.reader import survey

    keywords = settings.keywords()
    check_new(out)
    dataset = survey(photos, boxes).for_training()
    tell(dataset.notes)
    model = api.fit(dataset, method, device=device, engine=engine, precision=precision, strict=True, **keywords)
    with new_files(out.parent) as staging:  # another command may have taken the name meanwhile
        model.save(staging / out.name)
    kind = "classes" if model.exclusive else "attributes"
    count = len(dataset.limited_to(model.experiment.subset).splits[0].train)
    print(f"{model.method}, fitted on {count} samples of {len(model.classes)} {kind}, is saved as {out}")


def predict(
    model: str,
    /,
    *images: str,
    boxes: Boxes = None,
    explain: OptionalOut = None,
    backbone: Backbone = None,
    device: Device = "auto",
    engine: Engine = "auto",
) -> None:
    """Classify photographs with a saved model, as CSV on standard output.

    Args:
        model: A file from `replicate fit`.
        images: Image files, folders, annotation files, or CSVs with a path and perhaps a box.
        explain: A folder for a picture of what carried each score.
    """
    from replicate.experiments.model import TO_GET_PROBABILITIES, load_model
    from replicate.photos.predictions import prediction_table
    from replicate.photos.reader import read_new
    from replicate.reporting.table_files import as_csv

    if not images:
        raise ReplicateError("give the photographs after the model")
    fitted = load_model(model, backbone, device, engine)
    listing = read_new(images, boxes)
    samples = listing.samples
    tell(listing.notes)
    if fitted.boxed and not all(sample.box for sample in samples):
        tell(["the model was fitted on boxes, so it expects the subject to fill a photograph that has none"])
    if not fitted.calibration:
        tell([f"this model gives no probabilities: {TO_GET_PROBABILITIES}"])
    names = [f"{number}-{sample.image.stem[:50]}.png" for number, sample in enumerate(samples, 1)] if explain else []
    if explain:
        for name in names:
            check_new(explain / name)
    boxed = any(sample.box for sample in samples)
    for number, (batch, scores) in enumerate(fitted.scored(samples)):
        probabilities = fitted.calibration.probabilities(scores) if fitted.calibration else None
        table = prediction_table(batch, boxed, fitted.classes, scores, fitted.exclusive, probabilities=probabilities)
        rows, header = as_csv(table, digits=4), as_csv(table[:0])
        print(rows.removeprefix(header) if number else rows, end="", flush=True)
    if explain:
        from replicate.reporting import explanation

        with new_files(explain) as staging:
            for name, sample in zip(names, samples, strict=True):
                explanation.explain(fitted, sample).figure().savefig(staging / name, dpi=130)
