"""One reader for every table file: typed batches out, and an account of how it read them."""

import weakref
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from gzip import BadGzipFile
from itertools import chain, compress, tee
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from artgrove.encoding.labels import MAX_CLASSES
from artgrove.encoding.schema import Column, Schema
from artgrove.io import numbers
from artgrove.io.batches import KeptEmpty, trimmed
from artgrove.io.columns import ColumnReader, read_plain, without_markers
from artgrove.io.conventions import Conventions
from artgrove.io.grid import CellError, CellTypeError
from artgrove.io.header import find_header
from artgrove.io.layout import Layout
from artgrove.io.levels import BOOLEAN, Levels, class_texts, read_labels
from artgrove.io.non_data import Sums, says_total
from artgrove.io.options import Origin, ReadOptions, Unit
from artgrove.io.sources import STANDARD_INPUT, open_source

_Batches = Iterator[tuple[pl.DataFrame, bool]]  # each with whether it is the last


class Part(NamedTuple):
    """Some rows of a file."""

    X: pl.DataFrame  # the columns for the model, typed
    cells: pl.DataFrame  # every column, as the file has it
    rows: pl.Series  # each row's number in the file, for messages
    places: tuple[int, ...] = ()  # of the columns of X among the cells

    def take(self, rows: np.ndarray) -> "Part":
        return Part(self.X[rows], self.cells[rows], self.rows[rows], self.places)

    def joined(self, later: "Part") -> "Part":
        """A column that is empty in one part takes its type from the other."""
        X = pl.concat([self.X, later.X], how="vertical_relaxed")
        cells = pl.concat([self.cells, later.cells], how="vertical_relaxed")
        return Part(X, cells, pl.concat([self.rows, later.rows]), self.places)


class Known(NamedTuple):
    """What a fitted model expects of a file."""

    schema: Schema
    origin: Origin
    classes: np.ndarray | None = None


