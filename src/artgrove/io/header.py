"""Find the row of column names among titles, notes and data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from statistics import median_low
from typing import NamedTuple

from artgrove.encoding.schema import MAX_COLUMNS, folded
from artgrove.io.grid import SPACES, Record, Source
from artgrove.io.options import ReadOptions
from artgrove.io.text import listed

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")


class Header(NamedTuple):
    row: int | None  # None if the file has no row of names
    names: list[str]  # "" for a column without one
    end: int  # the last row above the data
    written: list[str]  # the names with their spaces


def find_header(source: Source, options: ReadOptions, expected: Collection[str]) -> Header:
    """`expected` are names that the table should have."""
    head, row_names = source.head, source.may_name_rows
    if head and len(max((record.cells for record in head), key=len)) > MAX_COLUMNS + 1:
        raise ValueError(f"The table has more columns than the limit of {MAX_COLUMNS:,}.")
    rows = [record for record in head if record.extent]
    if not rows:
        raise ValueError("The file is empty.")
    if any("\0" in name for name in _names(rows[0])):
        raise UnicodeError  # or UTF-16 with no byte-order mark would pass for categories
    if rows[0].row == 0:
        return Header(None, _names(rows[0]), 0, rows[0].cells)
    if options.header_row is not None:
        rows = [record for record in rows if record.row >= options.header_row]
        if not rows or rows[0].row != options.header_row:
            raise ValueError(f"--header-row is {options.header_row}, but that row is empty.")
    elif not options.no_header:
        rows = rows[_guess_header(rows, {folded(name) for name in expected}, row_names) :]
    first, below = rows[0], rows[1:]
    if row_names and not options.no_header and _lacks_first_name(first, below):
        first = Record(first.row, ["", *first.cells])
    width = min(len(first.cells), max(record.extent for record in [first, *below]))
    if options.no_header:
        return Header(None, [""] * width, first.row - 1, [])

    names, end = _names(first)[:width], first.row
    written = [cell.removeprefix("\ufeff") for cell in first.cells[:width]]
    if options.header_row is None:
        if _looks_like_data(names, below, expected):
            raise ValueError(
                f"Row {first.row} looks like data, not column names: {listed(names)}. Pass "
                f"--no-header, or --header-row {first.row} if these are the names."
            )
        if not options.units_rows and _continues_below(names, below):
            names = [low or high for high, low in zip(names, _names(below[0]), strict=False)]
            end, below, written = below[0].row, below[1:], names
    skipped = below[: options.units_rows]
    return Header(first.row, names, skipped[-1].row if skipped else end, written)


def distinct_names(names: list[str]) -> list[str]:
    """A column without a name is column_N, and a second `size` is size_2."""
    taken, copies, result = set(names), Counter[str](), []
    for place, given in enumerate(names, 1):
        pattern = given.startswith("^") and given.endswith("$")  # to polars, a regular expression
        name = stem = f"{given}_" if pattern else given or f"column_{place}"
        copies[stem] += 1
        if copies[stem] > 1 or (stem != given and stem in taken):
            while (name := f"{stem}_{max(copies[stem], 2)}") in taken:
                copies[stem] += 1
        taken.add(name)
        result.append(name)
    return result


def _names(record: Record) -> list[str]:
    return [unicodedata.normalize("NFC", cell.strip(SPACES)) for cell in record.cells]


def _guess_header(rows: list[Record], expected: set[str], row_names: bool) -> int:
    """The first row with the most expected names, or else the first that spans the table."""
    usual = median_low(record.extent for record in rows[len(rows) // 2 :])
    best, best_rank = 0, (0, False)
    for place, record in enumerate(rows):
        names = _names(record)
        filled = [name for name in names if name]
        matches = len(expected.intersection(map(folded, filled))) * (2 * len(filled) >= usual)
        # Pandas leaves the name of each level of an index empty.
        index = min(names.index(filled[0]), len(filled), 3)
        spans = record.extent >= usual and len(filled) >= usual - max(index, 1) - usual // 10
        short = row_names and record.extent == usual - 1 > 1
        if short and _lacks_first_name(record, rows[place + 1 :]):
            spans = any(map(_NUMBER.fullmatch, _names(rows[place + 1])))  # or it is a title
        if (matches, spans) > best_rank:
            best, best_rank = place, (matches, spans)
        if best_rank == (len(expected), True):
            break
    return best


def _lacks_first_name(header: Record, below: list[Record]) -> bool:
    """R's `write.table` starts each row with a name of its own, and has no cell above those."""
    width = len(header.cells) + 1
    return (
        header.extent == width - 1
        and all(len(record.cells) == width for record in below)
        and any(record.extent == width for record in below)
        and len({record.cells[0] for record in below}) == len(below)
    )


def _looks_like_data(names: list[str], below: list[Record], expected: Collection[str]) -> bool:
    if expected and set(expected) <= set(names):
        name = next(iter(expected))
        place = names.index(name)
        column = [cell.strip() for record in below for cell in record.cells[place : place + 1]]
        if len(expected) > 1 or not (name in column or _NUMBER.fullmatch(name)):
            return False
    numbers = [float(name.replace(",", ".")) for name in names if _NUMBER.fullmatch(name)]
    # Years, wavelengths and positions do name columns, and they come in order.
    ordered = len(numbers) > 4 and numbers in (sorted(set(numbers)), sorted(set(numbers))[::-1])
    if 2 * len(numbers) >= len(names) and not ordered and numbers != list(range(len(numbers))):
        return True
    sample = names[:50]
    others = [
        cells for record in below if (cells := _names(Record(0, record.cells[:50]))) != sample
    ]
    recurring = sum(
        any(cells[place : place + 1] == [name] for cells in others)
        for place, name in enumerate(sample)
        if name and not (ordered or name.isdigit())
    )
    return 2 * recurring > len(sample)


def _continues_below(names: list[str], below: list[Record]) -> bool:
    """Whether this is the upper row of a header, with names merged across columns or rows."""
    gaps = [place for place, name in enumerate(names) if place and not name]
    if not gaps or len(below) < 2 or len(below[0].cells) < len(names):
        return False
    second, third = _names(below[0]), _names(below[1])
    return (
        all(second[place] for place in gaps)
        and not any(map(_NUMBER.fullmatch, second))
        and any(map(_NUMBER.fullmatch, third))
    )
