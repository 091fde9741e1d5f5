"""The grove: accuracy, weights, its own score, and learning from streams."""

import joblib
import numpy as np
import pytest
from models import raw_table, sloped, stream
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss

from artgrove import FuzzyARTMAPClassifier, GroveClassifier, HierarchyClassifier
from artgrove.datasets import load_letter
from artgrove.grove import estimator, fitting, kept_rows, learner

LETTERS, NAMES = (part.to_numpy() for part in load_letter())
TEST = LETTERS[16_000:], NAMES[16_000:]
growing = pytest.mark.parametrize("make", [GroveClassifier, HierarchyClassifier])


def bytes_of(model):
    return sum(array.nbytes for array in model.state_.learner.ensemble.forest._trees[:8])


def test_the_grove_beats_a_random_forest_on_letter():
    X, y = LETTERS[:5000], NAMES[:5000]
    grove, forest = (
        make(random_state=0).fit(X, y) for make in (GroveClassifier, RandomForestClassifier)
    )
    assert grove.score(*TEST) > forest.score(*TEST) + 0.005
    grove_loss, forest_loss = (
        log_loss(TEST[1], model.predict_proba(TEST[0])) for model in (grove, forest)
    )
    assert grove_loss < forest_loss
    assert grove.oob_score_ == pytest.approx(grove.score(*TEST), abs=0.03)


def test_wrong_labels_move_the_vote_to_the_counts_and_stay_out_of_the_score():
    clean, noisy = (
        GroveClassifier(random_state=0).fit(*sloped(3000, noise=noise)) for noise in (0, 0.25)
    )
    counts = [
        model.state_.learner.ensemble.stacking.weights[:, 2:].sum() for model in (clean, noisy)
    ]
    assert counts[0] < 0.5 < counts[1]
    assert noisy.score(*sloped(2000, seed=1)) > 0.94
    assert noisy.oob_score_ == pytest.approx(0.73, abs=0.03)


def test_classic_voting_beats_one_classic_network():
    X, y = LETTERS[:3000], NAMES[:3000]
    voters = GroveClassifier.classic(random_state=0).fit(X, y)
    assert len(voters.state_.learner.ensemble.forest) == 5
    assert set(np.unique((voters.predict_proba(TEST[0]) * 5).round(5))) == set(range(6))
    assert voters.score(*TEST) > FuzzyARTMAPClassifier.classic().fit(X, y).score(*TEST) + 0.04


@pytest.mark.parametrize(
    "model", [GroveClassifier(), GroveClassifier(max_depth=1), HierarchyClassifier()]
)
def test_importances_point_to_the_columns_that_count(model):
    importances = model.set_params(random_state=0).fit(*raw_table(800)).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances[:2].min() > 2 * importances[2:].max()


@growing
def test_class_and_sample_weights_shift_the_vote(make):
    X, y = sloped(1000, noise=0.3)
    unseen = sloped(500, seed=1)[0]
    plain = make(random_state=0).fit(X, y).predict(unseen).mean()
    assert make(class_weight={1: 5}, random_state=0).fit(X, y).predict(unseen).mean() > plain + 0.2
    small, large = (
        make(random_state=0).fit(X, y, sample_weight=scale * np.where(y, 8, 1)).predict(unseen)
        for scale in (2.0**-100, 2.0**100)
    )
    assert small.tolist() == large.tolist()
    assert small.mean() > plain + 0.2


def test_balanced_weights_find_a_rare_class():
    generator = np.random.default_rng(0)
    y = (generator.random(6000) < 0.04).astype(int)
    X = generator.normal(size=(6000, 3)) + y[:, None]
    plain, balanced = (
        GroveClassifier(class_weight=weights, random_state=0)
        .fit(X[:3000], y[:3000])
        .predict(X[3000:])
        for weights in (None, "balanced")
    )
    assert balanced[y[3000:] == 1].mean() > plain[y[3000:] == 1].mean() + 0.25
    with pytest.raises(ValueError, match="class_weight names 'one'"):
        GroveClassifier(class_weight={"one": 2}).fit(X, y)


def test_a_wide_table_keeps_its_useful_features_in_the_boxes():
    X = np.random.default_rng(0).random((1200, 400))
    y = X[:, -1] + X[:, -2] > 1
    model = stream(
        GroveClassifier(24, random_state=0).fit(X[:600], y[:600]), X[600:900], y[600:900]
    )
    assert model.score(X[900:], y[900:]) > 0.85


