"""Scale coding (Khan et al., 2018) and MOP-CNN on SPP-net (Li and Zhou, 2015)."""

from replicate.coding.fisher import fisher_vector
from replicate.errors import ReplicateError
from replicate.evaluation.metrics import average_precision

__all__ = ["ReplicateError", "average_precision", "fisher_vector"]
