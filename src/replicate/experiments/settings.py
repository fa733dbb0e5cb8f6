"""An experiment is a value: a data set's name, settings, and named variants. Records store it whole."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, get_args

import pydantic
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from replicate.coding.mop import MopSizes
from replicate.coding.scale_groups import THRESHOLDS
from replicate.datasets.dataset import Dataset
from replicate.errors import ReplicateError
from replicate.experiments.sweeps import by_partitions, swept
from replicate.features.sizes import GROWTH, PAPER_SCALES, PatchLayout

Method = Literal[
    "fc", "mop", "fv", "fv-sp", "absolute", "relative", "fused",
    "mop-patches", "mop-spp", "mop-spp-trained", "mop-spp-multi",
]  # fmt: skip
METHODS: tuple[str, ...] = get_args(Method)
KHAN_METHODS, LI_METHODS = METHODS[:7], METHODS[7:]
MIT67_METHODS = ("fc", "fv", "absolute", "fused")  # Khan et al., Table 8
FISHER_METHODS = ("fv", "fv-sp", "absolute", "relative")
TRAINED_METHODS = ("mop-spp-trained", "mop-spp-multi")

PROFILES: dict[str, dict[str, Any]] = {
    "paper": {"backbone": "vgg19", "scales": PAPER_SCALES},
    "cpu": {"backbone": "vgg16", "scales": PAPER_SCALES[1::3]},
    "quick": {"backbone": "resnet18", "scales": (0.6, 1.2, 2.0), "subset": (10, 8)},
}

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Vocabulary(_Value):
    """A GMM fitted on `descriptors` descriptors from each of at most `images` training images.

    `seed` is added to the experiment's, so that one experiment can hold several draws.
    """

    components: PositiveInt = 16
    descriptors: PositiveInt = 100
    images: PositiveInt = 1000
    seed: Seed = 0


class HeadTraining(_Value):
    """How fc6 and fc7 are fitted after an SPP layer. These values were fixed before any score was seen."""

    epochs: PositiveInt = 5
    images_per_step: PositiveInt = 32
    learning_rate: Positive = 1e-3
    momentum: float = 0.9


class Variant(_Value):
    """A method with its choices. `levels` serves the MOP methods, and `parts` are the variants that `fused` sums.

    The rest make controls of the Fisher methods: `scales` in place of the experiment's; `groups`, the group of each
    of them, in place of thresholds; equal weight for all `"scales"`, not for all descriptors; unit length for the
    `"whole"` vector alone; and the `box_size` as a further feature.
    """

    method: Method
    thresholds: tuple[Positive, ...] = ()
    vocabulary: Vocabulary = Vocabulary()
    levels: tuple[Literal[1, 2, 3], ...] = (1, 2, 3)
    parts: tuple["Variant", ...] = ()
    scales: tuple[Positive, ...] = ()
    groups: tuple[NonNegativeInt, ...] = ()
    weighting: Literal["descriptors", "scales"] = "descriptors"
    normalise: Literal["groups", "whole"] = "groups"
    box_size: bool = False

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        if list(self.thresholds) != sorted(set(self.thresholds)):
            raise ValueError("thresholds must increase")
        if self.thresholds and self.method not in ("absolute", "relative"):
            raise ValueError("only absolute and relative take thresholds")
        if bool(self.parts) != (self.method == "fused"):
            raise ValueError("fused, and no other method, needs parts")
        if list(self.scales) != sorted(set(self.scales)):
            raise ValueError("a variant's scales must increase")
        if self.groups and (self.method != "absolute" or self.thresholds or len(self.groups) != len(self.scales)):
            raise ValueError("groups are for absolute, with one for each of its own scales and no thresholds")
        controlled = self.scales or self.box_size or (self.weighting, self.normalise) != ("descriptors", "groups")
        if controlled and self.method not in ("fv", "absolute", "relative"):
            raise ValueError("only fv, absolute and relative take scales, weighting, normalise or box_size")
        return self

    def classifiers(self) -> list["Variant"]:
        """The variants with an SVM of their own whose scores add up to this one's."""
        return [leaf for part in self.parts for leaf in part.classifiers()] or [self]


