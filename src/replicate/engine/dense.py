"""Linear layers, 1x1 convolutions and a transformer's blocks, for `kernels.dense`."""

from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

from replicate.engine.filters import bias_of, lay_out, lay_out_bytes
from replicate.engine.machine_code import as_words, machine_code
from replicate.engine.memory import aligned, require_floats, reused
from replicate.engine.processor import DENSE_ROWS, QUERY_ROWS, RUN
from replicate.interrupts import check_stop


class Dense(nn.Module):
    """A linear layer, whose outputs come in whole runs. Its products have 32, 16 or 8 `bits`.

    Below 32, its inputs must come in whole runs too. It can take in the `norm` before it, and after it a `gain` for
    each output or a GELU.
    """

    def __init__(
        self,
        layer: nn.Linear | nn.Conv2d,
        bits: int,
        norm: nn.LayerNorm | None = None,
        gain: Tensor | None = None,
        gelu: bool = False,
    ) -> None:
        super().__init__()
        self.code = machine_code()
        weight, self.bias = layer.weight.flatten(1), bias_of(layer)
        if gain is not None:
            weight, self.bias = weight * gain[:, None], self.bias * gain
        self.outputs, self.inputs = weight.shape
        self.norm = None
        if norm is not None:
            if norm.weight.shape != (self.inputs,) or self.inputs % RUN:
                raise ValueError(f"the engine normalises a layer's inputs in whole runs of {RUN}")
            self.norm = torch.cat([norm.weight.detach(), bias_of(norm), torch.tensor([norm.eps])])
        self.filters = lay_out_bytes(weight) if bits == 8 else lay_out(weight[None], rounded=bits == 16)
        self.words = torch.tensor(as_words(self.filters, self.bias, self.norm, self.inputs, self.outputs, bits, gelu))
        self.scratch_size = (DENSE_ROWS + 1) * (RUN + self.inputs)

    def forward(self, x: Tensor) -> Tensor:
        """(..., inputs) to (..., outputs). Releases the GIL."""
        rows = require_floats(x.flatten(0, -2), 2, self.inputs)
        target = aligned(len(rows) * self.outputs)
        self.code.call("linear", self.words, rows, len(rows), target, reused("scratch", self.scratch_size))
        return target.view(*x.shape[:-1], self.outputs)


def is_pointwise(module: nn.Module) -> TypeGuard[nn.Conv2d]:
    """Whether `module` is a convolution that `Pointwise` can take over."""
    return (
        isinstance(module, nn.Conv2d)
        and (module.kernel_size, module.padding, module.groups) == ((1, 1), (0, 0), 1)
        and module.in_channels % RUN == module.out_channels % RUN == 0
    )


class Pointwise(nn.Module):
    """A 1x1 convolution."""

    def __init__(self, conv: nn.Conv2d, bits: int) -> None:
        super().__init__()
        self.dense, self.stride = Dense(conv, bits), conv.stride

    def forward(self, batch: Tensor) -> Tensor:
        """(N, C, H, W), as the convolution that it replaces."""
        return self.dense(batch.permute(0, 2, 3, 1)[:, :: self.stride[0], :: self.stride[1]]).permute(0, 3, 1, 2)


class Patchwise(nn.Module):
    """A convolution whose stride is its size, in float32: a linear layer on each patch."""

    def __init__(self, conv: Any) -> None:
        super().__init__()
        self.dense, self.side = Dense(conv, bits=32), conv.stride[0]

    def forward(self, batch: Tensor) -> Tensor:
        """(N, C, H, W), as the convolution that it replaces."""
        patches = batch.unfold(2, self.side, self.side).unfold(3, self.side, self.side)
        return self.dense(patches.permute(0, 2, 3, 1, 4, 5).flatten(3)).permute(0, 3, 1, 2)


class TransformerBlocks(nn.Module):
    """A `Transformer`'s blocks, with each normalisation, activation and residual sum done by a linear layer."""

    def __init__(self, blocks: Any, bits: int) -> None:
        super().__init__()
        self.code = machine_code()
        self.blocks = [
            (
                Dense(block.attn.qkv, bits, norm=block.norm1),
                Dense(block.attn.proj, bits, gain=block.ls1.gamma),
                Dense(block.mlp.fc1, bits, norm=block.norm2, gelu=True),
                Dense(block.mlp.fc2, bits, gain=block.ls2.gamma),
            )
            for block in blocks
        ]
        self.channels = blocks[0].attn.qkv.in_features
        self.widest = max(layer.outputs for block in self.blocks for layer in block)
        self.scratch_size = max(layer.scratch_size for block in self.blocks for layer in block)

    def forward(self, batch: Tensor) -> Tensor:
        """(N, tokens, C), as the blocks that it replaces. Releases the GIL."""
        batch = require_floats(batch, 3, self.channels).clone()
        count = batch.shape[1]
        wide, mixed = reused("wide", count * self.widest), reused("mixed", count * self.channels)
        scratch = reused("scratch", max(self.scratch_size, (count + 2 * RUN) * 2 * (RUN + QUERY_ROWS)))
        for tokens in batch:
            for block in self.blocks:
                check_stop()
                layers = (layer.words for layer in block)
                self.code.call("transformer_block", *layers, tokens, count, wide, mixed, scratch)
        return batch
