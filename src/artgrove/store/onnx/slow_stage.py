"""The slow stage's margins. A member whose weight is zero is left out."""

from collections.abc import Callable
from functools import cache

import numpy as np

from artgrove.boosting.stage import SlowStage
from artgrove.boosting.stage_weights import LINEAR, TREES, VOTERS
from artgrove.kernels.losses import MARGINS, POISSON
from artgrove.store.onnx.arrays import concatenate, full
from artgrove.store.onnx.boosted import in_steps, tree_margins
from artgrove.store.onnx.graph import Tensor
from artgrove.store.onnx.levels import level_statistics


def uses_linear(slow: SlowStage) -> bool:
    return bool(slow.linear and (slow.weights.weights[LINEAR] or _extra(slow)[1]))


def _extra(slow: SlowStage) -> tuple[bool, bool]:
    """Whether trees that count test the statistics of levels, and the linear model's margins."""
    counting = slow.trees if slow.weights.weights[TREES] else []
    extra = ~np.concatenate([[0], *(trees.features for trees in counting)])
    extra = extra[extra >= 0]
    return bool((extra < slow.statistics.width).any()), bool((extra >= slow.statistics.width).any())


def margins(
    slow: SlowStage,
    matrix: Tensor,
    rows: Tensor,
    voters: Callable[[], Tensor],
    linear: Callable[[], Tensor],
) -> Tensor:
    """`SlowStage.margins`, combined by the stage weights. Two members are made only on demand."""
    zeros = full(matrix.length(), np.zeros(len(slow.start)))
    linear = cache(linear if uses_linear(slow) else lambda: zeros)

    def trees() -> Tensor:
        if not slow.trees:
            return zeros
        extra = None
        if any(_extra(slow)):
            statistics = (
                [level_statistics(slow.statistics, matrix)] if slow.statistics.width else []
            )
            extra = concatenate([*statistics, in_steps(linear())])
        own = sum((tree_margins(part, rows, extra) for part in slow.trees), zeros + slow.start)
        return own.clip(*MARGINS).op("Exp") if slow.loss == POISSON else own

    members, (weights, centre) = (
        {VOTERS: voters, TREES: trees, LINEAR: linear},
        (slow.weights.weights, slow.weights.centre),
    )
    terms = (weights[at] * (own() - centre) for at, own in members.items() if weights[at])
    return sum(terms, zeros) + (centre + slow.weights.bias)
