"""What a rule or a cut asks of one column, in the user's own levels and units."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from artgrove.encoding.schema import Column, Schema
from artgrove.kernels.arrays import Doubles, Flags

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

    @classmethod
    def of_bins(cls, column: Column, marks: Doubles, accepted: Flags) -> "Condition":
        """`marks` are rising cuts or level codes, and `accepted` has a flag for each one's bin.

        The next flag is for all higher numbers or other levels, and the last for missing cells.
        """
        missing, count = bool(accepted[-1]), len(marks)
        if column.kind == "category":
            negated = bool(accepted[count])
            codes = marks[accepted[:count] != negated]
            levels = tuple(sorted(column.levels[int(code)] for code in codes))
            return cls(column.name, "category", levels=levels, negated=negated, missing=missing)
        inside, cuts = np.flatnonzero(accepted[: count + 1]), [-np.inf, *marks.tolist(), np.inf]
        low, high = (cuts[inside[0]], cuts[inside[-1] + 1]) if len(inside) else (np.inf, np.inf)
        return cls(column.name, column.kind, low, high, missing=missing)

    def place_in(self, schema: Schema) -> int:
        """Of its column in the matrix."""
        return [column.name for column in schema.columns].index(self.column)

    @property
    def bound(self) -> float:
        """The finite end of a range that has one."""
        return self.low if self.high == np.inf else self.high

    @property
    def symbol(self) -> str:
        """As in a schema: 0 or 1 for a bit, and * for any other condition."""
        zero, one = self.low < 0 <= self.high, self.low < 1 <= self.high
        if self.kind in ("bit", "boolean") and zero != one:
            return "0" if zero else "1"
        return "*"

    def __str__(self) -> str:
        everything = (self.low, self.high) == (-np.inf, np.inf)
        if self.kind == "category":
            everything = self.negated and not self.levels
            nothing = not (self.negated or self.levels)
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
            return f"{self.column} > {self.text_of(self.low)}"
        upper = f"{self.column} <= {self.text_of(self.high)}"
        return upper if self.low == -np.inf else f"{self.text_of(self.low)} < {upper}"

    def text_of(self, number: float) -> str:
        if self.kind == "date":
            with suppress(OverflowError):
                return str(moment_of(number)).removesuffix(" 00:00:00")
        return repr(float(number)).removesuffix(".0")


def _quoted(level: str) -> str:
    """The level as typed, between marks that it does not hold."""
    marks = next((pair for pair in ("''", '""', "“”") if pair[1] not in level), "«»")
    return f"{marks[0]}{level}{marks[1]}"


def premise_of(conditions: Iterable[Condition]) -> str:
    return " and ".join(map(str, conditions)) or "otherwise"


def moment_of(seconds: float) -> datetime:
    """A date of the matrix as a time in UTC."""
    return datetime(1970, 1, 1) + timedelta(seconds=seconds)
