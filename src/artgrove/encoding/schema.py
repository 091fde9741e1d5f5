"""What a model knows of its columns, and any table read as one matrix of doubles.

The matrix has first a column for each of the user's: numbers as they are, booleans as 0 and 1,
dates in seconds, levels as their codes, free text as its count of words and a vector as 0. A
missing cell is NaN, and a level never learned is UNSEEN. Derived columns follow, then word slots.

Both are added to when a later batch first shows what a column holds. A column keeps its place
for ever, but word slots then move: `Schema.converted` brings earlier rows up to date.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from artgrove.encoding.cells import Cells, as_levels, level_places
from artgrove.encoding.column import UNSEEN as UNSEEN
from artgrove.encoding.column import Column as Column
from artgrove.encoding.column import DerivedColumn
from artgrove.encoding.dates import CYCLES
from artgrove.encoding.derivation import Derivation
from artgrove.encoding.dtypes import cells_of, declared_order, plain_numbers
from artgrove.encoding.features import HASH_BITS, OWN_LEVELS
from artgrove.encoding.limits import MAX_COLUMNS as MAX_COLUMNS
from artgrove.encoding.limits import check_count, check_values, is_small
from artgrove.encoding.names import column_places, default_names, locate, names_of, text_places
from artgrove.encoding.names import folded as folded
from artgrove.encoding.one_row import row_numbers, row_parts, value_of
from artgrove.encoding.record import Record
from artgrove.encoding.tables import as_table, select, series_at
from artgrove.encoding.vectors import columns_with_vectors
from artgrove.encoding.words import MOST_SLOTS, is_text
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require

# For each of the user's columns its cells or, in a table of one row, perhaps just a known value.
Parts = Sequence[Any]


@dataclass(frozen=True)
class Schema(Record):
    inputs: tuple[Column, ...]  # the user's columns
    named: bool  # frames are then matched by column name, not by position
    derivations: tuple[Derivation, ...] | None = None  # by arrival. None if it never derives
    numbered: bool = False  # it was learned from a frame with integers for names: x2 stands for 2

    @classmethod
    def learn(
        cls, X: Any, derive: bool = False, text: Collection[str | int] = ()
    ) -> tuple["Schema", Doubles]:
        """With `derive`, `text` has the names or places of columns that are free text for sure."""
        table = as_table(X)
        (names, numbered), width = names_of(table), table.shape[1]
        if width == 0:
            raise ValueError(
                f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required."
            )
        check_count(width)
        named, names = not (names is None or numbered), names or default_names(width)
        texts = text_places(text, names) if derive and len(text) else set()
        matrix = None if texts or len(table) == 0 else plain_numbers(table)
        plain = matrix is not None and is_small(matrix) and not np.isnan(matrix[0].max())
        inputs = tuple(
            Column(name, "number" if plain else "text" if at in texts else "empty")
            for at, name in enumerate(names)
        )
        schema = cls(inputs, named, () if derive else None, numbered)
        return (schema, matrix) if plain and matrix is not None else schema.extend(table)

    def extend(self, X: Any, owner: str = "the model") -> tuple["Schema", Doubles]:
        """The matrix, and the schema after these rows: the same object if they add nothing."""
        table = self._aligned(X, owner)
        if len(table) == 0:
            raise ValueError(f"X has 0 rows (shape={table.shape}), so there is nothing to learn.")
        if (matrix := self._plain(table)) is not None and is_small(matrix):
            return self, matrix
        parts, inputs, derivations = self._parts(table, True), self.inputs, self.derivations
        if derivations is not None and self._undecided:
            inputs = self._with_text(table, parts)
        inputs = tuple(
            column.extend(part) if isinstance(part, Cells) else column
            for column, part in zip(inputs, parts, strict=True)
        )
        if derivations is not None:
            derivations = self._derived(table, parts, inputs)
        same = inputs == self.inputs and derivations == self.derivations
        schema = self if same else replace(self, inputs=inputs, derivations=derivations)
        return schema, schema._joined(parts, len(table))

    def read(self, X: Any, owner: str = "the model") -> Doubles:
        """The matrix. It may be X itself, so never write to it."""
        table = self._aligned(X, owner)
        if (matrix := self._plain(table)) is not None:
            return self._finite(matrix)
        return self._joined(self._parts(table, False), len(table))

    def texts(self, X: Any) -> dict[int, list[str]]:
        """The cells of each column of free text, of which the matrix keeps only hashes."""
        places, found = [at for at in self.words if self.inputs[at].kind == "text"], {}
        table = self._aligned(X, "the model") if places else None
        for at in places:
            cells = as_levels(cells_of(series_at(table, at), self.names[at]))
            levels = [*cells.levels, ""]
            found[at] = [levels[level] for level in level_places(cells)]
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
        return locate(self.names, names)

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
        table = as_table(X)
        if type(table) is not np.ndarray and (
            places := column_places(table, self.names, self.named, self.numbered)
        ):
            return select(table, places)
        if table.shape[1] != len(self.inputs):
            raise ValueError(
                f"X has {table.shape[1]} features, but {owner} is expecting "
                f"{len(self.inputs)} features as input."
            )
        return table

    def _plain(self, table: Any) -> Doubles | None:
        if not self.numeric:
            return None
        one_row = type(table) is not np.ndarray and len(table) == 1
        return row_numbers(table) if one_row else plain_numbers(table)

    def _parts(self, table: Any, learning: bool) -> Parts:
        if len(table) == 1 and not (self._undecided or self.vector_sizes):
            sources = [one.source for one, _ in self._places if one.kind != "date"]
            return row_parts(table, self.inputs, sources, learning)
        found = columns_with_vectors(table, self.names, self.vector_sizes, self._undecided)
        return [one.interpret(part, learning) for one, part in zip(self.inputs, found, strict=True)]

    def _with_text(self, table: Any, parts: Parts) -> tuple[Column, ...]:
        inputs = list(self.inputs)
        for at in self._undecided:
            if is_text(parts[at]) and declared_order(series_at(table, at)) is None:
                inputs[at] = replace(inputs[at], kind="text")
        return tuple(inputs)

    def _derived(
        self, table: Any, parts: Parts, inputs: tuple[Column, ...]
    ) -> tuple[Derivation, ...]:
        """The derivations after these rows, which have made `inputs` of the user's columns."""
        found = list(self.derivations or ())
        if inputs != self.inputs or not found:
            done = {derivation.source for derivation in found}
            for at, (column, old) in enumerate(zip(inputs, self.inputs, strict=True)):
                changed = column.kind == "text" or column is not old
                if changed and column.kind not in ("number", "boolean") and at not in done:
                    new = Derivation.learn(at, column, parts[at], series_at(table, at))
                    found += [new.after(found)] if new else []
            check_count(len(inputs) + sum(derivation.count for derivation in found))
        for place, one in enumerate(found):
            if one.kind == "date":
                part = parts[one.source]
                cells = inputs[one.source].read(part) if isinstance(part, Cells) else [part]
                found[place] = one.extend(np.asarray(cells))
        return tuple(found)

    def _joined(self, parts: Parts, rows: int) -> Doubles:
        values = list(map(value_of if rows == 1 else Column.read, self.inputs, parts))
        by_column = np.array(values, np.float64).reshape(len(parts), rows)
        if not self._places:
            return self._finite(np.ascontiguousarray(by_column.T))
        matrix = np.empty((rows, self.width))
        matrix[:, : len(parts)] = by_column.T
        for derivation, place in self._places:
            derivation.fill(matrix, place, parts[derivation.source], self.inputs[derivation.source])
        return self._finite(matrix)

    def _finite(self, matrix: Doubles) -> Doubles:
        return check_values(matrix, self.names, self.matrix_sources)
