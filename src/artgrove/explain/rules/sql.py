"""A rule list as one CASE expression."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from math import isfinite
from typing import Any

import numpy as np

from artgrove.encoding.cells import level_text
from artgrove.encoding.column import Column, DerivedColumn
from artgrove.encoding.dates import CYCLES, DAY
from artgrove.encoding.schema import Schema
from artgrove.explain.conditions import Condition
from artgrove.explain.rules.dialects import DIALECTS, Dialect, SQLite

_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,20})?")
# A table keeps booleans as such, as numbers, or as the words that its file had.
_TRUTHS = {"1": "'true', '1', '1.0'", "0": "'false', '0', '0.0'"}


def dialect_named(name: str) -> Dialect:
    if not isinstance(name, str) or name not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}; not {name!r}.")
    return DIALECTS[name]


def case(rules: Sequence[tuple[Sequence[Condition], Any]], schema: Schema, dialect: Dialect) -> str:
    """`rules` are conditions and their answer. The last has no conditions."""
    branches = [
        f"  WHEN {' AND '.join(_clause(one, schema, dialect) for one in conditions)}"
        f" THEN {dialect.literal(answer)}"
        for conditions, answer in rules[:-1]
    ]
    default = dialect.literal(rules[-1][1])
    branches = branches or [f"  WHEN 1 = 1 THEN {default}"]  # CASE needs one
    return "\n".join(["CASE", *branches, f"  ELSE {default}", "END"])


def _clause(condition: Condition, schema: Schema, dialect: Dialect) -> str:
    """A comparison with NULL is never true, so a missing cell passes only where it is let in."""
    column = schema.columns[condition.place_in(schema)]
    cell = _cell(column, schema, dialect)
    if condition.levels:
        levels = (one for level in condition.levels for one in _spellings(level, column, dialect))
        test = f"{cell} {'NOT IN' if condition.negated else 'IN'} ({', '.join(levels)})"
    elif condition.kind == "boolean":
        test = f"{cell} IN ({_TRUTHS[condition.symbol]})" if condition.symbol != "*" else ""
    else:
        test = " AND ".join(_bounds(condition, cell, dialect))
    if not test:
        return f"{cell} IS NULL" if condition.missing else f"{cell} IS NOT NULL"
    return f"({test} OR {cell} IS NULL)" if condition.missing else test


def _cell(column: Column, schema: Schema, dialect: Dialect) -> str:
    """The column's value as the conditions compare it."""
    if isinstance(column, DerivedColumn):
        return f"({_from_dates(column, schema, dialect)})"
    name = dialect.name(column.name)
    if column.kind == "boolean":
        return f"NULLIF(lower(CAST({name} AS TEXT)), 'nan')"
    if column.kind != "category":
        return dialect.seconds(name) if column.kind == "date" else dialect.number(name)
    if isinstance(dialect, SQLite):
        return name
    text = f"CAST({name} AS TEXT)"
    if all(map(_PLAIN_NUMBER.fullmatch, column.levels)):  # codes may be stored as floats
        return f"NULLIF(NULLIF({text}, 'NaN'), 'nan')"
    return text


def _from_dates(column: DerivedColumn, schema: Schema, dialect: Dialect) -> str:
    derivation = next(one for one in schema.derivations or () if one.source == column.source)
    seconds = _cell(schema.inputs[column.source], schema, dialect)
    if column.part in CYCLES:
        shift = f" + {dialect.double(derivation.offset)}" if derivation.offset else ""
        return dialect.date_part(column.part, seconds + shift, derivation.zone)
    place = list(derivation.columns(schema.inputs)).index(column) - len(CYCLES)
    return f"({seconds} - {_cell(schema.inputs[derivation.since[place]], schema, dialect)}) / {DAY}"


def _bounds(condition: Condition, cell: str, dialect: Dialect) -> Iterator[str]:
    for sign, bound in ((">", condition.low), ("<=", condition.high)):
        if isfinite(bound):
            comment = f" /* {condition.text_of(bound)} */" if condition.kind == "date" else ""
            yield f"{cell} {sign} {dialect.double(float(bound))}{comment}"


def _spellings(level: str, column: Column, dialect: Dialect) -> Iterator[str]:
    """Each value that is read as this level: 3 as well as '3', and both forms of an accent."""
    texts, numbers = [level, unicodedata.normalize("NFD", level)], []
    if set(column.levels) <= {"true", "false"}:
        numbers.append(str(int(level == "true")))
    if _PLAIN_NUMBER.fullmatch(level):
        number = float(level) if "." in level else int(level)
        if level_text(number) == level:
            numbers.append(level)
            # pandas stores whole codes as '3.0' once their column has a missing cell.
            if "." not in level:
                texts.append(f"{level}.0")
            elif float(np.float32(number)) == number:
                texts.append(str(np.float32(number)))
    if isinstance(dialect, SQLite):  # which compares the cell as it is stored, not its text
        yield from numbers
    for text in dict.fromkeys(texts + numbers):
        if text == level or text not in column.levels:
            yield dialect.literal(text)
