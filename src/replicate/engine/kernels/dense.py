"""Linear layers, attention, and a transformer's block of both."""

import math
from typing import NamedTuple

from replicate.engine.kernels.eight_bits import byte_filter_words, multiply_byte_panel, round_row
from replicate.engine.kernels.products import (
    Rows,
    as_rows,
    filter_words,
    lay_out_filters,
    multiply,
    multiply_panel,
    round_row_block,
)
from replicate.engine.kernels.vectors import (
    LANES,
    PANEL,
    ROUNDER,
    Floats,
    Integers,
    Vector,
    compiled,
    floats_at,
    full,
    inlined,
    is_given,
    largest_of,
    load,
    maximum,
    square_root,
    store,
    sum_of,
    times_power_of_two,
)
from replicate.engine.processor import DENSE_ROWS, QUERY_ROWS, ROWS, RUN

LOG2_E = math.log2(math.e)
SCORE_SCALE = LOG2_E / math.sqrt(RUN)


class Layer(NamedTuple):
    """A linear layer. `norm`, if given, is the layer normalisation before it."""

    filters: Floats
    bias: Floats
    norm: Floats
    inputs: int
    outputs: int
    bits: int
    gelu: int


@inlined
def _layer(words: Integers) -> Layer:
    return Layer(floats_at(words[0]), floats_at(words[1]), floats_at(words[2]), words[3], words[4], words[5], words[6])


@inlined
def _power_of_two(x: Vector) -> Vector:
    """2^x for x <= 0, to six digits. It stops at 2^-43, whose square is not yet denormal, and so slow."""
    x = maximum(-43.0, x)
    whole = x + ROUNDER
    f = x - (whole - ROUNDER)
    power = 1.0 + f * (0.693147 + f * (0.2402212 + f * (0.05550713 + f * (0.00967554 + f * 0.00132765))))
    return times_power_of_two(power, whole)


@inlined
def _gelu(x: Vector) -> Vector:
    """x Phi(x), with the normal distribution's tail from Abramowitz and Stegun's formula 26.2.17."""
    size = maximum(0.0 - x, x)
    t = 1.0 / (1.0 + 0.2316419 * size)
    tail = t * (0.127414796 + t * (-0.142248368 + t * (0.710706871 + t * (-0.726576014 + t * 0.530702715))))
    return maximum(0.0, x) - size * tail * _power_of_two(-0.5 * LOG2_E * x * x)


@compiled
def _normalise(source: Floats, inputs: int, norm: Floats, target: Floats) -> None:
    """Layer normalisation of one row. `norm` has the gains, then the shifts, and then epsilon."""
    sums = squares = full(0.0, PANEL)
    for i in range(0, inputs, PANEL):
        sums = sums + load(source + i, PANEL)
    mean = full(sum_of(sums) / inputs, PANEL)
    for i in range(0, inputs, PANEL):
        centred = load(source + i, PANEL) - mean
        squares = squares + centred * centred
    gain = 1.0 / square_root(full(sum_of(squares) / inputs + norm[2 * inputs], PANEL))
    for i in range(0, inputs, PANEL):
        standard = (load(source + i, PANEL) - mean) * gain
        store(target + i, standard * load(norm + i, PANEL) + load(norm + (inputs + i), PANEL))


@inlined
def _in_bytes(layer: Layer, source: Floats, count: int, scratch: Floats) -> Rows:
    """A block of rows, normalised as the layer asks, in 8 bits."""
    inputs, width = layer.inputs, layer.inputs // 4
    units, spare = scratch + count * width, scratch + count * inputs
    for row in range(count):
        values = source + row * inputs
        if is_given(layer.norm):
            _normalise(values, inputs, layer.norm, spare)
            values = spare
        units[row] = round_row(values, inputs, scratch + row * width, spare)
    return Rows(scratch, width, count, inputs, 1, units)


