"""What a run has to do, and whether it can be done at all. It all follows from a rehearsal of the coders."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import psutil

from replicate.datasets.dataset import Dataset, Split
from replicate.errors import ReplicateError
from replicate.experiments import gram
from replicate.experiments.coders import first_features, make_coders
from replicate.experiments.coders.coder import Coder, Fitting
from replicate.experiments.features import Feature, OfMaps
from replicate.experiments.store import FeatureStore, ScratchStore, Wanted
from replicate.experiments.vectors import Coding
from replicate.features.sizes import Shape, View
from replicate.storage import cache_root, check_writable, size_text

DISK_BLOCK = 4096
FEW_SAMPLES = 10_000  # their classifiers take 3 GB at most
MAX_PIXELS = 16_000_000  # of one zoomed crop: about 3 GB of activations in the Winograd engine


class Plan(NamedTuple):
    """The passes that fill the cache, and the bytes of memory and of the cache that fitting the coders takes."""

    passes: list[Wanted]
    memory: float
    disk: float


def all_splits(dataset: Dataset) -> list[Split]:
    """With the one for an evaluation server."""
    return [*dataset.splits, *filter(None, [dataset.withheld])]


def rehearsed(dataset: Dataset, store: FeatureStore, split: Split) -> Iterator[tuple[Coder, Fitting]]:
    """A split's coders as if they were fitted, each with what its fitting would need."""
    for coder in make_coders(store.experiment):
        yield coder, coder.rehearse(store, split.train, dataset.labels[split.train])


def plan_run(dataset: Dataset, store: FeatureStore) -> Plan:
    """Whether or not the cache holds a pass already. No entry stands in two passes."""
    splits = all_splits(dataset)
    samples = sorted({sample for split in splits for side in split for sample in side})
    first = store.kept(first_features(make_coders(store.experiment)))

    def beyond_first(features: Iterable[Feature]) -> list[Feature]:
        return [entry for entry in store.kept(features) if entry not in first]

    draws: dict[int, list[Feature]] = defaultdict(list)
    fitted: list[Wanted] = []
    memory = disk = 0.0
    for split in splits:
        for coder, fitting in rehearsed(dataset, store, split):
            for sample, features in fitting.features.items():
                draws[sample] = beyond_first([*draws[sample], *features])
            fitted.append(dict.fromkeys(split.train + split.test, beyond_first(coder.fitted_features(store))))
            memory, disk = max(memory, fitting.memory), disk + fitting.disk
    return Plan([dict.fromkeys(samples, first), draws, *fitted], memory, disk)


def inputs(store: FeatureStore, sample: int, features: Iterable[Feature]) -> list[Shape]:
    """The sizes of the images that the network is given for some features of a sample."""
    for_maps: set[tuple[View, Shape]] = set()
    others: list[tuple[View, Shape]] = []
    for feature in features:
        shapes = [(feature.view, shape) for shape in feature.inputs(store.crop(sample, feature.view).shape)]
        if isinstance(feature, OfMaps):
            for_maps.update(shapes)
        else:
            others += shapes
    # A map's pass serves a pooled feature of the same size too.
    return [shape for _, shape in [*for_maps, *(each for each in others if each not in for_maps)]]


def disk(store: FeatureStore, wanted: Wanted) -> float:
    """The bytes that a pass adds to the cache."""
    backbone = store.network.backbone
    return sum(
        feature.disk(backbone, store.crop(sample, feature.view).shape) + DISK_BLOCK / 2
        for sample, features in wanted.items()
        for feature in features
    )


def check_sizes(store: FeatureStore) -> None:
    """Refuse a crop that would enter the network past its limit."""
    experiment = store.experiment
    zoomed = [coding for coding in experiment.codings() if coding.row.codes_descriptors]
    largest = {(experiment.view_of(coding), max(experiment.scales_of(coding))) for coding in zoomed}
    features = first_features(make_coders(experiment))
    features += [OfMaps(view, (zoom,), before_relu=False) for view, zoom in largest]
    for sample in range(len(store.regions)):
        for height, width in inputs(store, sample, features):
            if height * width > MAX_PIXELS:
                raise ReplicateError(
                    f"{store.regions[sample].name} would enter the network at {width} x {height}, past the limit of "
                    f"{MAX_PIXELS:,} pixels: use smaller scales or a smaller image"
                )


def check_memory(dataset: Dataset, store: FeatureStore) -> None:
    """Refuse a user's data if its classifiers would not fit in memory. Only a fitted pooling tells its length."""
    has_own_pooling = any(coding.row.coder == "function" for coding in store.experiment.codings())
    if not dataset.origin or len(dataset.samples) <= FEW_SAMPLES or has_own_pooling:
        return
    split, scratch = dataset.splits[0], ScratchStore(store.experiment, store.network, store.regions, store.cluster)
    lengths: dict[Coding, int] = {}
    for coder, _ in rehearsed(dataset, store, split):
        lengths |= gram.vector_lengths(coder, scratch, split.train[0])
    needed, present = gram.peak_bytes(store.experiment, lengths, split), psutil.virtual_memory().total
    if needed > present:
        raise ReplicateError(
            f"the classifiers would need {size_text(needed)} of memory, but there is {size_text(present)}: use fewer "
            "samples, or the balanced classifier with shorter vectors, as from --set vocabulary.pca=64"
        )


def check_disk(dataset: Dataset, store: FeatureStore) -> None:
    """Refuse a run whose cache entries would not fit."""
    check_writable(cache_root())
    free, plan = shutil.disk_usage(cache_root()).free, plan_run(dataset, store)
    if plan.disk + sum(disk(store, wanted) for wanted in plan.passes) <= free:  # quick, and nearly always so
        return
    needed = plan.disk + sum(disk(store, store.missing(wanted)) for wanted in plan.passes)
    if needed > free:
        raise ReplicateError(
            f"this run needs {size_text(needed)} more in the cache, but {cache_root()} has {size_text(free)} free: "
            "make room, or set REPLICATE_CACHE to a folder on a larger disk"
        )
