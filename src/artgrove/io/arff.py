"""ARFF, the format of Weka, OpenML and many UCI tables: dense or sparse rows of declared types."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple, TextIO

import numpy as np
import polars as pl

from artgrove.encoding.cells import Kind
from artgrove.io.delimited import read_line
from artgrove.io.grid import SPACES, Record, Source, blanked, numbered
from artgrove.io.text import plural, shortened

_BLOCK = 2**22  # characters that are parsed at once
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = rf"""{_QUOTED}|%.*|[^\s,{{}}'"][^\s,{{}}]*|[{{}}'"]"""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_ESCAPES = {rf"\{mark}": mark for mark in "\\'\"%"} | {r"\n": "\n", r"\r": "\r", r"\t": "\t"}
_KINDS: dict[str, Kind] = {"{": "category", "date": "date", "string": "empty"}
_KINDS |= dict.fromkeys(["numeric", "real", "integer"], "number")
# The letters of Java's SimpleDateFormat, and what `strptime` calls them.
_DATE_FIELDS = {"yyyy": "%Y", "MMMM": "%B", "MMM": "%b", "EEEE": "%A", "EEE": "%a", "SSS": "%f"}
_DATE_FIELDS |= {"M": "%m", "d": "%d", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "a": "%p"}
_DATE_FIELDS |= {"Z": "%z", "X": "%z", "yy": "%y"}


class Attribute(NamedTuple):
    name: str
    kind: Kind  # "empty" for strings, which are read as those of any other file
    levels: list[str]
    pattern: str  # of its dates for `strptime`, unless they are in ISO 8601

    @property
    def omitted(self) -> str | None:
        """The value that a sparse row leaves out."""
        return "0" if self.kind == "number" else next(iter(self.levels), None)


def is_comment(line: str) -> bool:
    """Or blank."""
    return line.lstrip(SPACES)[:1] in ("", "%")


class Arff(Source):
    format, decimal = "ARFF", "point"

    def __init__(self, text: TextIO, row: int, batch_cells: int) -> None:
        """The text below `@relation`, which is in line `row`."""
        self._text, self._row, self._batch_cells = text, row, batch_cells
        self._attributes = list(self._declarations())
        self.head = [Record(0, [attribute.name for attribute in self._attributes])]
        self.kinds = dict(enumerate(attribute.kind for attribute in self._attributes))

    def _declarations(self) -> Iterator[Attribute]:
        while line := read_line(self._text):
            self._row += 1
            if line.strip().lower().startswith("@data"):
                return
            if not is_comment(line):
                yield _attribute(line.strip(), self._row)
        raise ValueError("This ARFF file has no line @data.")

    def frames(self, after: int, width: int) -> Iterator[pl.DataFrame]:
        step, lines = max(1, self._batch_cells // width), self._lines()
        while True:
            for start in range(0, max(len(lines), 1), step):  # sparse rows are short, and wide
                yield self._frame(lines[start : start + step])
            if (lines := self._lines()).is_empty():
                return

    def _lines(self) -> pl.Series:
        block = self._text.read(_BLOCK) + read_line(self._text)
        return pl.Series(block.removesuffix("\n").split("\n") if block else [], dtype=pl.String)

    def _frame(self, lines: pl.Series) -> pl.DataFrame:
        rows = self._row + 1 + np.arange(len(lines))
        self._row += len(lines)
        filled = lines.str.contains(r"^\s*[^\s%]")
        lines, rows = lines.filter(filled), rows[filled.to_numpy()]
        values, places = _cells(lines, rows, len(self._attributes))
        omitted = pl.Series([one.omitted for one in self._attributes], dtype=pl.String)
        values = pl.concat([omitted, values])
        columns = [values.gather(own).alias(str(place)) for place, own in enumerate(places)]
        for attribute, cells in zip(self._attributes, columns, strict=True):
            if attribute.kind == "category":
                wrong = ~cells.is_in(attribute.levels)
                _refuse(attribute.name, cells, wrong, rows, "one of the declared values")
        return numbered(pl.DataFrame(columns), rows, len(columns))

    def readable(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.clone()
        for place, (name, _, _, pattern) in enumerate(self._attributes):
            if pattern:
                cells = frame.to_series(place)
                known = {cell: _iso_date(cell, pattern) for cell in cells.drop_nulls().unique()}
                dates = cells.replace(known) if known else cells
                wrong = dates.is_null() & cells.is_not_null()
                _refuse(name, cells, wrong, frame["row"].to_numpy(), "a date of the declared form")
                frame.replace_column(place, dates)
        return frame


def _attribute(line: str, row: int) -> Attribute:
    match = _ATTRIBUTE.fullmatch(line)
    tokens = [one for one in re.findall(_TOKEN, match[2]) if one[0] != "%"] if match else []
    if not (match and tokens):
        raise ValueError(f"Row {row:,} is neither an @attribute with a type nor @data.")
    name, declared, *rest = _unquoted(pl.Series([match[1], *tokens]))
    kind = _KINDS.get(declared.lower().partition("[")[0])  # a range may follow, as in real[0,1]
    if kind is None:
        raise ValueError(f"Column {name!r} has the ARFF type {declared!r}, which cannot be read.")
    if kind != "category":
        pattern = _strptime_pattern(" ".join(rest), name) if kind == "date" else ""
        return Attribute(name, kind, [], pattern)
    if tokens[-1] != "}":
        raise ValueError(f"Row {row:,} opens a list of values that is not closed.")
    return Attribute(name, kind, rest[:-1], "")


def _strptime_pattern(java: str, name: str) -> str:
    def field(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0].strip("'").replace("%", "%%")
        if not (found := _DATE_FIELDS.get(match[0]) or _DATE_FIELDS.get(match[1])):
            raise ValueError(f"Column {name!r} has {match[0]!r} in its date format: use ISO 8601.")
        return found

    return re.sub(r"'[^']*'|%|([A-Za-z])\1*", field, java)


def _iso_date(cell: str, pattern: str) -> str | None:
    try:
        date = datetime.strptime(cell, pattern)
    except (ValueError, re.error):
        return None
    # The century of a year of two digits is settled as it is in any other file.
    return date.strftime("%d %b %y %H:%M:%S.%f%z") if "%y" in pattern else date.isoformat()


def _unquoted(tokens: pl.Series) -> pl.Series:
    quoted = tokens.str.contains("^['\"]").arg_true()
    inside = tokens.gather(quoted).str.slice(1).str.head(-1).str.replace_many(_ESCAPES)
    return tokens.clone().scatter(quoted, inside) if len(quoted) else tokens


def _cells(lines: pl.Series, rows: np.ndarray, width: int) -> tuple[pl.Series, np.ndarray]:
    """The values, and for each column and row a place: its column's, or `width` + its value's."""
    found = lines.str.extract_all(_TOKEN)
    line = np.repeat(np.arange(len(lines)), found.list.len().to_numpy())
    tokens = found.filter(found.list.len() > 0).explode(empty_as_null=False)
    sparse = lines.str.contains(r"^\s*\{").to_numpy()
    marks = tokens.is_in(list("{}'\"")).to_numpy()
    ends = np.bincount(line[marks], minlength=len(lines))
    if (odd := np.flatnonzero(ends != 2 * sparse)).size:
        raise ValueError(
            f"Row {rows[odd[0]]:,} has a quote or a brace that is not closed, or a weight in "
            "braces, which cannot be read."
        )
    kept = ~(marks | tokens.str.starts_with("%").to_numpy())
    tokens, line = tokens.filter(kept), line[kept]
    counts = np.bincount(line, minlength=len(lines))
    if (odd := np.flatnonzero(~sparse & (counts != width))).size:
        raise ValueError(
            f"Row {rows[odd[0]]:,} has {plural(int(counts[odd[0]]), 'value')}, but the file "
            f"declares {width:,}. A value with a space or a comma in it needs quotes."
        )
    column = np.arange(len(line)) - (np.cumsum(counts) - counts)[line]
    is_index = sparse[line] & (column % 2 == 0)
    indices = tokens.filter(is_index).cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
    outside = line[is_index][(indices < 0) | (indices >= width)]
    if (odd := np.union1d(outside, np.flatnonzero(sparse & (counts % 2 == 1)))).size:
        raise ValueError(
            f"Row {rows[odd[0]]:,} is not pairs of a column from 0 to {width - 1} and a value."
        )
    column[np.flatnonzero(is_index) + 1] = indices
    places = np.repeat(np.arange(width)[:, None], len(lines), axis=1)
    places[column[~is_index], line[~is_index]] = width + np.flatnonzero(~is_index)
    return blanked(_unquoted(tokens), tokens == "?"), places


def _refuse(name: str, cells: pl.Series, wrong: pl.Series, rows: np.ndarray, wanted: str) -> None:
    if wrong.any():
        place = wrong.arg_true()[0]
        cell = shortened(cells[place])
        raise ValueError(f"Column {name!r}, row {rows[place]:,}: {cell!r} is not {wanted}.")
