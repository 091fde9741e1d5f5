"""Round thresholds that put a cell on the same side in single and in double precision."""

from itertools import pairwise

import numpy as np

from artgrove.encoding.binning import FINE_BINS, round_cuts
from artgrove.encoding.rounding import roundest
from artgrove.encoding.schema import Column
from artgrove.kernels.arrays import Doubles, Longs

_CANDIDATES = 8


def digits_of(number: float) -> int:
    return len(f"{abs(number):.14e}".partition("e")[0].replace(".", "").rstrip("0")) or 1


def thresholds(column: Column, values: Doubles, counts: Longs) -> list[float]:
    """`round_cuts`, each moved a little if float32 would round it up.

    A float32 cell that prints as 0.3 is 0.30000001. It fails `<= 0.3` as a double, but meets it in
    NumPy, in DuckDB and to the eye. No cell can do that with 0.35, which float32 rounds down.
    """
    cuts = round_cuts(column, values, counts)
    if column.kind != "number":
        return cuts
    return sorted({cut if _least_safe(cut) <= cut else _moved(cut, values) for cut in cuts})


def _least_safe(number: float) -> float:
    """The nearest float32, or the decimal that it prints as if that is larger."""
    with np.errstate(over="ignore"):
        single = np.float32(number)
    return max(float(single), float(str(single)))


def _moved(cut: float, values: Doubles) -> float:
    """The cut stays where its neighbours are too close, or too large, for float32 to part them."""
    above, slack = values.searchsorted(cut, "right"), len(values) // (2 * FINE_BINS)
    low, high = values.take([above - 1 - slack, above + slack], mode="clip").tolist()
    edges = np.linspace(low, high, _CANDIDATES + 1).tolist()
    candidates = [_least_safe(low), *(roundest(*span) for span in pairwise(edges))]
    safe = (one for one in candidates if low <= one < high and _least_safe(one) <= one)
    return min(safe, key=lambda one: (digits_of(one), abs(one - (low + high) / 2)), default=cut)
