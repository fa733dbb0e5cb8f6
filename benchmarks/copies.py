"""How many edited copies are found, how many distinct pictures are joined, and what the search costs.

The data root holds Stanford-40, and 15 Scenes as Scenes15/{train,test}/CLASS. The thresholds were chosen on
Willow, the digits, and generated pictures like those here. Sets are counted before any is found too large to keep.
"""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import matplotlib.font_manager
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_digits

from common import arguments, peak_gb, report
from edits import EDITS, nearly_blank, on_a_fixed_scene, product, saved
from replicate.datasets import read_dataset
from replicate.datasets.images import open_image, preview
from replicate.photos.copies import PREVIEW_SIDE, Fingerprint, alike, fingerprint

LIMIT = 10_000  # pictures, up to which every pair is compared


def fingerprints(pictures: Iterable[Path | Image.Image]) -> list[Fingerprint]:
    return [fingerprint(preview(picture, PREVIEW_SIDE)[0]) for picture in pictures]


def search(prints: list[Fingerprint]) -> tuple[np.ndarray, dict]:
    """Each picture's set, by its pixels alone, and the sets' sizes."""
    order = np.random.default_rng(0).permutation(len(prints))  # so that a copy comes first as often as its original
    start = time.process_time()
    sets = alike([prints[at] for at in order], [""] * len(prints))[np.argsort(order)]
    seconds = time.process_time() - start
    sizes = np.bincount(sets)
    return sets, {
        "pictures": len(prints),
        "with_distinct_pixels": len({each.digest for each in prints}),
        "sets": len(sizes),
        "pictures_joined": int(sizes[sizes > 1].sum()),
        "largest_set": int(sizes.max()),
        "cpu_seconds": round(seconds, 1),
    }


def as_published(paths: list[Path], prints: list[Fingerprint], tested: set[Path], root: Path) -> dict:
    """What is joined in a data set. The sets are named, so that anyone can look at them."""
    sets, figures = search(prints)
    in_test = np.array([path in tested for path in paths])
    joined = [np.flatnonzero(sets == number) for number in np.flatnonzero(np.bincount(sets) > 1)]
    return figures | {
        "test_pictures_left_out": int(np.isin(sets[in_test], sets[~in_test]).sum()),
        "sets_whose_pixels_differ": [
            [paths[at].relative_to(root).as_posix() for at in members]
            for members in joined
            if len({prints[at].digest for at in members}) > 1
        ],
    }


def edits_found(originals: list[Path] | list[Image.Image], prints: list[Fingerprint], each: int) -> dict:
    """Every edit is made to `each` pictures of its own, and all the copies are sought at once among the originals."""
    chosen = np.random.default_rng(0).permutation(len(originals))[: each * len(EDITS)].reshape(len(EDITS), each)
    edited = fingerprints(
        saved(edit(open_image(originals[at])), 85)
        for edit, row in zip(EDITS.values(), chosen, strict=True)
        for at in row
    )
    sets, figures = search(prints + edited)
    found = sets[chosen] == sets[len(prints) :].reshape(chosen.shape)
    shares = dict(zip(EDITS, found.mean(axis=1).round(3).tolist(), strict=True))
    return figures | {"copies_per_edit": each, "share_found": shares}


def icons() -> Iterator[Image.Image]:
    """The arrows, shapes and pictograms of DejaVu Sans. Many are one another turned or mirrored."""
    font = ImageFont.truetype(matplotlib.font_manager.findfont("DejaVu Sans"), 48)
    for code in [*range(0x2190, 0x2200), *range(0x25A0, 0x269D), *range(0x2729, 0x274C)]:
        icon = Image.new("RGB", (64, 64), "white")
        ImageDraw.Draw(icon).text((32, 32), chr(code), "black", font, anchor="mm")
        yield icon


def main() -> None:
    options = arguments(__doc__, samples=190)  # copies for each edit
    root = Path(options.data or os.environ["REPLICATE_DATA"])
    figures: dict = {}

    scenes = sorted(root.glob("Scenes15/*/*/*.jpg"))
    figures["scenes15"] = as_published(scenes, fingerprints(scenes), set(root.glob("Scenes15/test/*/*")), root)
    dataset = read_dataset("stanford40", root)
    paths = sorted({sample.image for sample in dataset.samples})
    tested = {dataset.samples[row].image for row in dataset.splits[0].test}
    prints = fingerprints(paths)
    figures["stanford40"] = as_published(paths, prints, tested, root)

    rows = [at for at, path in enumerate(paths) if path in tested]
    figures["edits_of_stanford40_test"] = edits_found(
        [paths[at] for at in rows], [prints[at] for at in rows], options.samples
    )

    rng = np.random.default_rng(0)
    things = [preview(path, PREVIEW_SIDE)[0] for path in paths[::19]]
    scene = open_image(paths[0])
    look_alikes = {
        "digits": (Image.fromarray((15 * digit).astype(np.uint8)) for digit in load_digits().images),
        "icons": icons(),
        "generated_nearly_blank": (nearly_blank(rng) for _ in things),
        "generated_fixed_camera": (on_a_fixed_scene(scene, thing, rng) for thing in things),
        # The slowest case, since every proposed pair passes the quick tests.
        "generated_products": (product(preview(path, PREVIEW_SIDE)[0], rng) for path in (paths + scenes)[:LIMIT]),
    }
    for name, pictures in look_alikes.items():
        figures[name] = search(fingerprints(pictures))[1]
    figures["peak_gb"] = peak_gb()

    products = [product(thing, rng) for thing in things]
    figures["edits_of_generated_products"] = edits_found(products, fingerprints(products), len(products) // len(EDITS))
    report(options, figures)


if __name__ == "__main__":
    main()
