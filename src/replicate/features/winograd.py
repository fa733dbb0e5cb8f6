"""Python's side of winograd.c: lay out the filters, and call it."""

import ctypes
import math
from collections.abc import Sequence
from typing import TypeGuard

import numpy as np
import torch
from torch import Tensor, nn

from replicate.features import kernel
from replicate.features.kernel import RUN, aligned, bias_of, reused, round_filters

# Lavin and Gray's G for each tile size, scaled to match the transforms in winograd.c.
FILTER_TRANSFORMS = {
    4: np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24,
    6: np.array(
        [[180, 0, 0], [-40, -40, -40], [-40, 40, -40], [2, 4, 8], [2, -4, 8], [4, 2, 1], [4, -2, 1], [0, 0, 180]]
    )
    / 180,
}


class _Map(ctypes.Structure):
    _fields_ = [(name, ctypes.c_ssize_t) for name in ("input", "output", "height", "width")]


class _Layer(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_ssize_t)
        for name in ("filters", "steps", "bias", "stem", "inputs", "outputs", "m", "block", "relu", "pool")
    ]


def supports(module: nn.Module) -> TypeGuard[nn.Conv2d]:
    """Whether `module` is a convolution that `WinogradConvolution` can take over."""
    return (
        isinstance(module, nn.Conv2d)
        and (module.kernel_size, module.stride, module.padding, module.dilation) == ((3, 3), (1, 1), (1, 1), (1, 1))
        and (module.groups, module.padding_mode) == (1, "zeros")
        and module.in_channels % 16 == module.out_channels % 64 == 0
        and module.in_channels <= 2048
    )


class WinogradConvolution(nn.Module):
    """A 3x3 convolution, optionally fused with a ReLU and a 2x2 max pool after it.

    `stem` is a 3x3 convolution from RGB to 64 channels that runs first, with its own ReLU. `tile` is 4 or 6.
    With `rounded`, the products are taken in 16-bit integers, if the channels come in whole runs.
    """

    def __init__(
        self,
        conv: nn.Conv2d,
        tile: int,
        relu: bool = False,
        pool: bool = False,
        stem: nn.Conv2d | None = None,
        rounded: bool = False,
    ) -> None:
        super().__init__()
        outputs, inputs = conv.weight.shape[:2]
        panel = kernel.library().panel_width()
        transform = torch.from_numpy(np.kron(FILTER_TRANSFORMS[tile], FILTER_TRANSFORMS[tile])).float()
        weights = conv.weight.detach().reshape(outputs // panel, panel, inputs, 9).permute(3, 0, 2, 1).reshape(9, -1)
        self.filters = aligned(len(transform) * inputs * outputs).view(len(transform), -1)
        torch.mm(transform, weights, out=self.filters)
        self.steps = None
        if rounded and inputs % RUN == 0:
            self.filters, self.steps = round_filters(self.filters.view(-1, RUN, panel))
        self.bias = bias_of(conv)
        self.stem = None
        if stem is not None:
            self.stem = torch.cat([stem.weight.detach().permute(2, 3, 1, 0).reshape(27, 64), bias_of(stem)[None]])
        self.channels = inputs if stem is None else 3
        # Wide layers need many tiles a block to pay for reading their filters; narrow ones stay in the cache.
        block = 24 if outputs <= 128 else 48 if outputs <= 256 and rounded else 96
        self.settings = (inputs, outputs, tile, block, relu, pool)

    def on_maps(self, maps: Sequence[Tensor], buffer: str | None = None) -> list[Tensor]:
        """Maps (H, W, C) of any sizes, which share one reading of the filters. Releases the GIL.

        With `buffer`, the outputs last only until this thread next names the same buffer.
        """
        pointers = (0 if part is None else part.data_ptr() for part in (self.filters, self.steps, self.bias, self.stem))
        layer = _Layer(*pointers, *self.settings)
        inputs = [x.contiguous() for x in maps]
        if any(x.dtype != torch.float32 or x.shape[2:] != (self.channels,) or not x.is_cpu for x in inputs):
            raise ValueError(f"expected float32 maps (H, W, {self.channels}) on the CPU")
        shapes = [(x.shape[0] >> layer.pool, x.shape[1] >> layer.pool, layer.outputs) for x in inputs]
        sizes = [math.prod(shape) for shape in shapes]
        memory = reused(buffer, sum(sizes)) if buffer else aligned(sum(sizes))
        outputs = [part.view(shape) for part, shape in zip(memory.split(sizes), shapes, strict=True)]
        pairs = [_Map(x.data_ptr(), y.data_ptr(), *x.shape[:2]) for x, y in zip(inputs, outputs, strict=True)]
        workspace = reused("workspace", kernel.library().workspace_size(ctypes.byref(layer)))
        kernel.library().convolve(
            ctypes.byref(layer),
            (_Map * len(pairs))(*pairs),
            ctypes.c_ssize_t(len(pairs)),
            ctypes.c_void_p(workspace.data_ptr()),
        )
        return outputs

    def forward(self, batch: Tensor) -> Tensor:
        """(N, C, H, W), as the convolution that it replaces."""
        outputs = self.on_maps(batch.permute(0, 2, 3, 1).unbind())
        return (outputs[0][None] if len(outputs) == 1 else torch.stack(outputs)).permute(0, 3, 1, 2)
