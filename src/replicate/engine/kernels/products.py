"""The one matrix product under every layer: rows (count, inputs) times filters (inputs, outputs).

Filters are laid out beforehand in panels of `PANEL` outputs, each of which is read from start to end.

If they are `rounded`, each run of `RUN` inputs of a row or a filter is held as int16, in a unit of its own. Input i of
a run shares a 32-bit word with input i + `PAIRS`. A row's run has a length under 2^15 units and a filter's under 2^16,
so that no inner product can overflow 32 bits. The runs' products are then summed in float32.
"""

from collections.abc import Callable
from typing import NamedTuple

from replicate.engine.kernels.vectors import (
    LANES,
    PANEL,
    ROUNDER,
    Floats,
    Vector,
    add_pair_products,
    as_floats,
    as_pairs,
    compiled,
    full,
    inlined,
    load,
    maximum,
    prefetch,
    square_root,
    store,
    sum_of,
)
from replicate.engine.processor import ROWS, RUN

PAIRS = RUN // 2
LARGEST = 32700.0  # under 2^15, with room for rounding
SMALLEST_UNIT = 1e-15  # for a run of zeros


class Rows(NamedTuple):
    """`count` rows that lie `stride` words apart. If they are rounded, `units` has (count, inputs / RUN) floats."""

    data: Floats
    stride: int
    count: int  # type: ignore[assignment]
    inputs: int
    rounded: int
    units: Floats


@inlined
def filter_words(inputs: int, rounded: int) -> int:
    """The 32-bit words of one output's filter. A rounded run is its pairs, and then its unit."""
    return inputs // RUN * (PAIRS + 1) if rounded else inputs


@inlined
def _round_filters(run: Floats, target: Floats) -> None:
    """One run of a panel, (RUN, PANEL)."""
    squares = largest_square = full(0.0, PANEL)
    for i in range(RUN):
        weights = load(run + i * PANEL, PANEL)
        squares, largest_square = squares + weights * weights, maximum(largest_square, weights * weights)
    units = square_root(maximum(0.25 * squares, largest_square)) / LARGEST + SMALLEST_UNIT
    gains = 1.0 / units
    for i in range(PAIRS):
        low, high = load(run + i * PANEL, PANEL), load(run + (i + PAIRS) * PANEL, PANEL)
        store(target + i * PANEL, as_pairs(low * gains + ROUNDER, high * gains + ROUNDER))
    store(target + PAIRS * PANEL, units)


@compiled
def lay_out_filters(
    source: Floats, steps: tuple, shape: tuple, padded: tuple, rounded: int, target: Floats, scratch: Floats
) -> None:
    """Lay out a matrix, filled with zeros from its `shape` to `padded`. These and `steps` are for (inputs, outputs)."""
    for column in range(0, padded[1], PANEL):
        width = min(PANEL, shape[1] - column)
        for first in range(0, padded[0], RUN):
            length, padded_length = min(RUN, shape[0] - first), min(RUN, padded[0] - first)
            run = scratch if rounded else target
            if length < padded_length or width < PANEL:
                for i in range(padded_length):
                    store(run + i * PANEL, full(0.0, PANEL))
            corner = source + (first * steps[0] + column * steps[1])
            if steps[1] == 1 and width == PANEL:
                for i in range(length):
                    store(run + i * PANEL, load(corner + i * steps[0], PANEL))
            else:
                for j in range(width):
                    for i in range(length):
                        run[i * PANEL + j] = corner[j * steps[1] + i * steps[0]]
            if rounded:
                _round_filters(run, target)
            target = target + PANEL * filter_words(padded_length, rounded)


def lay_out(weights: Floats, outputs: int, inputs: int, rounded: int, filters: Floats, scratch: Floats) -> None:
    """Lay out a layer's weights (outputs, inputs)."""
    lay_out_filters(weights, (1, inputs), (inputs, outputs), (inputs, outputs), rounded, filters, scratch)


@compiled
def round_row_block(source: Floats, stride: int, count: int, inputs: int, pairs: Floats, units: Floats) -> None:
    """Write (count, inputs / 2) pairs and (count, inputs / RUN) units, which need room for one more vector."""
    runs = inputs // RUN
    for row in range(count):
        for run in range(runs):
            at = source + (row * stride + run * RUN)
            low, high = load(at, PAIRS), load(at + PAIRS, PAIRS)
            units[row * runs + run] = sum_of(low * low + high * high)
    for i in range(0, count * runs, LANES):
        store(units + i, square_root(load(units + i, LANES)) * (1 / LARGEST) + SMALLEST_UNIT)
    for row in range(count):
        for run in range(runs):
            at = source + (row * stride + run * RUN)
            gain = 1.0 / full(units[row * runs + run], PAIRS)
            low, high = load(at, PAIRS) * gain + ROUNDER, load(at + PAIRS, PAIRS) * gain + ROUNDER
            store(pairs + (row * runs + run) * PAIRS, as_pairs(low, high))


