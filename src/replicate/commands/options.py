"""The options that several commands share."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, Token

from replicate.errors import ReplicateError
from replicate.storage import user_path


def _path(_: object, tokens: tuple[Token, ...]) -> Path:
    return user_path(tokens[0].value)


def _lower(_: object, tokens: tuple[Token, ...]) -> str:
    return tokens[0].value.lower()


AS_PATH, IN_LOWER_CASE = Parameter(converter=_path), Parameter(converter=_lower)

Photos = Annotated[
    str, Parameter(help="A folder with a subfolder for each class, a CSV, or an annotation tool's export.")
]
DatasetName = Annotated[
    str, IN_LOWER_CASE, Parameter(help="willow, voc2010, voc2012, stanford40, hat27, mit67, sun397 or scenes15.")
]
Data = Annotated[str | None, Parameter(help="The folder that holds the data sets. By default $REPLICATE_DATA.")]
Boxes = Annotated[
    str | None,
    IN_LOWER_CASE,
    Parameter(help="Where a table leaves it open: pixels, shares or percent, with -centre if x and y are the centre."),
]
Backbone = Annotated[
    str | None, Parameter(help="vgg19, vgg16, resnet18, resnet50, dinov2-small, timm/NAME, or a weights file.")
]
Device = Annotated[str, Parameter(help="cpu, cuda and so on. auto is cuda if there is one.")]
Engine = Annotated[str, Parameter(help="winograd, our code for the CPU, or torch. auto takes the faster.")]
Precision = Annotated[
    str, Parameter(help="float32; int16 or int8 on the CPU; float16 on a GPU. auto is the fastest that does no harm.")
]
Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask scheduler, whose workers then run the network.")
]
Methods = Annotated[str | None, Parameter(help="Such as fc,fv,absolute. By default all that suit the data.")]
Out = Annotated[Path, AS_PATH]
OptionalOut = Annotated[Path | None, AS_PATH]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options that become settings of an experiment."""

    profile: Annotated[str | None, IN_LOWER_CASE] = None
    """paper, cpu, quick, photos or thorough. By default photos for your own data, and otherwise paper."""
    backbone: Backbone = None
    layer: str | None = None
    """The layer that gives the descriptors. By default the last."""
    scales: str | None = None
    """The zooms, such as 0.6,1.2,2.4."""
    thresholds: str | None = None
    """Between the groups of zooms, such as 1.15,1.85."""
    seed: int | None = None
    """Of the vocabulary and the folds. By default 0."""
    set: Annotated[list[str] | None, Parameter(json_list=False)] = None
    """Any setting as NAME=VALUE, such as growth=1.25 or svm_c=10. It may be given several times."""

    def keywords(self, **more: Any) -> dict[str, Any]:
        """For `make_experiment`, with a command's further options."""
        from replicate.experiments.settings import parse_settings

        options = {name: value for name, value in (vars(self) | more).items() if value is not None and name != "set"}
        settings = parse_settings(self.set or ())
        if twice := options.keys() & settings.keys():
            raise ReplicateError(f"{min(twice)} is given both as an option and with --set: keep one")
        return options | settings


NO_SETTINGS = Settings()


def tell(notes: Iterable[str]) -> None:
    """On standard error, so that a table on standard output stays clean."""
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
