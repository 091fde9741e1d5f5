"""Shifted columns, in Python and in the commands, and a model's record of its updates."""

import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import refusal, run
from test_formats import FOLDER, X, y

import artgrove
from artgrove.core.profile import Profile, _present_and_magnitude

pytestmark = pytest.mark.filterwarnings("error:Columns have shifted")


def orders(count, seed, first_day=0):
    rng = np.random.default_rng(seed)
    price, town = rng.lognormal(3, 1, count), rng.choice(list("abcde"), count)
    return pl.DataFrame(
        {
            "price": price,
            "town": town,
            "heat": rng.normal(15, 8, count),
            "fee": rng.lognormal(0, 1, count) * (rng.random(count) < 0.6),
            "on": np.datetime64("2024-01-01") + first_day + rng.integers(100, size=count),
            "serial": np.arange(count) + 100 * first_day,
            "y": np.log(price) + rng.normal(size=count) > 3,
        }
    )


SPOILED = [
    (pl.lit(None).alias("heat"), "heat", "missing", True),
    (pl.lit(None).alias("town"), "town", "missing", True),
    (pl.col("price") * 100, "price", "scale", True),
    (pl.col("fee") / 100, "fee", "scale", True),
    (pl.col("town") + "1", "town", "new levels", True),
    (pl.col("on").dt.offset_by("-54y"), "on", "range", True),
    (pl.col("heat") * 0, "heat", "constant", False),
    (pl.col("heat") * 1.8 + 32, "heat", "range", False),
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shifts")
    orders(600, 0).write_csv(folder / "t.csv")
    flags = "--target", "y", "--keep", "serial", "--split", "random", "--json"
    return folder / "m", run("train", folder / "t.csv", "--out", folder / "m", *flags).json()


@pytest.fixture
def model(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(trained[0], "m"))


@pytest.mark.parametrize(("change", "column", "cause", "gross"), SPOILED)
def test_each_kind_is_named_in_fifty_rows(model, change, column, cause, gross):
    (table := orders(50, 1).with_columns(change)).write_csv("new.csv")
    (shift,) = run("evaluate", model, "new.csv", "--json").json()["shifted"]
    assert (shift["column"], shift["cause"], shift["gross"]) == (column, cause, gross)
    assert f"{column} ({cause}; importance" in run("predict", model, "new.csv").err
    before = model.read_bytes()
    if gross:
        assert "--accept-shift" in refusal("update", model, "new.csv")
        assert model.read_bytes() == before
        with pytest.warns(UserWarning, match=f"shifted since training: '{column}'"):
            artgrove.load(model).predict(table)
    run("update", model, "new.csv", *["--accept-shift"] * gross)
    assert model.read_bytes() != before


def test_later_dates_serial_numbers_new_classes_and_drift_stop_nothing(model):
    orders(300, 1, first_day=2000).write_csv("later.csv")
    assert run("update", model, "later.csv", "--json").json()["shifted"] == []
    cents = orders(50, 1).with_columns(pl.col("price") * 100)
    cents.with_columns(y=pl.lit("luxury")).write_csv("new.csv")
    assert run("update", model, "new.csv", "--json").json()["shifted"] == []
    cents.write_csv("new.csv")
    assert run("update", model, "new.csv", "--drift", "--json").json()["shifted"]


@pytest.mark.parametrize("kind", ["FuzzyARTMAPClassifier", "GroveRegressor", "PASSRegressor"])
def test_python_warns_of_a_gross_shift_only(kind, monkeypatch):
    table = orders(1000, 2).drop("serial")
    features, target = table.drop("y"), table["y"].cast(int)
    model = getattr(artgrove, kind)(random_state=0).fit(features[:300], target[:300])
    for start in range(300, 1000, 20):
        model.predict(features[start : start + 20])
    cents = features.with_columns(pl.col("price") * 100)
    with pytest.warns(UserWarning, match="'price' .scale.*about 100 times larger"):
        model.partial_fit(cents[:300], target[:300])
    assert model.state_.profile.rows == 600
    monkeypatch.delattr(Profile, "gross_shifts")  # a single row does not even look
    model.predict(cents[:1])


def test_a_model_without_importances_of_its_own_gets_them_by_shuffling(model):
    table = orders(300, 2).select("price", "heat")
    artgrove.save(
        artgrove.PASSRegressor(width=1).fit(table, table["price"].log().to_numpy()), model
    )
    (table * 100).write_csv("new.csv")
    found = re.findall(r"(\w+) .scale; importance (\d+)%", run("predict", model, "new.csv").err)
    assert [name for name, _ in found] == ["price", "heat"] and int(found[0][1]) > 80


@pytest.mark.parametrize("step", [1, 700])
def test_the_profile_stays_an_even_sample(step):
    schema, matrix = artgrove.GroveClassifier()._learn_schema(np.arange(7000.0)[:, None])
    profile = Profile.learn(schema, matrix[:step])
    for start in range(step, len(matrix), step):
        profile = profile.updated(matrix[start : start + step])
    assert (profile.rows, len(profile.values)) == (7000, 256)
    np.testing.assert_allclose(profile.values[[64, 128, 192], 0], [1750, 3500, 5250], atol=600)


def test_inspect_shows_the_score_and_each_update(model, trained):
    orders(400, 1).write_csv("more.csv")
    expected = run("evaluate", model, "more.csv", "--json").json()["accuracy"]
    assert run("update", model, "more.csv", "--json").json()["before"]["accuracy"] == expected
    more = orders(700, 2)  # enough for the grove to be fitted anew
    artgrove.save(artgrove.load(model).partial_fit(more, more["y"].cast(str)), model)
    found = run("inspect", model, "--json").json()
    assert (found["model"], found["task"], found["target"]) == ("grove", "classification", "y")
    assert (found["rows"], found["format"], found["classes"]) == (1700, 2, ["false", "true"])
    assert found["columns"] == more.columns[:-1]
    assert found["held_out"] == trained[1]["held_out"]
    assert [(one["rows"], one["before"]["accuracy"]) for one in found["updates"]] == [
        (400, expected)
    ]
    assert f"400 rows of more.csv: accuracy {expected:.1%}" in run("inspect", model).out


@pytest.mark.parametrize("path", sorted(FOLDER.glob("1/*.npz")), ids=lambda path: path.stem)
def test_a_file_of_format_1_works_with_every_command(path, model):
    shutil.copy(path, model)
    found = run("inspect", model, "--json").json()
    assert (found["format"], found["held_out"], found["updates"]) == (1, None, [])
    assert "not recorded" in run("inspect", model).out
    if found["task"]:
        X.assign(y=y).to_csv("t.csv", index=False)
        assert len(run("predict", model, "t.csv").table()) == len(X)
        assert run("evaluate", model, "t.csv", "--target", "y", "--json").json()["shifted"] == []
        run("update", model, "t.csv", "--target", "y")
        after = run("inspect", model, "--json").json()
        assert (after["format"], len(after["updates"])) == (2, 1)


def test_the_summary_of_columns_equals_a_naive_one():
    generator = np.random.default_rng(0)
    sample = generator.normal(size=(90, 7)) * 10.0 ** np.array([0, 3, -3, 290, -290, 0, 0])
    sample[generator.random(sample.shape) < 0.2] = 0
    sample[generator.random(sample.shape) < [0.2] * 5 + [0.97, 1]] = np.nan
    sizes = [abs(cells[(cells != 0) & ~np.isnan(cells)]) for cells in sample.T]
    logs = [np.log(own).mean() if len(own) > 4 else np.nan for own in sizes]
    expected = [1 - np.isnan(sample).mean(axis=0), logs]
    np.testing.assert_allclose(_present_and_magnitude(sample), expected)