@inlined
def as_rows(source: Floats, stride: int, count: int, inputs: int, rounded: int, scratch: Floats) -> Rows:
    """Floats as they are, or else rounded into `scratch`, which has room for as many."""
    if not rounded:
        return Rows(source, stride, count, inputs, rounded, scratch)
    units = scratch + count * (inputs // 2)
    round_row_block(source, stride, count, inputs, scratch, units)
    return Rows(scratch, inputs // 2, count, inputs, rounded, units)


@inlined
def _add_float_products(sums: Vector, number: float, weights: Vector) -> Vector:
    return sums + number * weights


@inlined
def _add_products(sums: tuple, rows: tuple, k: int, weights: Vector, add: Callable) -> tuple:
    """One word of each of `ROWS` rows, times the panel's weights for that word. `add` knows what a word holds."""
    return (
        add(sums[0], rows[0][k], weights),
        add(sums[1], rows[1][k], weights),
        add(sums[2], rows[2][k], weights),
        add(sums[3], rows[3][k], weights),
        add(sums[4], rows[4][k], weights),
        add(sums[5], rows[5][k], weights),
    )


@inlined
def inner_products(rows: tuple, first: int, words: int, weights: Floats, add: Callable, ahead: tuple) -> tuple:
    """`ROWS` x `PANEL` sums over an even number of words, and how far the two fetches in `ahead` have come."""
    next_filters, filter_pace, next_data, data_pace = ahead
    zero = full(0.0, PANEL)
    sums = (zero, zero, zero, zero, zero, zero)
    for k in range(0, words, 2):
        prefetch(next_filters)
        sums = _add_products(sums, rows, first + k, load(weights + k * PANEL, PANEL), add)
        prefetch(next_data)
        sums = _add_products(sums, rows, first + k + 1, load(weights + (k + 1) * PANEL, PANEL), add)
        next_filters, next_data = next_filters + filter_pace, next_data + data_pace
    return sums, (next_filters, filter_pace, next_data, data_pace)


@inlined
def six_rows(start: Floats, stride: int, last: int) -> tuple:
    """Their addresses. The row `last` stands in for any after it, so that nothing past the data is read."""
    return (
        start,
        start + min(1, last) * stride,
        start + min(2, last) * stride,
        start + min(3, last) * stride,
        start + min(4, last) * stride,
        start + min(5, last) * stride,
    )


@inlined
def _add_run(target: Floats, integers: Vector, filter_units: Vector, row_unit: float, is_first: bool) -> None:
    part = as_floats(integers) * filter_units
    store(target, part * row_unit if is_first else part * row_unit + load(target, PANEL))


@compiled
def multiply_panel(rows: Rows, panel: Floats, product: Floats, stride: int, next_data: Floats, floats: int) -> None:
    """Write (count, PANEL) products, `stride` apart, where there is room for a whole number of groups of `ROWS`.

    Meanwhile the next panel, and this many `floats` from `next_data`, are fetched at an even pace. Waiting for memory
    would otherwise take as long as the arithmetic.
    """
    runs, words = rows.inputs // RUN, filter_words(rows.inputs, rows.rounded)
    steps = (rows.count + ROWS - 1) // ROWS * (rows.inputs // 4 if rows.rounded else rows.inputs // 2)
    ahead = (panel + words * PANEL, (words * PANEL + steps - 1) // steps, next_data, (floats + steps - 1) // steps)
    for row in range(0, rows.count, ROWS):
        data = six_rows(rows.data + row * rows.stride, rows.stride, rows.count - 1 - row)
        target = product + row * stride
        if not rows.rounded:
            sums, ahead = inner_products(data, 0, words, panel, _add_float_products, ahead)
            store(target, sums[0])
            store(target + stride, sums[1])
            store(target + 2 * stride, sums[2])
            store(target + 3 * stride, sums[3])
            store(target + 4 * stride, sums[4])
            store(target + 5 * stride, sums[5])
            continue
        row_units = six_rows(rows.units + row * runs, runs, rows.count - 1 - row)
        for run in range(runs):
            weights = panel + run * (PAIRS + 1) * PANEL
            sums, ahead = inner_products(data, run * PAIRS, PAIRS, weights, add_pair_products, ahead)
            units = load(weights + PAIRS * PANEL, PANEL)
            _add_run(target, sums[0], units, row_units[0][run], run == 0)
            _add_run(target + stride, sums[1], units, row_units[1][run], run == 0)
            _add_run(target + 2 * stride, sums[2], units, row_units[2][run], run == 0)
            _add_run(target + 3 * stride, sums[3], units, row_units[3][run], run == 0)
            _add_run(target + 4 * stride, sums[4], units, row_units[4][run], run == 0)
            _add_run(target + 5 * stride, sums[5], units, row_units[5][run], run == 0)


@inlined
def multiply(rows: Rows, filters: Floats, outputs: int, product: Floats, next_data: Floats, floats: int) -> None:
    """`multiply_panel` for every panel, into a product (count, outputs)."""
    words, share = filter_words(rows.inputs, rows.rounded), floats * PANEL // outputs
    for column in range(0, outputs, PANEL):
        multiply_panel(rows, filters + column * words, product + column, outputs, next_data, share)
        next_data = next_data + share
