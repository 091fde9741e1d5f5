"""Why a classifier answered as it did: plain attributes that also read as text."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from artgrove.io.text import printable

_LEVELS_SHOWN, _COLUMNS_SHOWN = 5, 6
_FAINT = 0.005  # a share that would be printed as 0%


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
        counts += [] if self.rows is None else [_rows_text(self.rows)]
        return f"{self.text}  ({' of '.join(counts)})"


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The part of an explanation that depends on the kind of model."""

    runner_up: Any  # None if the model knows one class
    features: dict[str, float]  # each column's share of the lead over the runner-up, largest first
    box: Box | None = None  # that spoke most for the prediction
    rival: Box | None = None  # the runner-up's best box in the same network
    path: tuple[Step, ...] = ()
    voters: tuple[int, int] = (1, 1)  # those for the prediction, and all: boxes or hierarchies


@dataclass(frozen=True, kw_only=True)
class Explanation(Evidence):
    """The reasons for one prediction. `str` gives them as text."""

    prediction: Any
    probability: float
    runner_up_probability: float
    values: dict[str, Any] = field(repr=False)  # the row, as the model read it

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        lines = [f"Prediction: {self.prediction} ({self.probability:.1%})"]
        if self.runner_up is not None:
            lines.append(f"Runner-up:  {self.runner_up} ({self.runner_up_probability:.1%})")
        if self.voters[1] > 1:
            kind = "hierarchies" if self.path else "boxes"
            lines.append(f"Votes:      {self.voters[0]} of {self.voters[1]} {kind}; one is shown")
        if self.features:
            leading = [entry for entry in self.features.items() if entry[1] > _FAINT]
            leading = (leading or list(self.features.items()))[:_COLUMNS_SHOWN]
            lines += ["Columns that counted:", *(self._counted(*entry) for entry in leading)]
        if self.path:
            counted = self.path[0].rows is not None
            lines += [f"Path, with the share of {self.prediction}:" if counted else "Path:"]
            lines += [f"  {step}" for step in self.path]
            lines += ["These shares decided, and no box."] * (counted and not self.box)
        for title, box in (("Deciding box", self.box), ("Runner-up's box", self.rival)):
            lines += self._box_lines(title, box) if box else []
        return [printable(line) for line in lines]

    def _counted(self, name: str, share: float) -> str:
        return f"  {share:4.0%}  {name} = {cell_text(self.values[name])}"

    def _this_row(self, name: str) -> str:
        """`values` has no derived columns."""
        return f"  (this row: {cell_text(self.values[name]) if name in self.values else 'outside'})"

    def _box_lines(self, title: str, box: Box) -> list[str]:
        where = f"outside it in {len(box.outside):,} of {len(box.spans):,} columns"
        where = where if box.outside else "inside it"
        ranked = dict.fromkeys([*self.features, *box.outside, *box.spans])
        spanned = [name for name in ranked if name in box.spans]
        apart = [name for name in spanned if name in box.outside][: _COLUMNS_SHOWN // 2]
        chosen = list(dict.fromkeys(apart + spanned))[:_COLUMNS_SHOWN]
        shown = [name for name in spanned if name in chosen]
        return [
            f"{title}: {box.label}, from {_rows_text(box.rows)}; this row is {where}",
            *(
                f"  {name}: {box.spans[name]}"
                + (self._this_row(name) if name in box.outside else "")
                for name in shown
            ),
        ]


def _rows_text(rows: float) -> str:
    return f"{rows:,.6g} row{'s' * (rows != 1)}" if rows < 1e5 else f"{rows:,.0f} rows"
