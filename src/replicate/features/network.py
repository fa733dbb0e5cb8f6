"""A backbone on a device, ready to turn images (H, W, 3), from 0 to 255, into activations."""

import copy
import threading
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from replicate.engine.processor import this_processor
from replicate.engine.stages import winograd_stages
from replicate.errors import ReplicateError
from replicate.features.backbones import Backbone, load_backbone
from replicate.features.devices import choose_device, device_memory
from replicate.features.engines import Stage, torch_stages
from replicate.features.pyramid import resize, zoom
from replicate.features.sizes import INPUT_SIDE
from replicate.features.windows import MapShape
from replicate.interrupts import check_stop
from replicate.parallel import threads

ENGINES = ("auto", "winograd", "torch")
PRECISIONS = {"winograd": ("float32", "int16", "int8"), "torch": ("float32", "float16")}
BITS = {"float32": 32, "float16": 16, "int16": 16, "int8": 8}
# These ask for whichever precision of that size the device has, and for a more exact one where it has none.
ANY_16_BITS, ANY_8_BITS = "16-bit", "8-bit"
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, as in training
GPU_WORKERS = 4  # while one waits for the device, the others decode and store
PACK_PIXELS = 1_000_000  # small images go through a layer together, up to this size


class Network:
    """Safe to call from several threads at once. `backbone` is what `load_backbone` takes, or what it gives.

    The precision "auto" is the fastest for this network and device. `precision` then says which that is.
    """

    @device_memory()
    def __init__(
        self,
        backbone: str | Backbone,
        layer: str | None = None,
        device: str = "auto",
        engine: str = "auto",
        precision: str = "float32",
    ) -> None:
        self.device = choose_device(device)
        self.backbone = backbone if isinstance(backbone, Backbone) else load_backbone(backbone, layer)
        self.engine = _engine_for(self.backbone, engine, self.device, precision)
        self.precision = choose_precision(precision, self.engine, self.device.type, bool(self.backbone.transformer))
        self._built: dict[str, list[Stage]] = {}
        self._building = threading.Lock()
        head = self.backbone.head
        self.head = head if self.device.type == "cpu" else copy.deepcopy(head).to(self.device)
        mean, deviation = torch.tensor(self.backbone.normalisation or (MEAN, DEVIATION), device=self.device)
        # (pixel / 255 - mean) / deviation, in one step.
        self._gain, self._shift = 1 / (255 * deviation), -mean / deviation

    @property
    def identity(self) -> dict[str, str]:
        """All about this network that its outputs depend on."""
        return {
            "architecture": self.backbone.name,
            "layer": self.backbone.layer,
            "weights_sha256": self.backbone.digest,
            "engine": self.engine,
            "device": self.device.type,
            "precision": self.precision,
        }

    @property
    def workers(self) -> int:
        """How many threads should call at once: the kernel uses one core a call, where torch spreads a call."""
        if self.device.type != "cpu":
            return GPU_WORKERS
        return threads() if self.engine == "winograd" else 1

    def maps(self, images: Iterable[Tensor], before_relu: bool = False) -> list[Tensor]:
        """The map (h, w, C) of local descriptors of each image, at its own size. Too small an image has none."""
        return self._run(["before_relu" if before_relu else "trunk"], self.backbone.shape, images)

    def descriptors(self, pixels: Tensor, scales: Sequence[float]) -> list[Tensor]:
        """A map (h, w, C) of local descriptors for each zoom of one image (Khan et al., section 4)."""
        pixels = pixels.to(self.device)
        return self.maps(zoom(pixels, scale) for scale in scales)

    def last_maps(self, images: Iterable[Tensor]) -> list[Tensor]:
        """The map (h, w, C) that the head pools, for each image at its own size."""
        parts = ["whole"] if self.backbone.whole else ["trunk", "tail"]
        return self._run(parts, self.backbone.last_shape, images)

    def pooled(self, images: Iterable[Tensor], layer: int) -> Tensor:
        """One feature (N, D) for each image, at the size that they share.

        It is fc6 or fc7 after its ReLU (`layer` is 6 or 7), or else the network's pooled map or class token.
        """
        images = map(self._large_enough, images)
        if self.backbone.summary:
            return torch.stack(self._run(["summary"], self.backbone.last_shape, images)).flatten(1)
        maps = torch.stack(self.last_maps(images)).permute(0, 3, 1, 2)
        return self.head(self.head.pool(maps), layer)

    def maps_and_pooled(self, images: Iterable[Tensor]) -> tuple[list[Tensor], Tensor]:
        """What `maps` and `pooled(layer=6)` give, for images of any sizes, from one pass where the network allows."""
        images = [self._large_enough(image) for image in images]
        if self.backbone.transformer:
            both = self._run(["transformer"], self.backbone.shape, images)
            return self._through("trunk", both), torch.stack(self._through("summary", both)).flatten(1)
        maps = self.maps(images)
        if self.backbone.summary or self.backbone.whole:
            return maps, torch.cat([self.pooled([image], 6) for image in images])
        windows = [self.head.pool(last.permute(2, 0, 1)[None]) for last in self._through("tail", maps)]
        return maps, self.head(torch.cat(windows), 6)

    def fully_connected(self, images: Iterable[Tensor], layer: int) -> Tensor:
        """The `pooled` feature (N, D) of images warped to 224 x 224."""
        return self.pooled((resize(image.to(self.device), INPUT_SIDE, INPUT_SIDE) for image in images), layer)

    def _large_enough(self, image: Tensor) -> Tensor:
        height, width = image.shape[:2]
        side = self.backbone.last_shape.smallest_side
        if min(height, width) < side:
            raise ReplicateError(
                f"{width} x {height} pixels are too few for {self.backbone.name}: give it at least {side} x {side}"
            )
        return image

    def _stages(self, part: str) -> list[Stage]:
        """Built on first use, since a run whose features are all cached needs none.

        A transformer is built once, and is left out of the trunk and the summary, which both start with it.
        """
        with self._building:
            if part not in self._built:
                layers = getattr(self.backbone, part)
                if self._follows_transformer(part):
                    layers = layers[1:]
                if self.engine == "winograd":
                    self._built[part] = winograd_stages(layers, BITS[self.precision])
                else:
                    self._built[part] = torch_stages(layers, self.device, half=self.precision == "float16")
            return self._built[part]

    def _follows_transformer(self, part: str) -> bool:
        return part in ("trunk", "summary") and self.backbone.transformer is not None

    def _through(self, part: str, maps: list[Tensor]) -> list[Tensor]:
        for stage in self._stages(part):
            check_stop()
            maps = stage(maps)
        return [each.float() for each in maps]

    @device_memory()
    def _run(self, parts: list[str], shape: MapShape, images: Iterable[Tensor]) -> list[Tensor]:
        """Images through these parts of the backbone, which end in a map of this shape."""
        route = ["transformer", *parts] if self._follows_transformer(parts[0]) else parts
        results = []
        for pack in _packs(images):
            sizes = [(shape.cells(image.shape[0]), shape.cells(image.shape[1])) for image in pack]
            maps = [self._normalise(image) for image, size in zip(pack, sizes, strict=True) if 0 not in size]
            for part in route:
                maps = self._through(part, maps)
            for size in sizes:
                if 0 in size:
                    results.append(torch.empty(*size, shape.channels, device=self.device))
                else:
                    results.append(maps.pop(0))
                # Descriptors are drawn and weighted by their foretold number, which for timm rests on a few sizes.
                if parts == ["trunk"] and results[-1].shape[:2] != size:
                    raise ReplicateError(f"{self.backbone.name} gives maps of irregular sizes: choose another backbone")
        return results

    def _normalise(self, image: Tensor) -> Tensor:
        return torch.addcmul(self._shift, image.to(self.device), self._gain).contiguous()


