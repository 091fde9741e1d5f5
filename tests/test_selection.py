"""The search, its splits and its result."""

import pickle
from contextlib import contextmanager

import numpy as np
import pandas as pd
import polars as pl
import pytest
from models import raw_table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import artgrove
from artgrove import FuzzyARTMAPClassifier, StepwiseSelector
from artgrove.core import progress
from artgrove.selection import search

EVALUATORS = ["holdout", "resample", "cv", "overlap"]
X = np.random.default_rng(0).random((120, 5))
y = (X[:, 1] + X[:, 3] > 1).astype(int)


def selector(*estimator, **parameters):
    return StepwiseSelector(*estimator, **({"random_state": 0} | parameters))


def naive_path(score, columns):
    """The paper's procedure on sets."""
    everything = frozenset(range(columns))
    path = [subset := everything]
    while len(subset) > 1:
        for _ in range(2):
            subset = max((subset - {column} for column in subset), key=score)
        subset = max((subset | {column} for column in everything - subset), key=score)
        path.append(subset)
    return path


@pytest.mark.parametrize("columns", range(1, 10))
def test_the_search_is_the_papers(columns):
    scores, asked = np.random.default_rng(columns).random(2**columns), []

    def evaluate(subsets):
        asked.append(len(subsets))
        return scores[subsets @ 2 ** np.arange(columns)]

    sizes = search.path_sizes(columns, 0, columns)
    path = [set(np.flatnonzero(s)) for s in search.stepwise(evaluate, sizes, np.zeros(columns))]
    assert path == naive_path(lambda subset: scores[sum(2**place for place in subset)], columns)
    assert sum(asked) == search.candidate_count(sizes)


def test_the_smallest_subset_within_the_margin_of_the_best_is_chosen():
    scores, margins = np.array([0.7, 0.9, 0.8, 0.86, 0.84, 0.5]), np.array([1, 0.05, 0, 0, 0, 0])
    assert search.smallest_within(scores, margins, np.ones(6, bool)) == 3
    assert search.smallest_within(scores, margins, np.arange(6) > 3) == 4


@pytest.mark.parametrize(("neighbours", "chosen"), [([9, 1, 2, 1, 9], 2), ([0, 3, 2, 1, 9], 1)])
def test_neighbours_may_prefer_a_smaller_subset_within_twice_the_margin(neighbours, chosen):
    scores, margins = np.array([0.9, 0.86, 0.84, 0.81, 0.79]), np.full(5, 0.05)
    assert search.smallest_within(scores, margins, np.ones(5, bool), np.array(neighbours)) == chosen


def test_noise_does_not_shrink_when_splits_test_the_same_rows_again():
    scores, halves = np.array([[0.6, 0.8] * 50]), [np.arange(10), np.arange(10, 20)]
    assert_allclose(search.standard_errors(scores[:, :2], halves), 0.1)
    assert_allclose(search.standard_errors(scores, halves * 50), 0.071, atol=1e-3)
    assert_allclose(search.standard_errors(scores[:, 1:2], [np.arange(100)]), 0.04)


@pytest.mark.parametrize(
    ("scout", "evaluator", "decoys"),
    [
        (None, "resample", 0),
        (None, "holdout", 1),
        (None, "cv", 1),
        ("auto", "resample", 0),
        ("auto", "cv", 1),
    ],
)
def test_the_columns_that_count_are_found(scout, evaluator, decoys):
    """Few splits let a decoy through by chance, which is why many are the default."""
    kept = selector(scout=scout, evaluator=evaluator).fit(X, y).get_support()
    assert kept[[1, 3]].all() and kept.sum() <= 2 + decoys


def test_a_wide_table_takes_long_steps_with_progress_and_stops_at_max_features():
    wide = np.hstack([X, np.random.default_rng(1).random((120, 75))])
    totals, steps = [], []

    @contextmanager
    def listener(description, total):
        totals.append(total)
        yield steps.append

    with progress.listening(listener):
        fitted = selector(cv=4, max_features=33).fit(wide, y)
    sizes = fitted.path_["n_features"].tolist()
    assert sizes[:3] == [80, 64, 52] and 33 in sizes and sizes[-1] == 1
    assert fitted.get_support()[[1, 3]].all() and fitted.get_support().sum() < 6
    assert len(totals) == 2 and sum(totals) == sum(steps)


