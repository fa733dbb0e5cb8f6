"""The subcommands for a user's photographs. Each imports what it needs, so that help and typos answer at once."""

import sys
from argparse import Namespace
from collections import Counter
from typing import TYPE_CHECKING

from replicate.storage import check_new

if TYPE_CHECKING:
    from replicate.photos.collection import Collection
    from replicate.photos.recipe import Recipe


def _recipe(arguments: Namespace) -> "Recipe":
    from replicate.photos.recipe import make_recipe

    return make_recipe(**{name: getattr(arguments, name) for name in ("backbone", "layer", "scales", "method", "seed")})


def _tell(photos: "Collection", *more: str) -> None:
    for note in (*photos.notes, *more):
        print(f"Note: {note}", file=sys.stderr)
    photos.require_sound()


def _on_boxes(photos: "Collection") -> list[str]:
    from replicate.photos.recipe import NO_BOXES

    return [] if any(row.box for row in photos.rows) else [NO_BOXES]


def check(arguments: Namespace) -> None:
    """count and check your photographs, and estimate what evaluating them takes"""
    from replicate.photos import collection, evaluation, splits

    recipe, photos = _recipe(arguments), collection.read_labelled(arguments.photos)
    planned = splits.plan_splits(photos, seed=recipe.seed)
    for name in photos.classes:
        sides = Counter(row.side for row in photos.rows if row.label == name)
        detail = ", ".join(f"{sides[side]} {side}" for side in ("train", "val", "test") if sides[side])
        print(f"{sides.total():6}  {name}" + (f" ({detail})" if detail else ""), flush=True)
    _tell(photos, *_on_boxes(photos))
    protocol = "the given split" if photos.rows[0].side else f"{len(planned)} folds"
    print(
        f"{len(photos.rows)} samples in {len(photos.classes)} classes, and no problems. To evaluate them on {protocol}:"
    )
    print(evaluation.estimate(photos, planned, recipe, arguments.device))


def evaluate(arguments: Namespace) -> None:
    """compare the methods on your photographs, and write a report"""
    from replicate.photos import collection, evaluation, report, splits

    recipe = _recipe(arguments)
    report.check_destination(arguments.out)
    photos = collection.read_labelled(arguments.photos)
    planned = splits.plan_splits(photos, seed=recipe.seed)
    _tell(photos, *_on_boxes(photos))
    found = evaluation.evaluate(photos, planned, recipe, arguments.device)
    report.write_report(found, arguments.out)
    print(f"{'':8}  {'accuracy (95% interval)':23}  mAP")
    line = "{:8}" + "  {:5.1f} ({:5.1f} to {:5.1f}) " * 2
    for method, *values in report.score_table(found)[1:]:
        print(line.format(method, *values))
    print(f"The report is at {arguments.out / 'report.html'}")


def fit(arguments: Namespace) -> None:
    """fit a model to your photographs, and save it"""
    import numpy as np

    from replicate.photos import collection, model

    recipe = _recipe(arguments)
    check_new(arguments.out)
    photos = collection.read_labelled(arguments.photos)
    train = [index for index, row in enumerate(photos.rows) if row.side != "test"]
    if held_out := len(photos.rows) - len(train):
        photos.notes.append(f"the {held_out} samples of the test split are left out")
        absent = [name for column, name in enumerate(photos.classes) if column not in np.unique(photos.targets[train])]
        photos.problems += [f"class {name!r} has no training photograph: add one" for name in absent]
    _tell(photos, *_on_boxes(photos) * (recipe.method == "fused"))
    pictures = [photos.pictures[index] for index in train]
    model.fit_model(recipe, pictures, photos.labels[train], photos.classes, device=arguments.device).save(arguments.out)
    print(
        f"{recipe.method}, fitted on {len(train)} samples of {len(photos.classes)} classes, is saved as {arguments.out}"
    )


def predict(arguments: Namespace) -> None:
    """classify photographs with a saved model, as CSV on standard output"""
    from replicate.photos import collection, explanation, model, tables

    fitted = model.load_model(arguments.model, arguments.backbone, arguments.device)
    photos = collection.read_unlabelled(arguments.images)
    unboxed = fitted.boxed and not all(row.box for row in photos.rows)
    _tell(
        photos,
        *["the model was fitted on boxes, so it expects the subject to fill a photograph that has none"] * unboxed,
    )
    drawn = [
        arguments.explain / f"{n}-{row.path.stem[:50]}.png" for n, row in enumerate(photos.rows, 1) if arguments.explain
    ]
    for path in drawn:
        check_new(path)
    print(
        tables.as_csv(tables.prediction_table(photos.rows, fitted.classes, fitted.scores(photos.pictures)), 4), end=""
    )
    for path, picture in zip(drawn, photos.pictures, strict=False):
        explanation.explain(fitted, picture).figure().savefig(path, dpi=130)
