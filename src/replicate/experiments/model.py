"""A model: fitted coders and linear classifiers for one method, which score new images."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from operator import length_hint
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replicate.datasets.dataset import Dataset, Depth, Sample, Split
from replicate.datasets.in_memory import as_samples
from replicate.datasets.regions import Region
from replicate.errors import ReplicateError
from replicate.evaluation.calibration import Calibration, fit_calibration
from replicate.experiments import planning
from replicate.experiments.cache import nested, under
from replicate.experiments.coders import classifier_vectors, make_coders
from replicate.experiments.coders.coder import Coder
from replicate.experiments.experiment import Experiment, Variant
from replicate.experiments.fitting import Fitted, fit, summed, unit_names
from replicate.experiments.model_files import read_model, write_model
from replicate.experiments.opening import checked, load_network, precision_like, store_of
from replicate.experiments.store import FeatureStore, ScratchStore
from replicate.features.network import Network
from replicate.features.weights import needs_unknown_download
from replicate.parallel import progress

VECTORS_AT_ONCE = 256
NEW_SAMPLES_A_WORKER = 32  # their descriptors are in memory together
DESCRIBED = ("classes", "weights_sha256", "exclusive", "boxed", "precision", "depth")  # fields that are saved as JSON
TO_GET_PROBABILITIES = "fit it again, with the balanced classifier and two pictures or more of each class"


@dataclass(eq=False, repr=False)
class Model:
    """Its experiment has one variant. `linear` has the weights (d, C) and biases (C,) of each classifier that it sums.

    It is `exclusive` unless its classes are attributes, and `boxed` if it was fitted on boxes. Pictures of more than
    8 bits are read at its `depth`. It holds no network, only the name and hash of one, so it can be pickled.
    """

    experiment: Experiment
    classes: list[str]
    weights_sha256: str
    coders: list[Coder]
    linear: dict[Variant, tuple[NDArray, NDArray]]
    calibration: Calibration | None
    exclusive: bool
    boxed: bool
    precision: str  # that it was fitted in
    depth: Depth | None
    device: str = "auto"
    engine: str = "auto"

    def __repr__(self) -> str:
        return f"<Model: {self.method} with {self.experiment.backbone}, for {len(self.classes)} classes>"

    @property
    def method(self) -> str:
        """The name of its variant."""
        return next(iter(self.experiment.variants))

    @property
    def parts(self) -> list[Variant]:
        """The classifiers whose scores it sums. One that counts twice stands twice."""
        return self.experiment.variants[self.method].classifiers()

    def network(self) -> Network:
        """The one that it was fitted with."""
        network = load_network(
            self.experiment.backbone, self.experiment.layer, self.device, self.engine, precision_like(self.precision)
        )
        if network.backbone.digest != self.weights_sha256:
            raise ReplicateError(
                f"the model was fitted with other weights than {self.experiment.backbone}: give them as --backbone"
            )
        return network

    def regions(self, samples: Sequence[Sample], network: Network) -> Sequence[Region]:
        """New samples, once they are known to be readable and not too large."""
        return store_of(self.experiment, network, samples, self.depth).regions

    def scores(self, images: Any) -> NDArray:
        """(n, C) for paths, PIL images, arrays, or pairs of one and its box. A single one gives one row.

        The largest in a row is the prediction. An attribute is predicted where its score is above 0. Nothing is cached.
        """
        samples: Iterable[Sample] = as_samples(images)
        if isinstance(images, list):  # it is in memory already, and is checked whole. A generator's images may not be
            samples = list(samples)
            self.regions(samples, self.network())
        none = np.zeros((0, len(self.classes)), np.float32)
        return np.concatenate([none, *(scores for _, scores in self.scored(samples))])

    def scored(self, samples: Iterable[Sample]) -> Iterator[tuple[Sequence[Sample], NDArray]]:
        """A few samples at a time, with their scores (n, C). Nothing is kept of the earlier ones."""
        network = self.network()
        with progress("Scoring", length_hint(samples)) as bar:
            for batch in batched(samples, min(VECTORS_AT_ONCE, NEW_SAMPLES_A_WORKER * network.workers)):
                yield batch, self.scores_of(ScratchStore(self.experiment, network, self.regions(batch, network)))
                bar.update(len(batch))

    def scores_of(self, store: FeatureStore) -> NDArray:
        """(n, C) for all of a store's samples."""
        vectors = classifier_vectors(self.coders, store, range(len(store.regions)))
        return np.sum([vectors[part] @ self.linear[part][0] + self.linear[part][1] for part in self.parts], axis=0)

    def probabilities(self, images: Any) -> NDArray:
        """(n, C), calibrated on held-out training scores, as if all classes were equally likely beforehand."""
        if not self.calibration:
            raise ReplicateError(f"this model has no probabilities: {TO_GET_PROBABILITIES}")
        return self.calibration.probabilities(self.scores(images))

    def save(self, path: str | Path) -> None:
        """As one safetensors file, which `load_model` reads. The network is named, and not included."""
        if any(coding.own for coding in self.experiment.codings()):
            raise ReplicateError(
                f"a saved model holds no code, and {self.method} is a function of your own: pickle it instead"
            )
        arrays = nested("calibration", self.calibration._asdict() if self.calibration else {})
        for number, coder in enumerate(self.coders):
            arrays |= nested(f"coders/{number}", coder.arrays())
        for number, variant in enumerate(self.experiment.classifiers()):
            arrays[f"weights/{number}"], arrays[f"biases/{number}"] = self.linear[variant]
        described = {name: getattr(self, name) for name in DESCRIBED}
        write_model(path, described | {"experiment": self.experiment.as_stored().model_dump(mode="json")}, arrays)


