"""The `replicate` command's options. `commands.py` does the work."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from replicate import commands
from replicate.errors import ReplicateError
from replicate.photos import commands as photos


def _list_of[T](convert: Callable[[str], T]) -> Callable[[str], list[T]]:
    def parse(text: str) -> list[T]:
        return [convert(item) for item in text.lower().replace(",", " ").split()]

    parse.__name__ = "comma-separated"  # argparse names the type in its message
    return parse


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="replicate", description="Two papers on scale in deep image features.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    shared: dict[str, dict[str, Any]] = {
        "dataset": {"type": str.lower, "help": "willow, voc2010, voc2012, stanford40, hat27, mit67 or sun397"},
        "--data": {"metavar": "DIR", "help": "the folder that holds the data sets (default: $REPLICATE_DATA)"},
        "--profile": {"metavar": "NAME", "type": str.lower, "help": "paper, cpu or quick (default: %(default)s)"},
        "--backbone": {"metavar": "NAME", "help": "vgg19, vgg16, resnet18, resnet50, dinov2-small, or a weights file"},
        "--seed": {"metavar": "N", "type": int, "default": 0, "help": "default: 0"},
        "--device": {"metavar": "D", "default": "auto", "help": "cpu, cuda and so on (default: cuda if present)"},
        "photos": {"help": "a folder with a subfolder for each class, or a CSV with the columns path and label"},
        "--layer": {
            "metavar": "NAME",
            "help": "for VGG relu5 (default) or conv5; for ResNet layer4 (default) or layer3",
        },
        "--scales": {"metavar": "S,S", "type": _list_of(float), "help": "the zooms, such as 0.6,1.2,2.4"},
        "--method": {
            "metavar": "NAME",
            "type": str.lower,
            "help": "fc, mop, fv, fv-equal, absolute, relative or fused",
        },
        "--scheduler": {"metavar": "ADDRESS", "help": "a Dask scheduler, whose workers then run the network"},
    }

    def command(function: Callable[..., None], options: str, **defaults: str) -> Callable[..., object]:
        subparser = subparsers.add_parser(function.__name__, help=function.__doc__, description=function.__doc__)
        for option in options.split():
            subparser.add_argument(option, **shared[option])
        subparser.set_defaults(command=function, **defaults)
        return subparser.add_argument

    add = command(commands.book, "--data --profile", profile="quick")
    add("--only", metavar="NOTEBOOK", help="execute this notebook alone, and leave a note in place of the others")
    add("--out", metavar="DIR", type=Path, default=Path("_build/html"), help="default: %(default)s")

    options = "dataset --data --profile --backbone --layer --scales --seed --device --scheduler"
    add = command(commands.run, options, profile="paper")
    add("--out", metavar="DIR", type=Path, help="the folder for run.json and scores.npz")
    add("--methods", metavar="A,B", type=_list_of(str), help="default: all of the data set's paper")
    add("--thresholds", metavar="S,S", type=_list_of(float), help="between scale groups (default: 1.15,1.85)")
    add("--partitions", metavar="T,T", type=_list_of(int), help="add absolute coding with T even groups")
    sweeps = "controls, partitions, thresholds, zooms, thinned, vocabularies"
    add("--sweeps", metavar="A,B", type=_list_of(str), help=sweeps)
    add("--keep-aspect", action="store_true", help="for MOP, a shorter side of 480 instead of 480 x 480")
    add("--engine", metavar="NAME", default="auto", help="winograd (the default on the CPU) or torch")
    add(
        "--precision",
        metavar="NAME",
        default="float32",
        help="float32 (default); or int16 for winograd, float16 for torch",
    )
    add("--dry-run", action="store_true", help="print the time, memory and disk that the run needs, and stop")

    add = command(commands.reproduce, "--data --backbone --device --scheduler")
    add("record", help="a record's folder, or the name of one of ours, such as willow")
    add("--out", metavar="DIR", type=Path, help="a folder for the new record")

    options = "photos --method --backbone --layer --scales --seed --device"
    command(photos.check, options)
    add = command(photos.evaluate, options)
    add("--out", metavar="DIR", type=Path, required=True, help="the folder for report.html and its tables")
    add = command(photos.fit, options)
    add("--out", metavar="MODEL", type=Path, required=True, help="the file to write")

    add = command(photos.predict, "--backbone --device")
    add("model", help="a file from `replicate fit`")
    add("images", nargs="+", help="image files, folders, or CSVs with a path and perhaps a box")
    add("--explain", metavar="DIR", type=Path, help="a folder for a picture of what carried each score")

    add = command(commands.download, "dataset --data")
    add("--mirror", metavar="URL", help="another address that serves the same archives")

    add = command(commands.cache, "")
    add("--clear", action="store_true", help="delete every entry")

    add = command(commands.boxes, "dataset --data")
    add("--out", metavar="FILE", type=Path, required=True, help="the .json file to write")

    add = command(commands.pretrain, "--data --seed --device")
    add("images", help="a folder with a subfolder for each class, or the name of a data set")
    add("--out", metavar="FILE", type=Path, required=True, help="the .safetensors file; a .json log goes beside it")
    add("--epochs", metavar="N", type=int, default=10, help="default: %(default)s")
    add("--bins", metavar="N,N", type=_list_of(int), default="6,3,2,1", help="the pyramid (default: %(default)s)")

    options = "dataset --data --profile --backbone --device"
    add = command(commands.invariance, options, profile="cpu")
    add("--out", metavar="FILE", type=Path, required=True, help="the .json file to write")
    add("--images", metavar="N", type=int, default=220, help="how many test images (default: %(default)s)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale's encoding may lack the letters of a label or a path
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        arguments.command(arguments)
    except (ReplicateError, OSError) as error:
        print(f"replicate: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("replicate: interrupted", file=sys.stderr)
        return 130
    return 0
