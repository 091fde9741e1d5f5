"""The split that `train` scores on, and the leaks that it names."""

import numpy as np
import polars as pl
import pytest
from commands import refusal, run

import artgrove
from artgrove.cli import large
from artgrove.evaluation.leaks import find_leaks
from artgrove.evaluation.sampling import Rows
from artgrove.evaluation.splits import Request, splits_of
from artgrove.evaluation.structure import group_column, time_column
from artgrove.io import sources


@pytest.fixture(autouse=True)
def rng(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return np.random.default_rng(0)


def people(rng, count=150):
    """Each has a fixed trait and a fixed label, and the one says nothing of the other."""
    person = np.arange(count).repeat(6)
    trait, luck = rng.random((2, count))[:, person]
    columns = {"id": person, "trait": trait, "noise": rng.random(len(person)), "y": luck > 0.5}
    return pl.DataFrame(columns).sample(fraction=1, shuffle=True, seed=0)


def days(rng, luck):
    day = np.arange(100).repeat(15)
    x, noise = rng.normal(size=(2, len(day)))
    y = x + luck * rng.normal(size=100)[day] + noise
    return pl.DataFrame({"on": np.datetime64("2024-01-01") + day, "x": x, "y": y})


def train(table, *flags):
    table.write_csv("t.csv")
    return run("train", "t.csv", "--target", "y", "--out", "m", "--json", *flags).json()


def test_repeated_people_are_scored_and_calibrated_by_group(rng):
    result = train(people(rng))
    score = result["held_out"]
    assert (score["split"], score["split_column"], score["rows"]) == ("groups", "id", 900)
    assert score["accuracy"] < 0.62 and result["splits"]["random"]["accuracy"] > 0.8
    assert score["margins"]["accuracy"] > 0.05  # of 150 people, not of 900 rows
    assert result["leaks"] == []
    strangers = people(rng).with_columns(pl.col("id") + 150)
    assert artgrove.load("m").predict_proba(strangers).max(axis=1).mean() < 0.7
    strangers.write_csv("new.csv")
    assert run("update", "m", "new.csv", "--json").json()["shifted"] == []


@pytest.mark.parametrize(
    ("flags", "split"),
    [
        ("--split random", "random"),
        ("--ignore id", "groups"),
        ("--group TRAIT --ignore trait", "groups"),
    ],
)
def test_flags_and_columns_that_the_model_does_not_read(rng, flags, split):
    score = train(people(rng, 300), "--model", "artmap", *flags.split())["held_out"]
    assert score["split"] == split
    assert (score["accuracy"] > 0.65) == (split == "random")


def test_a_model_of_selected_columns_is_scored_by_group_too(rng):
    """No column helps with new people, so the search may keep any."""
    result = train(people(rng, 300), "--model", "artmap", "--select")
    assert set(result["splits"]) == {"random", "groups"}
    assert result["held_out"]["accuracy"] < 0.65


def test_a_table_in_batches_is_not_scored_on_people_of_other_batches(rng, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CELLS", 1000)
    monkeypatch.setattr(large, "WHOLE_CELLS", 1000)
    monkeypatch.setattr(large, "BATCH_CELLS", 1400)
    score = train(people(rng), "--group", "id", "--ignore", "id", "--model", "artmap")["held_out"]
    assert score["rows"] < 900 and score["accuracy"] < 0.62
    assert run("inspect", "m", "--json").json()["rows"] == 900


@pytest.mark.parametrize(("luck", "split"), [(3, "time"), (0, "random")])
def test_the_latest_rows_are_the_headline_only_if_they_score_lower(rng, luck, split):
    result = train(days(rng, luck))
    assert list(result["splits"]) == ["random", "time"]
    assert result["held_out"]["split"] == split
    assert result["held_out"]["hit_rate"] > 0.85


def test_a_time_split_learns_only_earlier_rows(rng):
    table = days(rng, 1).sample(fraction=1, shuffle=True, seed=0)
    (split,) = splits_of(
        Rows(table.drop("y"), table["y"].to_numpy()), False, 0, Request(time="on"), folds=True
    )
    assert len(split.folds) == 3
    for earlier, later in split.folds:
        assert table["on"].filter(earlier).max() < table["on"].filter(later).min()
    assert (np.diff(split.groups[table["on"].arg_sort()]) >= 0).all()
    flags = "--time", "on", "--ignore", "on", "--model", "artmap"
    assert train(table, *flags)["held_out"]["split"] == "time"


def test_copies_stay_on_one_side_and_coinciding_rows_count(rng):
    table = pl.DataFrame(rng.random((200, 3))).with_columns(y=rng.random(200) > 0.5)
    score = train(pl.concat([table] * 3), "--model", "artmap")["held_out"]
    assert (score["split"], score["rows"]) == ("random", 600) and score["accuracy"] < 0.62
    bits = rng.integers(2, size=(600, 4))
    coarse = pl.DataFrame(bits).with_columns(y=bits.sum(axis=1) % 2)
    assert train(coarse, "--model", "artmap")["held_out"]["accuracy"] > 0.95


def test_which_columns_are_groups_and_times(rng):
    X, y = people(rng).drop("y"), rng.random(900)
    labelled = X.with_columns(pl.format("p{}", "id")).rename({"id": "who"})
    assert group_column(labelled, y) == "who"  # by its fixed trait
    assert group_column(labelled.drop("trait"), y) is None
    popular = pl.DataFrame({"item_id": rng.zipf(1.2, 900) % 300, "age": rng.integers(20, 80, 900)})
    assert group_column(popular, y) is None
    dated = days(rng, 0).with_columns(day=rng.integers(31, size=1500), birth_date="on")
    assert time_column(dated.with_columns(other=pl.col("on").shuffle(0))) == "on"
    assert time_column(dated.drop("on")) is None
    assert time_column(dated.drop("on").sort("day")) == "day"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--group nobody", "No column is named 'nobody', which is given to --group"),
        ("--group y", "is the target"),
        ("--group same", "too few different values"),
        ("--time same", "--time needs dates or numbers"),
        ("--time id --split random", "not both"),
    ],
)
def test_refusals(rng, flags, message):
    people(rng).with_columns(same=pl.lit("a")).write_csv("t.csv")
    assert message in refusal("train", "t.csv", "--target", "y", *flags.split())


def test_a_leak_is_named_with_the_score_without_it(rng):
    x, noise, refund = rng.normal(size=(3, 400))
    y = x + noise > 1
    result = train(pl.DataFrame({"x": x, "refund": np.where(y, refund, None).tolist(), "y": y}))
    assert result["leaks"] == ["refund"]
    assert result["held_out"]["auc"] > 0.99 > 0.9 > result["without_leaks"]["auc"] > 0.7
    out = run("train", "t.csv", "--target", "y", "--model", "artmap").out
    assert "Whether 'refund' is missing nearly gives the target away" in out


@pytest.mark.parametrize("classifies", [True, False])
def test_values_leak_but_a_strong_column_or_a_unique_one_does_not(rng, classifies):
    amount, noise = rng.normal(size=(2, 3000))
    y = amount > 1.6 if classifies else np.exp(amount)
    band = np.where(y, "x", rng.choice(["a", "b"], len(y))) if classifies else amount.round(1)
    columns = {"copy": 3 * amount, "band": band.astype(str)}
    columns |= {"strong": amount + noise / 3, "unique": noise.astype(str)}
    leaks = find_leaks(Rows(pl.DataFrame(columns), y), classifies, [])
    assert leaks == [("copy", False), ("band", False)]
