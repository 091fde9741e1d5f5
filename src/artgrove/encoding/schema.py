"""What a model knows of its columns, and any table read as one matrix of doubles.

The matrix has a column for each of the user's: numbers as they are, booleans as 0 and 1, dates in
seconds and levels as their codes. A missing cell is NaN, and a level never learned is UNSEEN.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from artgrove.encoding import cells as source
from artgrove.encoding.cells import Cells, Kind
from artgrove.encoding.features import HASH_BITS, OWN_LEVELS, first_beyond
from artgrove.encoding.record import Record
from artgrove.kernels.arrays import Doubles

UNSEEN = -1.0
MAX_COLUMNS = 100_000
_LARGEST = 1e300  # beyond this, differences overflow
_PARSERS = {
    "number": float,
    "boolean": lambda text: {"false": 0.0, "true": 1.0, "0": 0.0, "1": 1.0}[text.lower()],
    "date": lambda text: source.as_number(datetime.fromisoformat(text)),
}


@dataclass(frozen=True)
class Column(Record):
    name: str
    kind: Kind = "empty"  # until a cell that is not missing arrives
    levels: tuple[str, ...] = ()  # by arrival, and within a batch the commonest first

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def extend(self, cells: Cells) -> "Column":
        """The column after learning its kind and any new levels."""
        if self.kind not in ("empty", "category") or np.isnan(cells.values).all():
            return self
        if self.kind == "empty" and cells.kind != "category":
            return replace(self, kind=cells.kind)
        cells = source.as_levels(cells)
        if all(level in self._codes for level in cells.levels):
            return self
        present = cells.values[~np.isnan(cells.values)].astype(np.int64)
        counts = np.bincount(present, minlength=len(cells.levels)).tolist()
        new = sorted(
            (-count, level)
            for level, count in zip(cells.levels, counts, strict=True)
            if count and level not in self._codes
        )
        levels = self.levels + tuple(level for _, level in new)
        return Column(self.name, "category", levels) if new else self

    def read(self, cells: Cells) -> Doubles:
        if self.kind == "empty":
            return np.full(len(cells.values), np.nan)
        if self.kind == "category":
            cells = source.as_levels(cells)
            values = [self._codes.get(level, UNSEEN) for level in cells.levels]
        elif cells.kind == "category":
            values = [self._parse(level) for level in cells.levels]
        elif (cells.kind == "date") == (self.kind == "date") or np.isnan(cells.values).all():
            return cells.values
        else:
            raise ValueError(f"Column {self.name!r} held {self.kind}s, but now has {cells.kind}s.")
        places = np.fmin(cells.values, len(values)).astype(np.intp)  # NaN takes the last place
        return np.array([*values, np.nan])[places]

    def _parse(self, text: str) -> float:
        try:
            return _PARSERS[self.kind](text)
        except (ValueError, KeyError):
            raise ValueError(
                f"Column {self.name!r} held {self.kind}s, but now has the text {text!r}."
            ) from None


@dataclass(frozen=True)
class Schema(Record):
    columns: tuple[Column, ...]
    named: bool  # frames are then matched by column name, not by position

    @classmethod
    def learn(cls, X: Any) -> tuple["Schema", Doubles]:
        table = source.as_table(X)
        names, width = source.names_of(table), table.shape[1]
        if width == 0:
            raise ValueError(
                f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required."
            )
        if width > MAX_COLUMNS:
            raise ValueError(f"X has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
        named, names = names is not None, names or [f"x{place}" for place in range(width)]
        matrix = source.plain_numbers(table)
        if matrix is None or len(matrix) == 0 or np.isnan(matrix[0].max()):
            return cls(tuple(map(Column, names)), named).extend(table)
        schema = cls(tuple(Column(name, "number") for name in names), named)
        return schema, schema._finite(matrix)

    def extend(self, X: Any, owner: str = "the model") -> tuple["Schema", Doubles]:
        """The matrix, and the schema with any new levels: the same object if there are none."""
        table = self._aligned(X, owner)
        if len(table) == 0:
            raise ValueError(f"X has 0 rows (shape={table.shape}), so there is nothing to learn.")
        if self._numeric and (matrix := source.plain_numbers(table)) is not None:
            return self, self._finite(matrix)
        parts = source.columns_of(table, self.names)
        columns = tuple(map(Column.extend, self.columns, parts))
        same = all(new is old for new, old in zip(columns, self.columns, strict=True))
        schema = self if same else Schema(columns, self.named)
        return schema, schema._joined(parts)

    def read(self, X: Any, owner: str = "the model") -> Doubles:
        """The matrix. It may be X itself, so never write to it."""
        table = self._aligned(X, owner)
        if self._numeric and (matrix := source.plain_numbers(table)) is not None:
            return self._finite(matrix)
        return self._joined(source.columns_of(table, self.names))

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def feature_count(self) -> int:
        """The features that the columns give, apart from those that mark missing cells."""
        return sum(
            min(len(column.levels), OWN_LEVELS) + HASH_BITS * (len(column.levels) > OWN_LEVELS)
            if column.kind == "category"
            else column.kind != "empty"
            for column in self.columns
        )

    def locate(self, names: Sequence[str]) -> list[int]:
        """Where each column stands among `names`. Letter case counts only where it has to."""
        exact = {name: place for place, name in enumerate(names)}
        loose: dict[str, list[int]] = {}
        for name in exact.keys() - set(self.names):
            loose.setdefault(folded(name), []).append(exact[name])
        places, absent = [], []
        for name in self.names:
            matches = [exact[name]] if name in exact else loose.pop(folded(name), [])
            places += matches
            absent += [repr(name)] * (len(matches) != 1)
        if absent:
            more = f" and {len(absent) - 10} more" if len(absent) > 10 else ""
            raise ValueError(
                f"The table lacks columns that the model needs: {', '.join(absent[:10])}{more}."
            )
        return places

    @cached_property
    def _numeric(self) -> bool:
        return all(column.kind in ("number", "boolean") for column in self.columns)

    def _aligned(self, X: Any, owner: str) -> Any:
        table = source.as_table(X)
        if self.named and (names := source.names_of(table)) and names != self.names:
            return source.select(table, self.locate(names))
        if table.shape[1] != len(self.columns):
            raise ValueError(
                f"X has {table.shape[1]} features, but {owner} is expecting "
                f"{len(self.columns)} features as input."
            )
        return table

    def _joined(self, parts: list[Cells]) -> Doubles:
        by_column = np.array(list(map(Column.read, self.columns, parts)))
        return self._finite(np.ascontiguousarray(by_column.T))

    def _finite(self, matrix: Doubles) -> Doubles:
        if (place := first_beyond(matrix, _LARGEST)) >= 0:
            row, column = divmod(place, matrix.shape[1])
            problem = describe_extreme(matrix[row, column])
            raise ValueError(f"Column {self.names[column]!r} has {problem} in row {row + 1}.")
        return matrix


def describe_extreme(value: float) -> str:
    if np.isnan(value):
        return "a missing value (None or NaN)"
    return "an infinite value" if np.isinf(value) else f"a value too large ({value})"


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
