"""Estimators to plain data and back: dicts that name their kind, lists, scalars and arrays."""

from collections.abc import Mapping
from functools import partial
from math import isfinite
from typing import Any

import numpy as np

import artgrove
from artgrove.core.bases import BaseEstimator
from artgrove.core.estimator import Estimator
from artgrove.kernels.checks import require
from artgrove.store.parts import ATTRIBUTES, ESTIMATOR, LABELS, PARTS, STATES, Maybe

_SCALARS = (bool, int, float, str)
_COLLECTIONS: dict[str, Any] = {
    "list": list,
    "tuple": tuple,
    "set": set,
    "dict": dict,
    "values": np.array,
}


def to_data(model: Any) -> dict[str, Any]:
    kind, state = type(model).__name__, getattr(model, "state_", None)
    if kind not in STATES or type(model) is not getattr(artgrove, kind):
        raise _foreign(model)
    parameters = {name: _tagged(value) for name, value in model.get_params(False).items()}
    own = (
        _write(state, one) for one in STATES[kind] if isinstance(state, PARTS[one].owner_class())
    )
    return {"kind": kind, "parameters": parameters, "state": next(own, None)}


def add_pending_rows(data: dict[str, Any], state: Any) -> None:
    """A grove's latest single rows count for novelty, in a file that will not hold them too."""
    if learner := data["state"].get("learner"):
        learner["reference_rows"] = _write(state.reference_rows, "reference_rows")


def _write(value: Any, form: Any) -> Any:
    if value is None:
        return None
    if isinstance(form, Maybe):
        return _write(value, form.type)
    if isinstance(form, list | tuple):
        return list(value) if form[0] is str else [_write(item, form[0]) for item in value]
    if isinstance(form, set):
        return value
    if form in _SCALARS:
        return form(value)
    if isinstance(form, type):
        return np.asarray(value, form, order="C")
    if form == LABELS:
        return {"kind": LABELS, "dtype": value.dtype.str, "values": value.tolist()}
    if form == ESTIMATOR:
        return to_data(value)
    field = value.to_named().get if hasattr(value, "to_named") else partial(getattr, value)
    fields = (PARTS[form].predictor | PARTS[form].training).items()
    return {"kind": form} | {n: _write(field(ATTRIBUTES.get((form, n), n)), of) for n, of in fields}


def _tagged(value: Any) -> Any:
    """A parameter, which has no fixed type."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not isfinite(value):
        return {"kind": "float", "text": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, BaseEstimator):
        return to_data(value)
    items: list[Any]
    if isinstance(value, np.random.RandomState):
        kind, items = "generator", list(value.get_state())
    elif isinstance(value, Mapping):
        kind, items = "dict", list(value.items())
    elif isinstance(value, list | tuple):
        kind, items = "list" if isinstance(value, list) else "tuple", list(value)
    elif isinstance(value, set | frozenset):
        kind, items = "set", sorted(value, key=str)
    elif hasattr(value, "__array__"):
        kind, items = "values", np.asarray(value).tolist()
    else:
        raise _foreign(value)
    return {"kind": kind, "items": list(map(_tagged, items))}


def _foreign(value: Any) -> TypeError:
    return TypeError(
        f"A model file holds only artgrove's own estimators and plain values, not a "
        f"{type(value).__name__}. Save this model with pickle or skops instead."
    )


def from_data(data: dict[str, Any], trainable: bool) -> Estimator:
    """Raises some built-in exception on anything that `to_data` would not have written."""
    kinds, state = STATES[data["kind"]], data["state"]
    parameters = {name: _untagged(value, trainable) for name, value in data["parameters"].items()}
    model = getattr(artgrove, data["kind"])(**parameters)
    model._check_parameters()
    if state is not None:
        require(state["kind"] in kinds, "state")
        model.state_ = _read(state, state["kind"], trainable)
        model.state_.trainable = trainable
        model.state_.check_common()
        model.state_.check()
        if trainable:
            model.state_.check_training()
    return model


def _read(value: Any, form: Any, trainable: bool) -> Any:
    if isinstance(form, Maybe):
        return None if value is None else _read(value, form.type, trainable)
    if isinstance(form, list | tuple):
        require(isinstance(value, list), "list")
        return type(form)(_read(item, form[0], trainable) for item in value)
    if isinstance(form, set):
        require(value in form, "choice")
        return value
    if form in _SCALARS:
        require(type(value) is form and (form is not int or abs(value) < 2**63), "value")
        require(form is not float or isfinite(value), "value")
        return value
    if isinstance(form, type):
        require(value.dtype == form, "array type")
        return np.require(value, requirements=["C", "A", "W"])
    if form == ESTIMATOR:
        return from_data(value, trainable)
    require(value["kind"] == form, "part")
    if form == LABELS:
        return _labels(value["values"], np.dtype(value["dtype"]))
    (_, predictor, training), owner = PARTS[form], PARTS[form].owner_class()
    fields = dict.fromkeys(training)
    for name, of in (predictor | training if trainable else predictor).items():
        fields[ATTRIBUTES.get((form, name), name)] = _read(value[name], of, trainable)
    return getattr(owner, "from_named", owner)(**fields)


def _untagged(value: Any, trainable: bool) -> Any:
    if not isinstance(value, dict):
        return value
    if value["kind"] in STATES:
        return from_data(value, trainable)
    if value["kind"] == "float":
        return float(value["text"])
    items = tuple(_untagged(item, trainable) for item in value["items"])
    if value["kind"] != "generator":
        return _COLLECTIONS[value["kind"]](items)
    require(0 <= items[2] <= len(items[1]), "generator")
    generator = np.random.RandomState()
    generator.set_state(items)
    return generator


def _labels(values: list[Any], dtype: np.dtype) -> np.ndarray:
    require(dtype.kind in "OUiubf" and dtype.itemsize < 2**20, "label type")
    require(all(isinstance(value, str | int | float) for value in values), "labels")
    require(len(values) > 0 and values == sorted(set(values)), "labels")
    return np.array(values, dtype)


def split_sections(data: Any) -> tuple[Any, Any]:
    """What answers depend on, and what only `partial_fit` needs: None if there is no such thing."""
    if isinstance(data, list) and data and isinstance(data[0], dict):
        predictors, trainings = zip(*map(split_sections, data), strict=True)
        return list(predictors), list(trainings) if any(trainings) else None
    if not isinstance(data, dict) or "kind" not in data:
        return data, None
    own = PARTS[data["kind"]].training if data["kind"] in PARTS else {}
    pairs = {name: split_sections(value) for name, value in data.items() if name not in own}
    training = {name: data[name] for name in own}
    training |= {name: pair[1] for name, pair in pairs.items() if pair[1]}
    predictor = {name: pair[0] for name, pair in pairs.items()}
    return predictor, {"kind": data["kind"]} | training if training else None


def merge_sections(predictor: Any, training: Any) -> Any:
    if isinstance(predictor, dict) and isinstance(training, dict):
        return training | {
            name: merge_sections(own, training.get(name)) for name, own in predictor.items()
        }
    if isinstance(predictor, list) and isinstance(training, list):
        return [merge_sections(*pair) for pair in zip(predictor, training, strict=True)]
    return predictor
