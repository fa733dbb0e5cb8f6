"""All that is fitted on one split: vocabularies, heads, codebooks and SVMs. Nothing here outlives its split."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replicate.coding.mop import pool_level
from replicate.coding.normalise import unit_length
from replicate.datasets.dataset import Split
from replicate.evaluation.svm import gram_matrix, svm_scores
from replicate.experiments.crops import Crops
from replicate.experiments.fisher_features import FisherFeatures
from replicate.experiments.head_training import trained_head
from replicate.experiments.patch_features import Levels, fc_feature, one_pass, separate_passes, shared_map
from replicate.experiments.settings import FISHER_METHODS, LI_METHODS, Experiment, Variant, Vocabulary
from replicate.experiments.vocabularies import fit_vocabulary
from replicate.features.patches import KHAN_LAYOUT


class SplitRun:
    """Test labels are not given to it. `fitted`, `mixtures` and `seconds` fill as it works, for the record."""

    def __init__(self, experiment: Experiment, crops: Crops, split: Split, train_labels: NDArray) -> None:
        self.experiment, self.crops, self.split, self.train_labels = experiment, crops, split, train_labels
        self.samples = split.train + split.test
        self.mean_box_size = np.mean([crops.regions[sample].box.size for sample in split.train], axis=0)
        self.fitted: dict[str, Any] = {"mean_box_size": self.mean_box_size.tolist()}
        self.mixtures: dict[str, NDArray] = {}
        self.seconds: dict[str, float] = defaultdict(float)

    def scores(self) -> dict[str, NDArray]:
        """Test scores (n, C) for each of the experiment's variants."""
        classifiers = self.experiment.classifiers()
        scores = {}
        for method in dict.fromkeys(variant.method for variant in classifiers):
            variants = [variant for variant in classifiers if variant.method == method]
            for variant, blocks in zip(variants, self._blocks(method, variants), strict=True):
                with self._timing("coding and SVMs"):
                    scores[variant] = self.classify(method, blocks)
        return {
            name: np.sum([scores[part] for part in variant.classifiers()], axis=0)
            for name, variant in self.experiment.variants.items()
        }

    def classify(self, method: str, blocks: Iterable[NDArray]) -> NDArray:
        """Test scores (n, C) from the blocks (samples, d) of a vector, with the SVM of the method's paper."""
        count = len(self.split.train)
        if method in LI_METHODS:  # three unit vectors side by side, and a penalty in the mean-loss form
            gram, c = gram_matrix(blocks, count, unit_length=False), 1 / (count * self.experiment.mop_regularisation)
        else:
            gram, c = gram_matrix(blocks, count), self.experiment.svm_c
        return svm_scores(gram, self.train_labels, c)

    def _blocks(self, method: str, variants: list[Variant]) -> list[Iterator[NDArray]]:
        """For each variant of one method, the blocks (samples, d) of its vectors."""
        if method in FISHER_METHODS:
            return [self._fisher.blocks(variant, self.samples, self.mean_box_size) for variant in variants]
        if method == "fc":
            with self._timing("network: fc"):
                features = np.stack(list(self.crops.each(partial(fc_feature, self.crops), self.samples, "FC features")))
            return [iter([unit_length(features)]) for _ in variants]
        levels = self.mop_levels(method, {level for variant in variants for level in variant.levels})
        return [iter([levels[level] for level in variant.levels]) for variant in variants]

    def mop_levels(self, method: str, levels: Iterable[int]) -> dict[int, NDArray]:
        """Unit vectors (samples, d) for each of some levels of a MOP method."""
        patches = self._patches(method)
        with self._timing(f"network: {method}"):
            self.crops.visit(patches, self.samples, f"Patches for {method}")
        with self._timing("VLAD and PCA"):
            return {level: self._pooled(method, patches, level) for level in sorted(levels)}

    @cached_property
    def _fisher(self) -> FisherFeatures:
        variants = [variant for variant in self.experiment.classifiers() if variant.method in FISHER_METHODS]
        with self._timing("vocabularies"):
            mixtures = {
                vocabulary: fit_vocabulary(self.crops, self.split.train, vocabulary, self.experiment)
                for vocabulary in dict.fromkeys(variant.vocabulary for variant in variants)
            }
        for vocabulary, mixture in mixtures.items():
            name = "-".join(map(str, vocabulary.model_dump().values()))
            self.mixtures |= {f"{name}/{part}": array for part, array in mixture._asdict().items()}
        spatial = {Vocabulary(), *(variant.vocabulary for variant in variants if variant.method == "fv-sp")}
        features = FisherFeatures(self.crops, self.experiment.scales, mixtures, spatial & set(mixtures))
        with self._timing("network: descriptors"):
            features.fill_cache(self.samples)
        return features

    def _patches(self, method: str) -> Levels:
        layout = KHAN_LAYOUT if method == "mop" else self.experiment.layout
        if method in ("mop", "mop-patches"):
            return separate_passes(self.crops, layout)
        with self._timing("network: shared maps"):
            self.crops.visit(partial(shared_map, self.crops, layout), self.samples, "Feature maps")
        if method == "mop-spp":
            return one_pass(self.crops, layout, self.crops.network.head)
        with self._timing("training heads"):
            pyramid = method == "mop-spp-multi"
            head, losses = trained_head(self.crops, self.split.train, self.train_labels, self.experiment, pyramid)
        self.fitted[f"{method}-head"] = {"bins": list(head.bins), "losses": losses}
        return one_pass(self.crops, layout, head)

    def _pooled(self, method: str, patches: Levels, level: int) -> NDArray:
        if level == 1:
            return unit_length(np.concatenate([patches(sample)[0] for sample in self.samples], dtype=np.float32))
        vectors, self.fitted[f"{method}-level{level}"] = pool_level(
            lambda sample: patches(sample)[level - 1], *self.split, self.experiment.mop_sizes, self.experiment.seed
        )
        return vectors

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - start
