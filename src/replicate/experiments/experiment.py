"""An experiment is a value: a data set's name, settings, and named variants. Records and models store it whole."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import pydantic
from pydantic import BaseModel, ConfigDict, Field, InstanceOf, NonNegativeInt, PositiveInt

from replicate.coding.mop import MopSizes
from replicate.coding.scale_coding import Normalisation, default_thresholds
from replicate.experiments.methods import METHODS, OF_PARTS, ROWS, Method, OwnMethod, method_named
from replicate.features.sizes import GROWTH, PatchLayout, Positive, View
from replicate.features.weights import stored_name

Seed = Annotated[int, Field(ge=0, lt=2**31)]


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Vocabulary(_Value):
    """A GMM fitted on `descriptors` descriptors from each of at most `images` training images.

    `seed` is added to the experiment's, so that one experiment can hold several draws. With `pca`, descriptors are
    first reduced to that many dimensions. With `before_relu`, they are taken before the layer's ReLU, in the same pass.
    """

    components: PositiveInt = 16
    descriptors: PositiveInt = 100
    images: PositiveInt = 1000
    seed: Seed = 0
    pca: PositiveInt | None = None
    before_relu: bool = False

    @property
    def name(self) -> str:
        """Such as "16-100-1000-0", as a record calls its mixture."""
        name = f"{self.components}-{self.descriptors}-{self.images}-{self.seed}"
        if self.pca:
            name += f"-pca{self.pca}"
        return f"{name}-before-relu" if self.before_relu else name


class HeadTraining(_Value):
    """How fc6 and fc7 are fitted after an SPP layer. These values were fixed before any score was seen."""

    epochs: PositiveInt = 5
    images_per_step: PositiveInt = 32
    learning_rate: Positive = 1e-3
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9


class Variant(_Value):
    """A method with its choices, which book/settings.md explains. `own` is a user's function, and is not stored."""

    method: str
    thresholds: tuple[Positive, ...] = ()
    vocabulary: Vocabulary = Vocabulary()
    levels: Annotated[tuple[Literal[1, 2, 3], ...], Field(min_length=1)] = (1, 2, 3)
    parts: tuple["Variant", ...] = ()
    scales: tuple[Positive, ...] = ()
    groups: tuple[NonNegativeInt, ...] = ()
    weighting: Literal["descriptors", "scales"] | Positive = "descriptors"
    normalise: Normalisation = "groups"
    box_size: bool = False
    largest: PositiveInt | None = None
    equal_levels: bool = False
    view: View | None = None
    svm_c: Positive | None = None
    calibrate: bool = False
    own: InstanceOf[OwnMethod] | None = Field(default=None, exclude=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, fields: object) -> object:
        if not (isinstance(fields, dict) and fields.get("method") in METHODS):
            return fields
        implied = METHODS[fields["method"]].same_as
        for name, value in implied.items():
            if name != "method" and fields.get(name, value) != value:
                raise ValueError(f"{fields['method']} has a {name} of its own: give yours to {implied['method']}")
        return fields | implied

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.method not in ROWS:
            raise ValueError(f"unknown method {self.method!r}: choose from {', '.join(METHODS)}")
        for name, values in (("thresholds", self.thresholds), ("scales", self.scales)):
            if list(values) != sorted(set(values)):
                raise ValueError(f"a variant's {name} must increase")
        if bool(self.parts) != (self.method in ("fused", *OF_PARTS)):
            raise ValueError("fused, joined and chosen, and no other method, need parts")
        if self.row.coder == "join" and not all(part.has_a_vector for part in self.parts):
            raise ValueError("fused and chosen have no vector that could be joined")
        if self.groups and (self.thresholds or len(self.groups) != len(self.scales)):
            raise ValueError("groups are for absolute, with one for each of its own scales and no thresholds")
        return self

    @property
    def row(self) -> Method:
        """Its method's row in the table."""
        return method_named(self.method)

    @property
    def power(self) -> float:
        """Each zoom's statistics are divided by its number of descriptors to this power."""
        if isinstance(self.weighting, str):
            return 1 if self.weighting == "scales" else 0
        return self.weighting

    @property
    def has_a_vector(self) -> bool:
        """Whether it has a classifier of its own, and does not sum or choose among others' scores."""
        return self.row.coder not in ("sum", "choice")

    @property
    def needs_boxes(self) -> bool:
        """Without them, the size of the photograph would be taken for the size of the person."""
        return any(coding.box_size or coding.row.groups_by == "relative" for coding in self.codings())

    def classifiers(self) -> list["Variant"]:
        """The variants with a classifier of their own whose scores add up to this one's, or that it chooses among."""
        if self.has_a_vector:
            return [self]
        return [classifier for part in self.parts for classifier in part.classifiers()]

    def candidates(self) -> list["Variant"]:
        """The classifiers that must be cross-validated, since it or one of its parts chooses among them."""
        if self.row.coder == "choice":
            return self.classifiers()
        return [candidate for part in self.parts for candidate in part.candidates()]

    def all_parts(self) -> list["Variant"]:
        """Those that it was given or, for a method such as one-pass, those that its row names."""
        named = (Variant(method=name, vocabulary=self.vocabulary, view=self.view) for name in self.row.parts)
        return list(self.parts or named)

    def codings(self) -> list["Variant"]:
        """The variants with no parts from which it is made."""
        return [coding for part in self.all_parts() for coding in part.codings()] or [self]

    def with_defaults(self, thresholds: tuple[float, ...], vocabulary: Vocabulary) -> "Variant":
        """With these in place of whatever it and its parts were not given."""
        changes: dict[str, object] = {}
        if self.parts:
            changes["parts"] = tuple(part.with_defaults(thresholds, vocabulary) for part in self.parts)
        if self.row.groups_by and not self.model_fields_set & {"thresholds", "groups"}:
            changes["thresholds"] = default_thresholds(self.scales) if self.scales else thresholds
        if (self.row.codes_descriptors or self.row.coder == "join") and not self.parts:
            given = self.vocabulary.model_dump(exclude_unset=True)
            changes["vocabulary"] = Vocabulary(**vocabulary.model_dump(exclude_unset=True) | given)
        return self.model_copy(update=changes)


