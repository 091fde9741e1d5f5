"""How each database spells names and values, and how it reads a cell as `predict` does."""

import re
from functools import cache
from typing import Any

import numpy as np

from artgrove.encoding.dates import DAY, offset_changes
from artgrove.io.text import UNPRINTABLE

# A backslash is an escape under some of PostgreSQL's settings.
_BY_CODE = re.compile(rf"{UNPRINTABLE.pattern}|\\")
# If no column has such a name, DuckDB calls a function of that name, even in quotes.
_DUCKDB_FUNCTIONS = (
    "(?i)(current_|session_)?user|current_(role|date|schema|catalog)|(current_|local)time(stamp)?"
)
# PostgreSQL takes these for abbreviations, which have no summer time.
_ZONE_LINKS = {
    "CET": "Europe/Brussels",
    "MET": "Europe/Brussels",
    "EET": "Europe/Athens",
    "WET": "Europe/Lisbon",
}


class Dialect:
    """PostgreSQL's, which DuckDB follows. Each reading of a cell is NULL if the cell is missing."""

    quote, character = '"', "chr"

    def name(self, column: str) -> str:
        return self.quote + column.replace(self.quote, 2 * self.quote) + self.quote

    def literal(self, value: Any) -> str:
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        if isinstance(value, float):
            return self.double(value)
        if not isinstance(value, str):
            return repr(value)
        text = "'" + value.replace("'", "''") + "'"
        return _BY_CODE.sub(lambda match: f"' || {self.character}({ord(match[0])}) || '", text)

    def double(self, value: float) -> str:
        """A bare number would be a decimal."""
        return f"'{value!r}'::float8"

    def number(self, cell: str) -> str:
        """NaN would be greater than every number."""
        return f"NULLIF({cell}::float8, 'NaN')"

    def seconds(self, cell: str) -> str:
        """Since 1970 in UTC, whatever the time zone of the connection."""
        return f"EXTRACT(EPOCH FROM {cell})::float8"

    def date_part(self, part: str, seconds: str, zone: str) -> str:
        """As in `dates.date_parts`."""
        zone = self.literal(_ZONE_LINKS.get(zone, zone) or "UTC")
        local = f"(to_timestamp(trunc({seconds})) AT TIME ZONE {zone})"
        if part == "hour":
            return f"{self.seconds(f'{local}::time')} / 3600"
        field = {"weekday": "ISODOW", "month": "MONTH", "day of year": "DOY"}[part]
        return f"EXTRACT({field} FROM {local})"


class DuckDB(Dialect):
    def name(self, column: str) -> str:
        name = super().name(column)
        if not re.fullmatch(_DUCKDB_FUNCTIONS, column):
            return name
        is_column = f"lower(alias({name})) = '{column.lower()}'"
        return f"CASE WHEN {is_column} THEN {name} ELSE error('No column {column}') END"


class SQLite(Dialect):
    quote, character = "`", "char"  # in double quotes, an unknown name would be read as a string

    def double(self, value: float) -> str:
        return repr(value)

    def number(self, cell: str) -> str:
        """SQLite stores NaN as NULL."""
        return f"CAST({cell} AS REAL)"

    def seconds(self, cell: str) -> str:
        """`julianday` rounds to milliseconds, so the fraction comes from the text itself."""
        fraction = f"CAST('0' || substr({cell}, 20) AS REAL)"
        return f"(round((julianday({cell}) - 2440587.5) * {DAY} - {fraction}) + {fraction})"

    def date_part(self, part: str, seconds: str, zone: str) -> str:
        local = f"CAST({seconds} AS INTEGER)"
        if zone:  # SQLite knows no time zones
            local = f"(SELECT utc + {_utc_offset(zone)} FROM (SELECT {local} AS utc))"
        if part == "hour":
            return f"({local} % {DAY} + {DAY}) % {DAY} / 3600.0"
        field = {"weekday": "w", "month": "m", "day of year": "j"}[part]
        number = f"CAST(strftime('%{field}', {local}, 'unixepoch') AS INTEGER)"
        return f"({number} + 6) % 7 + 1" if part == "weekday" else number


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgresql": Dialect()}


@cache
def _utc_offset(name: str) -> str:
    """A zone's offset at the time `utc`, from a list of its changes."""
    changes, offsets = offset_changes(name, np.arange("1900", "2100", dtype="datetime64[D]"))
    branches = " ".join(map("WHEN utc < {} THEN {}".format, changes, offsets))
    return f"CASE {branches} ELSE {offsets[-1]} END" if branches else str(offsets[-1])
