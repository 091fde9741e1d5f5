"""Rules over binned rows, and the outcome distribution that the matching rules give a row.

A row is one bin number per column. A rule is one 64-bit mask per column, with a bit set for
each bin that it accepts. A column's last bin holds its missing cells.
"""

import numpy as np

from artgrove.kernels.arrays import Bytes, Doubles, Flags, Longs
from artgrove.kernels.jit import inline, kernel

ANY = -1  # every bit set: the "#" of a schema


@inline
def accepts(mask: int, bin_number: int) -> bool:
    return (mask >> np.int64(bin_number)) & 1 == 1


@inline
def span(first: int, last: int) -> int:
    """The mask of the bins from `first` to `last`."""
    return (2 << last) - (1 << first)


@kernel
def match_rules(bins: Bytes, masks: Longs, matched: Flags) -> None:
    """Set `matched[rule, row]` to whether the row meets all the rule's conditions."""
    for rule in range(len(masks)):
        for row in range(len(bins)):
            matched[rule, row] = True
        for column in range(bins.shape[1]):
            mask = masks[rule, column]
            if mask != ANY:
                for row in range(len(bins)):
                    matched[rule, row] &= accepts(mask, bins[row, column])


@kernel
def mix_outcomes(
    weights: Doubles,
    shifts: Doubles,
    outcomes: Doubles,
    knots: Doubles,
    points: Doubles,
    cdf: Doubles,
) -> None:
    """Average, for each row, the rules' distribution functions by `weights[row, rule]`.

    `outcomes[rule]` is given at the `knots`. The average is moved by the sum of the shifts of
    the rules that have weight, and read at the `points`. A row with no weight gets NaN.
    """
    mixed = np.empty(len(knots))
    for row in range(len(weights)):
        total = shift = 0.0
        mixed[:] = 0.0
        for rule in range(len(outcomes)):
            weight = weights[row, rule]
            if weight > 0:
                total += weight
                shift += shifts[rule]
                for knot in range(len(knots)):
                    mixed[knot] += weight * outcomes[rule, knot]
        knot = 0
        for point in range(len(points)):
            at = points[point] - shift
            while knot < len(knots) - 2 and knots[knot + 1] <= at:
                knot += 1
            gap = knots[knot + 1] - knots[knot]
            part = min(max((at - knots[knot]) / gap, 0.0), 1.0) if gap > 0 else 1.0
            cdf[row, point] = (mixed[knot] + part * (mixed[knot + 1] - mixed[knot])) / total
        cdf[row, 0], cdf[row, -1] = 0.0 / total, total / total
