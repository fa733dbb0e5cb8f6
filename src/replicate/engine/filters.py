"""A layer's weights, in the layout of `kernels.products`."""

import torch
from torch import Tensor, nn

from replicate.engine.machine_code import machine_code
from replicate.engine.memory import aligned, require_floats
from replicate.engine.processor import RUN


def lay_out(matrices: Tensor, rounded: bool) -> Tensor:
    """Matrices (N, outputs, inputs) as filters, one after another.

    The outputs must come in whole runs, and so must the inputs if they are to be `rounded` to int16.
    """
    count, outputs, inputs = matrices.shape
    if outputs % RUN or inputs % (RUN if rounded else 2):
        raise ValueError(f"the engine cannot take {inputs} channels to {outputs}")
    matrices = require_floats(matrices.detach(), 3, inputs)
    words = inputs // RUN * (RUN // 2 + 1) if rounded else inputs
    filters = aligned(count * outputs * words)
    machine_code().call("lay_out", matrices, count * outputs, inputs, rounded, filters, aligned(RUN * RUN))
    return filters


def lay_out_bytes(matrix: Tensor) -> Tensor:
    """A matrix (outputs, inputs) as the filters of `kernels.eight_bits`. Both sides must come in whole runs."""
    outputs, inputs = matrix.shape
    if outputs % RUN or inputs % RUN:
        raise ValueError(f"the engine cannot take {inputs} channels to {outputs}")
    code, matrix = machine_code(), require_floats(matrix.detach(), 2, inputs)
    raised, units = torch.empty(outputs, inputs, dtype=torch.uint8), torch.empty(outputs)
    code.call("round_rows", matrix, outputs, inputs, raised, units, aligned(inputs))
    signed = (raised - 128).view(torch.int8)
    offsets = 128.0 * signed.sum(dim=1, dtype=torch.int32)
    # Hadamard's matrix lengthens both a row and a filter by the root of `RUN`.
    words = torch.column_stack([signed.view(torch.float32), offsets, units / RUN])
    panels = words.unflatten(0, (-1, code.processor.panel)).transpose(1, 2)
    return aligned(words.numel()).view(panels.shape).copy_(panels)


def bias_of(layer: nn.Conv2d | nn.Linear | nn.LayerNorm) -> Tensor:
    """(outputs,), with zeros for a layer that has none."""
    return torch.zeros(len(layer.weight)) if layer.bias is None else layer.bias.detach().clone()
