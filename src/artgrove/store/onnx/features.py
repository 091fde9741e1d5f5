"""From the matrix to features and 16-bit steps, with the same arithmetic as the quantizer."""

from collections.abc import Callable

import numpy as np

from artgrove.encoding.features import HASH, HASH_FACTOR, LEVEL, MISSING, OWN_LEVELS, VALUE, Coding
from artgrove.encoding.schema import LARGEST
from artgrove.store.onnx.arrays import concatenate, search_sorted, where
from artgrove.store.onnx.graph import Tensor
from artgrove.trees.quantizer import TAIL, UNIT, Quantizer


def quantized(quantizer: Quantizer, matrix: Tensor) -> Tensor:
    """`Quantizer.transform`, in single precision, which holds each step exactly."""
    coding = quantizer.coding

    def with_tails(numbers: Coding, values: Tensor) -> Tensor:
        beyond = overshoot(numbers, values)
        squeezed = (1 + abs(beyond)).op("Log") * UNIT
        tails = beyond.op("Sign") * (TAIL * squeezed / (TAIL + squeezed))
        return interpolated(numbers, values) + tails / UNIT  # UNIT is a power of 2, so exactly

    steps = features(coding, matrix, with_tails) * UNIT
    rows = ((steps + (TAIL + 0.5)).op("Floor") - (TAIL + UNIT // 2)).astype(np.float32)
    return rows.op("Pad", [0, 0, 0, len(quantizer.relevance) - len(coding.column)])


def features(coding: Coding, matrix: Tensor, scale: Callable[[Coding, Tensor], Tensor]) -> Tensor:
    """Each feature of a level or of a missing cell as 0 or 1, and each number through `scale`."""
    parts = []
    for role in np.unique(coding.role).tolist():
        own = coding.take(coding.role == role)
        values = _raw(role, own, matrix.columns(own.column))
        parts.append(scale(own, values) if role == VALUE else values)
    order = np.argsort(coding.role, kind="stable")
    return concatenate(parts).columns(order.argsort())


def _raw(role: int, coding: Coding, cells: Tensor) -> Tensor:
    if role == VALUE:
        return where(cells.isnan(), coding.argument, cells)
    if role == LEVEL:
        return cells.equals(coding.argument).astype(np.float64)
    if role == MISSING:
        return cells.isnan().astype(np.float64)
    assert role == HASH
    numbers = where(cells >= OWN_LEVELS, cells - (OWN_LEVELS - 1), 0)
    shifted = (numbers * HASH_FACTOR / 2**coding.argument).astype(np.int64)
    return (shifted % 2).astype(np.float64)


def interpolated(coding: Coding, values: Tensor) -> Tensor:
    """Each feature's piecewise-linear function, constant beyond its ends."""
    knots, heights = coding.knots, coding.heights
    widths = np.maximum(np.diff(knots), np.finfo(float).tiny)
    segments = search_sorted(knots[:, 1:-1], values, "right")
    start, width, low, rise = (
        values.like(table.T).take_along(segments)
        for table in (knots[:, :-1], widths, heights[:, :-1], np.diff(heights))
    )
    return low + ((values - start).maximum(0) / width).minimum(1) * rise


def overshoot(coding: Coding, values: Tensor) -> Tensor:
    """How far each value lies above (+) or below (−) its feature's range, in widths of it."""
    least, greatest = coding.knots[:, [0, -1]].T
    beyond = values - values.maximum(least).minimum(greatest)
    constant = greatest == least
    widths = np.where(constant, np.maximum(abs(least), 1), greatest - least)
    return (beyond.op("Sign") * constant + beyond / widths).clip(-LARGEST, LARGEST)
