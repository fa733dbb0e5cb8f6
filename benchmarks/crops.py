"""The real person crops that the benchmarks share."""

import argparse
from pathlib import Path

import numpy as np

from replicate.datasets import read_dataset
from replicate.datasets.dataset import Sample


def arguments(description: str | None, samples: int) -> argparse.Namespace:
    """The options that every benchmark on real images takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", help="the data root (default: $REPLICATE_DATA)")
    parser.add_argument("--samples", type=int, default=samples)
    parser.add_argument("--out", type=Path, help="a .json file for the figures")
    return parser.parse_args()


def drawn(dataset: str, data: str | None, count: int) -> list[Sample]:
    """Samples drawn at random, the same on every run."""
    samples = read_dataset(dataset, data).samples
    return [samples[index] for index in np.random.default_rng(0).permutation(len(samples))[:count]]
