"""The names of a table's columns, and where a model's own columns stand among them."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from artgrove.encoding.tables import is_from


def names_of(table: Any) -> tuple[list[str] | None, bool]:
    """A frame's column names, and whether they stand for integers, as x2 does for 2."""
    if isinstance(table, np.ndarray):
        return None, False
    if is_from("polars", "DataFrame", table):
        return table.columns, False
    labels = table.columns.tolist()
    if all(isinstance(label, Integral) for label in labels):
        unique = table.columns.is_unique  # as after concat: only positions are left to go by
        return [f"x{label}" for label in labels] if unique else None, unique
    names = list(map(str, labels))
    check_distinct(names)
    return names, False


def default_names(count: int) -> list[str]:
    return [f"x{place}" for place in range(count)]


def check_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"Column {Counter(names).most_common(1)[0][0]!r} appears more than once.")


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def locate(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each wanted column stands among `names`. Letter case counts only where it has to."""
    exact = {name: place for place, name in enumerate(names)}
    loose: dict[str, list[int]] = {}
    for name in exact.keys() - set(wanted):
        loose.setdefault(folded(name), []).append(exact[name])
    places, absent = [], []
    for name in wanted:
        matches = [exact[name]] if name in exact else loose.pop(folded(name), [])
        places += matches
        absent += [repr(name)] * (len(matches) != 1)
    if absent:
        more = f" and {len(absent) - 10} more" if len(absent) > 10 else ""
        raise ValueError(
            f"The table lacks columns that the model needs: {', '.join(absent[:10])}{more}."
        )
    return places


def column_places(table: Any, wanted: list[str], named: bool, numbered: bool) -> list[int] | None:
    """Where a model's columns stand in a table, or None if they are to be taken by position.

    The model was fitted on columns that were `named`, `numbered` with integers, or neither.
    """
    names, integers = names_of(table)
    if names is None or names == wanted:
        return None
    if named and not integers:
        return locate(wanted, names)
    # Arrow, polars and files turn the label 2 into "2".
    as_text = [name[1:] for name in names] if named else [f"x{name}" for name in names]
    if integers and not named:
        found = [names] if numbered else []
    else:
        found = [names, as_text] if named or numbered else [names]
    for spelled in found:
        if set(wanted) <= set(spelled):
            return locate(wanted, spelled)
    if not integers or len(names) != len(wanted) or names == default_names(len(names)):
        return None
    if numbered:
        return locate(wanted, names)  # which says what is lacking
    if not table.columns.is_monotonic_increasing:
        raise ValueError(
            "X has integers for column names, and they are out of order, but the model was not "
            "fitted on these names. Put the columns in the model's order, and pass X.to_numpy()."
        )
    return None


def text_places(text: Collection[str | int], names: list[str]) -> set[int]:
    """The places of the columns that `text_features` gives by name or place."""
    places = {key: place for place, name in enumerate(names) for key in (name, place)}
    for column in text:
        if (
            not isinstance(column, str | Integral)
            or isinstance(column, bool)
            or column not in places
        ):
            raise ValueError(f"text_features names {column!r}, which is no column of X.")
    return {places[column] for column in text}
