"""Fisher statistics of real persons, kept apart by zoom, and short enough to ship with the notebooks."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from replicate.coding.gmm import Mixture
from replicate.datasets.dataset import Dataset
from replicate.storage import replacing

STEPS = 7  # on each side of zero, so that a number takes four bits


class ShortStatistics(NamedTuple):
    """Of n training persons at M zooms. They hold no picture."""

    statistics: NDArray  # (n, M, K, 1 + 2D), as `scale_coding.zoom_statistics` gives them
    mixture: Mixture
    scales: NDArray  # (M,)
    labels: NDArray  # (n, C), of +1 and -1
    classes: NDArray  # (C,)
    ids: NDArray  # (n,)
    box_sizes: NDArray  # (n, 2)
    descriptors: NDArray  # (n, M): how many each zoom gave
    pixels: NDArray  # (n, M): the zoomed crop's area


def measure_short_statistics(dataset: Dataset, persons: int, device: str = "auto", **settings: Any) -> ShortStatistics:
    """Of the first `persons` of the training list in every second class. `settings` declare one Fisher vector."""
    from replicate.experiments.coders import make_coders  # torch is slow to import, and a page needs none
    from replicate.experiments.coders.fisher import FisherCoder
    from replicate.experiments.opening import checked
    from replicate.experiments.settings import make_experiment

    experiment = make_experiment(dataset, **settings)
    train, labels = dataset.splits[0].train, dataset.labels[:, ::2]
    chosen = [sample for column in labels.T for sample in [row for row in train if column[row] > 0][:persons]]
    with checked(experiment, dataset, device) as (dataset, store):
        (coder,) = make_coders(experiment)
        assert isinstance(coder, FisherCoder)
        coder.fit(store, train, dataset.labels[train])
        features, (vocabulary,) = coder.fitted_features(store), coder.vocabularies.values()
        store.fill(dict.fromkeys(chosen, features))
        zooms = [coder.zooms(store, sample, experiment.scales) for sample in chosen]
        return ShortStatistics(
            statistics=np.array([np.concatenate(store.read(sample, features)) for sample in chosen]),
            mixture=vocabulary.mixture,
            scales=np.array(experiment.scales),
            labels=labels[chosen],
            classes=np.array(dataset.classes[::2]),
            ids=np.array([dataset.samples[sample].id for sample in chosen]),
            box_sizes=store.box_sizes(chosen, coder.view),
            descriptors=np.array([own.descriptors for own in zooms]),
            pixels=np.array([own.pixels for own in zooms]),
        )


def save_short_statistics(path: Path, short: ShortStatistics) -> None:
    """Each component's sums at each zoom are kept as their signed roots, rounded to whole steps."""
    arrays = short._asdict() | short.mixture._asdict()
    del arrays["statistics"], arrays["mixture"]
    mass, sums = short.statistics[..., :1], short.statistics[..., 1:]
    roots = np.sign(sums) * np.sqrt(np.abs(sums))
    step = np.abs(roots).max(axis=-1, keepdims=True) / STEPS
    rounded = np.round(roots / np.where(step > 0, step, 1)).astype(np.int8)
    with replacing(path) as partial:
        np.savez_compressed(partial, mass=mass, step=step, rounded=rounded, **arrays)


def load_short_statistics(path: Path) -> ShortStatistics:
    """What `save_short_statistics` wrote."""
    arrays = dict(np.load(path))
    roots = arrays.pop("rounded") * arrays.pop("step")
    statistics = np.concatenate([arrays.pop("mass"), roots * np.abs(roots)], axis=-1)
    mixture = Mixture(*(arrays.pop(name) for name in Mixture._fields))
    return ShortStatistics(statistics, mixture, **arrays)
