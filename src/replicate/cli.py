"""The `replicate` command. Each subcommand imports what it needs, so that help and typos answer at once."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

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

    dataset = read_dataset(arguments.dataset, arguments.data)
    options = ("profile", "methods", "thresholds", "partitions", "keep_aspect", "backbone", "layer", "scales", "seed")
    experiment = make_experiment(dataset, **{name: getattr(arguments, name) for name in options})
    record = run(experiment, dataset, arguments.out, arguments.device, arguments.engine)
    width = max(map(len, record.run.metrics))
    print(f"{'':{width}}    mAP  accuracy")
    for name, metrics in record.run.metrics.items():
        print(f"{name:{width}}  {metrics.map:5.1f}  {metrics.accuracy:8.1f}")
    print(f"Record written to {arguments.out}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="replicate", description="Two papers on scale in deep image features.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    data_help = "the folder that holds the data sets (default: $REPLICATE_DATA)"

    run = commands.add_parser("run", help="run an experiment and write its record")
    run.set_defaults(command=_run)
    run.add_argument("dataset", type=str.lower, help="stanford40 or sun397")
    run.add_argument("--data", metavar="DIR", help=data_help)
    run.add_argument("--out", metavar="DIR", type=Path, required=True, help="the folder for run.json and scores.npz")
    run.add_argument("--profile", metavar="NAME", type=str.lower, default="paper", help="paper (default), cpu or quick")
    run.add_argument("--methods", metavar="A,B", type=_list_of(str), help="default: all of the data set's paper")
    run.add_argument("--backbone", metavar="NAME", help="vgg19, vgg16, resnet18, or a weights file")
    run.add_argument("--layer", metavar="NAME", help="for VGG relu5 (default) or conv5; for ResNet layer4 or layer3")
    run.add_argument("--scales", metavar="S,S", type=_list_of(float), help="the zooms, such as 0.6,1.2,2.4")
    run.add_argument("--thresholds", metavar="S,S", type=_list_of(float), help="between groups (default: 1.15,1.85)")
    run.add_argument("--partitions", metavar="T,T", type=_list_of(int), help="add absolute coding with T even groups")
    run.add_argument("--keep-aspect", action="store_true", help="for MOP, a shorter side of 480 instead of 480 x 480")
    run.add_argument("--seed", metavar="N", type=int, help="default: 0")
    run.add_argument("--device", metavar="D", default="auto", help="cpu, cuda and so on (default: cuda if present)")
    run.add_argument("--engine", metavar="NAME", default="auto", help="winograd (the default on the CPU) or torch")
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
