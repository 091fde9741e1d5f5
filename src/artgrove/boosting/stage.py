"""The slow stage of a fitted grove: its members, and how much each counts beside the voters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from artgrove.boosting.folds import FoldModels, in_steps, tree_margins
from artgrove.boosting.levels import LevelStatistics
from artgrove.boosting.linear import LinearModel
from artgrove.boosting.stage_weights import LINEAR, TREES, VOTERS, StageWeights
from artgrove.boosting.training_set import TrainingSet
from artgrove.encoding.features import Coding
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.kernels.checks import require, within
from artgrove.kernels.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED, inverse_link
from artgrove.trees.boosted import BoostedTrees

_MOST_PARTS = 32


@dataclass
class SlowStage:
    loss: int
    classes: Longs  # the places, among the grove's classes, of those that it knows
    weights: StageWeights
    start: Doubles  # the margins that the trees add to
    trees: list[BoostedTrees]  # a later part was trained on what the earlier ones left
    statistics: LevelStatistics
    linear: LinearModel | None
    importance: Doubles  # of each of the user's columns, at the fit
    floor: float = 0.01  # added to the votes, shared among the classes, before their logarithm

    @property
    def members(self) -> list[int]:
        return [VOTERS] + [TREES] * bool(self.trees) + [LINEAR] * bool(self.linear)

    @property
    def nbytes(self) -> int:
        parts: list[Any] = [
            *self.trees,
            *filter(None, [self.linear]),
            self.statistics.keys,
            self.statistics.values,
        ]
        return sum(part.nbytes for part in parts)

    def margins(
        self, schema: Schema, matrix: Doubles, rows: Shorts, voters: Doubles | float
    ) -> Doubles:
        """(members, rows, outputs), given those of the voters."""
        margins = np.zeros((3, len(rows), len(self.start)))
        margins[VOTERS] = voters
        if self.linear:
            margins[LINEAR] = self.linear.margins(schema, matrix, rows)
        if self.trees:
            own = self._tree_margins(rows, self._extra(matrix, margins[LINEAR]))
            margins[TREES] = as_member(self.loss, own)
        return margins

    def _extra(self, matrix: Doubles, linear: Doubles) -> Shorts:
        return np.hstack([self.statistics.transform(matrix), in_steps(linear)])

    def _tree_margins(self, rows: Shorts, extra: Shorts) -> Doubles:
        return sum((tree_margins(trees, rows, extra) for trees in self.trees), self.start)

    def boost_further(
        self, data: TrainingSet, coding: Coding, budget: int, seed: int, n_jobs: int | None
    ) -> None:
        """Add trees for rows that the stage has not learned, while its budget of bytes lasts."""
        room = budget - sum(trees.nbytes for trees in self.trees)
        if not (0 < len(self.trees) < _MOST_PARTS and room > 0):
            return
        linear = self.margins(data.schema, data.matrix, data.rows, 0.0)[LINEAR]
        extra = self._extra(data.matrix, linear)
        start = self._tree_margins(data.rows, extra)
        models = FoldModels(data, coding, lambda order, *_: extra[order], start, room // 4, seed)
        if (trees := models.train(n_jobs)).nbytes:
            self.trees = [*self.trees, trees]

    def check(self, schema: Schema, features: int, classes: int) -> None:
        known = self.classes.size
        outputs = known if self.loss == SOFTMAX else 1
        require(SQUARED <= self.loss <= SOFTMAX and 1e-9 <= self.floor <= 1, "slow stage")
        require(self.start.shape == (outputs,) and within(self.start, -1e30, 1e30), "slow stage")
        require(
            self.classes.shape == (known,) and within(self.classes, 0, classes - 1), "slow classes"
        )
        require(known == 2 if self.loss == LOGISTIC else known > 0, "slow classes")
        require(within(np.diff(self.classes), 1, classes), "slow classes")
        self.weights.check(outputs)
        self.statistics.check(schema)
        require(
            self.importance.shape == (len(schema.inputs),) and within(self.importance, 0, 1e300),
            "importance",
        )
        if self.linear:
            self.linear.check(schema, features, outputs)
        for trees in self.trees:
            trees.check(outputs)
            require(
                within(trees.features, -self.statistics.width - outputs, features - 1),
                "boosted features",
            )


def as_member(loss: int, margins: Doubles) -> Doubles:
    """The trees' margins as they are weighed: for counts and prices, the numbers themselves."""
    return inverse_link(loss, margins) if loss == POISSON else margins


def class_probabilities(loss: int, margins: Doubles) -> Doubles:
    return inverse_link(SOFTMAX, np.hstack([0 * margins, margins]) if loss == LOGISTIC else margins)


def vote_margins(loss: int, shares: Doubles, floor: float = SlowStage.floor) -> Doubles:
    """The voters' margins, from their shares of the vote for the classes that the stage knows."""
    logs = np.log(shares + floor / shares.shape[1])
    return (
        logs[:, 1:] - logs[:, :1] if loss == LOGISTIC else logs - logs.mean(axis=1, keepdims=True)
    )
