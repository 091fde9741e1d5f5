"""The one way that a function here gets compiled."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORT = re.compile(r"^from (artgrove[\w.]*) import (\w*)", re.MULTILINE)
_SOURCES = Path(__file__).parents[2]
# fastmath stays off: reordered sums would break ties differently on different processors.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _source_digest(module: str) -> str:
    """Hash a module together with every module of ours that it imports."""
    path = _SOURCES / f"{module.replace('.', '/')}.py"
    source = path.read_text("utf-8") if path.is_file() else ""
    names = [name for pair in _IMPORT.findall(source) for name in (pair[0], ".".join(pair))]
    return hashlib.sha256((source + "".join(map(_source_digest, names))).encode()).hexdigest()[:10]


def kernel(function: Function) -> Function:
    """Compile, on first call, a function that Python calls, and cache it on disk."""
    # Numba's cache checks only the function's own file, but is keyed by its name.
    function.__qualname__ += "_" + _source_digest(function.__module__)
    compiled = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # nowhere to write: compile in each process instead
        compiled.enable_caching()
    return compiled


def routine(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates no array.

    It skips Numba's reference counting, which otherwise costs two atomic operations for each
    array that is passed, and the wrapper for Python, which is most of the compile time.
    """
    return njit(**_OPTIONS, no_cpython_wrapper=True, _nrt=False)(function)


def inline(function: Function) -> Function:
    """A `routine` that is small or hot enough to be copied into each caller."""
    return njit(**_OPTIONS, no_cpython_wrapper=True, _nrt=False, forceinline=True)(function)
