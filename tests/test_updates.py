"""An update learns what a new fit would, and all of its batch or none."""

import sys
import warnings
from copy import deepcopy
from inspect import CO_GENERATOR

import numpy as np
import pandas as pd
import pytest
from models import stream

from artgrove import (
    FuzzyART,
    FuzzyARTMAPClassifier,
    GroveClassifier,
    GroveRegressor,
    HierarchyClassifier,
)
from artgrove.core.classifier import Batch
from artgrove.grove.kept_rows import _sample, capacity
from artgrove.store.codec import to_data

X = np.random.default_rng(0).random((5000, 4))


budgets = pytest.mark.parametrize("megabytes", [180, 1])  # the second keeps under 1,800 rows


@budgets
def test_a_small_batch_teaches_a_class_inside_an_old_one(megabytes):
    y = np.where(X[:, 1] > 0.9, 2, X[:, 0] > 0.5)
    first = np.flatnonzero(y[:3000] < 2)
    model = GroveClassifier(max_megabytes=megabytes, random_state=0).fit(X[first], y[first])
    right = model.partial_fit(X[3000:3200], y[3000:3200]).predict(X[4000:]) == y[4000:]
    assert right[y[4000:] == 2].mean() > 0.9 and right[y[4000:] < 2].mean() > 0.98
    assert model.state_.learner.class_rows.sum() == len(first) + 200


@budgets
def test_a_range_that_moved_is_learned_from_a_hundred_rows(megabytes):
    y, moved = X[:, 0] > 0.5, X + np.eye(4)[0] * 1000
    model = GroveClassifier(max_megabytes=megabytes, random_state=0).fit(X[:3500], y[:3500])
    with pytest.warns(UserWarning, match="shifted"):
        model.partial_fit(moved[3500:3600], y[3500:3600])
    with pytest.warns(UserWarning, match="shifted"):
        assert model.score(moved[4000:], y[4000:]) > 0.97
    assert model.score(X[4000:], y[4000:]) > 0.97


def test_single_rows_teach_a_range_that_moved():
    y, moved = X[:, 0] > 0.5, X + np.eye(4)[0] * 1000
    model = stream(GroveClassifier(random_state=0), np.r_[X[:600], moved[600:1600]], y[:1600], 1)
    assert model.score(moved[4000:], y[4000:]) > 0.97


@pytest.mark.parametrize("kind", [GroveClassifier, GroveRegressor])
@pytest.mark.filterwarnings("ignore:Columns have shifted")
def test_a_fit_on_the_sample_does_not_replace_a_grove_that_knows_far_more(kind):
    generator = np.random.default_rng(0)
    shop, effect = generator.integers(0, 800, 13_000), generator.normal(size=800)
    rows = pd.DataFrame({"shop": pd.Categorical(shop), "x": generator.random(len(shop))})
    y = effect[shop] if kind is GroveRegressor else 1 * (effect[shop] > 0)
    model = kind(4, max_megabytes=1, random_state=0).fit(rows[:12_000], y[:12_000])
    before = model.score(rows[12_000:], y[12_000:])
    later = np.full(20, 2) if kind is GroveClassifier else y[:20]
    model.partial_fit(rows[:20].assign(x=rows["x"][:20] + 1000), later)
    assert model.score(rows[12_000:], y[12_000:]) > before - 0.03 > 0.9
    assert model.state_.learner.class_rows.sum() == 12_020


def test_a_large_batch_of_the_usual_kind_adds_to_a_grove_past_its_kept_rows():
    y = X[:, 0] > X[:, 1]
    model = GroveClassifier(4, max_megabytes=1, random_state=0).fit(X[:2500], y[:2500])
    stage = model.state_.slow
    assert model.partial_fit(X[2500:], y[2500:]).state_.slow is stage


