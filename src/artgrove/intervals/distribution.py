"""Intervals, supports and their calibration, from a distribution function for each row.

`cdf` has a row for each row of data and a column for each edge of the grid. Every function works
on each row alone. A miss is the probability that an interval leaves out.
"""

import numpy as np

from artgrove.intervals.grid import Grid
from artgrove.kernels.arrays import Doubles, Flags, Longs

_LOW_SHARES = np.array([0.5, 0.35, 0.65, 0.2, 0.8, 0.08, 0.92, 0.005, 0.995])
_CENTRING = 1e-3  # the probability that a bounded interval may give up to be central
_SPIKE = 0.01  # the probability that makes a single tied value a stretch of its own
_REACH = 0.03  # of the window that densities are averaged over, as a share of the target's range


def _between(
    cdf: Doubles, cell: Longs, part: Doubles, rows: slice | Longs = slice(None)
) -> Doubles:
    return cdf[rows, cell] * (1 - part) + cdf[rows, cell + 1] * part


def mean(grid: Grid, cdf: Doubles) -> Doubles:
    middles = grid.edges[:-1] / 2 + grid.edges[1:] / 2 - grid.edges[0]
    return grid.edges[0] + (np.diff(cdf, axis=1) * middles).sum(axis=1)


def quantiles(grid: Grid, cdf: Doubles, levels: Doubles) -> Doubles:
    """Each row's quantiles at its own row of levels."""
    cell = (cdf[:, None, 1:-1] < levels[:, :, None]).sum(axis=2, dtype=np.uint16).astype(np.intp)
    below, above = (np.take_along_axis(cdf, at, axis=1) for at in (cell, cell + 1))
    part = ((levels - below) / np.maximum(above - below, 1e-300)).clip(0, 1)
    return grid.edges[cell] + part * (grid.edges[cell + 1] - grid.edges[cell])


def bounded_interval(grid: Grid, cdf: Doubles, width: float) -> Doubles:
    """The interval of this width that holds the most probability, and is central among equals."""
    least, greatest = grid.edges[[0, -1]]
    spare = (width - (greatest - least)) / 2
    if spare >= 0:
        return np.tile([least - spare, greatest + spare], (len(cdf), 1))
    # The distribution function is linear in each cell, so a best interval has an end on an edge.
    starts = grid.edges[grid.edges <= max(greatest - width, least)]
    stops = grid.edges[grid.edges >= min(least + width, greatest)]
    lows, highs = np.r_[starts, stops - width], np.r_[starts + width, stops]
    held = _between(cdf, *grid.locate(highs, True)) - _between(cdf, *grid.locate(lows, False))
    off_centre = abs(lows + width / 2 - mean(grid, cdf)[:, None]) / (greatest - least)
    best = (held - _CENTRING * off_centre).argmax(axis=1)
    return np.column_stack([lows[best], highs[best]])


def _low_share(grid: Grid, cdf: Doubles, coverage: float) -> Doubles:
    """How much of the miss lies below the shortest interval that has this probability.

    Keeping that share as the miss varies makes a row's intervals nest, as calibration needs.
    """
    below = (1 - coverage) * _LOW_SHARES
    ends = quantiles(grid, cdf, np.r_[below, below + coverage][None])
    return _LOW_SHARES[(ends[:, len(below) :] - ends[:, : len(below)]).argmin(axis=1)]


def covering_interval(grid: Grid, cdf: Doubles, coverage: float, miss: float) -> Doubles:
    below = miss * _low_share(grid, cdf, coverage)
    return quantiles(grid, cdf, np.column_stack([below, below + 1 - miss]))


def _densest_first(grid: Grid, cdf: Doubles) -> tuple[Longs, Doubles]:
    """Cells by density, and their masses. A window about each keeps supports from crumbling."""
    edges, mass = grid.edges, np.diff(cdf, axis=1)
    reach = _REACH * np.ptp(np.interp([0.01, 0.99], grid.marginal, edges))
    lows, highs = (edges[:-1] - reach).clip(min=edges[0]), (edges[1:] + reach).clip(max=edges[-1])
    held = _between(cdf, *grid.locate(highs, True)) - _between(cdf, *grid.locate(lows, False))
    density = held / np.where(highs > lows, highs - lows, 1)
    # A tied value takes no room, and so comes first. But every row gives it some probability.
    tied = np.flatnonzero(np.diff(edges) == 0)
    first, last = edges.searchsorted(edges[tied]), edges.searchsorted(edges[tied], "right") - 1
    spikes = cdf[:, last] - cdf[:, first] >= _SPIKE
    density[:, tied] = np.where(spikes, mass[:, tied] * 1e300, density[:, tied])
    order = np.argsort(-density, axis=1, kind="stable")
    return order, np.take_along_axis(mass, order, axis=1)


def support(grid: Grid, cdf: Doubles, width: float | None, miss: float) -> list[Doubles]:
    """The densest stretches of the target, up to a total `width`, or else leaving out `miss`."""
    order, mass = _densest_first(grid, cdf)
    widths = np.diff(grid.edges)
    costs, budget = (mass, 1 - miss) if width is None else (widths[order], width)
    left = budget - (costs.cumsum(axis=1) - costs)
    taken = np.empty_like(mass)
    parts = np.divide(left.clip(0, costs), costs, out=1.0 * (left > 0), where=costs > 0)
    np.put_along_axis(taken, order, parts, axis=1)
    # The one cell that is taken in part leans on a neighbour that is taken whole.
    leans_up = np.pad(taken[:, 1:] == 1, [(0, 0), (0, 1)])
    lows = np.where(leans_up, grid.edges[:-1] + (1 - taken) * widths, grid.edges[:-1])
    highs = np.where(leans_up | (taken == 1), grid.edges[1:], grid.edges[:-1] + taken * widths)
    return list(map(_joined, lows, highs, taken > 0))


def _joined(lows: Doubles, highs: Doubles, taken: Flags) -> Doubles:
    lows, highs = lows[taken], highs[taken]
    apart = lows[1:] > highs[:-1]
    return np.column_stack([lows[np.r_[True, apart]], highs[np.r_[apart, True]]])


def largest_misses(grid: Grid, cdf: Doubles, y: Doubles, coverage: float) -> Doubles:
    """The largest miss at which each row's interval, and its support, would still hold its y."""
    rows, share = np.arange(len(y)), _low_share(grid, cdf, coverage)
    (first, start), (last, stop) = grid.locate(y, False), grid.locate(y, True)
    at_most, at_least = _between(cdf, last, stop, rows), 1 - _between(cdf, first, start, rows)
    order, mass = _densest_first(grid, cdf)
    holds = (grid.edges[order] <= y[:, None]) & (y[:, None] <= grid.edges[order + 1])
    sparser = np.where(holds, 1 - mass.cumsum(axis=1) + mass / 2, 0).max(axis=1)
    outer = np.minimum(at_most / share, at_least / (1 - share))
    return np.column_stack([outer, sparser]).clip(0, 1)


def calibrated_miss(misses: Doubles, coverage: float) -> float:
    """The conformal quantile of held-out rows' largest misses: 0 if there are too few."""
    rank = int((len(misses) + 1) * (1 - coverage) + 1e-9)
    return float(np.partition(misses, rank - 1)[rank - 1]) if 0 < rank <= len(misses) else 0.0
