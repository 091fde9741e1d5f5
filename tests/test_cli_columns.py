"""Free text, vectors, ordered levels and zoned dates on the command line."""

import polars as pl
import pytest
from commands import refusal, run
from test_columns import SIZES, orders

import artgrove
from artgrove.cli import large
from artgrove.io import sources


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = orders()
    codes = [f"{n * 7919:08x}-ab{n}-cdef" for n in range(len(X))]
    table = X.with_columns(
        pl.col("sent").dt.replace_time_zone("Asia/Tokyo"), code=pl.Series(codes), y=y
    )
    table.write_parquet("t.parquet")
    table.drop("embedding").write_csv("t.csv")
    return table


def train(data, *flags):
    result = run("train", data, "--target", "y", "--out", "m", "--json", *flags).json()
    return result, artgrove.load("m").state_.schema


def check_every_kind(result, schema):
    kinds = ["text", "date", "number", "category", "vector", "category", "date"]
    assert list(result["table"]["columns"].values()) == kinds
    assert [column.kind for column in schema.inputs] == kinds
    assert list(result["table"]["set_aside"]) == ["code"]
    assert set(schema.words) == {0, 5}
    assert {one.zone for one in schema.derivations} == {"", "Asia/Tokyo"}
    assert tuple(SIZES) in {one.order for one in schema.derivations}
    assert result["held_out"]["accuracy"] > 0.85


def test_every_command_takes_every_kind_of_column(table):
    check_every_kind(*train("t.parquet", "--report", "r.html"))
    assert (run("predict", "m", "t.parquet").table()["prediction"] == table["y"]).mean() > 0.95
    assert "embedding" in run("explain", "m", "t.parquet").out
    assert "embedding" not in run("rules", "m", "t.parquet").out
    run("update", "m", "t.parquet")
    assert run("evaluate", "m", "t.parquet", "--json").json()["accuracy"] > 0.95


def test_a_large_file_counts_elements_and_words_as_cells(monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CELLS", 5000)
    monkeypatch.setattr(large, "WHOLE_CELLS", 10_000)
    monkeypatch.setattr(large, "BATCH_CELLS", 14_000)
    batches, partial_fit = [], artgrove.GroveClassifier.partial_fit
    monkeypatch.setattr(
        artgrove.GroveClassifier,
        "partial_fit",
        lambda *given: batches.append(partial_fit(*given)) or given[0],
    )
    check_every_kind(*train("t.parquet", "--split", "random"))
    assert len(batches) == 2  # the second batch, and the rows held out of the first


def test_a_folder_is_read_as_one_file_is(table, tmp_path):
    (tmp_path / "parts").mkdir()
    for name, part in {"a": table[:300], "b": table[300:597], "c": table[597:]}.items():
        part.write_parquet(f"parts/{name}.parquet")
    check_every_kind(*train("parts"))


def test_an_ordered_categorical_from_pandas_keeps_its_order(table):
    frame = table.to_pandas()
    frame["size"] = frame["size"].cat.as_ordered()
    frame.to_parquet("t.parquet", row_group_size=200)
    check_every_kind(*train("t.parquet"))


def test_flags_override_what_is_recognised():
    assert train("t.csv")[1].inputs[0].kind == "text"
    result, schema = train("t.csv", "--text", "code,size", "--categorical", "review,title")
    texts = [column.name for column in schema.inputs if column.kind == "text"]
    assert texts == [schema.names[at] for at in schema.words] == ["size", "code"]
    assert result["table"]["set_aside"] == {}
    flags = ("train", "t.csv", "--target", "y", "--text", "review")
    assert "'review' is given to --text" in refusal(*flags, "--categorical", "review")
    assert "--text needs" in refusal(*flags, "--model", "artmap")


def test_a_model_that_does_not_derive_sets_text_and_vectors_aside():
    result, schema = train("t.parquet", "--model", "hierarchy")
    assert list(result["table"]["set_aside"]) == ["review", "embedding", "code"]
    assert (result["rows"], schema.derivations) == (600, None)


def test_a_vector_of_another_length_is_named_by_its_row(table, monkeypatch):
    train("t.parquet")
    monkeypatch.setattr(sources, "BATCH_CELLS", 1500)
    short = table[500:].with_columns(pl.col("embedding").list.head(2))
    pl.concat([table[:500], short]).write_parquet("short.parquet")
    assert "'embedding', row 501" in refusal("predict", "m", "short.parquet", "--out", "p.csv")
    table.with_columns(embedding=1.5).write_csv("flat.csv")
    assert "'embedding', row 2: '1.5' is not a list" in refusal("predict", "m", "flat.csv")
