"""Vectors and addresses for Numba, which has neither. Only this file knows about instruction sets.

A `Vector` has any number of 32-bit lanes, and LLVM spreads it over as many registers as it needs. It takes +, -, *
and /, with a vector of the same width or with a number. `Floats` is an address: it takes [index] and + offset.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

from replicate.engine.processor import this_processor

PROCESSOR = this_processor()
LANES, PANEL = PROCESSOR.lanes, PROCESSOR.panel
PAIR_PRODUCTS = {4: "llvm.x86.sse2.pmadd.wd", 8: "llvm.x86.avx2.pmadd.wd", 16: "llvm.x86.avx512.pmaddw.d.512"}
BYTE_PRODUCTS = f"llvm.x86.avx512.vpdpbusd.{32 * LANES}"
FLOAT, INT8, INT16, INT32 = ir.FloatType(), ir.IntType(8), ir.IntType(16), ir.IntType(32)

# These values exist only in compiled code, so the names are for the reader, and for `ARGUMENT_TYPES`.
type Floats = Any
type Integers = Any
type Vector = Any
FLOATS = types.CPointer(types.float32)
ARGUMENT_TYPES = {Floats: FLOATS, Integers: types.CPointer(types.int64), int: types.int64}

OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True}
NOT_INLINED: set[str] = set()
_with_constants: Callable[[Callable], Any] = intrinsic(prefer_literal=True)


def inlined(function: Callable) -> Any:
    """Make a function callable from compiled code. Unlike `njit`, this does not compile it anew for each constant."""
    return register_jitable(no_cfunc_wrapper=True, **OPTIONS)(function)


def compiled(function: Callable) -> Any:
    """As `inlined`, but it stays a function, so that its loops have the registers to themselves."""
    NOT_INLINED.add(function.__name__)
    return inlined(function)


class VectorType(types.Type):
    """Numba's type of a `Vector`."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(FLOAT, kind.width))


def _operation(result: Callable[..., Any]) -> Callable[[Callable], Any]:
    """Make `emit(builder, *values)`, which writes LLVM's instructions, callable from compiled code.

    `result` gives the result's type from the arguments' types.
    """

    def define(emit: Callable) -> Callable:
        type_callable(emit)(lambda _: result)

        @lower_builtin(emit, types.VarArg(types.Any))
        def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> ir.Value:
            return emit(builder, *values) or context.get_dummy_value()

        return emit

    return define


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value, flags: tuple = ()) -> ir.Value:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, fastmath=flags)


def _pick(builder: ir.IRBuilder, lanes: Any, first: ir.Value, second: ir.Value | None = None) -> ir.Value:
    """These lanes of one vector, or of two laid end to end."""
    return builder.shuffle_vector(first, second or first, ir.VectorType(INT32, len(lanes))(list(lanes)))


def _spread(builder: ir.IRBuilder, value: ir.Value, width: int) -> ir.Value:
    """A vector as it is, or a real number in every lane."""
    if isinstance(value.type, ir.VectorType):
        return value
    number = value if value.type == FLOAT else builder.fptrunc(value, FLOAT)
    return _pick(builder, [0] * width, builder.insert_element(ir.VectorType(FLOAT, 1)(None), number, INT32(0)))


def _bits(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    return builder.bitcast(vector, ir.VectorType(INT32, vector.type.count))


@_with_constants
def load(_: Any, source: Floats, width: Any) -> Any:
    """The vector of a constant `width` that starts at `source`."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> ir.Value:
        kind = ir.VectorType(FLOAT, width.literal_value)
        return builder.load(builder.bitcast(values[0], kind.as_pointer()), align=4, typ=kind)

    return VectorType(width.literal_value)(source, width), lower


@_with_constants
def full(_: Any, number: Any, width: Any) -> Any:
    """A vector of a constant `width`, with `number` in every lane."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> ir.Value:
        return _spread(builder, values[0], width.literal_value)

    return VectorType(width.literal_value)(types.float32, width), lower


@_operation(lambda target, vector: types.void)
def store(builder: ir.IRBuilder, target: ir.Value, vector: ir.Value) -> None:
    """`store(target, vector)`."""
    builder.store(vector, builder.bitcast(target, vector.type.as_pointer()), align=4)


@_operation(lambda source: types.void)
def prefetch(builder: ir.IRBuilder, source: ir.Value) -> None:
    """`prefetch(source)` starts to bring an address into the second cache. Any address is safe."""
    reading, second_cache, data = INT32(0), INT32(2), INT32(1)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), source, reading, second_cache, data)


