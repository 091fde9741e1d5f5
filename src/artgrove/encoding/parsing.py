"""Numbers and dates that a table holds as strings."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from artgrove.encoding.cells import Cells, Kind, level_counts, level_places
from artgrove.encoding.objects import from_objects
from artgrove.encoding.patterns import ISO_DATE, NUMBER, TRUTHS, spells_missing

FEWEST_ROWS = 3  # that a level needs in order to be named in a file that is handed on
_FEW_VALUES = 12
_NEW_SHARE = 0.1
_SAMPLE = 50
# Zero-padded, too long for a double, or with letters before the digits.
_CODE = re.compile(r"0[0-9]+(?:\.[0-9]+)?$|[0-9]{16,}$|[A-Za-z]+[-/. ]*[0-9]")
# What only a country's conventions would let us read: 1,234.5, $12, 12% and 01/02/2024.
_LOCAL = re.compile(
    r"[+-]?[$€£¥]? ?(?:[0-9]{1,3}(?:[,.][0-9]{3})+|[0-9]+)(?:[.,][0-9]+)? ?[%$€£]?"
    r"|(?:[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}"
    r"|[0-9]{4}/[0-9]{1,2}/[0-9]{1,2})(?: [0-9]{1,2}:.*)?"
)
_NANOSECONDS = re.compile(r"[.,][0-9]{6}([0-9]{1,3})")


def inferred(cells: Cells, name: str) -> Cells:
    """The first strings of a column, as numbers or dates if that is what they spell."""
    if all(map(spells_missing, cells.levels)):
        return Cells("empty", np.full(len(cells.values), np.nan))
    if not spell_values(cells.levels):
        return cells
    texts = _present(cells.levels)
    kind: Kind = "date" if any(map(ISO_DATE.fullmatch, texts[:_SAMPLE])) else "number"
    if kind == "number" and (any(map(_CODE.match, texts)) or _may_be_codes(cells, texts)):
        return cells
    pattern = ISO_DATE if kind == "date" else NUMBER
    odd = next((text for text in texts if not pattern.fullmatch(text)), None)
    if odd is None:
        try:
            return parsed(cells, kind, name)
        except ValueError:  # such as 2024-02-31
            odd = next(text for text in texts if not _is_date(text))
    if len(texts) > _FEW_VALUES and sum(map(_is_value, texts)) >= 0.9 * len(texts):
        raise ValueError(
            f"Column {name!r} holds numbers or dates as text, but {odd!r} is neither a plain "
            "number nor an ISO date. Convert the column, or give it a categorical type."
        )
    return cells


def spell_values(levels: Sequence[str]) -> bool:
    """Whether most of them look like numbers or dates."""
    sample = _present(levels[:: len(levels) // _SAMPLE + 1])
    return 2 * sum(map(_is_value, sample)) > len(sample)


def _present(levels: Sequence[str]) -> list[str]:
    return [level.strip() for level in levels if not spells_missing(level)]


def _is_value(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in (NUMBER, ISO_DATE, _LOCAL))


def _may_be_codes(cells: Cells, texts: list[str]) -> bool:
    """Strings are a common way to say so, and whole numbers that repeat lose little as levels."""
    if not all(map(str.isdecimal, texts)):
        return False
    # The share of cells whose value occurs once is about that of later cells with a new value.
    counts = level_counts(cells)
    return max(map(len, texts)) == 1 or counts.count(1) <= _NEW_SHARE * sum(counts)


def numeric_order(cells: Cells) -> tuple[str, ...]:
    """Of many whole numbers that were kept as levels, and may be amounts after all.

    Rare ones are left out, because a model file names every level of an order.
    """
    if len(cells.levels) <= _FEW_VALUES or not spell_values(cells.levels):
        return ()
    pairs = zip(cells.levels, level_counts(cells), strict=True)
    counts = {level: count for level, count in pairs if not spells_missing(level)}
    if not all(level.isdecimal() and not _CODE.match(level) for level in counts):
        return ()
    return tuple(sorted((level for level in counts if counts[level] >= FEWEST_ROWS), key=int))


def parsed(cells: Cells, kind: Kind, name: str) -> Cells:
    """Levels as the numbers, booleans or dates that a column is known to hold."""
    parse, items = _PARSERS[kind], list[Any]()
    for text in cells.levels:
        try:
            items.append(parse(text))
        except (ValueError, KeyError):
            if not spells_missing(text):
                problem = f"held {kind}s, but now has the text {text!r}"
                raise ValueError(f"Column {name!r} {problem}.") from None
            items.append(np.nan)
    if kind == "date":
        return from_objects(level_places(cells), [*items, None], name)
    return Cells(kind, np.array([*items, np.nan])[level_places(cells)])


def _date(text: str) -> datetime | np.datetime64:
    text = text.strip()
    moment = datetime.fromisoformat(text + "-01" if len(text) == len("2024-01") else text)
    if not (finer := _NANOSECONDS.search(text)):  # which `datetime` drops
        return moment
    utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    rest = int(finer[1].ljust(3, "0"))
    return np.datetime64(utc, "ns") + np.timedelta64(rest, "ns") if rest else moment


def _is_date(text: str) -> bool:
    try:
        _date(text)
    except ValueError:
        return False
    return True


_PARSERS: dict[str, Any] = {
    "number": float,
    "boolean": lambda text: TRUTHS[text.strip().lower().removesuffix(".0")],
    "date": _date,
}
