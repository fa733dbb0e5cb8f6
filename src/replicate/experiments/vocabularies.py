"""Fitting a GMM without a second full pass over the training images (Khan et al., section 5.1)."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from replicate.coding.gmm import Mixture, fit_mixture
from replicate.errors import ReplicateError
from replicate.experiments import cache
from replicate.experiments.crops import Crops
from replicate.experiments.settings import Experiment, Vocabulary
from replicate.features.network import Network
from replicate.features.sizes import zoomed_size


def _drawn(network: Network, pixels: Tensor, scale: float, rows: NDArray) -> cache.Arrays:
    (descriptors,) = network.descriptors(pixels, [scale])
    return {"descriptors": descriptors.flatten(0, 1).cpu().numpy()[rows]}


def draws(crops: Crops, train: list[int], vocabulary: Vocabulary, experiment: Experiment) -> dict[int, cache.Entry]:
    """Each training image gives descriptors from one scale, drawn in proportion to how many that scale has."""
    seed, cells = experiment.seed + vocabulary.seed, crops.network.backbone.cells

    def draw(sample: int) -> cache.Entry | None:
        shapes = (zoomed_size(*crops.shape(sample), scale) for scale in experiment.scales)
        counts = np.array([cells(height) * cells(width) for height, width in shapes])
        if not counts.any():
            return None
        rng = np.random.default_rng([seed, int(cache.digest(crops.content(sample)), 16)])
        index = rng.choice(len(counts), p=counts / counts.sum())
        scale, rows = experiment.scales[index], rng.permutation(counts[index])[: vocabulary.descriptors].copy()
        return cache.Entry("draws", (crops.key(sample), scale, rows), lambda: crops.apply(_drawn, sample, scale, rows))

    chosen = np.sort(np.random.default_rng(seed).permutation(train)[: vocabulary.images]).tolist()
    return {sample: entry for sample in chosen if (entry := draw(sample))}


def mixture_entry(descriptors: NDArray, components: int, seed: int) -> cache.Entry:
    """The fields of the `Mixture` for descriptors (N, D)."""
    key = (descriptors, components, seed)
    return cache.Entry("mixtures", key, lambda: fit_mixture(*key)._asdict())


def fit_vocabulary(crops: Crops, train: list[int], vocabulary: Vocabulary, experiment: Experiment) -> Mixture:
    """The GMM of the descriptors in `draws`."""
    entries = draws(crops, train, vocabulary, experiment)
    if not entries:
        raise ReplicateError("no training crop is large enough to give a descriptor: use larger scales")
    crops.fill(entries.__getitem__, list(entries), "Vocabulary")
    descriptors = np.concatenate(crops.read(entries.__getitem__, list(entries), "descriptors"))
    return Mixture(**mixture_entry(descriptors, vocabulary.components, experiment.seed + vocabulary.seed).get())
