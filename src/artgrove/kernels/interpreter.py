"""Kernels as plain Python, for `NUMBA_DISABLE_JIT=1`: slow, but open to a debugger.

A kernel's own code runs, with arrays and functions that give the numbers of `scalars.py`.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache, wraps
from types import FunctionType
from typing import Any

import numpy as np

from artgrove.kernels import simd_numpy
from artgrove.kernels.scalars import Float32, Integer, elementwise, extreme, scalar

_within_kernel = ContextVar("within_kernel", default=False)


class _Array(np.ndarray):
    def __getitem__(self, index: Any) -> Any:
        return scalar(np.ndarray.__getitem__(self, index))

    def __setitem__(self, index: Any, value: Any) -> None:
        try:
            super().__setitem__(index, value)
        except OverflowError:
            super().__setitem__(index, Integer(self.dtype)(value))

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    @property
    def flat(self) -> Any:
        return self.ravel()


def _converted(value: Any, array: type) -> Any:
    """Arguments or results, with each array seen as this class."""
    if isinstance(value, tuple):
        parts = (_converted(part, array) for part in value)
        return getattr(value, "_make", tuple)(parts)
    if isinstance(value, np.ndarray):
        return value.view(array)
    if array is _Array:
        return np.float64(value) if type(value) is float else scalar(value)
    return float(value) if isinstance(value, float) else scalar(value)


class _NumPy:
    """What a kernel finds as `np`."""

    float32 = Float32

    def __getattr__(self, name: str) -> Any:
        found = getattr(np, name)
        if isinstance(found, np.ufunc):
            found = elementwise(found)
        elif isinstance(found, type):
            found = Integer(found) if issubclass(found, np.integer) else found
        elif callable(function := found):
            found = lambda *arguments: _converted(function(*arguments), _Array)  # noqa: E731
        setattr(self, name, found)
        return found


_GLOBALS = {
    "np": _NumPy(),
    "simd": simd_numpy,
    "float": np.float64,
    "min": extreme(min),
    "max": extreme(max),
}


def interpreted(function: Any) -> Callable[..., Any]:
    @cache
    def body() -> Callable[..., Any]:
        """Made at the first call, when the module's later functions are there too."""
        names = function.__globals__ | _GLOBALS
        for name in function.__code__.co_names:
            if isinstance(names.get(name), FunctionType) and hasattr(names[name], "body"):
                names[name] = names[name].body()  # spares each call the wrapper
        return FunctionType(function.__code__, names, None, function.__defaults__)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if _within_kernel.get():
            return body()(*arguments)
        token = _within_kernel.set(True)
        try:
            with np.errstate(all="ignore"):
                return _converted(body()(*_converted(arguments, _Array)), np.ndarray)
        finally:
            _within_kernel.reset(token)

    vars(call).update(py_func=function, body=body)
    return call
