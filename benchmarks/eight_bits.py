"""What 8-bit products cost each method in mAP, beside the 16-bit ones that they would replace as the default.

A network takes 8 bits by default only if no method loses more than `LIMIT`. The persons are those of Stanford-40's
training list, in all 40 classes. Each half of them is scored by classifiers fitted on the other, and the two are
averaged. The methods are those of precision.py.
"""

from common import arguments, report
from precision import LIMIT, NETWORKS, mean_precisions
from replicate.datasets import read_dataset
from replicate.datasets.dataset import Dataset, Split

TRANSFORMERS = ("dinov2-small", "timm/vit_base_patch14_dinov2.lvd142m")


def in_halves(dataset: Dataset) -> Dataset:
    """Only the training samples, dealt in turn to two halves, each of which tests the other."""
    train = dataset.splits[0].train
    dataset = dataset.part(Split(train[::2], train[1::2]), range(len(dataset.classes)))
    first, second = dataset.splits[0]
    return dataset.with_splits([Split(first, second), Split(second, first)])


def main() -> None:
    """`--samples` counts the persons of both halves."""
    options = arguments(__doc__, samples=4000, backbone="one network, in place of both")
    dataset = in_halves(read_dataset("stanford40", options.data).subset(40, options.samples // 40))
    networks = {}
    for backbone in [options.backbone] if options.backbone else TRANSFORMERS:
        maps = mean_precisions(dataset, backbone, "int16", "int8")
        loss = max(own["int16"] - own["int8"] for own in maps.values())
        networks[backbone] = {"scales": NETWORKS[backbone].get("scales"), "largest_loss": round(loss, 3), "map": maps}
        print(backbone, networks[backbone], flush=True)
    report(options, {"samples": len(dataset.samples), "limit": LIMIT, "networks": networks})


if __name__ == "__main__":
    main()
