"""Tables in batches: any order, stopped runs, bad rows and concurrent writers."""

import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import attempt, refusal, run

from artgrove import FuzzyARTMAPClassifier, load
from artgrove.cli import checkpoints, large
from artgrove.cli.update import update
from artgrove.io import delimited, sources
from artgrove.io.options import ReadOptions

ROWS = 3000
generator = np.random.default_rng(0)
KINDS = np.sort(generator.integers(4, size=ROWS))
X = pl.DataFrame((np.eye(4)[KINDS] * 3 + generator.normal(size=(ROWS, 4))).round(2), orient="row")
TABLE = X.with_columns(kind=pl.Series(list("abcd")).gather(KINDS))
TRAIN = ("train", "sorted.csv", "--target", "kind", "--model", "artmap", "--out", "model")
UPDATE = ("update", "model", "sorted.csv")


@pytest.fixture(autouse=True)
def small_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("sorted.csv")
    TABLE.gather_every(30).write_csv("few.csv")
    run("train", "few.csv", *TRAIN[2:])
    monkeypatch.setattr(delimited, "BLOCK", 12_000)
    monkeypatch.setattr(sources, "BATCH_CELLS", 2500)
    monkeypatch.setattr(large, "WHOLE_CELLS", 4000)
    monkeypatch.setattr(large, "BATCH_CELLS", 3000)
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(checkpoints, "WORK_PER_SAVE", 0)


def spy_on(monkeypatch, method, action):
    """Call `action` with the rows of each call of the model's method, before the call."""
    original = getattr(FuzzyARTMAPClassifier, method)

    def wrapped(model, X, y):
        action(X, y)
        return original(model, X, y)

    monkeypatch.setattr(FuzzyARTMAPClassifier, method, wrapped)


@pytest.mark.parametrize("name", ["sorted.csv", "sorted.parquet"])
def test_each_batch_of_a_sorted_file_is_an_even_sample(name, monkeypatch):
    TABLE.write_parquet("sorted.parquet")
    batches = []
    for method in ("fit", "partial_fit"):
        spy_on(monkeypatch, method, lambda X, y: batches.append(X.with_columns(kind=y.astype(str))))
    result = run("train", name, *TRAIN[2:], "--json").json()
    assert len(batches) == 5
    assert sorted(pl.concat(batches).rows()) == sorted(TABLE.rows())
    for batch in batches:
        assert batch["kind"].unique_counts().min() > 0.15 * len(batch)
        assert batch["kind"].n_unique() == 4
    assert result["held_out"]["rows"] == len(batches[-1])
    assert result["held_out"]["accuracy"] > 0.88


def test_predict_and_evaluate_in_batches_equal_one_call():
    TABLE.write_parquet("sorted.parquet")
    expected = load("model").predict(X)
    for name in ("sorted.csv", "sorted.parquet"):
        run("predict", "model", name, "--out", "out.parquet")
        assert pl.read_parquet("out.parquet")[:, :-1].equals(
            TABLE.with_columns(prediction=expected.astype(str))
        )
        assert run("predict", "model", name).table()["prediction"].to_list() == expected.tolist()
        accuracy = run("evaluate", "model", name, "--json").json()["accuracy"]
        assert accuracy == (expected == TABLE["kind"].to_numpy()).mean()


def interrupted(command, monkeypatch):
    """Ctrl-C in the third call of `partial_fit`. Returns the list of calls, which goes on."""
    calls = []

    def count(X, y):
        calls.append(len(X))
        if len(calls) == 3:
            raise KeyboardInterrupt

    spy_on(monkeypatch, "partial_fit", count)
    stopped = attempt(*command)
    assert stopped.status != 0
    assert "same command goes on" in stopped.err
    return calls


@pytest.mark.parametrize("command", [TRAIN, UPDATE], ids=["train", "update"])
def test_a_stopped_run_goes_on_to_the_same_model(command, monkeypatch):
    before = Path("model").read_bytes()
    run(*command)
    expected = load("model").predict_proba(X)
    Path("model").write_bytes(before)
    calls = interrupted(command, monkeypatch)
    assert Path("model").read_bytes() == before
    assert "Going on from a checkpoint" in run(*command).err
    np.testing.assert_array_equal(load("model").predict_proba(X), expected)
    assert sum(calls[3:]) < 0.8 * ROWS
    assert not list(Path().glob(".*checkpoint"))


def test_a_checkpoint_of_other_data_is_not_used(monkeypatch):
    interrupted(UPDATE, monkeypatch)
    TABLE[:-1].write_csv("sorted.csv")
    assert "checkpoint" not in run(*UPDATE).err
    assert load("model").state_.seen == 100 + ROWS - 1


def test_a_bad_row_leaves_the_model_and_the_output_as_they_were():
    with Path("sorted.csv").open("a") as file:
        file.write("1,2,oops,4,a\n1,2,3,4,a\n")
    Path("out.csv").write_text("earlier")
    before = Path("model").read_bytes()
    for command in (TRAIN, UPDATE, ("predict", "model", "sorted.csv", "--out", "out.csv")):
        assert "'column_2', row 3,002: 'oops'" in refusal(*command)
    assert Path("model").read_bytes() == before
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_kill_amid_saving_leaves_the_old_model_and_no_lock():
    script = """
import os, signal, numpy
def die(file, *_, **__):
    file.write(b"half"); file.flush(); os.kill(os.getpid(), signal.SIGKILL)
numpy.save = die
from artgrove.cli import main; main()
"""
    before = Path("model").read_bytes()
    assert subprocess.run([sys.executable, "-c", script, *UPDATE]).returncode == -signal.SIGKILL
    assert Path("model").read_bytes() == before
    run(*UPDATE)
    assert load("model").state_.seen == 100 + ROWS


def test_two_updates_at_once_both_count(monkeypatch, capsys):
    Path("link").symlink_to("model")
    for name in "yz":
        TABLE[:5].with_columns(kind=pl.lit(name)).write_csv(f"{name}.csv")
    other = threading.Thread(
        target=update, args=(Path("link"), Path("z.csv")), kwargs={"reading": ReadOptions()}
    )

    def start_other(X, y):
        if y[0] == "y":  # the first update has loaded the model, and not yet saved it
            other.start()
            while other.is_alive() and "Waiting" not in capsys.readouterr().err:
                other.join(0.01)

    spy_on(monkeypatch, "partial_fit", start_other)
    update(Path("model"), Path("y.csv"), reading=ReadOptions())
    other.join()
    assert load("model").classes_.tolist() == list("abcdyz")
