"""What a run still has to do, given the cache, and whether it can be done at all."""

import shutil
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from replicate.coding.gmm import Mixture
from replicate.datasets.dataset import Dataset, Split
from replicate.errors import ReplicateError
from replicate.experiments import cache
from replicate.experiments.crops import Crops
from replicate.experiments.fisher_features import FisherFeatures, needed_parts, scales_of
from replicate.experiments.head_training import head_key, trained_head
from replicate.experiments.patch_features import fc_entry, map_entry, one_pass, separate_passes
from replicate.experiments.settings import LI_METHODS, TRAINED_METHODS, Experiment, Vocabulary
from replicate.experiments.vocabularies import draws, mixture_entry
from replicate.features.network import MAX_PIXELS
from replicate.features.sizes import KHAN_LAYOUT, zoomed_size
from replicate.features.spp import PyramidHead
from replicate.storage import cache_root, check_writable, size_text

DEFLATED_BYTES = 0.85  # for one float16 activation after a ReLU, as measured on VGG-16's patches and maps
DISK_BLOCK = 4096


class Work(NamedTuple):
    """`amount` counts pixels for "descriptors", descriptor-components for "mixtures", and otherwise images."""

    stage: str
    amount: float
    disk: float


def check_feasible(experiment: Experiment, crops: Crops) -> None:
    """Refuse methods that the network cannot serve, and crops past its limit."""
    methods = {variant.method for variant in experiment.classifiers()}
    if methods & set(TRAINED_METHODS) and not isinstance(crops.network.head, PyramidHead):
        raise ReplicateError(
            f"{crops.network.backbone.name} has no fully connected layers for {' and '.join(TRAINED_METHODS)} "
            "to train: leave those methods out, or use vgg16"
        )
    for sample, (height, width) in enumerate(largest_inputs(experiment, crops)):
        if height * width > MAX_PIXELS:
            raise ReplicateError(
                f"{crops.regions[sample].image} would enter the network at {width} x {height}, past the limit of "
                f"{MAX_PIXELS:,} pixels: use smaller scales or a smaller image"
            )


def largest_inputs(experiment: Experiment, crops: Crops) -> Iterator[tuple[int, int]]:
    """For each sample, the height and width of the largest image that the network is given."""
    scales = scales_of([part for parts in needed_parts(experiment).values() for part in parts])
    patches = any(variant.method in LI_METHODS for variant in experiment.classifiers())
    for shape in map(crops.shape, range(len(crops.regions))):
        inputs = [(224, 224), *(zoomed_size(*shape, scale) for scale in scales[-1:])]
        yield max(inputs + [experiment.layout.shape(*shape)] * patches, key=lambda size: size[0] * size[1])


def check_disk(experiment: Experiment, dataset: Dataset, crops: Crops) -> None:
    """Refuse a run whose cache entries would not fit."""
    check_writable(cache_root())
    free = shutil.disk_usage(cache_root()).free
    if sum(work.disk for work in remaining(experiment, dataset, crops, consult_cache=False)) <= free:
        return
    needed = sum(work.disk for work in remaining(experiment, dataset, crops))
    if needed > free:
        raise ReplicateError(
            f"this run needs {size_text(needed)} more in the cache, but {cache_root()} has {size_text(free)} free: "
            "make room, or set REPLICATE_CACHE to a folder on a larger disk"
        )


def remaining(experiment: Experiment, dataset: Dataset, crops: Crops, consult_cache: bool = True) -> list[Work]:
    """The work that fills the cache. Without `consult_cache`, all of it."""
    splits = [*dataset.splits, *filter(None, [dataset.withheld])]
    work = [each for split in splits for each in _fisher_work(experiment, crops, split, consult_cache)]
    return work + list(_patch_work(experiment, dataset, crops, splits, consult_cache))


def feature_width(crops: Crops) -> int:
    """The length of the feature that the network's head gives."""
    head = crops.network.head
    return head.fc7.out_features if isinstance(head, PyramidHead) else crops.network.backbone.last_channels


def _on_disk(size: float) -> float:
    return size + DISK_BLOCK / 2


