"""Measures with margins of error. Each is worked out on all rows, and again without each block.

Rows that are not independent, such as those of one person or one day, share a block. So a margin
is as wide as the number of people or days makes it.
"""

from typing import Any

import numpy as np
import scipy

from artgrove.kernels.arrays import Doubles, Longs

_BLOCKS = 40


class Jackknife:
    """Its measures are arrays: first the value on all rows, then one without each block."""

    def __init__(self, units: Longs) -> None:
        """Units with neighbouring numbers share a block."""
        ranks = np.unique(units, return_inverse=True)[1]
        self.units = int(ranks.max()) + 1
        self.count = min(self.units, _BLOCKS)
        self.blocks = ranks * self.count // self.units

    def sums(self, values: np.ndarray | None, bins: Longs | int = 0, size: int = 1) -> Doubles:
        """(1 + blocks, size): the values' sum in each bin, or without values the rows."""
        each = np.bincount(self.blocks * size + bins, values, self.count * size).reshape(-1, size)
        total = each.sum(axis=0, dtype=float)
        return np.vstack([total, total - each])

    def mean(self, values: np.ndarray, counted: np.ndarray | None = None) -> Doubles:
        return ratio(self.sums(values), self.sums(counted))[:, 0]

    def margin(self, measure: Doubles) -> float | None:
        """Half of a 95% confidence interval."""
        others = measure[1:][np.isfinite(measure[1:])]
        if len(others) < 2:
            return None
        return finite(
            scipy.stats.t.ppf(0.975, len(others) - 1) * np.sqrt(len(others) - 1) * others.std()
        )

    def summary(self, measures: dict[str, Doubles]) -> dict:
        """Plain values, and their `margins`."""
        margins = {name: self.margin(measure) for name, measure in measures.items()}
        for share in margins.keys() & {"accuracy", "hit_rate"}:  # the rule of three, for no miss
            margins[share] = max(margins[share] or 0, min(3 / self.units, 1))
        return {name: finite(one[0]) for name, one in measures.items()} | {"margins": margins}


def ratio(part: Doubles, whole: Doubles) -> Doubles:
    return part / np.where(whole > 0, whole, np.nan)


def finite(number: Any) -> float | None:
    return float(number) if np.isfinite(number) else None
