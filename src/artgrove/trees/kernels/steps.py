"""Features as 16-bit steps.

The range seen when the scale was fixed spans UNIT steps around zero, and later values beyond it are
squeezed into the rest, so no cut or box ever has to move.
"""

import numpy as np

from artgrove.encoding.features import (
    VALUE,
    Coding,
    interpolate,
    interpolate_rows,
    overshoot,
    raw_feature,
)
from artgrove.kernels.arrays import Doubles, Shorts
from artgrove.kernels.jit import kernel
from artgrove.trees.kernels.layout import TAIL, UNIT


@kernel
def quantise(coding: Coding, matrix: Doubles, rows: Shorts) -> None:
    """Write the matrix's features into `rows`."""
    for row in range(len(matrix)):
        for feature in range(len(coding.column)):
            cell = matrix[row, np.uint64(coding.column[feature])]
            value = raw_feature(coding.role[feature], coding.argument[feature], cell)
            steps = value * UNIT
            if coding.role[feature] == VALUE:
                steps = interpolate(coding.knots, coding.heights, feature, value) * UNIT
                if value < coding.knots[feature, 0] or value > coding.knots[feature, -1]:
                    beyond = overshoot(coding.knots, feature, value)
                    squeezed = np.log1p(min(abs(beyond), 1e300)) * UNIT
                    steps += np.copysign(TAIL * squeezed / (TAIL + squeezed), beyond)
            rows[row, feature] = int(steps + (TAIL + 0.5)) - TAIL - UNIT // 2


def in_units(coding: Coding, steps: Doubles) -> Doubles:
    """The inverse of `quantise`, for rows that have a column for each feature."""
    steps = steps + UNIT // 2
    least, greatest = coding.knots[:, 0], coding.knots[:, -1]
    heights = steps.clip(0, UNIT * coding.heights[:, -1])
    tail = np.minimum(np.abs(steps - heights), TAIL - 0.25)
    beyond = np.expm1(np.minimum(TAIL * tail / (TAIL - tail) / UNIT, 300))
    constant = np.maximum(beyond - 1, 0) * np.maximum(np.abs(least), 1)
    with np.errstate(over="ignore"):
        past = np.where(greatest > least, beyond * (greatest - least), constant)
    within = interpolate_rows(coding.heights, coding.knots, heights / UNIT)
    within = np.where(steps >= UNIT * coding.heights[:, -1], greatest, within)
    return (within + np.copysign(past, steps - heights)).clip(-1e300, 1e300)
