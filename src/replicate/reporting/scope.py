"""The labels that stand beside our numbers: what a run was on, and how that differs from the paper."""

import functools
import json
from typing import Any, Protocol

from replicate.coding.scale_coding import THRESHOLDS
from replicate.datasets import BENCHMARKS, scenes15
from replicate.experiments.experiment import Experiment, Vocabulary
from replicate.experiments.records import DataSummary, Record, Run
from replicate.features.sizes import PAPER_SCALES
from replicate.reporting.sources import our_runs, result_path

NETWORKS = {
    "vgg19": "VGG-19",
    "vgg16": "VGG-16",
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "dinov2-small": "DINOv2-small",
    "timm/vit_base_patch14_dinov2.lvd142m": "DINOv2-base",
    "timm/vit_large_patch14_dinov2.lvd142m": "DINOv2-large",
    "zf5": "ZF-5",
}
SHORT_EXTENTS = {"complete": "complete", "subset": "a sample", "generated": "generated data", "own": "own data"}
COUNTED = {
    "classes": "classes",
    "train": "training",
    "test": "test samples",
    "splits": "partitions",
    "images": "images",
}


class Scoped(Protocol):
    """A record's `Run`, or a learning curve."""

    @property
    def experiment(self) -> Experiment: ...
    @property
    def network(self) -> dict[str, str]: ...
    @property
    def data(self) -> DataSummary: ...


def title(dataset: str) -> str:
    """A benchmark's name in print, such as "Stanford-40"."""
    return BENCHMARKS[dataset].title


def network_name(architecture: str) -> str:
    """Such as "VGG-16". Any other network goes by the name that it was asked for."""
    return NETWORKS.get(architecture, architecture)


def is_benchmark(data: DataSummary) -> bool:
    """Whether the data is one of the papers' sets. Its name does not tell: a user's folder may be called "willow"."""
    return data.official is not None


@functools.cache
def _our_checksums() -> set[str]:
    return {json.loads((result_path(name) / "run.json").read_bytes())["scores_sha256"] for name in our_runs()}


def is_ours(record: Record) -> bool:
    """Whether it is one of the records that come with the book, which alone its typed sentences describe."""
    return not record.live and record.run.scores_sha256 in _our_checksums()


def data_name(name: str, data: DataSummary) -> str:
    """A benchmark's title, or else the user's own name for the data."""
    return title(name) if is_benchmark(data) else name


def _unofficial_willow(name: str, data: DataSummary) -> bool:
    """Nearly all of Willow's images, which is not a sample, but cannot be the release's split either."""
    if name != "willow" or data.extent != "subset" or not data.official:
        return False
    return data.counts["images"] > 0.99 * data.official["images"]


def _stands_in(name: str, data: DataSummary) -> bool:
    return is_benchmark(data) and BENCHMARKS[name].stand_in


def copies_left_out(data: DataSummary) -> int:
    """Of 15 Scenes' test images, which its reader takes off the official count too."""
    return scenes15.OFFICIAL.test - data.official["test"] if data.official else 0


def extent(name: str, data: DataSummary) -> str:
    """Such as "A sample of SUN397: 22 of 397 classes, ..."."""
    if data.folds:
        return (
            f"{data_name(name, data)}: {data.counts['classes']} classes, {data.counts['test']:,} samples in "
            f"{data.folds} folds of cross-validation"
        )
    parts = []
    for key, count in data.counts.items():
        whole = (data.official or {}).get(key) or count
        if key != "splits" or whole > 1:
            amount = f"{count:,}" if count == whole else f"{count:,} of {whole:,}"
            parts.append(f"{amount} {COUNTED[key]}")
    openings = {"complete": "All of {}", "subset": "A sample of {}", "generated": "Generated data", "own": "{}"}
    opening = "{}, on an unofficial split" if _unofficial_willow(name, data) else openings[data.extent]
    if _stands_in(name, data):
        opening += ", a stand-in that is in neither paper"
        if copies := copies_left_out(data):
            parts.append(f"leaving out {copies} that {'is a copy' if copies == 1 else 'are copies'} of training images")
    return f"{opening.format(data_name(name, data))}: {', '.join(parts)}"


def short_extent(run: Scoped) -> str:
    """Such as "a sample"."""
    if _unofficial_willow(run.experiment.dataset, run.data):
        return "unofficial split"
    if _stands_in(run.experiment.dataset, run.data):
        return "a stand-in" if run.data.extent == "complete" else "a sample of a stand-in"
    return SHORT_EXTENTS[run.data.extent]


