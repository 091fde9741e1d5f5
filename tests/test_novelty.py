"""Novelty and abstention: the kernel, the reference rows, the threshold and the vigilance rule."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from artgrove import FuzzyARTMAPClassifier, GroveClassifier, GroveRegressor, HierarchyClassifier
from artgrove.datasets import load_letter
from artgrove.encoding.coding import learn_coding
from artgrove.encoding.schema import Schema
from artgrove.novelty.distances import NOWHERE, nearest_classes, overshoots, tiled
from artgrove.novelty.reference_rows import ReferenceRows
from artgrove.novelty.thresholds import class_threshold

TAXONOMY = {"0": "low", "1": "low", "2": "high", "3": "high"}
STREAMS = [
    lambda: GroveClassifier(4, random_state=0),
    lambda: FuzzyARTMAPClassifier(random_state=0),
    lambda: HierarchyClassifier(taxonomy=TAXONOMY, random_state=0),
]
every_stream = pytest.mark.parametrize("make", STREAMS, ids=["grove", "network", "taxonomy"])


def blobs(rows, seed=0, shares=(0.4, 0.3, 0.3)):
    generator = np.random.default_rng(seed)
    y = generator.choice(len(shares), rows, p=shares)
    return generator.normal(size=(rows, 4)) + 8 * np.eye(4)[y], y


def refused(model, X, rate=0.05):
    return np.equal(model.predict_or_abstain(X, rate), None)


def coding_of(X):
    return learn_coding(*Schema.learn(X), quantiles=False)


@pytest.mark.parametrize(
    ("counts", "features"), [([1], 1), ([5, 1, 70], 3), ([32, 32], 200), ([300, 200], 2)]
)
@pytest.mark.parametrize("floor", [-1, 0, 20_000])
@pytest.mark.parametrize("later", [0, 90])
def test_the_search_equals_a_naive_one(counts, features, floor, later):
    generator, labels = np.random.default_rng(0), np.repeat(np.arange(len(counts)), counts)
    labels = np.r_[labels, generator.integers(0, len(counts), later)]
    points = generator.integers(0, 2**15, (len(labels), features)).astype(np.int16)
    rows = np.vstack([points[:3], generator.choice([0, 9, 32_767], (19, features))]).astype(
        np.int16
    )
    found = nearest_classes(*tiled(points), sum(counts), labels, rows, floor)
    apart = cdist(rows, points, "cityblock")
    counted = np.where(apart > floor, apart, NOWHERE)
    by_class = np.array([counted[:, labels == label].min(axis=1) for label in range(len(counts))])
    ordered = np.sort(np.vstack([by_class, np.full(len(rows), NOWHERE)]), axis=0)
    assert_array_equal(found.T, [counted.argmin(1), *ordered[:2], (apart <= floor).sum(axis=1)])


def test_overshoots_equal_naive_ones():
    X, rows = blobs(50)[0], 5 * blobs(40, seed=1)[0]
    rows[::3, 1] = np.nan
    coding = coding_of(X)._replace(weight=np.array([1, 0.5, 0.25, 0]))
    beyond = np.nan_to_num(np.abs(rows - rows.clip(X.min(0), X.max(0))) / np.ptp(X, axis=0))
    assert_allclose(overshoots(coding, rows).T, [beyond.max(1), beyond.clip(0, 1) @ coding.weight])


def test_unseen_letters_are_found_better_than_by_the_nearest_row():
    X, y = (part.to_numpy() for part in load_letter())
    new = np.isin(y, list("CGKOSW"))
    train, test = np.flatnonzero(~new[:5000]), slice(16_000, 17_000)
    model = GroveClassifier(4, random_state=0).fit(X[train], y[train])
    nearest = roc_auc_score(new[test], cdist(X[test], X[train]).min(axis=1))
    assert roc_auc_score(new[test], model.novelty(X[test])) > nearest + 0.01


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.3])
def test_the_rate_holds_when_a_rare_wide_class_has_most_of_the_reference_rows(rate):
    def table(rows, seed):
        X, y = blobs(rows, seed, (0.94, 0.03, 0.03))
        return np.where(y[:, None] > 0, 3 * X, X), y

    model = GroveClassifier(4, max_megabytes=0.5, random_state=0).fit(*table(30_000, 0))
    assert np.bincount(model.state_.learner.reference_rows.labels)[0] < 2000
    X, y = table(30_000, 1)
    shares = np.bincount(y, refused(model, X, rate)) / np.bincount(y)
    assert rate / 4 < shares.max() < 2 * rate


@every_stream
@pytest.mark.parametrize("apart", [0, 8])
def test_a_rare_class_of_twice_the_spread_is_refused_no_more_than_twice_the_rate(make, apart):
    def table(rows, seed, shares):
        X, y = blobs(rows, seed, shares)
        X[y == 2] = 2 * (X[y == 2] - [0, 0, 8, 0]) + [8, 0, apart, 0]
        return X, y

    model, (X, y) = make().fit(*table(5000, 0, (0.49, 0.49, 0.02))), table(3000, 1, (0.3, 0.3, 0.4))
    assert 0.01 < (np.bincount(y, refused(model, X)) / np.bincount(y)).max() < 0.1
    assert refused(model, blobs(200, 2, (0, 0, 0, 1))[0]).mean() > 0.9
    thresholds = [model.novelty_threshold(rate) for rate in np.linspace(0, 0.99, 50)]
    assert (np.diff(thresholds) <= 0).all()


def test_a_class_threshold_is_a_tolerance_limit():
    # Of 100 scores, the fifth highest is exceeded by over 10% with a probability of 0.024, and the
    # sixth with 0.058. Class 1 has no rows, and class 2 too few.
    labels = np.repeat([0, 2, 3], [100, 9, 1000])
    scores = np.r_[np.arange(100), np.full(9, 500), np.arange(1000) / 1000]
    assert class_threshold(scores, labels, 0.05) == 95
    assert class_threshold(scores[100:], labels[100:], 0.05) == 0.938


def dated(rows, seed, days_later=0):
    """Two months of orders, by customers who joined in one earlier year."""
    (X, y), generator = blobs(rows, seed), np.random.default_rng(seed + 9)
    hours = generator.integers(0, [[60 * 24], [365 * 24]], (2, rows)).astype("m8[h]")
    ordered = np.datetime64("2024-01-01") + np.timedelta64(days_later, "D") + hours[0]
    joined = np.datetime64("2023-01-01") + hours[1]
    return pd.DataFrame(X, columns=list("abcd")).assign(ordered=ordered, joined=joined), y


@pytest.mark.parametrize(
    "make", [*STREAMS, lambda: GroveRegressor(4, random_state=0), FuzzyARTMAPClassifier.classic]
)
def test_later_dates_are_familiar_but_absurd_ones_are_not(make):
    model = make().fit(*dated(900, 0))
    now, later = (refused(model, dated(1000, 1, days)[0]) for days in (0, 1000))
    assert_array_equal(later, now)
    assert later.mean() < 0.07
    for days in (-30_000, 30_000):
        assert refused(model, dated(9, 1, days)[0], 0).all()


def test_later_dates_do_not_widen_intervals():
    X = dated(900, 0)[0]
    model = GroveRegressor(4, random_state=0).fit(X, X["a"] + np.sin(np.arange(900)))
    now, later = (np.diff(model.predict_interval(dated(500, 1, days)[0])) for days in (0, 1000))
    assert later.mean() < 1.1 * now.mean()


def test_a_table_of_dates_alone_refuses_no_later_row():
    X, y = dated(300, 0)
    model = GroveClassifier(4, random_state=0).fit(X[["ordered"]], y)
    assert not refused(model, dated(50, 1, 400)[0][["ordered"]]).any()


@pytest.mark.parametrize("make", [*STREAMS, lambda: GroveRegressor(4, random_state=0)])
@pytest.mark.parametrize("repeat", ["some", "one class", "resampled"])
def test_repeated_rows_do_not_tighten_the_threshold(make, repeat):
    X, y = blobs(900)
    copies = {
        "some": np.where(np.arange(900) < 200, 10, 1),
        "one class": np.where(y == 2, 5, 1),
        "resampled": np.random.default_rng(0).poisson(6, 900),
    }[repeat]
    model = make().fit(X.repeat(copies, axis=0), y.repeat(copies))
    assert 0.02 < refused(model, blobs(2000, seed=1)[0]).mean() < 0.07


@every_stream
def test_answers_in_a_stream_do_not_depend_on_what_was_asked_before(make):
    (X, y), rows = blobs(1100), blobs(200, seed=1)[0]
    X[800:] *= np.linspace(1, 1.6, 300)[:, None]
    asked, unasked = (make().fit(X[:700], y[:700]) for _ in range(2))
    for start in range(700, 1100, 5):
        for model in (asked, unasked):
            model.partial_fit(X[start : start + 5], y[start : start + 5])
        assert asked.novelty(X[start : start + 5]).max() < 0.01
        if start % 35 == 0:
            fresh = pickle.loads(pickle.dumps(unasked))
            assert_array_equal(asked.novelty(rows), fresh.novelty(rows))
            assert asked.novelty_threshold(start / 9999) == fresh.novelty_threshold(start / 9999)


@every_stream
def test_thresholds_are_seldom_found_again_in_a_stream(make, monkeypatch):
    (X, y), calls = blobs(2200), []
    model = make().fit(X[:2000], y[:2000])
    monkeypatch.setattr(
        "artgrove.novelty.scorer.class_threshold", lambda *_: calls.append(1) or 0.0
    )
    for row in range(2000, 2200):
        model.partial_fit(X[row : row + 1], y[row : row + 1]).predict_or_abstain(X[:1])
    assert 1 <= len(calls) <= 5


@every_stream
def test_rows_taught_three_times_do_not_tighten_the_threshold(make):
    model, (X, y) = make(), blobs(900)
    for _ in range(3):
        for rows in np.split(np.arange(900), [2, 30, 600]):
            model.partial_fit(X[rows], y[rows])
    assert 0.03 < refused(model, blobs(2000, seed=1)[0]).mean() < 0.07


def test_where_all_rows_repeat_only_a_new_combination_is_refused():
    X = np.repeat([[0, 0], [0, 1], [1, 0], [9, 9]], [50, 70, 90, 3], axis=0)
    model = GroveClassifier(4, random_state=0).fit(X, X[:, 0])
    assert refused(model, [[0, 1], [9, 9], [0, 9]]).tolist() == [False, False, True]


def test_sparse_columns_do_not_make_every_row_far():
    X = (np.random.default_rng(0).random((700, 1500)) < 0.004) * 3.0
    model = FuzzyARTMAPClassifier(random_state=0).fit(X[:300], np.arange(300) % 2)
    assert refused(model, X[300:]).mean() < 0.1
    X[-1, 7] = 1000
    assert refused(model, X[-1:], 0)


@every_stream
def test_a_class_stops_being_strange_once_it_is_taught(make):
    model = make().partial_fit(*blobs(1000))
    late = blobs(900, seed=1, shares=(0, 0, 0, 1))[0] * [1, 1, 1, 5]
    assert refused(model, late).all()
    late[::7, 0] = np.nan
    for start in range(0, 600, 50):
        model.partial_fit(late[start : start + 50], [3] * 50)
    assert refused(model, late[600:]).mean() < 0.2
    assert refused(model, blobs(500, seed=2)[0]).mean() < 0.1


def test_a_class_that_drift_made_the_model_forget_is_strange_again():
    model, (X, y) = GroveClassifier(4, drift=True, random_state=0), blobs(1000)
    later, labels = blobs(2000, seed=1, shares=(0.5, 0.5))
    model.partial_fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])
    model.partial_fit(later[:1500], 1 - labels[:1500])
    assert refused(model, later[1500:]).mean() < 0.1
    assert refused(model, X[y == 2]).mean() > 0.9


def test_reference_rows_stay_bounded_even_and_in_place_in_a_long_rising_stream():
    labels = (np.arange(40_000) % 100 == 0).astype(np.int64)
    X = np.column_stack([np.arange(40_000.0), labels])
    coding = coding_of(X[:2])
    reference_rows = ReferenceRows.gather(coding, X[:2], labels[:2], 2, budget=6000)
    for start in range(2, 40_000, 100):
        reference_rows.learn(coding, X[start : start + 100], labels[start : start + 100])
        assert len(reference_rows.labels) <= 1.02 * reference_rows.capacity
    assert reference_rows.capacity == 500
    assert np.bincount(reference_rows.labels).min() > 200
    least, greatest = reference_rows.grid.knots[0]
    times = least + reference_rows.points[reference_rows.labels == 1, 0] / 32_767 * (
        greatest - least
    )
    assert np.abs(times - times.round(-2)).max() < 3
    assert np.histogram(times, 4, (0, 40_000))[0].min() > 40


@pytest.mark.parametrize("coding", ["complement", "natural"])
def test_the_classic_network_abstains_when_no_category_passes_its_vigilance(coding):
    generator = np.random.default_rng(0)
    X, rows = np.vstack([[0] * 4, [1] * 4, generator.random((30, 4))]), generator.random((300, 4))
    model = FuzzyARTMAPClassifier.classic(vigilance=0.8, coding=coding).fit(X, X[:, 0] > 0.5)
    low, high = model.state_.network.corners.transpose(1, 0, 2)
    if coding == "natural":
        match = np.minimum(rows[:, None], low).sum(axis=2).max(axis=1) / rows.sum(axis=1)
    else:
        coded, weights = np.hstack([rows, 1 - rows]), np.hstack([low, 1 - high])
        match = np.minimum(coded[:, None], weights).sum(axis=2).max(axis=1) / 4
    assert_allclose(model.novelty(rows), 1 - match, atol=1e-12)
    for vigilance in (0.0, 0.8, 0.95):
        assert_array_equal(refused(model.set_params(vigilance=vigilance), rows), match < vigilance)
    assert refused(model, rows).any()
    assert model.state_.reference_rows is None


def test_a_hierarchy_of_other_estimators_abstains_too():
    model = HierarchyClassifier(estimator=DecisionTreeClassifier(max_depth=2)).fit(*blobs(900))
    assert 0.03 < refused(model, blobs(2000, seed=1)[0]).mean() < 0.07


@pytest.mark.parametrize("rate", [-0.1, 1, 5, np.nan, "0.05", None, False])
def test_a_bad_rate_is_named(rate):
    model = FuzzyARTMAPClassifier().fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="refusal_rate must be at least 0 and below 1"):
        model.predict_or_abstain([[0]], rate)


@pytest.mark.parametrize("method", ["novelty", "predict_or_abstain", "explain"])
def test_an_unfitted_model_says_so(method):
    with pytest.raises(NotFittedError):
        getattr(GroveClassifier(), method)([[0]])


@pytest.mark.parametrize(
    ("part", "spoil"),
    [
        ("points", lambda points: -points),
        ("points", lambda points: points[:, 1:]),
        ("labels", lambda labels: labels + 1),
        ("ends", lambda ends: ends[::-1]),
        ("relevance", lambda weights: weights * np.nan),
        ("class_rows", lambda rows: rows * 0),
        ("rates", lambda rates: rates * 0),
        ("checkpoint", lambda last: last._replace(size=51)),
        ("checkpoint", lambda last: last._replace(size=1)),
        ("checkpoint", lambda last: last._replace(ends=last.ends * 2)),
        ("checkpoint", lambda last: last._replace(class_rows=last.class_rows * 0)),
    ],
)
def test_damaged_reference_rows_are_refused(part, spoil):
    model = FuzzyARTMAPClassifier().fit(*blobs(50))
    reference_rows = model.state_.reference_rows
    model.state_.check()
    setattr(reference_rows, part, spoil(getattr(reference_rows, part)))
    with pytest.raises(ValueError, match=r"inconsistent (reference|relevance)"):
        model.state_.check()
