"""Common functions, written straight into their caller.

Numba compiles a function of its own for each of these, for each combination of argument types.
"""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _extreme(comparison: Any) -> Any:
    def extreme(typing: Any, a: Any, b: Any) -> Any:
        result = typing.unify_types(a, b)

        def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            beats = context.get_function(comparison, types.boolean(result, result))
            return builder.select(beats(builder, args[::-1]), args[1], args[0])

        return result(result, result), code

    return intrinsic(extreme)


@intrinsic
def _int(_: Any, number: Any) -> Any:
    result = number if isinstance(number, types.Integer) else types.intp
    return result(result), lambda context, builder, signature, args: args[0]


def _allocation(zeroed: bool) -> Any:
    def allocation(_: Any, shape: Any, dtype: Any = None) -> Any:
        from numba.np.arrayobj import _empty_nd_impl, _parse_shape

        axes = len(shape) if isinstance(shape, types.BaseTuple) else 1
        result = types.Array(types.float64 if dtype is None else dtype.dtype, axes, "C")

        def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            lengths = _parse_shape(context, builder, shape, args[0])
            array = _empty_nd_impl(context, builder, result, lengths)
            if zeroed:
                cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
            return array._getvalue()

        return result(shape, types.none if dtype is None else dtype), code

    return intrinsic(allocation)


# For each function, the counts of arguments with which it is replaced, and by what.
INTRINSICS = {
    min: ((2,), _extreme(operator.lt)),
    max: ((2,), _extreme(operator.gt)),
    int: ((1,), _int),
    np.empty: ((1, 2), _allocation(zeroed=False)),
    np.zeros: ((1, 2), _allocation(zeroed=True)),
}
