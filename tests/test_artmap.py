"""What the single networks do beyond the textbook equations."""

import numpy as np
import pytest
from models import raw_table

from artgrove import FuzzyART, FuzzyARTMAPClassifier
from artgrove.art.votes import add_losses
from artgrove.datasets import load_letter
from artgrove.kernels.votes import SHARPNESSES, SUPPORTS, vote_rows


def noisy_table(rows, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.random((rows, 4))
    truth = X[:, 0] + X[:, 1] > 1
    return X, truth ^ (generator.random(rows) < 0.2), truth


@pytest.mark.parametrize("streamed", [False, True])
def test_identical_rows_take_the_commoner_label(streamed):
    X, y = np.ones((100, 2)), np.array(["a"] + ["b"] * 99)
    model = FuzzyARTMAPClassifier(random_state=0)
    for rows in np.split(np.arange(100), 100 if streamed else 1):
        (model.partial_fit if streamed else model.fit)(X[rows], y[rows])
    assert model.predict(X[:1]).tolist() == ["b"]
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(0.99, abs=0.005)
    assert model.n_categories_ <= 2


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
@pytest.mark.parametrize("options", [{}, {"choice": "difference", "alpha": 0.2}])
def test_the_smaller_of_two_nested_boxes_wins_in_either_storage_order(order, options):
    model = FuzzyARTMAPClassifier.classic(**options)
    model.fit([[0, 3], [1, 3], [0.4, 3], [0.6, 3]], list("aabb"))
    network = model.state_.network
    np.testing.assert_allclose(network.corners[:, :, 0], [[0, 1], [0.4, 0.6]])
    for name in ("corners", "label", "counts"):
        setattr(network, name, getattr(network, name)[order])
    network.forget_derived()
    assert model.predict([[0.5, 3], [0.1, 3]]).tolist() == ["b", "a"]


@pytest.mark.parametrize("model", [FuzzyARTMAPClassifier(), FuzzyARTMAPClassifier.classic()])
def test_boxes_keep_their_meaning_when_ranges_grow(model):
    X, y, _ = noisy_table(200)
    before = model.fit(X, y).state_.network.boxes_in_units()
    model.partial_fit([[-40, 900, 0.5, 1e4]], [7])
    after = model.state_.network.boxes_in_units()
    np.testing.assert_allclose(after[: len(before)], before, atol=1e-8)


def test_epochs_run_until_the_training_rows_are_learned():
    X, y, _ = noisy_table(400)
    once = FuzzyARTMAPClassifier.classic().fit(X, y)
    settled = FuzzyARTMAPClassifier.classic(max_epochs=50).fit(X, y)
    assert once.score(X, y) < settled.score(X, y) == 1
    assert 1 < settled.n_iter_ < 50


def test_a_spent_budget_still_learns_from_noise_and_takes_a_new_class():
    X, y, truth = noisy_table(20_000)
    model = FuzzyARTMAPClassifier(max_categories=200, random_state=0).fit(X, y.astype(int))
    assert model.n_categories_ == 200
    assert model.score(X, truth) > 0.93
    model.partial_fit(X[:50] + 2, np.full(50, 2))
    assert model.n_categories_ == 200
    assert model.score(X[50:100] + 2, np.full(50, 2)) == 1


def test_a_stream_of_single_rows_learns_which_features_count():
    generator = np.random.default_rng(0)
    X = generator.random((1500, 12))
    y = X[:, 0] > 0.5
    model = FuzzyARTMAPClassifier()
    for row in range(600):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
    assert model.score(X[600:], y[600:]) > 0.93


def test_parameters_changed_between_batches_take_effect():
    X, y, _ = noisy_table(100)
    model = FuzzyARTMAPClassifier.classic().fit(X[:50], y[:50])
    before = model.n_categories_
    assert model.set_params(vigilance=1.0).partial_fit(X[50:], y[50:]).n_categories_ == before + 50
    with pytest.raises(ValueError, match="vigilance"):
        model.set_params(vigilance=2).partial_fit(X, y)


@pytest.mark.parametrize("weights", [[1], [0, 0], [-1, 1], [np.nan, 1], {"absent": 1}])
def test_unusable_feature_weights_are_refused(weights):
    with pytest.raises(ValueError, match="feature_weights"):
        FuzzyARTMAPClassifier(feature_weights=weights).fit([[0, 1], [1, 0]], [0, 1])


def test_weights_by_name_cover_all_the_features_of_a_column():
    X, y = raw_table()
    model = FuzzyARTMAPClassifier(feature_weights={"colour": 0}, random_state=0).fit(X, y)
    model.partial_fit(X[:5].assign(colour="pink"), y[:5])
    np.testing.assert_array_equal(
        model.predict_proba(X.assign(colour="pink")), model.predict_proba(X)
    )


def test_the_default_is_far_better_than_the_textbook_on_letter():
    X, y = load_letter()
    default, classic = (
        model.fit(X[:16_000], y[:16_000]).score(X[16_000:], y[16_000:])
        for model in (FuzzyARTMAPClassifier(random_state=0), FuzzyARTMAPClassifier.classic())
    )
    assert default > 0.945
    assert 0.82 < classic < 0.86


def test_a_full_clusterer_gives_every_row_a_cluster():
    model = FuzzyART(vigilance=0.95, max_categories=5).fit(noisy_table(100)[0])
    assert set(model.labels_) == set(range(5))


def test_votes_equal_their_formula():
    generator = np.random.default_rng(0)
    counts, index = generator.random((9, 3)), generator.integers(0, 9, (20, 4))
    cost, labels = np.sort(generator.random((20, 4))), generator.integers(0, 3, 20)
    losses = np.zeros(SHARPNESSES * SUPPORTS)
    add_losses(counts, index, cost, 2.0, labels, losses)
    for setting, loss in enumerate(losses):
        power, support = 2 ** (setting // SUPPORTS), setting % SUPPORTS / 2
        votes = ((cost[:, :1] + 0.002) / (cost + 0.002)) ** power
        shares = np.einsum(
            "rw,rwc->rc", votes * counts.sum(1)[index] ** (support - 1), counts[index]
        )
        shares /= shares.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(vote_rows(counts, index, cost, 2.0, setting), shares)
        assert loss == pytest.approx(((shares - np.eye(3)[labels]) ** 2).sum())