def short_scope(run: Scoped) -> str:
    """Such as "Stanford-40 (a sample, VGG-16)", for a table's cell or a sentence."""
    network = network_name(run.network["architecture"])
    return f"{data_name(run.experiment.dataset, run.data)} ({short_extent(run)}, {network})"


def only_small_zooms(run: Scoped) -> bool:
    """Whether all its zooms lie in the smallest of the paper's three groups."""
    return max(run.experiment.scales) < THRESHOLDS[0]


def with_zooms(run: Scoped) -> str:
    """Such as "Willow (unofficial split, VGG-16), 3 small zooms"."""
    return f"{short_scope(run)}, {len(run.experiment.scales)} {'small ' if only_small_zooms(run) else ''}zooms"


def _papers_network(run: Scoped) -> str:
    if all(variant.row.paper == "li" for variant in run.experiment.classifiers()):
        return "ZF-5"
    return "VGG-16" if run.experiment.dataset in ("mit67", "scenes15") else "VGG-19"


def _uses_its_zooms(experiment: Experiment) -> bool:
    """A one-pass method does not, and nor does a variant that has other zooms of its own."""
    coded = [variant for variant in experiment.codings() if variant.row.codes_descriptors]
    return any(experiment.scales_of(variant) == experiment.scales for variant in coded if not variant.row.scales)


def scope(run: Scoped) -> str:
    """The data, the network and the scales of a run, in a line. On a user's own data no paper sets the standard."""
    experiment, own = run.experiment, run.data.extent == "own"
    network = name = network_name(run.network["architecture"])
    if run.network["precision"] != "float32":
        network += f" with {run.network['precision']} products"
    if not own and name != _papers_network(run):
        network += f" in place of the paper's {_papers_network(run)}"
    parts = [extent(experiment.dataset, run.data), network]
    if _uses_its_zooms(experiment):
        scales = f"{len(experiment.scales)} zoom{'s' if len(experiment.scales) > 1 else ''}"
        if own:
            parts.append(scales)
        elif experiment.scales != PAPER_SCALES:
            parts.append(f"{scales} in place of its {len(PAPER_SCALES)}")
    return "; ".join(parts) + "." + _quick_warning(run)


def _quick_warning(run: Scoped) -> str:
    return " The quick profile is a check of the code, not a result." if run.experiment.profile == "quick" else ""


def other_settings(run: Run) -> list[str]:
    """Those that `scope` does not name and that differ from our reading of the papers, such as "growth=1.25"."""
    experiment = run.experiment
    named = {"dataset", "profile", "backbone", "seed", "variants"}
    scales = PAPER_SCALES if _uses_its_zooms(experiment) else experiment.scales
    ours = Experiment(**{name: getattr(experiment, name) for name in named}, scales=scales)
    settings, usual = (each.model_dump(mode="json", exclude=named) for each in (experiment, ours))
    for name in ("fv", "absolute", "relative"):
        if variant := experiment.variants.get(name):
            settings["vocabulary"] = variant.vocabulary.model_dump()
            usual["vocabulary"] = Vocabulary().model_dump()
            if variant.row.groups_by:
                settings["thresholds"], usual["thresholds"] = list(variant.thresholds), list(THRESHOLDS)
    return _assignments(settings, usual)


def _assignments(settings: dict[str, Any], usual: dict[str, Any]) -> list[str]:
    """As `--set` takes them."""
    found = []
    for name, value in settings.items():
        if isinstance(value, dict):
            found += [f"{name}.{inner}" for inner in _assignments(value, usual[name])]
        elif value != usual[name]:
            found.append(f"{name}={','.join(map(str, value)) if isinstance(value, list) else value}")
    return found


def caption(record: Record, text: str) -> str:
    """`text`, between the kind of its numbers and a brief label. A page gives the whole `scope` once."""
    return f"{'Live' if record.live else 'Recorded'}: {text} {short_scope(record.run)}.{_quick_warning(record.run)}"


def machine(hardware: dict[str, Any]) -> str:
    """Such as "2 threads of an Intel Xeon"."""
    if "gpu" in hardware:
        return f"{hardware['gpu']} and {hardware['processor']}"
    return f"{hardware['threads']} threads of {hardware['processor']}"


def sample_noun(record: Record) -> str:
    """The papers' boxes hold persons, but a user's may hold anything."""
    return "persons" if is_benchmark(record.run.data) and record.run.data.boxes else "samples"
