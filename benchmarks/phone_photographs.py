"""`replicate check` and `evaluate` with their defaults on 200 JPEGs of 12 megapixels, from an empty cache.

The photographs are Stanford-40's, enlarged and given grain, so that they take as long to decode as a phone's.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageOps

from common import arguments, empty_cache, report
from replicate.datasets import read_dataset
from replicate.datasets.images import open_image
from replicate.storage import cache_sizes

SIZE, CLASSES = (4032, 3024), 5


def main() -> None:
    """The whole command is timed."""
    options = arguments(__doc__, samples=200)
    dataset = read_dataset("stanford40", options.data).subset(CLASSES, options.samples // CLASSES)
    grain = Image.effect_noise(SIZE, 60).convert("RGB")
    with tempfile.TemporaryDirectory() as folder, empty_cache():
        for row in dataset.splits[0].train:
            name, path, _ = dataset.samples[row]
            target = Path(folder, "photos", dataset.classes[dataset.labels[row].argmax()], f"{name}.jpg")
            target.parent.mkdir(parents=True, exist_ok=True)
            Image.blend(ImageOps.fit(open_image(path), SIZE, Image.Resampling.BILINEAR), grain, 0.06).save(
                target, quality=92
            )
        command = [sys.executable, "-m", "replicate"]
        checked = subprocess.run([*command, "check", "photos"], cwd=folder, check=True, capture_output=True, text=True)
        start = time.perf_counter()
        subprocess.run([*command, "evaluate", "photos", "--out", "report"], cwd=folder, check=True)
        figures = {"seconds": round(time.perf_counter() - start), "disk": sum(cache_sizes().values())}
    report(options, {"samples": len(dataset.splits[0].train), **figures, "estimate": checked.stdout.splitlines()[-1]})


if __name__ == "__main__":
    main()
