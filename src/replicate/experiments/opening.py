"""Opening a feature store: the network is loaded, and lists, images and weights are checked, before any long work."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from replicate.datasets.dataset import Dataset, Depth, Sample
from replicate.datasets.regions import check_samples
from replicate.errors import ReplicateError
from replicate.experiments import planning
from replicate.experiments.cluster import Cluster
from replicate.experiments.coders import make_coders
from replicate.experiments.experiment import Experiment
from replicate.experiments.methods import OWN_METHODS
from replicate.experiments.settings import check_boxes
from replicate.experiments.store import FeatureStore
from replicate.features.network import ANY_8_BITS, ANY_16_BITS, Network
from replicate.features.weights import file_digest, weights_file

# Those whose mAP moves by at most 0.1 in 16 bits, by benchmarks/precision.py. Any other weights might move it more.
SAFE_IN_16_BITS = ("vgg16", "dinov2-small", "timm/vit_base_patch14_dinov2.lvd142m")
# Those that lose at most 0.1 more in 8 bits, by benchmarks/eight_bits.py.
SAFE_IN_8_BITS = ("dinov2-small",)


def precision_for(backbone: str, precision: str) -> str:
    """What to ask of the network, which takes "auto" to mean its fastest."""
    if precision in ("auto", ANY_16_BITS) and backbone not in SAFE_IN_16_BITS:
        return "float32"
    return ANY_16_BITS if precision == "auto" and backbone not in SAFE_IN_8_BITS else precision


def precision_like(stored: str) -> str:
    """What to ask for, on any device, to come nearest to the precision of a model or a record.

    Models of format version 2 store "auto", which then meant 16 bits.
    """
    return {"float32": "float32", "int8": ANY_8_BITS}.get(stored, ANY_16_BITS)


def load_network(
    backbone: str, layer: str | None, device: str = "auto", engine: str = "auto", precision: str = "auto"
) -> Network:
    """Loaded once, however many runs, models or estimators ask for it in turn, unless its file's content changes."""
    content = file_digest(weights_file(backbone))
    return _network(content, backbone, layer, device, engine, precision_for(backbone, precision))


@functools.lru_cache(maxsize=2)
def _network(content: str, *options: Any) -> Network:
    return Network(*options)


@contextmanager
def checked(
    experiment: Experiment,
    dataset: Dataset,
    device: str = "auto",
    engine: str = "auto",
    precision: str = "auto",
    scheduler: str | None = None,
) -> Iterator[tuple[Dataset, FeatureStore]]:
    """The experiment's part of the data set, and a store of its features."""
    dataset = dataset.limited_to(experiment.subset)
    dataset.check_splits()
    check_boxes(experiment, dataset)
    if any(coding.method in OWN_METHODS and not coding.own for coding in experiment.codings()):
        raise ReplicateError("a record does not hold the code of your own methods: give them among `methods` again")
    options = (experiment.backbone, experiment.layer, device, engine, precision_for(experiment.backbone, precision))
    network = load_network(experiment.backbone, experiment.layer) if scheduler else load_network(*options)
    for coder in make_coders(experiment):
        coder.check(network)
    regions = check_samples(dataset.samples, dataset.upright, dataset.depth)
    planning.check_sizes(FeatureStore(experiment, network, regions))
    with Cluster(scheduler, options, network) if scheduler else nullcontext() as cluster:
        yield dataset, FeatureStore(experiment, network, regions, cluster)


def store_of(experiment: Experiment, network: Network, samples: Sequence[Sample], depth: Depth | None) -> FeatureStore:
    """For a user's samples that belong to no data set."""
    store = FeatureStore(experiment, network, check_samples(samples, upright=True, depth=depth))
    planning.check_sizes(store)
    return store
