"""A backbone's layers, rebuilt from the engine's."""

import copy
from functools import partial

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from replicate.engine.convolution import WinogradConvolution, is_stem, supports
from replicate.engine.dense import Patchwise, Pointwise, TransformerBlocks, is_pointwise
from replicate.features.engines import Stage, one_by_one
from replicate.features.plain_chain import halves
from replicate.features.transformer import Transformer


def winograd_stages(layers: nn.Sequential, bits: int = 32) -> list[Stage]:
    """The same function on the CPU, with each 3x3 convolution, its ReLU and its pooling given to the kernel.

    It also takes 1x1 convolutions, linear layers and attention. With 16 `bits`, its products are in int16. With 8,
    those of a transformer's linear layers are in int8.
    """
    modules = list(layers)
    stages: list[Stage] = []
    stem: nn.Conv2d | None = None
    stride = 1
    if len(modules) > 2 and is_stem(modules[0]) and isinstance(modules[1], nn.ReLU) and supports(modules[2]):
        stem, modules = modules[0], modules[2:]
    while modules:
        module = modules.pop(0)
        if supports(module):
            relu = bool(modules) and isinstance(modules[0], nn.ReLU)
            pool = relu and len(modules) > 1 and halves(modules[1])
            del modules[: relu + pool]
            # Large tiles save more products, but on the small last maps they mostly cover padding.
            convolution = WinogradConvolution(module, 6 if stride < 16 else 4, relu, pool, stem, bits < 32)
            passed_on = bool(modules) and supports(modules[0])
            stages.append(partial(convolution.on_maps, buffer=f"maps{len(stages) % 2}" if passed_on else None))
            stem, stride = None, stride << pool
        elif isinstance(module, Transformer):
            stages.append(partial(one_by_one, _convert_transformer(module, bits), False))
        else:
            module = copy.deepcopy(module).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
            for block in list(module.modules()):
                _convert_residual_block(block, bits)
            stages.append(partial(one_by_one, module, False))
    return stages


def _convert_residual_block(block: nn.Module, bits: int) -> None:
    def converted(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> nn.Module:
        fused = fuse_conv_bn_eval(conv, norm)
        if is_pointwise(fused):
            return Pointwise(fused, bits)
        return WinogradConvolution(fused, tile=4, rounded=bits < 32) if supports(fused) else fused

    for conv, norm in ((f"conv{number}", f"bn{number}") for number in (1, 2, 3)):
        if hasattr(block, norm):
            setattr(block, conv, converted(getattr(block, conv), getattr(block, norm)))
            setattr(block, norm, nn.Identity())
    if shortcut := getattr(block, "downsample", None):
        block.downsample = converted(*shortcut)


def _convert_transformer(transformer: Transformer, bits: int) -> Transformer:
    projection, blocks = transformer.patch_embed["proj"], transformer.blocks
    replacements = {id(projection): Patchwise(projection), id(blocks): TransformerBlocks(blocks, bits)}
    return copy.deepcopy(transformer, memo=replacements)  # takes these as the copies, and so copies no large tensor
