"""The C kernel: compiling it for this processor, and the memory and filters that it works on."""

import ctypes
import functools
import hashlib
import os
import shlex
import subprocess
import threading
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from replicate.errors import ReplicateError
from replicate.storage import cache_root, replacing

HEADER, *SOURCES = (Path(__file__).with_name(name) for name in ("products.h", "winograd.c", "dense.c"))
FLAGS = ("-O2", "-march=native", "-ffp-contract=fast", "-fno-math-errno")
RUN = 64  # channels that share a unit in int16


@functools.cache
def library() -> ctypes.CDLL:
    """The compiled kernel, built on first use with `$CC` or `cc`."""
    compiler = [*shlex.split(os.environ.get("CC") or "cc"), *FLAGS]
    try:
        # The macros name the instruction set, so machines that share a cache folder each get their own build.
        macros = subprocess.run([*compiler, "-dM", "-E", HEADER], check=True, capture_output=True).stdout
        code = b"".join(path.read_bytes() for path in (HEADER, *SOURCES))
        key = hashlib.sha256(macros + code + " ".join(compiler).encode()).hexdigest()[:16]
        path = cache_root() / "kernels" / f"winograd-{key}.so"
        if not path.exists():
            with replacing(path) as partial:
                subprocess.run(
                    [*compiler, "-shared", "-fPIC", *SOURCES, "-o", partial], check=True, capture_output=True
                )
        compiled = ctypes.CDLL(str(path))
    except (OSError, subprocess.CalledProcessError) as error:
        raise ReplicateError(
            f"cannot compile the kernel with {compiler[0]}: install GCC or Clang, or name one in CC"
        ) from error
    compiled.workspace_size.restype = compiled.attention_workspace.restype = ctypes.c_ssize_t
    return compiled


def aligned(size: int) -> Tensor:
    """Uninitialised floats that start on a cache line. NumPy asks for huge pages, which torch does not."""
    memory = np.empty(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return torch.from_numpy(memory[start : start + size])


_thread = threading.local()


def reused(name: str, size: int) -> Tensor:
    """This thread's buffer `name`. Fresh memory for every layer would cost 7% of the time in page faults."""
    buffers = vars(_thread)
    if name not in buffers or len(buffers[name]) < size:
        buffers[name] = aligned(size)
    return buffers[name][:size]


def round_filters(runs: Tensor) -> tuple[Tensor, Tensor]:
    """Runs (n, RUN, panel) as int16 pairs (n, RUN / 2, panel, 2) of length under 2^16, and their units (n, panel)."""
    steps = torch.maximum(runs.square().sum(1).sqrt() / 65400, runs.abs().amax(1) / 32700) + 1e-15
    pairs = runs.div_(steps[:, None]).round_().unflatten(1, (2, RUN // 2)).permute(0, 2, 3, 1)
    return aligned(runs.numel() // 2).view(torch.int16).view(pairs.shape).copy_(pairs), steps


def bias_of(layer: nn.Conv2d | nn.Linear) -> Tensor:
    """(outputs,), with zeros for a layer that has none."""
    return torch.zeros(len(layer.weight)) if layer.bias is None else layer.bias.detach().clone()
