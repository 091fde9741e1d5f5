"""The rows that a slow stage learns from, in folds."""

from typing import Any, NamedTuple

import numpy as np

from artgrove.core.splits import fold_numbers
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.kernels.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED, best_constant, inverse_link

# Up to so many rows: the models and the folds. With many rows a mean of models gains little, and a
# small share is enough to stop by.
_MODELS = [(10_000, (8, 8)), (60_000, (4, 8)), (300_000, (2, 8)), (np.inf, (2, 16))]
_AVERAGED_CLASSES = 4  # the commonest, in the statistics of levels


class TrainingSet(NamedTuple):
    schema: Schema
    matrix: Doubles
    rows: Shorts  # as the trees take them
    targets: Doubles  # the place of each row's class, or its number in units of the spread
    weights: Doubles  # whose mean is 1
    loss: int
    outputs: int
    folds: Longs
    models: int  # one for each of the first folds, which holds that fold out
    groups: Longs | None  # of rows that share their fold

    @classmethod
    def of(
        cls,
        schema: Schema,
        matrix: Doubles,
        rows: Shorts,
        targets: Doubles,
        weights: Doubles,
        loss: int,
        classes: int,
        rng: np.random.Generator,
        groups: Longs | None = None,
    ) -> "TrainingSet":
        models, count = next(shape for most, shape in _MODELS if len(rows) <= most)
        folds, order = np.empty(len(rows), np.int64), rng.permutation(len(rows))
        order = order[
            targets[order]
            .astype(np.int16 if loss >= LOGISTIC else np.float32)
            .argsort(kind="stable")
        ]
        if groups is not None and groups.max() < count:  # each fold has a group, and a model
            models = count = int(groups.max()) + 1
        folds[order] = fold_numbers(
            len(rows), count, rng, None if groups is None else groups[order]
        )
        weights = (weights / weights.mean()).clip(1e-6, 1e6)
        outputs = classes if loss == SOFTMAX else 1
        return cls(schema, matrix, rows, targets, weights, loss, outputs, folds, models, groups)

    def constant(self, squared: bool = False) -> Doubles:
        """The best margin for all rows alike. With `squared`, a count is taken as any number."""
        loss = SQUARED if squared and self.loss == POISSON else self.loss
        return best_constant(loss, self.targets, self.weights, self.outputs)

    def averaged(self) -> Doubles:
        """What the statistics of levels are means of."""
        if self.loss != SOFTMAX:
            return self.targets[:, None]
        commonest = np.argsort(-np.bincount(self.targets.astype(np.int64)), kind="stable")
        return 1.0 * (self.targets[:, None] == commonest[:_AVERAGED_CLASSES])

    def total_loss(self, margins: Doubles, rows: Any) -> float:
        return float(
            (row_losses(self.loss, margins, self.targets[rows]) * self.weights[rows]).sum()
        )


def row_losses(loss: int, margins: Doubles, targets: Doubles) -> Doubles:
    """Log loss, or for any number half the squared error of a margin that is that number itself."""
    if loss == SOFTMAX:
        right = inverse_link(loss, margins)[np.arange(len(targets)), targets.astype(np.int64)]
        return -np.log(right + 1e-300)
    if loss == LOGISTIC:
        return np.logaddexp(0, margins[:, 0] * (1 - 2 * targets))
    return (margins[:, 0] - targets) ** 2 / 2
