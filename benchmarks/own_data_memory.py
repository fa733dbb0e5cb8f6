"""The peak memory of the commands on generated pictures: `check` on very many icons, and all of them on few and on
ten times as many photographs of 12 megapixels.
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from common import REPLICATE, arguments, empty_cache, report, timed_command


def write_pictures(folder: Path, count: int, size: tuple[int, int]) -> str:
    """Smooth noise, in two classes."""
    rng = np.random.default_rng(0)
    for number in range(count):
        path = folder / "ab"[number % 2] / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8)).resize(size).save(path)
    return str(folder)


def peak(*command: str) -> float:
    """Of one command, in gigabytes."""
    return timed_command([*REPLICATE, *command])[0]["peak"]


def main() -> None:
    """Each command has a process of its own."""
    options = arguments(__doc__, samples=10_000)
    with tempfile.TemporaryDirectory() as name, empty_cache():
        folder = Path(name)
        icons = write_pictures(folder / "icons", options.samples, (32, 32))
        figures = {"icons": options.samples, "check_icons": peak("check", icons), "photographs": {}}
        for count in (10, 100):
            photos, model = write_pictures(folder / str(count), count, (4000, 3000)), str(folder / f"model{count}")
            commands = {
                "check": [photos],
                "evaluate": [photos, "--out", str(folder / f"report{count}")],
                "fit": [photos, "--out", model],
                "predict": [model, photos],
            }
            figures["photographs"][count] = {name: peak(name, *rest) for name, rest in commands.items()}
    report(options, figures)


if __name__ == "__main__":
    main()
