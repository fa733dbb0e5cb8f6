"""What a classifier's vector is made of: codings, which the coders compute, joined end to end."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from replicate.experiments.experiment import Experiment, Variant
from replicate.features.sizes import View


class Coding(NamedTuple):
    """One stretch of a vector. Its variant has no field that concerns only the classifier, so equal ones are shared."""

    kind: Literal["pooled", "zooms", "quadrants", "box size", "function", "level"]
    view: View
    variant: Variant


class Joined(NamedTuple):
    """Parts end to end. With `normalise`, the whole is then brought to unit length."""

    parts: tuple["Joined | Coding", ...]
    normalise: bool = False

    def codings(self) -> list[Coding]:
        """In the order in which they stand in the vector."""
        return [coding for part in self.parts for coding in (part.codings() if isinstance(part, Joined) else [part])]

    def length(self, lengths: Mapping[Coding, int]) -> int:
        """From its codings' lengths."""
        return sum(lengths[coding] for coding in self.codings())

    def assemble[T](self, found: Mapping[Coding, T], join: Callable[[list[T], bool], T]) -> T:
        """The whole from its codings, which are vectors or their inner products, with the `join` for those."""
        parts = [part.assemble(found, join) if isinstance(part, Joined) else found[part] for part in self.parts]
        return join(parts, self.normalise)


def vector_of(experiment: Experiment, variant: Variant) -> Joined:
    """For a variant that has a classifier of its own."""
    row, view = variant.row, experiment.view_of(variant)
    plain = variant.model_copy(update={"view": None, "svm_c": None, "calibrate": False, "box_size": False})
    if row.coder == "join":
        return Joined(tuple(vector_of(experiment, part) for part in variant.all_parts()))
    if row.coder == "pooled":
        return Joined((Coding("pooled", view, Variant(method="fc")),))
    if row.coder == "function":
        return Joined((Coding("function", view, plain),), normalise=True)
    if row.coder == "mop":
        levels = tuple(Coding("level", view, plain.model_copy(update={"levels": (n,)})) for n in variant.levels)
        # Li and Zhou leave their three unit vectors as they are.
        return Joined(levels, normalise=not (row.paper == "li" and experiment.classifier == "paper"))
    if row.quadrants:
        whole_crop = Variant(method="fv", vocabulary=variant.vocabulary, largest=variant.largest)
        parts = (Coding("zooms", view, whole_crop), Coding("quadrants", view, plain))
        return Joined(parts, normalise=variant.normalise != "groups-only")
    if variant.box_size:
        return Joined((Coding("zooms", view, plain), Coding("box size", view, plain)))
    return Joined((Coding("zooms", view, plain),))
