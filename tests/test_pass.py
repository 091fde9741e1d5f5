"""What PASS finds, and how it says so."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from artgrove import PASSRegressor
from artgrove.datasets import PatternSource, pattern_task
from artgrove.explain.conditions import Condition


def fitted(X, y, width=0.3, seed=0):
    return PASSRegressor(width=width, random_state=seed).fit(X, y)


def hit_rate(ends, y):
    return np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))


@pytest.mark.parametrize("task", ["I", "II", "III", "mixed"])
def test_the_true_schemata_are_found(task):
    source = pattern_task(task)
    model, (X, y) = fitted(*source.sample(1500, 0)), source.sample(20_000, 1)
    assert {rule.schema for rule in model.rules_} == {p.schema for p in source.patterns}
    assert hit_rate(model.predict_interval(X), y) > source.optimal_hit_rate(0.3) - 0.015


def test_a_pattern_is_found_among_100_bits():
    schema = "#" * 40 + "10#1#0" + "#" * 54
    model = fitted(*PatternSource([(0.15, schema, 9, 2)]).sample(400, 0))
    assert [rule.schema for rule in model.rules_] == [schema]


def test_a_column_that_matters_only_within_a_rule_is_found_in_a_wide_table():
    rng = np.random.default_rng(0)
    X, noise = rng.integers(0, 2, (400, 600)), rng.normal(size=400)
    y = 3 * X[:, 7] + 4 * (X[:, 7] == X[:, 599]) + noise
    named = {one.column for rule in fitted(X, y).rules_ for one in rule.conditions}
    assert named == {"x7", "x599"}
    assert fitted(X, noise).rules_ == []


def test_noise_has_no_pattern_even_where_the_inputs_cluster():
    for seed in range(4):
        X, y = PatternSource(n_bits=12).sample(500, seed)
        for inputs in (X, pattern_task("I").sample(500, seed + 9)[0]):
            assert fitted(inputs, y, seed=seed).rules_ == []


def test_a_rule_is_in_the_users_terms_and_its_counts_are_true():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"age": rng.integers(0, 20, 900) * 10.0, "shop": rng.choice(list("abcd"), 900)}
    )
    X.loc[::9, "age"] = np.nan
    meets = (~(X.age <= 120) & X.shop.isin(["a", "c"])).to_numpy()
    y = np.where(meets, rng.normal(5000, 10, 900), rng.normal(4000, 300, 900))
    model = fitted(X, y, width=50)
    (rule,) = model.rules_
    assert rule.premise == "(age > 125 or missing) and shop in ('a', 'c')"
    assert (rule.schema, rule.n_rows, rule.support) == ("**", meets.sum(), meets.mean())
    assert rule.hit_rate == hit_rate(np.array([rule.interval]), y[meets]) > 0.95
    assert_allclose(model.predict_interval(X[meets][:1])[0], rule.interval, atol=2)
    assert model.default_rule_.n_rows == (~meets).sum()
    assert str(rule).endswith(f"(support {meets.mean():.1%}, hit rate {rule.hit_rate:.1%})")


@pytest.mark.parametrize(
    ("condition", "text"),
    [
        (Condition("x", "number", 1.5, 20), "1.5 < x <= 20"),
        (Condition("x", "bit", high=0.5), "x = 0"),
        (Condition("x", "boolean", low=0.5), "x = True"),
        (Condition("x", "date", low=86400.0), "x > 1970-01-02"),
        (Condition("x", "number", np.inf, missing=True), "x is missing"),
        (Condition("x", "number"), "x is not missing"),
        (Condition("x", "category", levels=("a",), negated=True), "x != 'a'"),
    ],
)
def test_conditions_read_well(condition, text):
    assert str(condition) == text


def test_effects_add_up():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (1200, 8))
    y = X @ [8, 7, 6, 5, 4, 3, 0, 0] + rng.normal(size=1200)
    model = fitted(X[:600], y[:600], width=4)
    assert all(rule.shift for rule in model.rules_)
    assert len(model.rules_) <= 12
    assert model.score(X[600:], y[600:]) > 0.95


def test_a_support_has_two_stretches_where_outcomes_have_two_humps():
    rng = np.random.default_rng(0)
    y = rng.normal(rng.choice([0.2, 0.8], 3000), 0.04)
    model = fitted(np.zeros((3000, 1)), y)
    (support,) = model.predict_support([[0]])
    assert_allclose(support, [[0.125, 0.275], [0.725, 0.875]], atol=0.02)
    assert np.diff(support).sum() == pytest.approx(0.3)


def test_the_classic_population_learns_and_settles_near_40():
    source = pattern_task("III")
    model = PASSRegressor.classic(width=0.3, random_state=0).fit(*source.sample(500, 0))
    X, y = source.sample(3000, 1)
    ends = model.predict_interval(X)
    assert hit_rate(ends, y) > 0.58
    assert 38 <= len(model.rules_) <= 48
    assert_allclose([np.diff(rule.interval) for rule in model.rules_], 0.3)


def test_a_row_that_no_classifier_matches_gets_dont_know():
    X, y = pattern_task("I").sample(500, 0)
    model = PASSRegressor.classic(width=0.3, random_state=0).fit(X, y)
    blank = np.full((1, 12), np.nan)
    assert np.isnan(model.predict_interval(blank)).all()
    assert model.predict_support(blank)[0].shape == (0, 2)
    assert model.predict(blank)[0] == pytest.approx(y.mean(), abs=0.01)


def test_test_mode_changes_strengths_and_nothing_else():
    source = pattern_task("III")
    model = PASSRegressor.classic(width=0.3, random_state=0).fit(*source.sample(500, 0))
    before, (X, y) = model.rules_, source.sample(1000, 1)
    assert hit_rate(model.predict_and_reinforce(X, y), y) > 0.58
    assert {(r.schema, r.interval) for r in model.rules_} == {
        (r.schema, r.interval) for r in before
    }
    assert {r.strength for r in model.rules_} != {r.strength for r in before}
    with pytest.raises(ValueError, match="condense=False"):
        fitted(X, y).predict_and_reinforce(X, y)


def test_activity_falls_as_the_curve_flattens_and_returns_after_a_change():
    X, y = pattern_task("III").sample(12_000, 0)
    model = PASSRegressor(width=0.3, condense=False, epochs=1, random_state=0).fit(X, y)
    assert model.learning_curve_[0, 1] == 1
    assert model.learning_curve_[-1, 1] < 0.2
    assert model.partial_fit(X[:1000], 1 - y[:1000]).learning_curve_[-1, 1] == 1


def test_a_stream_finds_a_pattern_that_arrives_late():
    early, late = (0.3, "01######", 1, 8), (0.3, "1##11###", 8, 1)
    model = PASSRegressor(width=0.3, random_state=0)
    for seed, patterns in enumerate([[early]] * 2 + [[early, late]] * 4):
        model.partial_fit(*PatternSource(patterns).sample(200, seed))
    assert {rule.schema for rule in model.rules_} == {early[1], late[1]}


def test_constants_reach_the_kernel_and_are_checked():
    X, y = pattern_task("I").sample(200, 0)
    usual, stated, taxed = (
        PASSRegressor.classic(width=0.3, random_state=0, constants=constants).fit(X, y).predict(X)
        for constants in (None, {"tax": 0.01, "reward": 150}, {"tax": 0.2})
    )
    assert_array_equal(usual, stated)
    assert (usual != taxed).any()
    for constants in ({"taxes": 0.1}, {"tax": 2}, {"tax": "high"}):
        with pytest.raises(ValueError, match=r"constants.*tax"):
            PASSRegressor(constants=constants).fit(X, y)
