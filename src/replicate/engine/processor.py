"""What the engine knows of the processor, and the sizes of the blocks that it works on."""

import os
from typing import NamedTuple

import llvmlite.binding as llvm

ROWS = 6  # of data in one step of a product
RUN = 64  # channels that share a unit in int16, and the channels of an attention head
DENSE_ROWS, QUERY_ROWS = 22 * ROWS, 4 * ROWS  # that a linear layer, and attention, take at once
CACHE_LINE = 16  # floats
STEM_TAPS, STEM_OUTPUTS = 28, 64  # of a first convolution: 3 x 3 pixels of 3 colours, and a constant for the bias


class Processor(NamedTuple):
    """In LLVM's names. `features` is a list such as "+avx2,-avx512f"."""

    triple: str
    name: str
    features: str

    def has(self, feature: str) -> bool:
        """Such as "avx2"."""
        return f"+{feature}" in self.features.split(",")

    @property
    def lanes(self) -> int:
        """Floats in a vector register."""
        return 16 if self.has("avx512bw") else 8 if self.has("avx2") else 4

    @property
    def panel(self) -> int:
        """Outputs in one step of a product, so that its `ROWS` x `panel` sums nearly fill the registers."""
        has_32_registers = self.has("avx512bw") or self.triple.startswith(("aarch64", "arm64"))
        return self.lanes * (4 if has_32_registers else 2)

    @property
    def multiplies_pairs(self) -> bool:
        """Whether one instruction takes two int16 products in each lane, which makes int16 faster than float32."""
        return self.has("sse2")

    @property
    def multiplies_bytes(self) -> bool:
        """Whether one instruction takes four int8 products in each lane (VNNI), which makes int8 faster than int16."""
        return self.has("avx512vnni" if self.lanes == 16 else "avxvnni")

    def target_machine(self) -> llvm.TargetMachine:
        """LLVM's generator of machine code for this processor."""
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        target = llvm.Target.from_triple(self.triple)
        # Without this, LLVM splits half of the int16 products into two instructions each on Intel's processors.
        tuning = ",+fast-dpwssd" if self.multiplies_pairs else ""
        return target.create_target_machine(self.name, self.features + tuning, opt=3, jit=True)


def this_processor() -> Processor:
    """The one that runs this, or the one that Numba's variables NUMBA_CPU_NAME and NUMBA_CPU_FEATURES describe."""
    asked = os.environ.get("NUMBA_CPU_NAME")
    name = asked or llvm.get_host_cpu_name()  # an older LLVM calls a new processor generic, but knows its features
    features = "" if asked == "generic" else llvm.get_host_cpu_features().flatten()
    return Processor(llvm.get_process_triple(), name, os.environ.get("NUMBA_CPU_FEATURES", features))
