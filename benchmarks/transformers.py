"""DINOv2's pass over real Stanford-40 crops, engine beside engine, for the patch tokens and the class token.

Each crop keeps its proportions at an area of 224 squared, so the shapes vary. All contenders get the same resized
crops and all cores. ONNX Runtime (with onnx) and OpenVINO are timed if they are installed. They and torch's bfloat16
get their positions resized beforehand, and each library is timed both with all cores on one crop and with a crop on
each core, of which the faster counts. The contenders take turns, so that a busy spell falls on all of them.
"""

import functools
import importlib.util
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

import baselines
from common import arguments, drawn, in_new_process, report
from replicate.datasets.dataset import Sample
from replicate.datasets.images import open_image
from replicate.experiments.opening import precision_for
from replicate.features.network import DEVIATION, MEAN, Network
from replicate.features.pyramid import crop, resize
from replicate.features.sizes import View
from replicate.features.weights import stored_name
from replicate.parallel import each, threads

MODELS = {"small": "vit_small_patch14_dinov2.lvd142m", "base": "vit_base_patch14_dinov2.lvd142m"}
PATCH = 14
ROUNDS = 2


class Crop(NamedTuple):
    """One crop as our network takes it, and as the others do."""

    pixels: Tensor
    batch: Tensor
    positions: Tensor


class Contender(NamedTuple):
    """A crop to its tokens, class token first, and how many threads call at once."""

    tokens: Callable[[Crop], Tensor]
    workers: int


def _crop(sample: Sample, model: baselines.GivenPositions) -> Crop:
    pixels = crop(open_image(sample.image), sample.box)
    rows, columns = (max(1, side // PATCH) for side in View(size="area").shape(*pixels.shape[:2]))
    pixels = resize(pixels, rows * PATCH, columns * PATCH)
    batch = ((pixels / 255 - torch.tensor(MEAN)) / torch.tensor(DEVIATION)).permute(2, 0, 1)[None].contiguous()
    return Crop(pixels, batch, model.positions(rows, columns))


def _ours(network: Network) -> Contender:
    def tokens(crop: Crop) -> Tensor:
        (patches,), class_token = network.maps_and_pooled([crop.pixels])
        return torch.cat([class_token, patches.flatten(0, 1)])[None]

    return Contender(tokens, network.workers)


def _both_ways(build: Callable[[int], baselines.Model]) -> list[Contender]:
    def contender(cores: int, workers: int) -> Contender:
        model = build(cores)
        return Contender(lambda crop: model(crop.batch, crop.positions), workers)

    return [contender(threads(), 1), contender(1, threads())]


def _contenders(name: str, model: baselines.GivenPositions, example: Crop) -> dict[str, list[Contender]]:
    exact = Network(f"timm/{name}", device="cpu", engine="winograd", precision="float32")
    in_bfloat16 = baselines.in_bfloat16(model)
    found = {
        "timm, eager": [Contender(lambda crop: model.model.forward_features(crop.batch), 1)],
        "torch, bfloat16": _both_ways(lambda _: in_bfloat16),
        "ours": [_ours(exact)],
        "ours, int16": [_ours(Network(exact.backbone, device="cpu", precision="int16"))],
        "ours, int8": [_ours(Network(exact.backbone, device="cpu", precision="int8"))],
    }
    if importlib.util.find_spec("onnx"):
        inputs = {"x": (example.batch, (2, 3)), "positions": (example.positions, (1,))}
        graph = baselines.as_onnx(model, inputs)
        if importlib.util.find_spec("onnxruntime"):
            found["ONNX Runtime"] = _both_ways(functools.partial(baselines.onnx_runtime_model, graph))
        if importlib.util.find_spec("openvino"):
            for label, precision in baselines.openvino_precisions().items():
                found[label] = _both_ways(functools.partial(baselines.openvino_model, graph, precision))
    return found


def _by_default(name: str) -> Network:
    backbone = stored_name(f"timm/{name}")
    return Network(backbone, device="cpu", precision=precision_for(backbone, "auto"))


def _first_crop_seconds(name: str) -> float:
    start = time.perf_counter()
    _by_default(name).maps_and_pooled([torch.zeros(224, 224, 3)])
    return round(time.perf_counter() - start, 2)


def _measure(name: str, samples: list[Sample]) -> dict[str, Any]:
    model = baselines.GivenPositions(name)
    warm_up, *crops = (_crop(sample, model) for sample in samples)
    contenders = _contenders(name, model, warm_up)
    seconds: dict[str, Counter[int]] = {label: Counter() for label in contenders}
    errors = {}
    reference = model.model.forward_features(warm_up.batch)
    for label, ways in contenders.items():
        for way in ways:
            tokens, *_ = each(way.tokens, [warm_up] * threads(), "", way.workers)
            errors[label] = float((tokens - reference).norm() / reference.norm())
    for first in range(ROUNDS):
        for label, ways in contenders.items():
            for index, way in enumerate(ways):
                start = time.perf_counter()
                list(each(way.tokens, crops[first::ROUNDS], "", way.workers))
                seconds[label][index] += time.perf_counter() - start
    return {
        "shapes": len({crop.batch.shape for crop in crops}),
        "seconds": {label: round(min(ways.values()), 3) for label, ways in seconds.items()},
        "default": f"ours, {_by_default(name).precision}".removesuffix(", float32"),
        "errors": errors,
        "first_crop_seconds": in_new_process(_first_crop_seconds, name)[0],
    }


def main() -> None:
    """Time each contender on the same crops, for both sizes of network."""
    options = arguments(__doc__, samples=64)
    samples = drawn("stanford40", options.data, 1 + options.samples)
    report(options, {"samples": options.samples} | {size: _measure(name, samples) for size, name in MODELS.items()})


if __name__ == "__main__":
    main()
