"""Train a slow stage, and drop each member that earns no share beside the voters."""

import numpy as np

from artgrove.boosting.folds import FoldModels, in_steps
from artgrove.boosting.levels import LevelEncoder, LevelStatistics
from artgrove.boosting.linear import LinearModel
from artgrove.boosting.stage import SlowStage, as_member
from artgrove.boosting.stage_weights import LINEAR, TREES, VOTERS, StageWeights
from artgrove.boosting.training_set import TrainingSet
from artgrove.core import progress
from artgrove.encoding.features import Coding
from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.trees.boosted import BoostedTrees

MOST_CLASSES = 32  # for boosted trees, whose every leaf has a value for each class
TREE_SHARE = 10  # the trees may take a tenth of a grove's budget
_TABLE_SHARE = 40  # and the linear model and the statistics of levels a fortieth each
_TRIAL_CELLS = 1500  # held-out rows × outputs that it takes to turn the trees down so early


class SlowTraining:
    def __init__(self, data: TrainingSet, coding: Coding, budget: int, seed: int) -> None:
        self._data, self._coding, self._budget, self._seed = data, coding, budget, seed
        self._models: FoldModels | None = None
        self._linear: LinearModel | None = None
        self._linear_margins = np.zeros((len(data.rows), data.outputs))
        self._statistics = LevelStatistics(
            np.empty((0, 2), np.int64), np.empty(0, np.int64), np.empty((0, 1), np.int16)
        )
        self._trees: list[BoostedTrees] = []
        self.importance = np.zeros(len(data.schema.inputs))  # of the latest trees, kept or not

    def begin(self) -> None:
        """The linear model, and a rough trial of the trees. It needs no voters."""
        data, budget = self._data, self._budget
        self._encoder = LevelEncoder(
            data.schema, data.matrix, data.averaged(), data.weights, data.groups
        )
        fitted = LinearModel.fit(
            data, self._coding, self._encoder.pairs, budget // _TABLE_SHARE, self._seed
        )
        self._linear, self._linear_margins = fitted
        trial = data._replace(folds=data.folds // 2, models=1)
        self._tried = trial.folds == 0
        enough = self._tried.sum() * data.outputs >= _TRIAL_CELLS
        if enough and data.outputs <= MOST_CLASSES and data.models > 2:
            self._boost(trial, quick=True, n_jobs=1)

    def _boost(self, data: TrainingSet, quick: bool, n_jobs: int | None) -> BoostedTrees:
        room = self._budget // TREE_SHARE
        self._models = FoldModels(
            data, self._coding, self._extra, data.constant(), room, self._seed, quick
        )
        trees = self._models.train(n_jobs)
        self.importance = self._column_gains(trees)
        return trees

    def _column_gains(self, trees: BoostedTrees) -> Doubles:
        """Those of pairs of levels, and of the linear model's margins, are shared out."""
        data, own, count = self._data, trees.features >= 0, len(self._data.schema.inputs)
        columns = data.schema.sources[self._coding.column[trees.features[own]]]
        gains = np.bincount(columns, trees.importance[own], count).astype(np.float64)
        terms, of_extra = self._encoder.terms, trees.importance[~own]
        term = ~trees.features[~own] // (data.averaged().shape[1] + 1)
        levels = term < len(terms)
        for side in (terms[:, 0], np.where(terms[:, 1] < 0, *terms.T)):
            gains += np.bincount(side[term[levels]], of_extra[levels] / 2, count)
        if self._linear and not levels.all():
            variances = self._linear.column_variances(data, self._coding)
            gains += of_extra[~levels].sum() * variances / (variances.sum() or 1)
        return gains

    def _extra(self, order: Longs, trained: int, seed: int) -> Shorts:
        """Trees can learn from words only through the linear model."""
        words = in_steps(
            self._linear_margins[order][:, : self._data.outputs * bool(self._data.schema.words)]
        )
        return np.hstack([self._encoder.out_of_fold(order, trained, seed), words])

    def boost(self, rows: Longs, voters: Doubles, n_jobs: int | None) -> None:
        """Train the trees, unless their trial adds nothing to these held-out `voters`."""
        tried = self._tried[rows]
        useless = self._models and not self._stack(rows[tried], voters[tried])[0].weights[TREES]
        if useless or self._data.outputs > MOST_CLASSES:
            self._models = None
            return
        with progress.track("Boosting", None):
            self._trees = [self._boost(self._data, quick=False, n_jobs=n_jobs)]
        wanted = ~self._trees[0].features[self._trees[0].features < 0]
        self._statistics = self._encoder.statistics().only(wanted, self._budget // _TABLE_SHARE)

    def stage(self, rows: Longs, voters: Doubles, classes: Longs) -> tuple[SlowStage, Doubles]:
        """The stage, and the grove's margins for these rows from members that held them out."""
        (weights, margins), data = self._stack(rows, voters), self._data
        trees = self._trees if weights.weights[TREES] else []
        linear = self._linear if weights.weights[LINEAR] or (trees and data.schema.words) else None
        statistics = self._statistics if trees else self._statistics.only(rows[:0], 0)
        stage = SlowStage(
            data.loss, classes, weights, data.constant(), trees, statistics, linear, self.importance
        )
        return stage, weights.combine(margins)

    def _stack(self, rows: Longs, voters: Doubles) -> tuple[StageWeights, Doubles]:
        data, margins = self._data, np.array([voters, voters, self._linear_margins[rows]])
        if self._models:
            margins[TREES] = as_member(data.loss, self._models.held_out[rows])
        members = [VOTERS] + [TREES] * bool(self._models) + [LINEAR] * bool(self._linear)
        return StageWeights.fit(
            data.loss, margins, data.targets[rows], data.weights[rows], members
        ), margins
