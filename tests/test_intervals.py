"""What all regressors promise of their intervals, and the read-outs that they share."""

import pickle

import numpy as np
import polars as pl
import pytest
from models import REGRESSORS, inside, name_of, seeded, skewed
from numpy.testing import assert_allclose, assert_array_equal

from artgrove import FuzzyARTMAPRegressor, GroveRegressor, PASSRegressor
from artgrove.intervals import distribution as intervals
from artgrove.intervals.grid import Grid, accumulate

every_regressor = pytest.mark.parametrize("model", REGRESSORS, ids=name_of)
every_default = pytest.mark.parametrize(
    "kind", [PASSRegressor, FuzzyARTMAPRegressor, GroveRegressor]
)


def distributions(tied=False):
    rng = np.random.default_rng(0)
    y = rng.gamma(2, size=100)
    grid = Grid.learn(y.round() if tied else y)
    return grid, accumulate(rng.random((200, len(grid.edges) - 1)) ** 4), rng


def test_a_bounded_interval_holds_as_much_as_any_other():
    grid, cdf, _ = distributions()
    lows = np.linspace(grid.edges[0], grid.edges[-1], 3000)
    for row, ends in zip(cdf, intervals.bounded_interval(grid, cdf, 1.5), strict=True):
        others = np.interp(lows + 1.5, grid.edges, row) - np.interp(lows, grid.edges, row)
        assert np.diff(np.interp(ends, grid.edges, row)) >= others.max() - 1e-3
        assert np.diff(ends) == pytest.approx(1.5)


@pytest.mark.parametrize("tied", [False, True])
def test_a_rows_score_says_at_which_misses_its_interval_holds_it(tied):
    grid, cdf, rng = distributions(tied)
    y = rng.gamma(2, size=200).round(0 if tied else 9)
    largest = intervals.largest_misses(grid, cdf, y, 0.9)[:, 0]
    for miss in (0.02, 0.1, 0.5):
        assert_array_equal(
            inside(intervals.covering_interval(grid, cdf, 0.9, miss), y), largest >= miss
        )


def test_the_conformal_rank():
    assert intervals.calibrated_miss(np.arange(19, 0, -1) / 100, 0.9) == 0.02
    assert intervals.calibrated_miss(np.full(8, 0.5), 0.9) == 0


@every_default
@pytest.mark.parametrize("batches", [1, 10])
def test_coverage_holds_on_new_rows(kind, batches):
    model, (X, y) = kind(coverage=0.8, random_state=0), skewed(1200)
    for rows in np.split(np.arange(1200), batches):
        model.partial_fit(X[rows], y[rows])
    X, y = skewed(3000, seed=1)
    ends = model.predict_interval(X)
    assert 0.76 < inside(ends, y).mean() < 0.86
    assert np.diff(ends).mean() < 0.6 * np.ptp(np.quantile(y, [0.1, 0.9]))
    if kind is not GroveRegressor:  # which has no supports
        supports = zip(model.predict_support(X), y, strict=True)
        assert 0.76 < np.mean([inside(parts, target).any() for parts, target in supports]) < 0.86


@pytest.mark.parametrize("kind", [PASSRegressor, FuzzyARTMAPRegressor])
def test_a_long_table_spares_rows_to_calibrate_but_not_from_a_classic_model(kind, monkeypatch):
    monkeypatch.setattr("artgrove.intervals.regressor._SPARED", 0.5)
    monkeypatch.setattr("artgrove.art.regressor._LEARNED_ROWS", 500)
    monkeypatch.setattr("artgrove.art.regressor._COUNTED_ROWS", 1000)
    (X, y), (unseen, targets) = skewed(4000), skewed(3000, seed=1)
    order = y.argsort()  # so that no stretch of rows is a fair sample
    model = kind(coverage=0.8, random_state=0).fit(X[order], y[order])
    assert (len(model.state_.sample.y), len(model.state_.misses)) == (2000, 2000)
    ends = model.predict_interval(unseen)
    assert 0.77 < inside(ends, targets).mean() < 0.83
    assert np.diff(ends).mean() < 0.6 * np.ptp(np.quantile(y, [0.1, 0.9]))
    assert len(kind.classic(coverage=0.8, random_state=0).fit(X, y).state_.sample.y) == 4000


