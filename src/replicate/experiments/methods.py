"""The table of methods. Each is a coding, or parts whose scores are summed, or parts whose vectors are joined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Literal

from numpy.typing import ArrayLike

from replicate.coding.scale_coding import Zooms
from replicate.errors import ReplicateError
from replicate.features.sizes import KHAN_LAYOUT, PatchLayout, View

_GROWN_BOX = View()


@dataclass(frozen=True)
class Method:
    """`coder` names its class in `coders`, or what is done with its parts. `paper` is the one whose table has it."""

    description: str
    coder: Literal["pooled", "fisher", "mop", "function", "sum", "join", "choice"]
    paper: Literal["khan", "li", ""] = ""
    slow: bool = False  # left out of the quick profile
    extra: bool = False  # it follows its paper's protocol, but is not in its table
    same_as: dict[str, Any] = field(default_factory=dict)  # the fields of the `Variant` that this name stands for
    view: str | View = _GROWN_BOX  # or the setting that holds it

    # For the Fisher coder.
    scales: tuple[float, ...] = ()  # in place of the experiment's
    groups_by: Literal["scales", "relative", ""] = ""  # the field of `Zooms` that the thresholds cut
    quadrants: bool = False

    # For the MOP coder.
    layout: PatchLayout | None = None  # None is the experiment's
    passes: Literal["each patch", "each level", "shared"] = "each patch"
    added_bins: tuple[int, ...] | None = None  # unless None, the head is trained, with these levels of bins added

    # For a sum or a join.
    parts: tuple[str, ...] = ()

    @property
    def codes_descriptors(self) -> bool:
        """Whether its vector is made from the descriptor maps at some zooms."""
        return self.coder in ("fisher", "function")


_fisher = partial(Method, coder="fisher", view="fisher_view")

METHODS = {
    "fc": Method("the network's own pooled feature", "pooled", "khan", view="fc_view"),
    "mop": Method("that, with VLAD of patches that each get a pass", "mop", "khan", slow=True, layout=KHAN_LAYOUT),
    "fv": _fisher("one Fisher vector for all zooms", paper="khan"),
    "fv-equal": _fisher(
        "one Fisher vector, with equal weight for each zoom", same_as={"method": "fv", "weighting": "scales"}
    ),
    "fv-sp": _fisher("one Fisher vector for the crop, and one for each quarter", paper="khan", quadrants=True),
    "absolute": _fisher("a Fisher vector for each group of zooms", paper="khan", groups_by="scales"),
    "relative": _fisher(
        "a Fisher vector for each group of zooms, scaled by the box", paper="khan", groups_by="relative"
    ),
    "fused": Method(
        "the sum of the scale codings' and the pooled feature's scores",
        "sum", "khan", parts=("absolute", "relative", "fc"),
    ),
    "mop-patches": Method("the pooled feature, with VLAD of large patches that each get a pass", "mop", "li"),
    "mop-spp": Method("the pooled feature, with VLAD of patches from one shared pass", "mop", "li", passes="shared"),
    "mop-spp-trained": Method(
        "patches from one shared pass, through a head that is trained further",
        "mop", "li", slow=True, passes="shared", added_bins=(),
    ),
    "mop-spp-multi": Method(
        "patches from one shared pass, through a trained head with a pooling pyramid",
        "mop", "li", slow=True, passes="shared", added_bins=(3, 2, 1),  # He et al.'s levels below the finest
    ),
    "mop-spp-levels": Method(
        "patches from one pass for each level", "mop", "li", slow=True, extra=True, passes="each level"
    ),
    "fc-area": Method("the network's own pooled feature, at a fixed area", "pooled", view="area_view"),
    "fv-area": Method("a Fisher vector from the same pass", "fisher", view="area_view", scales=(1.0,)),
    "one-pass": Method("the pooled feature and that Fisher vector, joined", "join", parts=("fv-area", "fc-area")),
    "few-views": Method(
        "Fisher vectors and pooled features of the crop and of the whole photograph, joined",
        "join", parts=("fv-crop", "fv-crop", "fc", "fv-image", "fc-image"),
    ),
}  # fmt: skip
# The further parts of few-views. Their zooms give the areas of squares of 224, 320 and 448 pixels.
PARTS = {
    "fv-crop": _fisher("a Fisher vector of the crop at three areas", view="area_view", scales=(1.0, 1.43, 2.0)),
    "fv-image": _fisher("one of the photograph at two", view=View("image", size="area"), scales=(1.0, 1.43)),
    "fc-image": Method("the photograph's pooled feature", "pooled", view=View("image", size="square")),
}
# What a record calls the two kinds of a user's own method. They need a function, so they have no name to ask for.
OWN_METHODS = {
    "own-weighting": _fisher("a weighting of the zooms of your own"),
    "own-pooling": Method("a pooling function of your own", "function", view="fisher_view"),
}
# These need a `Variant`'s parts, so they have no name to ask for either.
OF_PARTS = {
    "joined": Method("some variants' vectors, end to end", "join"),
    "chosen": Method("the best of some variants, by cross-validation on the training samples", "choice"),
}
ROWS = METHODS | PARTS | OWN_METHODS | OF_PARTS


def method_named(name: str) -> Method:
    """The row for a `Variant`'s method."""
    if name in ROWS:
        return ROWS[name]
    raise ReplicateError(f"unknown method {name!r}: choose from {', '.join(METHODS)}")


def main_method(names: Sequence[str]) -> str:
    """Of some methods, the one to fit and to show the mistakes of: the last that is a sum, or else the last."""
    sums = [name for name in names if name in METHODS and METHODS[name].coder == "sum"]
    return sums[-1] if sums else names[-1]


def methods_of_paper(paper: str) -> list[str]:
    """In the order of its table."""
    return [name for name, method in METHODS.items() if method.paper == paper and not method.extra]


@dataclass(frozen=True, eq=False)
class OwnMethod:
    """A user's function, to be given among `methods`. `name`, by default the function's, names it in the record."""

    kind: ClassVar[str]
    function: Callable[..., ArrayLike]
    name: str = ""
    fit: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        name = self.name or getattr(self.function, "__name__", "")
        if not callable(self.function):
            raise ReplicateError(f"{type(self).__name__} takes a function, not {type(self.function).__name__}")
        if not name.replace("-", "_").replace(".", "_").isidentifier() or name in METHODS:
            raise ReplicateError(f"a method of your own cannot be called {name!r}: give it another as name=")
        object.__setattr__(self, "name", name)


class Weighting(OwnMethod):
    """A scale coding: a function from a sample's `Zooms` to weights (groups, M), or (M,) for one group.

    Each group becomes the improved Fisher vector of the weighted sum of the zooms' statistics.
    """

    kind = "own-weighting"

    def __init__(self, function: Callable[[Zooms], ArrayLike], name: str = "") -> None:
        super().__init__(function, name)


class Pooling(OwnMethod):
    """A function from a sample's descriptor maps, a dictionary of (h, w, C) by zoom, to a vector.

    `fit`, if given, is called with descriptors (N, C) drawn from each split's training samples. What it returns is
    the function's second argument.
    """

    kind = "own-pooling"
