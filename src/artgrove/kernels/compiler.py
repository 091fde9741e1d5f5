"""Numba's pipeline, arranged to do each piece of work once.

Numba optimises every function and makes machine code of it, then does both again in each caller.
Here a routine stays unoptimised LLVM IR until it is linked into a kernel.

This module, `lowering.py` and `intrinsics.py` reach into Numba, so `jit.py` uses them only with the
release that they are tested on.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numba import types
from numba.core import config, ir, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder, compile_result
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.registry import CPUDispatcher

from artgrove.kernels.cache import Cache
from artgrove.kernels.intrinsics import INTRINSICS
from artgrove.kernels.lowering import Lowering

# These serve `with`, closures, `literally` and fused array expressions, which no kernel has.
_UNUSED_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.NopythonRewrites,
)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Just enough to make a function small before it is copied into its callers."""
        module.data_layout = self.codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_dead_code_elimination_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self.codegen._pass_builder())


class _KernelLibrary(_Library):
    unroll = True

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                # Lets LLVM drop the fields of a named tuple that a routine does not read.
                function.linkage = llvm.Linkage.internal
            elif function.name.startswith("_ZN7cpython"):  # the wrapper, which only unpacks
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
        for variable in self._final_module.global_variables:
            if variable.name.startswith("_ZN08NumbaEnv5numba"):
                # Dropped if unused, as loading it would import the module of Numba's that it names.
                variable.linkage = llvm.Linkage.linkonce_odr
        if self.unroll:  # Numba's first pass inlines, and puts loops in the form that suits LLVM
            passes, builder = self.codegen._module_pass_manager(
                opt=0, cost="cheap", loop_vectorize=False, slp_vectorize=False
            )
            passes.run(self._final_module, builder)
        tuning = llvm.create_pipeline_tuning_options(int(config.OPT))
        tuning.loop_vectorization, tuning.slp_vectorization = True, False
        tuning.loop_unrolling = tuning.loop_interleaving = self.unroll
        builder = llvm.create_pass_builder(self.codegen._tm, tuning)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


class _RoutineLibrary(_Library):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Typing:
    """A typing context that keeps its answers: inference asks again in each of its rounds."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._call = cache(partial(context.resolve_function_type, kws={}))
        self.resolve_setitem = cache(context.resolve_setitem)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, args: Any, kws: Any) -> Any:
        if kws:
            return self._context.resolve_function_type(function, args, kws)
        return self._call(function, tuple(args))


def _called(code: Any, definition: Any) -> Any:
    """The global, or the attribute of NumPy, that a definition names."""
    if isinstance(definition, ir.Expr) and definition.op == "getattr":
        owner = _called(code, guard(get_definition, code, definition.value))
        return getattr(np, definition.attr) if owner is np else None
    return definition.value if isinstance(definition, ir.Global) else None


@register_pass(mutates_CFG=False, analysis_only=False)
class _UseIntrinsics(FunctionPass):
    _name = "artgrove_intrinsics"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        for block in code.blocks.values():
            for call in block.find_exprs("call"):
                line = block.find_variable_assignment(call.func.name)
                function = line and _called(code, line.value)
                counts, replacement = INTRINSICS.get(function, ((), None))
                if len(call.args) in counts and not (call.kws or call.vararg):
                    line.value = ir.Global(function.__name__, replacement, line.loc)
        code._definitions = build_definitions(code.blocks)
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lower(typed_passes.NativeLowering):
    _name = "artgrove_lowering"
    lowering_class = Lowering


class Compiler(CompilerBase):
    unroll = True

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.flags.no_compile = is_routine = state.flags.no_cpython_wrapper
        library = _RoutineLibrary if is_routine else _KernelLibrary
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.unroll = self.unroll
        state.library.enable_object_caching()
        state.typingctx = _Typing(state.typingctx)
        pipeline = DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [
            (_Lower if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
            if step not in _UNUSED_PASSES
        ]
        pipeline.add_pass_after(_UseIntrinsics, untyped_passes.IRProcessing)
        pipeline.finalize()
        return [pipeline]


class PlainCompiler(Compiler):
    unroll = False


class _RoutineCache(Cache):
    """Holds LLVM IR, so that a kernel compiled later, or by another process, only links it."""

    def reduce(self, result: Any) -> Any:
        result.fndesc.typemap = result.fndesc.calltypes = None  # large, and needed no more
        return result.library._final_module.as_bitcode(), result.fndesc, result.signature

    def rebuild(self, context: Any, saved: Any) -> Any:
        bitcode, description, signature = saved
        library = _RoutineLibrary(context.codegen(), description.qualname)
        library._final_module, library._finalized = llvm.parse_bitcode(bitcode), True
        return compile_result(
            library=library, fndesc=description, signature=signature, objectmode=False
        )


class Routine(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        super().__init__(function, *arguments)
        self._cache = _RoutineCache(function)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """One signature serves each constant and each width of signed integer."""
        plain = map(types.unliteral, args)
        wide = tuple(types.int64 if one in types.signed_domain else one for one in plain)
        return super().get_call_template(wide, kws)

    def add_overload(self, result: Any) -> None:
        # A routine has no machine code, and its entry point is only what callers look it up by.
        result = result._replace(entry_point=object())
        self.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
        self.overloads[tuple(result.signature.args)] = result
