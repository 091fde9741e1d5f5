"""The grove for a number: its intervals, odd targets and streams."""

import numpy as np
import pytest
from models import inside, raw_table, skewed, stream
from numpy.testing import assert_allclose

from artgrove import GroveRegressor


def noisy_line(rows, seed=0):
    """The noise is ten times as large where the third column is high."""
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 3))
    return X, 4 * X[:, 0] + 2 * X[:, 1] + rng.normal(size=rows) * np.where(X[:, 2] > 0.5, 0.5, 0.05)


X, y = noisy_line(4000)
UNSEEN, TRUTH = noisy_line(6000, seed=1)


@pytest.fixture(scope="module")
def model():
    return GroveRegressor(random_state=0).fit(X, y)


@pytest.mark.parametrize("table", [noisy_line, skewed])
@pytest.mark.parametrize("coverage", [0.9, 0.95])
def test_coverage_holds_overall_and_in_each_fifth_of_the_predictions(table, coverage):
    model = GroveRegressor(coverage=coverage, random_state=0).fit(*table(8000))
    unseen, truth = table(10_000, seed=1)
    held = inside(model.predict_interval(unseen), truth)
    assert held.mean() == pytest.approx(coverage, abs=0.02)
    fifths = held[model.predict(unseen).argsort()].reshape(5, -1)
    assert_allclose(fifths.mean(axis=1), coverage, atol=0.05)


def test_intervals_are_narrow_where_rows_are_easy(model):
    ends, easy = model.predict_interval(UNSEEN), UNSEEN[:, 2] < 0.5
    assert np.diff(ends[easy]).mean() < 0.3 * np.diff(ends[~easy]).mean()
    assert min(inside(ends[rows], TRUTH[rows]).mean() for rows in (easy, ~easy)) > 0.8


def test_intervals_are_wider_for_strange_rows(model):
    rows = UNSEEN[:200]
    usual = np.diff(model.predict_interval(rows))
    assert (np.diff(model.predict_interval(rows + np.array([0, 5, 0]))) > 2 * usual).all()
    assert np.equal(model.predict_or_abstain(rows + np.array([0, 5, 0])), None).all()


def test_a_deciding_cell_that_was_never_missing_is_averaged_over(model):
    rows = UNSEEN * [np.nan, 1, 1]
    assert_allclose(model.predict(rows[:200]), 2 + 2 * rows[:200, 1], atol=0.35)
    assert inside(model.predict_interval(rows[:1000]), TRUTH[:1000]).mean() > 0.85


def test_a_width_is_kept_exactly():
    ends = (
        GroveRegressor(12, width=1, random_state=0).fit(X[:800], y[:800]).predict_interval(UNSEEN)
    )
    assert_allclose(np.diff(ends), 1)
    assert inside(ends, TRUTH).mean() > 0.8


@pytest.mark.parametrize(
    ("rows", "voters"), [(10, None), (20, None), (63, None), (70, 12), (400, 3)]
)
def test_few_rows_or_voters_still_cover(rows, voters):
    models = (
        GroveRegressor(voters, random_state=seed).fit(*noisy_line(rows, seed + 2))
        for seed in range(8)
    )
    assert (
        np.mean([inside(one.predict_interval(UNSEEN[:500]), TRUTH[:500]) for one in models]) > 0.86
    )


@pytest.mark.parametrize("rows", [1, 2, 3, 15, 16, 17, 64, 65, 199, 200])
def test_any_count_of_rows_gives_ordered_ends(rows):
    model = GroveRegressor(12, random_state=0).fit(X[:rows], y[:rows])
    model.state_.check()
    low, high = model.predict_interval(UNSEEN[:50]).T
    assert np.isfinite(high - low).all()
    assert (low <= high).all()
    assert model.predict(UNSEEN[:0]).shape == (0,)
    assert model.predict_interval(UNSEEN[:0]).shape == (0, 2)


def test_importances_point_to_the_columns_that_count():
    table, kinds = raw_table(800)
    importances = GroveRegressor(random_state=0).fit(table, kinds).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[:2].min() > 2 * importances[2:].max()


def test_sample_weights_move_the_mean():
    coin = np.arange(1000) % 2
    model = GroveRegressor(12, random_state=0).fit(X[:1000], coin, np.where(coin, 4, 1))
    assert model.predict(UNSEEN).mean() == pytest.approx(0.8, abs=0.03)


def test_counts_get_their_means_and_no_negative_answer():
    rates = np.exp(4 * X[:, 0] * X[:, 1] - 1)
    counts = np.random.default_rng(0).poisson(rates)
    model = GroveRegressor(random_state=0).fit(X[:3000], counts[:3000])
    assert model.score(X[3000:], rates[3000:]) > 0.95
    assert model.predict(X[3000:]).mean() == pytest.approx(rates[3000:].mean(), rel=0.05)
    assert min(model.predict(UNSEEN).min(), model.predict_interval(UNSEEN).min()) >= 0


@pytest.mark.parametrize(
    "target",
    [
        lambda x: x * 1e149,
        lambda x: x * 1e-150,
        lambda x: 1e13 + np.exp(6 * x),
        lambda x: -np.exp(6 * x),
        lambda x: x > 0.5,
        lambda x: x > 0.05,
        lambda x: 1e6 * (x > 0.95),
    ],
    ids=["huge", "tiny", "skewed far from 0", "negative", "two values", "mostly 1", "mostly 0"],
)
def test_odd_targets(target):
    model, truth = GroveRegressor(12, random_state=0), 1.0 * target(UNSEEN[:, 0])
    model.fit(X[:800], target(X[:800, 0]))
    assert model.score(UNSEEN, truth) > 0.9
    assert inside(model.predict_interval(UNSEEN), truth).mean() > 0.85


@pytest.mark.parametrize("value", [0.0, 0.1, -1e140])
def test_a_constant_target_is_exact_and_may_vary_later(value):
    model = stream(GroveRegressor(random_state=0), X[:1000], np.full(1000, value))
    assert (model.predict(UNSEEN) == value).all()
    assert (model.predict_interval(UNSEEN) == value).all()
    later = value + (abs(value) or 1) * y
    stream(model, X[1000:1200] + np.array([0, 0, 2]), later[1000:1200])
    assert model.score(X[1200:] + np.array([0, 0, 2]), later[1200:]) > 0.7


def test_a_new_range_of_the_target_is_learned_and_the_old_one_kept():
    model, away = GroveRegressor(12, random_state=0).fit(X[:2000], y[:2000]), np.array([0, 2, 0])
    stream(model, X[2000:3200] + away, -10 - y[2000:3200], 100)
    assert min(model.score(UNSEEN + away, -10 - TRUTH), model.score(UNSEEN, TRUTH)) > 0.8


@pytest.mark.parametrize("megabytes", [180, 0.5], ids=["rows kept", "rows too many"])
@pytest.mark.parametrize("changed", [lambda y: 6 - y, lambda y: y + 100], ids=["turned", "moved"])
def test_the_drift_option_follows_a_change(changed, megabytes):
    model = GroveRegressor(12, drift=True, max_megabytes=megabytes, random_state=0)
    stream(model.fit(X[:2500], y[:2500]), X[2500:], changed(y[2500:]), 100)
    assert model.score(UNSEEN, changed(TRUTH)) > 0.85
    held = inside(model.predict_interval(UNSEEN), changed(TRUTH))
    assert held.mean() == pytest.approx(0.9, abs=0.05)
