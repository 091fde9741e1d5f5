"""Rules as a reader wants them: in the user's own columns, levels and units."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from math import floor, log10

import numpy as np

from artgrove.classifier_system.binning import Binning
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.conditions import ANY
from artgrove.tables.schema import Schema

_LEVELS_SHOWN = 8


@dataclass(frozen=True)
class Condition:
    """What a rule asks of one column.

    A number, boolean or date (in seconds) must lie in `low < value <= high`. A category must be
    one of the `levels` or, if `negated`, none of them. A missing cell passes if `missing`.
    """

    column: str
    kind: str  # the column's, or "bit" for numbers that are all 0 or 1
    low: float = -np.inf
    high: float = np.inf
    levels: tuple[str, ...] = ()
    negated: bool = False
    missing: bool = False

    @property
    def symbol(self) -> str:
        """As in a schema: 0 or 1 for a bit, and * for any other condition."""
        if self.kind in ("bit", "boolean") and (self.low < 0 <= self.high) != (
            self.low < 1 <= self.high
        ):
            return "0" if self.low < 0 else "1"
        return "*"

    def __str__(self) -> str:
        everything = (self.low, self.high) == (-np.inf, np.inf)
        if self.kind == "category":
            everything, nothing = (
                self.negated and not self.levels,
                not (self.negated or self.levels),
            )
        else:
            nothing = self.low >= self.high
        if nothing or everything:
            return f"{self.column} is {'missing' if nothing else 'not missing'}"
        return f"({self._test()} or missing)" if self.missing else self._test()

    def _test(self) -> str:
        if self.kind == "category":
            names = [_quoted(level) for level in self.levels[:_LEVELS_SHOWN]]
            if len(self.levels) == 1:
                return f"{self.column} {'!=' if self.negated else '='} {names[0]}"
            names += [f"{len(self.levels) - len(names)} more"] * (len(self.levels) > len(names))
            return f"{self.column} {'not in' if self.negated else 'in'} ({', '.join(names)})"
        if self.symbol != "*":
            return f"{self.column} = {self.symbol if self.kind == 'bit' else self.symbol == '1'}"
        if self.high == np.inf:
            return f"{self.column} > {self._value(self.low)}"
        upper = f"{self.column} <= {self._value(self.high)}"
        return upper if self.low == -np.inf else f"{self._value(self.low)} < {upper}"

    def _value(self, number: float) -> str:
        if self.kind == "date":
            return str(datetime(1970, 1, 1) + timedelta(seconds=number)).removesuffix(" 00:00:00")
        return repr(float(number)).removesuffix(".0")


def _quoted(level: str) -> str:
    """The level as typed, between marks that it does not hold."""
    marks = next((pair for pair in ("''", '""', "“”") if pair[1] not in level), "«»")
    return f"{marks[0]}{level}{marks[1]}"


@dataclass(frozen=True)
class Rule:
    """Under these conditions the target usually lands in this interval.

    The counts come from the model's sample of its training rows, so they flatter a little.
    """

    conditions: tuple[Condition, ...]  # none for the rule that takes all other rows
    schema: str  # a symbol for each column: # for no condition, else `Condition.symbol`
    interval: tuple[float, float]
    n_rows: int  # that meet the conditions
    support: float  # their share of all rows
    hit_rate: float  # the share of them with the target in the interval
    strength: float  # the rule's weight among the rules that match a row
    shift: float  # what it adds to the target's normal score, where rules add up; otherwise 0

    @property
    def premise(self) -> str:
        return " and ".join(map(str, self.conditions)) or "otherwise"

    @property
    def outcome(self) -> str:
        """The interval, with digits enough to show its width."""
        low, high = self.interval
        if not low < high:
            return f"{low:.15g}"
        places = 2 - floor(log10(high - low))
        return " to ".join(f"{round(end, places) + 0.0:.15g}" for end in self.interval)

    def __str__(self) -> str:
        opening = f"if {self.premise} then" if self.conditions else self.premise
        effect = ", raises" if self.shift > 0 else ", lowers" if self.shift < 0 else ""
        counts = f"support {self.support:.1%}, hit rate {self.hit_rate:.1%}"
        return f"{opening} {self.outcome} ({counts}{effect})"


def conditions_of(
    masks: Longs, schema: Schema, binning: Binning, matrix: Doubles
) -> tuple[tuple[Condition, ...], str]:
    """One rule's conditions and its schema. The rows in `matrix` tell which columns are bits."""
    conditions, symbols = [], ["#"] * len(masks)
    for place in np.flatnonzero(masks != ANY):
        column, size, cells = schema.columns[place], binning.sizes[place], matrix[:, place]
        accepted = (masks[place] >> np.arange(size) & 1).astype(bool)
        marks, missing = binning.marks[place, : size - 2], bool(accepted[-1])
        if binning.ordered[place]:
            inside, cuts = np.flatnonzero(accepted[:-1]), [-np.inf, *marks.tolist(), np.inf]
            low, high = (cuts[inside[0]], cuts[inside[-1] + 1]) if len(inside) else (np.inf, np.inf)
            bits = column.kind == "number" and np.isin(cells[~np.isnan(cells)], (0, 1)).all()
            condition = Condition(
                column.name, "bit" if bits else column.kind, low, high, missing=missing
            )
        else:
            negated = bool(accepted[-2])
            codes = marks[accepted[:-2] != negated]
            levels = tuple(sorted(column.levels[int(code)] for code in codes))
            condition = Condition(
                column.name, "category", levels=levels, negated=negated, missing=missing
            )
        conditions.append(condition)
        symbols[place] = condition.symbol
    return tuple(conditions), "".join(symbols)
