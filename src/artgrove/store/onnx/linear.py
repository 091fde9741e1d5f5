"""The linear model. It rounds as `predict` does, because boosted trees may cut on its margins."""

import numpy as np

from artgrove.boosting.linear import BENT_MEAN, BENT_SCALE, LinearModel
from artgrove.boosting.linear_kernels import WORD_KEYS
from artgrove.kernels.arrays import Floats
from artgrove.store.onnx.arrays import by_blocks, full, where
from artgrove.store.onnx.graph import Tensor
from artgrove.store.onnx.levels import term_values


def linear_margins(linear: LinearModel, matrix: Tensor, rows: Tensor) -> Tensor:
    """`LinearModel.margins`, without the words."""
    count = len(linear.features)
    margins = full(matrix.length(), linear.coefficients[:, count] + linear.offset)
    if count:
        dense = (rows.columns(linear.features) - linear.scaling[0]) * linear.scaling[1]
        bent = rows.graph.constant(np.arange(count) >= linear.straight)
        dense = where(bent, (abs(dense) - BENT_MEAN) * BENT_SCALE, dense)
        margins += decision(dense, linear.coefficients[:, :count])
    if (levels := linear.keys < WORD_KEYS).any():
        values = (key_coefficients(linear) * linear.scales).T[levels].astype(np.float64)

        def of_levels(some: Tensor) -> Tensor:
            return term_values(linear.terms, linear.keys[levels], values, some).sum(keepdims=False)

        margins += by_blocks(of_levels, matrix, len(linear.terms) * len(linear.offset))
    return margins


def key_coefficients(linear: LinearModel) -> Floats:
    return linear.coefficients[:, len(linear.features) + 1 :]


def decision(values: Tensor, coefficients: Floats) -> Tensor:
    """Products in single precision, and their sums in double."""

    def block(some: Tensor) -> Tensor:
        products = some.op("Unsqueeze", [1]) * coefficients
        return products.astype(np.float64).sum(2, keepdims=False)

    return by_blocks(block, values, coefficients.size)
