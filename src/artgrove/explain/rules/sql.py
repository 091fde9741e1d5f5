"""A rule list as one CASE expression, in SQLite's dialect."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from math import isfinite
from typing import Any

from artgrove.encoding.cells import level_text
from artgrove.encoding.schema import Column, Schema
from artgrove.explain.conditions import Condition, moment_of
from artgrove.io.text import UNPRINTABLE

_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,15})?")
# A table keeps booleans as numbers, or as the words that its file had.
_TRUTHS = {True: "1, 'true', 'True', 'TRUE'", False: "0, 'false', 'False', 'FALSE'"}


def case(rules: Sequence[tuple[Sequence[Condition], Any]], schema: Schema) -> str:
    """`rules` are conditions and their answer. The last has no conditions."""
    columns = dict(zip(schema.names, schema.inputs, strict=True))
    branches = [
        f"  WHEN {' AND '.join(_clause(one, columns[one.column]) for one in conditions)}"
        f" THEN {literal(answer)}"
        for conditions, answer in rules[:-1]
    ]
    default = literal(rules[-1][1])
    branches = branches or [f"  WHEN 1 = 1 THEN {default}"]  # CASE needs one
    return "\n".join(["CASE", *branches, f"  ELSE {default}", "END"])


def literal(value: Any) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if not isinstance(value, str):
        return repr(value).removesuffix(".0")
    text = "'" + value.replace("'", "''") + "'"
    return UNPRINTABLE.sub(lambda match: f"' || char({ord(match[0])}) || '", text)


def _clause(condition: Condition, column: Column) -> str:
    """A comparison with NULL is never true, so a missing cell passes only where it is let in."""
    name = '"' + column.name.replace('"', '""') + '"'
    if condition.levels:
        levels = ", ".join(one for level in condition.levels for one in _spellings(level, column))
        test = f"{name} {'NOT IN' if condition.negated else 'IN'} ({levels})"
    elif condition.kind == "boolean" and condition.symbol != "*":
        test = f"{name} IN ({_TRUTHS[condition.symbol == '1']})"
    else:
        test = " AND ".join(_bounds(condition, name))
    if not test:
        return f"{name} IS NULL" if condition.missing else f"{name} IS NOT NULL"
    return f"({test} OR {name} IS NULL)" if condition.missing else test


def _bounds(condition: Condition, name: str) -> Iterator[str]:
    for sign, bound in ((">", condition.low), ("<=", condition.high)):
        if isfinite(bound) and condition.kind == "date":
            yield f"julianday({name}) {sign} julianday('{moment_of(bound)}')"
        elif isfinite(bound):
            yield f"{name} {sign} {literal(bound)}"


def _spellings(level: str, column: Column) -> Iterator[str]:
    """Each value that is read as this level: 3 as well as '3', and both forms of an accent."""
    if set(column.levels) <= {"true", "false"}:
        yield str(int(level == "true"))
    yield from map(literal, dict.fromkeys([level, unicodedata.normalize("NFD", level)]))
    if _PLAIN_NUMBER.fullmatch(level):
        number = float(level) if "." in level else int(level)
        if level_text(number) == level:
            yield level
            # pandas stores whole codes as '3.0' once their column has a missing cell.
            if "." not in level and f"{level}.0" not in column.levels:
                yield f"'{level}.0'"
