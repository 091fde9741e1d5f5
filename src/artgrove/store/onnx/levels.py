"""What the slow stage looks up for levels and pairs of levels."""

import numpy as np

from artgrove.boosting.levels import CODE_BITS, LevelStatistics
from artgrove.kernels.arrays import Longs
from artgrove.store.onnx.arrays import full, places_of, where
from artgrove.store.onnx.graph import Tensor


def term_values(terms: Longs, keys: Longs, values: np.ndarray, matrix: Tensor) -> Tensor:
    """(rows, terms, values): the row of `values` for each `level_key`, or zeros if it has none."""
    if not len(keys):
        return full(matrix.length(), np.zeros((len(terms), values.shape[1]), values.dtype))
    codes = []
    for columns in terms.T:
        cells = matrix.columns(columns.clip(0))
        codes.append(where(cells.isnan(), 0, cells + 2).astype(np.int64) * (columns >= 0))
    found = codes[0] * 2**CODE_BITS + codes[1] + (np.arange(len(terms)) << 2 * CODE_BITS)
    table = matrix.graph.constant(np.pad(values, ((0, 1), (0, 0))))
    return table.take(places_of(keys, found))


def level_statistics(statistics: LevelStatistics, matrix: Tensor) -> Tensor:
    values = statistics.values.astype(np.float32)
    return term_values(statistics.terms, statistics.keys, values, matrix).op("Flatten")
