"""The nearest-neighbour scout, against a naive vote and against the network's own search."""

import numpy as np
import pytest
from models import raw_table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

from artgrove import FuzzyARTMAPClassifier, StepwiseSelector
from artgrove.encoding.coding import learn_coding, scaled
from artgrove.encoding.schema import Schema
from artgrove.selection.general import COUNTED_SCORES, credits
from artgrove.selection.neighbours import NeighbourObjective

network, classic = FuzzyARTMAPClassifier, FuzzyARTMAPClassifier.classic


def naive_score(rows, y, train, test, scoring):
    distances = np.abs(rows[test, None] - rows[train]).sum(axis=2)
    votes = (distances + 0.1 * rows[train].std(axis=0).sum()) ** -8 @ np.eye(4)[y[train]]
    errors = votes / votes.sum(axis=1, keepdims=True) - np.eye(4)[y[test]]
    return 1 - credits(scoring, y[test]) @ (errors**2).sum(axis=1)


@pytest.mark.parametrize("scoring", COUNTED_SCORES)
@pytest.mark.parametrize(("trained", "tested"), [(20, 1), (50, 32), (130, 70)])
def test_scores_are_those_of_a_naive_vote_whatever_else_is_scored(trained, tested, scoring):
    X, y = raw_table(trained + tested)
    y[-1] = 3  # a class with no training row
    schema, matrix = Schema.learn(X)
    coding = learn_coding(schema, matrix, quantiles=True)
    subsets = np.random.default_rng(trained).random((8, 6)) < 0.5
    subsets[np.arange(8), np.arange(8) % 6] = True
    split = np.arange(trained), np.arange(trained, len(y))
    objective = NeighbourObjective(coding, scoring)
    prepared, rows = objective.prepare(matrix, y, *split), scaled(coding, matrix)
    scores = objective.score(prepared, subsets)
    naive = [naive_score(rows[:, one[coding.column]], y, *split, scoring) for one in subsets]
    assert_allclose(scores, naive, atol=1e-4)
    assert_array_equal(scores, [objective.score(prepared, one[None])[0] for one in subsets])


@pytest.mark.parametrize("scoring", [None, "balanced_accuracy", "neg_log_loss"])
def test_the_default_path_holds_the_default_networks_own_scores(scoring):
    (X, y), folds = raw_table(120), KFold(2)
    path = StepwiseSelector(cv=folds, scoring=scoring, random_state=0).fit(X, y).path_
    model = network(shuffle=False)
    fixed = StepwiseSelector(model, cv=folds, scoring=scoring).fit(X, y).path_
    assert path["features"] == fixed["features"] and ["size", "colour"] in path["features"]
    own = [cross_val_score(model, X[one], y, cv=folds, scoring=scoring) for one in path["features"]]
    assert_allclose(fixed["score"], np.mean(own, axis=1))


@pytest.mark.parametrize("seed", range(3))
def test_columns_that_count_only_together_are_found_as_without_a_scout(seed):
    X = np.random.default_rng(seed).random((240, 7))
    y = 2 * (X[:, 5] > 0.5) + ((X[:, 0] > 0.5) ^ (X[:, 2] > 0.5))
    for scout in ("auto", None):
        fitted = StepwiseSelector(network(), scout=scout, cv=2, random_state=0).fit(X, y)
        assert fitted.path_["features"][-3] == ["x0", "x2", "x5"]


def test_a_rare_class_is_not_lost_when_a_long_split_is_sampled():
    X = np.random.default_rng(0).random((20_000, 2))
    y = (np.arange(len(X)) % 2000 == 0).astype(int)
    objective = NeighbourObjective(learn_coding(*Schema.learn(X), False), "balanced_accuracy")
    prepared = objective.prepare(X, y, np.arange(10_000), np.arange(10_000, 20_000))
    assert np.diff(prepared.starts).tolist() == [2043, 5]
    assert np.bincount(prepared.labels).tolist() == [507, 5]


@pytest.mark.parametrize(
    ("parameters", "estimator", "scout"),
    [
        ({}, network(), "neighbours"),
        ({"scoring": "f1"}, network(), "neighbours"),
        ({"scout": None}, classic(), None),
        ({"evaluator": "overlap"}, classic(), None),
        ({"scoring": lambda model, X, y: 1.0}, classic(), None),
        ({"estimator": network(feature_weights=None)}, None, "neighbours"),
        ({"estimator": network(feature_weights=[1, 0])}, None, None),
        ({"estimator": network(vigilance=0.5)}, None, None),
        ({"estimator": network(n_winners=1)}, None, None),
        ({"estimator": GaussianNB()}, None, None),
        ({"estimator": GaussianNB(), "scout": "neighbours"}, None, "neighbours"),
    ],
)
def test_neighbours_stand_in_only_for_a_network_like_the_default(parameters, estimator, scout):
    used, found = StepwiseSelector(**parameters)._estimator_and_scout()
    assert found == scout
    assert used.get_params() == parameters.get("estimator", estimator).get_params()
