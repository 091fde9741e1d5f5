"""What an estimator's parameters may be. The annotation of each field says so, and is checked."""

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from math import inf
from numbers import Integral, Real
from operator import attrgetter
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, cast, get_args, get_origin

import numpy as np

_PLAIN = {bool, int, float, str, NoneType}
_accepted: set[object] = set()


class ParameterError(ValueError, TypeError):
    """Both, as scikit-learn's own is."""


class Constraint(NamedTuple):
    text: str
    holds: Callable[[Any], bool]

    def __repr__(self) -> str:
        return self.text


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
        number = cast(float, value)
        return isinstance(value, kind) and bool(low < number < high or number in closed)

    noun = "an int" if kind is Integral else "a float"
    return Constraint(f"{noun} in the range {ends[0]}{low}, {high}{ends[1]}", holds)


_ARRAY = Constraint("an array", lambda value: hasattr(value, "__len__") and not np.isscalar(value))
Array = Annotated[Any, _ARRAY]
AnyClassifier = Annotated[Any, has_methods("fit", "predict")]
Count = Annotated[int, in_range(Integral, 1, inf, "[)")]
Branches = Annotated[int, in_range(Integral, 2, 1024)]
Share = Annotated[float, in_range(Real, 0, 1)]
PositiveShare = Annotated[float, in_range(Real, 0, 1, "(]")]
Jobs = Count | Annotated[int, in_range(Integral, -inf, -1, "(]")] | None
Seed = Annotated[int, in_range(Integral, 0, 2**32 - 1)] | np.random.RandomState | None


def _constraints(annotation: Any) -> list[Constraint]:
    """A value must meet one of these."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return [constraint for member in arguments for constraint in _constraints(member)]
    if origin is Annotated:
        return list(arguments[1:])
    if origin is Literal:
        return [one_of(*arguments)]
    kind = origin or annotation
    text = "None" if kind is NoneType else f"a {kind.__name__}"
    accepted = bool | np.bool_ if kind is bool else kind
    return [Constraint(text, lambda value: isinstance(value, accepted))]


@cache
def _parameters(kind: type) -> dict[str, list[Constraint]]:
    """Any fields that a user's subclass adds are not ours to check."""
    own = next(base for base in kind.__mro__ if base.__module__.startswith("artgrove."))
    return {field.name: _constraints(field.type) for field in fields(own)}


def check_parameters(estimator: Any) -> None:
    # Checking takes longer than learning a small table, so plain values are checked only once.
    parameters = _parameters(estimator.__class__)
    values = attrgetter(*parameters)(estimator)
    types = tuple(map(type, values))
    key = (type(estimator), values, types) if _PLAIN.issuperset(types) else None
    if key in _accepted:
        return
    for (name, options), value in zip(parameters.items(), values, strict=True):
        if not any(option.holds(value) for option in options):
            raise ParameterError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{' or '.join(option.text for option in options)}. Got {value!r} instead."
            )
    if key and len(_accepted) < 1000:
        _accepted.add(key)
