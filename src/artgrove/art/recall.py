"""Scaling and search in one call: for a single row, the calls cost more than the work."""

import numpy as np

from artgrove.encoding.features import Coding, encode
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.boxes import Boxes, Choice, rank_rows
from artgrove.kernels.jit import kernel


@kernel
def winning_boxes(coding: tuple, boxes: tuple, choice: tuple, matrix: Doubles) -> Longs:
    """Takes plain tuples, because Numba needs a microsecond to recognise each named one."""
    rows = encode(Coding(*coding), matrix)[0]
    return rank_rows(Boxes(*boxes), Choice(*choice), rows, np.int64(1))[0].reshape(len(matrix))
