"""The rows most worth labelling, in Python and on the command line."""

import pickle

import numpy as np
import polars as pl
import pytest
from commands import attempt, refusal, run
from sklearn.exceptions import NotFittedError

from artgrove import FuzzyARTMAPClassifier, GroveClassifier, GroveRegressor, load, save
from artgrove.datasets import load_letter
from artgrove.grove import suggestions
from artgrove.io import delimited, sources

generator = np.random.default_rng(0)
X, UNLABELLED = generator.random((200, 3)), generator.random((1500, 3))


@pytest.fixture(scope="module")
def classifier():
    return GroveClassifier(random_state=0).fit(X, X[:, 0] > 0.5)


@pytest.fixture(scope="module")
def regressor():
    return GroveRegressor(random_state=0).fit(X, X[:, 0] + X[:, 1] ** 2)


@pytest.fixture(params=["classifier", "regressor"])
def model(request):
    return request.getfixturevalue(request.param)


def test_facility_location_equals_a_naive_search():
    points, covered, weights = np.random.default_rng(1).random((3, 80))
    similarity = np.exp(-20 * abs(points[:, None] - points))
    found = suggestions.facility_location(similarity, covered, weights, 80)
    for best in found[:25]:
        totals = np.maximum(similarity, covered) @ weights
        assert totals[best] == pytest.approx(totals.max(), abs=1e-8)
        covered = np.maximum(covered, similarity[best])
    assert sorted(found) == list(range(80))


@pytest.mark.parametrize("n", [1, 30, 300, 1500])
def test_positions_are_distinct(model, n):
    places = model.suggest(UNLABELLED, n)
    assert places.dtype == np.int64
    assert len(places) == len(set(places) & set(range(1500))) == n


