"""Learn which features a table's columns give, and how to scale them onto [0, 1].

A number gives one feature. A category gives one for each of its first OWN_LEVELS levels, and
HASH_BITS more for all the rest. A column with missing cells gives one more that says so.
Features are only ever appended, so what was learned on the earlier ones stays valid.
"""

import numpy as np

from artgrove.kernels.arrays import Doubles
from artgrove.kernels.features import (
    HASH,
    HASH_BITS,
    LEVEL,
    MISSING,
    OWN_LEVELS,
    VALUE,
    Coding,
    column_ranges,
    interpolate_rows,
    mid_ranks,
)
from artgrove.tables.checks import require, within
from artgrove.tables.schema import Schema

_QUANTILES = 31  # with both ends, 32 segments: five steps of a binary search
_SAMPLE = 4096  # rows that quantiles and medians are read from


def learn_coding(schema: Schema, matrix: Doubles, quantiles: bool) -> Coding:
    """Linear min-max scaling or, with `quantiles`, the mean of that and each value's rank."""
    knots = np.empty((0, _QUANTILES + 2 if quantiles else 2))
    none = np.empty(0, np.int64)
    return add_features(Coding(none, none, knots[:, 0], knots, knots, knots[:, 0]), schema, matrix)


def add_features(coding: Coding, schema: Schema, matrix: Doubles) -> Coding:
    """Append the features that new levels and missing cells call for, at full weight."""
    gaps = column_ranges(matrix)[2]
    gaps[coding.column[coding.role == MISSING]] = True
    codes = np.where(np.isin(coding.role, (LEVEL, HASH)), coding.argument, 0).astype(np.int64)
    held = set(zip(coding.column.tolist(), coding.role.tolist(), codes.tolist(), strict=True))
    new = [feature for feature in _features(schema, gaps.tolist()) if feature not in held]
    if not new:
        return coding
    column, role, code = np.array(new, np.int64).T
    argument = code.astype(np.float64)
    knots = np.tile(np.linspace(0, 1, coding.knots.shape[1]), (len(new), 1))
    heights = knots.copy()
    if (values := role == VALUE).any():
        cells = matrix if values.sum() == matrix.shape[1] else matrix.take(column[values], axis=1)
        argument[values], knots[values], heights[values] = _curves(cells, knots.shape[1])
    added = Coding(column, role, argument, knots, heights, np.ones(len(new)))
    return Coding._make(map(np.concatenate, zip(coding, added, strict=True)))


def _features(schema: Schema, gaps: list[bool]) -> list[tuple[int, int, int]]:
    features = []
    for place, column in enumerate(schema.columns):
        if column.kind == "category":
            levels = len(column.levels)
            features += [(place, LEVEL, code) for code in range(min(levels, OWN_LEVELS))]
            features += [(place, HASH, bit) for bit in range(HASH_BITS * (levels > OWN_LEVELS))]
        elif column.kind != "empty":
            features.append((place, VALUE, 0))
        if gaps[place]:
            features.append((place, MISSING, 0))
    return features


def spread_sample(rows: int) -> np.ndarray | slice:
    """A few thousand different rows from all over a table, the same ones every time."""
    if rows <= _SAMPLE:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(rows, _SAMPLE, replace=False))