@_operation(lambda number: FLOATS)
def floats_at(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    """`floats_at(number)` is the address with this number."""
    return builder.inttoptr(number, FLOAT.as_pointer())


@_operation(lambda address: types.boolean)
def is_given(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    """`is_given(address)` is false where the caller passed None."""
    return cgutils.is_not_null(builder, address)


@_operation(lambda vector: types.float32)
def sum_of(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """`sum_of(vector)` adds its lanes."""
    name = f"llvm.vector.reduce.fadd.v{vector.type.count}f32"
    return _call(builder, name, FLOAT, FLOAT(-0.0), vector, flags=("reassoc",))


@_operation(lambda vector: types.float32)
def largest_of(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """`largest_of(vector)` is its largest lane."""
    return _call(builder, f"llvm.vector.reduce.fmax.v{vector.type.count}f32", FLOAT, vector, flags=("nnan",))


@_operation(lambda vector: vector)
def square_root(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """`square_root(vector)`."""
    return _call(builder, f"llvm.sqrt.v{vector.type.count}f32", vector.type, vector)


# A float32 of this size counts in ones. Adding it rounds a small number, and leaves the integer in the low bits.
ROUNDER = 1.5 * 2**23


@_operation(lambda vector, exponents: vector)
def times_power_of_two(builder: ir.IRBuilder, vector: ir.Value, exponents: ir.Value) -> ir.Value:
    """`times_power_of_two(vector, exponents + ROUNDER)`."""
    integers = _bits(builder, exponents)
    shifted = builder.shl(integers, integers.type([23] * vector.type.count))
    return builder.bitcast(builder.add(_bits(builder, vector), shifted), vector.type)


@_operation(lambda low, high: low)
def as_pairs(builder: ir.IRBuilder, low: ir.Value, high: ir.Value) -> ir.Value:
    """`as_pairs(low + ROUNDER, high + ROUNDER)` has two int16 in each lane."""
    width, integers = low.type.count, _bits(builder, low)
    lower_half = builder.and_(integers, integers.type([0xFFFF] * width))
    upper_half = builder.shl(_bits(builder, high), integers.type([16] * width))
    return builder.bitcast(builder.or_(lower_half, upper_half), low.type)


@_operation(lambda vector: VectorType(vector.width // 4))
def as_bytes(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """`as_bytes(vector + ROUNDER)` has four of its numbers in each lane."""
    lowest_bytes = builder.trunc(_bits(builder, vector), ir.VectorType(INT8, vector.type.count))
    return builder.bitcast(lowest_bytes, ir.VectorType(FLOAT, vector.type.count // 4))


@_operation(lambda vector: vector)
def hadamard(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """`hadamard(vector)` multiplies it by Hadamard's matrix of ones and minus ones, in log2(width) steps."""
    lanes = range(vector.type.count)
    for step in (2**power for power in range(len(lanes).bit_length() - 1)):
        signed = builder.fmul(vector, vector.type([-1.0 if lane & step else 1.0 for lane in lanes]), flags=["contract"])
        vector = builder.fadd(signed, _pick(builder, [lane ^ step for lane in lanes], vector), flags=["contract"])
    return vector


@_operation(lambda integers: integers)
def as_floats(builder: ir.IRBuilder, integers: ir.Value) -> ir.Value:
    """`as_floats(integers)` converts the int32 in each lane."""
    return builder.sitofp(_bits(builder, integers), integers.type)


def _add_pair_products(builder: ir.IRBuilder, sums: ir.Value, left: ir.Value, right: ir.Value) -> ir.Value:
    """For one register. Where the processor has VNNI, LLVM makes the products and the sum one instruction."""
    halves = [builder.bitcast(each, ir.VectorType(INT16, 2 * LANES)) for each in (left, right)]
    if PROCESSOR.multiplies_pairs:
        return builder.add(sums, _call(builder, PAIR_PRODUCTS[LANES], sums.type, *halves))
    products = builder.mul(*(builder.sext(each, ir.VectorType(INT32, 2 * LANES)) for each in halves))
    return builder.add(sums, builder.add(*(_pick(builder, range(half, 2 * LANES, 2), products) for half in (0, 1))))


def _add_byte_products(builder: ir.IRBuilder, sums: ir.Value, unsigned: ir.Value, signed: ir.Value) -> ir.Value:
    """For one register. Without VNNI, the even and the odd bytes are widened to pairs, which gives the same sums."""
    if PROCESSOR.multiplies_bytes:
        return _call(builder, BYTE_PRODUCTS, sums.type, sums, _bits(builder, unsigned), _bits(builder, signed))
    pairs = ir.VectorType(INT16, 2 * LANES)
    unsigned, signed, eight = builder.bitcast(unsigned, pairs), builder.bitcast(signed, pairs), pairs([8] * pairs.count)
    for left, right in ((unsigned, signed), (builder.shl(unsigned, eight), builder.shl(signed, eight))):
        sums = _add_pair_products(builder, sums, builder.lshr(left, eight), builder.ashr(right, eight))
    return sums


def _by_register(builder: ir.IRBuilder, add: Callable, sums: ir.Value, word: ir.Value, words: ir.Value) -> ir.Value:
    """`add` for each register of two wide vectors, with `word` in every lane."""
    everywhere, integers = _spread(builder, word, LANES), _bits(builder, sums)
    parts = [range(first, first + LANES) for first in range(0, words.type.count, LANES)]
    registers = [
        add(builder, _pick(builder, part, integers), everywhere, _pick(builder, part, words)) for part in parts
    ]
    while len(registers) > 1:
        both = range(2 * registers[0].type.count)
        registers = [_pick(builder, both, *registers[index : index + 2]) for index in range(0, len(registers), 2)]
    return builder.bitcast(registers[0], sums.type)


@_operation(lambda sums, word, words: sums)
def add_pair_products(builder: ir.IRBuilder, sums: ir.Value, word: ir.Value, words: ir.Value) -> ir.Value:
    """`add_pair_products(sums, word, words)` adds to each int32 the inner product of one pair of int16 with its own."""
    return _by_register(builder, _add_pair_products, sums, word, words)


@_operation(lambda sums, word, words: sums)
def add_byte_products(builder: ir.IRBuilder, sums: ir.Value, word: ir.Value, words: ir.Value) -> ir.Value:
    """`add_byte_products(sums, word, words)` does the same for four unsigned bytes, and each lane's signed ones."""
    return _by_register(builder, _add_byte_products, sums, word, words)


def maximum(left: Vector | float, right: Vector) -> Vector:
    """The larger in each lane, or `right` where that is NaN."""
    raise NotImplementedError("only compiled code has vectors")


def _define_arithmetic(function: Callable, emit: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]) -> None:
    def result(left: Any, right: Any) -> Any:
        return next((each for each in (left, right) if isinstance(each, VectorType)), None)

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> ir.Value:
        return emit(builder, *(_spread(builder, value, signature.return_type.width) for value in values))

    type_callable(function)(lambda _: result)
    for kinds in product((VectorType, types.Float), repeat=2):
        if VectorType in kinds:
            lower_builtin(function, *kinds)(lower)


# "contract" lets a product and a sum become one instruction.
_define_arithmetic(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define_arithmetic(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define_arithmetic(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define_arithmetic(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define_arithmetic(maximum, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))

type_callable(operator.add)(lambda _: lambda address, offset: FLOATS if address == FLOATS else None)
lower_builtin(operator.add, FLOATS, types.Integer)(lambda _, builder, __, values: builder.gep(values[0], values[1:]))
