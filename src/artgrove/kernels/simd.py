"""Fixed-width vectors for kernels, as portable LLVM vector IR.

LLVM splits a vector over as many registers as the processor needs, so one kernel serves SSE, AVX2,
AVX-512 and Arm, and sums add up in the same order on all of them.

Padding contract: `load` and `store` take a C-contiguous array and an index into it as if it were
flat, and touch `lanes` elements from there, unchecked unless Numba's bounds checks are on. Callers
pad their arrays to a whole number of vectors.
Integer lanes are signed and wrap, and float lanes are never NaN.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_INDEX = ir.IntType(32)
_operation: Any = intrinsic(prefer_literal=True)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _pick(builder: Any, vector: Any, lanes: range | list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, mask)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    if context.enable_boundscheck:
        for lane in (0, vector.lanes - 1):
            index = builder.add(args[1], args[1].type(lane))
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    pointer = context.get_value_type(vector).as_pointer()
    return builder.bitcast(builder.gep(array.data, [args[1]]), pointer)


def _emit(builder: Any, name: str, a: Any, b: Any) -> Any:
    integers = isinstance(a.type.element, ir.IntType)
    if name in ("<", ">"):
        compare = builder.icmp_signed if integers else builder.fcmp_ordered
        return builder.select(compare(name, a, b), a, b)
    return getattr(builder, name if integers else "f" + name)(a, b)


def _lanewise(name: str) -> Any:
    def lanewise(_: Any, a: Vector, b: Vector) -> Any:
        return a(a, a), lambda context, builder, signature, args: _emit(builder, name, *args)

    return _operation(lanewise)


def _reduction(name: str) -> Any:
    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        while half := vector.type.count // 2:
            halves = (_pick(builder, vector, range(at, at + half)) for at in (0, half))
            vector = _emit(builder, name, *halves)
        return builder.extract_element(vector, _INDEX(0))

    return _operation(lambda _, vector: (vector.dtype(vector), code))


add, subtract, multiply = _lanewise("add"), _lanewise("sub"), _lanewise("mul")
divide = _lanewise("div")  # floats only
minimum, maximum = _lanewise("<"), _lanewise(">")
total, smallest = _reduction("add"), _reduction("<")


@_operation
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    vector = Vector(array.dtype, lanes.literal_value)

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return (vector(array, types.intp, lanes), code) if array.layout == "C" else None


@_operation
def store(_: Any, array: Any, index: Any, vector: Vector) -> Any:
    def code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    fits = array.layout == "C" and array.dtype == vector.dtype
    return (types.void(array, types.intp, vector), code) if fits else None


@_operation
def splat(_: Any, value: Any, dtype: Any, lanes: Any) -> Any:
    """One value, as `dtype`, in every lane."""
    vector = Vector(dtype.dtype, lanes.literal_value)

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blank = ir.Constant(context.get_value_type(vector), None)
        return _pick(builder, builder.insert_element(blank, args[0], _INDEX(0)), [0] * vector.lanes)

    return vector(dtype.dtype, dtype, lanes), code


@_operation
def reinterpret(_: Any, vector: Vector, dtype: Any) -> Any:
    """The same bits as lanes of another type."""
    result = Vector(dtype.dtype, vector.lanes * vector.dtype.bitwidth // dtype.dtype.bitwidth)

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(vector, dtype), code


@_operation
def convert(_: Any, vector: Vector, dtype: Any) -> Any:
    """Integers to floats or wider integers, or floats to integers, rounding toward zero."""
    result = Vector(dtype.dtype, vector.lanes)
    if isinstance(vector.dtype, types.Float):
        name = "fptosi"
    elif isinstance(result.dtype, types.Float):
        name = "sitofp"
    else:
        name = "sext" if vector.dtype.signed else "zext"

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, name)(args[0], context.get_value_type(result))

    return result(vector, dtype), code


@_operation
def where_at_most(_: Any, a: Vector, b: Vector, then: Vector, otherwise: Vector) -> Any:
    """Lanes of `then` where the floats a <= b, and of `otherwise` elsewhere."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<=", *args[:2]), *args[2:])

    return then(a, a, then, then), code


@_operation
def bits_at_most(_: Any, a: Vector, b: Vector) -> Any:
    """An integer with bit i set where the floats a[i] <= b[i], for up to 32 lanes."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *args), ir.IntType(a.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), code


@_operation
def lowest_bit(_: Any, bits: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), code


@_operation
def multiply_pairs(_: Any, a: Vector, b: Vector) -> Any:
    """Products of 16-bit lanes, with neighbours added, as half as many 32-bit lanes."""
    result = Vector(types.int32, a.lanes // 2)

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.VectorType(_INDEX, a.lanes)
        products = builder.mul(*(builder.sext(vector, wide) for vector in args))
        return builder.add(*(_pick(builder, products, range(at, a.lanes, 2)) for at in (0, 1)))

    return result(a, a), code


@_operation
def lane(_: Any, vector: Vector, index: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return vector.dtype(vector, types.intp), code


@_operation
def gather(_: Any, array: Any, index: Any, offsets: Any, count: Any, lanes: Any) -> Any:
    """The elements at `index` plus each of the first `count` 32-bit offsets. Other lanes are 0."""
    vector = Vector(array.dtype, lanes.literal_value)

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        steps = context.make_array(offsets)(context, builder, args[2]).data
        result = ir.Constant(context.get_value_type(vector), None)
        for place in map(_INDEX, range(count.literal_value)):
            step = builder.load(builder.gep(steps, [place]))
            result = builder.insert_element(result, builder.load(builder.gep(data, [step])), place)
        return result

    return vector(array, types.intp, offsets, count, lanes), code
