"""Trying a weighting of the zooms on real persons in seconds, from the short statistics that come with the book."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import StratifiedKFold

from replicate.coding.scale_coding import Zooms, relative_scales, scale_coded
from replicate.errors import ReplicateError
from replicate.evaluation.bootstrap import Interval
from replicate.evaluation.svm import svm_scores
from replicate.experiments import cache
from replicate.experiments.sampling import CachedSampling
from replicate.experiments.studies.short_statistics import load_short_statistics
from replicate.reporting.names import label
from replicate.reporting.sources import our_record, result_path
from replicate.reporting.tables import GAIN, make_table

FOLDS = 4

WeightsOf = Callable[[Zooms], ArrayLike]


class Trial:
    """The persons of `results/stanford40-short.npz`, at all of its zooms or at those in `scales`.

    `seed` deals the folds. The mean box is that of all the persons, since it needs no label.
    """

    def __init__(self, scales: Sequence[float] | None = None, seed: int = 0) -> None:
        short = load_short_statistics(result_path("stanford40-short"))
        kept = _positions(short.scales.tolist(), scales)
        self.scales, self.statistics = short.scales[kept], short.statistics[:, kept]
        self.mixture, self.labels, self.seed = short.mixture, short.labels, seed
        relative = relative_scales(self.scales, short.box_sizes, short.box_sizes.mean(axis=0))
        persons = zip(relative, short.descriptors[:, kept], short.pixels[:, kept], strict=True)
        self.zooms = [Zooms(self.scales, *person) for person in persons]
        self.sampling = CachedSampling([short.labels], [short.ids])

    def vectors(self, weighting: WeightsOf) -> NDArray:
        """Each person's vector (n, d), from a function that gives weights (groups, M), or (M,) for one group."""
        weights = [np.atleast_2d(np.asarray(weighting(zooms), np.float32)) for zooms in self.zooms]
        shapes, count = sorted({own.shape for own in weights}), len(self.scales)
        if len(shapes) > 1 or shapes[0][1:] != (count,) or not weights[0].size:
            raise ReplicateError(f"a weighting must give one shape, (groups, {count}) or ({count},), and gave {shapes}")
        if not np.isfinite(weights).all():
            raise ReplicateError("a weighting gave a weight that is not a finite number")
        persons = zip(self.statistics, weights, strict=True)
        return np.array([scale_coded(statistics, own, self.mixture) for statistics, own in persons])

    def scores(self, weighting: WeightsOf) -> NDArray:
        """Each person's scores (n, C), from SVMs that were trained on the other folds."""
        vectors = self.vectors(weighting)
        key = cache.digest(vectors, self.labels, FOLDS, self.seed)  # so an edit pays only for what it changed
        return cache.load_or_compute("trials", key, lambda: {"scores": self._held_out(vectors)})["scores"]

    def _held_out(self, vectors: NDArray) -> NDArray:
        gram, scores = vectors @ vectors.T, np.empty(self.labels.shape, np.float32)
        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=self.seed)
        for train, test in folds.split(vectors, self.labels.argmax(axis=1)):
            scores[test] = svm_scores(gram[np.ix_([*train, *test], train)], self.labels[train])
        return scores

    def gain(self, first: WeightsOf, second: WeightsOf) -> Interval:
        """`first` minus `second` in points of mAP, with its 95% paired interval."""
        return self.sampling.gain("map", [self.scores(first)], [self.scores(second)])

    def table(self, weightings: Mapping[str, WeightsOf]) -> pd.DataFrame:
        """Each weighting's mAP, and its gain over the first.

        Where a name is that of a variant in our full-size record, such as "absolute", its gain there stands beside.
        """
        record, baseline = our_record("stanford40"), next(iter(weightings))
        scores = {name: [self.scores(weighting)] for name, weighting in weightings.items()}
        rows = []
        for name in weightings:
            row = {"Method": label(name), "mAP": self.sampling.score("map", scores[name])}
            if name != baseline:
                row["Gain"] = self.sampling.gain("map", scores[name], scores[baseline])
                if {name, baseline} <= set(record.with_scores):
                    row["At full size"] = record.gain(name, baseline)
            rows.append(row)
        caption = f"Live: short vectors of {len(self.labels):,} of Stanford-40's training persons, from VGG-16."
        if any("At full size" in row for row in rows):
            caption += " The full-size gain is recorded, and no edit changes it."
        return make_table(rows, caption, {"Gain": GAIN, "At full size": GAIN})


def _positions(recorded: list[float], scales: Sequence[float] | None) -> list[int]:
    if scales is None:
        return list(range(len(recorded)))
    if not scales or not set(scales) <= set(recorded):
        raise ReplicateError(f"scales cannot be {list(scales)}: the short statistics have only the zooms {recorded}")
    return sorted({recorded.index(scale) for scale in scales})