@inlined
def _prepared(layer: Layer, source: Floats, count: int, scratch: Floats) -> Rows:
    """A block of rows, normalised and rounded as the layer asks. `scratch` has room for one row more."""
    if layer.bits == 8:
        return _in_bytes(layer, source, count, scratch)
    inputs, rounded = layer.inputs, int(layer.bits == 16)
    if not is_given(layer.norm):
        return as_rows(source, inputs, count, inputs, rounded, scratch)
    width, units = inputs // 2 if rounded else inputs, scratch + count * (inputs // 2)
    for row in range(count):
        normalised = scratch + (count if rounded else row) * inputs
        _normalise(source + row * inputs, inputs, layer.norm, normalised)
        if rounded:
            round_row_block(normalised, inputs, 1, inputs, scratch + row * width, units + row * (inputs // RUN))
    return Rows(scratch, width, count, inputs, rounded, units)


@compiled
def _linear(layer: Layer, source: Floats, count: int, target: Floats, add: bool, scratch: Floats) -> None:
    """Write (count, outputs) to `target`, or `add` them to it. `scratch` is (DENSE_ROWS + 1, PANEL + inputs)."""
    product = scratch
    # Blocks of even size: a small last one would read all the filters for little work.
    groups, blocks = (count + ROWS - 1) // ROWS, (count + DENSE_ROWS - 1) // DENSE_ROWS
    for block in range(blocks):
        first, end = block * groups // blocks * ROWS, min(count, (block + 1) * groups // blocks * ROWS)
        rows = _prepared(layer, source + first * layer.inputs, end - first, scratch + DENSE_ROWS * PANEL)
        for column in range(0, layer.outputs, PANEL):
            if layer.bits == 8:
                multiply_byte_panel(rows, layer.filters + column * byte_filter_words(rows.inputs), product)
            else:
                panel = layer.filters + column * filter_words(rows.inputs, rows.rounded)
                multiply_panel(rows, panel, product, PANEL, product, 0)
            for row in range(rows.count):
                at = target + ((first + row) * layer.outputs + column)
                value = load(product + row * PANEL, PANEL) + load(layer.bias + column, PANEL)
                if layer.gelu:
                    value = _gelu(value)
                store(at, value + load(at, PANEL) if add else value)


def linear(words: Integers, source: Floats, count: int, target: Floats, scratch: Floats) -> None:
    """Rows (count, inputs) to (count, outputs), through the `Layer` whose fields are in `words`."""
    _linear(_layer(words), source, count, target, False, scratch)


@compiled
def _softmax(scores: Floats, count: int, padded: int) -> float:
    """Turn one query's inner products with `count` keys into weights, next to none up to `padded`. Gives their sum."""
    for key in range(count, padded):
        scores[key] = -math.inf
    best = load(scores, LANES)
    for key in range(LANES, count, LANES):
        best = maximum(best, load(scores + key, LANES))
    top, totals = largest_of(best), full(0.0, PANEL)
    for key in range(0, padded, PANEL):
        weights = _power_of_two((load(scores + key, PANEL) - top) * SCORE_SCALE)
        store(scores + key, weights)
        totals = totals + weights
    return sum_of(totals)


@compiled
def _attend(joined: Floats, count: int, channels: int, rounded: int, target: Floats, scratch: Floats) -> None:
    """softmax(queries keys^T / sqrt(RUN)) values, for each head of `RUN` channels and a block of queries at a time.

    `joined` is (count, 3 channels), with the queries, keys and values side by side, and `target` is (count, channels).
    `scratch` is (count + 2 RUN, 2 (RUN + QUERY_ROWS)).
    """
    stride, padded = 3 * channels, (count + RUN - 1) // RUN * RUN
    keys, values = scratch, scratch + padded * RUN
    scores = values + padded * RUN
    product = scores + QUERY_ROWS * padded
    totals = product + QUERY_ROWS * RUN
    spare = totals + RUN
    for head in range(0, channels, RUN):
        first_key, first_value = joined + (channels + head), joined + (2 * channels + head)
        lay_out_filters(first_key, (1, stride), (RUN, count), (RUN, padded), rounded, keys, spare)
        lay_out_filters(first_value, (stride, 1), (count, RUN), (padded, RUN), rounded, values, spare)
        for first in range(0, count, QUERY_ROWS):
            size = min(QUERY_ROWS, count - first)
            queries = as_rows(joined + (first * stride + head), stride, size, RUN, rounded, spare)
            multiply(queries, keys, padded, scores, scores, 0)
            for row in range(size):
                totals[row] = _softmax(scores + row * padded, count, padded)
            multiply(as_rows(scores, padded, size, padded, rounded, spare), values, RUN, product, product, 0)
            for row in range(size):
                gain = 1.0 / full(totals[row], RUN)
                store(target + ((first + row) * channels + head), load(product + row * RUN, RUN) * gain)


def transformer_block(
    qkv: Integers,
    projection: Integers,
    widen: Integers,
    narrow: Integers,
    tokens: Floats,
    count: int,
    wide: Floats,
    mixed: Floats,
    scratch: Floats,
) -> None:
    """Add attention and then the perceptron to `tokens` (count, channels). The first four are `Layer`s.

    `wide` has room for the widest layer's outputs, and `mixed` is as large as `tokens`.
    """
    first = _layer(qkv)
    _linear(first, tokens, count, wide, False, scratch)
    _attend(wide, count, first.inputs, int(first.bits < 32), mixed, scratch)
    _linear(_layer(projection), mixed, count, tokens, True, scratch)
    _linear(_layer(widen), tokens, count, wide, False, scratch)
    _linear(_layer(narrow), wide, count, tokens, True, scratch)
