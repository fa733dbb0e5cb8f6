"""The labels that stand beside our numbers: what a run was on, and how that differs from the paper."""

from typing import Any

from replicate.experiments.records import DataSummary, Record, Run
from replicate.experiments.settings import FISHER_METHODS, LI_METHODS
from replicate.features.sizes import PAPER_SCALES

NAMES = {
    "willow": "Willow",
    "voc2010": "VOC 2010",
    "voc2012": "VOC 2012",
    "stanford40": "Stanford-40",
    "hat27": "HAT-27",
    "mit67": "MIT-67",
    "sun397": "SUN397",
    "vgg19": "VGG-19",
    "vgg16": "VGG-16",
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "dinov2-small": "DINOv2-small",
    "zf5": "ZF-5",
}
SHORT_EXTENTS = {"complete": "complete", "subset": "a sample", "generated": "generated data"}


def _unofficial_willow(name: str, data: DataSummary) -> bool:
    """Nearly all of Willow's images, which is not a sample, but cannot be the release's split either."""
    return (
        name == "willow" and data.extent == "subset" and data.counts["images"] > 0.99 * (data.official or {})["images"]
    )


def extent(name: str, data: DataSummary) -> str:
    """Such as "A sample of SUN397: 22 of 397 classes, ..."."""
    counts, official = data.counts, data.official or {}
    nouns = {
        "classes": "classes",
        "train": "training",
        "test": "test samples",
        "splits": "partitions",
        "images": "images",
    }
    parts = []
    for key, count in counts.items():
        whole = official.get(key) or count
        if key != "splits" or whole > 1:
            parts.append(f"{count:,}{f' of {whole:,}' if whole != count else ''} {nouns[key]}")
    title = {"complete": "All of {}", "subset": "A sample of {}", "generated": "Generated data"}[data.extent]
    title = "{}, on an unofficial split" if _unofficial_willow(name, data) else title
    return f"{title.format(NAMES.get(name, name))}: {', '.join(parts)}"


def short_extent(run: Run) -> str:
    """Such as "a sample"."""
    return (
        "unofficial split" if _unofficial_willow(run.experiment.dataset, run.data) else SHORT_EXTENTS[run.data.extent]
    )


def short_scope(run: Run) -> str:
    """Such as "Stanford-40 (a sample, VGG-16)", for a table's cell or a sentence."""
    name = run.experiment.dataset
    return f"{NAMES.get(name, name)} ({short_extent(run)}, {NAMES[run.network['architecture']]})"


def scope(run: Run) -> str:
    """The data, the network and the scales of a run, in a line."""
    experiment, network = run.experiment, NAMES[run.network["architecture"]]
    methods = {variant.method for variant in experiment.classifiers()}
    theirs = "ZF-5" if methods <= set(LI_METHODS) else "VGG-16" if experiment.dataset == "mit67" else "VGG-19"
    precision = "" if run.network["precision"] == "float32" else f" with {run.network['precision']} products"
    parts = [
        extent(experiment.dataset, run.data),
        network + precision + ("" if network == theirs else f" in place of the paper's {theirs}"),
    ]
    if methods & set(FISHER_METHODS) and experiment.scales != PAPER_SCALES:
        parts.append(f"{len(experiment.scales)} scales in place of its {len(PAPER_SCALES)}")
    warning = " The quick profile is a check of the code, not a result." if experiment.profile == "quick" else ""
    return "; ".join(parts) + "." + warning


def caption(record: Record, text: str) -> str:
    """`text`, between the kind of its numbers and their scope."""
    return f"{'Live' if record.live else 'Recorded'}: {text} {scope(record.run)}"


def machine(hardware: dict[str, Any]) -> str:
    """Such as "2 threads of an Intel Xeon"."""
    return f"{hardware['threads']} threads of {hardware['processor']}" + (
        f" and {hardware['gpu']}" if "gpu" in hardware else ""
    )
