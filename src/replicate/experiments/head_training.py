"""Fitting fc6 and fc7 after an SPP layer, on one split's training images, with the convolutions frozen."""

from dataclasses import astuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from replicate.errors import ReplicateError
from replicate.experiments import cache
from replicate.experiments.crops import Crops
from replicate.experiments.parallel import progress
from replicate.experiments.patch_features import shared_map
from replicate.experiments.settings import Experiment
from replicate.features.patches import pool_windows
from replicate.features.spp import PyramidHead

COARSE_BINS = (3, 2, 1)  # He et al.'s levels below the finest


def _pretrained(crops: Crops) -> PyramidHead:
    assert isinstance(crops.network.head, PyramidHead)  # the runner has refused the others
    return crops.network.head


def _bins(crops: Crops, pyramid: bool) -> tuple[int, ...]:
    return _pretrained(crops).bins[0], *(COARSE_BINS if pyramid else ())


def head_key(crops: Crops, train: list[int], labels: NDArray, experiment: Experiment, pyramid: bool) -> object:
    """Names a trained head in the cache."""
    training = experiment.head_training.model_dump()
    settings = (_bins(crops, pyramid), astuple(experiment.layout), training, experiment.seed)
    return [crops.key(sample) for sample in train], labels, settings


def trained_head(
    crops: Crops, train: list[int], labels: NDArray, experiment: Experiment, pyramid: bool
) -> tuple[PyramidHead, list[float]]:
    """The pretrained head, with or without a pyramid, after training on labels (train, C); and each epoch's loss.

    An epoch shows each image whole, one large patch and one small patch. Both heads see the same windows in the
    same order, with the same dropout, so they differ by the pyramid alone.
    """
    head = _pretrained(crops).with_bins(_bins(crops, pyramid))

    def compute() -> cache.Arrays:
        with torch.random.fork_rng():
            torch.manual_seed(experiment.seed)
            losses = _train(head, crops, train, labels, experiment)
        return {"losses": np.array(losses)} | {name: value.cpu().numpy() for name, value in head.state_dict().items()}

    entry = cache.Entry("heads", head_key(crops, train, labels, experiment, pyramid), compute).get()
    losses = entry.pop("losses").tolist()
    head.load_state_dict({name: torch.from_numpy(value) for name, value in entry.items()})
    return head.eval().requires_grad_(False), losses


def _train(head: PyramidHead, crops: Crops, train: list[int], labels: NDArray, experiment: Experiment) -> list[float]:
    settings, layout, device = experiment.head_training, experiment.layout, crops.network.device
    geometry = crops.network.backbone.last_geometry
    classifier = nn.Linear(head.fc7.out_features, labels.shape[1], device=device)
    for parameter in classifier.parameters():
        nn.init.zeros_(parameter)
    model = nn.Sequential(head, classifier).train().requires_grad_()
    optimiser = torch.optim.SGD(model.parameters(), settings.learning_rate, settings.momentum, fused=True)
    targets = torch.from_numpy((labels > 0) / np.maximum((labels > 0).sum(axis=1, keepdims=True), 1)).float().to(device)
    rng = np.random.default_rng(experiment.seed)

    def pooled(sample: int) -> torch.Tensor:
        levels = layout.levels(*layout.shape(*crops.shape(sample)))
        windows = [level[rng.integers(len(level))] for level in levels]
        return pool_windows(head, geometry, shared_map(crops, layout, sample), windows)

    losses = [0.0] * settings.epochs
    with progress("Training the head", settings.epochs * len(train)) as bar:
        for epoch in range(settings.epochs):
            order = rng.permutation(len(train))
            for start in range(0, len(train), settings.images_per_step):
                rows = order[start : start + settings.images_per_step].tolist()
                outputs = model(torch.cat([pooled(train[row]) for row in rows]))
                loss = nn.functional.cross_entropy(outputs, targets[rows].repeat_interleave(3, dim=0))
                if not loss.isfinite():
                    raise ReplicateError("the head's training diverged: lower head_training.learning_rate")
                loss.backward()
                optimiser.step()
                optimiser.zero_grad()
                losses[epoch] += loss.item() * len(rows) / len(train)
                bar.update(len(rows))
    return losses
