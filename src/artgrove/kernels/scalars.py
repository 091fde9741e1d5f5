"""Python numbers that do arithmetic as compiled code does.

Numba widens small integers to 64 bits, and a float32 to float64 beside a constant. NumPy narrows
instead, so a kernel's sums would overflow or lose digits if it ran on NumPy's own scalars.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np


class Float32(float):
    """Stays single precision beside another or a bool. Beside other numbers it is a float64."""

    __array_ufunc__ = None  # so that NumPy's scalars leave the operation to this class
    dtype = np.dtype(np.float32)

    def __new__(cls, value: Any) -> "Float32":
        return float.__new__(cls, np.float32(float(value)))

    def __neg__(self) -> "Float32":
        return Float32(-float(self))

    def __abs__(self) -> "Float32":
        return Float32(abs(float(self)))

    def __pow__(self, power: Any) -> Any:  # type: ignore[override]
        if not isinstance(power, int) or power < 1:
            return np.float64(self) ** power
        return self if power == 1 else (self * self) ** (power // 2) * (power % 2 == 0 or self)


def _arithmetic(operation: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """A method, and its twin for a Float32 on the right."""

    def apply(a: Any, b: Any) -> Any:
        result = operation(np.float64(a), float(b))
        return Float32(result) if type(a) in _SINGLE and type(b) in _SINGLE else result

    return apply, lambda b, a: apply(a, b)


_SINGLE = {Float32, bool, np.bool_}
for _name in ("add", "sub", "mul", "truediv"):
    for _side, _method in zip(("", "r"), _arithmetic(getattr(operator, _name)), strict=True):
        setattr(Float32, f"__{_side}{_name}__", _method)

_AS_PYTHON: dict[type, Any] = {np.dtype(code).type: int for code in np.typecodes["AllInteger"]}
_AS_PYTHON |= {np.bool_: bool, np.float32: partial(float.__new__, Float32)}


def scalar(value: Any) -> Any:
    """A NumPy scalar as a kernel sees it. A float64 stays NumPy's, which may be divided by 0."""
    convert = _AS_PYTHON.get(type(value))
    return convert(value) if convert else value


class Integer:
    """A type such as `np.int32`: a dtype, and a cast that wraps."""

    def __init__(self, kind: Any) -> None:
        self.dtype = np.dtype(kind)
        self._least, self._count = int(np.iinfo(kind).min), 1 << 8 * self.dtype.itemsize

    def __call__(self, value: Any) -> Any:
        wrapped = (int(value) - self._least) % self._count + self._least
        return np.uint64(wrapped) if self._count >> 64 and not self._least else wrapped


def extreme(choose: Callable[..., Any]) -> Callable[..., Any]:
    """`min` or `max`, whose result has the widest type of the numbers, whichever is chosen."""

    def apply(*numbers: Any) -> Any:
        chosen = choose(numbers)
        alike = all(isinstance(number, Float32) for number in numbers)
        floats = any(isinstance(number, float) for number in numbers)
        return np.float64(chosen) if floats and not alike else chosen

    return apply


def elementwise(function: np.ufunc) -> Callable[..., Any]:
    """A NumPy function that keeps single precision."""

    def apply(*numbers: Any) -> Any:
        return scalar(function(*(np.float32(n) if isinstance(n, Float32) else n for n in numbers)))

    return apply