def load_model(path: str | Path, backbone: str | None = None, device: str = "auto", engine: str = "auto") -> Model:
    """A model that `replicate fit` saved.

    `backbone` finds the weights of one that was fitted on a local file, or allows an unfamiliar network's download.
    """
    described, arrays = read_model(path)
    experiment = Experiment(**described["experiment"] | ({"backbone": backbone} if backbone else {}))
    if not backbone and needs_unknown_download(experiment.backbone):
        raise ReplicateError(
            f"{path} needs the network {experiment.backbone}, which is not on disk: to download it, give that name as "
            "--backbone"
        )
    coders = make_coders(experiment)
    for number, coder in enumerate(coders):
        coder.restore(under(f"coders/{number}", arrays))
    classifiers = enumerate(experiment.classifiers())
    linear = {variant: (arrays[f"weights/{number}"], arrays[f"biases/{number}"]) for number, variant in classifiers}
    calibration = under("calibration", arrays)
    model = Model(
        experiment=experiment,
        coders=coders,
        linear=linear,
        calibration=Calibration(**calibration) if calibration else None,
        device=device,
        engine=engine,
        **{name: described[name] for name in DESCRIBED},
    )
    model.network()  # other weights are refused at once
    return model


def fit_model(
    experiment: Experiment, dataset: Dataset, device: str = "auto", engine: str = "auto", precision: str = "auto"
) -> Model:
    """Fit an experiment's first variant on the first split's training samples or, if the splits are folds, on all."""
    experiment = experiment.only([next(iter(experiment.variants))])
    if experiment.candidates():
        raise ReplicateError("a model has one method: run the chosen variant first, and fit the candidate that wins")
    dataset = dataset.limited_to(experiment.subset)
    split = Split(dataset.test_sets[0] if dataset.cross_validated else dataset.splits[0].train, [])
    training, labels = dataset.with_splits([split]), dataset.labels[split.train]
    coders = []
    fitted: dict[Variant, Fitted] = {}
    with checked(experiment, training, device, engine, precision) as (_, store):
        planning.check_disk(training, store)
        planning.check_memory(training, store)
        units = unit_names(training, store)[split.train]
        for coder, own in fit(store, split, labels, units):
            coders.append(coder)
            fitted |= own
        weights = _weights(coders, store, split.train, fitted)
    held_out = {variant: own.held_out for variant, own in fitted.items() if own.held_out is not None}
    calibration = None
    if held_out:
        (scores,) = summed(experiment, held_out).values()
        calibration = fit_calibration(scores, labels, dataset.exclusive, units)
    return Model(
        experiment=experiment,
        classes=list(dataset.classes),
        weights_sha256=store.identity["weights_sha256"],
        coders=coders,
        linear={variant: (weights[variant], own.biases) for variant, own in fitted.items()},
        calibration=calibration,
        exclusive=dataset.exclusive,
        boxed=dataset.has_boxes,
        precision=store.identity["precision"],
        depth=dataset.depth,
        device=device,
        engine=engine,
    )


def _weights(
    coders: list[Coder], store: FeatureStore, train: list[int], fitted: dict[Variant, Fitted]
) -> dict[Variant, NDArray]:
    """Each classifier's weights (d, C): those that it has, or the sum of the training vectors by its coefficients."""
    by_sample = {variant: own.coefficients for variant, own in fitted.items() if len(own.coefficients) == len(train)}
    weights = {variant: own.coefficients for variant, own in fitted.items() if variant not in by_sample}
    for start in range(0, len(train) if by_sample else 0, VECTORS_AT_ONCE):
        rows = slice(start, start + VECTORS_AT_ONCE)
        vectors = classifier_vectors(coders, store, train[rows])
        for variant, coefficients in by_sample.items():
            weights[variant] = weights.get(variant, 0) + vectors[variant].T @ coefficients[rows]
    return weights
