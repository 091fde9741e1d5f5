"""What the user can say of a table file, and what a model remembers of the file it learned from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Decimal = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]
Lookalikes = Literal["merge", "keep"]


@dataclass(frozen=True)
class ReadOptions:
    """None leaves a matter to the reader, which stops where the file does not settle it."""

    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    numeric: Sequence[str] = ()
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    missing: Sequence[str] = ()
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    no_header: bool = False
    units_rows: int = 0
    footer_rows: int | None = None
    decimal: Decimal | None = None
    dates: DateOrder | None = None
    last_year: int | None = None
    lookalikes: Lookalikes | None = None


@dataclass(frozen=True)
class Unit:
    column: str
    symbol: str


@dataclass(frozen=True)
class Origin:
    """Kept in the model file, so that later files are read as the first one was."""

    target: str | None = None
    missing: tuple[str, ...] = ()
    units: tuple[Unit, ...] = ()
    separator: str = ""
    decimal: Decimal | None = None
    dates: DateOrder | None = None
    lookalikes: Lookalikes | None = None
    last_year: int | None = None
