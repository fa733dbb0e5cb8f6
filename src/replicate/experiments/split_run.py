"""All that is fitted on one split: vocabularies, heads, codebooks and SVMs. Nothing here outlives its split."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replicate.coding.mop import pool_level
from replicate.coding.normalise import unit_length
from replicate.datasets.dataset import Split
from replicate.evaluation.svm import gram_matrix, svm_scores
from replicate.experiments.crops import Crops
from replicate.experiments.fisher_codings import gram_matrices
from replicate.experiments.fisher_features import FisherFeatures, needed_parts
from replicate.experiments.head_training import trained_head
from replicate.experiments.parallel import progress
from replicate.experiments.patch_features import Levels, fc_entry, map_entry, one_pass, separate_passes
from replicate.experiments.settings import FISHER_METHODS, LI_METHODS, Experiment, Variant
from replicate.experiments.vocabularies import fit_vocabulary
from replicate.features.sizes import KHAN_LAYOUT


class SplitRun:
    """Test labels are not given to it. `fitted`, `mixtures` and `seconds` fill as it works, for the record."""

    def __init__(self, experiment: Experiment, crops: Crops, split: Split, train_labels: NDArray) -> None:
        self.experiment, self.crops, self.split, self.train_labels = experiment, crops, split, train_labels
        self.samples = split.train + split.test
        mean_box_size = np.mean([crops.box_size(sample) for sample in split.train], axis=0)
        self.fitted: dict[str, Any] = {"mean_box_size": mean_box_size.tolist()}
        self.mixtures: dict[str, NDArray] = {}
        self.seconds: dict[str, float] = defaultdict(float)

    def scores(self) -> dict[str, NDArray]:
        """Test scores (n, C) for each of the experiment's variants."""
        families: dict[str, list[Variant]] = defaultdict(list)
        for variant in self.experiment.classifiers():
            families["fisher" if variant.method in FISHER_METHODS else variant.method].append(variant)
        scores: dict[Variant, NDArray] = {}
        for family, variants in families.items():
            scores |= self._fisher_scores(variants) if family == "fisher" else self._patch_scores(family, variants)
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

    def fisher_features(self) -> FisherFeatures:
        """Fit the vocabularies, and run the network pass."""
        parts = needed_parts(self.experiment)
        with self._timing("vocabularies"):
            mixtures = {each: fit_vocabulary(self.crops, self.split.train, each, self.experiment) for each in parts}
        for vocabulary, mixture in mixtures.items():
            name = "-".join(map(str, vocabulary.model_dump().values()))
            self.mixtures |= {f"{name}/{part}": array for part, array in mixture._asdict().items()}
        features = FisherFeatures(self.crops, parts, mixtures)
        with self._timing("network: descriptors"):
            features.fill_cache(self.samples)
        return features

    def _fisher_scores(self, variants: list[Variant]) -> dict[Variant, NDArray]:
        grams = gram_matrices(self.fisher_features(), variants, self.experiment.scales, *self.split)
        scores = {}
        with self._timing("coding and SVMs"), progress("Classifiers", len(variants)) as bar:
            for variant in variants:
                scores[variant] = svm_scores(next(grams), self.train_labels, self.experiment.svm_c)
                bar.update()
        return scores

    def _patch_scores(self, method: str, variants: list[Variant]) -> dict[Variant, NDArray]:
        if method == "fc":
            with self._timing("network: fc"):
                self.crops.fill(partial(fc_entry, self.crops), self.samples, "FC features")
            feature = unit_length(np.stack(self.crops.read(partial(fc_entry, self.crops), self.samples, "fc6")))
            blocks = [[feature] for _ in variants]
        else:
            levels = self.mop_levels(method, {level for variant in variants for level in variant.levels})
            blocks = [[levels[level] for level in variant.levels] for variant in variants]
        with self._timing("coding and SVMs"):
            return {variant: self.classify(method, own) for variant, own in zip(variants, blocks, strict=True)}

    def mop_levels(self, method: str, levels: Iterable[int]) -> dict[int, NDArray]:
        """Unit vectors (samples, d) for each of some levels of a MOP method."""
        patches = self._patches(method)
        with self._timing("VLAD and PCA"):
            return {level: self._pooled(method, patches, level) for level in sorted(levels)}

    def _patches(self, method: str) -> Levels:
        crops, layout = self.crops, KHAN_LAYOUT if method == "mop" else self.experiment.layout
        if method in ("mop", "mop-patches"):
            patches = separate_passes(crops, layout)
        else:
            with self._timing("network: shared maps"):
                crops.fill(partial(map_entry, crops, layout), self.samples, "Feature maps")
            head = crops.network.head
            if method != "mop-spp":
                with self._timing("training heads"):
                    pyramid = method == "mop-spp-multi"
                    head, losses = trained_head(crops, self.split.train, self.train_labels, self.experiment, pyramid)
                self.fitted[f"{method}-head"] = {"bins": list(head.bins), "losses": losses}
            patches, crops = one_pass(crops, layout, head), replace(crops, cluster=None)  # heads run here
        with self._timing(f"network: {method}"):
            crops.fill(patches, self.samples, f"Patches for {method}")
        return patches

    def _pooled(self, method: str, patches: Levels, level: int) -> NDArray:
        def features(sample: int) -> NDArray:
            return patches(sample).get()[str(level)]

        if level == 1:
            return unit_length(np.concatenate([features(sample) for sample in self.samples], dtype=np.float32))
        vectors, self.fitted[f"{method}-level{level}"] = pool_level(
            features, *self.split, self.experiment.mop_sizes, self.experiment.seed
        )
        return vectors

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - start
