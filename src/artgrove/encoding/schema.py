"""What a model knows of its columns, and any table read as one matrix of doubles.

The matrix has first a column for each of the user's: numbers as they are, booleans as 0 and 1,
dates in seconds, levels as their codes, free text as its count of words and a vector as 0. A
missing cell is NaN, and a level never learned is UNSEEN. Derived columns follow, then word slots.

Both are added to when a later batch first shows what a column holds. A column keeps its place
for ever, but word slots then move: `Schema.converted` brings earlier rows up to date.
"""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from artgrove.encoding import cells as source
from artgrove.encoding.cells import Cells
from artgrove.encoding.column import UNSEEN as UNSEEN
from artgrove.encoding.column import Column as Column
from artgrove.encoding.column import DerivedColumn
from artgrove.encoding.dates import CYCLES
from artgrove.encoding.derivation import Derivation
from artgrove.encoding.features import HASH_BITS, OWN_LEVELS, first_beyond
from artgrove.encoding.record import Record
from artgrove.encoding.vectors import as_vectors, may_hold_vectors
from artgrove.encoding.words import MOST_SLOTS, is_text
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require

MAX_COLUMNS = 100_000
LARGEST = 1e300  # beyond this, differences overflow


@dataclass(frozen=True)
class Schema(Record):
    inputs: tuple[Column, ...]  # the user's columns
    named: bool  # frames are then matched by column name, not by position
    derivations: tuple[Derivation, ...] | None = None  # by arrival. None if it never derives

    @classmethod
    def learn(
        cls, X: Any, derive: bool = False, text: Collection[str | int] = ()
    ) -> tuple["Schema", Doubles]:
        """With `derive`, `text` has the names or places of columns that are free text for sure."""
        table = source.as_table(X)
        names, width = source.names_of(table), table.shape[1]
        if width == 0:
            raise ValueError(
                f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required."
            )
        _check_count(width)
        named, names = names is not None, names or [f"x{place}" for place in range(width)]
        texts = _text_places(text, names) if derive and len(text) else set()
        matrix, derivations = source.plain_numbers(table), () if derive else None
        if texts or matrix is None or len(matrix) == 0 or np.isnan(matrix[0].max()):
            inputs = (
                Column(one, "text" if at in texts else "empty") for at, one in enumerate(names)
            )
            return cls(tuple(inputs), named, derivations).extend(table)
        schema = cls(tuple(Column(name, "number") for name in names), named, derivations)
        return schema, schema._finite(matrix)

    def extend(self, X: Any, owner: str = "the model") -> tuple["Schema", Doubles]:
        """The matrix, and the schema after these rows: the same object if they add nothing."""
        table = self._aligned(X, owner)
        if len(table) == 0:
            raise ValueError(f"X has 0 rows (shape={table.shape}), so there is nothing to learn.")
        if self.numeric and (matrix := source.plain_numbers(table)) is not None:
            return self, self._finite(matrix)
        parts, inputs, derivations = self._cells(table), self.inputs, self.derivations
        if derivations is not None and self._undecided:
            inputs = self._with_text(table, parts)
        inputs = tuple(map(Column.extend, inputs, parts))
        if derivations is not None:
            derivations = self._derived(table, parts, inputs)
        same = inputs == self.inputs and derivations == self.derivations
        schema = self if same else Schema(inputs, self.named, derivations)
        return schema, schema._joined(parts)

    def read(self, X: Any, owner: str = "the model") -> Doubles:
        """The matrix. It may be X itself, so never write to it."""
        table = self._aligned(X, owner)
        if self.numeric and (matrix := source.plain_numbers(table)) is not None:
            return self._finite(matrix)
        return self._joined(self._cells(table))

    def texts(self, X: Any) -> dict[int, list[str]]:
        """The cells of each column of free text, of which the matrix keeps only hashes."""
        places, found = [at for at in self.words if self.inputs[at].kind == "text"], {}
        parts = self._cells(self._aligned(X, "the model")) if places else []
        for at in places:
            cells = source.as_levels(parts[at])
            levels = [*cells.levels, ""]
            found[at] = [levels[level] for level in source.level_places(cells)]
        return found

    def converted(self, matrix: Doubles, earlier: "Schema") -> Doubles:
        """Rows that were learned under an earlier schema, as this one would have read them."""
        if self.width == earlier.width:
            return matrix
        wider, kept = np.full((len(matrix), self.width), np.nan), len(earlier.columns)
        wider[:, :kept] = matrix[:, :kept]
        for derivation, place in self._places:
            at, column = derivation.source, self.inputs[derivation.source]
            if at in earlier.words:
                wider[:, place] = matrix[:, earlier.words[at]]
            elif derivation.kind == "words":
                cells = Cells("category", matrix[:, at], earlier.inputs[at].levels)
                derivation.fill(wider, place, cells, column)
        return wider

    @cached_property
    def names(self) -> list[str]:
        """Of the user's columns."""
        return [column.name for column in self.inputs]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The user's columns, then the derived ones."""
        derived = (column for one in self.derivations or () for column in one.columns(self.inputs))
        return (*self.inputs, *derived)

    @cached_property
    def words(self) -> dict[int, slice]:
        """The word slots of each of the user's columns that has any."""
        return {one.source: place for one, place in self._places if one.kind == "words"}

    @cached_property
    def vector_sizes(self) -> dict[int, int]:
        """The elements of each of the user's columns that holds vectors."""
        return {one.source: one.size for one, _ in self._places if one.kind == "vector"}

    @cached_property
    def width(self) -> int:
        """Of the matrix."""
        return max((place.stop for _, place in self._places), default=len(self.inputs))

    @cached_property
    def matrix_sources(self) -> Longs:
        """For each column of the matrix, word slots too, the place of its user column."""
        sources = np.arange(self.width)
        for derivation, place in self._places:
            sources[place] = derivation.source
        return sources

    @property
    def sources(self) -> Longs:
        """For each of `columns`, the place of its user column."""
        return self.matrix_sources[: len(self.columns)]

    @cached_property
    def dates(self) -> tuple[int, ...]:
        """The places of the user's date columns."""
        return tuple(at for at, column in enumerate(self.inputs) if column.kind == "date")

    @cached_property
    def date_parts(self) -> tuple[int, ...]:
        """The places of hours, weekdays, months and days of the year."""
        columns = enumerate(self.columns)
        return tuple(
            at for at, one in columns if isinstance(one, DerivedColumn) and one.part in CYCLES
        )

    @cached_property
    def level_sizes(self) -> Longs:
        """The count of levels of each of the user's columns."""
        return np.array([len(column.levels) for column in self.inputs])

    @cached_property
    def feature_count(self) -> int:
        """The features that the columns give, apart from those that mark missing cells."""
        return sum(
            min(len(column.levels), OWN_LEVELS) + HASH_BITS * (len(column.levels) > OWN_LEVELS)
            if column.kind == "category"
            else column.kind not in ("empty", "vector")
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

    def check(self) -> None:
        """Raise ValueError unless the derivations, which came from a file, fit the columns."""
        sources = [derivation.source for derivation in self.derivations or ()]
        for derivation in self.derivations or ():
            derivation.check(self.inputs, MAX_COLUMNS)
        needed = {at for at, one in enumerate(self.inputs) if one.kind in ("text", "vector")}
        require(len(set(sources)) == len(sources) and needed <= set(sources), "derived columns")
        require(self.width <= (1 + MOST_SLOTS) * MAX_COLUMNS, "derived columns")

    @cached_property
    def numeric(self) -> bool:
        return all(column.kind in ("number", "boolean") for column in self.inputs)

    @cached_property
    def _undecided(self) -> list[int]:
        """The columns that may yet turn out to be text or vectors."""
        empty = [at for at, column in enumerate(self.inputs) if column.kind == "empty"]
        return [] if self.derivations is None else empty

    @cached_property
    def _places(self) -> list[tuple[Derivation, slice]]:
        """Where each derivation writes in the matrix, if it writes at all."""
        places, start = [], len(self.inputs)
        for one in sorted(self.derivations or (), key=lambda one: one.kind == "words"):
            if count := one.size if one.kind == "words" else one.count:
                places.append((one, slice(start, start + count)))
                start += count
        return places

    def _aligned(self, X: Any, owner: str) -> Any:
        table = source.as_table(X)
        if self.named and (names := source.names_of(table)) and names != self.names:
            return source.select(table, self.locate(names))
        if table.shape[1] != len(self.inputs):
            raise ValueError(
                f"X has {table.shape[1]} features, but {owner} is expecting "
                f"{len(self.inputs)} features as input."
            )
        return table

    def _cells(self, table: Any) -> list[Cells]:
        if not (self._places or self._undecided):
            return source.columns_of(table, self.names)
        sizes = dict(self.vector_sizes)
        if self._undecided:
            nested = source.nested_places(table).intersection(self._undecided)
            sizes |= {at: 0 for at in nested if may_hold_vectors(source.series_at(table, at))}
        found = {
            at: cells
            for at, size in sizes.items()
            if (cells := as_vectors(source.series_at(table, at), self.names[at], size))
        }
        if not found:
            return source.columns_of(table, self.names)
        if rest := [at for at in range(len(self.inputs)) if at not in found]:
            parts = source.columns_of(source.select(table, rest), [self.names[at] for at in rest])
            found |= zip(rest, parts, strict=True)
        return [found[at] for at in range(len(self.inputs))]

    def _with_text(self, table: Any, parts: list[Cells]) -> tuple[Column, ...]:
        inputs = list(self.inputs)
        for at in self._undecided:
            if is_text(parts[at]) and source.declared_order(source.series_at(table, at)) is None:
                inputs[at] = replace(inputs[at], kind="text")
        return tuple(inputs)

    def _derived(
        self, table: Any, parts: list[Cells], inputs: tuple[Column, ...]
    ) -> tuple[Derivation, ...]:
        """The derivations after these rows, which have made `inputs` of the user's columns."""
        found = list(self.derivations or ())
        if inputs != self.inputs or not found:
            done = {derivation.source for derivation in found}
            for at, (column, old) in enumerate(zip(inputs, self.inputs, strict=True)):
                changed = column.kind == "text" or column is not old
                if changed and column.kind not in ("number", "boolean") and at not in done:
                    new = Derivation.learn(at, column, parts[at], source.series_at(table, at))
                    found += [new.after(found)] if new else []
            _check_count(len(inputs) + sum(derivation.count for derivation in found))
        return tuple(
            one.extend(inputs[one.source].read(parts[one.source])) if one.kind == "date" else one
            for one in found
        )

    def _joined(self, parts: list[Cells]) -> Doubles:
        by_column = np.array(list(map(Column.read, self.inputs, parts)))
        if not self._places:
            return self._finite(np.ascontiguousarray(by_column.T))
        matrix = np.empty((by_column.shape[1], self.width))
        matrix[:, : len(parts)] = by_column.T
        for derivation, place in self._places:
            derivation.fill(matrix, place, parts[derivation.source], self.inputs[derivation.source])
        return self._finite(matrix)

    def _finite(self, matrix: Doubles) -> Doubles:
        if (place := first_beyond(matrix, LARGEST)) >= 0:
            row, column = divmod(place, matrix.shape[1])
            name, value = self.names[self.matrix_sources[column]], matrix[row, column]
            raise ValueError(f"Column {name!r} has {describe_extreme(value)} in row {row + 1}.")
        return matrix


def _check_count(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"X has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def _text_places(text: Collection[str | int], names: list[str]) -> set[int]:
    places = {key: place for place, name in enumerate(names) for key in (name, place)}
    for column in text:
        if (
            not isinstance(column, str | Integral)
            or isinstance(column, bool)
            or column not in places
        ):
            raise ValueError(f"text_features names {column!r}, which is no column of X.")
    return {places[column] for column in text}


def describe_extreme(value: float) -> str:
    if np.isnan(value):
        return "a missing value (None or NaN)"
    return "an infinite value" if np.isinf(value) else f"a value too large ({value})"


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
