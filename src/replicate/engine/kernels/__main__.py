"""Compile the kernels, and write their machine code to the file that the one argument names."""

import gc
import inspect
import sys
from pathlib import Path

import llvmlite.binding as llvm
import numba

from replicate.engine.kernels import dense, eight_bits, products, winograd
from replicate.engine.kernels.vectors import ARGUMENT_TYPES, NOT_INLINED, OPTIONS, PROCESSOR

ENTRIES = (products.lay_out, eight_bits.round_rows, winograd.convolve, dense.linear, dense.transformer_block)


def optimised_module(machine: llvm.TargetMachine) -> llvm.ModuleRef:
    """Each of `ENTRIES` under its own name, with the calling convention of C."""
    module, names = llvm.parse_assembly(""), {}
    for entry in ENTRIES:
        arguments = [ARGUMENT_TYPES[each.annotation] for each in inspect.signature(entry).parameters.values()]
        compiled = numba.cfunc(numba.void(*arguments), **OPTIONS)(entry)
        module.link_in(llvm.parse_assembly(compiled.inspect_llvm()))
        names[compiled.native_name] = entry.__name__
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name in names:
            symbol.name = names[symbol.name]
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    for function in module.functions:
        if not function.is_declaration:
            # Numba puts a function's name between its length and a B.
            stays = any(f"{len(name)}{name}B" in function.name for name in NOT_INLINED)
            function.add_function_attribute("noinline" if stays else "alwaysinline")

    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False  # the source does these
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    # Code that could raise an exception would call into Numba, which the processes that load it do not import.
    outside = [each.name for each in module.functions if each.is_declaration and not each.name.startswith("llvm.")]
    if outside:
        raise RuntimeError(f"the kernels call {', '.join(outside)}")
    return module


if __name__ == "__main__":
    gc.disable()  # the process is short, and collecting would only slow it
    target = PROCESSOR.target_machine()
    Path(sys.argv[1]).write_bytes(target.emit_object(optimised_module(target)))
