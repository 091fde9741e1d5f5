"""One reader for every table file: typed batches out, and an account of how it read them."""

import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from artgrove.encoding.labels import MAX_CLASSES
from artgrove.encoding.schema import Column, Schema
from artgrove.io.batches import KeptEmpty, trimmed
from artgrove.io.columns import ColumnReader, read_plain
from artgrove.io.conventions import Conventions
from artgrove.io.errors import naming_the_cell, naming_the_file
from artgrove.io.grid import CellError, unnumbered
from artgrove.io.header import find_header
from artgrove.io.layout import Layout
from artgrove.io.levels import Levels, class_texts, read_labels
from artgrove.io.options import Origin, ReadOptions, Unit
from artgrove.io.parts import Original, Part
from artgrove.io.sources import STANDARD_INPUT, open_source
from artgrove.io.target import TargetCells
from artgrove.io.totals import Totals, has_own_word, totals_error
from artgrove.io.workbook import only_text, refuse_formulas

_Batches = Iterator[tuple[pl.DataFrame, bool]]  # each with whether it is the last


class Known(NamedTuple):
    """What a fitted model expects of a file."""

    schema: Schema
    origin: Origin
    classes: np.ndarray | None = None


class TableFile:
    """A table, to be read once. With a `target`, rows that lack it are counted and left out.

    With `derive` it is read for a new model that learns from free text and vectors. A Parquet
    file that is one of many in a `folder` has the columns that the path below it names.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        target: str | None = None,
        known: Known | None = None,
        derive: bool = False,
        folder: Path | None = None,
    ) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else str(path)
        self.folder, self._options, self._known = folder, options, known
        self._earlier = known.origin if known else Origin()
        self._predicting = known is not None and target is None  # every row then needs an answer
        self._labels: Levels | None = None
        self._naming_the_file = partial(naming_the_file, self.name, options.encoding)
        self._files = ExitStack()
        weakref.finalize(self, self._files.close)
        with self._naming_the_file():
            expected = [*(known.schema.names if known else ()), *([target] if target else ())]
            self._source = open_source(path, options, expected, self._files, folder)
            if not self._predicting:
                self._source.keep_orders()
            self._header = find_header(self._source, options, expected)
            self._naming_the_cell = partial(naming_the_cell, header=self._header)
            frames = self._source.frames(self._header.end, len(self._header.names))
            batches = trimmed(frames, self._header, options.footer_rows or 0, self._keeps_empty)
            self._start(batches, target, known.schema.derivations is not None if known else derive)

    def _start(self, batches: _Batches, target: str | None, derive: bool) -> None:
        self.rows = self._without_target = 0
        self._missing, self._totals = Counter[str](), Totals()
        # Not `tee`, which would go on holding dozens of batches.
        self._begun: list[tuple[pl.DataFrame, bool]] | None = []
        self._rest, batches = batches, self._recorded(batches)
        frame, last = next(batches)
        self._lay_out(frame, target, derive)
        self._later = self._parts(chain([(frame, last)], batches))
        self.first = next(self._later)

    def _recorded(self, batches: _Batches) -> _Batches:
        for batch in batches:
            if self._begun is not None:
                self._begun.append(batch)
            yield batch

    def stop_deriving(self) -> None:
        """Start again, before any iteration. The model may depend on what the target holds."""
        with self._naming_the_file():
            self._start(chain(self._begun or (), self._rest), self.target, derive=False)

    def __iter__(self) -> Iterator[Part]:
        self._begun = None
        yield self.first
        with self._naming_the_file():
            yield from self._later

    def labels(self, part: Part, classes: np.ndarray | None = None) -> np.ndarray:
        """The part's target as labels: text, or of the same type as a model's `classes`."""
        if self._labels is None:
            self._labels = Levels(class_texts(classes), self._conventions.lookalikes, MAX_CLASSES)
        with self._naming_the_file(), self._naming_the_cell(str(self.target), part.rows):
            cells = part.cells.get_column(str(self.target))
            if (count := cells.n_unique()) > MAX_CLASSES:
                raise ValueError(
                    f"Column {self.target!r} has at least {count:,} classes, and the limit is "
                    f"{MAX_CLASSES:,}."
                )
            return read_labels(cells, self._labels, classes)

    def numbers(self, part: Part) -> np.ndarray:
        """The part's target as numbers."""
        with self._naming_the_file(), self._naming_the_cell(str(self.target), part.rows):
            cells = part.cells.get_column(str(self.target))
            reader = self._target_reader
            if reader.kind == "empty" and self._known is None:
                reader.read(cells)  # learns the unit
            reader.kind = "number"
            values = reader.read(cells, original=part.original_of(cells)).cast(pl.Float64)
            if values.has_nulls():
                raise CellError(cells, values.is_null(), "is not a number.")
            return values.to_numpy()

    def column_name(self, given: str, role: str) -> str:
        """As the table spells it."""
        with self._naming_the_file():
            return self._layout.names[self._layout.place(given, role)]

    def set_aside_column(self, part: Part, name: str, typed: bool) -> pl.Series:
        """A column that is not for the model: as text, or read as any other would be."""
        with self._naming_the_file(), self._naming_the_cell(name, part.rows):
            cells, conventions = part.cells.get_column(name), self._conventions
            if not typed:
                return conventions.text(cells).alias(name)
            reader = ColumnReader(Column(name), conventions)
            return reader.read(cells, original=part.original_of(cells)).alias(name)

    @property
    def numeric_target(self) -> bool:
        """Whether the target of the first part holds numbers, and is not named as categorical.

        A stray word among numbers does not change that: `numbers` reports it.
        """
        if self._layout.target in self._layout.categorical:
            return False
        reader = ColumnReader(Column(str(self.target)), self._conventions)
        with suppress(CellError):
            reader.read(self.first.cells.get_column(str(self.target)))
        return reader.kind == "number"

    @property
    def text_columns(self) -> list[str]:
        return [reader.name for reader in self._readers if reader.kind == "text"]

    @property
    def origin(self) -> Origin:
        conventions, readers = self._conventions, [*self._readers, self._target_reader]
        return Origin(
            target=self.target or self._earlier.target,
            missing=tuple(conventions.missing),
            units=tuple(Unit(reader.name, reader.unit) for reader in readers if reader.unit),
            separator=conventions.separator,
            decimal=conventions.decimal or conventions.earlier.decimal,
            dates=conventions.dates or conventions.earlier.dates,
            lookalikes=conventions.lookalikes,
            last_year=conventions.last_year,
        )

    def account(self) -> dict[str, Any]:
        """How the file was read, as plain values."""
        remarks = [(reader.name, remark) for reader in self._readers for remark in reader.remarks]
        remarks += self._source.remarks
        if self._labels:
            remarks += [(str(self.target), remark) for remark in self._labels.remarks]
        return {
            "file": self.name,
            "format": self._source.format,
            "header_row": self._header.row,
            "decimal": self._conventions.decimal,
            "dates": self._conventions.dates,
            "rows": self.rows,
            "rows_without_target": self._without_target,
            "target": self.target,
            "columns": {reader.name: reader.kind for reader in self._readers},
            "units": {unit.column: unit.symbol for unit in self.origin.units},
            "missing": dict(+self._missing),
            "set_aside": self._layout.set_aside,
            "remarks": [f"{name}: {remark}" for name, remark in remarks],
        }

    @property
    def _keeps_empty(self) -> KeptEmpty:
        """In Parquet and ARFF each row is a record. In text one of bare separators may be."""
        if self._source.head[0].row == 0:
            return "all"
        return "inner" if self._predicting and self._source.separator else "none"

    def _lay_out(self, frame: pl.DataFrame, target: str | None, derive: bool) -> None:
        layout = self._layout = Layout(
            self._header, frame.width - 2, self._source, self._options, derive
        )
        if target is not None:
            try:
                layout.target = layout.place(target, "the target")
            except ValueError as error:
                raise ValueError(f"{error} It was read as {self._source.format}.") from None
        self.target = None if layout.target is None else layout.names[layout.target]
        if self._known:
            layout.match(self._known.schema)
        else:
            layout.choose(self._source.readable(frame))
        self._conventions = Conventions(self._options, self._earlier, self._source)
        classes = class_texts(self._known.classes if self._known else None)
        declared = layout.target in layout.categorical
        self._target_cells = TargetCells(self._conventions, classes, declared)
        units = {unit.column: unit.symbol for unit in self._earlier.units}
        columns = [*layout.features.values(), Column(self.target or self._earlier.target or "")]
        *features, own = [(one, self._conventions, units.get(one.name, "")) for one in columns]
        self._readers = [ColumnReader(*one, derive) for one in features]
        self._target_reader = ColumnReader(*own)
        sizes = self._known.schema.vector_sizes if self._known else {}
        derivations = self._known.schema.derivations if self._known else None
        zones = {derivation.source: derivation.zone for derivation in derivations or ()}
        for at, (reader, place) in enumerate(zip(self._readers, layout.features, strict=True)):
            reader.declared, reader.size = place in layout.categorical, sizes.get(at, 0)
            reader.zone = zones.get(at)

    def _parts(self, batches: _Batches) -> Iterator[Part]:
        for batch, last in batches:
            part = self._with_target(self._part(batch))
            if len(part.rows) == 0 and (self.rows or not last):
                continue
            if len(part.rows) == 0 and not self._predicting:
                lack = f"with a value for {self.target!r}" if len(batch) else "below its header"
                raise ValueError(f"The table has no rows {lack}.")
            footer, columns = self._options.footer_rows, part.cells.get_columns()
            checks_totals = not self._predicting and footer != 0
            if checks_totals and last and footer is None and has_own_word(columns):
                raise totals_error(part.rows[-1], footer)
            part = self._typed(part)
            if checks_totals:
                self._totals.add(self._amounts(part))
                if last and self._totals.is_last_row(columns):
                    raise totals_error(part.rows[-1], footer)
            self.rows += len(part.rows)
            yield part
        self._files.close()

    def _part(self, frame: pl.DataFrame) -> Part:
        """With no X as yet."""
        source, layout = self._source, self._layout
        cells = unnumbered(source.readable(frame))
        cells.columns = layout.names
        written = self._header.written or layout.names
        written = written + [""] * (cells.width - len(written))
        original = Original(unnumbered(frame), written, None, source.metadata)
        return Part(pl.DataFrame(), cells, frame["row"], tuple(layout.features), original)

    def _with_target(self, part: Part) -> Part:
        if self.target is None:
            return part
        present = self._target_cells.present(part.cells.get_column(self.target))
        self._without_target += len(present) - int(present.sum())
        return part if present.all() else part.take(present.arg_true().to_numpy())

    def _amounts(self, part: Part) -> list[pl.Series]:
        own = self._target_cells.amounts(part.cells.get_column(self.target)) if self.target else []
        return [*own, *part.X.get_columns()]

    def _typed(self, part: Part) -> Part:
        layout, conventions = self._layout, self._conventions
        cells = originals = part.cells.get_columns()
        readers = dict(zip(layout.features, self._readers, strict=True))
        target = [] if layout.target is None else [layout.target]
        if self._source.is_sheet:
            originals = part.original.cells.get_columns()
            for place in [*readers, *target]:
                with self._naming_the_cell(layout.names[place], part.rows):
                    refuse_formulas(originals[place])
        unsettled = [at for at, one in readers.items() if one.kind not in ("category", "text")]
        unsettled += [] if self._target_cells.is_words else target
        texts = [place for place in unsettled if isinstance(cells[place].dtype, pl.String)]
        conventions.infer([only_text(cells[place], originals[place]) for place in texts])
        plain = read_plain(self._readers, [cells[place] for place in readers], conventions)
        typed = []
        for place, reader in readers.items():
            if reader.name in plain:
                values = pl.Series(reader.name, plain[reader.name], nan_to_null=True)
            else:
                with self._naming_the_cell(layout.names[place], part.rows):
                    values = reader.read(cells[place], not self._predicting, originals[place])
                values = values.alias(reader.name)
            self._missing[reader.name] += values.null_count()
            typed.append(values)
        decimal = None if self._source.typed else conventions.decimal or "point"
        original = part.original._replace(decimal=decimal)
        return part._replace(X=pl.DataFrame(typed), original=original)
