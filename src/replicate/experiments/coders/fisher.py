"""The coder of every scale coding and its controls, which one network pass serves (Khan et al., section 4)."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replicate.coding import scale_coding
from replicate.coding.gmm import Mixture
from replicate.coding.pca import Projection
from replicate.coding.vocabulary import FittedVocabulary, fit_vocabulary
from replicate.errors import ReplicateError
from replicate.experiments import cache
from replicate.experiments.coders.coder import Coder, Fitting
from replicate.experiments.coders.draws import plan_draws
from replicate.experiments.experiment import Experiment, Variant, Vocabulary
from replicate.experiments.features import Draw, Feature, OfMaps, QuadrantStatistics, Statistics
from replicate.experiments.methods import OwnMethod
from replicate.experiments.store import FeatureStore, Wanted
from replicate.experiments.vectors import Coding
from replicate.features.network import Network
from replicate.parallel import each

SIZE_BINS = 5
BYTES_TO_FIT = 30  # for each number of the drawn descriptors: they, and their squares, are held in float64


class FisherCoder(Coder):
    """It fits the vocabularies and the mean box. The arithmetic is that of `coding/scale_coding.py`."""

    def __init__(self, experiment: Experiment, codings: list[Coding]) -> None:
        super().__init__(experiment, codings)
        self.needed = list(dict.fromkeys(coding.variant.vocabulary for coding in codings))
        self.vocabularies: dict[Vocabulary, FittedVocabulary] = {}
        self.adopted: cache.Arrays = {}
        self.statistics: dict[Coding, list[Statistics]] = {}
        self.training_boxes = np.empty((0, 2))
        self.mean_box = np.ones(2)
        self.own_shapes: dict[OwnMethod, tuple[int, ...]] = {}

    def sample_vectors(self, store: FeatureStore, codings: Sequence[Coding], sample: int) -> list[NDArray]:
        features = {feature.name: feature for coding in codings for feature in self.statistics[coding]}
        found = dict(zip(features, store.read(sample, list(features.values())), strict=True))
        vectors = []
        for coding in codings:
            variant = coding.variant
            mixture = self.vocabularies[variant.vocabulary].mixture
            statistics = np.concatenate([found[feature.name] for feature in self.statistics[coding]])
            if coding.kind == "zooms":
                weights = self.weights(store, variant, sample)
                vectors.append(scale_coding.scale_coded(statistics, weights, mixture, variant.normalise))
            elif coding.kind == "quadrants":
                quarters = scale_coding.scale_coded(statistics, np.eye(4), mixture, "groups-only")
                # Four halves have the squared length of the whole crop's vector.
                vectors.append(quarters / 2 if variant.equal_levels else quarters)
            else:
                vectors.append(self._size_bin(store, sample))
        return vectors

    def weights(self, store: FeatureStore, variant: Variant, sample: int) -> NDArray:
        """How much each of a sample's zooms counts in each group: (groups, M)."""
        scales = self.experiment.scales_of(variant)
        if variant.own:
            weights = self._own_weights(variant.own, self.zooms(store, sample, scales))
        elif variant.groups:
            weights = scale_coding.group_weights(variant.groups, max(variant.groups) + 1)
        elif variant.row.groups_by == "scales":
            weights = scale_coding.absolute_weights(scales, variant.thresholds)
        elif variant.row.groups_by == "relative":
            (box,) = store.box_sizes([sample], self.view)
            weights = scale_coding.relative_weights(scales, box, self.mean_box, variant.thresholds)
        else:
            weights = scale_coding.invariant_weights(scales)
        if variant.power:
            descriptors = self.zooms(store, sample, scales).descriptors
            weights = scale_coding.equal_weights(weights, descriptors, variant.power)
        if variant.largest:
            weights = weights * scale_coding.small_enough(self.zooms(store, sample, scales).pixels, variant.largest)
        return weights

    def zooms(self, store: FeatureStore, sample: int, scales: Sequence[float]) -> scale_coding.Zooms:
        """What a weighting may know of a sample."""
        (box,) = store.box_sizes([sample], self.view)
        crop = store.crop(sample, self.view).shape
        shapes = [self.view.shape(*crop, scale) for scale in scales]
        return scale_coding.Zooms(
            scales=np.array(scales),
            relative=scale_coding.relative_scales(scales, box, self.mean_box),
            descriptors=np.array([store.network.backbone.descriptor_count(*shape) for shape in shapes]),
            pixels=np.prod(shapes, axis=1),
        )

    def _own_weights(self, method: OwnMethod, zooms: scale_coding.Zooms) -> NDArray:
        count, has_descriptors = len(zooms.scales), zooms.descriptors > 0
        weights = np.atleast_2d(np.asarray(method.function(zooms), np.float32))
        shapes = {weights.shape, self.own_shapes.setdefault(method, weights.shape)}
        if len(shapes) > 1 or weights.shape[1:] != (count,) or not weights.size:
            raise ReplicateError(
                f"{method.name} must give weights of one shape, (groups, {count}) or ({count},), and gave "
                f"{' and '.join(map(str, sorted(shapes)))}"
            )
        # A zoom with no descriptors has nothing to weigh, so dividing by their number does no harm.
        weights = np.where(has_descriptors, weights, 0)
        if not np.isfinite(weights).all():
            raise ReplicateError(f"{method.name} gave a weight that is not a finite number")
        return weights

    def _size_bin(self, store: FeatureStore, sample: int) -> NDArray:
        """One-hot: into which fifth of the training boxes the box falls, by its width plus its height."""
        edges = np.quantile(self.training_boxes.sum(axis=1), np.arange(1, SIZE_BINS) / SIZE_BINS)
        return np.eye(SIZE_BINS)[np.searchsorted(edges, store.box_sizes([sample], self.view).sum())]

    # What it needs of the network.

    def check(self, network: Network) -> None:
        if any(vocabulary.before_relu for vocabulary in self.needed) and network.backbone.before_relu is None:
            raise ReplicateError(
                f"{network.backbone.layer} of {network.backbone.name} does not end in a ReLU of its own: leave out "
                "before_relu and the sweep conv5, or use vgg16"
            )

    def features(self) -> list[Feature]:
        if self.experiment.keep == "statistics":
            return []  # they all depend on a vocabulary
        variants = [coding.variant for coding in self.codings]
        zooms = [OfMaps(self.view, self.experiment.scales_of(each), each.vocabulary.before_relu) for each in variants]
        return [level for feature in zooms for level in feature.maps]

    def fitted_features(self, store: FeatureStore) -> list[Feature]:
        features = store.kept(feature for own in self.statistics.values() for feature in own)
        # The paper's own vocabulary keeps its quadrants in any case, so that fv-sp can be added with no new pass.
        usual = [coding.variant for coding in self.codings if not coding.variant.scales]
        if any(variant.vocabulary == Vocabulary() for variant in usual):
            features.append(QuadrantStatistics(self.view, self.scales, False, self.vocabularies[Vocabulary()]))
        return features

    def _statistics_for(self, coding: Coding) -> list[Statistics]:
        variant = coding.variant
        scales, before_relu = self.experiment.scales_of(variant), variant.vocabulary.before_relu
        fitted = self.vocabularies[variant.vocabulary]
        if coding.kind == "quadrants":
            return [QuadrantStatistics(self.view, scales, before_relu, fitted, variant.largest)]
        return [Statistics(self.view, (scale,), before_relu, fitted) for scale in scales]

    # Fitting.

    def fit(self, store: FeatureStore, train: list[int], labels: NDArray) -> None:
        draws, fitted = self._draws_and_cached(store, train)
        store.fill(_by_sample(draws), "Vocabulary")  # one pass serves them all
        for vocabulary, own in draws.items():
            seed = self.experiment.seed + vocabulary.seed
            fitted[vocabulary] = fit_vocabulary(_drawn(store, own), vocabulary.components, vocabulary.pca, seed)
            cache.store("mixtures", self._key(store, vocabulary, own), fitted[vocabulary].arrays())
        self._use(fitted, store.box_sizes(train, self.view))

    def rehearse(self, store: FeatureStore, train: list[int], labels: NDArray) -> Fitting:
        draws, fitted = self._draws_and_cached(store, train)
        channels = store.network.backbone.channels
        fitted |= {vocabulary: _stand_in(vocabulary, channels) for vocabulary in draws}
        self._use(fitted, store.box_sizes(train, self.view))
        rows = [sum(len(draw.rows) for draw in own.values()) for own in draws.values()]
        return Fitting(_by_sample(draws), memory=BYTES_TO_FIT * max(rows, default=0) * channels)

    def _draws_and_cached(
        self, store: FeatureStore, train: list[int]
    ) -> tuple[dict[Vocabulary, dict[int, Draw]], dict[Vocabulary, FittedVocabulary]]:
        """The draws of the vocabularies that must be fitted, and those that were adopted or are in the cache."""
        draws, cached = {}, {}
        for vocabulary in self.needed:
            own = plan_draws(store, train, self.view, self.scales, vocabulary)
            adopted = cache.under(vocabulary.name, self.adopted)
            if arrays := adopted or cache.load("mixtures", self._key(store, vocabulary, own)):
                cached[vocabulary] = FittedVocabulary.of(arrays)
            else:
                draws[vocabulary] = own
        return draws, cached

    def _key(self, store: FeatureStore, vocabulary: Vocabulary, draws: dict[int, Draw]) -> str:
        drawn = [store.key(sample, draw) for sample, draw in draws.items()]
        return cache.digest(drawn, vocabulary.name, self.experiment.seed, self.experiment.keep)

    def _use(self, vocabularies: dict[Vocabulary, FittedVocabulary], training_boxes: NDArray) -> None:
        self.vocabularies = vocabularies
        self.training_boxes, self.mean_box = training_boxes, training_boxes.mean(axis=0)
        self.statistics = {coding: self._statistics_for(coding) for coding in self.codings}

    # Saving.

    def arrays(self) -> cache.Arrays:
        arrays = {"training_boxes": self.training_boxes}
        for vocabulary in self.needed:
            arrays |= cache.nested(vocabulary.name, self.vocabularies[vocabulary].arrays())
        return arrays

    def restore(self, arrays: cache.Arrays) -> None:
        fitted = {vocabulary: FittedVocabulary.of(cache.under(vocabulary.name, arrays)) for vocabulary in self.needed}
        self._use(fitted, arrays["training_boxes"])

    def recorded(self) -> tuple[dict[str, Any], cache.Arrays]:
        mixtures = {name: array for name, array in self.arrays().items() if name != "training_boxes"}
        return {}, cache.nested(self._folder_in_record(), mixtures)

    def adopt(self, recorded: cache.Arrays) -> None:
        self.adopted = cache.under(self._folder_in_record(), recorded)

    def _folder_in_record(self) -> str:
        """It names the view unless that is the usual one, and the zooms too if fv-area may share the view."""
        usual, area = (self.experiment.view_of(Variant(method=name)) for name in ("fv", "fv-area"))
        if (self.view, self.scales) == (usual, self.experiment.scales):
            return "mixtures"
        shared = self.scales != (1.0,) and (self.view == area or self.codings[0].variant.row.scales)
        return "-".join(map(str, ["mixtures", *astuple(self.view), *(self.scales if shared else ())]))


def _by_sample(draws: dict[Vocabulary, dict[int, Draw]]) -> Wanted:
    wanted: dict[int, list[Feature]] = defaultdict(list)
    for own in draws.values():
        for sample, draw in own.items():
            wanted[sample].append(draw)
    return wanted


def _drawn(store: FeatureStore, draws: dict[int, Draw]) -> NDArray:
    """The descriptors (N, C). They are read on the threads of a pass, so that a lost entry gets the same bits again."""
    rows = each(lambda sample: store.read(sample, [draws[sample]])[0], list(draws), "Reading", store.network.workers)
    return np.concatenate(rows)


def _stand_in(vocabulary: Vocabulary, channels: int) -> FittedVocabulary:
    """One of the right size, which no cache has seen."""
    size = min(vocabulary.pca or channels, channels)
    means = np.random.default_rng().random((vocabulary.components, size))
    pca = Projection(np.zeros(channels, np.float32), np.eye(size, channels, dtype=np.float32))
    return FittedVocabulary(Mixture(np.ones(len(means)), means, np.ones_like(means)), pca if vocabulary.pca else None)
