"""Fitting a GMM without a second full pass over the training images (Khan et al., section 5.1)."""

import numpy as np
from numpy.typing import NDArray

from replicate.coding.gmm import Mixture, fit_mixture
from replicate.experiments import cache
from replicate.experiments.crops import Crops
from replicate.experiments.settings import Experiment, Vocabulary
from replicate.features.pyramid import zoomed_size


def fit_vocabulary(crops: Crops, train: list[int], vocabulary: Vocabulary, experiment: Experiment) -> Mixture:
    """Each training image gives descriptors from one scale, drawn in proportion to how many that scale has."""
    seed = experiment.seed + vocabulary.seed
    backbone = crops.network.backbone

    def draw(sample: int) -> NDArray:
        shapes = (zoomed_size(*crops.shape(sample), scale) for scale in experiment.scales)
        counts = np.array([backbone.cells(height) * backbone.cells(width) for height, width in shapes])
        if not counts.any():
            return np.empty((0, backbone.channels), np.float32)
        rng = np.random.default_rng([seed, int(cache.digest(crops.content(sample)), 16)])
        index = rng.choice(len(counts), p=counts / counts.sum())
        scale, rows = experiment.scales[index], rng.permutation(counts[index])[: vocabulary.descriptors]

        def compute() -> cache.Arrays:
            (descriptors,) = crops.network.descriptors(crops.pixels(sample), [scale])
            return {"descriptors": descriptors.flatten(0, 1).cpu().numpy()[rows]}

        return cache.cached("draws", (crops.key(sample), scale, rows), compute)["descriptors"]

    chosen = np.sort(np.random.default_rng(seed).permutation(train)[: vocabulary.images]).tolist()
    descriptors = np.concatenate(list(crops.each(draw, chosen, "Vocabulary")))
    key = (descriptors, vocabulary.components, seed)
    return Mixture(**cache.cached("mixtures", key, lambda: fit_mixture(*key)._asdict()))
