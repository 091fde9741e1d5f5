"""Rules as a reader wants them: in the user's own columns, levels and units."""

from dataclasses import dataclass, replace
from math import floor, log10
from typing import Any

import numpy as np

from artgrove.encoding.binning import Binning
from artgrove.encoding.schema import Schema
from artgrove.explain.conditions import Condition, premise_of
from artgrove.intervals.kernels.conditions import ANY
from artgrove.kernels.arrays import Doubles, Longs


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
        return premise_of(self.conditions)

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


def rules_for_the_rest(model: Any) -> list[Rule]:
    """PASS's default rule, to end a list with, unless no row is left for it."""
    default = model.default_rule_
    return [default] if default and default.n_rows else []


def conditions_of(
    masks: Longs, schema: Schema, binning: Binning, matrix: Doubles
) -> tuple[tuple[Condition, ...], str]:
    """One rule's conditions and its schema. The rows in `matrix` tell which columns are bits."""
    conditions, symbols = [], ["#"] * len(masks)
    for place in np.flatnonzero(masks != ANY).tolist():
        column, size, cells = schema.columns[place], binning.sizes[place], matrix[:, place]
        accepted = (masks[place] >> np.arange(size) & 1).astype(bool)
        condition = Condition.of_bins(column, binning.marks_of(place), accepted)
        if column.kind == "number" and np.isin(cells[~np.isnan(cells)], (0, 1)).all():
            condition = replace(condition, kind="bit")
        conditions.append(condition)
        symbols[place] = condition.symbol
    return tuple(conditions), "".join(symbols)