def _packs(images: Iterable[Tensor]) -> Iterator[list[Tensor]]:
    """Runs of images with at most `PACK_PIXELS` in all. A larger image goes alone."""
    pack: list[Tensor] = []
    pixels_in_pack = 0
    for image in images:
        pixels = image.shape[0] * image.shape[1]
        if pack and pixels_in_pack + pixels > PACK_PIXELS:
            yield pack
            pack, pixels_in_pack = [], 0
        pack.append(image)
        pixels_in_pack += pixels
    yield pack


def choose_engine(name: str, device: torch.device) -> str:
    """An engine that works here. "auto" is winograd on a CPU, and otherwise torch."""
    if name not in ENGINES:
        raise ReplicateError(f"unknown engine {name!r}: choose from {', '.join(ENGINES)}")
    if name == "winograd" and device.type != "cpu":
        raise ReplicateError("the winograd engine runs on the CPU only: use the device cpu or the engine torch")
    return "torch" if name == "torch" or device.type != "cpu" else "winograd"


def _engine_for(backbone: Backbone, name: str, device: torch.device, precision: str) -> str:
    needs_kernel = precision in ("int16", "int8")
    if name == "auto" and backbone.transformer and not this_processor().multiplies_pairs and not needs_kernel:
        return "torch"  # the kernels' plain code, as on Arm, runs a transformer more slowly than torch does
    if backbone.suits_kernel:
        return choose_engine(name, device)
    if name == "winograd":
        raise ReplicateError(f"the winograd engine cannot run {backbone.name}: use the engine auto or torch")
    return choose_engine("torch" if name == "auto" else name, device)


def choose_precision(name: str, engine: str, device_type: str = "cpu", is_transformer: bool = False) -> str:
    """One of the engine's `PRECISIONS`. "auto" is float16 on CUDA, and on a CPU the fewest bits that are faster."""
    wants_bytes = name == ANY_8_BITS or (name == "auto" and this_processor().multiplies_bytes)
    if wants_bytes and is_transformer and engine == "winograd":
        return "int8"
    if name == "int8" and not is_transformer:
        raise ReplicateError("only plain vision transformers, such as DINOv2, run in int8: use the precision int16")
    if name in ("auto", ANY_16_BITS, ANY_8_BITS):
        if device_type == "cuda":
            return "float16"
        return "int16" if engine == "winograd" and this_processor().multiplies_pairs else "float32"
    if name not in PRECISIONS[engine]:
        choices = ", ".join(("auto", *PRECISIONS[engine]))
        raise ReplicateError(f"the {engine} engine has no precision {name!r}: choose from {choices}")
    return name
