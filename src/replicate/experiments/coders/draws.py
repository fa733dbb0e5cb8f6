"""The descriptors on which a vocabulary is fitted, drawn without a second full pass (Khan et al., section 5.1)."""

from collections.abc import Sequence

import numpy as np

from replicate.errors import ReplicateError
from replicate.experiments.cache import digest
from replicate.experiments.experiment import Vocabulary
from replicate.experiments.features import Draw
from replicate.experiments.store import FeatureStore
from replicate.features.sizes import View


def plan_draws(
    store: FeatureStore, train: Sequence[int], view: View, scales: Sequence[float], vocabulary: Vocabulary
) -> dict[int, Draw]:
    """Each of some training samples gives descriptors from one zoom, drawn in proportion to how many that zoom has."""
    asked = tuple(train), view, tuple(scales), vocabulary
    if asked in store.draws:  # a run asks when it is planned, and again when it is fitted
        return store.draws[asked]
    seed = store.experiment.seed + vocabulary.seed
    chosen = np.sort(np.random.default_rng(seed).permutation(train)[: vocabulary.images]).tolist()
    draws = {}
    for sample in chosen:
        crop = store.crop(sample, view).shape
        counts = np.array([store.network.backbone.descriptor_count(*view.shape(*crop, scale)) for scale in scales])
        if counts.any():
            rng = np.random.default_rng([seed, _seed_of_crop(store, sample, view)])
            index = rng.choice(len(counts), p=counts / counts.sum())
            rows = rng.permutation(counts[index])[: vocabulary.descriptors]
            draws[sample] = Draw(view, (scales[index],), vocabulary.before_relu, tuple(rows.tolist()))
    if not draws:
        raise ReplicateError("no training crop is large enough to give a descriptor: use larger scales")
    store.draws[asked] = draws
    return draws


def _seed_of_crop(store: FeatureStore, sample: int, view: View) -> int:
    """From its pixels, whatever their file is called. Every recorded vocabulary depends on this, so it must stay."""
    content: list[object] = [store.regions[sample].digest, store.crop(sample, view).edges]
    if store.experiment.longer_side:
        content.append(store.experiment.longer_side)
    return int(digest(content), 16)
