"""The one way that a function here gets compiled."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import Any, TypeVar

import numba
from numba.core import compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from artgrove.kernels.cache import Cache
from artgrove.kernels.locks import locked

Function = TypeVar("Function", bound=Callable[..., Any])

# With any other release, Numba's own pipeline gives the same answers and takes longer to compile.
if numba.version_info.short == (0, 68):
    from artgrove.kernels.compiler import Compiler, PlainCompiler, Routine
else:
    Compiler = PlainCompiler = compiler.Compiler  # type: ignore[misc]
    Routine = CPUDispatcher  # type: ignore[misc]

# fastmath stays off: reordered sums would break ties differently on different processors.
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "fastmath": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_LONGEST_WAIT = 30.0  # seconds, for another process that is compiling the same kernel


@cache
def _announce(cached: bool) -> None:
    logging.getLogger("artgrove").info(
        "Compiling for this machine. This happens once for each kind of task."
        if cached
        else "Compiling for this machine. To do so only once, set NUMBA_CACHE_DIR to a folder that"
        " can be written."
    )


class Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        super().__init__(function, *arguments)
        self.cache = self._cache = Cache(function)

    def _compilation_chain_init_hook(self) -> None:
        """Numba would search every installed package for extensions, which no kernel uses."""

    def _claim(self, signature: Any, seconds: float = 0) -> Any:
        """A context that gives True unless another process or thread is compiling the same."""
        path = self.cache.path(signature)
        return locked(path.with_suffix(".lock"), seconds) if path else nullcontext(True)

    def compile(self, signature: Any) -> Any:
        # Within another kernel's compiling, the thread that we would wait for may wait for us.
        if global_compiler_lock.is_locked() or self.cache.holds(signature):
            return super().compile(signature)
        _announce(self.cache.path(signature) is not None)
        with self._claim(signature, _LONGEST_WAIT):
            return super().compile(signature)

    def compile_ahead(self, signature: Any) -> bool:
        """Fill the cache, unless another process does. False if the cache cannot be written."""
        with self._claim(signature) as claimed:
            if claimed and not self.cache.holds(signature):
                super().compile(signature)
            return not claimed or self.cache.holds(signature)


def _compiled(dispatcher: Any, function: Any, pipeline: Any = Compiler, **options: bool) -> Any:
    if numba.config.DISABLE_JIT:
        from artgrove.kernels.interpreter import interpreted

        return interpreted(function)
    return dispatcher(function, {}, _OPTIONS | options, pipeline)


def kernel(function: Function) -> Function:
    """Compile, on first call, a function that Python calls, and cache it on disk."""
    return _compiled(Kernel, function)


def plain_kernel(function: Function) -> Function:
    """A `kernel` that runs as fast without unrolled loops, which are a third of LLVM's work."""
    return _compiled(Kernel, function, PlainCompiler)


def routine(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates no array.

    It skips Numba's reference counting, which otherwise costs two atomic operations for each
    array that is passed, and the wrapper for Python.
    """
    return _compiled(Routine, function, no_cpython_wrapper=True, _nrt=False)


def inline(function: Function) -> Function:
    """A `routine` that is small or hot enough to be copied into each caller."""
    return _compiled(Routine, function, no_cpython_wrapper=True, _nrt=False, forceinline=True)