class Experiment(_Value):
    """`subset` is (classes, samples a class on each side). `layer` None is the backbone's last convolution.

    With `longer_side`, each image is first resized to that.
    """

    dataset: str
    profile: str
    backbone: str
    layer: str | None = None
    scales: Annotated[tuple[Positive, ...], Field(min_length=1)]
    growth: Positive = GROWTH
    longer_side: PositiveInt | None = None
    subset: tuple[PositiveInt, PositiveInt] | None = None
    seed: Seed = 0
    svm_c: Positive = 1.0
    mop_regularisation: Positive = 1e-5
    layout: PatchLayout = PatchLayout()
    mop_sizes: MopSizes = MopSizes()
    head_training: HeadTraining = HeadTraining()
    variants: Annotated[dict[str, Variant], Field(min_length=1)]

    @pydantic.field_validator("scales")
    @classmethod
    def _ordered(cls, scales: tuple[float, ...]) -> tuple[float, ...]:
        if len(set(scales)) < len(scales):
            raise ValueError("a scale is given twice")
        return tuple(sorted(scales))

    def classifiers(self) -> list[Variant]:
        """Every distinct variant that needs an SVM."""
        return list(dict.fromkeys(leaf for variant in self.variants.values() for leaf in variant.classifiers()))


def profile_settings(profile: str) -> dict[str, Any]:
    """The fields of `Experiment` that a profile sets."""
    if profile not in PROFILES:
        raise ReplicateError(f"unknown profile {profile!r}: choose from {', '.join(PROFILES)}")
    return PROFILES[profile]


def make_experiment(
    dataset: Dataset,
    profile: str = "paper",
    methods: Sequence[str] | None = None,
    thresholds: Sequence[float] | None = None,
    partitions: Sequence[int] | None = None,
    keep_aspect: bool = False,
    sweeps: Sequence[str] | None = None,
    **settings: Any,
) -> Experiment:
    """A profile's experiment on a data set. `settings` that are not None override fields of `Experiment`.

    Each number T of `partitions` adds the variant `absolute-T`, and `sweeps` add those of `sweeps.py`. Each of Li and
    Zhou's methods brings its levels alone, as `METHOD-level1` to `METHOD-level3`.
    """
    sun397, mit67 = dataset.name == "sun397", dataset.name == "mit67"
    # Partial copies of SUN397 circulate shrunk, by an amount that depends on the class.
    partial = sun397 and dataset.official is not None and dataset.counts.train < dataset.official.train
    fields: dict[str, Any] = profile_settings(profile) | {
        "layout": PatchLayout(keep_aspect=keep_aspect, shrink=256 if partial else 0),
        "longer_side": 500 if mit67 else None,
    }
    if (sun397 or mit67) and profile == "paper":
        fields["backbone"] = "vgg16"  # as Khan et al. do on MIT-67; Li and Zhou's own weights were never published
    fields |= {name: value for name, value in settings.items() if value is not None}
    if methods is None:
        methods = LI_METHODS if sun397 else MIT67_METHODS if mit67 else KHAN_METHODS
        if profile == "quick":
            methods = [method for method in methods if method not in ("mop", *TRAINED_METHODS)]
    cuts = THRESHOLDS if thresholds is None else tuple(thresholds)
    fused = ("absolute", "fc") if mit67 else ("absolute", "relative", "fc")
    try:
        variants: dict[str, Any] = {}
        for method in methods:
            variants |= _variants(method, cuts, fused)
        variants |= by_partitions(fields["scales"], partitions or ())
        variants |= swept(sweeps or (), sorted(fields["scales"]), cuts, boxes=dataset.samples[0].box is not None)
        return Experiment.model_validate({"dataset": dataset.name, "profile": profile, "variants": variants} | fields)
    except pydantic.ValidationError as error:
        raise ReplicateError(f"bad setting: {first_problem(error)}") from error


def _variants(method: Any, thresholds: tuple[float, ...], fused: tuple[str, ...]) -> dict[str, Variant]:
    if method not in METHODS:
        raise ReplicateError(f"unknown method {method!r}: choose from {', '.join(METHODS)}")
    if method == "fused":
        return {method: Variant(method=method, parts=tuple(_variants(part, thresholds, ())[part] for part in fused))}
    if method in LI_METHODS:
        alone = {f"{method}-level{level}": Variant(method=method, levels=(level,)) for level in (1, 2, 3)}  # type: ignore[arg-type]
        return {method: Variant(method=method)} | alone
    return {method: Variant(method=method, thresholds=thresholds if method in ("absolute", "relative") else ())}


def first_problem(error: pydantic.ValidationError) -> str:
    """One line for the first thing that pydantic objects to."""
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ")
    return ": ".join([*map(str, problem["loc"][:1]), message[0].lower() + message[1:]])
