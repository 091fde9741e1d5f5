"""The commands on a numeric target."""

import numpy as np
import polars as pl
import pytest
from commands import refusal, run

import artgrove
from artgrove.cli import checkpoints, large


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    mix = rng.choice(["[red]lean\x1b[0m", "rich"], 400)
    strength = np.where(mix == "rich", 50, 20) + rng.normal(size=400)
    grade = (strength > 35) * 1
    pl.DataFrame({"mix": mix, "age": rng.integers(1, 90, 400), "strength": strength}).write_csv(
        "a.csv"
    )
    pl.DataFrame({"mix": mix, "grade": grade}).write_csv("grades.csv")
    return "a.csv"


def test_pass_prints_rules_as_plain_text(data):
    out = run("train", data, "--target", "strength", "--model", "pass").out
    assert "if mix = " in out and "support" in out and "hit rate" in out
    assert "\x1b" not in out


@pytest.mark.parametrize("model", ["grove", "pass", "artmap"])
def test_train_predict_evaluate_and_update(data, model):
    trained = run("train", data, "--target", "strength", "--width", 4, "--model", model, "--json")
    score = trained.json()["held_out"]
    assert score["hit_rate"] > 0.8 > 0.6 > score["baseline"]["hit_rate"]
    table = run("predict", "a.artgrove", data).table()
    assert table.columns[-3:] == ["prediction", "low", "high"]
    y, low, high = table.select("strength", "low", "high").cast(float).to_numpy().T
    np.testing.assert_allclose(high - low, 4)
    evaluated = run("evaluate", "a.artgrove", data, "--json").json()
    assert evaluated["hit_rate"] == np.mean((low <= y) & (y <= high))
    run("update", "a.artgrove", data)
    state = artgrove.load("a.artgrove").state_
    assert (state.class_weights.sum() if model == "grove" else state.seen) == 800


def test_the_default_is_a_grove_that_takes_its_flags(data):
    flags = "--coverage", 0.8, "--drift", "--no-boosting", "--text", "mix"
    assert "Task: regression" in run("train", data, "--target", "strength").out
    run("train", data, "--target", "strength", *flags, "--out", "own")
    default, own = artgrove.load("a.artgrove"), artgrove.load("own")
    assert type(default) is type(own) is artgrove.GroveRegressor
    assert (default.boosting, own.boosting, own.drift, own.coverage) == (True, False, True, 0.8)
    assert own.state_.schema.inputs[0].kind == "text"


def test_a_large_table_is_learned_in_batches(data, monkeypatch):
    monkeypatch.setattr(large, "WHOLE_CELLS", 300)
    monkeypatch.setattr(large, "BATCH_CELLS", 300)
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    assert run("train", data, "--target", "strength", "--json").json()["held_out"]["rmse"] < 2
    assert artgrove.load("a.artgrove").state_.class_weights.sum() == 400


def test_select_keeps_the_columns_that_give_the_number(data):
    table = pl.DataFrame(np.random.default_rng(0).random((600, 6)), list("abcdef"))
    table.with_columns(y=pl.col("b") + pl.col("e")).write_csv(data)
    result = run("select", data, "--target", "y", "--json").json()
    assert {"b", "e"} <= set(result["selected"]) and len(result["dropped"]) >= 3
    assert result["held_out"]["selected"]["rmse"] < 0.05
    assert "RMSE" in run("select", data, "--target", "y").out


def test_a_few_whole_numbers_are_classes_unless_the_user_says_otherwise(data):
    train = "train", "grades.csv", "--target", "grade", "--json"
    assert run(*train, "--task", "regression").json()["task"] == "regression"
    assert run(*train, "--model", "artmap").json()["task"] == "classification"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["strength", "--width", 3, "--coverage", 0.9], "not both"),
        (["strength", "--coverage", 90], "--coverage must be between 0 and 1"),
        (["strength", "--width", 0], "--width must be"),
        (["strength", "--width", 3, "--task", "classification"], "numeric target"),
        (["strength", "--model", "pass", "--no-boosting"], "--no-boosting does not apply"),
        (["mix", "--task", "regression"], "'mix'"),
    ],
)
def test_refusals(data, options, message):
    assert message in refusal("train", data, "--target", *options)
