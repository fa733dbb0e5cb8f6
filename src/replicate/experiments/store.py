"""The feature store: a sample's features, from the cache or from the network, here or on a cluster."""

import functools
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from replicate.datasets.regions import Region
from replicate.errors import ReplicateError
from replicate.experiments import cache
from replicate.experiments.cluster import Cluster
from replicate.experiments.experiment import Experiment
from replicate.experiments.extraction import extract
from replicate.experiments.features import Draw, Feature, OfMaps, SharedPatches
from replicate.features.devices import device_memory
from replicate.features.network import Network
from replicate.features.pyramid import cut
from replicate.features.sizes import Crop, View, plan_crop
from replicate.parallel import each

SAMPLES_OF_AN_IMAGE = 8  # at once: they share its decoding, and their crops are in memory together

Wanted = Mapping[int, Sequence[Feature]]  # features by sample


class FeatureStore:
    """Samples are known by their index in `regions`. `seconds` counts the time spent in filling the cache.

    Where the experiment keeps descriptors, the cache holds the maps, and whatever follows from them is computed anew.
    """

    def __init__(
        self, experiment: Experiment, network: Network, regions: Sequence[Region], cluster: Cluster | None = None
    ) -> None:
        self.experiment = experiment
        self.network = network
        self.regions = regions
        self.cluster = cluster
        self.identity = (cluster or network).identity  # of the network that does the work
        self.seconds: dict[str, float] = defaultdict(float)
        self.draws: dict[tuple, dict[int, Draw]] = {}  # those that `plan_draws` has made
        self._crops: dict[tuple[int, View], Crop] = {}
        self._crop_names: dict[tuple[int, View], str] = {}

    def crop(self, sample: int, view: View) -> Crop:
        """Where a view's region lies."""
        if (sample, view) not in self._crops:
            region, settings = self.regions[sample], self.experiment
            box = region.box if view.region == "box" else None
            growth = view.growth or settings.growth
            crop = plan_crop(region.image_size, box, growth, settings.longer_side, settings.keep_detail)
            self._crops[sample, view] = crop
        return self._crops[sample, view]

    def picture(self, sample: int, view: View) -> Image.Image:
        """A view's region, for showing."""
        return cut(self.regions[sample].picture(), self.crop(sample, view))

    def box_sizes(self, samples: Sequence[int], view: View) -> NDArray:
        """Widths and heights (n, 2) at a zoom of 1, so that any resizing is folded into relative scales."""
        sizes = np.empty((len(samples), 2))
        for row, sample in enumerate(samples):
            crop = self.crop(sample, view)
            down, across = view.factors(*crop.shape)
            width, height = self.regions[sample].box.size
            sizes[row] = crop.factor * width * across, crop.factor * height * down
        return sizes

    def key(self, sample: int, feature: Feature) -> str:
        """Names a feature in the cache. A crop has dozens, so their common part is hashed once."""
        name = self._crop_names.get((sample, feature.view))
        if name is None:
            region, crop = self.regions[sample], self.crop(sample, feature.view)
            name = cache.digest(region.digest, region.upright, region.depth, crop, self.identity)
            self._crop_names[sample, feature.view] = name
        return name + feature.name

    def kept(self, features: Iterable[Feature]) -> list[Feature]:
        """The entries that the cache holds for the sake of these features, each once."""
        entries: dict[str, Feature] = {}
        for feature in features:
            for entry in feature.maps if isinstance(feature, OfMaps) and self._keeps_maps else [feature]:
                entries[entry.name] = entry
        return list(entries.values())

    def missing(self, wanted: Wanted) -> dict[int, list[Feature]]:
        """The entries that the cache lacks, for each sample that lacks any."""
        lacking = {
            sample: [entry for entry in self.kept(features) if not self._has(sample, entry)]
            for sample, features in wanted.items()
        }
        return {sample: entries for sample, entries in lacking.items() if entries}

    def fill(self, wanted: Wanted, label: str = "Network pass") -> None:
        """The network pass. Finished samples are set aside first, so that a resumed run's time left is true."""
        start = time.perf_counter()
        missing = self.missing(wanted)
        by_image: dict[str, list[int]] = defaultdict(list)
        for sample in missing:
            by_image[self.regions[sample].digest].append(sample)

        def work(samples: Sequence[int]) -> None:
            # Asked again, since another run on the same cache may have been quicker.
            self.renew(self.missing({sample: missing[sample] for sample in samples}))

        tasks = [task for samples in by_image.values() for task in batched(samples, SAMPLES_OF_AN_IMAGE)]
        each(work, tasks, label, self.workers_for(missing))
        self.seconds["network"] += time.perf_counter() - start

    def workers_for(self, wanted: Wanted) -> int:
        """How many samples should be under way at once."""
        local = all(isinstance(feature, SharedPatches) for features in wanted.values() for feature in features)
        return self.cluster.workers if self.cluster and not local else self.network.workers

    def read(self, sample: int, features: Sequence[Feature]) -> list[NDArray]:
        """Some of a sample's features. Either all follow from its descriptor maps, or none does."""
        of_maps = [feature for feature in features if isinstance(feature, OfMaps)]
        if self._keeps_maps and of_maps:
            return self.read_from_maps(sample, of_maps)
        return self._entries(sample, features)

    def maps(self, sample: int, feature: OfMaps) -> dict[float, NDArray]:
        """The descriptor maps (h, w, C) from which a feature follows, in float32 and by zoom."""
        maps = self._entries(sample, feature.maps)
        return {zoom: _widened(level).numpy() for zoom, level in zip(feature.zooms, maps, strict=True)}

    def read_from_maps(self, sample: int, features: Sequence[OfMaps]) -> list[NDArray]:
        """Features that are computed from the cached descriptor maps, and are not cached themselves."""
        needed = list(dict.fromkeys(level for feature in features for level in feature.maps))
        maps = dict(zip(needed, map(_widened, self._entries(sample, needed)), strict=True))
        geometry = self.network.backbone.geometry
        return [
            feature.of_maps([maps[level] for level in feature.maps], geometry, self.crop(sample, feature.view).shape)
            for feature in features
        ]

    @device_memory()
    def renew(self, wanted: Wanted) -> dict[tuple[int, Feature], NDArray]:
        """Compute and cache entries for samples of one image, whether or not the cache has them."""
        pairs = [(sample, feature) for sample, features in wanted.items() for feature in features]
        direct = [(sample, feature) for sample, feature in pairs if not isinstance(feature, SharedPatches)]
        found = dict(zip(direct, self._extract(direct), strict=True)) if direct else {}
        for sample, feature in pairs:
            if isinstance(feature, SharedPatches):
                (source,) = self._entries(sample, [feature.source])
                found[sample, feature] = feature.of_source(self.network, source, self.crop(sample, feature.view).shape)
            if not np.isfinite(found[sample, feature]).all():
                raise ReplicateError(
                    f"the network overflowed on {self.regions[sample].name}: use --precision float32, or other weights"
                )
            self._save(sample, feature, found[sample, feature])
        return found

    def _extract(self, pairs: Sequence[tuple[int, Feature]]) -> list[NDArray]:
        region = self.regions[pairs[0][0]]
        wanted = [(self.crop(sample, feature.view), feature) for sample, feature in pairs]
        task = functools.partial(extract, region, region.content(), wanted)
        return self.cluster.run(task) if self.cluster else task(self.network)

    def _entries(self, sample: int, entries: Sequence[Feature]) -> list[NDArray]:
        """Those that are missing or damaged are computed again."""
        found = [self._load(sample, entry) for entry in entries]
        lost = [entry for entry, array in zip(entries, found, strict=True) if array is None]
        renewed = self.renew({sample: lost}) if lost else {}
        return [renewed[sample, entry] if array is None else array for entry, array in zip(entries, found, strict=True)]

    @property
    def _keeps_maps(self) -> bool:
        return self.experiment.keep == "descriptors"

    def _has(self, sample: int, entry: Feature) -> bool:
        return cache.has(entry.kind, self.key(sample, entry))

    def _load(self, sample: int, entry: Feature) -> NDArray | None:
        arrays = cache.load(entry.kind, self.key(sample, entry))
        return arrays["values"] if arrays else None

    def _save(self, sample: int, entry: Feature, values: NDArray) -> None:
        cache.store(entry.kind, self.key(sample, entry), {"values": values})


class ScratchStore(FeatureStore):
    """Keeps its entries in memory and leaves the cache alone, for a few samples that will not come again."""

    def __init__(
        self, experiment: Experiment, network: Network, regions: Sequence[Region], cluster: Cluster | None = None
    ) -> None:
        super().__init__(experiment, network, regions, cluster)
        self.held: dict[str, NDArray] = {}

    def _has(self, sample: int, entry: Feature) -> bool:
        return self.key(sample, entry) in self.held

    def _load(self, sample: int, entry: Feature) -> NDArray | None:
        return self.held.get(self.key(sample, entry))

    def _save(self, sample: int, entry: Feature, values: NDArray) -> None:
        self.held[self.key(sample, entry)] = values


def _widened(level: NDArray) -> torch.Tensor:
    return torch.from_numpy(level).float()  # several times as fast as NumPy's conversion from float16
