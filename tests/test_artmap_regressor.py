"""Fuzzy ARTMAP with two modules."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.diffuse import two_module_artmap

import artgrove
from artgrove import FuzzyARTMAPRegressor
from artgrove.datasets import pattern_task


def unit_rows(seed, rows=120):
    rng = np.random.default_rng(seed)
    X, y = rng.random((rows, 3)), rng.random(rows)
    X[:2], y[:2] = [[0] * 3, [1] * 3], [0, 1]  # so that scaling changes nothing
    return X, y


@pytest.mark.parametrize(
    ("beta", "cap", "vigilance"), [(1.0, 50, 0.0), (0.1, 15, 0.2), (0.5, 99, 0.6)]
)
def test_the_classic_network_follows_the_papers_equations(beta, cap, vigilance):
    X, y = unit_rows(cap)
    A, B, links = two_module_artmap(X, y, vigilance, 0.7, 0.075, beta, cap, epochs=2)
    settings = {"beta": beta, "max_categories": cap, "vigilance": vigilance, "max_epochs": 2}
    model = FuzzyARTMAPRegressor.classic(width=0.3, **settings).fit(X, y)
    (voter,) = model.state_.model.voters
    for network, weights in ((voter.inputs, A), (voter.outputs, B)):
        assert_allclose(
            np.hstack([network.corners[:, 0], 1 - network.corners[:, 1]]), weights, atol=1e-9
        )
    assert_array_equal(voter.inputs.label, links)

    unseen = unit_rows(0)[0]
    overlap = np.minimum(np.hstack([unseen, 1 - unseen])[:, None], A).sum(axis=2)
    choice = np.where(overlap / 3 >= vigilance, overlap / (0.075 + A.sum(axis=1)), -1)
    known, boxes = choice.max(axis=1) >= 0, B[links[choice.argmax(axis=1)]]
    centres = model.predict_interval(unseen).mean(axis=1)
    assert_array_equal(np.isnan(centres), ~known)
    expected = ((boxes[:, 0] + 1 - boxes[:, 1]) / 2).clip(0.15, 0.85)
    assert_allclose(centres[known], expected[known], atol=0.015)


def test_a_row_below_the_vigilance_gets_dont_know():
    model = FuzzyARTMAPRegressor.classic(width=1, vigilance=0.9).fit([[0], [100]], [5.0, 9.0])
    assert_array_equal(np.isnan(model.predict_interval([[3], [50]])[:, 0]), [False, True])
    assert 5 < model.predict([[50]])[0] < 9


def test_the_classic_network_learns_batches_as_one_pass():
    X, y = unit_rows(0, 300)
    whole = FuzzyARTMAPRegressor.classic(width=0.3, max_epochs=1).fit(X, y)
    parts = FuzzyARTMAPRegressor.classic(width=0.3, max_epochs=1)
    for rows in np.split(np.arange(300), [50, 51, 200]):
        parts.partial_fit(X[rows], y[rows])
    ours, theirs = (model.state_.model.voters[0].inputs for model in (parts, whole))
    assert_array_equal(ours.corners, theirs.corners)


@pytest.mark.parametrize("task", ["I", "II", "III"])
@pytest.mark.parametrize(("condense", "short_by"), [(True, 0.02), (False, 0.04)])
def test_the_default_nears_the_optimum(task, condense, short_by):
    source = pattern_task(task)
    model = FuzzyARTMAPRegressor(width=0.3, condense=condense, random_state=0)
    X, y = source.sample(5000, 1)
    low, high = model.fit(*source.sample(500, 0)).predict_interval(X).T
    assert np.mean((low <= y) & (y <= high)) > source.optimal_hit_rate(0.3) - short_by


def test_patterns_are_the_categories_and_stay_so_in_a_stream_and_a_file(tmp_path):
    source = pattern_task("II")
    model = FuzzyARTMAPRegressor(random_state=0).fit(*source.sample(1000, 0))
    artgrove.save(model, tmp_path / "model.artgrove")
    model = artgrove.load(tmp_path / "model.artgrove").partial_fit(*source.sample(50, 1))
    (voter,) = model.state_.model.voters
    boxes = voter.inputs.corners.sum(axis=1).astype(int)
    schemata = {"".join("0#1"[side] for side in box) for box in boxes}
    assert schemata == {"#" * 12, *(pattern.schema for pattern in source.patterns)}
    X, y = source.sample(3000, 2)
    low, high = model.predict_interval(X).T
    assert 0.87 < np.mean((low <= y) & (y <= high)) < 0.93


def test_a_pattern_may_be_on_numbers_and_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"age": rng.integers(0, 20, 900) * 10.0, "shop": rng.choice(list("abcd"), 900)}
    )
    meets = ((X.age > 120) & X.shop.isin(["a", "c"])).to_numpy()
    y = np.where(meets, rng.normal(5000, 10, 900), rng.normal(4000, 300, 900))
    model = FuzzyARTMAPRegressor(width=50, random_state=0).fit(X, y)
    assert model.n_categories_ == 2
    assert_allclose(model.predict(X), np.where(meets, 5000, 4000), atol=40)


def test_steps_do_not_stand_in_for_a_smooth_target():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 30, (600, 1)) / 30
    y = np.sin(9 * x[:, 0]) + rng.normal(size=600) * 0.3 * x[:, 0] ** 4
    assert len(FuzzyARTMAPRegressor(width=0.3, random_state=0).fit(x, y).state_.model.voters) == 12


def test_a_wide_table_is_learned_from_the_columns_that_matter(tmp_path):
    rng = np.random.default_rng(0)
    X = (
        pd.DataFrame(rng.random((600, 200)))
        .add_prefix("x")
        .assign(shop=rng.choice(["a", "b"], 600))
    )
    y = 4 * X.x3 + 2 * X.x150 + (X.shop == "a")
    model = FuzzyARTMAPRegressor(width=1, n_voters=4, random_state=0).fit(X[:300], y[:300])
    columns = model.state_.model.columns
    assert {3, 150, 200} <= set(columns)
    assert len(columns) < 20
    artgrove.save(model, tmp_path / "model.artgrove")
    loaded = artgrove.load(tmp_path / "model.artgrove")
    assert_array_equal(loaded.predict(X), model.predict(X))
    loaded.partial_fit(X[:2].assign(shop="c", x3=np.nan, x9=np.nan), y[:2])
    assert set(columns[loaded.state_.model.voters[0].inputs.coding.column]) == set(columns)
    assert loaded.score(X[300:], y[300:]) > 0.85


def test_clean_data_gets_finer_categories_than_noise():
    X, noise = unit_rows(0, 600)
    clean, noisy = (
        FuzzyARTMAPRegressor(width=0.3, random_state=0).fit(X, y) for y in (X.sum(axis=1), noise)
    )
    assert clean.n_categories_ > 2 * noisy.n_categories_
