"""What holds for every model."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from models import (
    CLASSIFIERS,
    FOREIGN,
    MODELS,
    SAVED,
    STREAMING,
    name_of,
    outputs,
    raw_table,
    seeded,
)
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import artgrove

every_model = pytest.mark.parametrize("model", MODELS, ids=name_of)
every_stream = pytest.mark.parametrize("model", STREAMING, ids=name_of)
every_classifier = pytest.mark.parametrize("model", [*CLASSIFIERS, FOREIGN], ids=name_of)
every_threaded = pytest.mark.parametrize(
    "model", [*CLASSIFIERS, FOREIGN, artgrove.GroveRegressor()], ids=name_of
)
X, y = raw_table()
UNSEEN = raw_table(100, seed=1)[0]


@every_model
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_estimator_checks(model):
    reason = "A weight counts in a box's votes, but is not a repeated presentation of the row."
    excused = {"check_sample_weight_equivalence_on_dense_data": reason}
    results = check_estimator(model, expected_failed_checks=excused, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed


def test_every_exported_estimator_is_covered_here():
    exported = {name for name in artgrove.__all__ if hasattr(getattr(artgrove, name), "classic")}
    assert exported == {type(model).__name__ for model in MODELS}


@every_model
def test_a_prediction_changes_nothing_and_ignores_its_batch(model):
    model = seeded(model).fit(X, y)
    before = pickle.dumps(model)
    whole = outputs(model, UNSEEN)
    for row in (0, 3, 99):
        assert_array_equal(outputs(model, UNSEEN[row : row + 1]), whole[row : row + 1])
    assert pickle.dumps(model) == before
    assert_array_equal(outputs(pickle.loads(before), UNSEEN), whole)


@every_model
def test_pandas_and_polars_give_one_model(model):
    def as_polars(frame):
        return pl.from_pandas(frame.astype({"grade": str}))

    from_pandas, from_polars = seeded(model).fit(X, y), seeded(model).fit(as_polars(X), y)
    if hasattr(model, "get_support"):
        assert_array_equal(from_pandas.get_support(), from_polars.get_support())
    else:
        assert_array_equal(outputs(from_pandas, as_polars(UNSEEN)), outputs(from_polars, UNSEEN))


@pytest.mark.parametrize("model", SAVED, ids=name_of)
def test_a_saved_model_opens_whole(model, tmp_path):
    model = seeded(model).fit(X, y)
    artgrove.save(model, tmp_path / "model")
    loaded = artgrove.load(tmp_path / "model")
    assert repr(loaded) == repr(model)
    assert_array_equal(outputs(loaded, UNSEEN).astype(str), outputs(model, UNSEEN).astype(str))


@every_stream
@pytest.mark.parametrize("first", [1, 700])
def test_save_load_and_continue_equals_never_stopping(model, first, tmp_path):
    X, y = raw_table(1500)
    X.loc[1000:, "size"] *= 3
    X.loc[1100:1150, "colour"] = "pink"
    X.loc[1200, "size"] = np.nan
    y[1300:1350] = -1
    steady, stopped = seeded(model), seeded(model)
    for rows in np.split(np.arange(1500), [first, 800, 801, 1050, 1250, 1400]):
        steady.partial_fit(X.iloc[rows], y[rows])
        artgrove.save(stopped.partial_fit(X.iloc[rows], y[rows]), tmp_path / "model")
        stopped = artgrove.load(tmp_path / "model")
    assert_array_equal(outputs(stopped, X), outputs(steady, X))


@every_stream
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_bad_row_leaves_the_model_as_it_was(model, method):
    model = seeded(model).fit(X, y)
    before = pickle.dumps(model)
    bad = X.assign(colour="mauve", size=X["size"] * 9)
    bad.loc[299, "noise"] = np.inf
    with pytest.raises(ValueError, match="'noise' has an infinite value in row 300"):
        getattr(model, method)(bad, y + 1)
    assert pickle.dumps(model) == before


@every_classifier
def test_a_raw_table_is_learned(model):
    model = seeded(model).fit(*raw_table(1000))
    assert model.score(*raw_table(500, seed=1)) > 0.75
    strange = UNSEEN.assign(colour="never seen", size=[np.nan, 1e9] * 50)
    np.testing.assert_allclose(model.predict_proba(strange).sum(axis=1), 1)


@every_classifier
def test_pipeline_and_grid_search(model):
    numbers = X[["size"]].to_numpy()
    pipeline = make_pipeline(StandardScaler(), seeded(model))
    grid = {f"{pipeline.steps[-1][0]}__random_state": [0, 1]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(numbers, numbers[:, 0] > 50)
    assert search.best_score_ > 0.9


@every_threaded
def test_threads_change_no_answer(model):
    many = raw_table(5000, seed=2)[0]
    model = seeded(model).fit(X, y)
    expected = outputs(model, many)
    with ThreadPoolExecutor(2) as pool:
        for answer in pool.map(outputs, [model] * 4, [many] * 4):
            assert_array_equal(answer, expected)
    assert_array_equal(outputs(seeded(model).set_params(n_jobs=2).fit(X, y), many), expected)


def _fit_and_predict(model):
    return model.fit(X, y).predict(raw_table(3000)[0])


@every_threaded
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fit_after_a_fork(model):
    model = seeded(model).set_params(n_jobs=2)
    expected = _fit_and_predict(model)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(_fit_and_predict, [model]).get(60), expected)


def _taught(model, way, folder):
    X, y = raw_table(1200)
    model = seeded(model)
    if way == "fit":
        return model.fit(X, y)
    if not hasattr(model, "partial_fit"):
        return pickle.loads(pickle.dumps(model.fit(X, y)))
    for rows in np.split(np.arange(len(y)), [1, 2, 40, 600, 601, 900]):
        model.partial_fit(X.iloc[rows], y[rows])
    artgrove.save(model, folder / "model")
    loaded = artgrove.load(folder / "model")
    assert_array_equal(loaded.novelty(UNSEEN), model.novelty(UNSEEN))
    return loaded


@every_classifier
@pytest.mark.parametrize("way", ["fit", "stream, save and load"])
def test_abstention(model, way, tmp_path):
    model, familiar = _taught(model, way, tmp_path), raw_table(1500, seed=1)[0]
    before = pickle.dumps(model)
    answers, novelty = model.predict_or_abstain(familiar), model.novelty(familiar)
    refused = np.equal(answers, None)
    assert_array_equal(answers[~refused], model.predict(familiar)[~refused])
    assert_array_equal(refused, novelty > model.novelty_threshold())
    by_vigilance = getattr(model, "vigilance", None) == 0
    assert not refused.any() if by_vigilance else 0.03 <= refused.mean() <= 0.07
    for row in (0, 1499):
        assert model.novelty(familiar[row : row + 1]) == novelty[row]
    for far in ({"noise": 5.0}, {"size": -1e300}, {"joined": np.datetime64("2050-01-01")}):
        assert model.predict_or_abstain(UNSEEN[:3].assign(**far), 0).tolist() == [None] * 3
    assert model.predict_or_abstain(UNSEEN[:0]).shape == (0,)
    assert pickle.dumps(model) == before


@every_classifier
@pytest.mark.parametrize("way", ["fit", "stream, save and load"])
def test_explanations_agree_with_the_model_and_the_row(model, way, tmp_path):
    model, rows = _taught(model, way, tmp_path), UNSEEN[:40].copy()
    rows.loc[0, "colour"], rows.loc[1, "size"], rows.loc[2, "size"] = "pink", np.nan, 1e9
    before = pickle.dumps(model)
    reasons, probabilities = model.explain(rows), model.predict_proba(rows)
    assert_array_equal([reason.prediction for reason in reasons], model.predict(rows))
    for reason, own in zip(reasons, probabilities, strict=True):
        assert [reason.runner_up_probability, reason.probability] == sorted(own)[-2:]
        assert own[reason.runner_up] == reason.runner_up_probability
        assert reason.runner_up != reason.prediction
        assert str(reason).startswith(f"Prediction: {reason.prediction} (")
        for box in filter(None, (reason.box, reason.rival)):
            colour, size = box.spans["colour"], box.spans["size"]
            if reason is not reasons[0]:
                assert (reason.values["colour"] in colour.levels) == ("colour" not in box.outside)
            if reason is not reasons[1]:
                margin = -0.02 if "size" in box.outside else 0.02
                inside = size.low - margin <= reason.values["size"] <= size.high + margin
                assert inside == ("size" not in box.outside)
    telling = [one.features.get("size", 0) + one.features.get("colour", 0) for one in reasons]
    # Classic networks weigh all six columns alike, so the four that are noise count there too.
    classic = (
        getattr(model, "network", None) == "classic" or getattr(model, "choice", "") == "weber"
    )
    assert np.mean(telling) > (0.4 if classic else 0.7)
    assert model.explain(rows[7:8]) == reasons[7:8]
    assert model.explain(rows[:0]) == []
    assert pickle.dumps(model) == before
