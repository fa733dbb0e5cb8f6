"""The `replicate` command. Each subcommand imports what it needs, so that help and typos answer at once."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from replicate.errors import ReplicateError


def _list_of[T](convert: Callable[[str], T]) -> Callable[[str], list[T]]:
    def parse(text: str) -> list[T]:
        return [convert(item) for item in text.lower().replace(",", " ").split()]

    parse.__name__ = "comma-separated"  # argparse names the type in its message
    return parse


def _run(arguments: argparse.Namespace) -> None:
    from replicate.datasets import read_dataset
    from replicate.experiments.runner import run
    from replicate.experiments.settings import make_experiment
    from replicate.reporting.scope import scope

    dataset = read_dataset(arguments.dataset, arguments.data)
    options = ("profile", "methods", "thresholds", "partitions", "keep_aspect", "backbone", "layer", "scales", "seed")
    experiment = make_experiment(dataset, **{name: getattr(arguments, name) for name in options})
    record = run(experiment, dataset, arguments.out, arguments.device, arguments.engine)
    print(scope(record.run))
    width = max(map(len, record.run.metrics))
    print(f"{'':{width}}    mAP  accuracy")
    for name, metrics in record.run.metrics.items():
        print(f"{name:{width}}  {metrics.map:5.1f}  {metrics.accuracy:8.1f}")
    print(f"Record written to {arguments.out}")


def _book(arguments: argparse.Namespace) -> None:
    from replicate.reporting.book import build_book

    build_book(arguments.out, arguments.data, arguments.profile, arguments.only)
    print(f"The book is at {arguments.out / 'index.html'}")


def _pretrain(arguments: argparse.Namespace) -> None:
    from replicate.datasets import READERS, read_dataset
    from replicate.datasets.folders import read_class_folders
    from replicate.experiments.pretraining import pretrain

    source = arguments.images
    dataset = read_dataset(source, arguments.data) if source in READERS else read_class_folders(Path(source))
    for epoch in pretrain(dataset, arguments.out, arguments.epochs, arguments.bins, arguments.seed, arguments.device):
        print(", ".join(f"{name} {value:.4g}" for name, value in epoch.items()), flush=True)
    print(f"Weights written to {arguments.out}")


def _invariance(arguments: argparse.Namespace) -> None:
    from replicate.datasets import read_dataset
    from replicate.experiments.invariance import measure_invariance
    from replicate.experiments.settings import make_experiment

    dataset = read_dataset(arguments.dataset, arguments.data)
    experiment = make_experiment(dataset, arguments.profile, ["mop-spp"], backbone=arguments.backbone)
    measure_invariance(experiment, dataset, arguments.out, arguments.images, arguments.device)
    print(f"Measurement written to {arguments.out}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="replicate", description="Two papers on scale in deep image features.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    shared: dict[str, dict[str, Any]] = {
        "dataset": {"type": str.lower, "help": "stanford40 or sun397"},
        "--data": {"metavar": "DIR", "help": "the folder that holds the data sets (default: $REPLICATE_DATA)"},
        "--profile": {"metavar": "NAME", "type": str.lower, "help": "paper, cpu or quick (default: %(default)s)"},
        "--backbone": {"metavar": "NAME", "help": "vgg19, vgg16, resnet18, or a weights file"},
        "--seed": {"metavar": "N", "type": int, "default": 0, "help": "default: 0"},
        "--device": {"metavar": "D", "default": "auto", "help": "cpu, cuda and so on (default: cuda if present)"},
    }

    def command(function: Callable[..., None], summary: str, options: str, **defaults: str) -> Callable[..., object]:
        subparser = commands.add_parser(function.__name__.lstrip("_"), help=summary, description=summary)
        for option in options.split():
            subparser.add_argument(option, **shared[option])
        subparser.set_defaults(command=function, **defaults)
        return subparser.add_argument

    add = command(_book, "execute the notebooks and build the site", "--data --profile", profile="quick")
    add("--only", metavar="NOTEBOOK", help="execute this notebook alone, and leave a note in place of the others")
    add("--out", metavar="DIR", type=Path, default=Path("_build/html"), help="default: %(default)s")

    options = "dataset --data --profile --backbone --seed --device"
    add = command(_run, "run an experiment and write its record", options, profile="paper")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder for run.json and scores.npz")
    add("--methods", metavar="A,B", type=_list_of(str), help="default: all of the data set's paper")
    add("--layer", metavar="NAME", help="for VGG relu5 (default) or conv5; for ResNet layer4 (default) or layer3")
    add("--scales", metavar="S,S", type=_list_of(float), help="the zooms, such as 0.6,1.2,2.4")
    add("--thresholds", metavar="S,S", type=_list_of(float), help="between scale groups (default: 1.15,1.85)")
    add("--partitions", metavar="T,T", type=_list_of(int), help="add absolute coding with T even groups")
    add("--keep-aspect", action="store_true", help="for MOP, a shorter side of 480 instead of 480 x 480")
    add("--engine", metavar="NAME", default="auto", help="winograd (the default on the CPU) or torch")

    add = command(_pretrain, "train ZF-5 with an SPP layer, for use as a backbone", "--data --seed --device")
    add("images", help="a folder with a subfolder for each class, or the name of a data set")
    add("--out", metavar="FILE", type=Path, required=True, help="the .safetensors file; a .json log goes beside it")
    add("--epochs", metavar="N", type=int, default=10, help="default: %(default)s")
    add("--bins", metavar="N,N", type=_list_of(int), default="6,3,2,1", help="the pyramid (default: %(default)s)")

    options = "dataset --data --profile --backbone --device"
    add = command(_invariance, "measure how MOP's levels move under shift, rotation and zoom", options, profile="cpu")
    add("--out", metavar="FILE", type=Path, required=True, help="the .json file to write")
    add("--images", metavar="N", type=int, default=220, help="how many test images (default: %(default)s)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    arguments = _parser().parse_args(argv)
    try:
        arguments.command(arguments)
    except (ReplicateError, OSError) as error:
        print(f"replicate: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("replicate: interrupted", file=sys.stderr)
        return 130
    return 0
