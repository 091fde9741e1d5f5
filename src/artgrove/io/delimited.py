"""Separated or aligned text, cut into frames of cells."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import BinaryIO

import numpy as np
import polars as pl

from artgrove.encoding.schema import folded
from artgrove.io.grid import HEAD_ROWS, Record, numbered, positions
from artgrove.io.options import ReadOptions

BLOCK = 2**24  # characters in a batch
MAX_LINE = 2**26
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_CUT = "\x1f"  # put between the columns of aligned text


class Delimited:
    def __init__(self, stream: BinaryIO, options: ReadOptions, expected: list[str]) -> None:
        try:
            self._text = io.TextIOWrapper(stream, options.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"--encoding {options.encoding!r} is not a text encoding.") from None
        csv.field_size_limit(MAX_LINE)
        lines = list(islice(iter(self._line, ""), (options.header_row or 0) + HEAD_ROWS))
        lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
        filled = [line for line in lines[(options.header_row or 1) - 1 :] if line.strip()]
        if filled and filled[0].count("\0") > len(filled[0]) // 3:
            raise UnicodeError
        self._mark = _named(options.separator) or _likeliest(filled, expected)
        self.separator = SEPARATORS.get(self._mark, self._mark)
        self.format = f"{self.separator}-separated text"
        self._tidy: Callable[[str], str] | None = None
        if self._mark == " ":
            cuts = _aligned_cuts(filled)
            self._mark, self._tidy = (_CUT, _cutter(cuts)) if cuts else (" ", _single_spaced)
        self.head = list(self._records(self._tidied(lines), 0))

    def frames(self, after: int, width: int) -> Iterator[pl.DataFrame]:
        """The rows whose number is above `after`."""
        yield _frame([record for record in self.head if record.row > after], width)
        while block := self._text.read(BLOCK):
            lines = (block + self._line()).removesuffix("\n")
            if self._tidy:
                lines = "\n".join(map(self._tidy, lines.split("\n")))
            frame = self._regular(lines, width)
            if frame is None:
                records = self._records(lines.split("\n"), self._lines_read)
                frame = _frame(list(records), width)
            yield frame.filter((pl.col("cells") > 0) | (width == 1))

    def _line(self) -> str:
        line = self._text.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            raise ValueError(f"A line is longer than the limit of {MAX_LINE:,} characters.")
        return line

    def _tidied(self, lines: Iterable[str]) -> Iterator[str]:
        bare = (line.removesuffix("\n") for line in lines)
        return map(self._tidy, bare) if self._tidy else bare

    def _records(self, lines: Iterable[str], start: int) -> Iterator[Record]:
        """Parse lines, and as many more from the file as close an open quote."""
        given, taken = list(lines), []

        def feed() -> Iterator[str]:
            for line in chain(given, self._tidied(iter(self._line, ""))):
                taken.append(f"{line}\n")
                yield taken[-1]
            taken.append("")

        reader = csv.reader(feed(), delimiter=self._mark, skipinitialspace=True)
        while reader.line_num < len(given):
            row = start + reader.line_num + 1
            try:
                cells = next(reader)
                if len(taken) > 1:  # a stray quote would otherwise swallow the rows below it
                    next(csv.reader(taken, reader.dialect, strict=True))
            except csv.Error:
                raise ValueError(f'Row {row:,} opens a quote (") that is not closed.') from None
            yield Record(row, cells if cells != [""] or '"' in taken[0] else [])
            taken.clear()
        self._lines_read = start + reader.line_num

    def _regular(self, block: str, width: int) -> pl.DataFrame | None:
        """Polars is ten times as fast as `csv`, but needs a row a line and orderly quotes."""
        mark, quoted = self._mark, '"' in block
        if not mark.isascii() or (quoted and ' "' in block and _spaced_quotes(block, mark)):
            return None
        first = block[: block.find("\n") + 1]
        names = positions(max(width, 0 if '"' in first else first.count(mark) + 1))
        text = f"{mark.join(names)}\n{block}\n".encode()
        try:
            frame = pl.read_csv(text, separator=mark, infer_schema=False)
        except pl.exceptions.PolarsError:
            return None
        extras = frame[:, width:]
        if len(frame) != block.count("\n") + 1 or any(extra.count() for extra in extras):
            return None
        # Polars fills up a short row silently, so those that end in an empty cell are counted.
        counts = np.full(len(frame), width)
        unsure = frame[:, width - 1].is_null().arg_true()
        if len(unsure) and (quoted or block.count(mark) != len(frame) * (len(names) - 1)):
            lines = pl.Series([block]).str.split("\n")[0].gather(unsure)
            marks = lines.str.replace_all('"[^"]*"', "x").str.count_matches(mark, literal=True)
            filled = (lines.str.strip_chars(" ") != "").to_numpy()
            counts[unsure.to_numpy()] = np.minimum(marks.to_numpy() + 1, width) * filled
        start, self._lines_read = self._lines_read, self._lines_read + len(frame)
        return numbered(frame[:, :width], np.arange(len(frame)) + start + 1, counts)


def _spaced_quotes(block: str, mark: str) -> bool:
    return any(f"{before} {quote}" in f"\n{block}" for before in (mark, "\n") for quote in '" ')


def _frame(records: list[Record], width: int) -> pl.DataFrame:
    records = [record for record in records if record.cells or width == 1]
    counts = [max(min(len(record.cells), width), record.extent) for record in records]
    padding = [""] * width
    cells = chain.from_iterable((record.cells + padding)[:width] for record in records)
    flat = pl.Series(list(cells), dtype=pl.String).replace("", None)
    by_column = flat.gather(np.arange(len(flat)).reshape(-1, width).T.ravel())
    rows = len(records)
    frame = pl.DataFrame(
        [by_column.slice(int(name) * rows, rows).alias(name) for name in positions(width)]
    )
    return numbered(frame, [record.row for record in records], counts)


def _named(separator: str | None) -> str | None:
    names = {name: mark for mark, name in SEPARATORS.items()} | {"\\t": "\t"}
    mark = names.get(separator or "", separator)
    if mark is not None and (len(mark) != 1 or mark in '"\r\n' or mark.isalnum()):
        raise ValueError(f"--separator is one mark, 'tab' or 'space'; not {separator!r}.")
    return mark


def _widths(lines: list[str], mark: str) -> list[int]:
    return [len(cells) for cells in csv.reader(lines, delimiter=mark, skipinitialspace=True)]


def _likeliest(lines: list[str], expected: list[str]) -> str:
    """The mark that splits most lines into one number of cells.

    `csv.Sniffer` is misled by a title, and by decimal commas.
    """
    if len(expected) == 1:  # a lone column may have spaces or decimal commas in every line
        named = [line for line in lines if folded(expected[0]) in folded(line)]
        if len(named) == 1 and folded(named[0]) == folded(expected[0]):
            return ";" if any("," in line and '"' not in line for line in lines) else ","
    agreeing = {}
    for mark in "\t;|,":
        widths = _widths(lines, mark)
        below = widths[len(widths) // 2 :]
        if below and 2 * sum(width > 1 for width in below) >= len(below):
            split = Counter(width for width in widths if width > 1)
            agreeing[mark] = split.total() + max(split.values())
    if agreeing:
        return max(agreeing, key=agreeing.__getitem__)
    widths = _widths([line.strip() for line in lines], " ")
    even = len(set(widths[len(widths) // 2 :])) == 1 and 1 not in (widths[-1], max(widths[:1]))
    aligned = 2 * sum("  " in line.strip() for line in lines) > len(lines)
    titled = len(widths) > 6 and len(set(widths[3:])) == 1 and widths[-1] > 2
    return " " if even or aligned or titled else ","


def _single_spaced(line: str) -> str:
    return line.strip() if '"' in line else " ".join(line.split())


def _aligned_cuts(lines: list[str]) -> list[int]:
    """Where columns start, if counting words fails: a cell is empty or has a space inside."""
    start = next((place for place, line in enumerate(lines) if "  " in line.strip()), len(lines))
    lines = [line.rstrip() for line in lines[start:]]
    if len(set(_widths([line.strip() for line in lines], " "))) <= 1:
        return []
    length = max(map(len, lines))
    inked = np.array([line.ljust(length) for line in lines]).view("U1").reshape(-1, length) != " "
    starts = np.flatnonzero(np.diff(inked.any(axis=0).astype(int), prepend=0) > 0).tolist()
    # A run of text with no name above it, or nothing below it, is a later word of its column.
    spans = pairwise([*starts, length])
    return [a for a, b in spans if inked[0, a:b].any() and inked[1:, a:b].any() and a != starts[0]]


def _cutter(cuts: list[int]) -> Callable[[str], str]:
    spans = list(pairwise([0, *cuts, None]))

    def cut(line: str) -> str:
        if any(line[place - 1 : place].strip() for place in cuts):
            return line  # out of line with the rest: a title, or else an error for its row
        return _CUT.join(line[a:b].strip() for a, b in spans) if line.strip() else ""

    return cut
