"""Intervals around a grove's numbers: a scale for each row, and the errors in units of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from artgrove.boosting.folds import FoldModels, in_steps, tree_margins
from artgrove.boosting.training_set import TrainingSet
from artgrove.encoding.features import Coding
from artgrove.encoding.record import Record
from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.kernels.checks import require, within
from artgrove.kernels.losses import POISSON
from artgrove.trees.boosted import BoostedTrees

_FEWEST_FOR_SCALES = 200
_MOST_ROWS = 16_384
_GROUPS, _GROUP_ROWS = 5, 150  # ranges of the prediction that are calibrated apart
_LOW_SHARES = (0.5, 0.35, 0.65, 0.2, 0.8, 0.05)  # of the misses that may lie below an interval
_AVERAGING = 0.14
LOG_SCALES = (-30, 30)  # the least and the greatest
_LARGEST_ERROR = 8.0  # times the mean, for learning scales


@dataclass
class Calibration(Record):
    """All in units of the target's spread."""

    trees: BoostedTrees | None  # the log of a row's scale, from its features and its prediction
    scale: float  # that they multiply
    predictions: Doubles  # of rows before they were learned
    errors: Doubles  # of those, in units of their scales
    width: float | None
    coverage: float | None

    @classmethod
    def fit(
        cls,
        data: TrainingSet,
        rows: Longs,
        predictions: Doubles,
        coding: Coding,
        budget: int,
        seed: int,
        n_jobs: int | None,
    ) -> "Calibration":
        errors, rng = data.targets[rows] - predictions, np.random.default_rng(seed)
        scale = max(float(abs(errors).mean()), 1e-12)
        if len(rows) < _FEWEST_FOR_SCALES:
            return cls(None, scale, predictions, errors / scale, None, None)
        sizes, steps = (
            (abs(errors) / scale).clip(0.01, _LARGEST_ERROR),
            in_steps(predictions[:, None]),
        )
        groups = (
            None if data.groups is None else np.unique(data.groups[rows], return_inverse=True)[1]
        )
        groups = groups if groups is not None and groups.any() else None
        own = TrainingSet.of(
            data.schema,
            data.matrix[:0],
            data.rows[rows],
            sizes,
            data.weights[rows],
            POISSON,
            1,
            rng,
            groups,
        )
        own = own._replace(folds=own.folds % 4, models=min(own.folds.max() + 1, 4))
        models = FoldModels(
            own, coding, lambda order, *_: steps[order], np.zeros(1), budget, seed, quick=True
        )
        trees = models.train(n_jobs)
        order = rng.permutation(len(rows))  # the first are the first to make way for later rows
        order = order[: _room(budget)]
        return cls(
            trees,
            scale,
            predictions[order],
            (errors / scale / np.exp(models.held_out[:, 0]))[order],
            None,
            None,
        )

    def shrink(self, held_out: Doubles, learned: Doubles) -> None:
        """Allow for the mean of the folds' models, which errs less than each one that was tried.

        It gains the more, the closer they fit their own rows: these are the same rows' errors
        before and after they were learned.
        """
        closeness = 1 - abs(learned).sum() / (abs(held_out).sum() + 1e-300)
        self.errors = self.errors * (1 - _AVERAGING * max(closeness, 0))

    def scales(self, rows: Shorts, predictions: Doubles) -> Doubles:
        if self.trees is None:
            return np.full(len(rows), self.scale)
        return self.scale * np.exp(
            tree_margins(self.trees, rows, in_steps(predictions[:, None]))[:, 0].clip(*LOG_SCALES)
        )

    def add(self, predictions: Doubles, errors: Doubles, budget: int) -> None:
        self.predictions = np.r_[self.predictions, predictions][-_room(budget) :]
        self.errors = np.r_[self.errors, errors][-_room(budget) :]
        self.forget_derived()

    def ask(self, width: float | None, coverage: float | None) -> None:
        if (width, coverage) != (self.width, self.coverage):
            self.width, self.coverage = width, coverage
            self.forget_derived()

    def intervals(self, predictions: Doubles, scales: Doubles) -> Doubles:
        """(rows, 2). Given a `width`, both ends are the interval's middle."""
        borders, ends = self.ends
        return predictions[:, None] + scales[:, None] * ends[borders.searchsorted(predictions)]

    @cached_property
    def mean_error(self) -> float:
        """In units of the scales."""
        return max(float(abs(self.errors).mean()), 1e-3)

    @cached_property
    def ends(self) -> tuple[Doubles, Doubles]:
        """The borders between ranges of the prediction, and the ends of the errors in each."""
        miss = 0.5 if self.coverage is None else 1 - self.coverage
        count = int(
            np.clip(min(len(self.errors) // _GROUP_ROWS, len(self.errors) * miss // 10), 1, _GROUPS)
        )
        borders = np.unique(np.quantile(self.predictions, np.arange(1, count) / count))
        group = borders.searchsorted(self.predictions)
        groups = [self.errors[group == place] for place in range(len(borders) + 1)]
        groups = [own if len(own) >= _GROUP_ROWS // 3 else self.errors for own in groups]
        if self.coverage is None:
            return borders, np.array([[np.median(own)] * 2 for own in groups])
        # Among few errors the narrowest choice is only the luckiest, and covers too little.
        misses = len(self.errors) * miss
        shares = [one for one in _LOW_SHARES if min(one, 1 - one) * misses >= 5] or [0.5]
        low = miss * min(
            shares, key=lambda share: np.ptp(_quantiles(self.errors, miss * share, miss))
        )
        return borders, np.array([_quantiles(own, low, miss) for own in groups])

    def check(self, features: int) -> None:
        require(
            self.errors.ndim == 1 and self.errors.shape == self.predictions.shape, "calibration"
        )
        require(
            len(self.errors) > 0 and within(np.r_[self.errors, self.predictions], -1e200, 1e200),
            "calibration",
        )
        require(
            0 < self.scale < 1e100 and (self.width is None) != (self.coverage is None),
            "calibration",
        )
        require(
            0 < (self.coverage or 0.5) < 1 and 0 < (self.width or 1) < np.inf, "width and coverage"
        )
        if self.trees:
            self.trees.check(1)
            require(within(self.trees.features, -1, features - 1), "boosted features")


def _room(budget: int) -> int:
    """The rows whose errors are kept. They may take as many bytes again as the trees."""
    return min(max(budget // 16, _GROUPS * _GROUP_ROWS), _MOST_ROWS)


def _quantiles(errors: Doubles, low: float, miss: float) -> Doubles:
    """Between these a new error falls but for `miss`: n errors leave it n + 1 gaps to fall in."""
    return np.quantile(errors, [low, 1 - miss + low], method="weibull")
