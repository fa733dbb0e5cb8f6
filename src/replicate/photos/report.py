"""An evaluation as one HTML file that works offline, and its tables as CSV and LaTeX."""

import base64
import io
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from replicate.evaluation.bootstrap import Interval
from replicate.evaluation.metrics import per_class
from replicate.experiments import provenance
from replicate.photos.evaluation import Evaluation
from replicate.photos.pictures import LONGER_SIDE
from replicate.photos.recipe import NO_BOXES
from replicate.photos.tables import Table, as_csv, as_latex, prediction_table
from replicate.storage import check_new, replacing

TABLES = ("scores", "classes", "confusion")
FILES = ("report.html", "predictions.csv", *(f"{name}.{kind}" for name in TABLES for kind in ("csv", "tex")))
MISTAKES_SHOWN = 24
DESCRIPTIONS = {
    "fc": "the network's own pooled feature: the baseline",
    "mop": "that, with VLAD of patches from one shared pass",
    "fv": "one Fisher vector for all zooms",
    "fv-equal": "the same, with equal weight for each zoom",
    "absolute": "a Fisher vector for each group of zooms",
    "relative": "the same, with zooms scaled by the box",
    "fused": "the sum of the scale codings' and the baseline's scores",
}


def check_destination(folder: Path) -> None:
    """An earlier report is never replaced."""
    for name in FILES:
        check_new(folder / name)


def score_table(found: Evaluation) -> Table:
    """Accuracy, mAP and the gain in mAP over the baseline, each with its 95% interval."""
    table: Table = [
        ["method", *(f"{name}{end}" for name in ("accuracy", "mAP", "gain") for end in ("", " low", " high"))]
    ]
    for method in found.scores:
        accuracy, precision = found.resamples[method, "accuracy"], found.resamples[method, "map"]
        values = (accuracy, precision, precision - found.resamples["fc", "map"])
        table.append([method, *(number for each in values for number in Interval.of(each))])
    return table


def _tables(found: Evaluation) -> dict[str, Table]:
    classes, labels = found.photos.classes, found.photos.labels[found.tested]
    precisions = np.transpose([per_class("map", labels, scores) for scores in found.scores.values()])
    counts = (labels > 0).T @ np.eye(len(classes), dtype=int)[found.scores[found.recipe.method].argmax(axis=1)]
    return {
        "scores": score_table(found),
        "classes": [
            ["class", "tested", *found.scores],
            *([n, int(c.sum()), *p] for n, c, p in zip(classes, counts, precisions, strict=True)),
        ],
        "confusion": [
            ["true class", *classes],
            *([name, *row] for name, row in zip(classes, counts.tolist(), strict=True)),
        ],
    }


def _mistakes(found: Evaluation) -> list[dict[str, object]]:
    scores, targets = found.scores[found.recipe.method], found.photos.targets[found.tested]
    margins = scores.max(axis=1) - scores[np.arange(len(scores)), targets]
    mistakes = []
    for at in np.argsort(-margins, kind="stable")[: min(MISTAKES_SHOWN, int(np.count_nonzero(margins)))]:
        thumbnail, file = Image.fromarray(found.photos.pictures[found.tested[at]].pixels), io.BytesIO()
        thumbnail.thumbnail((200, 200))
        thumbnail.save(file, "JPEG", quality=80)  # made from pixels alone, so it carries no location or other tag
        row = found.photos.rows[found.tested[at]]
        shown = {"name": row.name, "label": row.label, "predicted": found.photos.classes[scores[at].argmax()]}
        mistakes.append({**shown, "margin": margins[at], "jpeg": base64.b64encode(file.getvalue()).decode()})
    return mistakes


def write_report(found: Evaluation, folder: Path) -> None:
    """All of `FILES`."""
    tables, recipe, photos = _tables(found), found.recipe, found.photos
    given = any(row.side for row in photos.rows)
    settings = {
        "Samples": f"{len(photos.rows)} in {len(photos.classes)} classes, of which {len(found.tested)} are tested",
        "Protocol": "The given split" if given else f"{len(found.splits)} stratified folds, with their scores pooled",
        "Network": f"{found.network['architecture']}, layer {found.network['layer']}, on {found.network['device']}",
        "Weights' SHA-256": found.network["weights_sha256"],
        "Zooms": f"{', '.join(map(str, recipe.scales))}, of a longer side of {LONGER_SIDE} pixels",
        "Thresholds": ", ".join(map(str, recipe.cuts)) or "none",
        "Classifier": f"Linear SVMs with C = 1, and {recipe.components} Gaussians from seed {recipe.seed}",
        "Versions": ", ".join(f"{name} {version}" for name, version in provenance.versions().items()),
        "Commit": provenance.commit() or "unknown",
    }
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"), autoescape=True)
    page = template.render(
        **tables,
        method=recipe.method,
        settings=settings,
        descriptions=DESCRIPTIONS,
        mistakes=_mistakes(found),
        tested=len(found.tested),
        notes=[NO_BOXES] * ("relative" not in found.scores) + photos.notes,
    )
    rows = [photos.rows[row] for row in found.tested]
    predictions = prediction_table(rows, photos.classes, found.scores[recipe.method], truth=True)
    texts = {"report.html": page, "predictions.csv": as_csv(predictions, digits=4)}
    texts |= {f"{name}.csv": as_csv(table) for name, table in tables.items()}
    texts |= {f"{name}.tex": as_latex(table) for name, table in tables.items()}
    for name, text in texts.items():
        with replacing(folder / name) as partial:  # Excel needs the mark to read accents
            partial.write_text(text, encoding="utf-8-sig" if name.endswith(".csv") else "utf-8", errors="replace")
