"""Throughput of VGG-16's pass over real Stanford-40 crops at the cpu profile's scales, engine beside engine.

Each contender decodes, crops and resizes too. ncnn, if it is installed, gets one single-threaded process a core.
"""

import functools
import importlib.util
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import torch
from PIL import Image
from torch import Tensor

from baselines import ncnn_model, plain_loop, torchvision_vgg16
from common import FLOP_PER_PIXEL, SCALES, arguments, drawn
from replicate.datasets.dataset import Sample
from replicate.datasets.images import open_image
from replicate.experiments.measurements import save_measurement
from replicate.experiments.parallel import each
from replicate.features.network import Network
from replicate.features.pyramid import crop
from replicate.features.sizes import grow


def _crop(sample: Sample) -> Image.Image:
    image = open_image(sample.image)
    return image.crop(grow(sample.box, image.size))


@functools.cache
def _ncnn() -> Callable[[Tensor], Tensor]:
    torch.set_num_threads(1)
    return ncnn_model(torchvision_vgg16())


def _with_ncnn(sample: Sample) -> None:
    plain_loop(_ncnn(), _crop(sample), SCALES)


def _with_ours(network: Network, samples: list[Sample]) -> list[list[Tensor]]:
    def descriptors(sample: Sample) -> list[Tensor]:
        return network.descriptors(crop(open_image(sample.image), sample.box), SCALES)

    return list(each(descriptors, samples, "", network.workers))


def main() -> None:
    """Time each contender on the same crops."""
    options = arguments(__doc__, samples=8)
    os.environ["REPLICATE_QUIET"] = "1"
    # Largest first, so that no worker is left alone with a large crop at the end, as it never is in a long run.
    samples = drawn("stanford40", options.data, options.samples)
    samples.sort(key=lambda sample: -_crop(sample).width * _crop(sample).height)
    flop = sum(c.width * c.height for c in map(_crop, samples)) * sum(s * s for s in SCALES) * FLOP_PER_PIXEL
    seconds = {}

    def timed[R](name: str, contender: Callable[[list[Sample]], R]) -> R:
        contender(samples[-1:] * torch.get_num_threads())  # warm up
        start = time.perf_counter()
        result = contender(samples)
        seconds[name] = round(time.perf_counter() - start, 2)
        plain = seconds["plain torchvision loop"]
        print(f"{name:28} {flop / seconds[name] / 1e9:5.0f} GFLOP/s  {plain / seconds[name]:.2f} times", flush=True)
        return result

    model = torchvision_vgg16()
    timed("plain torchvision loop", lambda batch: [plain_loop(model, _crop(sample), SCALES) for sample in batch])
    winograd = Network("vgg16", device="cpu", engine="winograd")
    ours = timed("winograd engine", functools.partial(_with_ours, winograd))
    reference = timed("torch engine", functools.partial(_with_ours, Network(winograd.backbone, None, "cpu", "torch")))
    pairs = [pair for maps in zip(ours, reference, strict=True) for pair in zip(*maps, strict=True)]
    error = max(float((a - b).norm() / b.norm()) for a, b in pairs if b.numel())
    print(f"largest relative error of a map: {error:.1e}")
    if importlib.util.find_spec("ncnn"):
        # ncnn allocates anew for every shape, so glibc is told to keep what it frees.
        os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**32), MALLOC_TRIM_THRESHOLD_=str(2**32))
        with ProcessPoolExecutor(torch.get_num_threads(), multiprocessing.get_context("spawn"), _ncnn) as pool:
            timed("ncnn, a process a core", lambda batch: list(pool.map(_with_ncnn, batch)))
    if options.out:
        save_measurement(options.out, {"samples": len(samples), "flop": flop, "seconds": seconds, "error": error})


if __name__ == "__main__":
    main()