class TableFile:
    """A table, to be read once. With a `target`, rows that lack it are counted and left out.

    With `derive` it is read for a new model that learns from free text and vectors.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        target: str | None = None,
        known: Known | None = None,
        derive: bool = False,
    ) -> None:
        self.name = "standard input" if path == STANDARD_INPUT else str(path)
        self._options, self._known = options, known
        self._earlier = known.origin if known else Origin()
        self._predicting = known is not None and target is None  # every row then needs an answer
        self._labels: Levels | None = None
        self._markers_are_labels: bool | None = None  # whether NA is a class
        self._files = ExitStack()
        weakref.finalize(self, self._files.close)
        with self._naming_the_file():
            expected = [*(known.schema.names if known else ()), *([target] if target else ())]
            self._source = open_source(path, options, expected, self._files)
            self._header = find_header(self._source.head, options, expected)
            frames = self._source.frames(self._header.end, len(self._header.names))
            batches = trimmed(frames, self._header, options.footer_rows or 0, self._keeps_empty)
            self._start(batches, target, known.schema.derivations is not None if known else derive)

    def _start(self, batches: _Batches, target: str | None, derive: bool) -> None:
        self.rows = self._without_target = 0
        self._missing, self._sums = Counter[str](), Sums()
        batches, self._from_the_start = tee(batches)
        frame, last = next(batches)
        self._lay_out(frame, target, derive)
        self._later = self._parts(chain([(frame, last)], batches))
        self.first = next(self._later)

    def stop_deriving(self) -> None:
        """Start again, before any iteration. The model may depend on what the target holds."""
        with self._naming_the_file():
            self._start(self._from_the_start, self.target, derive=False)

    def __iter__(self) -> Iterator[Part]:
        self._from_the_start = iter(())  # or it would keep every batch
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
            values = reader.read(cells).cast(pl.Float64)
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
            read = ColumnReader(Column(name), conventions).read if typed else conventions.text
            return read(cells).alias(name)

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
        )

    def account(self) -> dict[str, Any]:
        """How the file was read, as plain values."""
        remarks = [(reader.name, remark) for reader in self._readers for remark in reader.remarks]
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
        """In Parquet every row is a record. In text a row of bare separators may be one."""
        if self._source.head[0].row == 0:
            return "all"
        return "inner" if self._predicting and self._source.separator else "none"

    def _lay_out(self, frame: pl.DataFrame, target: str | None, derive: bool) -> None:
        layout = self._layout = Layout(self._header, frame.width - 2, self._options, derive)
        if target is not None:
            try:
                layout.target = layout.place(target, "the target")
            except ValueError as error:
                raise ValueError(f"{error} It was read as {self._source.format}.") from None
        self.target = None if layout.target is None else layout.names[layout.target]
        if self._known:
            layout.match(self._known.schema)
        else:
            layout.choose(frame)
        self._conventions = Conventions(self._options, self._earlier, self._source.separator)
        units = {unit.column: unit.symbol for unit in self._earlier.units}
        columns = [*layout.features.values(), Column(self.target or self._earlier.target or "")]
        *features, own = [(one, self._conventions, units.get(one.name, "")) for one in columns]
        self._readers = [ColumnReader(*one, derive) for one in features]
        self._target_reader = ColumnReader(*own)
        sizes = self._known.schema.vector_sizes if self._known else {}
        for at, (reader, place) in enumerate(zip(self._readers, layout.features, strict=True)):
            reader.declared, reader.size = place in layout.categorical, sizes.get(at, 0)

    def _parts(self, batches: _Batches) -> Iterator[Part]:
        for batch, last in batches:
            frame = self._with_target(batch)
            check_totals = last and not self._predicting and self._options.footer_rows is None
            if len(frame) == 0 and (self.rows or not last):
                continue
            if len(frame) == 0 and not self._predicting:
                lack = f"with a value for {self.target!r}" if len(batch) else "below its header"
                raise ValueError(f"The table has no rows {lack}.")
            rows, columns = frame["row"], frame.get_columns()[:-2]
            cells = pl.DataFrame(columns)
            cells.columns = self._layout.names
            if check_totals and says_total(columns):
                raise _totals(frame)
            X = self._typed(columns, rows)
            self._sums.add(X)
            if check_totals and self._sums.is_last_row(X):
                raise _totals(frame)
            self.rows += len(X)
            yield Part(X, cells, rows, tuple(self._layout.features))
        self._files.close()

    def _with_target(self, frame: pl.DataFrame) -> pl.DataFrame:
        place = self._layout.target
        if place is None:
            return frame
        cells = frame.to_series(place)
        if cells.dtype.is_nested():
            raise ValueError(f"Column {self.target!r} holds lists or records, not single values.")
        text = self._conventions.text(cells)
        if self._markers_are_labels is None and text.count():
            known = class_texts(self._known.classes if self._known else None)
            labels = without_markers(pl.Series(known, dtype=pl.String).append(text.head(10_000)))
            self._markers_are_labels = (
                place in self._layout.categorical
                or labels.head(len(known)).has_nulls()
                or not _mostly_numbers(labels.drop_nulls())
            )
        present = (text if self._markers_are_labels else without_markers(text)).is_not_null()
        self._without_target += len(frame) - int(present.sum())
        return frame if present.all() else frame.filter(present)

    def _typed(self, cells: list[pl.Series], rows: pl.Series) -> pl.DataFrame:
        layout, readers = self._layout, self._readers
        columns = [cells[place] for place in layout.features]
        unsettled = list(
            compress(columns, (reader.kind not in ("category", "text") for reader in readers))
        )
        if layout.target is not None and not self._markers_are_labels:
            unsettled.append(cells[layout.target])
        self._conventions.infer([column for column in unsettled if column.dtype == pl.String])
        plain, typed = read_plain(readers, columns, self._conventions), []
        for reader, place in zip(readers, layout.features, strict=True):
            if reader.name in plain:
                values = pl.Series(reader.name, plain[reader.name], nan_to_null=True)
            else:
                with self._naming_the_cell(layout.names[place], rows):
                    values = reader.read(cells[place], not self._predicting).alias(reader.name)
            self._missing[reader.name] += values.null_count()
            typed.append(values)
        return pl.DataFrame(typed)

    @contextmanager
    def _naming_the_cell(self, column: str, rows: pl.Series) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            row, hint = rows[error.place], ""
            hinted = self._header.row and isinstance(error, CellTypeError)
            if hinted and row == self._header.end + 1:
                hint = " If the row holds units or more of the header, pass --units-rows 1."
            elif hinted and error.place == len(rows) - 1:
                hint = " If the row holds totals or a note, pass --footer-rows 1."
            raise ValueError(f"Column {column!r}, row {row:,}: {error}{hint}") from None

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise ValueError(
                f"{self.name}: This is not {self._options.encoding or 'UTF-8'} text. Name its "
                "encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from None
        except (EOFError, zlib.error, BadGzipFile):
            raise ValueError(f"{self.name}: The gzip file is cut or damaged.") from None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(f"{self.name}: The file cannot be read ({cause}).") from None
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from None


def _mostly_numbers(labels: pl.Series) -> bool:
    """Or truth values, or nothing at all: what cannot have NA among its real values."""
    digits = numbers.split_units(labels)[0].is_not_null() & labels.str.contains("[0-9]")
    return (digits | labels.str.contains(BOOLEAN)).sum() >= 0.9 * len(labels)


def _totals(frame: pl.DataFrame) -> ValueError:
    return ValueError(
        f"Row {frame['row'][-1]:,} looks like a row of totals. Pass --footer-rows 1 to leave it "
        "out, or --footer-rows 0 if it is data."
    )
