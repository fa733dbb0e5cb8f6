"""The one way in which coders and classifiers are fitted, for a run's splits and for a model alike."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replicate.datasets.dataset import Dataset, Split
from replicate.evaluation.balanced import balanced_classifiers
from replicate.evaluation.cross_validation import held_out_scores
from replicate.evaluation.metrics import per_class
from replicate.evaluation.svm import median_calibration, svm_coefficients
from replicate.experiments.cache import Arrays
from replicate.experiments.coders import first_features, make_coders
from replicate.experiments.coders.coder import Coder
from replicate.experiments.experiment import Experiment, Variant
from replicate.experiments.gram import Products, classifier_inputs, coding_products
from replicate.experiments.store import FeatureStore
from replicate.experiments.vectors import Coding, vector_of
from replicate.parallel import progress


class Fitted(NamedTuple):
    """One variant's classifiers, as biases (C,) and coefficients (t, C) on the training vectors or, if the classifier
    took the vectors themselves, their weights (d, C).

    `scores` (n, C) are the test samples'. `held_out` (t, C) are the training samples', each from classifiers that did
    not see it; the papers' SVM gives them only where a choice depends on them.
    """

    coefficients: NDArray
    biases: NDArray
    scores: NDArray
    held_out: NDArray | None


def unit_names(dataset: Dataset, store: FeatureStore) -> NDArray:
    """For each sample (n,), a name that it shares with those that are not independent of it: its image's, at least."""
    names = np.array([region.digest[:16] for region in store.regions])
    if dataset.units is None:
        return names
    _, first, unit = np.unique(dataset.units, return_index=True, return_inverse=True)
    return names[first[unit]]


def fit(
    store: FeatureStore, split: Split, labels: NDArray, units: NDArray | None = None, recorded: Arrays | None = None
) -> Iterator[tuple[Coder, dict[Variant, Fitted]]]:
    """Each coder in turn, fitted, with the classifiers whose vectors it completes.

    Labels (t, C) and units (t,) are the training samples': test labels are not given to it. It keeps no coder, since a
    trained head or a last PCA takes a gigabyte. `recorded` are the arrays that an earlier record kept of this split.
    """
    experiment, samples = store.experiment, split.train + split.test
    coders = make_coders(experiment)
    store.fill(dict.fromkeys(samples, first_features(coders)))
    waiting = {variant: vector_of(experiment, variant) for variant in experiment.classifiers()}
    products: dict[Coding, Products | NDArray] = {}
    while coders:
        coder, fitted = coders.pop(0), {}
        with _timed(store, "fitting coders"):
            coder.adopt(recorded or {})
            coder.fit(store, split.train, labels)
        store.fill(dict.fromkeys(samples, coder.fitted_features(store)))
        with _timed(store, "coding and classifiers"), progress("Classifiers", len(coder.codings)) as bar:
            for coding, own in coding_products(coder, store, split):
                products[coding] = own
                del own  # it may take gigabytes, and so is kept only until its last vector is joined
                complete = [variant for variant, vector in waiting.items() if products.keys() >= set(vector.codings())]
                for variant in complete:
                    inputs = classifier_inputs(experiment, waiting.pop(variant), products, len(labels))
                    still_needed = {part for vector in waiting.values() for part in vector.codings()}
                    products = {part: products[part] for part in products.keys() & still_needed}
                    fitted[variant] = fit_classifiers(experiment, variant, inputs, labels, units)
                    del inputs
                bar.update()
        yield coder, fitted


@contextmanager
def _timed(store: FeatureStore, stage: str) -> Iterator[None]:
    """Add a block's time to a stage's, less what the network took of it."""
    start = time.perf_counter() - store.seconds["network"]
    yield
    store.seconds[stage] += time.perf_counter() - store.seconds["network"] - start


def fit_classifiers(
    experiment: Experiment, variant: Variant, inputs: NDArray, labels: NDArray, units: NDArray | None
) -> Fitted:
    """From inner products (train + test, train), or from vectors where `gram.takes_vectors` says so."""
    fitted = _fit(experiment, variant, inputs, labels, units)
    if fitted.held_out is None and variant in experiment.candidates():

        def scores(part_of_gram: NDArray, its_labels: NDArray) -> NDArray:
            return _fit(experiment, variant, part_of_gram, its_labels, None).scores

        return fitted._replace(held_out=held_out_scores(scores, inputs[: len(labels)], labels, units, experiment.seed))
    return fitted


def _fit(experiment: Experiment, variant: Variant, inputs: NDArray, labels: NDArray, units: NDArray | None) -> Fitted:
    count, held_out = len(labels), None
    c = variant.svm_c or experiment.svm_c
    if experiment.classifier == "balanced":
        coefficients, biases, held_out = balanced_classifiers(inputs[:count], labels, c, units)
    else:
        if variant.row.paper == "li" and not variant.svm_c:  # Li and Zhou give their penalty in the mean-loss form
            c = 1 / (count * experiment.mop_regularisation)
        coefficients, biases = svm_coefficients(inputs[:count], labels, c)
    if variant.calibrate:
        zero, unit = median_calibration(inputs[:count] @ coefficients + biases, labels)
        coefficients, biases = coefficients / unit, (biases - zero) / unit
        held_out = None if held_out is None else (held_out - zero) / unit
    scores = inputs[count:] @ coefficients + biases
    if not np.isfinite(scores).all():
        raise ValueError("the Gram matrix must be finite")
    return Fitted(coefficients, biases, scores, held_out)


def choose(
    experiment: Experiment, held_out: dict[Variant, NDArray], labels: NDArray
) -> tuple[Experiment, dict[str, list[float]]]:
    """The experiment with each choice made, and by name the held-out mAP of a `chosen` variant's candidates.

    Scores and labels (t, C) are the training samples'. Of equals, the first candidate wins.
    """

    def merits(variant: Variant) -> list[float]:
        return [float(per_class("map", labels, _sum(settled(part), held_out)).mean()) for part in variant.parts]

    def settled(variant: Variant) -> Variant:
        if variant.row.coder == "choice":
            return settled(variant.parts[int(np.argmax(merits(variant)))])
        return variant.model_copy(update={"parts": tuple(map(settled, variant.parts))})

    variants = experiment.variants
    found = {name: merits(variant) for name, variant in variants.items() if variant.row.coder == "choice"}
    return experiment.model_copy(update={"variants": {name: settled(each) for name, each in variants.items()}}), found


def _sum(variant: Variant, by_classifier: dict[Variant, NDArray]) -> NDArray:
    return np.sum([by_classifier[part] for part in variant.classifiers()], axis=0)


def summed(experiment: Experiment, by_classifier: dict[Variant, NDArray]) -> dict[str, NDArray]:
    """Each named variant's scores, from those of the classifiers that it sums."""
    return {name: _sum(variant, by_classifier) for name, variant in experiment.variants.items()}
