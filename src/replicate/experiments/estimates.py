"""The time, memory and disk that a run needs. The network is timed on a few of the run's own crops."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch

from replicate.coding.gmm import Mixture
from replicate.datasets.dataset import Dataset, Split
from replicate.experiments import patch_features, planning
from replicate.experiments.crops import Crops
from replicate.experiments.fisher_codings import VECTOR_BYTES, blocks_of
from replicate.experiments.fisher_features import encode, needed_parts, scales_of
from replicate.experiments.parallel import each, threads
from replicate.experiments.settings import FISHER_METHODS, Experiment
from replicate.features.patches import from_shared_map
from replicate.features.sizes import KHAN_LAYOUT
from replicate.storage import size_text

# Measured with VGG-16; the other networks need less.
BYTES_A_PIXEL = {"winograd": 230, "torch": 600}
# Steps that wait on memory or on Python, in the operations that a matrix product would do in the same time.
READ_AN_ENTRY, CODE_A_NUMBER, FIT_A_NUMBER, SVM_A_PAIR = 25e6, 1e3, 600.0, 500.0


class Needs(NamedTuple):
    """Seconds, bytes of memory at the peak, and bytes that the cache grows by."""

    seconds: float
    memory: float
    disk: float

    def __str__(self) -> str:
        duration = f"{self.seconds:.0f} seconds" if self.seconds < 120 else f"{self.seconds / 60:.0f} minutes"
        duration = duration if self.seconds < 7200 else f"{self.seconds / 3600:.1f} hours"
        return f"About {duration}, {size_text(self.memory)} of memory, and {size_text(self.disk)} more in the cache."


def product_rate() -> float:
    """Operations a second in a float32 matrix product, on all cores."""
    square, best = np.ones((1500, 1500), np.float32), np.inf
    other = square.copy()
    for _ in range(4):
        start = time.perf_counter()
        square @ other
        best = min(best, time.perf_counter() - start)
    return 2 * len(square) ** 3 / best


def seconds_each[T](function: Callable[[T], object], items: list[T], workers: int) -> float:
    """Wall time an item, with all workers busy. The first round warms up, and quick work is repeated."""

    def timed(item: T) -> float:
        start = time.perf_counter()
        function(item)
        return time.perf_counter() - start

    first = list(each(timed, items, "Timing", workers))
    rounds = int(np.clip(2 / max(first), 1, 20))
    return float(np.mean(list(each(timed, items * rounds, "Timing", workers)))) / workers


def process_age() -> float:
    """Seconds spent so far, on imports and checks, which the real run spends too."""
    return time.time() - psutil.Process().create_time()


def estimate(experiment: Experiment, dataset: Dataset, crops: Crops) -> Needs:
    """For what the cache does not hold yet. No feature is stored."""
    seconds, rate = process_age(), product_rate()
    work = planning.remaining(experiment, dataset, crops)
    amounts: dict[str, float] = defaultdict(float)
    for stage, amount, _ in work:
        amounts[stage] += amount
    seconds += sum(
        amount * _seconds_a_unit(stage, experiment, crops, rate) for stage, amount in amounts.items() if amount
    )
    peaks = [0.0]
    if not crops.cluster and crops.network.device.type == "cpu" and any(amounts.values()):
        pixels = sorted(height * width for height, width in planning.largest_inputs(experiment, crops))
        peaks.append(sum(pixels[-crops.workers :]) * BYTES_A_PIXEL[crops.network.engine])
    if amounts["training"]:
        peaks.append(18 * sum(parameter.numel() for parameter in crops.network.head.parameters()))
    for split in (*dataset.splits, *filter(None, [dataset.withheld])):
        operations, memory = _after_the_network(experiment, crops, split, len(dataset.classes))
        seconds += operations / rate
        peaks.append(memory)
    return Needs(seconds, psutil.Process().memory_info().rss + max(peaks), sum(each.disk for each in work))


def _seconds_a_unit(stage: str, experiment: Experiment, crops: Crops, rate: float) -> float:
    network, layout, channels = crops.network, experiment.layout, crops.network.backbone.channels
    if stage == "mixtures":
        return channels * FIT_A_NUMBER / rate
    if stage == "training":  # three windows an image, forwards and back, at a third of a product's speed
        return 3 * 6 * 3 * sum(parameter.numel() for parameter in network.head.parameters()) / rate
    if stage == "heads":
        backbone, levels = network.backbone, layout.levels(*layout.shape(*crops.shape(0)))
        cells = layout.side // backbone.last_geometry.stride
        last_map = torch.rand(cells, cells, backbone.last_channels, device=network.device)
        arguments = (network.head, backbone.last_geometry, last_map, levels)
        return seconds_each(lambda _: from_shared_map(*arguments), [0] * network.workers, network.workers)
    parts, rng = needed_parts(experiment), np.random.default_rng(0)
    shapes = {vocabulary: (vocabulary.components, channels) for vocabulary in parts}
    stand_ins = [
        (Mixture(np.ones(shape[0]), rng.random(shape), np.ones(shape)), parts[v]) for v, shape in shapes.items()
    ]
    tasks: dict[str, tuple[Any, ...]] = {
        "descriptors": (encode, stand_ins),
        "fc": (patch_features.fc6,),
        "mop": (patch_features.each_patch, KHAN_LAYOUT),
        "mop-patches": (patch_features.each_patch, layout),
        "maps": (patch_features.last_map, layout),
    }
    function, *task = tasks[stage]
    workers = max(1, crops.cluster.threads()) if crops.cluster else network.workers
    areas = np.prod([crops.shape(sample) for sample in range(len(crops.regions))], axis=1)
    typical = np.argsort(np.abs(areas - areas.mean()))[:workers].tolist()
    seconds = seconds_each(lambda sample: crops.apply(function, sample, *task), typical, workers)
    if stage != "descriptors":
        return seconds
    scales = scales_of([part for own in parts.values() for part in own])
    return seconds / (areas[typical].mean() * sum(scale**2 for scale in scales))


def _after_the_network(experiment: Experiment, crops: Crops, split: Split, classes: int) -> tuple[float, float]:
    """Operations and peak bytes of the vocabularies' input, the codings and the SVMs on one split."""
    train, count = len(split.train), len(split.train) + len(split.test)
    channels, variants = crops.network.backbone.channels, experiment.classifiers()
    grams = 12 * count * train + 8 * train**2
    operations, memory = len(variants) * classes * train**2 * SVM_A_PAIR, 0.0
    sizes = np.array([crops.box_size(sample) for sample in split.train + split.test])
    fisher = [variant for variant in variants if variant.method in FISHER_METHODS]
    blocks = {
        block for each in fisher for block in blocks_of(each, experiment.scales, sizes, sizes[:train].mean(axis=0))
    }
    for vocabulary, parts in needed_parts(experiment).items():
        length = 2 * vocabulary.components * channels
        own = sum(block.vocabulary == vocabulary for block in blocks)
        at_once = int(np.clip(VECTOR_BYTES // (4 * count * length), 1, own))
        operations += own * count * length * (CODE_A_NUMBER + 2 * train)
        operations += (1 + own / at_once) * count * len(parts) * READ_AN_ENTRY * min(threads(), 2) / 2
        drawn = min(train, vocabulary.images) * vocabulary.descriptors * channels
        memory = max(memory, 4 * at_once * count * length + grams, 30 * drawn)
    width, mop = planning.feature_width(crops), experiment.mop_sizes
    for method in {variant.method for variant in variants} - {"fc", *FISHER_METHODS}:
        layout = KHAN_LAYOUT if method == "mop" else experiment.layout
        length, held = mop.centres * min(mop.patch_dimensions, width), 0
        for level in layout.levels(*layout.shape(*crops.shape(0)))[1:]:
            fitted = min(train * len(level), mop.fitting_patches)
            side, reduced = min(fitted, width), train > mop.dimensions
            last_pca = (train**2 + 4 * count * mop.dimensions) * length * reduced
            operations += 2 * (fitted * side * width + 20 * side**3 + last_pca) + count * len(level) * width * 6000
            held += 4 * count * (mop.dimensions if reduced else length)
            memory = max(
                memory,
                held + grams,
                held + 8 * fitted * width + 12 * side**2,
                4 * train * (length + 4 * train) * reduced,
            )
    return operations, memory
