"""What each subcommand does. Each imports what it needs, so that help and typos answer at once."""

from argparse import Namespace
from pathlib import Path

from replicate.errors import ReplicateError
from replicate.storage import cache_root, cache_sizes, check_new, clear_cache, size_text


def book(arguments: Namespace) -> None:
    """execute the notebooks and build the site"""
    from replicate.reporting.book import build_book

    build_book(arguments.out, arguments.data, arguments.profile, arguments.only)
    print(f"The book is at {arguments.out / 'index.html'}")


def run(arguments: Namespace) -> None:
    """run an experiment and write its record"""
    from replicate.datasets import read_dataset
    from replicate.experiments import estimates, planning, runner
    from replicate.experiments.settings import make_experiment
    from replicate.reporting.scope import scope

    if not (arguments.out or arguments.dry_run):
        raise ReplicateError("give the folder for the record as --out")
    dataset = read_dataset(arguments.dataset, arguments.data)
    options = (
        "profile",
        "methods",
        "thresholds",
        "partitions",
        "sweeps",
        "keep_aspect",
        "backbone",
        "layer",
        "scales",
        "seed",
    )
    experiment = make_experiment(dataset, **{name: getattr(arguments, name) for name in options})
    where = (arguments.device, arguments.engine, arguments.precision, arguments.scheduler)
    if arguments.dry_run:
        with runner.checked(experiment, dataset, *where) as (used, crops):
            print(estimates.estimate(experiment, used, crops))
            planning.check_disk(experiment, used, crops)
        return
    record = runner.run(experiment, dataset, arguments.out, *where)
    print(scope(record.run))
    width = max(map(len, record.run.metrics))
    print(f"{'':{width}}    mAP  accuracy")
    for name, metrics in record.run.metrics.items():
        print(f"{name:{width}}  {metrics.map:5.1f}  {metrics.accuracy:8.1f}")
    print(f"Record written to {arguments.out}")
    if (arguments.out / "server").is_dir():
        print(f"The evaluation server's files are in {arguments.out / 'server'}")


def reproduce(arguments: Namespace) -> None:
    """run a record's experiment again, and compare"""
    from replicate.datasets import read_dataset
    from replicate.experiments import reproduction
    from replicate.reporting.sources import record_to_reproduce

    recorded = record_to_reproduce(arguments.record, arguments.out)
    dataset = read_dataset(recorded.run.experiment.dataset, arguments.data)
    again = reproduction.reproduce(
        recorded, dataset, arguments.out, arguments.backbone, arguments.device, arguments.scheduler
    )
    changes = reproduction.differences(recorded, again)
    width = max(map(len, [*changes, "mAP"]))
    print(f"{'mAP':{width}}  recorded    now  change")
    for name, change in changes.items():
        print(
            f"{name:{width}}  {recorded.run.metrics[name].map:8.2f} {again.run.metrics[name].map:6.2f} {change:+7.2f}"
        )
    worst = max(changes, key=lambda name: abs(changes[name]))
    if abs(changes[worst]) > reproduction.TOLERANCE:
        raise ReplicateError(f"{worst} differs from the record by {changes[worst]:+.2f} mAP")
    print(f"Reproduced: no mAP differs by more than {abs(changes[worst]):.2f}.")


def download(arguments: Namespace) -> None:
    """fetch, check and unpack a data set"""
    import os

    from replicate.datasets import download, folder_of

    root = arguments.data or os.environ.get("REPLICATE_DATA")
    if not root:
        raise ReplicateError("give the folder for the data sets as --data or in REPLICATE_DATA")
    dataset = download.download(arguments.dataset, Path(root).expanduser(), arguments.mirror)
    classes, train, test, *_ = dataset.counts
    whole = dataset.official and dataset.counts.meets(dataset.official)
    print(
        f"{Path(root) / folder_of(dataset.name)} has {classes} classes, {train} training and {test} test samples, "
        + ("as the protocol asks." if whole else "which is not the whole protocol.")
    )


def boxes(arguments: Namespace) -> None:
    """measure a data set's boxes, from its annotations alone"""
    from replicate.datasets import read_dataset
    from replicate.experiments.box_study import study_boxes
    from replicate.experiments.measurements import save_measurement

    check_new(arguments.out)
    save_measurement(arguments.out, study_boxes(read_dataset(arguments.dataset, arguments.data, need_images=False)))
    print(f"Measurement written to {arguments.out}")


def cache(arguments: Namespace) -> None:
    """show the cache's size, or clear it"""
    sizes = cache_sizes()
    for kind, size in sizes.items():
        print(f"{kind:12} {size_text(size):>8}")
    if arguments.clear:
        clear_cache()
    print(f"{size_text(sum(sizes.values()))} {'cleared from' if arguments.clear else 'in'} {cache_root()}")


def pretrain(arguments: Namespace) -> None:
    """train ZF-5 with an SPP layer, for use as a backbone"""
    from replicate.datasets import READERS, read_dataset
    from replicate.datasets.folders import read_class_folders
    from replicate.experiments.pretraining import pretrain

    source = arguments.images
    dataset = read_dataset(source, arguments.data) if source in READERS else read_class_folders(Path(source))
    for epoch in pretrain(dataset, arguments.out, arguments.epochs, arguments.bins, arguments.seed, arguments.device):
        print(", ".join(f"{name} {value:.4g}" for name, value in epoch.items()), flush=True)
    print(f"Weights written to {arguments.out}")


def invariance(arguments: Namespace) -> None:
    """measure how MOP's levels move under shift, rotation and zoom"""
    from replicate.datasets import read_dataset
    from replicate.experiments.invariance import measure_invariance
    from replicate.experiments.settings import make_experiment

    dataset = read_dataset(arguments.dataset, arguments.data)
    experiment = make_experiment(dataset, arguments.profile, ["mop-spp"], backbone=arguments.backbone)
    measure_invariance(experiment, dataset, arguments.out, arguments.images, arguments.device)
    print(f"Measurement written to {arguments.out}")
