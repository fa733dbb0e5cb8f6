"""The labels that stand beside our numbers: what a run was on, and how that differs from the paper."""

from typing import Any

from replicate.experiments.records import DataSummary, Run
from replicate.experiments.settings import FISHER_METHODS, LI_METHODS
from replicate.features.sizes import PAPER_SCALES

NAMES = {
    "stanford40": "Stanford-40",
    "sun397": "SUN397",
    "vgg19": "VGG-19",
    "vgg16": "VGG-16",
    "resnet18": "ResNet-18",
    "zf5": "ZF-5",
}


def extent(name: str, data: DataSummary) -> str:
    """Such as "A sample of SUN397: 22 of 397 classes, ..."."""
    counts, official = data.counts, data.official
    parts = []
    for key, noun in {
        "classes": "classes",
        "train": "training",
        "test": "test samples",
        "splits": "partitions",
    }.items():
        whole = official[key] if official else counts[key]
        if key != "splits" or whole > 1:
            parts.append(f"{counts[key]:,}{f' of {whole:,}' if whole != counts[key] else ''} {noun}")
    name = NAMES.get(name, name)
    title = {"complete": f"All of {name}", "subset": f"A sample of {name}", "generated": "Generated data"}[data.extent]
    return f"{title}: {', '.join(parts)}"


def scope(run: Run) -> str:
    """The data, the network and the scales of a run, in a line."""
    experiment, network = run.experiment, NAMES[run.network["architecture"]]
    methods = {variant.method for variant in experiment.classifiers()}
    theirs = "ZF-5" if methods <= set(LI_METHODS) else "VGG-19"
    parts = [
        extent(experiment.dataset, run.data),
        network if network == theirs else f"{network} in place of the paper's {theirs}",
    ]
    if methods & set(FISHER_METHODS) and experiment.scales != PAPER_SCALES:
        parts.append(f"{len(experiment.scales)} scales in place of its {len(PAPER_SCALES)}")
    warning = " The quick profile is a check of the code, not a result." if experiment.profile == "quick" else ""
    return "; ".join(parts) + "." + warning


def machine(hardware: dict[str, Any]) -> str:
    """Such as "2 threads of an Intel Xeon"."""
    return f"{hardware['threads']} threads of {hardware['processor']}" + (
        f" and {hardware['gpu']}" if "gpu" in hardware else ""
    )