@pytest.mark.parametrize("estimator", [FuzzyARTMAPClassifier.classic(), GaussianNB()], ids=repr)
@pytest.mark.parametrize("scoring", [None, "balanced_accuracy", "roc_auc"])
def test_the_path_holds_cross_validated_scores(estimator, scoring):
    frame, folds = pd.DataFrame(X[:, :3], columns=list("abc")), KFold(2)
    path = pd.DataFrame(selector(estimator, cv=folds, scoring=scoring).fit(frame, y).path_)
    assert path["n_features"].tolist() == [3, 2, 1] and path["chosen"].sum() == 1
    for names, score in zip(path["features"], path["score"], strict=True):
        scores = cross_val_score(estimator, frame[names], y, cv=folds, scoring=scoring)
        assert score == pytest.approx(scores.mean())


def test_a_scout_finds_the_path_and_the_estimator_chooses_from_it():
    scout, folds = FuzzyARTMAPClassifier.classic(), KFold(2)
    frame = pd.DataFrame(X, columns=list("abcde"))
    path = selector(GaussianNB(), scout=scout, cv=folds, tolerance=0).fit(frame, y).path_
    assert path["features"] == selector(scout, cv=folds).fit(frame, y).path_["features"]
    own = [cross_val_score(GaussianNB(), frame[s], y, cv=folds).mean() for s in path["features"]]
    assert_allclose(path["score"], own)
    assert_allclose(path["score"][path["chosen"]], max(own))


def test_a_generator_of_splits_equals_a_list():
    from_list = selector(cv=list(KFold(3).split(X))).fit(X, y)
    from_generator = selector(cv=KFold(3).split(X)).fit(X, y)
    assert_array_equal(from_generator.path_["score"], from_list.path_["score"])
    with pytest.raises(ValueError, match="generator serves one fit"):
        from_generator.fit(X, y)
    assert_array_equal(from_generator.get_support(), from_list.get_support())


@pytest.mark.parametrize(
    "parameters",
    [{"evaluator": "holdout"}, {"cv": 4}, {"evaluator": "cv"}, {"cv": "loo"}, {"cv": GroupKFold()}],
    ids=str,
)
def test_all_candidates_see_the_same_splits_and_no_group_on_both_sides(parameters):
    groups, seen = np.arange(120) % 6, []

    class Spy(GaussianNB):
        def fit(self, X, y):
            self.taught_ = X[:, 0].astype(int)
            return self

        def predict(self, X):
            seen.append((tuple(self.taught_), tuple(X[:, 0].astype(int))))
            return np.zeros(len(X))

    numbered = np.tile(np.arange(120.0)[:, None], 3)
    selector(Spy(), **parameters).fit(numbered, y, groups=[f"site {group}" for group in groups])
    assert len({seen.count(split) for split in seen}) == 1 and seen.count(seen[0]) > 3
    assert not any({*groups[list(train)]} & {*groups[list(test)]} for train, test in seen)


@pytest.mark.parametrize("evaluator", EVALUATORS)
def test_max_features_and_constant_columns(evaluator):
    all_count = X.sum(axis=1) > 2.5
    assert selector(evaluator=evaluator, max_features=2).fit(X, all_count).get_support().sum() <= 2
    for place in (0, 2, 4):
        constants = np.insert(np.ones((120, 4)), place, y, axis=1)
        fitted = selector(evaluator=evaluator, cv=3).fit(constants, y)
        assert fitted.get_support(indices=True).tolist() == [place]


@pytest.mark.parametrize("evaluator", EVALUATORS)
def test_one_column_and_a_class_of_one_row(evaluator):
    model = selector(evaluator=evaluator, cv=3)
    assert model.fit(X[:, :1], y).get_support().tolist() == [True]
    labels = np.where(np.arange(120) == 7, "rare", np.where(X[:, 2] > 0.5, "high", "low"))
    assert model.fit(X, labels).get_support(indices=True).tolist() == [2]
    tiny = np.array([[5, 0, 1], [5, 0, 0], [5, 1, 1], [5, 1, 0], [5, 2, 0]])
    assert model.fit(tiny, tiny[:, 1]).get_support(indices=True).tolist() == [1]


