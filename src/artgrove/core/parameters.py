"""What an estimator's parameters may be. Each has a list of constraints, and must meet one."""

from collections.abc import Callable
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple, cast

import numpy as np


class ParameterError(ValueError, TypeError):
    """Both, as scikit-learn's own is."""


class Constraint(NamedTuple):
    text: str
    holds: Callable[[Any], bool]


def instance_of(kind: type) -> Constraint:
    return Constraint(f"a {kind.__name__}", lambda value: isinstance(value, kind))


def one_of(*options: str) -> Constraint:
    text = " or ".join(map(repr, options))
    return Constraint(text, lambda value: isinstance(value, str) and value in options)


def has_methods(*names: str) -> Constraint:
    text = f"an object with {' and '.join(names)}"
    return Constraint(text, lambda value: all(callable(getattr(value, n, None)) for n in names))


def in_range(kind: type, low: float, high: float, ends: str = "[]") -> Constraint:
    """`ends` are the brackets of the range, such as "(]"."""

    def holds(value: Any) -> bool:
        closed = [end for end, mark in zip((low, high), ends, strict=True) if mark in "[]"]
        return isinstance(value, kind) and bool(
            low < (number := cast(float, value)) < high or number in closed
        )

    noun = "an int" if kind is Integral else "a float"
    return Constraint(f"{noun} in the range {ends[0]}{low}, {high}{ends[1]}", holds)


NONE = Constraint("None", lambda value: value is None)
BOOLEAN = Constraint("a bool", lambda value: isinstance(value, bool | np.bool_))
CALLABLE = Constraint("a callable", callable)
ARRAY = Constraint("an array", lambda value: hasattr(value, "__len__") and not np.isscalar(value))
COUNT = in_range(Integral, 1, inf, "[)")
SHARE = in_range(Real, 0, 1)
JOBS = [COUNT, in_range(Integral, -inf, -1, "(]"), NONE]
SEED = [in_range(Integral, 0, 2**32 - 1), instance_of(np.random.RandomState), NONE]


def check_parameters(estimator: Any, constraints: dict[str, list[Constraint]]) -> None:
    for name, options in constraints.items():
        value = getattr(estimator, name)
        if not any(option.holds(value) for option in options):
            raise ParameterError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{' or '.join(option.text for option in options)}. Got {value!r} instead."
            )
