"""Voters, selection and Parquet partitions on a real cluster of processes on loopback."""

import os
from functools import partial

import numpy as np
import polars as pl
import pytest
from commands import refusal, run
from distributed import Client, LocalCluster
from joblib import parallel_config
from models import name_of, raw_table

import artgrove
from artgrove import GroveClassifier, GroveRegressor, StepwiseSelector, partitions
from artgrove.datasets import load_letter
from artgrove.partitions import Partitions, fit_partitions

X, y = load_letter()
TRAIN, TEST = X[:8000].with_columns(y[:8000]), (X[16_000:], y[16_000:])


@pytest.fixture(scope="module")
def client():
    GroveClassifier(4).fit(*raw_table())  # compiles once here, not in each worker
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def small_survey(monkeypatch):
    monkeypatch.setattr(partitions, "SURVEY_ROWS", 800)


def write(folder, table, count=4):
    folder.mkdir(exist_ok=True)
    paths = [folder / f"part-{place}.parquet" for place in range(count)]
    for path, part in zip(paths, table.iter_slices(-(-len(table) // count)), strict=True):
        part.write_parquet(path)
    return paths


def tasks_run(client):
    client.wait_for_workers(2)  # a killed one takes a while to come back
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize(
    "model", [GroveClassifier(24), GroveRegressor(), StepwiseSelector(cv=3)], ids=name_of
)
def test_joblib_on_dask_equals_the_serial_fit(client, model, tmp_path):
    table, before = raw_table(), tasks_run(client)
    model.set_params(n_jobs=-1, random_state=0)
    artgrove.save(model.fit(*table), tmp_path / "here")
    with parallel_config(backend="dask"):
        artgrove.save(model.fit(*table), tmp_path / "there")
    assert tasks_run(client) > before
    here, there = (np.load(tmp_path / name)["digest"] for name in ("here", "there"))
    np.testing.assert_array_equal(here, there)


@pytest.mark.parametrize("order", [None, "letter", "x_box"])
def test_partitions_of_different_classes_or_ranges_train_as_one_table(client, tmp_path, order):
    paths = write(tmp_path, TRAIN.sort(order) if order else TRAIN)
    merged = fit_partitions(GroveClassifier(36, random_state=0), paths, "letter")
    single = GroveClassifier(36, random_state=0).fit(TRAIN.drop("letter"), TRAIN["letter"])
    assert merged.score(*TEST) > single.score(*TEST) - 0.01
    merged.state_.check()
    assert merged.partial_fit(*TEST).score(*TEST) > 0.98


def test_levels_and_classes_that_only_one_file_has_are_learned(client, tmp_path):
    table = pl.DataFrame({"town": ["a", "b"] * 3000 + ["c"] * 2, "kind": [0, 1] * 3000 + [2] * 2})
    model = fit_partitions(GroveClassifier(12, random_state=0), write(tmp_path, table), "kind")
    assert model.predict(pl.DataFrame({"town": ["c", "b", "a"]})).tolist() == [2, 1, 0]


def test_a_folder_sorted_by_a_numeric_target_trains_a_grove(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(partitions, "SURVEY_ROWS", 1000)
    a, b, noise = np.random.default_rng(0).normal(size=(3, 4000))
    table = pl.DataFrame({"a": a, "b": b, "y": 3 * a + b + noise / 2})
    write(tmp_path / "parts", table[:3000].sort("y"))
    run("train", "parts", "--target", "y", "--scheduler", client.scheduler.address)
    model, y = artgrove.load("parts.artgrove"), table["y"][3000:].to_numpy()
    low, high = model.predict_interval(table[3000:]).T
    assert model.score(table[3000:], y) > 0.95
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.04)


def test_the_loss_of_a_worker_changes_nothing(client, tmp_path):
    paths, marker = write(tmp_path, TRAIN), tmp_path / "doomed"
    read = partial(partitions._read_parquet, target="letter")

    def dying(path):
        if path == paths[2] and marker.exists():
            marker.unlink()
            os._exit(1)
        return read(path)

    model = GroveClassifier(12, random_state=0)
    table = Partitions(paths, dying, model)
    marker.touch()
    table.fit()
    assert not marker.exists()
    calm = fit_partitions(GroveClassifier(12, random_state=0), paths, "letter")
    np.testing.assert_array_equal(model.predict_proba(TEST[0]), calm.predict_proba(TEST[0]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda part: part.drop("width"), "'width' is not in every file"),
        (lambda part: part.drop("letter"), "no column 'letter'"),
        (lambda part: part.with_columns(width=pl.lit("x")), "'width' is a category here"),
        (lambda part: part.with_columns(width=np.inf), "'width' has an infinite value"),
    ],
)
def test_a_faulty_partition_is_named(client, tmp_path, change, message):
    paths = write(tmp_path, TRAIN[:400])
    change(pl.read_parquet(paths[3])).write_parquet(paths[3])
    with pytest.raises(ValueError, match=f"part-3.parquet: .*{message}"):
        fit_partitions(GroveClassifier(), paths, "letter")


@pytest.mark.parametrize("data", ["parts", "parts/part-0.parquet"])
def test_the_command_trains_on_a_scheduler(client, tmp_path, monkeypatch, data):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "parts", TRAIN[:4000], 2)
    before, address = tasks_run(client), client.scheduler.address
    result = run(
        "train", data, "--target", "letter", "--scheduler", address, "--out", "model", "--json"
    ).json()
    assert tasks_run(client) > before
    assert result["rows"] == (4000 if data == "parts" else 2000)
    assert 0.8 < result["held_out"]["accuracy"] < 0.99
    assert artgrove.load("model").score(*TEST) > 0.85


def test_a_folder_trains_only_a_grove(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "no .parquet file" in refusal("train", ".", "--target", "letter")
    write(tmp_path, TRAIN[:100])
    assert "only --model grove" in refusal("train", ".", "--target", "letter", "--model", "artmap")
