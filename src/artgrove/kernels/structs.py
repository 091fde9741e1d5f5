"""Tuples of many arrays, held in Numba's own form for kernels that are called for every row.

Numba takes 8 µs to unpack a tuple of forty arrays, and as long again to count references to them.
"""

from typing import Any

from numba import types
from numba.experimental import structref
from numba.extending import intrinsic

from artgrove.kernels.jit import kernel


@structref.register
class _StructType(types.StructRef):
    pass


class Struct(structref.StructRefProxy):
    """A kernel reads its `value`, whose arrays must not outlive the call."""

    # A slot is read quicker than a property.
    _numba_type_ = structref.StructRefProxy._type  # type: ignore[attr-defined]


structref.define_constructor(Struct, _StructType, ["value", "owner"])
structref.define_boxing(_StructType, Struct)


@kernel
def as_struct(value: Any) -> Struct:
    return Struct(_uncounted(value), value)  # type: ignore[call-arg]


@intrinsic
def _uncounted(typing: Any, kind: Any) -> Any:
    """The same tuple of numbers and arrays, whose arrays are views with no reference count."""

    def convert(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        if isinstance(kind, types.BaseTuple):
            for place, own in enumerate(kind):  # type: ignore[var-annotated]
                member = convert(context, builder, own, builder.extract_value(value, place))
                value = builder.insert_value(value, member, place)
        return value

    return kind(kind), lambda context, builder, _, given: convert(context, builder, kind, given[0])
