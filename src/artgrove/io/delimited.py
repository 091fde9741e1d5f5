"""Separated or aligned text, cut into frames of cells.

Polars parses every row of data. `csv` only looks at the first lines, for the separator and header.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, pairwise
from statistics import mode
from typing import TextIO

import numpy as np
import polars as pl

from artgrove.encoding.schema import folded
from artgrove.io.grid import HEAD_ROWS, SPACES, Record, Source, numbered, positions
from artgrove.io.options import ReadOptions
from artgrove.io.quotes import (
    has_spaced_quotes,
    standard_quotes,
    with_literal_quotes,
    without_backslashes,
)

BLOCK = 2**24  # characters in a batch
MAX_LINE = 2**26
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_CUT = "\x1f"  # put between the columns of aligned text


def read_line(text: TextIO) -> str:
    line = text.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise ValueError(f"A line is longer than the limit of {MAX_LINE:,} characters.")
    return line


class Delimited(Source):
    def __init__(
        self, text: TextIO, lines: list[str], options: ReadOptions, expected: list[str]
    ) -> None:
        """The first `lines` of the text have been read already."""
        self._text, self._line = text, partial(read_line, text)
        csv.field_size_limit(MAX_LINE)
        wanted = max(0, (options.header_row or 0) + HEAD_ROWS - len(lines))
        lines = [*lines, *islice(iter(self._line, ""), wanted)]
        filled = [line for line in lines[(options.header_row or 1) - 1 :] if line.strip()]
        self._mark = _named(options.separator) or _guess_separator(filled, expected)
        self.separator = SEPARATORS.get(self._mark, self._mark)
        self.format = f"{self.separator}-separated text"
        # With no quotes, a cell more in each row may be a decimal comma, or one in "Smith, Ann".
        self.may_name_rows = self._mark != "," or any(line[0] == '"' for line in filled[:1])
        self._tidy: Callable[[str], str] | None = None
        if self._mark == " ":
            cuts = _aligned_cuts(filled)
            self._mark, self._tidy = (_CUT, _cutter(cuts)) if cuts else (" ", _single_spaced)
        self._row = 1  # the number of the next line to parse
        tabs = [line.count("\t") for line in filled if self._mark == "\t"]
        self._tabs = mode(tabs) if tabs else 0  # in a row of one line
        self._top = io.StringIO(self._requoted(self._block("".join(lines)))).readlines()
        reader = csv.reader(self._top, delimiter=self._mark)
        self.head: list[Record] = []
        while reader.line_num < len(self._top):
            self.head.append(Record(reader.line_num + 1, next(reader)))

    def frames(self, after: int, width: int) -> Iterator[pl.DataFrame]:
        self._row = next((row for row, _ in self.head if row > after), len(self._top) + 1)
        yield self._frame("".join(self._top[self._row - 1 :]), width)
        while block := self._text.read(BLOCK):
            yield self._frame(self._block(block + self._line()), width)

    def _block(self, text: str) -> str:
        """Whole lines from the start of a row, ready to be parsed."""
        text = self._tidied(text)
        return with_literal_quotes(text, self._tabs, self._later()) if self._tabs else text

    def _later(self) -> Iterator[str]:
        return map(self._tidied, iter(self._line, ""))

    def _tidied(self, text: str) -> str:
        text = without_backslashes(text, " " if self._tidy else self._mark)
        if self._tidy:
            return "\n".join(map(self._tidy, text.removesuffix("\n").split("\n"))) + "\n"
        return text if text.endswith("\n") else f"{text}\n"

    def _requoted(self, text: str) -> str:
        return standard_quotes(text, self._mark, self._later(), self._row)

    def _frame(self, text: str, width: int) -> pl.DataFrame:
        mark = self._mark
        parsed = _regular(text, mark, width)
        if parsed is None and (standard := self._requoted(text)) != text:
            text, parsed = standard, _regular(standard, mark, width)
        if parsed is None:  # some rows have several lines or too many cells, so all are counted
            rows = pl.Series([text]).str.extract_all('(?:[^"\n]|"[^"]*")*\n')[0]
            filled = _cell_counts(rows.str.strip_chars_end(f'{SPACES}{mark}"'), mark)
            counts = np.maximum(np.minimum(_cell_counts(rows, mark), width), filled)
            frame = _parse(text, mark, width, truncate=True)
            lines = rows.str.count_matches("\n").to_numpy()
        else:
            frame, counts = parsed
            lines = np.ones(len(frame), np.int64)
        frame = numbered(frame, self._row + np.cumsum(lines) - lines, counts)
        self._row += int(lines.sum())
        return frame if width == 1 or counts.all() else frame.filter(counts > 0)


def _regular(text: str, mark: str, width: int) -> tuple[pl.DataFrame, np.ndarray] | None:
    """The cells and each row's count, if quotes are standard and each row is a line that fits."""
    if has_spaced_quotes(text, mark):
        return None
    first = text[: text.find("\n") + 1]
    columns = max(width, 0 if '"' in first else first.count(mark) + 1)  # with spare separators
    try:
        frame = _parse(text, mark, columns, truncate=False)
    except pl.exceptions.PolarsError:
        return None
    spare = [frame.drop_in_place(str(place)) for place in range(width, columns)]
    if len(frame) != text.count("\n") or any(cells.count() for cells in spare):
        return None
    # Polars fills up a short row silently, so those that end in an empty cell are counted.
    counts = np.full(len(frame), width)
    unsure = frame.to_series(-1).is_null().arg_true()
    if len(unsure) and ('"' in text or text.count(mark) != len(frame) * (columns - 1)):
        lines = pl.Series([text]).str.split("\n")[0].gather(unsure)
        counts[unsure.to_numpy()] = np.minimum(_cell_counts(lines, mark), width)
    return frame, counts