def test_voters_of_a_large_table_see_a_sample_but_all_of_a_rare_class(monkeypatch):
    monkeypatch.setattr(fitting, "VOTER_ROWS", 1000)
    monkeypatch.setattr(estimator, "_STACKED_ROWS", 200)
    X, y = sloped(20_000)
    X[:3], y[:3] = 2, 2
    model = GroveClassifier(12, random_state=0).fit(X, y)
    ensemble = model.state_.learner.ensemble
    assert ensemble.forest.node_rows[ensemble.roots].max() < 1400
    assert model.predict(X[:1]) == 2
    assert model.score(*sloped(1000, seed=1)) > 0.96


def test_a_stream_comes_close_to_a_batch_in_any_order():
    X, y = LETTERS[:6000], NAMES[:6000]
    order = y.argsort(kind="stable")
    batch = GroveClassifier(24, random_state=0).fit(X, y).score(*TEST)
    mixed = stream(GroveClassifier(24, random_state=0), X, y)
    assert mixed.score(*TEST) > batch - 0.02
    assert (
        stream(GroveClassifier(24, random_state=0), X[order], y[order]).score(*TEST) > batch - 0.04
    )
    assert mixed.state_.learner.first_rows is None


@growing
def test_new_classes_after_fit_cost_the_old_ones_little(make):
    X, y = LETTERS[:6000], NAMES[:6000]
    model = make(random_state=0).fit(X[y < "N"], y[y < "N"])
    nodes = len(model.state_.learner.ensemble.forest)
    right = stream(model, X[y >= "N"], y[y >= "N"]).predict(TEST[0]) == TEST[1]
    assert min(right[TEST[1] < "N"].mean(), right[TEST[1] >= "N"].mean()) > 0.8
    assert len(model.state_.learner.ensemble.forest) > nodes


@pytest.mark.parametrize(
    ("model", "megabytes"), [(GroveClassifier(12), 0.5), (HierarchyClassifier(), 0.1)]
)
@pytest.mark.parametrize("fitted_first", [False, True])
def test_the_budget_holds_and_leaves_room_for_a_late_class(model, megabytes, fitted_first):
    model = type(model)(**model.get_params() | {"max_megabytes": megabytes, "random_state": 0})
    X, y = sloped(20_000, noise=0.2)
    stream(model.fit(X, y) if fitted_first else model, X, y, 500)
    late = X[:600] * 0.2 + [0, 0.8, 1, 0, 0]
    stream(model, late[:300], np.full(300, 2))
    assert 0.5e6 * megabytes < bytes_of(model) <= 1e6 * megabytes
    assert model.score(late[300:], np.full(300, 2)) > 0.9
    assert model.score(*sloped(2000, seed=1)) > 0.85


def test_a_model_in_read_only_memory_goes_on_learning(tmp_path):
    X, y = sloped(700)
    model = GroveClassifier(4, random_state=0).fit(X[:600], y[:600])
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    probabilities = [one.partial_fit(X[600:], y[600:]).predict_proba(X) for one in (model, mapped)]
    np.testing.assert_array_equal(*probabilities)


def test_a_long_stream_shares_its_rows_among_the_voters(monkeypatch):
    monkeypatch.setattr(learner, "VOTER_ROWS", 1000)
    monkeypatch.setattr(kept_rows, "_MOST_ROWS", 500)  # half of VOTER_ROWS, as by default
    model = stream(GroveClassifier(24, random_state=0), *sloped(20_000), 1000)
    ensemble = model.state_.learner.ensemble
    assert ensemble.forest.node_rows[ensemble.roots].max() < 10_000
    assert model.score(*sloped(1000, seed=1)) > 0.96


@growing
def test_the_drift_option_follows_a_reversal(make):
    X, y = sloped(3500)
    y[3000:] ^= 1
    unseen, truth = sloped(1000, seed=1)
    assert stream(make(drift=True, random_state=0), X, y).score(unseen, 1 - truth) > 0.9
    assert stream(make(random_state=0), X, y).score(unseen, 1 - truth) < 0.85


@growing
def test_the_drift_option_notices_a_change_right_after_fit(make):
    (X, y), (unseen, truth) = sloped(2000), sloped(1000, seed=1)
    model = make(drift=True, random_state=0).fit(X[:1500], y[:1500])
    assert stream(model, X[1500:], 1 - y[1500:]).score(unseen, 1 - truth) > 0.9


def test_the_drift_option_changes_nothing_on_a_steady_noisy_stream():
    X, y = sloped(6000, noise=0.2)
    model = stream(GroveClassifier(12, drift=True, random_state=0), X, y)
    assert model.state_.learner.class_rows.sum() + model.state_.pending.count == 6000
