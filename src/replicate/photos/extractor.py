"""A network's features of pictures. Descriptors are cached too, so that folds and explanations share them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from replicate.experiments import cache, patch_features
from replicate.experiments.parallel import each
from replicate.features.network import Network
from replicate.features.patches import from_shared_map
from replicate.features.pyramid import prepare
from replicate.features.sizes import PatchLayout
from replicate.features.weights import weights_file
from replicate.photos.pictures import Picture

LAYOUT = PatchLayout()


@functools.lru_cache(maxsize=2)
def _loaded(path: Path, version: tuple[int, int], layer: str | None, device: str) -> Network:
    return Network(str(path), layer, device)


def _tensor(picture: Picture) -> Tensor:
    return torch.from_numpy(picture.pixels.astype(np.float32))


class Extractor:
    """Cheap to make: the network is loaded once a process, however many estimators a search clones."""

    def __init__(self, backbone: str, layer: str | None = None, device: str = "auto") -> None:
        path = weights_file(backbone)
        self.network = _loaded(path, (path.stat().st_mtime_ns, path.stat().st_size), layer, device)

    def _entry(self, kind: str, picture: Picture, setting: object, compute: Callable[[], cache.Arrays]) -> cache.Entry:
        return cache.Entry(kind, (picture.name, self.network.identity, setting), compute)

    def descriptor_entry(self, picture: Picture, scale: float) -> cache.Entry:
        """The map (h, w, C) at one zoom, in float16."""
        return self._entry(
            "descriptors",
            picture,
            scale,
            lambda: {"map": patch_features.half(*self.network.descriptors(_tensor(picture), [scale]))},
        )

    def pooled_entry(self, picture: Picture) -> cache.Entry:
        """The network's own summary (D,) of the picture."""
        return self._entry("fc", picture, None, lambda: patch_features.fc6(self.network, _tensor(picture)))

    def patch_entry(self, picture: Picture, shared: bool = True) -> cache.Entry:
        """MOP's three levels (patches, D), from one shared pass or from a pass for each patch."""

        def compute() -> cache.Arrays:
            if not shared:
                return patch_features.each_patch(self.network, _tensor(picture), LAYOUT)
            (last_map,) = self.network.last_maps([prepare(_tensor(picture), LAYOUT)])
            geometry, levels = self.network.backbone.last_geometry, LAYOUT.levels(LAYOUT.side, LAYOUT.side)
            return patch_features.named_levels(from_shared_map(self.network.head, geometry, last_map, levels))

        return self._entry("patches", picture, (astuple(LAYOUT), shared), compute)

    def maps(self, picture: Picture, scales: Sequence[float]) -> list[NDArray]:
        """A map (h, w, C) in float32 for each zoom."""
        return [self.descriptor_entry(picture, scale).get()["map"].astype(np.float32) for scale in scales]

    def each[T, R](self, function: Callable[[T], R], items: Sequence[T], label: str) -> Iterator[R]:
        """`function` of each item, on as many threads as suit the network."""
        return each(function, items, label, self.network.workers)

    def fill(self, entries: Sequence[cache.Entry]) -> None:
        """The network pass."""
        list(
            self.each(
                lambda entry: bool(entry.get()), [entry for entry in entries if not entry.exists()], "Network pass"
            )
        )
