"""A run on a user's photographs as one HTML file that works offline, with its tables as CSV and LaTeX."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from replicate.datasets.dataset import Dataset, Depth, Sample
from replicate.datasets.images import open_image
from replicate.datasets.regions import check_samples
from replicate.evaluation.metrics import per_class
from replicate.experiments.methods import METHODS, main_method, method_named
from replicate.experiments.profiles import PROFILES
from replicate.experiments.records import MEASURE_TITLES, Record, load_record
from replicate.experiments.runner import summarise
from replicate.experiments.settings import make_experiment, notes_on
from replicate.features.sizes import grow
from replicate.photos.predictions import named_labels, predicted, prediction_table
from replicate.reporting.names import in_prose, label
from replicate.reporting.table_files import as_csv, as_latex
from replicate.storage import check_new, new_files, user_path

TABLES = {
    "scores": "Each method's scores in percent, with 95% intervals.",
    "comparisons": "Differences in mAP between the methods, with 95% paired intervals.",
    "classes": "Average precision by class, in percent.",
    "confusion": "Test samples by their true and predicted labels.",
}
FILES = (
    "report.html", "predictions.csv", "run.json", "scores.npz",
    *(f"{name}.{kind}" for name in TABLES for kind in ("csv", "tex")),
)  # fmt: skip
MISTAKES_SHOWN = 24
THUMBNAIL = 200


def check_destination(folder: str | Path) -> None:
    """Refuse a folder that holds any file of an earlier report."""
    for name in FILES:
        check_new(user_path(folder) / name)


def check_rerun(folder: str | Path, dataset: Dataset, **settings: Any) -> None:
    """The same for a notebook, which is run again and again: the report of this data and these settings may stay."""
    if all((user_path(folder) / name).exists() for name in ("report.html", "run.json")):
        earlier, experiment = load_record(folder).run, make_experiment(dataset, **settings)
        used = dataset.limited_to(experiment.subset)
        data = summarise(used, check_samples(used.samples, used.upright, used.depth))
        if earlier.experiment.model_dump() == experiment.as_stored().model_dump() and earlier.data == data:
            return
    check_destination(folder)


def score_table(record: Record) -> pd.DataFrame:
    """Accuracy, mAP and the gain in mAP over the first method, the baseline, each with its 95% interval."""
    table = record.table()
    of_map, of_accuracy = table.columns[:3], table.columns[3:]
    table = table[[*of_accuracy, *of_map]]
    baseline = _baseline(record)
    gains = [(0.0, 0.0, 0.0) if name == baseline else record.gain(name, baseline) for name in table.index]
    return table.join(pd.DataFrame(np.array(gains), table.index, ["gain", "gain low", "gain high"]))


def _baseline(record: Record) -> str:
    return "fc" if "fc" in record.methods else record.methods[0]


def _class_table(record: Record) -> pd.DataFrame:
    labels = record.arrays["1/labels"]
    precisions = {name: per_class("map", labels, record.scores(name)[0]) for name in record.methods}
    return pd.DataFrame(
        {"tested": (labels > 0).sum(axis=0)} | precisions, pd.Index(record.run.data.classes, name="class")
    )


def _confusion_table(record: Record, method: str) -> pd.DataFrame:
    """Counts by true and predicted class or, for attributes, of the four outcomes of each."""
    data, labels = record.run.data, record.arrays["1/labels"]
    said = predicted(record.scores(method)[0], data.exclusive)
    if data.exclusive:
        return pd.DataFrame((labels > 0).T @ said.astype(int), pd.Index(data.classes, name="true class"), data.classes)
    outcomes = {
        "present, found": (labels > 0) & said,
        "present, missed": (labels > 0) & ~said,
        "absent, but predicted": (labels < 0) & said,
        "absent, not predicted": (labels < 0) & ~said,
    }
    return pd.DataFrame(
        {name: own.sum(axis=0) for name, own in outcomes.items()}, pd.Index(data.classes, name="attribute")
    )


def _mistakes(record: Record, method: str, samples: list[Sample], depth: Depth | None) -> list[dict[str, object]]:
    """The test samples that a method got wrong by the largest margins."""
    data, labels, scores = record.run.data, record.arrays["1/labels"], record.scores(method)[0].astype(np.float64)
    margins = (-labels * scores).max(axis=1)  # how far an attribute's score lies on the wrong side of 0
    if data.exclusive:
        margins = scores.max(axis=1) - scores[labels > 0]
    truths = named_labels(data.classes, labels > 0)
    guesses = named_labels(data.classes, predicted(scores, data.exclusive) & (labels != 0))
    return [
        {
            "name": samples[row].id,
            "label": truths[row] or "none",
            "predicted": guesses[row] or "none",
            "margin": margins[row],
            "jpeg": _thumbnail(samples[row], record.run.experiment.growth, depth),
        }
        for row in np.argsort(-margins, kind="stable")[:MISTAKES_SHOWN]
        if margins[row] > 0
    ]


def _thumbnail(sample: Sample, growth: float, depth: Depth | None) -> str:
    """A small JPEG of a sample, in base 64. It is made from pixels alone, so it carries no location or other tag."""
    picture, file = open_image(sample.image, upright=True, depth=depth), io.BytesIO()
    if sample.box:
        picture = picture.crop(grow(sample.box, picture.size, growth))
    picture.thumbnail((THUMBNAIL, THUMBNAIL))
    picture.save(file, "JPEG", quality=80)
    return base64.b64encode(file.getvalue()).decode()


def _protocol(folds: int | None) -> str:
    if not folds:
        return "Trained and tested on the split that was given"
    return (
        f"Cross-validation: the samples were dealt into {folds} folds with like shares of each class, each fold was "
        "scored by classifiers trained on the others, and all those scores were measured together"
    )


def _settings(record: Record, dataset: Dataset) -> dict[str, str]:
    run, experiment = record.run, record.run.experiment
    thresholds = next((variant.thresholds for variant in experiment.codings() if variant.thresholds), ())
    coded = (variant for variant in experiment.codings() if variant.row.codes_descriptors)
    zooms = {zoom for variant in coded for zoom in experiment.scales_of(variant)}
    svm = "support vector machine (SVM)"
    classifier = (
        f"A least-squares {svm} for unequal classes" if experiment.classifier == "balanced" else f"The papers' {svm}"
    )
    return {
        "Data": run.data.origin.path if run.data.origin else experiment.dataset,
        "Samples": f"{len(dataset.samples)} in {len(dataset.classes)} classes, {record.counts.test} of them tested",
        "Protocol": _protocol(run.data.folds),
        "Network": f"{run.network['architecture']}, layer {run.network['layer']}, on {run.network['device']}",
        "Weights' SHA-256": run.network["weights_sha256"],
        "Zooms": ", ".join(map(str, sorted(zooms))) or "none",
        "Thresholds": ", ".join(map(str, thresholds)) or "none",
        "Classifier": f"{classifier}, with C = {experiment.svm_c:g}. A larger C fits the training samples harder",
        "Seed": str(run.seed),
        "Versions": ", ".join(f"{name} {version}" for name, version in run.versions.items()),
        "Commit": run.commit or "unknown",
        "All other settings": "In run.json, beside this file",
    }


def write_report(record: Record, dataset: Dataset, folder: str | Path, method: str | None = None) -> None:
    """Write the page, its tables and the record: all of them or none. `method` is the one whose mistakes are shown.

    A folder that holds this very report is left as it is, and one that holds another is refused.
    """
    method = method or main_method(record.methods)
    experiment, data = record.run.experiment, record.run.data
    dataset = dataset.limited_to(experiment.subset)
    samples = [dataset.samples[row] for row in dataset.test_sets[0]]
    tables = {
        "scores": score_table(record),
        "classes": _class_table(record),
        "confusion": _confusion_table(record, method),
    }
    if len(record.run.metrics) > 1:
        tables["comparisons"] = record.compare()
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"), autoescape=True)
    page = template.render(
        **tables,
        data_name=experiment.dataset,
        is_thorough=experiment.backbone == PROFILES["thorough"]["backbone"],
        method=method,
        methods=record.methods,
        baseline=_baseline(record),
        accuracy=MEASURE_TITLES[record.measures[1]],
        exclusive=data.exclusive,
        gain=record.gain,
        label=label,
        in_prose=lambda name: in_prose(name).strip("`"),
        descriptions={name: _description(record, name) for name in record.methods},
        mistakes=_mistakes(record, method, samples, dataset.depth),
        tested=record.counts.test,
        untested=int((tables["classes"]["tested"] == 0).sum()),
        settings=_settings(record, dataset),
        notes=notes_on(dataset, experiment),
    )
    scores, labels = record.scores(method)[0], record.arrays["1/labels"]
    texts = {"report.html": page}
    order = sorted(range(len(samples)), key=lambda row: (samples[row].id, samples[row].box or ()))
    boxed = any(sample.box for sample in samples)
    predictions = prediction_table(samples, boxed, data.classes, scores, data.exclusive, labels).iloc[order]
    texts["predictions.csv"] = as_csv(predictions.reset_index(drop=True), digits=4)
    for name, table in tables.items():
        texts |= {f"{name}.csv": as_csv(table), f"{name}.tex": as_latex(table, TABLES[name], f"tab:{name}")}
    # Excel needs the mark to read accents.
    files = {
        name: text.encode("utf-8-sig" if name.endswith(".csv") else "utf-8", "replace") for name, text in texts.items()
    }
    folder = user_path(folder)
    if all((folder / name).is_file() and (folder / name).read_bytes() == content for name, content in files.items()):
        return
    with new_files(folder) as staging:
        record.save(staging)
        for name, content in files.items():
            (staging / name).write_bytes(content)


def _description(record: Record, name: str) -> str:
    return method_named(name if name in METHODS else record.run.experiment.variants[name].method).description
