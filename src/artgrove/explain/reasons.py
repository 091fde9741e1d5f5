"""The parts of an explanation: plain attributes that also read as text."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from artgrove.io.text import shortened
from artgrove.kernels.arrays import Doubles

_LEVELS_SHOWN = 5


def cell_text(cell: Any, exact: bool = False) -> str:
    """Unless `exact`, a number keeps six digits or four decimals, whichever says more."""
    if isinstance(cell, datetime):
        return re.sub(" 00:00:00$", "", cell.isoformat(" ", "seconds"))
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        short = cell if exact else round(cell, 4) if abs(cell) >= 100 else float(f"{cell:.6g}")
        return repr(short).removesuffix(".0")
    return "missing" if cell is None else str(cell)


def levels_text(levels: tuple[Any, ...]) -> str:
    more = f" or {len(levels) - _LEVELS_SHOWN:,} more" * (len(levels) > _LEVELS_SHOWN)
    return (" or ".join(map(cell_text, levels[:_LEVELS_SHOWN])) or "no known level") + more


@dataclass(frozen=True)
class Span:
    """What a box holds of one column: the values from `low` to `high`, or some `levels`."""

    low: Any = None
    high: Any = None
    levels: tuple[Any, ...] | None = None
    missing: bool = False  # whether it also holds a missing cell

    def __str__(self) -> str:
        if self.levels is not None:
            return levels_text(self.levels + (None,) * self.missing)
        ends = dict.fromkeys(map(cell_text, (self.low, self.high)))
        return " to ".join(ends) + " or missing" * self.missing


@dataclass(frozen=True)
class Box:
    """A category of a network, as one row meets it."""

    label: Any  # None for a box that only routes
    rows: float  # the weight of the rows that it has learned
    spans: dict[str, Span]
    outside: tuple[str, ...]  # the columns in which the row lies outside it


@dataclass(frozen=True)
class Step:
    """One choice on the way down a hierarchy."""

    text: str
    columns: tuple[str, ...]  # that the choice looked at
    share: float | None  # of the predicted class among `rows`, or the choice's probability
    rows: int | None = None  # training rows that went this way
    threshold: Any = None  # of a cut on one number or date
    box: Box | None = None  # that the row chose

    def __str__(self) -> str:
        counts = [] if self.share is None else [f"{self.share:.0%}"]
        counts += [] if self.rows is None else [rows_text(self.rows)]
        return f"{self.text}  ({' of '.join(counts)})"


@dataclass(frozen=True)
class Reason:
    """One column's signed part in an answer."""

    column: str
    value: Any  # of the `part`, if there is one
    contribution: float
    part: str | None = None  # the derived column of a date that counted most
    words: tuple[str, ...] = ()  # of a text: those that counted most

    def __str__(self) -> str:
        if self.words:
            return f"{self.column} has {', '.join(repr(shortened(one, 30)) for one in self.words)}"
        name = self.part or self.column
        if self.value is None:
            return f"{name} is missing"
        return f"{name} = {shortened(cell_text(self.value), 100)}"


class Evidence(NamedTuple):
    """The part of an explanation that depends on the kind of classifier."""

    runner_up: Any  # None if the model knows one class
    box: Box | None = None  # that spoke most for the prediction
    rival: Box | None = None  # the runner-up's best box in the same network
    path: tuple[Step, ...] = ()
    voters: tuple[int, int] = (1, 1)  # those for the prediction, and all: boxes or hierarchies
    leads: Doubles | None = None  # of a flat network: by how much each column favours `box`


def rows_text(rows: float) -> str:
    return f"{rows:,.6g} row{'s' * (rows != 1)}" if rows < 1e5 else f"{rows:,.0f} rows"
