"""The examples of book/inputs.md, each with what the page says of it."""

import re
from pathlib import Path

from own_files import pictures, write
from replicate.photos.listing import read_labelled

PAGE = Path(__file__).parents[2] / "book/inputs.md"
TWO_CLASSES = ["cycling", "rowing"]
EXPECTED = [
    {"classes": TWO_CLASSES, "sides": ["test", "test", "train", "train"]},
    {"boxes": [(41, 22, 163, 290), None], "sides": ["train", "test"], "groups": ["lisbon", "porto"]},
    {"classes": ["glasses", "hat"], "labels": [[-1, 1], [1, 1], [0, -1]]},
    {"classes": ["glasses", "hat"], "labels": [[-1, 1], [0, -1], [1, 0]]},
]


def made(example, folder):
    """The table, or the folder whose files the example lists."""
    lines = example.splitlines()
    if "," in lines[0]:
        pictures(folder, *(line.split(",")[0] for line in lines[1:]))
        return write(folder / "list.csv", *lines)
    pictures(folder, *lines)
    return folder / Path(lines[0]).parts[0]


def test_the_examples_are_read_as_the_page_says(tmp_path):
    examples = re.findall(r"```text\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    for number, (example, expected) in enumerate(zip(examples, EXPECTED, strict=True)):
        listing = read_labelled(made(example, tmp_path / str(number)))
        found = vars(listing) | {"labels": listing.labels.tolist(), "boxes": [sample.box for sample in listing.samples]}
        assert not listing.problems and {name: found[name] for name in expected} == expected, example
