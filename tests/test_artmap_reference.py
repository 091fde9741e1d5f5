"""The tiled kernel decides exactly as the equations do."""

import numpy as np
import pytest
from reference.artmap import NaiveARTMAP

from artgrove import FuzzyART, FuzzyARTMAPClassifier


def grid_table(seed, rows, features, steps=32):
    """Values that floats hold exactly, so that ties are real. Every column spans [0, 1]."""
    generator = np.random.default_rng(seed)
    X = generator.integers(0, steps + 1, (rows, features)) / steps
    X[0], X[1] = 0, 1
    noisy = generator.random(rows) < 0.2
    return X, np.where(noisy, generator.integers(0, 3, rows), (X[:, 0] * 2.99).astype(int))


def weight_vectors(model):
    corners = model.state_.network.corners
    if model.coding == "natural":
        return corners[:, 0]
    return np.hstack([corners[:, 0], 1 - corners[:, 1]])


@pytest.mark.parametrize(("features", "steps"), [(1, 32), (2, 4), (5, 2), (7, 32), (70, 8)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"vigilance": 0.75},
        {"alpha": 2**-7, "match_tracking": "minus"},
        {"alpha": 0.25, "choice": "difference", "match_tracking": "minus", "vigilance": 0.5},
        {"alpha": 0.25, "choice": "difference"},
        {"coding": "natural", "vigilance": 0.5},
        {"max_categories": 9},
    ],
    ids=str,
)
def test_classic_equals_the_equations_with_ties(options, features, steps):
    X, y = grid_table(features, 500, features, steps)
    model = FuzzyARTMAPClassifier.classic(**options).fit(X[:350], y[:350])
    naive = NaiveARTMAP(**options).fit(X[:350], y[:350])
    np.testing.assert_array_equal(weight_vectors(model), naive.weights)
    np.testing.assert_array_equal(model.predict(X), naive.predict(X))


@pytest.mark.parametrize("beta", [1.0, 0.3])
@pytest.mark.parametrize("spread", [1.0, 1e-5])
def test_classic_equals_the_equations_on_real_numbers(beta, spread):
    """With a small spread all rows share one coarse step, and only the exact search can decide."""
    generator = np.random.default_rng(0)
    X = 0.5 + spread * (generator.random((600, 6)) - 0.5)
    X[0], X[1] = 0, 1
    y = np.r_[3, 4, generator.integers(0, 3, 598)]
    model = FuzzyARTMAPClassifier.classic(beta=beta).fit(X[:400], y[:400])
    naive = NaiveARTMAP(beta=beta).fit(X[:400], y[:400])
    np.testing.assert_allclose(weight_vectors(model), naive.weights, atol=1e-12)
    np.testing.assert_array_equal(model.predict(X), naive.predict(X))


def test_several_winners_come_in_the_order_of_the_equations():
    X, y = grid_table(0, 600, 5, 8)
    network = FuzzyARTMAPClassifier.classic(vigilance=0.8).fit(X[:400], y[:400]).state_.network
    naive = NaiveARTMAP(vigilance=0.8).fit(X[:400], y[:400])
    np.testing.assert_array_equal(network.rank(X, 40)[0], naive.winners(X, 40))


def test_the_widest_boxes_do_not_overflow_the_coarse_sums():
    X = np.vstack([np.zeros(200), np.ones(200), np.full(200, 0.5)])
    X[:, -1] = 0
    model = FuzzyARTMAPClassifier.classic().fit(X, [0, 0, 1])
    assert model.predict(np.vstack([X, np.full(200, 0.25)])).tolist() == [0, 0, 1, 0]


def test_feature_weights_equal_repeated_columns():
    X, y = grid_table(1, 300, 2)
    weighted = FuzzyARTMAPClassifier.classic(alpha=2**-8, feature_weights=[2, 1]).fit(X, y)
    naive = NaiveARTMAP(alpha=2**-7).fit(X[:, [0, 0, 1]], y)
    assert weighted.n_categories_ == len(naive.weights)
    np.testing.assert_array_equal(weighted.predict(X), naive.predict(X[:, [0, 0, 1]]))


def test_fuzzy_art_equals_the_equations():
    X, _ = grid_table(2, 400, 4)
    model = FuzzyART.classic(vigilance=0.75).fit(X)
    naive = NaiveARTMAP(vigilance=0.75).fit(X, np.zeros(len(X)))
    np.testing.assert_array_equal(model.labels_, naive.chosen)
    np.testing.assert_array_equal(model.predict(X), naive.winners(X)[:, 0])


def test_confidence_is_membership_in_the_winning_template():
    X, y = grid_table(3, 300, 4)
    model = FuzzyARTMAPClassifier.classic().fit(X[:100], y[:100])
    naive = NaiveARTMAP().fit(X[:100], y[:100])
    templates = np.array(naive.weights)[naive.winners(X)[:, 0]]
    overlap = np.minimum(np.hstack([X, 1 - X]), templates).sum(axis=1)
    np.testing.assert_allclose(model.confidence(X), overlap / templates.sum(axis=1))


@pytest.mark.parametrize("seed", range(5))
def test_classic_decides_as_artlib_does(seed):
    peer = pytest.importorskip("artlib.optimized.backends.cpp.FuzzyARTMAP")
    X, y = grid_table(seed, 1500, 3 + 4 * seed)
    coded, vigilance = np.hstack([X, 1 - X]), seed / 8
    theirs = peer.FuzzyARTMAP(vigilance, 2**-7, 1.0).fit(coded[:1000], y[:1000])
    ours = FuzzyARTMAPClassifier.classic(vigilance=vigilance, alpha=2**-7).fit(X[:1000], y[:1000])
    np.testing.assert_array_equal(weight_vectors(ours), theirs.module_a.W)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(coded))


@pytest.mark.parametrize(("rows", "published"), [(1000, 92.5), (10_000, 96.7), (100_000, 98.0)])
def test_circle_in_the_square_matches_the_published_accuracy(rows, published):
    scores = []
    for seed in range(5):
        X = np.random.default_rng(seed).random((rows + 5000, 2))
        y = ((X - 0.5) ** 2).sum(axis=1) < 1 / (2 * np.pi)
        model = FuzzyARTMAPClassifier.classic().fit(X[:rows], y[:rows])
        scores.append(100 * model.score(X[rows:], y[rows:]))
    assert abs(np.mean(scores) - published) < 2.5