def test_nothing_depends_on_row_order_threads_or_a_file(model, tmp_path):
    save(model, tmp_path / "before")
    places = model.suggest(UNLABELLED, 20)
    save(model, tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()
    assert np.array_equal(1499 - model.suggest(UNLABELLED[::-1], 20), places)
    for other in (load(tmp_path / "after"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(other.set_params(n_jobs=2).suggest(UNLABELLED, 20), places)


def test_copies_come_after_all_other_rows(model):
    rows = np.tile(UNLABELLED[:10], (6, 1))
    rows[:, 1], rows[:, 2] = 0, np.nan
    rows[30:, 1:] *= -1
    rows[30:, 2] = np.copysign(np.nan, -1)
    places = model.suggest(rows, 25)
    assert sorted(places[:10] % 10) == list(range(10))
    assert len(set(places)) == 25


def test_rows_near_the_boundary_are_preferred(classifier):
    assert np.median(abs(UNLABELLED[classifier.suggest(UNLABELLED, 10), 0] - 0.5)) < 0.05


def test_rows_with_wide_intervals_are_preferred():
    rows, noise = UNLABELLED[:1000], np.random.default_rng(1).normal(size=1000)
    model = GroveRegressor(random_state=0).fit(rows, noise * np.where(rows[:, 0] > 0.5, 1, 0.05))
    assert (X[model.suggest(X, 20), 0] > 0.5).mean() > 0.8


def test_each_strange_group_gets_a_row_though_the_model_is_sure_of_it(classifier):
    centres = np.repeat([[-3, 4, 4], [4, -3, 4], [4, 4, -3]], [400, 30, 30], axis=0)
    strange = centres + UNLABELLED[:460] / 10
    assert classifier.predict_proba(strange).max(axis=1).min() > 0.9
    rows = np.vstack([strange, UNLABELLED])
    assert {0, 1, 2} <= {row.argmin() for row in rows[classifier.suggest(rows, 6)] if min(row) < 0}


def test_learned_rows_are_passed_over(model):
    assert model.suggest(np.vstack([X, UNLABELLED[:100]]), 30).min() >= len(X)


def test_suggested_labels_beat_random_ones():
    letters, y = (part.to_numpy() for part in load_letter())
    model, unlabelled = GroveClassifier(random_state=0).fit(letters[:50], y[:50]), np.r_[50:4000]
    for _ in range(3):
        rows = unlabelled[model.suggest(letters[unlabelled], 50)]
        model.partial_fit(letters[rows], y[rows])
        unlabelled = np.setdiff1d(unlabelled, rows)
    random = GroveClassifier(random_state=0).fit(letters[:200], y[:200])
    assert model.score(letters[-3000:], y[-3000:]) > random.score(letters[-3000:], y[-3000:]) + 0.05


@pytest.mark.parametrize("kind", [GroveClassifier, GroveRegressor])
@pytest.mark.parametrize("rows", [1, 3, 100])
def test_a_model_that_knows_one_answer_can_begin(kind, rows):
    for model in (kind(random_state=0), kind.classic(random_state=0)):
        assert len(set(model.fit(X[:rows], np.ones(rows)).suggest(UNLABELLED, 5))) == 5
        assert model.suggest(X[:1], 1).tolist() == [0]


@pytest.mark.parametrize("n", [0, -1, 2.0, True, "3", None, 201])
def test_a_bad_count_is_named(classifier, n):
    with pytest.raises(ValueError, match=r"^n (must be a whole number|is 201, but X has only 200)"):
        classifier.suggest(X, n)


def test_bad_rows_and_an_unfitted_model(classifier):
    with pytest.raises(NotFittedError):
        GroveRegressor().suggest(X, 1)
    with pytest.raises(ValueError, match="features"):
        classifier.suggest(X[:, :2], 1)
    with pytest.raises(ValueError, match="0 rows"):
        classifier.suggest(X[:0], 1)


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Text that a reader would tidy, a column that begins empty, and copies in later batches."""
    monkeypatch.chdir(tmp_path)
    frame = pl.DataFrame(UNLABELLED.round(2), ["a", "b", "c"]).with_columns(
        id=pl.int_range(1500).cast(pl.String).str.zfill(6),
        a=pl.format("{}00", "a"),
        b=pl.when(pl.int_range(1500) > 600).then("b"),
        c=pl.when(pl.col("c") > 0.5).then(pl.lit("x, y")).otherwise(pl.lit("z")),
        kind=pl.col("a") > 0.5,
    )
    frame[-150:].write_csv("labelled.csv")
    run("train", "labelled.csv", "--target", "kind", "--ignore", "id", "--out", "model")
    frame.drop("kind").write_csv("rows.csv")
    return pl.read_csv("rows.csv", infer_schema=False)


@pytest.mark.parametrize("count", [10, 1490])
def test_the_command_in_batches_equals_one_call(table, count, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 4000)
    monkeypatch.setattr(sources, "BATCH_CELLS", 800)
    monkeypatch.setattr(suggestions, "_GROUP", 100)
    typed = table.with_columns(pl.col("a", "b").cast(pl.Float64))
    places = load("model").suggest(typed, count)
    command = ("suggest", "model", "rows.csv", "--count", count)
    assert run(*command).table().equals(table[places])
    result = run(*command, "--json").json()
    assert result["rows"] == (places + 1).tolist()
    assert (result["out"], result["table"]["rows"]) == (None, 1500)
    assert run(*command, "--json", "--out", "next.parquet").json()["out"] == "next.parquet"
    assert pl.read_parquet("next.parquet")["id"].equals(table["id"][places])


def test_the_command_refuses_and_writes_nothing(table, tmp_path):
    command = ("suggest", "model", "rows.csv", "--count")
    assert "rows.csv has 1,500 rows" in refusal(*command, 1501, "--out", "next.csv")
    assert not (tmp_path / "next.csv").exists()
    assert "is an input" in refusal(*command, 5, "--out", "rows.csv")
    assert attempt(*command, 0).status == 2
    table[:0].write_csv("rows.csv")
    assert "has 0 rows" in refusal(*command, 1)
    save(FuzzyARTMAPClassifier().fit(X, X[:, 0] > 0.5), "model")
    assert "needs a grove" in refusal(*command, 5)
