"""The time, memory and disk that a run needs. Each step is timed on a few typical samples, and the rest follows."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import psutil

from replicate.datasets.dataset import Dataset
from replicate.evaluation.products import inner_products
from replicate.experiments import cache, gram, planning
from replicate.experiments.store import FeatureStore, ScratchStore, Wanted
from replicate.experiments.vectors import Coding, vector_of
from replicate.features import devices
from replicate.features.network import PACK_PIXELS
from replicate.features.sizes import Shape
from replicate.parallel import each, threads
from replicate.storage import size_text

# Measured with VGG-16; the other networks need less.
BYTES_A_PIXEL = {"winograd": 230, "torch": 600}
SVM_A_PAIR = 1000.0  # of training samples and a class, in the operations that a matrix product would do in that time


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
    for _ in range(4):
        start = time.perf_counter()
        inner_products(square, square)
        best = min(best, time.perf_counter() - start)
    return 2 * len(square) ** 3 / best


def seconds_each[T](function: Callable[[T], object], items: list[T], workers: int) -> float:
    """Wall time an item, with all workers busy. The first round warms up, and quick work is repeated."""

    def timed(item: T) -> float:
        start = time.perf_counter()
        function(item)
        return time.perf_counter() - start

    first = each(timed, items, "Timing", workers)
    rounds = int(np.clip(1 / max(first), 1, 20))
    return float(np.mean(each(timed, items * rounds, "Timing", workers))) / workers


def estimate(dataset: Dataset, store: FeatureStore) -> Needs:
    """For what the cache does not hold yet. The time leaves out the fitting of vocabularies, PCAs and heads."""
    seconds = time.time() - psutil.Process().create_time()  # the imports and checks, which the real run needs too
    scratch = ScratchStore(store.experiment, store.network, store.regions, store.cluster)
    plan = planning.plan_run(dataset, store)
    passes = [missing for wanted in plan.passes if (missing := store.missing(wanted))]
    steps = [_of_passes(passes, scratch), _of_classifiers(dataset, store, scratch), Needs(0, plan.memory, plan.disk)]
    return Needs(
        seconds + sum(step.seconds for step in steps),
        psutil.Process().memory_info().rss + max(step.memory for step in steps),
        sum(step.disk for step in steps),
    )


def _of_passes(passes: Sequence[Wanted], scratch: ScratchStore) -> Needs:
    network, seconds, memory, disk = scratch.network, 0.0, 0.0, 0.0
    rates: dict[frozenset[type], tuple[float, float]] = {}  # passes of the same kinds of feature are timed once
    shapes: set[Shape] = set()
    for wanted in passes:
        inputs = {sample: planning.inputs(scratch, sample, features) for sample, features in wanted.items()}
        areas = {sample: [height * width for height, width in own] for sample, own in inputs.items()}
        shapes.update(*inputs.values())
        work = {sample: sum(own) or 1 for sample, own in areas.items()}  # with no input, each sample takes as long
        kinds = frozenset(map(type, next(iter(wanted.values()))))
        if kinds not in rates:
            rates[kinds] = _rates(scratch, wanted, work)
        seconds_a_pixel, true_share = rates[kinds]
        seconds += seconds_a_pixel * sum(work.values())
        disk += true_share * planning.disk(scratch, wanted)
        if not scratch.cluster and network.device.type == "cpu":
            at_once = sorted(max([min(sum(own), PACK_PIXELS), *own]) for own in areas.values())
            memory = max(memory, sum(at_once[-network.workers :]) * BYTES_A_PIXEL[network.engine])
    if scratch.identity["device"] != "cpu":  # the timing repeats its crops, so it has seen no planning
        plans = devices.plan_count(network.backbone.trunk, shapes)
        seconds += plans * devices.SECONDS_A_PLAN
        memory += 0 if scratch.cluster else plans * devices.BYTES_A_PLAN
    return Needs(seconds, memory, disk)


def _rates(scratch: ScratchStore, wanted: Wanted, work: dict[int, int]) -> tuple[float, float]:
    """Seconds for a unit of work, and true bytes for an expected one, since networks' features deflate differently."""
    mean = np.mean(list(work.values()))
    workers = max(1, scratch.cluster.threads()) if scratch.cluster else scratch.network.workers
    typical = sorted(work, key=lambda sample: abs(work[sample] - mean))[:workers]
    sizes: dict[int, float] = {}

    def compute(sample: int) -> None:
        found = scratch.renew({sample: wanted[sample]})
        entries = (cache.encoded(feature.kind, {"values": values}) for (_, feature), values in found.items())
        sizes[sample] = sum(len(entry) + planning.DISK_BLOCK / 2 for entry in entries)

    seconds = seconds_each(compute, typical * (workers // len(typical)), workers)
    expected = planning.disk(scratch, {sample: wanted[sample] for sample in typical})
    return seconds / float(np.mean([work[sample] for sample in typical])), sum(sizes.values()) / expected


def _of_classifiers(dataset: Dataset, store: FeatureStore, scratch: ScratchStore) -> Needs:
    """Coding is timed. The inner products and the classifiers follow from their shapes, in the first split."""
    experiment, splits = store.experiment, planning.all_splits(dataset)
    train, count = len(splits[0].train), len(splits[0].train + splits[0].test)
    by_area = sorted(splits[0].train, key=lambda sample: np.prod(store.regions[sample].box.size))
    typical, seconds = by_area[len(by_area) // 2], 0.0
    lengths: dict[Coding, int] = {}
    for coder, _ in planning.rehearsed(dataset, store, splits[0]):
        lengths |= gram.vector_lengths(coder, scratch, typical)
        start = time.perf_counter()
        coder.vectors(scratch, coder.codings, [typical] * 4 * threads())
        seconds += count * (time.perf_counter() - start) / (4 * threads())
    solving, in_products = 0.0, set()
    for variant in experiment.classifiers():
        vector = vector_of(experiment, variant)
        if gram.takes_vectors(experiment, length := vector.length(lengths), train):
            solving += 3 * train * length**2 + 2 * length**3
            continue
        in_products.update(vector.codings())
        balanced = experiment.classifier == "balanced"  # which takes one inverse, in float64
        solving += 5 * train**3 if balanced else len(dataset.classes) * train**2 * SVM_A_PAIR
    operations = (2 * count - train) * train * sum(lengths[coding] for coding in in_products) + solving
    memory = gram.peak_bytes(experiment, lengths, splits[0])
    return Needs(len(splits) * (seconds + operations / product_rate()), memory, 0)
