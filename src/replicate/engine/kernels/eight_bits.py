"""The matrix product in 8-bit integers, for a transformer's linear layers.

A row of inputs, or one output's filter, has a single unit, which its largest number sets. A transformer has a few
channels far larger than the rest, which would leave the others almost no digits. So each run of `RUN` inputs is first
rotated by Hadamard's matrix, which spreads those channels over the run, as in QuaRot (arXiv 2404.00456). The
filters are rotated alike, so the inner products stay as they were. No picture is needed to calibrate it.

The processor multiplies unsigned bytes by signed ones. A row's bytes are therefore raised by 128, and the filter's
offset takes that out again. A panel has its filters' words of four bytes, then their offsets, and then their units.
"""

from replicate.engine.kernels.products import SMALLEST_UNIT, Rows, inner_products, six_rows
from replicate.engine.kernels.vectors import (
    PANEL,
    ROUNDER,
    Floats,
    add_byte_products,
    as_bytes,
    as_floats,
    compiled,
    full,
    hadamard,
    inlined,
    largest_of,
    load,
    maximum,
    store,
)
from replicate.engine.processor import ROWS, RUN


@compiled
def round_row(source: Floats, inputs: int, target: Floats, rotated: Floats) -> float:
    """Write a row as inputs / 4 words, and give its unit. `rotated` has room for the row, and may be `source`."""
    sizes = full(0.0, RUN)
    for i in range(0, inputs, RUN):
        run = hadamard(load(source + i, RUN))
        store(rotated + i, run)
        sizes = maximum(sizes, maximum(0.0 - run, run))
    unit = largest_of(sizes) / 127 + SMALLEST_UNIT
    gain = full(1 / unit, RUN)
    for i in range(0, inputs, RUN):
        store(target + i // 4, as_bytes(load(rotated + i, RUN) * gain + (ROUNDER + 128)))
    return unit


def round_rows(source: Floats, count: int, inputs: int, target: Floats, units: Floats, scratch: Floats) -> None:
    """`round_row` for each row of a matrix (count, inputs)."""
    for row in range(count):
        units[row] = round_row(source + row * inputs, inputs, target + row * (inputs // 4), scratch)


@inlined
def byte_filter_words(inputs: int) -> int:
    """The 32-bit words of one output's filter, with its offset and its unit."""
    return inputs // 4 + 2


@compiled
def multiply_byte_panel(rows: Rows, panel: Floats, product: Floats) -> None:
    """Write (count, PANEL) products, where there is room for a whole number of groups of `ROWS`. A row has one unit."""
    words = rows.inputs // 4
    size, steps = byte_filter_words(rows.inputs) * PANEL, (rows.count + ROWS - 1) // ROWS * (words // 2)
    ahead = (panel + size, (size + steps - 1) // steps, product, 0)
    for row in range(0, rows.count, ROWS):
        data = six_rows(rows.data + row * rows.stride, rows.stride, rows.count - 1 - row)
        sums, ahead = inner_products(data, 0, words, panel, add_byte_products, ahead)
        offsets, units = load(panel + words * PANEL, PANEL), load(panel + (words + 1) * PANEL, PANEL)
        row_units = six_rows(rows.units + row, 1, rows.count - 1 - row)
        target = product + row * PANEL
        store(target, (as_floats(sums[0]) - offsets) * units * row_units[0][0])
        store(target + PANEL, (as_floats(sums[1]) - offsets) * units * row_units[1][0])
        store(target + 2 * PANEL, (as_floats(sums[2]) - offsets) * units * row_units[2][0])
        store(target + 3 * PANEL, (as_floats(sums[3]) - offsets) * units * row_units[3][0])
        store(target + 4 * PANEL, (as_floats(sums[4]) - offsets) * units * row_units[4][0])
        store(target + 5 * PANEL, (as_floats(sums[5]) - offsets) * units * row_units[5][0])
