"""What the pages say of networks beside a score: its cost in arithmetic, and a warning about DINOv2."""

import numpy as np

from replicate.experiments.records import Record
from replicate.features.sizes import PAPER_SCALES
from replicate.reporting.sources import measured

SEEN = "DINOv2's web training data may hold these photographs."  # stands beside each of its scores


def share_of_work(record: Record, variant: str) -> float:
    """The network's multiplications for a mean person of Stanford-40, in percent of the paper's fusion with VGG-16."""
    experiment, costs = record.run.experiment, measured("stanford40-costs")
    passes = set()
    for part in experiment.variants[variant].codings():
        zooms = (1.0,) if part.row.coder == "pooled" else experiment.scales_of(part)
        passes |= {(experiment.view_of(part), zoom) for zoom in zooms}
    pixels = sum((costs["crop_pixels"] if view.size == "own" else view.side**2) * zoom**2 for view, zoom in passes)
    papers_pixels = np.square(PAPER_SCALES).sum() * costs["crop_pixels"] + costs["side"] ** 2
    work = costs["multiply_adds"]
    return 100 * work[experiment.backbone] / work["vgg16"] * pixels / papers_pixels
