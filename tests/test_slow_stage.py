"""What the slow stage adds to a grove, and how it lives through a stream."""

import pickle

import numpy as np
import pandas as pd
import pytest
from models import inside, outputs, seeded, sloped, stream
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline

from artgrove import GroveClassifier, GroveRegressor
from artgrove.boosting.folds import FoldModels

both_groves = pytest.mark.parametrize("kind", [GroveClassifier, GroveRegressor])


def weak_effects(kind, rows, seed=0):
    """A sum of 12 waves, which neither a box nor a bent line follows."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 12))
    y = 0.4 * np.cos(2 * np.pi * X).sum(axis=1) + rng.normal(size=rows) / 5
    return X, y > 0 if kind is GroveClassifier else y


def error(model, X, y):
    if is_classifier(model):
        return log_loss(y, model.predict_proba(X))
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def auc(model, X, y, trained):
    """On the rows after those that it is trained on."""
    model = model.fit(X[:trained], y[:trained])
    return roc_auc_score(y[trained:], model.predict_proba(X[trained:])[:, 1])


@both_groves
def test_boosting_sums_weak_effects_in_a_batch_and_in_a_stream(kind):
    table, unseen = weak_effects(kind, 2000), weak_effects(kind, 2000, seed=1)
    without = kind(boosting=False, random_state=0).fit(*table)
    assert without.state_.slow is None
    assert error(kind(random_state=0).fit(*table), *unseen) < 0.7 * error(without, *unseen)
    assert error(stream(kind(random_state=0), *table), *unseen) < 0.8 * error(without, *unseen)


def test_trees_that_earn_no_share_get_only_a_quick_trial(monkeypatch):
    X = np.random.default_rng(0).random((17_000, 2))
    y = (X * 50).astype(int).sum(axis=1) % 2  # a chessboard, which no small tree can begin on
    train, quick = FoldModels.train, []
    monkeypatch.setattr(
        FoldModels, "train", lambda own, n: quick.append(own._quick) or train(own, n)
    )
    model = GroveClassifier(12, random_state=0).fit(X[:16_000], y[:16_000])
    assert model.state_.slow.trees == []
    assert quick == [True]
    assert model.score(X[16_000:], y[16_000:]) > 0.65


@both_groves
def test_labels_that_are_noise_get_no_confidence(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(300, size=(4000, 3)).astype(str)).assign(x=rng.random(4000))
    X, y = X.rename(columns=str), rng.integers(2, size=4000)
    model = kind(random_state=0).fit(X[:2000], y[:2000])
    assert error(model, X[2000:], y[2000:]) < 1.01 * (np.log(2) if is_classifier(model) else 0.5)


@both_groves
def test_a_long_stream_goes_on_boosting_within_the_budget_on_any_threads(kind):
    (X, y), unseen = weak_effects(kind, 12_000), weak_effects(kind, 2000, seed=1)
    model, threaded = (kind(max_megabytes=2, n_jobs=jobs, random_state=0) for jobs in (1, 2))
    early = error(stream(model, X[:2400], y[:2400], 300), *unseen)
    assert error(stream(model, X[2400:], y[2400:], 300), *unseen) < 0.95 * early
    assert len(model.state_.slow.trees) > 1
    assert_array_equal(outputs(stream(threaded, X, y, 300), X), outputs(model, X))
    assert 1e6 < len(pickle.dumps(model)) - model.state_.reference_rows.points.nbytes < 2e6


@pytest.mark.parametrize("megabytes", [180, 1.5], ids=["rows kept", "rows too many"])
@pytest.mark.parametrize("size", [20, 100])
def test_a_new_range_with_its_own_rule_is_learned_long_before_the_rows_double(megabytes, size):
    (X, y), (unseen, truth), away = sloped(4000), sloped(1000, seed=1), [0, 0, 2, 0, 0]
    model = GroveClassifier(12, max_megabytes=megabytes, random_state=0).fit(X[:3000], y[:3000])
    stream(model, X[3000:] + away, 1 - y[3000:], size)
    assert min(model.score(unseen + away, 1 - truth), model.score(unseen, truth)) > 0.9


def test_a_steady_stream_keeps_its_slow_stage():
    X, y = weak_effects(GroveClassifier, 3900)
    model = GroveClassifier(12, random_state=0).fit(X[:2000], y[:2000])
    stage, before = model.state_.slow, model.state_.slow.weights.weights
    assert stream(model, X[2000:], y[2000:], 100).state_.slow is stage
    assert_allclose(stage.weights.weights, before, atol=0.2 * before.sum())


@pytest.mark.parametrize("declared", [None, [0, 1, 2]])
def test_a_few_rows_of_a_late_class_are_enough(declared):
    X, y = sloped(1000)
    model = GroveClassifier(random_state=0).partial_fit(X, y + 1, classes=declared)
    model.partial_fit(X[:30] + 2, [0] * 30)
    assert model.score(X[30:] + 2, [0] * 970) > 0.95
    assert model.score(X, y + 1) > 0.95


@both_groves
@pytest.mark.parametrize("megabytes", [180, 0.3], ids=["rows kept", "rows too many"])
def test_a_column_that_was_empty_at_first_counts_later(kind, megabytes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": rng.integers(12, size=3000).astype(str), "x": rng.random(3000)})
    late = rng.choice(["yes", "no"], 3000)
    X["late"] = np.where(np.arange(3000) < 600, None, late)
    y = 1 * np.where(X["late"].isna(), X["x"] > 0.5, late == "yes")
    model = kind(12, max_megabytes=megabytes, random_state=0).fit(X[:600], y[:600])
    assert stream(model, X[600:2600], y[600:2600], 50).score(X[2600:], y[2600:]) > 0.9


@pytest.mark.parametrize("copied", [False, True], ids=["groups", "copies"])
def test_rows_of_one_group_and_copies_do_not_flatter_the_held_out_rows(copied):
    (X, y), unseen = sloped(300, noise=0.3), sloped(2000, seed=1, noise=0.3)
    groups, rng = np.tile(np.arange(300), 4), np.random.default_rng(0)
    X, given = (
        X[groups] + rng.normal(size=(1200, 5)) * 1e-4 * (not copied),
        None if copied else groups,
    )
    model = GroveClassifier(12, random_state=0).fit(X, y[groups], groups=given)
    assert model.oob_score_ == pytest.approx(model.score(*unseen), abs=0.08)
    model = GroveRegressor(12, random_state=0)
    model.fit(X, rng.normal(size=300)[groups] + X[:, 0], groups=given)
    truth = unseen[0][:, 0] + rng.normal(size=2000)
    assert inside(model.predict_interval(unseen[0]), truth).mean() > 0.83


def test_thousands_of_levels_are_learned():
    rng = np.random.default_rng(0)
    level = rng.integers(1500, size=9000)
    y = 3 * rng.normal(size=1500)[level] + rng.logistic(size=9000) > 0
    X = pd.DataFrame({"shop": level.astype(str), "noise": rng.random(9000)})
    means = pd.Series(y[:7000] - 0.5).groupby(level[:7000]).sum().reindex(level[7000:]).fillna(0)
    assert auc(GroveClassifier(random_state=0), X, y, 7000) > roc_auc_score(y[7000:], means) - 0.01


def test_pairs_of_levels_are_learned():
    rng = np.random.default_rng(0)
    shop, item, other = rng.integers(25, size=(3, 5000))
    y = (rng.random((25, 25)) < 0.5)[shop, item]
    X = pd.DataFrame({"shop": shop, "item": item, "other": other}).astype(str)
    assert auc(GroveClassifier(random_state=0), X, y, 4000) > 0.99


def reviews(rows):
    """Each word has a weak effect."""
    rng = np.random.default_rng(0)
    words = np.array(["".join(letters) for letters in rng.choice([*"abcdefghij"], (400, 6))])
    drawn = rng.integers(400, size=(rows, 12))
    X = pd.DataFrame({"review": map(" ".join, words[drawn]), "noise": rng.random(rows)})
    return X, rng.normal(size=400)[drawn].sum(axis=1) + rng.normal(size=rows)


def test_words_are_learned_as_well_as_by_a_linear_model_on_tf_idf():
    X, y = reviews(4000)
    peer = auc(make_pipeline(TfidfVectorizer(), LogisticRegression()), X["review"], y > 0, 3000)
    assert auc(GroveClassifier(random_state=0), X, y > 0, 3000) > peer - 0.015
    assert GroveRegressor(random_state=0).fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.8


@pytest.mark.parametrize("as_list", [False, True])
def test_a_linear_signal_in_a_vector_is_learned_as_by_logistic_regression(as_list):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(3000, 200))
    y = cells @ rng.normal(size=200) / 3 + rng.logistic(size=3000) > 0
    X = pd.DataFrame({"embedding": list(cells)}) if as_list else cells
    peer = auc(LogisticRegression(), cells, y, 2000)
    assert auc(GroveClassifier(12, random_state=0), X, y, 2000) > peer - 0.01


@pytest.mark.parametrize("boosting", [True, False])
@pytest.mark.parametrize("prior", [0.5, 0.2])
def test_a_deciding_cell_of_a_kind_never_seen_gets_about_the_prior(boosting, prior):
    a, noise = np.random.default_rng(0).random((2, 1000))
    model, y = GroveClassifier(12, boosting=boosting, random_state=0), a < prior
    for deciding, unknown in ((a, np.nan), (np.where(y, "in", "out"), "never seen")):
        X = pd.DataFrame({"a": deciding, "noise": noise})
        model.fit(X, y)
        assert_allclose(model.predict_proba(X[:20].assign(a=unknown))[:, 1], prior, atol=0.07)
        assert model.predict_proba(X[y].assign(noise=np.nan))[:, 1].mean() > 0.95


def test_probabilities_of_a_rare_event_have_no_floor():
    rng = np.random.default_rng(0)
    X = rng.random((20_000, 3))
    y = (X[:, 0] > 0.99) & (rng.random(20_000) < 0.3)
    rare = GroveClassifier(12, random_state=0).fit(X, y).predict_proba(X)[:, 1]
    assert 0 < np.median(rare) < 2e-4
    assert rare.mean() == pytest.approx(y.mean(), rel=0.25)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_balanced_class_weights_count_sample_weights(method):
    y = np.arange(1000) % 10 == 0
    model = GroveClassifier(12, class_weight="balanced", random_state=0)
    for weights in (np.where(y, 9, 1), np.where(y, 1, 5)):
        fitted = getattr(seeded(model), method)(np.zeros((1000, 1)), y, sample_weight=weights)
        assert_allclose(fitted.predict_proba([[0]]), 0.5, atol=0.05)


@pytest.mark.parametrize("rows", [1, 2, 15, 16, 17, 63, 64, 65, 70])
@pytest.mark.parametrize("classes", [2, 3, 70])
def test_few_rows_give_probabilities_that_fit_them(rows, classes):
    X = np.random.default_rng(0).random((rows, 2))
    y = (X[:, 0] * classes).astype(int)
    model = GroveClassifier(random_state=0).fit(X, y)
    model.state_.check()
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("classes", [32, 33])
def test_many_classes_of_which_one_has_one_row(classes):
    X = np.random.default_rng(0).random((1500, 3))
    y = (X[:, 0] * (classes - 1)).astype(int)
    X[0], y[0] = 3, -1
    model = GroveClassifier(12, random_state=0).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.9
    assert model.predict(X[:1]) == -1


@pytest.mark.parametrize("rows", [1, 3, 9])
def test_a_class_of_a_few_rows_among_thousands_is_found(rows):
    X, y = sloped(5000)
    X[:rows], y[:rows] = X[:rows] / 10 + 2, -1
    model = GroveClassifier(12, random_state=0).fit(X, y)
    assert model.score(X[-50:] / 10 + 2, [-1] * 50) > 0.9
    assert model.oob_score_ == pytest.approx(model.score(*sloped(2000, seed=1)), abs=0.02)


@both_groves
def test_extreme_weights(kind):
    (X, y), unseen = sloped(600), sloped(500, seed=1)
    small, large = (
        kind(12, random_state=0).fit(X, y, np.full(600, scale)) for scale in (2.0**-900, 2.0**900)
    )
    assert_array_equal(outputs(small, unseen[0]), outputs(large, unseen[0]))
    for weights in (10 ** np.linspace(-200, 200, 600), np.r_[1e12, np.ones(599)]):
        model = kind(12, random_state=0).fit(X, y, weights).partial_fit(*unseen)
        model.state_.check()
        assert np.isfinite(outputs(model, X)).all()
