"""Chooses the defaults for users' photographs, by cross-validation within the training persons of Stanford-40.

The rule was fixed beforehand: the best mAP among the settings whose network pass over 200 photographs of 4 by 3 takes
at most five minutes here, which leaves half of `evaluate`'s ten for the rest, and for slower machines.
"""

import numpy as np

from common import arguments, report
from replicate.datasets import read_dataset
from replicate.datasets.examples import photograph
from replicate.datasets.images import open_image
from replicate.evaluation.bootstrap import Interval
from replicate.experiments.estimates import seconds_each
from replicate.photos.collection import Collection
from replicate.photos.evaluation import evaluate
from replicate.photos.extractor import Extractor
from replicate.photos.model import entries
from replicate.photos.pictures import picture_of
from replicate.photos.recipe import Recipe
from replicate.photos.splits import plan_splits
from replicate.photos.table import Row

NETWORKS = (("vgg16", "relu5"), ("resnet50", "layer3"), ("resnet50", "layer4"), ("dinov2-small", "tokens"))
SCALE_SETS = ((0.3, 0.4, 0.6), (0.4, 0.6, 0.9))
PARTS = ["fc", "fv", "fv-equal", "absolute", "relative"]
FOLDS, PHOTOGRAPHS, BUDGET = 3, 200, 300


def main() -> None:
    """No test person is read."""
    options = arguments(__doc__, samples=40)
    dataset = read_dataset("stanford40", options.data).subset(10, options.samples)
    photos = Collection()
    for row in dataset.splits[0].train:
        name, path, box = dataset.samples[row]
        image = open_image(path)
        photos.rows.append(Row(name, path, dataset.classes[dataset.labels[row].argmax()], box))
        photos.pictures.append(picture_of((image, np.clip(box, 0, 2 * image.size))))
    splits, typical = plan_splits(photos, FOLDS), picture_of(photograph("coffee").resize((500, 375)))
    candidates = []
    for backbone, layer in NETWORKS:
        for scales in SCALE_SETS:
            recipe, extractor = Recipe(backbone=backbone, layer=layer, scales=scales), Extractor(backbone, layer)
            found, workers = evaluate(photos, splits, recipe, parts=PARTS), extractor.network.workers
            seconds = {
                name: PHOTOGRAPHS
                * seconds_each(
                    lambda own: [e.compute() for e in own],
                    [entries(extractor, recipe, [name], typical)] * workers,
                    workers,
                )
                for name in ("fc", "fv")
            }
            for method in found.scores:
                scores, baseline = found.resamples[method, "map"], found.resamples["fc", "map"]
                spent = sum(seconds.values()) if method == "fused" else seconds.get(method, seconds["fv"])
                settings = {"backbone": backbone, "layer": layer, "scales": scales, "method": method}
                figures = {"map": round(scores[0], 2), "gain": np.round(Interval.of(scores - baseline), 2).tolist()}
                candidates.append(settings | figures | {"seconds": round(spent, 1)})
                print(candidates[-1], flush=True)
    chosen = max((each for each in candidates if each["seconds"] <= BUDGET), key=lambda each: each["map"])
    sizes = {"samples": len(photos.rows), "classes": len(photos.classes), "folds": FOLDS, "photographs": PHOTOGRAPHS}
    report(options, sizes | {"budget": BUDGET, "chosen": chosen, "candidates": candidates})


if __name__ == "__main__":
    main()