def _fisher_work(experiment: Experiment, crops: Crops, split: Split, consult_cache: bool) -> Iterator[Work]:
    parts, channels = needed_parts(experiment), crops.network.backbone.channels
    areas = {sample: np.prod(crops.shape(sample)) for sample in split.train + split.test}
    squares = np.square(experiment.scales)
    fitted: dict[Vocabulary, Mixture] = {}
    drawn: set[str] = set()
    for vocabulary in parts:
        entries = draws(crops, split.train, vocabulary, experiment)
        absent = [sample for sample, entry in entries.items() if not (consult_cache and entry.exists())]
        if entries and not absent:
            descriptors = np.concatenate([entry.get()["descriptors"] for entry in entries.values()])
            mixture = mixture_entry(descriptors, vocabulary.components, experiment.seed + vocabulary.seed)
            if mixture.exists():
                fitted[vocabulary] = Mixture(**mixture.get())
                continue
        yield Work("mixtures", len(entries) * vocabulary.descriptors * (vocabulary.components + 32), 0)
        for sample in absent:
            if (name := cache.digest(entries[sample].key)) not in drawn:  # vocabularies of one seed share their draws
                drawn.add(name)
                pixels = areas[sample] * (squares @ squares) / squares.sum()
                rows = min(vocabulary.descriptors, pixels / crops.network.backbone.geometry.stride**2)
                yield Work("descriptors", pixels, _on_disk(4 * rows * channels))
    features = FisherFeatures(crops, {vocabulary: parts[vocabulary] for vocabulary in fitted}, fitted)
    unfitted = {vocabulary: own for vocabulary, own in parts.items() if vocabulary not in fitted}
    for sample, area in areas.items():
        if missing := unfitted | features.missing(sample):
            sizes = [
                4 * vocabulary.components * (1 + 2 * channels) * (4 if isinstance(part, tuple) else 1)
                for vocabulary, own in missing.items()
                for part in own
            ]
            scales = scales_of([part for own in missing.values() for part in own])
            yield Work("descriptors", area * sum(scale**2 for scale in scales), sum(map(_on_disk, sizes)))


def _patch_work(
    experiment: Experiment, dataset: Dataset, crops: Crops, splits: list[Split], consult_cache: bool
) -> Iterator[Work]:
    methods = {variant.method for variant in experiment.classifiers()}
    samples = sorted({sample for split in splits for side in split for sample in side})
    layout, width, backbone = experiment.layout, feature_width(crops), crops.network.backbone

    def absent(entries: Iterator[cache.Entry], among: list[int] = samples) -> list[int]:
        return (
            [sample for sample, entry in zip(among, entries, strict=True) if not entry.exists()]
            if consult_cache
            else among
        )

    def patches(stage: str, missing: list[int]) -> Work:
        own = KHAN_LAYOUT if stage == "mop" else layout
        shapes = Counter(own.shape(*crops.shape(sample)) for sample in missing)
        windows = sum(count * sum(map(len, own.levels(*shape))) for shape, count in shapes.items())
        return Work(stage, len(missing), DEFLATED_BYTES * windows * width)

    if "fc" in methods:
        count = len(absent(fc_entry(crops, sample) for sample in samples))
        yield Work("fc", count, count * _on_disk(4 * width))
    for method in methods & {"mop", "mop-patches"}:
        yield patches(method, absent(map(separate_passes(crops, KHAN_LAYOUT if method == "mop" else layout), samples)))
    if methods & set(LI_METHODS[1:]):
        missing = absent(map_entry(crops, layout, sample) for sample in samples)
        cells = (
            sum(np.prod(layout.shape(*crops.shape(sample))) for sample in missing) / backbone.last_geometry.stride**2
        )
        yield Work("maps", len(missing), DEFLATED_BYTES / 3 * cells * backbone.last_channels)  # maps are sparser
    if "mop-spp" in methods:
        yield patches(
            "heads", absent(map(one_pass(crops, layout, backbone.head), samples)) if consult_cache else samples
        )
    for method in methods & set(TRAINED_METHODS):
        for train, test in splits:
            settings = (crops, train, dataset.labels[train], experiment, method == "mop-spp-multi")
            if consult_cache and cache.has("heads", head_key(*settings)):
                levels = one_pass(crops, layout, trained_head(*settings)[0])
                yield patches("heads", absent(map(levels, train + test), train + test))
            else:
                weights = sum(parameter.numel() for parameter in backbone.head.parameters())
                yield Work("training", len(train) * experiment.head_training.epochs, 4.4 * weights)
                yield patches("heads", train + test)
