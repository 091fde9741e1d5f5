"""One column of a table, as numbers or as levels, whatever library it came from."""

import sys
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import numpy as np

from artgrove.kernels.arrays import Doubles, Longs

Kind = Literal["number", "boolean", "date", "category", "text", "vector", "empty"]
EXACT_INTEGERS = 2.0**53 - 1  # beyond this, two integers can be the same double


class Cells(NamedTuple):
    """One column. Dates are seconds since 1970 in UTC, and missing cells are NaN."""

    kind: Kind
    values: Doubles  # for a category, places in `levels`
    levels: Sequence[str] = ()
    elements: np.ndarray | None = None  # of vectors, a row for each. Their `values` are 0 or NaN
    strings: bool = False  # the levels are plain strings, which may spell numbers or dates
    originals: Callable[[], np.ndarray] | None = None  # the cells, if they were not doubles
    resolution: float = np.inf  # the least by which two of the `originals` can differ


class RowError(ValueError):
    """Its arguments are the text before a row's number, the row's place, and the text after."""

    def __str__(self) -> str:
        before, row, after = self.args
        return f"{before} in row {row + 1}{after}"


def factorize(items: list[Any]) -> tuple[Longs, list[Any]]:
    """Each item's place among the distinct items, and those in order of appearance."""
    places = {item: place for place, item in enumerate(dict.fromkeys(items))}
    return np.fromiter(map(places.__getitem__, items), np.int64, len(items)), list(places)


def is_missing(item: Any) -> bool:
    if item is None or item is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    return bool(item != item)


def level_text(item: Any) -> str:
    """A level's one spelling, so that 3, 3.0 and "3" are the same level in any kind of table."""
    if isinstance(item, bool | np.bool_):
        return "true" if item else "false"
    if isinstance(item, float | np.floating | Decimal) and float(item).is_integer():
        return str(int(item) if int(item) == item else item)
    if isinstance(item, bytes):
        return repr(bytes(item))[2:-1]
    return unicodedata.normalize("NFC", str(item))


def from_levels(codes: np.ndarray, distinct: list[Any], strings: bool = False) -> Cells:
    """Codes of −1 are missing cells."""
    places: dict[str, int] = {}
    types = set(map(type, distinct))
    if types == {int}:  # codes come in thousands, and need no tidying
        texts: list[Any] = list(map(str, distinct))
    elif types == {str} and all(map(str.isascii, distinct)):
        texts = distinct
    else:
        texts = [None if is_missing(item) else level_text(item) for item in distinct]
    merged = [np.nan if text is None else places.setdefault(text, len(places)) for text in texts]
    return Cells("category", np.array([*merged, np.nan])[codes], list(places), strings=strings)


def level_places(cells: Cells) -> np.ndarray:
    """Each cell's place among the levels. A missing cell takes the place after the last."""
    return np.fmin(cells.values, len(cells.levels)).astype(np.intp)


def level_counts(cells: Cells) -> list[int]:
    return np.bincount(level_places(cells), minlength=len(cells.levels) + 1)[:-1].tolist()


def as_levels(cells: Cells) -> Cells:
    """Numbers, booleans or dates read as the levels of a category."""
    if cells.kind == "category":
        return cells
    if cells.originals and (cells.resolution != 1 or _may_be_rounded(cells)):
        items = cells.originals()
        if items.dtype.kind in "Mm":  # in finer units, `tolist` gives integers
            items = items.astype(f"{items.dtype.kind}8[us]")
        return from_levels(*factorize(items.tolist()))
    distinct, codes = np.unique(cells.values, return_inverse=True)
    numbers = distinct.tolist()
    if cells.kind == "boolean":
        numbers = [None if is_missing(item) else bool(item) for item in numbers]
    return from_levels(codes, numbers)


def _may_be_rounded(cells: Cells) -> bool:
    return bool(np.spacing(largest_size(cells.values)) > cells.resolution)


def largest_size(values: Doubles) -> Any:
    """Along the last axis, the greatest absolute value that is not NaN."""
    least, greatest = (end.reduce(values, axis=-1, initial=0) for end in (np.fmin, np.fmax))
    return np.maximum(-least, greatest)


def check_precision(cells: Cells, subject: str) -> None:
    """Raise ValueError if two different cells have become the same double."""
    if not (cells.originals and len(cells.values) > 1 and _may_be_rounded(cells)):
        return
    ordered = np.sort(cells.values)
    if not len(ties := np.flatnonzero(ordered[1:] == ordered[:-1])):
        return
    order, items = cells.values.argsort(), cells.originals()
    first, second = items[order[ties]], items[order[ties + 1]]
    for pair in zip(first[differ := first != second], second[differ], strict=True):
        # A date beside its midnight, or 0.1 beside Decimal("0.1"), is one value written twice.
        if len({(type(one), getattr(one, "tzinfo", None) is None) for one in pair}) == 1:
            raise ValueError(
                f"{subject} has values that a 64-bit float cannot tell apart: {pair[0]} and "
                f"{pair[1]}. Subtract a common start, or round them. Codes need a categorical type."
            )


def describe_extreme(value: float) -> str:
    if np.isnan(value):
        return "a missing value (None or NaN)"
    return "an infinite value" if np.isinf(value) else f"a value too large ({value})"
