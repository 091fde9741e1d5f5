"""Fit models without some rows, score them on those, and choose the split to believe."""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from math import hypot
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from artgrove.core import progress
from artgrove.evaluation.answers import Answers, Intervals
from artgrove.evaluation.sampling import Rows
from artgrove.evaluation.scores import Score, answers_to, score_answers
from artgrove.evaluation.splits import Request, Split, splits_of
from artgrove.kernels.arrays import Flags, Longs

# Gives a model of a whole table, less these rows of a sample of it. It takes the sample's groups.
Fit = Callable[[Flags, Longs | None], Any]
_LEAST_DROP = 0.02
_ONE_SIDED = 1.645 / 1.96  # turns a margin of error into a test at 95%
_FEW_COPIES = 0.01


def fitted(estimator: Any, rows: Rows, groups: Longs | None) -> Any:
    """A fresh copy. It is told the groups if it has splits of its own to keep them out of."""
    told = groups is not None and np.ptp(groups) > 0 and has_fit_parameter(estimator, "groups")
    return clone(estimator).fit(*rows, **({"groups": groups} if told else {}))


class Holdout:
    """The folds of one split. `model`, `train` and `test` are those of the last fold.

    Given a seed for a split, it holds out a fifth in the strictest way that the table allows.
    """

    def __init__(
        self,
        estimator: Any,
        rows: Rows,
        split: Split | int,
        positive: Any = None,
        model: Any = None,
    ) -> None:
        """`model` is one that has been fitted already, without the rows of the only fold."""
        if not isinstance(split, Split):
            splits = splits_of(rows, is_classifier(estimator), split, Request())
            split = splits[len(splits) > 1]
        self.estimator, self.rows, self.split, self.positive = estimator, rows, split, positive
        self.model = model
        self.answers: Answers | Intervals | None = None
        if split.folds:
            self.answers = answers_to(estimator, self._trials(model))

    def _trials(self, given: Any) -> Any:
        groups = self.split.groups
        with progress.track("Scoring folds", len(self.split.folds)) as advance:
            for train, test in self.split.folds:
                own = None if groups is None else groups[train]
                self.model = given or fitted(self.estimator, self.rows.where(train), own)
                yield self.model, *self.rows.where(test)
                advance(1)

    @property
    def train(self) -> Rows:
        return self.rows.where(self.split.folds[-1].train) if self.split.folds else self.rows

    @property
    def test(self) -> Rows:
        return self.rows.where(self.split.folds[-1].test)

    @cached_property
    def score(self) -> Score | None:
        """None if the rows are too few to hold any out."""
        if self.answers is None:
            return None
        split = self.split
        learned = self.rows.y[np.any([fold.train for fold in split.folds], axis=0)]
        units = split.units[split.tested]
        score = score_answers(self.estimator, self.answers, units, learned, self.positive)
        return score | {
            "split": split.kind,
            "split_column": split.column,
            "folds": len(split.folds),
        }

    def without(self, columns: list[str]) -> Score | None:
        """The score on the same folds, of models that lack these columns."""
        if len(columns) == self.rows.X.width:
            return None
        estimator, rows = clone(self.estimator), self.rows._replace(X=self.rows.X.drop(columns))
        if texts := getattr(estimator, "text_features", None):
            estimator.set_params(text_features=[one for one in texts if one not in columns] or None)
        return Holdout(estimator, rows, self.split, self.positive).score


def lower_measure(score: Score, other: Score) -> str | None:
    """A measure by which `score` is clearly below the other: enough to matter, and past noise."""
    for name in ("accuracy", "auc", "r2"):
        if score.get(name) is not None and other.get(name) is not None:
            noise = _ONE_SIDED * hypot(*(one["margins"][name] or 0 for one in (score, other)))
            # Near a perfect R², a small drop is a large rise in the error.
            least = min(_LEAST_DROP, 0.2 * (1 - other[name])) if name == "r2" else _LEAST_DROP
            if other[name] - score[name] > max(least, noise):
                return name
    return None


class Validation:
    """Scores on every split. The first is the `headline`, unless a later one is clearly lower."""

    def __init__(
        self, estimator: Any, rows: Rows, splits: list[Split], positive: Any, fit: Fit | None = None
    ) -> None:
        """With `fit`, the rows are only a sample of the table."""
        self._fit, self._learned, first = fit, None, splits[0]
        # The rest of the table may be learned before the score if it says nothing of the test rows.
        independent = first.units.max() >= (1 - _FEW_COPIES) * (len(rows.y) - 1)
        if fit and first.folds and first.kind == splits[-1].kind == "random" and independent:
            self._learned = fit(first.folds[-1].test, None)
        self.holdouts = [Holdout(estimator, rows, one, positive, self._learned) for one in splits]
        self.headline, self.lower_by = self.holdouts[0], None
        for holdout in self.holdouts[1:]:
            score, best = holdout.score, self.headline.score
            if score and best and lower_measure(score, best):
                self.lower_by = lower_measure(score, self.holdouts[0].score or best)
                self.headline = holdout

    @property
    def scores(self) -> list[Score]:
        return [holdout.score for holdout in self.holdouts if holdout.score]

    def final_model(self) -> Any:
        """A model that has learned every row, stacked and calibrated on the headline's split."""
        holdout, groups = self.headline, self.headline.split.groups
        if self._learned is not None:
            model = deepcopy(self._learned).partial_fit(*holdout.test)
        elif self._fit:
            model = self._fit(np.zeros(len(holdout.rows.y), bool), groups)
        else:
            model = fitted(holdout.estimator, holdout.rows, groups)
        columns = [one.split.column for one in self.holdouts]
        model.state_.profile.advancing |= [name in columns for name in model.state_.schema.names]
        return model
