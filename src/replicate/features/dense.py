"""Python's side of dense.c: linear layers, 1x1 convolutions and attention, with their products in int16."""

import ctypes
from typing import TypeGuard

import torch
from torch import Tensor, nn

from replicate.features import kernel
from replicate.features.kernel import RUN, aligned, bias_of, reused, round_filters


def _call(function: str, *arguments: Tensor | int) -> None:
    words = (each.data_ptr() if isinstance(each, Tensor) else each for each in arguments)
    getattr(kernel.library(), function)(*map(ctypes.c_ssize_t, words))


class RoundedLinear(nn.Module):
    """A linear layer whose sizes are multiples of `RUN`, optionally with a GELU after it."""

    def __init__(self, layer: nn.Linear | nn.Conv2d, gelu: bool = False) -> None:
        super().__init__()
        self.outputs, self.inputs = layer.weight.shape[:2]
        if self.outputs % RUN or self.inputs % RUN:
            raise ValueError(f"the kernel takes channels in runs of {RUN}")
        panel = kernel.library().panel_width()
        panels = layer.weight.detach().reshape(-1, panel, self.inputs).mT.clone(memory_format=torch.contiguous_format)
        self.filters, self.steps = round_filters(panels.view(-1, RUN, panel))
        self.bias, self.gelu = bias_of(layer), gelu

    def forward(self, x: Tensor) -> Tensor:
        """(..., inputs) to (..., outputs). Releases the GIL."""
        if x.dtype != torch.float32 or x.shape[-1] != self.inputs or not x.is_cpu:
            raise ValueError(f"expected float32 rows of {self.inputs} on the CPU")
        rows, sizes = x.numel() // self.inputs, (self.inputs, self.outputs)
        y, workspace = aligned(rows * self.outputs), reused("workspace", kernel.library().rows_at_once() * sum(sizes))
        _call("linear", x.contiguous(), self.filters, self.steps, self.bias, y, workspace, rows, *sizes, self.gelu)
        return y.view(*x.shape[:-1], self.outputs)


def is_pointwise(module: nn.Module) -> TypeGuard[nn.Conv2d]:
    """Whether `module` is a convolution that `RoundedPointwise` can take over."""
    return (
        isinstance(module, nn.Conv2d)
        and (module.kernel_size, module.padding, module.groups) == ((1, 1), (0, 0), 1)
        and module.in_channels % RUN == module.out_channels % RUN == 0
    )


class RoundedPointwise(nn.Module):
    """A 1x1 convolution."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.linear, self.stride = RoundedLinear(conv), conv.stride

    def forward(self, batch: Tensor) -> Tensor:
        """(N, C, H, W), as the convolution that it replaces."""
        return self.linear(batch.permute(0, 2, 3, 1)[:, :: self.stride[0], :: self.stride[1]]).permute(0, 3, 1, 2)


class RoundedAttention(nn.Module):
    """Self-attention with heads of `RUN` channels. `qkv` gives the queries, keys and values side by side."""

    def __init__(self, qkv: nn.Linear, projection: nn.Linear) -> None:
        super().__init__()
        self.qkv, self.projection = RoundedLinear(qkv), RoundedLinear(projection)

    def forward(self, batch: Tensor, **no_mask: object) -> Tensor:
        """(N, tokens, C), as timm's layer with no mask."""
        mixed = torch.empty_like(batch, memory_format=torch.contiguous_format)
        tokens, channels = batch.shape[1:]
        workspace = reused("attention", kernel.library().attention_workspace(ctypes.c_ssize_t(tokens)))
        for joined, target in zip(self.qkv(batch), mixed, strict=True):
            for head in range(0, channels, RUN):
                starts = (joined[0, head + part * channels] for part in range(3))
                _call("attend", *starts, target[0, head], workspace, tokens, 3 * channels, channels)
        return self.projection(mixed)
