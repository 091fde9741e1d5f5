"""Learn which features a table's columns give, and how to scale them onto [0, 1].

A number gives one feature. A category gives one for each of its first OWN_LEVELS levels, and
HASH_BITS more for all the rest. A column with missing cells gives one more that says so.
Features are only ever appended, so what was learned on the earlier ones stays valid.
"""

from functools import lru_cache

import numpy as np

from artgrove.encoding.features import (
    HASH,
    HASH_BITS,
    KNOTS,
    LEVEL,
    MISSING,
    OWN_LEVELS,
    VALUE,
    Coding,
    column_ranges,
    curves,
    encode,
    interpolate_rows,
    linear_halves,
)
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require, within

_SAMPLE = 4096  # rows that quantiles are read from
_FEWEST_OTHERS = 64  # cells of that sample, beside those of its commonest value
_MEDIAN_SAMPLE = 255  # enough for the value that stands in for a missing cell


def learn_coding(schema: Schema, matrix: Doubles, quantiles: bool) -> Coding:
    """Linear min-max scaling or, with `quantiles`, the mean of that and each value's rank."""
    ranges = column_ranges(matrix)
    count = KNOTS if quantiles else 2
    return _fit_scales(_features(schema, ranges[2]), matrix, ranges, count)


def add_features(coding: Coding, schema: Schema, matrix: Doubles) -> Coding:
    """Append the features that new levels and missing cells call for, at full weight."""
    ranges, flagged = column_ranges(matrix), coding.column[coding.role == MISSING]
    ranges[2, flagged], ranges[2, len(schema.inputs) :] = 1, 0
    if len(coding.column) == schema.feature_count + np.count_nonzero(ranges[2]):
        return coding
    codes = np.where(coding.role == VALUE, 0, coding.argument).astype(np.int64)
    held = set(zip(coding.column.tolist(), coding.role.tolist(), codes.tolist(), strict=True))
    new = [feature for feature in _features(schema, ranges[2]) if feature not in held]
    if not new:
        return coding
    return coding.joined(_fit_scales(new, matrix, ranges, coding.knots.shape[1]))


def _features(schema: Schema, gaps: Doubles) -> list[tuple[int, int, int]]:
    """Column, role and code of every feature that the table calls for."""
    features = []
    for place, (column, missing) in enumerate(zip(schema.columns, gaps.tolist(), strict=False)):
        if column.kind == "category":
            levels = len(column.levels)
            features += [(place, LEVEL, code) for code in range(min(levels, OWN_LEVELS))]
            features += [(place, HASH, bit) for bit in range(HASH_BITS * (levels > OWN_LEVELS))]
        elif column.kind not in ("empty", "vector"):
            features.append((place, VALUE, 0))
        if missing and place < len(schema.inputs):  # a derived column has the gaps of its source
            features.append((place, MISSING, 0))
    return features


def _fit_scales(
    features: list[tuple[int, int, int]], matrix: Doubles, ranges: Doubles, count: int
) -> Coding:
    column, role, code = np.array(list(zip(*features, strict=True)), np.int64)
    sample = matrix[spread_sample(len(matrix), _SAMPLE if count > 2 else _MEDIAN_SAMPLE)]
    values = role == VALUE
    numbers = column[values]
    by_feature = sample.T[numbers]
    if count > 2 and len(sample) < len(matrix):
        _add_rare_values(by_feature, matrix, numbers)
    argument, knots, heights = _curves(by_feature, ranges.take(numbers, axis=1), count)
    if len(numbers) < len(column):
        medians, argument = argument, code.astype(np.float64)
        lines = np.tile(np.linspace(0, 1, count), (2, len(column), 1))
        argument[values], lines[:, values] = medians, (knots, heights)
        knots, heights = lines
    return Coding(column, role, argument, knots, heights, np.ones(len(column)))


def _add_rare_values(by_feature: Doubles, matrix: Doubles, columns: Longs) -> None:
    """Where the sample is nearly all one value, or missing, put in more of the column's others."""
    usual = np.sort(by_feature[:, :: len(by_feature.T) // 15], axis=1)[:, 7:8]
    others = np.count_nonzero((by_feature != usual) & ~np.isnan(by_feature), axis=1)
    for feature in np.flatnonzero(others < _FEWEST_OTHERS):
        cells = matrix[:, columns[feature]].copy()
        rare = cells[(cells != usual[feature]) & ~np.isnan(cells)]
        rare = rare[spread_sample(len(rare), 4 * _FEWEST_OTHERS)]
        by_feature[feature] = usual[feature]
        by_feature[feature, : len(rare)] = rare


def _curves(by_feature: Doubles, ranges: Doubles, count: int) -> tuple[Doubles, Doubles, Doubles]:
    ordered = np.array(by_feature, order="C")
    ordered.sort(axis=1)
    return curves(ordered, np.ascontiguousarray(ranges), count)


@lru_cache(maxsize=8)
def spread_sample(rows: int, size: int = _SAMPLE) -> np.ndarray | slice:
    """Different rows from all over a table, the same ones every time."""
    if rows <= size:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


def widen(coding: Coding, matrix: Doubles) -> Coding:
    """Grow the ranges to hold the matrix. The rank half of each scale stays as it is."""
    values = coding.role == VALUE
    least, greatest = column_ranges(matrix)[:2, coding.column[values]]
    knots = coding.knots.copy()
    knots[values, 0] = np.fmin(knots[values, 0], least)
    knots[values, -1] = np.fmax(knots[values, -1], greatest)
    linear = linear_halves(knots)
    constant = coding.knots[:, :1] == coding.knots[:, -1:]
    heights = np.where(
        constant, linear, coding.heights + (linear - linear_halves(coding.knots)) / 2
    )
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
    ranges = knots[values][:, [0, -1]].T
    by_feature = sample.T[values].clip(ranges[0, :, None], ranges[1, :, None])
    _, knots[values], heights[values] = _curves(by_feature, ranges, knots.shape[1])
    return coding._replace(knots=knots, heights=heights)


def scaled(coding: Coding, matrix: Doubles) -> Doubles:
    """The matrix's features, without the padding that kernels need."""
    return encode(coding, matrix)[0][:, : len(coding.column)]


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
    require(len(shape) == 2 and shape[0] == features and shape[1] in (2, KNOTS), "feature scales")
    require(coding.heights.shape == shape, "feature scales")
    require(within(coding.column, 0, len(schema.columns) - 1), "feature columns")
    require(within(coding.role, VALUE, HASH), "feature roles")
    require(within(coding.argument[coding.role == HASH], 0, HASH_BITS - 1), "hash bits")
    require(
        within(coding.knots, -1e300, 1e300) and within(coding.argument, -1e300, 1e300), "ranges"
    )
    require(within(coding.heights, 0, 1) and within(coding.weight, 0, 1), "feature scales")
