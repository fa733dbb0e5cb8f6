"""Linear classifiers on a recipe's vectors, and the one safetensors file that holds them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from replicate.coding.mop import MopSizes
from replicate.coding.normalise import unit_length
from replicate.errors import ReplicateError
from replicate.evaluation.svm import svm_coefficients
from replicate.experiments import cache
from replicate.photos.coders import FisherCoder, MopCoder
from replicate.photos.extractor import Extractor
from replicate.photos.pictures import Picture, picture_of
from replicate.photos.recipe import FISHER_METHODS, Recipe, parts_of
from replicate.storage import replacing

FORMAT_VERSION = 1
MOP_SIZES = MopSizes(patch_dimensions=128, centres=32, fitting_patches=5000)  # the paper's suit 20,000 images


def entries(extractor: Extractor, recipe: Recipe, parts: Iterable[str], picture: Picture) -> list[cache.Entry]:
    """All that the network must give for one picture."""
    wanted = set(parts)
    scales = recipe.scales if wanted & set(FISHER_METHODS) else ()
    found = [extractor.descriptor_entry(picture, scale) for scale in scales]
    return found + [
        make(picture)
        for part, make in (("fc", extractor.pooled_entry), ("mop", extractor.patch_entry))
        if part in wanted
    ]


@dataclass(eq=False)
class Model:
    """`linear` has each part's weights (d, C) and biases (C,). `boxed` tells whether it was fitted on boxes."""

    recipe: Recipe
    classes: list[str]
    boxed: bool
    extractor: Extractor
    fisher: FisherCoder | None = None
    mop: MopCoder | None = None
    linear: dict[str, tuple[NDArray, NDArray]] = field(default_factory=dict)

    def vectors(self, parts: Sequence[str], picture: Picture) -> dict[str, NDArray]:
        """A unit vector for each part."""
        fisher = [part for part in parts if part in FISHER_METHODS]
        vectors = self.fisher.vectors(self.extractor, self.recipe, fisher, picture) if self.fisher and fisher else {}
        if "fc" in parts:
            vectors["fc"] = unit_length(self.extractor.pooled_entry(picture).get()["fc6"])
        if self.mop and "mop" in parts:
            vectors["mop"] = self.mop.vector(self.extractor.patch_entry(picture).get())
        return vectors

    def part_scores(self, pictures: Sequence[Picture]) -> dict[str, NDArray]:
        """Scores (n, C) by part."""

        def scored(picture: Picture) -> list[NDArray]:
            vectors = self.vectors(list(self.linear), picture)
            return [vectors[part] @ weights + biases for part, (weights, biases) in self.linear.items()]

        scores = np.array(list(self.extractor.each(scored, pictures, "Scoring")))
        return dict(
            zip(self.linear, scores.reshape(-1, len(self.linear), len(self.classes)).swapaxes(0, 1), strict=True)
        )

    def scores(self, images: Iterable[Any]) -> NDArray:
        """(n, C) for paths, PIL images, arrays, or pairs of one and its box. The largest in a row is the prediction."""
        parts = self.part_scores([picture_of(image) for image in images])
        return np.sum([parts[part] for part in parts_of(self.recipe.method, self.boxed)], axis=0)

    def save(self, path: str | Path) -> None:
        """The network is named, with its weights' hash, and not included."""
        coders = {"fisher": self.fisher, "mop": self.mop}
        arrays = {
            f"{kind}/{name}": array for kind, coder in coders.items() if coder for name, array in coder.arrays().items()
        }
        for part, (weights, biases) in self.linear.items():
            arrays |= {f"weights/{part}": weights, f"biases/{part}": biases}
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        backbone = self.extractor.network.backbone
        named = {"backbone": Path(self.recipe.backbone).name, "layer": backbone.layer, "thresholds": self.recipe.cuts}
        described = {
            "format_version": FORMAT_VERSION,
            "recipe": self.recipe.model_dump() | named,
            "classes": self.classes,
            "boxed": self.boxed,
            "weights_sha256": backbone.digest,
        }
        metadata = {"replicate": json.dumps(described), "sha256": cache.digest(described, arrays)}
        with replacing(Path(path).expanduser()) as partial:
            partial.write_bytes(safetensors.numpy.save(arrays, metadata))


def fit_model(
    recipe: Recipe,
    pictures: Sequence[Picture],
    labels: NDArray,
    classes: Sequence[str],
    parts: Sequence[str] | None = None,
    device: str = "auto",
) -> Model:
    """On labels (n, C) of +1 and -1. `parts` are by default those of the recipe's method."""
    boxed = any(picture.boxed for picture in pictures)
    parts = parts or parts_of(recipe.method, boxed)
    extractor = Extractor(recipe.backbone, recipe.layer, device)
    extractor.fill([entry for picture in pictures for entry in entries(extractor, recipe, parts, picture)])
    model = Model(recipe, list(classes), boxed, extractor)
    if set(parts) & set(FISHER_METHODS):
        model.fisher = FisherCoder.fit(extractor, recipe, pictures)
    if "mop" in parts:
        chosen = np.random.default_rng(recipe.seed).permutation(len(pictures))[: MOP_SIZES.fitting_patches // 10]
        model.mop = MopCoder.fit([extractor.patch_entry(pictures[row]).get() for row in chosen], MOP_SIZES, recipe.seed)
    rows = list(extractor.each(lambda picture: model.vectors(parts, picture), pictures, "Coding"))
    for part in parts:
        x = np.stack([row.pop(part) for row in rows])
        coefficients, biases = svm_coefficients(x @ x.T, labels)
        model.linear[part] = x.T @ coefficients, biases
    return model


def load_model(path: str | Path, backbone: str | None = None, device: str = "auto") -> Model:
    """`backbone` finds the weights of a model that was fitted on a local file."""
    try:
        with safetensors.safe_open(Path(path).expanduser(), "numpy") as file:
            metadata, arrays = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        described = json.loads(metadata["replicate"])
        newer, whole = (
            described["format_version"] > FORMAT_VERSION,
            cache.digest(described, arrays) == metadata["sha256"],
        )
    except (OSError, safetensors.SafetensorError, TypeError, KeyError, ValueError) as error:
        raise ReplicateError(f"{path} is missing or is not a whole model: give a file from `replicate fit`") from error
    if newer:
        raise ReplicateError(f"{path} has format version {described['format_version']}: upgrade to read it")
    if not whole:
        raise ReplicateError(f"{path} is damaged: restore it, or fit it again")
    recipe = Recipe(**described["recipe"] | ({"backbone": backbone} if backbone else {}))
    extractor = Extractor(recipe.backbone, recipe.layer, device)
    if extractor.network.backbone.digest != described["weights_sha256"]:
        raise ReplicateError(f"{path} was fitted with other weights than {recipe.backbone}: give them as --backbone")

    def under(kind: str) -> cache.Arrays:
        return {name.removeprefix(f"{kind}/"): array for name, array in arrays.items() if name.startswith(f"{kind}/")}

    fisher = FisherCoder.of(under("fisher")) if under("fisher") else None
    mop = MopCoder.of(under("mop")) if under("mop") else None
    linear = {part: (weights, arrays[f"biases/{part}"]) for part, weights in under("weights").items()}
    return Model(recipe, described["classes"], described["boxed"], extractor, fisher, mop, linear)