def test_the_sample_is_even_over_classes_and_time():
    labels = (np.arange(5000) % 50 == 0).astype(int)
    rows = Batch(None, np.arange(5000.0)[:, None], np.arange(2), labels, np.ones(5000))
    kept = rows.take(slice(0))
    for start in range(0, 5000, 500):
        parts = zip(kept[1:5], rows.take(slice(start, start + 500))[1:5], strict=True)
        matrix, _, *rest = map(np.concatenate, parts)
        kept = _sample(Batch(None, matrix, rows.classes, *rest), 500)
    assert np.bincount(kept.labels).tolist() == [400, 100]
    np.testing.assert_allclose(kept.class_weights, [4900, 100])
    assert np.bincount(kept.matrix[:, 0].astype(int) // 1000).min() > 75


def test_class_by_class_ends_as_well_as_shuffled_and_with_no_warning():
    noise = np.random.default_rng(1).normal(0, 0.15, 5000)
    y = (X.sum(axis=1) + noise > 1.9).astype(int)
    rows, order = np.c_[X, X[:, 0] * (y * X[:, 1] > 0.9), 9**y * X[:, 2] ** 4], y[:900].argsort()
    with warnings.catch_warnings(action="error"):
        ordered = stream(GroveClassifier(random_state=0), rows[order], y[order])
    shuffled = stream(GroveClassifier(random_state=0), rows[:900], y[:900])
    assert ordered.score(rows[900:], y[900:]) > shuffled.score(rows[900:], y[900:]) - 0.02


@pytest.mark.parametrize("kind", [GroveClassifier, FuzzyARTMAPClassifier, GroveRegressor])
def test_only_a_batch_with_the_usual_targets_warns_of_a_shift(kind):
    y = np.arange(400) // 100
    rows = X[:400] + 1000.0 ** y[:, None]
    with warnings.catch_warnings(action="error"):
        model = stream(kind(random_state=0), rows, y)
    with pytest.warns(UserWarning, match="shifted"):
        model.partial_fit(rows[::5] * np.nan, y[::5])


@pytest.mark.parametrize("key", ["x", "target"])
def test_intervals_on_a_sorted_stream_past_the_kept_rows_are_as_on_a_shuffled_one(key):
    y = 6 * X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(0, 0.4, 5000)
    order, model = (
        (y if key == "target" else X[:, 0])[:3000].argsort(),
        GroveRegressor(max_megabytes=1, random_state=0),
    )
    low, high = stream(model, X[order], y[order], 150).predict_interval(X[3000:]).T
    assert (
        0
        < model.state_.kept.sampled
        <= len(model.state_.kept.table)
        <= capacity(model.state_.schema, 10**6)
    )
    assert np.mean((low <= y[3000:]) & (y[3000:] <= high)) > 0.82
    assert np.mean(high - low) < 1.3 * 2 * 1.645 * 0.4


def interrupted(update, step, error=KeyboardInterrupt):
    """Raise where Python looks for Ctrl-C, the `step`th time. Returns how often it could have."""
    count = 0

    def look(frame, event, _):
        nonlocal count
        code = frame.f_code  # a generator that is being closed would swallow the error
        ours = "artgrove" in code.co_filename and not code.co_flags & CO_GENERATOR
        if ours and event in ("call", "c_return"):
            count += 1
            if count == step:
                raise error

    sys.setprofile(look)
    try:
        update()
    finally:
        sys.setprofile(None)
    return count


def as_numba_reports_it():
    error = SystemError("returned a result with an exception set")
    error.__cause__ = KeyboardInterrupt()
    return error


STREAMS = {  # a model, its first rows, the single rows after those, and the rows of the update
    "row": (GroveClassifier(), 1, 60, 1),
    "row before a fit": (GroveClassifier(), 1, 29, 1),
    "row under drift": (GroveClassifier(drift=True), 1, 60, 1),
    "rows with a challenger": (GroveClassifier(drift=True, boosting=False), 500, 90, 3),
    "batch after rows": (GroveClassifier(drift=True), 1, 60, 100),
    "small batch": (GroveClassifier(4, boosting=False), 2000, 3, 10),
    "batch": (GroveClassifier(4), 1200, 3, 100),
    "new fit": (GroveClassifier(4), 100, 0, 100),
    "number": (GroveRegressor(4), 200, 3, 1),
    "numbers": (GroveRegressor(4, drift=True), 300, 3, 20),
    "hierarchy": (HierarchyClassifier(), 300, 3, 100),
    "network": (FuzzyARTMAPClassifier(), 300, 3, 100),
    "row of a network": (FuzzyARTMAPClassifier(vigilance=0.5, n_winners=1), 300, 9, 1),
    "full network": (FuzzyARTMAPClassifier(max_categories=3, n_winners=1), 300, 230, 100),
    "clusters": (FuzzyART(), 300, 3, 100),
}


@pytest.mark.parametrize("name", STREAMS)
def test_an_update_that_is_interrupted_at_any_moment_is_undone(name):
    model, first, singles, count = STREAMS[name]
    y, stop = (X[:, 0] + X[:, 1] % 0.01 * 30 > 0.6) ^ (np.arange(5000) >= 520), first + singles
    begun, rows = (
        deepcopy(model).set_params(random_state=0).partial_fit(X[:first], y[:first]),
        slice(stop, stop + count),
    )
    model, twin, spare = (stream(deepcopy(begun), X[first:stop], y[first:stop], 1) for _ in "abc")
    assert "challenger" not in name or model.state_.detector.challenger
    before, _ = (deepcopy(to_data(one)) for one in (model, twin))  # which also fills caches

    def update(one, step=0, error=KeyboardInterrupt):
        return interrupted(lambda: one.partial_fit(X[rows], y[rows]), step, error)

    for one in (deepcopy(model), spare):  # which compile, and fill the caches that all models share
        update(one)
    # A copy has cached nothing, so it takes other steps. The model itself is stopped at its last.
    steps = np.linspace(1, 0.98 * update(deepcopy(model)), 6).astype(int)
    trials = [(deepcopy(model), step, KeyboardInterrupt) for step in steps]
    for one, step, error in [*trials, (model, update(twin), as_numba_reports_it())]:
        with pytest.raises(KeyboardInterrupt):
            update(one, step, error)
        np.testing.assert_equal(to_data(one), before)
    np.testing.assert_equal(to_data(model.partial_fit(X[rows], y[rows])), to_data(twin))


def test_an_interrupted_first_batch_leaves_no_model():
    model, y = GroveClassifier(), X[:20, 0] > 0.5
    steps = [interrupted(lambda: GroveClassifier().partial_fit(X[:20], y), 0) for _ in "ab"]
    with pytest.raises(KeyboardInterrupt):
        interrupted(lambda: model.partial_fit(X[:20], y), steps[1] - 5)
    assert not hasattr(model, "state_")
