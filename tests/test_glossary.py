"""book/glossary.md, against the code and the pages that link to it."""

import re

from replicate.experiments.methods import METHODS
from replicate.experiments.sweeps import SWEEPS
from replicate.reporting.names import label
from replicate.reporting.sources import ROOT

GLOSSARY = (ROOT / "book/glossary.md").read_text(encoding="utf-8")
ANCHORS = {heading.lower().replace(" ", "-") for heading in re.findall(r"^#+ (.+)", GLOSSARY, re.MULTILINE)}


def test_the_manual_lists_every_sweep_and_names_each_method_as_the_pages_do():
    running = (ROOT / "book/running.md").read_text(encoding="utf-8")
    assert [name for name in METHODS if f"| `{name}` | {label(name)} |" not in running] == []
    assert [name for name in SWEEPS if f"| `{name}` |" not in running] == []


def test_every_link_to_a_term_finds_it():
    pages = [*ROOT.glob("book/*.md"), *ROOT.glob("book/*.ipynb"), *ROOT.glob("notebooks/*.ipynb")]
    texts = "".join(page.read_text(encoding="utf-8") for page in pages)
    linked = set(re.findall(r"glossary\.md#([\w-]+)", texts))
    assert linked and linked <= ANCHORS
