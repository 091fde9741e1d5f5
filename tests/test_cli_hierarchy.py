"""The commands and flags that belong to hierarchies."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import refusal, run

import artgrove
from artgrove.cli import main

TRAIN = ("train", "data.csv", "--target", "kind", "--out", "model")
TAXONOMIES = {
    "pairs.csv": "class,parent\ncat,pet\ndog,pet\npet,animal\n007,plant\n",
    "headless.csv": "pet;animal\r\ncat; pet\r\ndog;pet\r\n\r\n007;plant",
    "paths.tsv": "cat\tpet\tanimal\ndog\tpet\tanimal\n007\tplant\t\n",
    "tree.json": '\ufeff{"animal": {"pet": ["cat", "dog"]}, "plant": ["007"]}',
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kind = np.arange(300) % 3
    size = np.array([0, 1, 30])[kind] + np.random.default_rng(0).normal(0, 0.5, 300)
    pl.DataFrame({"size": size, "kind": np.array(["cat", "dog", "007"])[kind]}).write_csv(
        "data.csv"
    )


def test_the_grove_is_the_default_and_can_be_told_to_follow_drift():
    assert run(*TRAIN, "--json").json()["model"] == "grove"
    run("update", "model", "data.csv", "--drift")
    assert artgrove.load("model").drift


@pytest.mark.parametrize("name", TAXONOMIES)
def test_a_taxonomy_file_gives_a_score_at_each_level(name):
    Path(name).write_bytes(TAXONOMIES[name].encode())
    held_out = run(*TRAIN, "--taxonomy", name, "--json").json()["held_out"]
    assert held_out["accuracy_by_level"] == [1, 1, pytest.approx(held_out["accuracy"])]
    paths = artgrove.load("model").predict_path([[-1], [30]])
    assert paths == [["animal", "pet", "cat"], ["plant", "007"]]
    assert "Level 2   100.0%" in run("evaluate", "model", "data.csv").out


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "cat,a\na,b\nb,a\n", "t.csv: The taxonomy has a cycle: 'a' → 'b' → 'a'"),
        ("t.csv", "cat,pet\ndog,pet\n", "lacks the label '007'"),
        ("t.csv", "cat\ndog\n", "needs two columns"),
        ("t.json", "[1]", "must be an object"),
        ("t.json", "{", "t.json: Expecting"),
    ],
)
def test_a_faulty_taxonomy_file_is_named(name, text, message):
    Path(name).write_text(text)
    assert message in refusal(*TRAIN, "--taxonomy", name)
    assert not Path("model").exists()


def test_a_flag_of_another_model_is_refused():
    assert "--drift does not apply" in refusal(*TRAIN, "--model", "artmap", "--drift")
    run(*TRAIN, "--strategy", "tune_and_descend")
    assert artgrove.load("model").strategy == "tune_and_descend"


def test_cluster_adds_a_cluster_and_a_path_to_each_row():
    result = run("cluster", "data.csv", "--ignore", "kind", "--max-depth", "1")
    table = pl.read_csv(io.StringIO(result.out), infer_schema=False)
    assert table.columns == ["size", "kind", "cluster", "path"]
    assert table["kind"].to_list() == ["cat", "dog", "007"] * 100
    assert ((table["cluster"] == table["cluster"][2]) == (table["kind"] == "007")).all()
    assert set(table["path"]) == {"0 > 1", "0 > 2"}


def test_ctrl_c_inside_a_kernel_is_an_ordinary_stop(monkeypatch):
    def interrupted(*_):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr(artgrove.GroveClassifier, "_fit", interrupted)
    with pytest.raises(SystemExit, match="130"):
        main(TRAIN)
