"""The slow stage's margins. A member whose weight is zero is left out."""

from collections.abc import Callable
from functools import cache

import numpy as np

from artgrove.boosting.stage import SlowStage
from artgrove.boosting.stage_weights import LINEAR, TREES, VOTERS
from artgrove.kernels.arrays import Longs
from artgrove.kernels.losses import MARGINS, POISSON
from artgrove.store.onnx.arrays import concatenate, full
from artgrove.store.onnx.boosted import in_steps, tree_margins
from artgrove.store.onnx.graph import Tensor
from artgrove.store.onnx.levels import level_statistics


def uses_linear(slow: SlowStage) -> bool:
    tested = (_extra_features(slow) >= slow.statistics.width).any()
    return bool(slow.linear and (slow.weights.weights[LINEAR] or tested))


def _extra_features(slow: SlowStage) -> Longs:
    """Which statistics of levels, and then margins of the linear model, are tested by any tree."""
    counting = slow.trees if slow.weights.weights[TREES] else []
    features = np.concatenate([[0], *(trees.features for trees in counting)])
    return ~features[features < 0]


def margins(
    slow: SlowStage,
    matrix: Tensor,
    rows: Tensor,
    voters: Callable[[], Tensor],
    linear: Callable[[], Tensor],
) -> Tensor:
    """`SlowStage.margins`, combined by the stage weights. Members are made only on demand."""
    zeros, stage = full(matrix.length(), np.zeros(len(slow.start))), slow.weights
    linear = cache(linear if uses_linear(slow) else lambda: zeros)

    def trees() -> Tensor:
        if not slow.trees:
            return zeros
        extra, own = None, zeros + slow.start
        if len(_extra_features(slow)):
            levels = [level_statistics(slow.statistics, matrix)] if slow.statistics.width else []
            extra = concatenate([*levels, in_steps(linear())])
        for part in slow.trees:
            own += tree_margins(part, rows, extra)
        return own.clip(*MARGINS).op("Exp") if slow.loss == POISSON else own

    total = zeros
    for member, own in ((VOTERS, voters), (TREES, trees), (LINEAR, linear)):
        if weight := stage.weights[member]:
            total += weight * (own() - stage.centre)
    return total + (stage.centre + stage.bias)