def _parse(text: str, mark: str, width: int, truncate: bool) -> pl.DataFrame:
    if not mark.isascii():  # polars takes a separator of one byte
        frame = _parse(text.replace(mark, _CUT), _CUT, width, truncate)
        return frame.select(pl.all().str.replace_all(_CUT, mark, literal=True))
    content = f"{mark.join(positions(width))}\n{text}".encode()
    return pl.read_csv(
        content, separator=mark, infer_schema=False, null_values="", truncate_ragged_lines=truncate
    ).rechunk()  # many small chunks would slow every later step in a wide table


def _cell_counts(records: pl.Series, mark: str) -> np.ndarray:
    """A blank line has none."""
    marks = records.str.replace_all('"[^"]*"?', "x").str.count_matches(mark, literal=True)
    return (marks.to_numpy() + 1) * (records.str.strip_chars(" \n") != "").to_numpy()


def _named(separator: str | None) -> str | None:
    names = {name: mark for mark, name in SEPARATORS.items()} | {"\\t": "\t"}
    mark = names.get(separator or "", separator)
    if mark is not None and (len(mark) != 1 or mark in '"\r\n' or mark.isalnum()):
        raise ValueError(f"--separator is one mark, 'tab' or 'space'; not {separator!r}.")
    return mark


def _widths(lines: list[str], mark: str) -> list[int]:
    lines = [without_backslashes(line, mark) for line in lines]
    return [len(cells) for cells in csv.reader(lines, delimiter=mark, skipinitialspace=True)]


def _guess_separator(lines: list[str], expected: list[str]) -> str:
    """The mark that splits most lines into one number of cells.

    `csv.Sniffer` is misled by a title, and by decimal commas.
    """
    if len(expected) == 1:  # a lone column may have spaces or decimal commas in every line
        named = [line for line in lines if folded(expected[0]) in folded(line)]
        if len(named) == 1 and folded(named[0]) == folded(expected[0]):
            return ";" if any("," in line and '"' not in line for line in lines) else ","
    agreeing = dict.fromkeys("\t;|,", 0)  # of equals, the first wins
    unquoted = [line.count("\t") + 1 for line in lines]  # between tabs, a quote may be text
    for mark, widths in [*((mark, _widths(lines, mark)) for mark in "\t;|,"), ("\t", unquoted)]:
        below = widths[len(widths) // 2 :]
        if below and 2 * sum(width > 1 for width in below) >= len(below):
            split = Counter(width for width in widths if width > 1)
            agreeing[mark] = max(agreeing[mark], split.total() + max(split.values()))
    if any(agreeing.values()):
        return max(agreeing, key=agreeing.__getitem__)
    widths = _widths([line.strip() for line in lines], " ")
    even = len(set(widths[len(widths) // 2 :])) == 1 and 1 not in (widths[-1], max(widths[:1]))
    aligned = 2 * sum("  " in line.strip() for line in lines) > len(lines)
    titled = len(widths) > 6 and len(set(widths[3:])) == 1 and widths[-1] > 2
    return " " if even or aligned or titled else ","


def _single_spaced(line: str) -> str:
    if '"' not in line:
        return " ".join(line.split())
    return " ".join(re.findall(r'(?:"[^"]*")+[^ ]*|[^ ]+', line)) if "  " in line else line.strip()


def _aligned_cuts(lines: list[str]) -> list[int]:
    """Where columns start, if counting words fails: a cell is empty or has a space inside."""
    start = next((place for place, line in enumerate(lines) if "  " in line.strip()), len(lines))
    lines = [line.rstrip() for line in lines[start:]]
    if len(set(_widths([line.strip() for line in lines], " "))) <= 1:
        return []
    length = max(map(len, lines))
    printed = np.array([line.ljust(length) for line in lines]).view("U1").reshape(-1, length) != " "
    starts = np.flatnonzero(np.diff(printed.any(axis=0).astype(int), prepend=0) > 0).tolist()
    # A run of text with no name above it, or nothing below it, is a later word of its column.
    spans = pairwise([*starts, length])
    return [
        a for a, b in spans if printed[0, a:b].any() and printed[1:, a:b].any() and a != starts[0]
    ]


def _cutter(cuts: list[int]) -> Callable[[str], str]:
    spans = list(pairwise([0, *cuts, None]))

    def cut(line: str) -> str:
        if any(line[place - 1 : place].strip() for place in cuts):
            return line  # out of line with the rest: a title, or else an error for its row
        return _CUT.join(line[a:b].strip() for a, b in spans) if line.strip() else ""

    return cut
