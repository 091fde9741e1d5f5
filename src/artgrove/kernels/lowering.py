"""Numba's own meaning in fewer LLVM instructions, for what kernels do most.

Numba copies an array's whole description to the stack to read one element, and a whole named tuple
to read one field. Writing those instructions, and optimising them away, is much of its time.
"""

import operator
from collections import Counter
from typing import Any

from llvmlite.ir import InsertValue, IRBuilder
from numba import types
from numba.core import cgutils, ir
from numba.core.lowering import Lower


class _Builder(IRBuilder):
    def extract_value(self, whole: Any, index: Any, name: str = "") -> Any:
        """A field that is known to have been inserted needs no instruction to take it out."""
        if isinstance(index, int):
            while isinstance(whole, InsertValue) and len(whole.indices) == 1:
                if whole.indices[0] == index:
                    return whole.value
                whole = whole.aggregate
        return super().extract_value(whole, index, name)


class Lowering(Lower):
    def init(self) -> None:
        super().init()
        lines = [line for block in self.blocks.values() for line in block.find_insts(ir.Assign)]
        assigned = Counter(line.target.name for line in lines)
        # The caller keeps these arguments alive, so they need no stack and no reference count.
        self._borrowed = {
            line.target.name: line.value.index
            for line in lines
            if isinstance(line.value, ir.Arg)
            and assigned[line.target.name] == 1
            and self.typeof(line.target.name) == self.fndesc.argtypes[line.value.index]
        }
        for block in self.blocks.values():
            block.body = list(filter(self._needs_code, block.body))

    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        self.builder = _Builder(self.entry_block)

    def _needs_code(self, line: Any) -> bool:
        if isinstance(line, ir.Del):
            return self.context.enable_nrt and line.value not in self._borrowed
        return not (isinstance(line, ir.Assign) and line.target.name in self._borrowed)

    def loadvar(self, name: str) -> Any:
        return (
            self.fnargs[self._borrowed[name]] if name in self._borrowed else super().loadvar(name)
        )

    def lower_getitem(self, result: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        address = self._address(array, index, *signature.args)
        if address is None:
            return super().lower_getitem(result, expr, array, index, signature)
        dtype = signature.args[0].dtype
        element = self.context.unpack_value(self.builder, dtype, address)
        return self.context.cast(self.builder, element, dtype, result)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> None:
        address = self._address(array, index, *signature.args[:2])
        if address is None:
            super().lower_setitem(array, index, value, signature)
        else:
            dtype = signature.args[0].dtype
            self.context.pack_value(self.builder, dtype, self._cast_var(value, dtype), address)

    def lower_binop(self, result: Any, expr: Any, operation: Any) -> Any:
        """Arithmetic on numbers, whose types Numba would infer up to four times more."""
        signature = self.fndesc.calltypes[expr]
        numbers = all(isinstance(side, types.Number) for side in signature.args)
        if not numbers or operation in (operator.pow, operator.ipow):
            return super().lower_binop(result, expr, operation)
        sides = list(map(self._cast_var, (expr.lhs, expr.rhs), signature.args))
        value = self.context.get_function(operation, signature)(self.builder, sides)
        return self.context.cast(self.builder, value, signature.return_type, result)

    def _address(self, array: Any, index: Any, array_type: Any, index_type: Any) -> Any:
        """Of one element of a C-contiguous array. None for any other kind of indexing."""
        several = isinstance(index_type, types.BaseTuple)
        index_types = list(index_type) if several else [index_type]
        if not (
            type(array_type) is types.Array
            and (array_type.layout, array_type.ndim) == ("C", len(index_types))
            and array_type.aligned
            and all(isinstance(one, types.Integer) for one in index_types)
        ):
            return None
        context, builder = self.context, self.builder
        model = context.data_model_manager[array_type]
        array, index = self._cast_var(array, array_type), self._cast_var(index, index_type)
        offset = context.get_constant(types.intp, 0)
        for axis, place in enumerate(cgutils.unpack_tuple(builder, index) if several else [index]):
            length = builder.extract_value(model.get(builder, array, "shape"), axis)
            place = context.cast(builder, place, index_types[axis], types.intp)
            if index_types[axis].signed:
                negative = builder.icmp_signed("<", place, place.type(0))
                place = builder.select(negative, builder.add(place, length), place)
            if context.enable_boundscheck:
                cgutils.do_boundscheck(context, builder, place, length, axis)
            offset = builder.add(builder.mul(offset, length), place) if axis else place
        return builder.gep(model.get(builder, array, "data"), [offset])
