"""How far 16-bit products move each method's mAP, with the vocabularies and codebooks that float32 fitted.

A network takes 16 bits by default only if no method moves by more than `LIMIT`. The persons are the first of ten
Stanford-40 classes. Each side of their split is scored by classifiers fitted on the other, and the two are averaged.
"""

from dataclasses import replace

import numpy as np

from common import arguments, report
from replicate.datasets import read_dataset
from replicate.datasets.dataset import Dataset, Split
from replicate.evaluation.metrics import per_class
from replicate.experiments.coders import classifier_vectors, first_features, make_coders
from replicate.experiments.fitting import fit_classifiers, summed
from replicate.experiments.opening import checked
from replicate.experiments.settings import make_experiment

LIMIT = 0.1
BY_ZOOM = ["fc", "fv", "fv-equal", "fv-sp", "absolute", "relative", "fused"]
ONE_PASS = ["fc-area", "fv-area", "one-pass"]
# The zooms and MOP's layout are smaller than the papers', so that this takes minutes.
NETWORKS = {
    "vgg16": {
        "profile": "cpu",
        "methods": [*BY_ZOOM, "mop-spp"],
        "scales": (0.4, 0.6, 0.9),
        "layout": {"side": 256, "sizes": (192, 128)},
        "levels_alone": False,
        "keep": "descriptors",
        "vocabulary": {"images": 150},
        "mop_sizes": {"patch_dimensions": 128, "centres": 32, "fitting_patches": 2000},
    },
    "dinov2-small": {"profile": "photos", "methods": [*ONE_PASS, *BY_ZOOM], "scales": (0.3, 0.4, 0.6)},
    "timm/vit_base_patch14_dinov2.lvd142m": {"profile": "photos", "methods": ONE_PASS},
}


def mean_precisions(dataset: Dataset, backbone: str, exact: str, rounded: str) -> dict[str, dict[str, float]]:
    """By method, the mAP in each of two precisions. The vocabularies and codebooks are fitted in the `exact` one."""
    experiment = make_experiment(dataset, backbone=backbone, **NETWORKS[backbone])
    with (
        checked(experiment, dataset, "cpu", precision=exact) as (_, exact_store),
        checked(experiment, dataset, "cpu", precision=rounded) as (_, rounded_store),
    ):
        stores = {exact: exact_store, rounded: rounded_store}
    found = {name: dict.fromkeys(stores, 0.0) for name in experiment.variants}
    for split in dataset.splits:
        labels, scores = dataset.labels[split.train], {precision: {} for precision in stores}
        coders = make_coders(experiment)
        exact_store.fill(dict.fromkeys(split.train, first_features(coders)))
        for coder in coders:
            coder.fit(exact_store, split.train, labels)
        for precision, store in stores.items():
            for variant, x in classifier_vectors(coders, store, split.train + split.test).items():
                gram = x @ x[: len(labels)].T
                scores[precision][variant] = fit_classifiers(experiment, variant, gram, labels, None).scores
        for precision, by_classifier in scores.items():
            for name, own in summed(experiment, by_classifier).items():
                found[name][precision] += per_class("map", dataset.labels[split.test], own).mean() / len(dataset.splits)
    return {name: {precision: round(value, 3) for precision, value in own.items()} for name, own in found.items()}


def main() -> None:
    """`--samples` counts the persons of both sides."""
    options = arguments(__doc__, samples=800)
    dataset = read_dataset("stanford40", options.data).subset(10, options.samples // 20)
    train, test = dataset.splits[0]
    dataset = replace(dataset, splits=[Split(train, test), Split(test, train)])
    networks = {}
    for backbone, settings in NETWORKS.items():
        maps = mean_precisions(dataset, backbone, "float32", "int16")
        largest = max(np.abs(own["int16"] - own["float32"]) for own in maps.values())
        networks[backbone] = {"scales": settings.get("scales"), "largest": round(largest, 3), "map": maps}
        print(backbone, networks[backbone], flush=True)
    report(options, {"samples": len(dataset.samples), "limit": LIMIT, "networks": networks})


if __name__ == "__main__":
    main()