def _curves(cells: Doubles, count: int) -> tuple[Doubles, Doubles, Doubles]:
    """The median, knots and heights of each column. Every column has at least one value."""
    least, greatest, _ = column_ranges(cells)
    ordered = np.array(cells[spread_sample(len(cells))].T, order="C")
    ordered.sort(axis=1)
    ordered[:, 0] = np.fmin(ordered[:, 0], greatest)  # the sample may have missed every value
    last = (~np.isnan(ordered)).sum(axis=1, keepdims=True) - 1
    median = np.take_along_axis(ordered, last // 2, axis=1)[:, 0]
    knots = np.take_along_axis(ordered, (np.linspace(0, 1, count) * last).astype(np.intp), axis=1)
    knots[:, 0], knots[:, -1] = least, greatest
    return median, knots, (_stretched(knots) + _stretched(mid_ranks(ordered, knots))) / 2


def _stretched(rising: Doubles) -> Doubles:
    """Each row mapped linearly onto [0, 1], or to 0 if it is constant."""
    span = rising[:, -1:] - rising[:, :1]
    return (rising - rising[:, :1]) / np.where(span > 0, span, 1)


def widen(coding: Coding, matrix: Doubles) -> Coding:
    """Grow the ranges to hold the matrix. The rank half of each scale stays as it is."""
    values = coding.role == VALUE
    least, greatest = (ends[coding.column[values]] for ends in column_ranges(matrix)[:2])
    knots = coding.knots.copy()
    knots[values, 0] = np.fmin(knots[values, 0], least)
    knots[values, -1] = np.fmax(knots[values, -1], greatest)
    linear = _stretched(knots)
    constant = coding.knots[:, :1] == coding.knots[:, -1:]
    heights = np.where(constant, linear, coding.heights + (linear - _stretched(coding.knots)) / 2)
    heights[:, 0], heights[:, -1] = linear[:, 0], linear[:, -1]
    heights = np.maximum.accumulate(heights.clip(0, 1), axis=1)
    # A weight learned while a feature was constant says nothing of it.
    woken = constant[:, 0] & (linear[:, -1] > 0)
    weight = np.where(woken, 1.0, coding.weight)
    return coding._replace(knots=knots, heights=heights, weight=weight)


def requantile(coding: Coding, sample: Doubles) -> Coding:
    """Read the ranks anew from unscaled features, keeping the ranges."""
    values = coding.role == VALUE
    knots, heights = coding.knots.copy(), coding.heights.copy()
    if values.any():
        cells = np.vstack([sample[:, values], knots[values, 0], knots[values, -1]])
        _, knots[values], heights[values] = _curves(np.ascontiguousarray(cells), knots.shape[1])
    return coding._replace(knots=knots, heights=heights)


def unscale(coding: Coding, rows: Doubles) -> Doubles:
    """Scaled rows, or corners of boxes, back in the user's units."""
    weight = np.where(coding.weight > 0, coding.weight, 1)
    return interpolate_rows(coding.heights, coding.knots, rows[:, : len(weight)] / weight)


def absent_values(old: Coding, new: Coding) -> Doubles:
    """What earlier rows had for the features that `new` appends: no such level, no gap."""
    added = slice(len(old.column), None)
    return np.where(new.role[added] == VALUE, new.argument[added], 0.0)


def recode(rows: Doubles, old: Coding, new: Coding) -> Doubles:
    """Move scaled rows to another coding, so that they mean the same in the user's units."""
    absent = np.tile(absent_values(old, new), (len(rows), 1))
    unscaled = np.hstack([unscale(old, rows), absent])
    return interpolate_rows(new.knots, new.heights, unscaled) * new.weight


def check_coding(coding: Coding, schema: Schema) -> None:
    features = len(coding.column)
    flat = (coding.column, coding.role, coding.argument, coding.weight)
    require(features > 0 and all(part.shape == (features,) for part in flat), "feature list")
    shape = coding.knots.shape
    require(len(shape) == 2 and shape[0] == features and shape[1] >= 2, "feature scales")
    require(coding.heights.shape == shape, "feature scales")
    require(within(coding.column, 0, len(schema.columns) - 1), "feature columns")
    require(within(coding.role, VALUE, HASH), "feature roles")
    require(within(coding.argument[coding.role == HASH], 0, HASH_BITS - 1), "hash bits")
    require(
        within(coding.knots, -1e300, 1e300) and within(coding.argument, -1e300, 1e300), "ranges"
    )
    require(within(coding.heights, 0, 1) and within(coding.weight, 0, 1), "feature scales")