def test_a_tied_value_is_in_a_support_only_where_it_is_likely():
    grid = Grid(np.array([0, 1, 2, 3, 50, 50, 50.0]), np.linspace(-2, 2, 7))
    cdf = accumulate(np.array([[40, 40, 19.8, 0, 0.1, 0.1], [30, 30, 20, 0, 10, 10]]))
    faint, likely = intervals.support(grid, cdf, None, 0.1)
    assert faint.max() <= 3
    assert likely[-1].tolist() == [50, 50]


@every_default
def test_a_target_left_in_the_table_is_told(kind):
    table = pl.DataFrame({"age": np.arange(8), "strength": np.arange(8) / 2})
    with pytest.warns(UserWarning, match="X still holds the target, 'strength'"):
        kind(width=1).fit(table, table["strength"])


@every_default
def test_the_targets_units_do_not_matter(kind):
    X, y = skewed(200)
    y *= -1 if kind is GroveRegressor else 1  # which treats a target that is never negative apart
    plain = kind(width=4, random_state=0).fit(X, y).predict_interval(X)
    moved = kind(width=4 * 1024, random_state=0).fit(X, y * 1024 - 1e9).predict_interval(X)
    assert_allclose((moved + 1e9) / 1024, plain, atol=1e-3)


@every_regressor
@pytest.mark.parametrize("rows", [1, 40])
def test_a_constant_target(model, rows):
    X = skewed(rows)[0]
    model = seeded(model).fit(X, np.full(rows, -7.5))
    assert (model.predict(X) == -7.5).all()
    ends = model.predict_interval(X)
    assert_array_equal(inside(ends, -7.5), ~np.isnan(ends[:, 0]))
    assert rows == 1 or inside(ends, -7.5).any()


@every_default
def test_a_stream_of_single_rows_follows_a_growing_target(kind):
    model = kind(width=10, random_state=0)
    for step in range(60):
        model.partial_fit([[step % 2]], [1000.0 * (step % 2) + step % 3])
    assert inside(model.predict_interval([[0], [1]]), np.array([1, 1001])).all()


@every_regressor
def test_one_seed_gives_one_model_in_any_order(model):
    X, y = skewed(100)
    first, other, second = seeded(model), seeded(model, 1), seeded(model)
    for one in (second, other, first):
        one.fit(X, y)
    assert_array_equal(first.predict_interval(X), second.predict_interval(X))


@every_default
@pytest.mark.parametrize(
    ("bad", "message"),
    [(np.nan, "missing"), (None, "missing"), (-np.inf, "infinite"), ("x", "'x'")],
)
def test_a_bad_target_is_named_and_changes_nothing(kind, bad, message):
    model = kind(width=1, random_state=0).fit(*skewed(20))
    before = pickle.dumps(model)
    for learn in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match=f"y .*{message}.* row 2"):
            learn(np.ones((2, 3)), [1.0, bad])
    assert pickle.dumps(model) == before


@every_default
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"width": 1, "coverage": 0.9}, "not both"),
        ({"width": 0}, "width"),
        ({"coverage": 90}, "coverage"),
    ],
)
def test_bad_settings_are_named(kind, settings, message):
    with pytest.raises(ValueError, match=message):
        kind(**settings).fit(*skewed(20))


def test_the_sample_stays_bounded_and_even():
    model = PASSRegressor.classic(width=1, max_samples=300, random_state=0)
    for y in np.split(np.arange(3000.0), 10):
        model.partial_fit(y[:, None], y)
    matrix, y = model.state_.sample
    assert_array_equal(matrix[:, 0], y)
    assert len(set(y)) == 300
    assert_allclose(np.quantile(y, [0.25, 0.5, 0.75]), [750, 1500, 2250], atol=250)
