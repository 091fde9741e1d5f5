"""`artgrove explain` and `artgrove predict` with `--abstain` or `--reasons`."""

import re

import numpy as np
import polars as pl
import pytest
from commands import refusal, run
from models import raw_table

import artgrove

LABELS = np.array(["None", "abstain", "[red]"])


def read(path):
    readers = {".parquet": pl.read_parquet, ".xlsx": pl.read_excel, ".csv": pl.read_csv}
    return readers.get(path.suffix, lambda path: pl.read_csv(path, separator="\t"))(path)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reasons")
    X, y = raw_table(300)
    X.assign(kind=LABELS[y]).to_csv(folder / "train.csv", index=False)
    rows = raw_table(40, seed=1)[0]
    rows.loc[2, "size"] = 1e6
    rows.to_csv(folder / "rows.csv", index=False)
    run("train", folder / "train.csv", "--target", "kind", "--out", folder / "model")
    return folder


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
def test_an_abstention_is_an_empty_cell_and_a_flag_in_every_format(folder, suffix):
    out = folder / f"out.{suffix}"
    outcome = run("predict", folder / "model", folder / "rows.csv", "--abstain", "--out", out)
    table = read(out)
    rows = pl.read_csv(folder / "rows.csv", try_parse_dates=True)
    expected = artgrove.load(folder / "model").predict_or_abstain(rows).tolist()
    assert table.columns[-4:] == ["prediction", "confidence", "abstained", "novelty"]
    assert table["prediction"].to_list() == expected
    assert table["abstained"].to_list() == [answer is None for answer in expected]
    assert table["confidence"].is_null().to_list() == table["abstained"].to_list()
    assert table["novelty"][2] > 1
    assert f"Abstained on {expected.count(None)} of 40 rows." in outcome.err


def test_the_refusal_rate_is_followed(folder):
    def refused(rate):
        outcome = run("predict", folder / "model", folder / "rows.csv", "--refusal-rate", rate)
        return (outcome.table()["abstained"] == "true").sum()

    assert refused(0) == 1
    assert 12 < refused(0.5) < 28


@pytest.mark.parametrize("labels", [["", "a"], [0, 1], [False, True]])
def test_an_empty_or_false_label_is_no_abstention(tmp_path, labels):
    frame = pl.DataFrame({"x": [0.0, 1.0]})
    artgrove.save(artgrove.FuzzyARTMAPClassifier().fit(frame, labels), tmp_path / "model")
    pl.DataFrame({"x": [0, 99]}).write_csv(tmp_path / "rows.csv")
    table = run("predict", tmp_path / "model", tmp_path / "rows.csv", "--abstain").table()
    assert table["abstained"].to_list() == ["false", "true"]
    assert table["prediction"].to_list() == [str(labels[0]).lower(), None]


def test_a_model_trained_on_selected_columns_abstains_and_explains(folder):
    model, options = folder / "narrow", ("--target", "kind", "--select", "--json")
    kept = run("train", folder / "train.csv", "--out", model, *options).json()["selected"]
    assert run("predict", model, folder / "rows.csv", "--abstain").table()["abstained"][2] == "true"
    assert (
        list(run("explain", model, folder / "rows.csv", "--json").json()["rows"][0]["values"])
        == kept
    )


def test_explain_shows_the_rows_asked_for(folder):
    files = (folder / "model", folder / "rows.csv")
    predictions = run("predict", *files).table()["prediction"]
    rows = run("explain", *files, "--rows", "40, 2-3", "--json").json()["rows"]
    assert [(one["row"], one["prediction"]) for one in rows] == [
        (row, predictions[row - 1]) for row in (2, 3, 40)
    ]
    outcome = run("explain", *files)
    assert outcome.out.startswith(f"Row 1\nPrediction: {predictions[0]} (")
    assert outcome.out.count("Runner-up:") == 5
    assert "[red]" in outcome.out
    assert "--rows" in outcome.err


def test_bad_requests_are_named(folder):
    files = (folder / "model", folder / "rows.csv")
    assert "rows.csv has 40 rows" in refusal("explain", *files, "--rows", "1,41")
    for rows in ("0", "3-1", "a", "", "-2"):
        assert "--rows takes row numbers" in refusal("explain", *files, "--rows", rows)
    assert "--refusal-rate must be" in refusal("predict", *files, "--refusal-rate", "5")
    artgrove.save(artgrove.FuzzyARTMAPRegressor.classic().fit([[0], [1]], [0, 1.5]), folder / "r")
    assert "needs a classifier" in refusal("predict", folder / "r", files[1], "--abstain")
    assert "needs a classifier" in refusal("explain", folder / "r", files[1])
    assert "--reasons needs a" in refusal("predict", folder / "r", files[1], "--reasons", 1)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
def test_reasons_are_text_and_numbers_in_every_format(tmp_path, suffix):
    X, y = raw_table(200)
    X = X[["size", "colour"]].rename(columns={"colour": "=cmd()"})
    model, out = artgrove.GroveClassifier(4, random_state=0).fit(X, y), tmp_path / f"out.{suffix}"
    artgrove.save(model, tmp_path / "model")
    X[:20].to_csv(tmp_path / "rows.csv", index=False)
    run("predict", tmp_path / "model", tmp_path / "rows.csv", "--reasons", 9, "--out", out)
    table = read(out)
    assert table.columns[-4:] == ["reason_1", "contribution_1", "reason_2", "contribution_2"]
    first = [one.reasons[0] for one in model.explain(X[:20])]
    guard = "'" * (suffix in ("csv", "tsv"))
    assert table["reason_1"].to_list() == [re.sub("^=", guard + "=", str(one)) for one in first]
    assert {one.column for one in first} == set(X)
    sizes = [one.contribution for one in first]
    assert table["contribution_1"].to_list() == pytest.approx(sizes, rel=1e-3)


def test_a_refused_row_has_no_reasons(folder):
    table = run(
        "predict", folder / "model", folder / "rows.csv", "--abstain", "--reasons", 1
    ).table()
    assert table["reason_1"].is_null().to_list() == (table["abstained"] == "true").to_list()


def test_a_number_is_explained(folder):
    files = (folder / "sizes", folder / "train.csv")
    run("train", folder / "train.csv", "--target", "size", "--ignore", "joined", "--out", files[0])
    table = run("predict", *files, "--reasons", 1).table()
    first = run("explain", *files, "--json").json()["rows"][0]
    assert [first["prediction"], *first["interval"]] == [
        float(table[name][0]) for name in ("prediction", "low", "high")
    ]
    assert table["reason_1"][0].startswith(f"{first['reasons'][0]['column']} = ")
    assert f"  {table['reason_1'][0]}\n" in run("explain", *files, "--rows", 1).out


def test_a_small_box_is_shown_only_on_request(tmp_path):
    model = artgrove.FuzzyARTMAPClassifier.classic().fit(pl.DataFrame({"x": [0, 7777]}), [0, 1])
    artgrove.save(model, tmp_path / "model")
    pl.DataFrame({"x": [7000]}).write_csv(tmp_path / "rows.csv")
    files = (tmp_path / "model", tmp_path / "rows.csv")
    for form in ([], ["--json"]):
        assert "7777" not in run("explain", *files, *form).out
        assert "7777" in run("explain", *files, *form, "--min-samples-leaf", 1).out
    assert run("predict", *files, "--reasons", 1).table()["reason_1"][0] == "x = 7000"
