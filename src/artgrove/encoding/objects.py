"""Columns whose cells are Python objects, and NumPy's arrays."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from artgrove.encoding.cells import Cells, Kind, factorize, from_levels, is_missing
from artgrove.encoding.patterns import spells_number
from artgrove.encoding.tables import is_from

_MICROSECOND = np.timedelta64(1, "us")
_FINE_UNITS = ("ns", "ps", "fs", "as")


class Level(str):
    """A string that is a level, whatever it spells."""


def refuse(name: str, what: Any, advice: str) -> NoReturn:
    raise ValueError(f"Column {name!r} holds {what}, which cannot be read. {advice}")


def from_array(array: np.ndarray, name: str) -> Cells:
    match array.dtype.kind:
        case "f" if array.itemsize > 8:
            return Cells("number", array.astype(np.float64), originals=array.view, resolution=0)
        case "f":
            return Cells("number", array.astype(np.float64))
        case "i" | "u":
            return Cells("number", array.astype(np.float64), originals=array.view, resolution=1)
        case "b":
            return Cells("boolean", array.astype(np.float64))
        case "M" | "m":
            if array.dtype.kind == "m" and np.datetime_data(array.dtype)[0] in "YM":
                refuse(name, "months or years of no fixed length", "Pass them as numbers.")
            kind: Kind = "date" if array.dtype.kind == "M" else "number"
            values, resolution = _seconds(array)
            return Cells(kind, values, originals=array.view, resolution=resolution)
        case "c":
            raise ValueError(f"Complex data not supported: column {name!r} holds complex numbers.")
        case "V":
            refuse_records(name)
    return from_list(array.tolist(), name)


def refuse_records(name: str) -> NoReturn:
    refuse(name, "records", "Give each field a column of its own.")


def _seconds(times: Any) -> tuple[Any, float]:
    """Of NumPy's dates or durations, with the finest step that is in use."""
    whole = times.astype(f"{times.dtype.kind}8[us]")
    seconds = whole.view("m8[us]") / _MICROSECOND / 1e6
    if np.datetime_data(times.dtype)[0] in _FINE_UNITS and (times > whole).any():
        return seconds + (times - whole) / _MICROSECOND / 1e6, 0.0
    return seconds, 1e-6


def from_list(items: list[Any], name: str) -> Cells:
    try:
        codes, distinct = factorize(items)
    except TypeError:
        codes, distinct = factorize(list(map(_hashable, items)))
        present = (item for item in items if isinstance(item, np.ndarray) or not is_missing(item))
        if all(isinstance(item, Mapping) for item in present):
            refuse_records(name)
    return from_objects(codes, distinct, name)


def _hashable(item: Any) -> Any:
    if isinstance(item, bytearray):
        return bytes(item)
    if isinstance(item, np.ndarray):
        return _hashable(item.tolist())
    if isinstance(item, set | frozenset):  # whose own order differs from run to run
        return Level("{" + ", ".join(sorted(map(repr, item))) + "}")
    try:
        hash(item)
    except TypeError:
        return Level(item)
    return item


def from_objects(codes: np.ndarray, distinct: list[Any], name: str) -> Cells:
    """Cells are numbers, booleans or dates only if all of them are. Codes of −1 are missing."""
    if set(map(type, distinct)) == {str}:
        return from_levels(codes, distinct, strings=True)
    examples = {type(item): item for item in distinct if not is_missing(item)}
    kinds = {_kind_of(item, name) for item in examples.values()}
    if kinds == {"boolean", "number"}:
        kinds = {"number"}
    if "category" in kinds:
        if frozenset in examples:
            distinct = list(map(_hashable, distinct))
        if str in examples and any(issubclass(one, float) for one in examples):
            _check_words(distinct, name)
        strings = Level not in examples and any(issubclass(one, str | bytes) for one in examples)
        return from_levels(codes, distinct, strings)
    if len(kinds) > 1:
        refuse(name, "dates mixed with numbers", "Make the odd cells missing.")
    numbers = [np.nan if is_missing(item) else as_number(item) for item in distinct]
    values = np.array([*numbers, np.nan])[codes]
    resolution = min(map(_resolution, examples.values()), default=np.inf)
    originals = partial(_originals, codes, distinct) if resolution < np.inf else None
    kind = kinds.pop() if kinds else "empty"
    return Cells(kind, values, originals=originals, resolution=resolution)


def _check_words(distinct: list[Any], name: str) -> None:
    words = (item for item in distinct if type(item) is str and not spells_number(item))
    if any(isinstance(item, float) and item % 1 > 0 for item in distinct):
        for word in words:
            raise ValueError(f"Column {name!r} mixes numbers with text such as {word!r}.")


def _originals(codes: np.ndarray, distinct: list[Any]) -> np.ndarray:
    return np.fromiter([*distinct, None], object)[codes]


def _kind_of(item: Any, name: str) -> Kind:
    if isinstance(item, bool | np.bool_):
        return "boolean"
    if isinstance(item, date | np.datetime64) or is_from("pandas", "Period", item):
        return "date"
    if isinstance(item, np.timedelta64 | complex | np.complexfloating):  # some are refused
        return from_array(np.array([item]), name).kind
    if isinstance(item, Real | Decimal | timedelta | time):
        return "number"
    if is_from("pyarrow", "MonthDayNano", item) or is_from("pandas", "DateOffset", item):
        refuse(name, "calendar intervals of no fixed length", "Pass them as durations.")
    own: Any = type(item)
    if own.__str__ is object.__str__ and own.__repr__ is object.__repr__:  # only an address
        refuse(name, f"objects of type {own.__name__}", "Pass numbers or text.")
    return "category"


def _resolution(item: Any) -> float:
    if isinstance(item, float | np.float32 | bool | np.bool_):
        return np.inf
    if isinstance(item, Integral) and not isinstance(item, np.timedelta64):
        return 1
    return 1e-6 if type(item) in (date, datetime, time, timedelta) else 0


def as_number(item: Any) -> float:
    """Dates, durations and times of day are in seconds. A period stands at its start."""
    if type(item) is float:
        return item
    if is_from("pandas", "Period", item):
        item = item.start_time
    if getattr(item, "nanosecond", 0) or getattr(item, "nanoseconds", 0):  # as pandas has them
        item = item.to_numpy()
    if is_from("pandas", "Timestamp", item):  # whose own methods are slow
        item = item.to_pydatetime()
    if isinstance(item, datetime):
        return (item if item.tzinfo else item.replace(tzinfo=UTC)).timestamp()
    if isinstance(item, date):
        return (item - date(1970, 1, 1)).total_seconds()
    if isinstance(item, np.datetime64 | np.timedelta64):
        return float(_seconds(np.array([item]))[0][0])
    if isinstance(item, time):
        return as_number(datetime.combine(date(1970, 1, 1), item, UTC))
    if isinstance(item, timedelta):
        return item / timedelta(seconds=1)
    try:
        return float(item)
    except OverflowError:
        return np.inf
