"""City-block distances from rows to fixed points. All are integers, and are added up exactly."""

import numpy as np

from artgrove.kernels.arrays import Shorts
from artgrove.store.onnx.arrays import by_blocks
from artgrove.store.onnx.graph import Tensor


def city_block(
    rows: Tensor, points: Shorts, weights: np.ndarray, dtype: type = np.float64
) -> Tensor:
    """(rows, points), by |x − p| = x + p − 2 min(x, p). `dtype` must hold such sums exactly."""
    rows, points = rows.astype(dtype), points.astype(dtype)
    low, high = points.min(axis=0), points.max(axis=0)
    # Where the points have two values, as those of a level do, the distance is linear in p.
    two = ((points == low) | (points == high)).all(axis=0)
    parts = []
    if two.any():
        values, ones = rows.columns(np.flatnonzero(two)), (points == high)[:, two].T
        at_low, at_high = abs(values - low[two]), abs(values - high[two])
        parts.append(((at_high - at_low) * weights[two]) @ ones + at_low @ weights[two, None])
    if not two.all():
        own, columns = weights[~two], points[:, ~two].T

        def block(some: Tensor) -> Tensor:
            least = some.op("Unsqueeze", [2]).minimum(columns)
            sums = some.like(-2.0 * own[None]).op("MatMul", least).reshape(-1, len(points))
            return sums + own @ columns + some @ own[:, None]

        parts.append(by_blocks(block, rows.columns(np.flatnonzero(~two)), columns.size))
    return sum(parts[1:], parts[0])
