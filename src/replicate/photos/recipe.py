"""The settings of a model. The defaults are those that benchmarks/defaults.py chose."""

from typing import Annotated, Any, Literal, get_args

import pydantic
from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from replicate.coding.scale_groups import even_thresholds
from replicate.errors import ReplicateError
from replicate.experiments.settings import Seed, first_problem

Method = Literal["fc", "mop", "fv", "fv-equal", "absolute", "relative", "fused"]
METHODS: tuple[str, ...] = get_args(Method)
FISHER_METHODS = ("fv", "fv-equal", "absolute", "relative")
NO_BOXES = "relative coding is left out: it scales each zoom by the size of the box, and there are no boxes"

BACKBONE, SCALES = "dinov2-small", (0.4, 0.6, 0.9)
METHOD: Method = "fused"

Zoom = Annotated[float, Field(gt=0, le=8, allow_inf_nan=False)]  # 8 brings a picture to the network's limit


class Recipe(BaseModel):
    """`thresholds` None cuts the scales into three even groups."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    backbone: str = BACKBONE
    layer: str | None = None
    scales: Annotated[tuple[Zoom, ...], Field(min_length=1)] = SCALES
    thresholds: tuple[Zoom, ...] | None = None
    components: PositiveInt = 16
    method: Method = METHOD
    seed: Seed = 0

    @pydantic.field_validator("scales", "thresholds")
    @classmethod
    def _ordered(cls, values: tuple[float, ...] | None) -> tuple[float, ...] | None:
        return values and tuple(sorted(set(values)))

    @property
    def cuts(self) -> tuple[float, ...]:
        """The thresholds in force."""
        return even_thresholds(self.scales, min(3, len(self.scales))) if self.thresholds is None else self.thresholds


def make_recipe(**settings: Any) -> Recipe:
    """Settings that are None keep their defaults."""
    try:
        return Recipe(**{name: value for name, value in settings.items() if value is not None})
    except pydantic.ValidationError as error:
        raise ReplicateError(f"bad setting: {first_problem(error)}") from error


def parts_of(method: str, boxed: bool) -> list[str]:
    """The classifiers whose scores add up to a method's."""
    if method == "relative" and not boxed:
        raise ReplicateError("relative coding needs boxes: give some, or use absolute coding")
    return ["absolute", *["relative"] * boxed, "fc"] if method == "fused" else [method]
