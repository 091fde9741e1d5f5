"""Copies of rows, and groups: every inner split keeps them on one side."""

import numpy as np
import pytest

from artgrove import GroveClassifier, GroveRegressor, load, save
from artgrove.core.copies import copies, joined, row_hashes


def noisy(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5))
    return X, X[:, 0] + rng.normal(size=rows)


def coverage(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


def test_rows_have_equal_hashes_only_if_they_are_equal():
    cells = np.random.default_rng(0).choice([0, 1, 2, 0.5, -1, np.nan], (20_000, 5))
    by_hash = np.unique(row_hashes(cells[:, 1:], cells[:, 0]), return_inverse=True)[1]
    by_cells = np.unique(np.nan_to_num(cells, nan=9), axis=0, return_inverse=True)[1].ravel()
    assert by_hash.max() == by_cells.max() == len({*zip(by_hash, by_cells, strict=True)}) - 1


def test_copies_share_a_number_and_rows_that_coincide_do_not():
    X, y = noisy(200)
    assert copies(X, y) is None
    source = np.r_[np.arange(200), np.arange(50), np.arange(20)]
    assert copies(X[source].round(2), y[source] > 0).tolist() == source.tolist()
    coarse = np.random.default_rng(0).integers(3, size=(2000, 5)).astype(float)
    assert copies(coarse[:, 1:], coarse[:, 0]) is None
    bits = np.random.default_rng(0).integers(2, size=(2000, 6)).astype(float)
    assert copies(bits, bits.sum(axis=1) % 2) is None


def test_groups_that_share_a_row_become_one():
    assert joined(np.array([0, 0, 1, 2, 3]), np.array([0, 1, 1, 2, 3])).tolist() == [0, 0, 0, 1, 2]


def test_repeated_rows_leave_the_score_and_the_probabilities_true():
    (X, y), (new, truth) = noisy(700), noisy(4000, 1)
    model = GroveClassifier(random_state=0).fit(np.tile(X, (3, 1)), np.tile(y > 0, 3))
    accuracy = model.score(new, truth > 0)
    assert abs(model.oob_score_ - accuracy) < 0.04
    assert abs(model.predict_proba(new).max(axis=1).mean() - accuracy) < 0.04


def test_repeated_rows_leave_the_coverage_true():
    (X, y), (new, truth) = noisy(1500), noisy(4000, 1)
    model = GroveRegressor(random_state=0).fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert abs(coverage(model, new, truth) - 0.9) < 0.03


@pytest.mark.parametrize("megabytes", [180, 1])  # with all rows kept, and with none
def test_a_cumulative_export_leaves_the_coverage_true(megabytes):
    (X, y), (new, truth) = noisy(2000), noisy(4000, 1)
    model = GroveRegressor(max_megabytes=megabytes, random_state=0).fit(X[:1700], y[:1700])
    assert bool(model.state_.kept.fitted_on) == (megabytes == 180)
    for stop in (1800, 1900, 2000):
        model.partial_fit(X[:stop], y[:stop])
    assert abs(coverage(model, new, truth) - 0.9) < 0.03


def test_one_more_copy_gets_the_target_of_the_others(tmp_path):
    X, y = noisy(600)
    source = np.r_[np.arange(600), np.arange(200)]
    save(GroveRegressor(random_state=0).fit(X[source], y[source]), tmp_path / "model")
    model = load(tmp_path / "model")
    assert abs(model.predict(X) - y).mean() < 0.1
    assert abs(model.predict(X + 1e-9) - y).mean() > 0.4


def test_groups_keep_the_score_true_for_new_groups_after_an_update_too():
    X, y = noisy(220)
    people = np.repeat(np.arange(220), 6)
    X, y = X[people] + np.random.default_rng(1).normal(0, 0.01, (1320, 5)), y[people] > 0
    assert GroveClassifier(random_state=0).fit(X, y).oob_score_ > 0.95
    weights = np.r_[0, np.ones(1199)]
    model = GroveClassifier(random_state=0).fit(X[:1200], y[:1200], weights, people[:1200])
    assert model.oob_score_ < 0.82
    assert model.partial_fit(X[1200:], y[1200:]).oob_score_ < 0.85


@pytest.mark.parametrize("kind", [GroveClassifier, GroveRegressor])
@pytest.mark.parametrize("count", [2, 3, 5, 9])
def test_a_few_groups_are_enough(kind, count):
    X, y = noisy(900)
    y = y > 0 if kind is GroveClassifier else y
    model = kind(random_state=0).fit(X, y, groups=np.arange(900) % count)
    assert model.score(X, y) > 0.4
    with pytest.raises(ValueError, match="groups has shape"):
        model.fit(X, y, groups=[1, 2])
