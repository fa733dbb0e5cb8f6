"""Each network's seconds for a Willow person, in int16 as in our records: its pooled feature, and its seven scales."""

from functools import partial

import numpy as np

from common import SCALES, arguments, report
from replicate.datasets import read_dataset
from replicate.datasets.images import open_image
from replicate.experiments.estimates import seconds_each
from replicate.features.network import Network
from replicate.features.pyramid import crop

NETWORKS = ("vgg16", "resnet50", "dinov2-small")


def main() -> None:
    """The crops stand at even ranks of size, since attention's cost grows faster than the area."""
    options = arguments(__doc__, samples=6)
    dataset = read_dataset("willow", options.data)
    crops = sorted((crop(open_image(path), box) for _, path, box in dataset.samples[::5]), key=lambda x: x.numel())
    crops = [crops[ranks[len(ranks) // 2]] for ranks in np.array_split(range(len(crops)), options.samples)]
    seconds = {}
    for name in NETWORKS:
        network = Network(name, device="cpu", precision="int16")
        seconds[name] = {
            "fc": seconds_each(partial(network.fully_connected, layer=6), [[x] for x in crops], network.workers),
            "descriptors": seconds_each(partial(network.descriptors, scales=SCALES), crops, network.workers),
        }
    report(options, {"samples": len(crops), "seconds": seconds})


if __name__ == "__main__":
    main()
