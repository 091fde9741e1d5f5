"""`artgrove select` and `artgrove train --select`."""

import json

import pandas as pd
import pytest
from models import raw_table

import artgrove
from artgrove.cli import main

ODD = "[bold]size\x1b[2J"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = raw_table(200)
    X.rename(columns={"size": ODD}).assign(kind=[f"class {k}" for k in y]).to_csv(
        "data.csv", index=False
    )

    def run(command, status=0):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        captured = capsys.readouterr()
        assert stop.value.code == status, captured.err
        return captured.err if status else captured.out

    return run


def test_select_names_columns_as_plain_text(run):
    text = run("select data.csv --target kind --model artmap")
    assert "Kept 2 of 6 columns\n  [bold]size\\x1b[2J\n  colour\n" in text
    assert "40 held-out rows" in text


@pytest.mark.parametrize("command", ["select", "train --select"])
@pytest.mark.parametrize(("flags", "sizes"), [("--split random", (160, 40)), ("", (127, 73))])
def test_the_search_never_sees_a_scored_row(run, monkeypatch, command, flags, sizes):
    """The table has dates, so by default its latest rows are scored as well."""
    seen = {}

    def spy_on(kind, method):
        original = getattr(kind, method)

        def wrapped(self, X, *rest):
            seen.setdefault(method, set()).update(X[ODD])
            return original(self, X, *rest)

        monkeypatch.setattr(kind, method, wrapped)

    spy_on(artgrove.StepwiseSelector, "fit")
    spy_on(artgrove.FuzzyARTMAPClassifier, "_read")
    run(f"{command} data.csv --target kind --model artmap --seed 3 {flags}")
    assert (len(seen["fit"]), len(seen["_read"])) == sizes
    assert not seen["fit"] & seen["_read"]


def test_a_model_on_selected_columns_predicts_and_updates_from_the_full_table(run):
    options = "data.csv --target kind --model artmap --json"
    chosen = json.loads(run(f"select {options}"))
    trained = json.loads(run(f"train {options} --select --out model"))
    assert trained["selected"] == chosen["selected"] == [ODD, "colour"]
    assert trained["held_out"] == chosen["held_out"]["selected"]
    run("update model data.csv")
    run("predict model data.csv --out answers.csv")
    answers = pd.read_csv("answers.csv")
    assert "noise" in answers and (answers["prediction"] == answers["kind"]).mean() > 0.95
    assert artgrove.load("model").feature_names_in_.tolist() == chosen["selected"]


def test_max_features_and_a_table_with_nothing_to_choose_by(run):
    options = "--target kind --model artmap --evaluator cv --max-features 1 --json"
    assert len(json.loads(run(f"select data.csv {options}"))["selected"]) == 1
    pd.read_csv("data.csv").assign(kind="same").to_csv("same.csv", index=False)
    assert "class" in run("select same.csv --target kind", status=1)