@pytest.mark.parametrize("labels", [[0], [1, 1, 1], [0, 1, 2]], ids=str)
@pytest.mark.parametrize("evaluator", ["resample", "cv"])
def test_without_evidence_every_column_stays(labels, evaluator):
    fitted = selector(evaluator=evaluator).fit(X[: len(labels)], labels)
    assert fitted.get_support().all() and np.isnan(fitted.path_["score"]).all()
    with pytest.raises(ValueError, match="nothing to choose by"):
        selector(max_features=2).fit(X[: len(labels)], labels)


def nan_on_four_columns(model, X, y):
    return np.nan if X.shape[1] == 4 else 1.0


@pytest.mark.parametrize(
    ("parameters", "groups", "message"),
    [
        ({"scoring": nan_on_four_columns}, None, "NaN on split 1 for the columns 'x1', 'x2'"),
        ({"evaluator": "overlap", "estimator": GaussianNB()}, None, "is a GaussianNB"),
        ({"evaluator": "overlap", "scoring": "f1"}, None, "leave scoring"),
        ({"evaluator": "best"}, None, "'evaluator'"),
        ({"max_features": 0}, None, "'max_features'"),
        ({"scout": "nearest"}, None, "'scout'"),
        ({"estimator": FuzzyARTMAPClassifier("high")}, None, "'vigilance'"),
        ({"evaluator": "cv", "cv": 1}, None, "at least 2"),
        ({"cv": "five"}, None, "not 'five'"),
        ({"cv": [([0, 1], [120])]}, None, "Split 1 of cv"),
        ({"cv": [([0, 1], [2]), ([0], [])]}, None, "Split 2 of cv"),
        ({"cv": [([0, 1], [2])]}, np.arange(120) % 2, "group on both sides"),
        ({"estimator": FuzzyARTMAPClassifier.classic(alpha=-1)}, None, "'alpha'"),
        ({"estimator": GaussianNB(var_smoothing=-1)}, None, "'var_smoothing'"),
        ({}, [1, 2], "groups has shape"),
        ({}, [1] * 120, "one group only"),
        ({}, ["a", None] * 60, "missing value in row 2"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(parameters, groups, message):
    model = selector(cv=2).fit(X, y).set_params(**parameters)
    before = pickle.dumps(model.state_)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, groups=groups)
    assert pickle.dumps(model.state_) == before


NUMBERS_BY_TYPE = make_pipeline(
    make_column_transformer(("passthrough", make_column_selector(dtype_include="number"))),
    GaussianNB(),
)


def test_a_pipeline_that_needs_a_frame_gets_one():
    frame = pd.DataFrame(X[:, 1:4], columns=list("abc"))
    assert selector(NUMBERS_BY_TYPE, cv=1).fit(frame, y).transform(frame).shape == (120, 2)


@pytest.mark.parametrize("estimator", [None, GaussianNB(var_smoothing=0.01)], ids=repr)
def test_raw_frames_keep_their_names_and_types(estimator):
    table, labels = raw_table()
    fitted = selector(estimator).fit(table, labels)
    assert fitted.get_feature_names_out().tolist() == ["size", "colour"]
    pd.testing.assert_frame_equal(fitted.transform(table.iloc[:, ::-1]), table[["size", "colour"]])
    polars = pl.from_pandas(table.astype({"grade": str}))
    assert fitted.transform(polars).equals(polars.select("size", "colour"))


def test_a_file_with_an_impossible_path_is_refused(tmp_path):
    model = selector(FuzzyARTMAPClassifier.classic(), cv=list(KFold(2).split(X))).fit(X, y)
    artgrove.save(model, tmp_path / "sound")
    assert artgrove.load(tmp_path / "sound").path_["features"] == model.path_["features"]
    model.state_.chosen = 5
    artgrove.save(model, tmp_path / "unsound")
    with pytest.raises(ValueError, match="cut or altered"):
        artgrove.load(tmp_path / "unsound")
