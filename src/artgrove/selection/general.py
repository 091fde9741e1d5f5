"""Scores for subsets from any classifier, through `fit` and a scorer."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from artgrove.encoding.coding import learn_coding, scaled
from artgrove.encoding.schema import Schema
from artgrove.encoding.tables import select, take_rows
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.selection.subsets import class_overlap

COUNTED_SCORES = ("accuracy", "balanced_accuracy")  # sums of credits for right answers


class _Prepared(NamedTuple):
    train: Any
    test: Any
    y_train: np.ndarray
    y_test: np.ndarray
    column: Longs  # of each of the tables' columns, the user's column that it comes from


@dataclass
class GeneralObjective:
    estimator: Any
    scoring: Any  # one of COUNTED_SCORES, "overlap", or a scikit-learn scorer
    encoded: bool = False  # for a classifier that takes no text or missing cells
    checked: bool = False  # the classifier's parameters have passed its own checks

    def prepare(self, X: Any, y: np.ndarray, train: Longs, test: Longs) -> _Prepared:
        """All the work on a split that no subset changes."""
        sides, column = [take_rows(X, train), take_rows(X, test)], np.arange(X.shape[1])
        if self.encoded:
            schema, matrix = Schema.learn(sides[0])
            coding = learn_coding(schema, matrix, quantiles=False)
            sides = [scaled(coding, side) for side in (matrix, schema.read(sides[1]))]
            column = coding.column
        return _Prepared(sides[0], sides[1], y[train], y[test], column)

    def score(self, prepared: _Prepared, subsets: Flags) -> Doubles:
        """A score for each row of `subsets`. Higher is better."""
        with config_context(skip_parameter_validation=self.checked):
            return np.array([self._score_one(prepared, subset) for subset in subsets], np.float64)

    def _score_one(self, prepared: _Prepared, subset: Flags) -> float:
        places = np.flatnonzero(subset[prepared.column]).tolist()
        model = clone(self.estimator)
        model.fit(select(prepared.train, places), prepared.y_train)
        if self.scoring == "overlap":
            network = model.state_.network
            corners = np.ascontiguousarray(network.corners)
            return 1 - class_overlap(corners, network.label, network.counts)
        test = select(prepared.test, places)
        if self.scoring in COUNTED_SCORES:  # scikit-learn's metrics take longer than many a fit
            right = np.ravel(model.predict(test)) == prepared.y_test
            return credits(self.scoring, prepared.y_test)[right].sum()
        return self.scoring(model, test, prepared.y_test)


def credits(scoring: str, truth: np.ndarray) -> Doubles:
    """What each right answer adds to an accuracy or a balanced accuracy."""
    if scoring == "accuracy":
        return np.full(len(truth), 1 / len(truth))
    _, labels, sizes = np.unique(truth, return_inverse=True, return_counts=True)
    return 1 / (sizes[labels] * len(sizes))
