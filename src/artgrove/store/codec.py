"""Estimators to JSON plus a list of arrays, and back.

Fitted state is written and read by its type annotations, so a file never names a type, and every
value read is of the type that the code expects. Parameters have no fixed type, and carry a tag.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from sklearn.base import BaseEstimator

import artgrove
from artgrove.core.classifier import Classes
from artgrove.core.estimator import Estimator
from artgrove.kernels.arrays import Doubles
from artgrove.kernels.checks import require

KINDS = (
    "FuzzyART",
    "FuzzyARTMAPClassifier",
    "FuzzyARTMAPRegressor",
    "GroveClassifier",
    "HierarchyClassifier",
    "HierarchyClusterer",
    "PASSRegressor",
    "StepwiseSelector",
)


@cache
def _members(record: type) -> dict[str, Any]:
    """The annotated members of a dataclass or a named tuple."""
    hints = get_type_hints(record, include_extras=True)
    names = [field.name for field in fields(record)] if is_dataclass(record) else list(hints)
    return {name: hints[name] for name in names}


def _state_type(kind: type) -> type:
    return get_type_hints(kind)["state_"]


def _shape_of(hint: Any) -> tuple[str, Any]:
    """What sort of thing an annotation describes, and the detail that matters for that sort."""
    origin, args = get_origin(hint), get_args(hint)
    if hint == Classes:
        return "labels", None
    if origin is get_origin(Doubles):
        return "array", (get_args(args[-1]) or args)[0]  # NumPy versions spell NDArray differently
    if origin in (Union, UnionType):
        options = [arg for arg in args if arg is not NoneType]
        return ("optional", options[0]) if len(options) == 1 else ("either", options)
    if origin in (tuple, list):
        return origin.__name__, args[0]
    if origin is Literal:
        return "choice", args
    if hint in (bool, int, float, str):
        return "plain", hint
    if hint is Any or issubclass(hint, BaseEstimator):
        return "tagged", hint
    return "record", hint


class Writer:
    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []

    def estimator(self, model: Any) -> dict[str, Any]:
        kind = type(model).__name__
        if kind not in KINDS or type(model) is not getattr(artgrove, kind):
            raise _foreign(model)
        parameters = {name: self._tagged(value) for name, value in model.get_params(False).items()}
        state = getattr(model, "state_", None)
        fitted = None if state is None else self._typed(state, _state_type(type(model)))
        return {"kind": kind, "parameters": parameters, "state": fitted}

    def _typed(self, value: Any, hint: Any) -> Any:
        match _shape_of(hint):
            case "labels", _:
                return {"dtype": value.dtype.str, "values": value.tolist()}
            case "array", dtype:
                self.arrays.append(np.asarray(value, dtype, order="C"))
                return len(self.arrays) - 1
            case "optional", inner:
                return None if value is None else self._typed(value, inner)
            case "either", options:
                return [options.index(type(value)), self._typed(value, type(value))]
            case "tuple" | "list", inner:
                return list(value) if inner is str else [self._typed(item, inner) for item in value]
            case "choice", _:
                return value
            case "plain", kind:
                return kind(value)
            case "tagged", _:
                return self._tagged(value)
        return {name: self._typed(getattr(value, name), of) for name, of in _members(hint).items()}

    def _tagged(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, BaseEstimator):
            return {"estimator": self.estimator(value)}
        if isinstance(value, np.random.RandomState):
            return {"generator": self._tagged(value.get_state())}
        if isinstance(value, Mapping):
            return {"dict": [[self._tagged(key), self._tagged(value[key])] for key in value]}
        if isinstance(value, list | tuple):
            return {"list" if isinstance(value, list) else "tuple": list(map(self._tagged, value))}
        if isinstance(value, set | frozenset):
            return {"set": list(map(self._tagged, sorted(value, key=str)))}
        if hasattr(value, "__array__"):
            return {"array": self._tagged(np.asarray(value).tolist())}
        raise _foreign(value)


def _foreign(value: Any) -> TypeError:
    return TypeError(
        f"A model file holds only artgrove's own estimators and plain values, not a "
        f"{type(value).__name__}. Save this model with pickle or skops instead."
    )


class Reader:
    """Raises some built-in exception on anything that `Writer` would not have written."""

    def __init__(self, arrays: list[np.ndarray]) -> None:
        self.arrays = dict(enumerate(arrays))

    def estimator(self, entry: dict[str, Any]) -> Estimator:
        require(entry["kind"] in KINDS, "model kind")
        parameters = {name: self._tagged(value) for name, value in entry["parameters"].items()}
        model = getattr(artgrove, entry["kind"])(**parameters)
        model._check_parameters()
        if entry["state"] is not None:
            model.state_ = self._typed(entry["state"], _state_type(type(model)))
            model.state_.check()
        return model

    def _typed(self, value: Any, hint: Any) -> Any:
        match _shape_of(hint):
            case "labels", _:
                return _labels(value["values"], np.dtype(value["dtype"]))
            case "array", dtype:
                array = self.arrays.pop(value)  # so that no two members share memory
                require(array.dtype == dtype, "array type")
                return np.require(array, requirements=["C", "A", "W"])
            case "optional", inner:
                return None if value is None else self._typed(value, inner)
            case "either", options:
                return self._typed(value[1], options[value[0]])
            case ("tuple" | "list") as container, inner:
                require(isinstance(value, list), "list")
                items = [self._typed(item, inner) for item in value]
                return items if container == "list" else tuple(items)
            case "choice", choices:
                require(value in choices, "choice")
                return value
            case "plain", kind:
                require(type(value) is kind and (kind is not int or abs(value) < 2**63), "value")
                return value
            case "tagged", kind:
                value = self._tagged(value)
                require(kind is Any or isinstance(value, kind), "inner model")
                return value
        return hint(**{name: self._typed(value[name], of) for name, of in _members(hint).items()})

    def _tagged(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        match tag:
            case "estimator":
                return self.estimator(content)
            case "generator":
                generator, state = np.random.RandomState(), self._tagged(content)
                require(0 <= state[2] <= len(state[1]), "generator")
                generator.set_state(state)
                return generator
            case "dict":
                return {self._tagged(key): self._tagged(item) for key, item in content}
            case "array":
                return np.array(self._tagged(content))
        return {"list": list, "tuple": tuple, "set": set}[tag](map(self._tagged, content))


def _labels(values: list[Any], dtype: np.dtype) -> np.ndarray:
    require(dtype.kind in "OUiubf" and dtype.itemsize < 2**20, "label type")
    require(all(isinstance(value, str | int | float) for value in values), "labels")
    require(len(values) > 0 and values == sorted(set(values)), "labels")
    return np.array(values, dtype)
