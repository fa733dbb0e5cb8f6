"""Every method on a user's photographs, from one network pass, and what that will cost."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import psutil
from numpy.typing import NDArray

from replicate.datasets.dataset import Split
from replicate.evaluation.bootstrap import resampled
from replicate.experiments.estimates import Needs, process_age, product_rate, seconds_each
from replicate.photos.coders import DESCRIPTORS_EACH, MOST_DESCRIPTORS
from replicate.photos.collection import Collection
from replicate.photos.extractor import Extractor
from replicate.photos.model import entries, fit_model
from replicate.photos.recipe import METHODS, Recipe, parts_of
from replicate.photos.splits import units


@dataclass(eq=False)
class Evaluation:
    """`scores` (tested, C) by method, each from a model that did not see its sample. `tested` indexes the rows."""

    photos: Collection
    recipe: Recipe
    splits: list[Split]
    network: dict[str, str]
    tested: list[int]
    scores: dict[str, NDArray]
    seconds: float

    @cached_property
    def resamples(self) -> dict[tuple[str, str], NDArray]:
        """By method and measure. What had to stay on one side of a split is resampled together too."""
        labels, sets = [self.photos.labels[self.tested]], [units(self.photos)[self.tested]]
        return {
            (m, measure): resampled(measure, labels, [s], sets)
            for m, s in self.scores.items()
            for measure in ("accuracy", "map")
        }


def _parts(photos: Collection) -> list[str]:
    boxed = any(picture.boxed for picture in photos.pictures)
    return [name for name in METHODS if name != "fused" and (boxed or name != "relative")]


def evaluate(
    photos: Collection, splits: list[Split], recipe: Recipe, device: str = "auto", parts: list[str] | None = None
) -> Evaluation:
    """Vocabularies, codebooks and SVMs are fitted afresh for each split."""
    photos.require_sound()
    start, parts = time.perf_counter(), parts or _parts(photos)
    parts_of(recipe.method, "relative" in parts)
    extractor = Extractor(recipe.backbone, recipe.layer, device)
    extractor.fill([entry for picture in photos.pictures for entry in entries(extractor, recipe, parts, picture)])
    by_split = []
    for train, test in splits:
        pictures = [photos.pictures[row] for row in train]
        model = fit_model(recipe, pictures, photos.labels[train], photos.classes, parts, device)
        by_split.append(model.part_scores([photos.pictures[row] for row in test]))
    tested = [row for split in splits for row in split.test]
    scores = {part: np.concatenate([each[part] for each in by_split])[np.argsort(tested)] for part in parts}
    scores["fused"] = np.sum([scores[part] for part in parts_of("fused", "relative" in parts)], axis=0)
    return Evaluation(
        photos, recipe, splits, extractor.network.identity, sorted(tested), scores, time.perf_counter() - start
    )


def estimate(photos: Collection, splits: list[Split], recipe: Recipe, device: str = "auto") -> Needs:
    """For `evaluate`, from timing the network on a typical picture. Nothing is cached."""
    extractor, parts = Extractor(recipe.backbone, recipe.layer, device), _parts(photos)
    seconds, count, workers = process_age(), len(photos.pictures), extractor.network.workers
    sizes = np.array([picture.pixels.size for picture in photos.pictures])
    typical = entries(extractor, recipe, parts, photos.pictures[np.abs(sizes - sizes.mean()).argmin()])
    numbers = sum(array.size for entry in typical for array in entry.compute().values())
    missing = sum(
        not all(entry.exists() for entry in entries(extractor, recipe, parts, each)) for each in photos.pictures
    )
    if missing:
        seconds += missing * seconds_each(lambda _: [entry.compute() for entry in typical], [0] * workers, workers)
    channels = extractor.network.backbone.channels
    length = 2 * recipe.components * channels * (2 + 2 * (len(recipe.cuts) + 1))
    fitting = min(DESCRIPTORS_EACH * count, MOST_DESCRIPTORS) * channels * (recipe.components + 32) * 600
    # As in `estimates.py`, steps that wait on memory count as the operations of a matrix product in the same time.
    seconds += len(splits) * (fitting + 3e11 + count * (5000 * numbers + length * (1500 + count))) / product_rate()
    memory = psutil.Process().memory_info().rss + 6 * count * length + 12 * count**2 + 30 * MOST_DESCRIPTORS * channels
    return Needs(seconds, memory, missing * numbers * (1.85 if extractor.network.backbone.summary else 0.8))
