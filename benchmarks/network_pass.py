"""Throughput of VGG-16's pass over real Stanford-40 crops at the cpu profile's scales, engine beside engine.

Each contender decodes, crops and resizes too, on all cores. ONNX Runtime and OpenVINO (with onnx) and ncnn are
timed if they are installed. The contenders take turns, so that a busy spell on the machine falls on all of them.
"""

import functools
import importlib.util
import math
import multiprocessing
import os
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import torch
from PIL import Image
from torch import Tensor

import baselines
from common import SCALES, arguments, drawn, report
from replicate.datasets.dataset import Sample
from replicate.datasets.images import open_image
from replicate.features.network import Network
from replicate.features.pyramid import crop
from replicate.features.sizes import grow
from replicate.parallel import each, threads

Contender = Callable[[list[Sample]], object]


def _crop(sample: Sample) -> Image.Image:
    image = open_image(sample.image)
    return image.crop(grow(sample.box, image.size))


@functools.cache
def _ncnn() -> baselines.Model:
    torch.set_num_threads(1)
    return baselines.ncnn_model(baselines.torchvision_vgg16())


def _with_ncnn(sample: Sample) -> None:
    baselines.plain_loop(_ncnn(), _crop(sample), SCALES)


def _looped(model: baselines.Model) -> Contender:
    return lambda samples: [baselines.plain_loop(model, _crop(sample), SCALES) for sample in samples]


def _ours(network: Network, samples: list[Sample]) -> list[list[Tensor]]:
    def descriptors(sample: Sample) -> list[Tensor]:
        return network.descriptors(crop(open_image(sample.image), sample.box), SCALES)

    return list(each(descriptors, samples, "", network.workers))


def _contenders(exact: Network, stack: ExitStack) -> dict[str, Contender]:
    model = baselines.torchvision_vgg16()
    found: dict[str, Contender] = {
        "torchvision, eager": _looped(model),
        "torch, channels_last": _looped(baselines.channels_last_model()),
        "torch, bfloat16": _looped(baselines.in_bfloat16(model)),
        "ours": functools.partial(_ours, exact),
        "ours, int16": functools.partial(_ours, Network(exact.backbone, device="cpu", precision="int16")),
    }
    if importlib.util.find_spec("onnx"):
        graph = baselines.as_onnx(model, {"x": (torch.zeros(1, 3, 64, 64), (2, 3))})
        if importlib.util.find_spec("onnxruntime"):
            found["ONNX Runtime"] = _looped(baselines.onnx_runtime_model(graph, threads()))
        if importlib.util.find_spec("openvino"):
            for label, precision in baselines.openvino_precisions().items():
                found[label] = _looped(baselines.openvino_model(graph, precision, threads()))
    if importlib.util.find_spec("ncnn"):
        # ncnn allocates anew for every shape, so glibc is told to keep what it frees. It gets one process a core.
        os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**32), MALLOC_TRIM_THRESHOLD_=str(2**32))
        pool = stack.enter_context(ProcessPoolExecutor(threads(), multiprocessing.get_context("spawn"), _ncnn))
        found["ncnn"] = lambda samples: list(pool.map(_with_ncnn, samples))
    return found


def _error(network: Network, reference: Network, sample: Sample) -> float:
    """The largest relative distance between their maps, over the scales."""
    (ours,), (theirs,) = _ours(network, [sample]), _ours(reference, [sample])
    return max(float((a - b).norm() / b.norm()) for a, b in zip(ours, theirs, strict=True) if b.numel())


def main() -> None:
    """Time each contender on the same crops."""
    options = arguments(
        __doc__,
        samples=20,
        share="draw from this share of the crops, from the smallest up (default: 0.5; 1 takes over twice as long)",
    )
    share = float(options.share or 0.5)
    # Like sizes together, so that no worker is left alone with a large crop, as it never is in a long run.
    pool = drawn("stanford40", options.data, round(8 * options.samples / share))
    pool = sorted(pool, key=lambda sample: math.prod(_crop(sample).size))[: 8 * options.samples]
    pairs = [pool[start : start + 2] for start in range(7, len(pool), 16)]
    rounds = [[sample for pair in pairs[first::2] for sample in pair][::-1] for first in (0, 1)]
    exact = Network("vgg16", device="cpu", engine="winograd", precision="float32")
    seconds: Counter[str] = Counter()
    with ExitStack() as stack:
        contenders = _contenders(exact, stack)
        for contender in contenders.values():
            contender(pool[:1] * threads())  # warm up
        for batch in rounds:
            for name, contender in contenders.items():
                start = time.perf_counter()
                contender(batch)
                seconds[name] += time.perf_counter() - start
    reference = Network(exact.backbone, device="cpu", engine="torch", precision="float32")
    rounded = Network(exact.backbone, device="cpu", precision="int16")
    figures = {
        "samples": sum(map(len, rounds)),
        "share": share,
        "seconds": {name: round(spent, 2) for name, spent in seconds.items()},
        "error": _error(exact, reference, pairs[0][0]),
        "int16_error": _error(rounded, reference, pairs[0][0]),
    }
    report(options, figures)


if __name__ == "__main__":
    main()