class Experiment(_Value):
    """book/settings.md explains each field."""

    dataset: str
    profile: str
    backbone: str
    layer: str | None = None
    scales: Annotated[tuple[Positive, ...], Field(min_length=1)]
    growth: Positive = GROWTH
    longer_side: PositiveInt | None = None
    keep_detail: bool = False
    fc_view: View = View(size="square")
    fisher_view: View = View()
    area_view: View = View(size="area")
    keep: Literal["statistics", "descriptors"] = "statistics"
    subset: tuple[PositiveInt, PositiveInt] | None = None
    seed: Seed = 0
    classifier: Literal["paper", "balanced"] = "paper"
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

    @pydantic.field_validator("variants")
    @classmethod
    def _with_thresholds(cls, variants: dict[str, Variant], info: pydantic.ValidationInfo) -> dict[str, Variant]:
        thresholds = default_thresholds(info.data.get("scales", ()))
        return {name: variant.with_defaults(thresholds, Vocabulary()) for name, variant in variants.items()}

    def classifiers(self) -> list[Variant]:
        """Every distinct variant that needs a classifier."""
        return list(dict.fromkeys(leaf for variant in self.variants.values() for leaf in variant.classifiers()))

    def candidates(self) -> set[Variant]:
        """The classifiers that must be cross-validated, since some variant chooses among them."""
        return {candidate for variant in self.variants.values() for candidate in variant.candidates()}

    def codings(self) -> list[Variant]:
        """Every distinct variant with no parts."""
        return list(dict.fromkeys(coding for variant in self.variants.values() for coding in variant.codings()))

    def scales_of(self, variant: Variant) -> tuple[float, ...]:
        """The zooms that a variant codes."""
        return variant.scales or variant.row.scales or self.scales

    def stated_view(self, variant: Variant) -> View:
        """A variant's own view, or else its method's, which may be a setting."""
        view = variant.view or variant.row.view
        return getattr(self, view) if isinstance(view, str) else view

    def view_of(self, variant: Variant) -> View:
        """What the network sees for a variant, with its growth filled in."""
        view = self.stated_view(variant)
        return replace(view, growth=view.growth or self.growth)

    def as_stored(self) -> "Experiment":
        """A file names local weights without their folder, and keeps their hash apart."""
        return self.model_copy(update={"backbone": stored_name(self.backbone)})

    def only(self, names: list[str]) -> "Experiment":
        """With some of its variants."""
        return self.model_copy(update={"variants": {name: self.variants[name] for name in names}})
