"""Scale coding (Khan et al., 2018) and MOP-CNN on SPP-net (Li and Zhou, 2015)."""

import importlib
from typing import TYPE_CHECKING, Any

from replicate.errors import ReplicateError

if TYPE_CHECKING:
    from replicate.coding.fisher import fisher_vector
    from replicate.estimators import MopCNN, ScaleCodedFisher
    from replicate.evaluation.metrics import average_precision
    from replicate.photos.explanation import explain
    from replicate.photos.model import load_model

__all__ = [
    "MopCNN",
    "ReplicateError",
    "ScaleCodedFisher",
    "average_precision",
    "explain",
    "fisher_vector",
    "load_model",
]

# Imported on first use, so that the command's help need not wait for SciPy or torch.
_MODULES = {
    "fisher_vector": "coding.fisher",
    "average_precision": "evaluation.metrics",
    "MopCNN": "estimators",
    "ScaleCodedFisher": "estimators",
    "explain": "photos.explanation",
    "load_model": "photos.model",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'replicate' has no attribute {name!r}")
    return getattr(importlib.import_module(f"replicate.{_MODULES[name]}"), name)
