"""The commands, from a file to answers."""

import gzip
import io
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl
import pytest
from commands import attempt, refusal, run
from models import raw_table

import artgrove
from artgrove.cli import COMMANDS, bars
from artgrove.core import progress
from artgrove.io import sheet_writer

X, y = raw_table(200)
LABELS = np.array(["01", "1", "4294967297"])[y]


def train(data="data.csv", *flags):
    return run("train", data, "--target", "kind", "--model", "artmap", "--out", "model", *flags)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(kind=LABELS).to_csv("data.csv", index=False)


def write(name, text):
    Path(name).write_bytes(text.encode())
    return name


def test_train_scores_on_held_out_rows_and_then_learns_them_all():
    noise = np.random.default_rng(0).choice(["a", "b"], len(X), p=[0.7, 0.3])
    X.assign(kind=noise).to_csv("data.csv", index=False)
    held_out = train("data.csv", "--json").json()["held_out"]
    assert held_out["rows"] == 200 == sum(entry["rows"] for entry in held_out["classes"])
    assert held_out["baseline"] == pytest.approx((noise == "a").mean(), abs=0.03)
    assert held_out["accuracy"] < 0.8  # there is nothing to learn, so more would be a leak
    assert artgrove.load("model").state_.seen == 200


def test_the_example_is_credited_and_scored():
    out = run("train", "--example", "letter", "--model", "artmap").out
    assert "D. Slate" in out
    assert float(out.split("Accuracy")[1].split("%")[0]) > 93
    assert Path("letter.artgrove").is_file()


def test_predict_answers_as_the_model_does_and_keeps_the_labels_text():
    train()
    table, model = run("predict", "model", "data.csv").table(), artgrove.load("model")
    assert table.columns == [*X.columns, "kind", "prediction", "confidence"]
    assert table[:, :-2].equals(pl.read_csv("data.csv", infer_schema=False))
    assert table["prediction"].to_list() == model.predict(X).tolist()
    assert set(table["prediction"]) == {"01", "1", "4294967297"}
    best = model.predict_proba(X).max(axis=1)
    np.testing.assert_allclose(table["confidence"].cast(float), best, atol=1e-4)


def test_update_and_evaluate_know_the_target_and_take_a_new_class():
    train()
    X[:40].assign(size=X["size"] + 500, KIND="new").to_csv("more.csv", index=False)
    assert run("evaluate", "model", "more.csv", "--json").json()["accuracy"] == 0
    assert run("update", "model", "more.csv", "--json").json()["new_classes"] == ["new"]
    assert run("evaluate", "model", "more.csv", "--json").json()["accuracy"] > 0.9


def test_evaluate_counts_each_class():
    train(write("ends.csv", "x,kind\n0,a\n0.5,a\n10,b\n10.5,b\n"))
    test = write("test.csv", "x,kind\n0,a\n10,a\n0,a\n10,b\n0,c\n3,\n")
    result = run("evaluate", "model", test, "--json").json()
    assert (result["accuracy"], result["baseline"]) == (0.6, 0.6)
    assert result["table"]["rows_without_target"] == 1
    found = [tuple(entry.values()) for entry in result["classes"]]
    assert found == [("a", 3, 2 / 3, 2 / 3), ("b", 1, 1, 0.5), ("c", 1, 0, None)]


@pytest.mark.parametrize("labels", [y + 2**32, y == 1, y.astype(float)], ids=lambda y: y.dtype.name)
def test_a_model_from_python_works_with_the_commands(labels):
    model = artgrove.FuzzyARTMAPClassifier(random_state=0).fit(X, labels)
    artgrove.save(model, "model")
    X.assign(kind=labels).to_csv("data.csv", index=False)
    assert "--target" in refusal("evaluate", "model", "data.csv")
    result = run("evaluate", "model", "data.csv", "--target", "kind", "--json").json()
    assert result["accuracy"] == model.score(X, labels)
    run("predict", "model", "data.csv", "--out", "out.csv")
    assert pl.read_csv("out.csv")["prediction"].to_list() == model.predict(X).tolist()
    run("update", "model", "data.csv", "--target", "kind")
    assert artgrove.load("model").classes_.dtype == labels.dtype
    X.assign(kind="other").to_csv("data.csv", index=False)
    assert "row 2: 'other' cannot be a class" in refusal("update", "model", "data.csv")


def test_a_model_of_an_array_takes_columns_by_position():
    artgrove.save(artgrove.FuzzyARTMAPClassifier().fit([[0, 5], [9, 5]], ["a", "b"]), "model")
    table = run("predict", "model", write("two.csv", "p,q\n8,5\n1,5\n")).table()
    assert table["prediction"].to_list() == ["b", "a"]
    assert "--ignore" in refusal("predict", "model", write("three.csv", "n,p,q\n1,8,5\n"))
    assert run("predict", "model", "three.csv", "--ignore", "n").table()["prediction"][0] == "b"


def test_later_files_are_read_as_the_first_was():
    rows = "1,5;13/01/2024;007;1 kg;a\n900,5;20/12/2024;7;2 kg;b\n-;14/01/2024;007;3 kg;a\n"
    train(write("first.csv", f"x;day;code;mass;kind\n{rows}"), "--missing", "-")
    later = write("later.csv", "x;day;code;mass\n1,234;01/02/2024;7;2\n-;01/02/2024;7;1 kg\n")
    run("predict", "model", later, "--out", "out.xlsx")
    x, day, code, mass = (
        fastexcel.read_excel("out.xlsx").load_sheet(0, n_rows=1).to_polars().row(0)[:4]
    )
    assert (x, day.month, code, mass) == (1.234, 2, "7", 2)
    pounds = write("later.csv", "x;day;code;mass\n1;01/02/2024;7;2 lb\n")
    assert "'2 lb' is not a number in kg" in refusal("predict", "model", pounds)


def test_how_the_file_was_read_is_told_in_one_block():
    table = X.assign(kind=["", *LABELS[1:]]).rename_axis("id")
    write("data.csv", "Members\n" + table.to_csv(sep=";", decimal=","))
    assert train("data.csv", "--categorical", "grade").err.splitlines() == [
        "Read data.csv: semicolon-separated text, header in row 2, decimal commas",
        "  rows       199, and 1 left out that have no kind",
        "  target     kind",
        "  numbers    size, noise",
        "  categories colour, grade",
        "  booleans   member",
        "  dates      joined",
        f"  missing    noise ({X.noise[1:].isna().sum()})",
        "  set aside  id (row numbers; --keep uses it)",
    ]


def test_every_record_gets_an_answer():
    train(write("ends.csv", "x,z,kind\n0,1,a\n10,1,b\n"))
    asked = write("asked.csv", "x,z,prediction\n10,1,old\n,,\n\n0,1,\n,,\n")
    table = run("predict", "model", asked).table()
    assert table.columns == ["x", "z", "prediction_2", "prediction", "confidence"]
    assert table["x"].to_list() == ["10", None, "0"]
    assert table["prediction"].null_count() == 0
    assert run("predict", "model", write("none.csv", "x,z\n")).out == "x,z,prediction,confidence\n"


@pytest.mark.parametrize(
    ("name", "cells"),
    [("my town", ["Le Mans", "Le Puy"]), ("x", ["1,5", "2,5"]), ("*", "19"), ("^a$", "pq")],
)
def test_a_lone_column_of_any_name_is_read(name, cells):
    train(write("ends.csv", f"{name};kind\n{cells[0]};a\n{cells[1]};b\n"))
    asked = write("asked.csv", f"{name}\n{cells[1]}\n{cells[0]}\n")
    assert run("predict", "model", asked).table()["prediction"].to_list() == ["b", "a"]


def test_every_parquet_type_is_used_or_set_aside_and_written_back():
    waits = pl.Series([0, 9_000_000], dtype=pl.Duration("us"))
    table = pl.DataFrame({"wait": waits, "list": [[1], [2]], "raw": [b"a", b"\xff"]})
    table.with_columns(kind=pl.Series([True, False])).write_parquet("data.parquet")
    assert list(train("data.parquet", "--json").json()["table"]["set_aside"]) == ["list", "raw"]
    answers = run("predict", "model", "data.parquet").table()
    assert answers.select("list", "prediction").rows() == [("[1]", "true"), ("[2]", "false")]


def test_each_output_format_holds_the_same_answers():
    train()
    for name in ("out.csv", "out.tsv.gz", "out.parquet", "out.XLSX"):
        run("predict", "model", "data.csv", "--out", name)
    expected = pl.read_csv("out.csv", infer_schema=False)["prediction"].to_list()
    tabs = gzip.decompress(Path("out.tsv.gz").read_bytes())
    sheet = fastexcel.read_excel("out.XLSX").load_sheet(0).to_polars()
    for table in (pl.read_csv(tabs, separator="\t", infer_schema=False), sheet):
        assert table["prediction"].to_list() == expected
    assert pl.read_parquet("out.parquet")["prediction"].to_list() == expected
    np.testing.assert_allclose(sheet["size"], X["size"])


def test_text_never_becomes_a_formula():
    train(write("ends.csv", "x,kind\n0,=1+1\n-10,-\n"))
    risky = ["=SUM(A1)", "{=A1}", "@x", "+cmd|a", "-1+A1", "\t=A1"]
    pl.DataFrame({"x": [0, -10] * 3, "=note": risky}).write_csv("asked.csv")
    table = run("predict", "model", "asked.csv").table()
    assert table["'=note"].to_list() == [cell if cell == "{=A1}" else f"'{cell}" for cell in risky]
    assert table.select("x", "prediction").rows()[:2] == [("0", "'=1+1"), ("-10", "-")]
    run("predict", "model", "asked.csv", "--out", "out.xlsx")
    sheet = fastexcel.read_excel("out.xlsx").load_sheet(0).to_polars()
    assert sheet["=note"].to_list() == risky  # a formula would read back as its value
    assert sheet["prediction"][0] == "=1+1"


def test_a_table_too_long_for_a_sheet_writes_nothing(monkeypatch):
    train()
    monkeypatch.setattr(sheet_writer, "SHEET_ROWS", 100)
    assert "100 rows" in refusal("predict", "model", "data.csv", "--out", "out.xlsx")
    assert not list(Path().glob("*out*"))


def test_text_cannot_steer_the_terminal():
    outcome = train(write("odd.csv", "x\x1b[2J,kind\n" + "0,[red]a[/b]\n9,\x1b[31mb\n" * 5))
    assert "[red]a[/b]" in outcome.out
    assert "\\x1b[31mb" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train data.csv", "--target"),
        ("train", "--example letter"),
        ("train --example digits", "one of letter"),
        ("train absent.csv --target kind", "absent.csv: No such file"),
        ("train data.csv --target kynd", "No column is named 'kynd'"),
        ("train data.csv --target kind --model tree", "not 'tree'"),
        ("train data.csv --target kind --categorical grde", "'grde', which is given to --categ"),
        ("train data.csv --target kind --encoding x", "--encoding 'x'"),
        ("train data.csv --target kind --out data.csv", "is an input"),
        ("train data.csv --target kind --out other.csv", "named like a table"),
        ("train data.csv --target kind --out absent/model", "does not exist"),
        ("predict data.csv model", "data.csv is not an artgrove model file. Give MODEL first"),
        ("update data.csv model", "data.csv is not an artgrove model file. Give MODEL first"),
        ("train model --target kind", "model: This is a model file"),
        ("train data.csv --target kind --class-weight 5", "as in bad=5"),
        ("train data.csv --target kind --model artmap --class-weight 1=5", "--class-weight does"),
        (f"update model data.csv --target {X.columns[0]}", "cannot be the --target"),
        ("cluster data.csv --out model", "model is for a model"),
        ("predict model data.csv --out other.artgrove", "is for a model"),
        ("predict model data.csv --out link.csv", "is an input"),
        ("predict model data.csv --out model", "is an input"),
        ("predict model data.csv --out out.json", "the formats are"),
        ("update absent data.csv", "absent: No such file"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(command, message):
    train()
    Path("link.csv").symlink_to("data.csv")
    before = [Path(name).read_bytes() for name in ("model", "data.csv")]
    assert message in refusal(*command.split())
    assert [Path(name).read_bytes() for name in ("model", "data.csv")] == before


def test_a_model_replaces_no_other_kind_of_file():
    write("last_year.txt", "a,b\n1,2\n")
    command = ("train", "data.csv", "--target", "kind", "--out", "last_year.txt")
    assert "last_year.txt is not a model" in refusal(*command)
    assert Path("last_year.txt").read_text() == "a,b\n1,2\n"


def test_recoded_labels_are_not_learned_in_place():
    train()
    before = Path("model").read_bytes()
    X.assign(kind=np.array(["a", "b", "c"])[y]).to_csv("words.csv", index=False)
    assert "such as 'a', but the model's are like '01'" in refusal("update", "model", "words.csv")
    assert Path("model").read_bytes() == before
    assert "'a', 'b', 'c'" in run("update", "model", "words.csv", "--out", "model").out


def test_class_weights_reach_the_saved_model():
    pl.DataFrame({"x": [1.5] * 40, "kind": ["a=b"] * 10 + ["c"] * 30}).write_csv("tied.csv")
    for weight, answer in [("a=b=1.5", "c"), ("a=b=9", "a=b")]:
        run("train", "tied.csv", "--target", "kind", "--class-weight", weight, "--out", "model")
        assert set(run("predict", "model", "tied.csv").table()["prediction"]) == {answer}


def test_without_dask_a_folder_is_one_table(monkeypatch):
    monkeypatch.setattr("artgrove.cli.scheduler.find_spec", lambda name: None)
    Path("parts").mkdir()
    for place, part in enumerate(pl.DataFrame({"x": y / 2, "kind": LABELS}).iter_slices(150)):
        part.write_parquet(f"parts/{place}.parquet")
    assert train("parts", "--json").json()["rows"] == 200


def test_a_regressor_names_the_columns_that_are_far_out():
    mixes = pl.DataFrame({"kg": np.linspace(1, 2, 30), "days": np.arange(30) % 7 / 2})
    artgrove.save(artgrove.PASSRegressor(width=1).fit(mixes, np.arange(30)), "model")
    pl.DataFrame({"kg": [2.9, 1500, -0.1, None], "days": [1] * 4}).write_csv("grams.csv")
    assert "model learned: 2, in kg. " in run("predict", "model", "grams.csv").err
    mixes.write_csv("mixes.csv")
    assert "far outside" not in run("predict", "model", "mixes.csv").err


def test_the_version_is_told():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert run("--version").out == f"artgrove {project['version']}\n"


def test_a_default_name_never_replaces_a_model():
    command = ("train", "data.csv", "--target", "kind", "--model", "artmap", "--json")
    assert [run(*command).json()["out"] for _ in range(2)] == ["data.artgrove", "data-2.artgrove"]


def test_an_unknown_option_is_a_usage_error():
    assert attempt("train", "--nothing").status == 2


@pytest.mark.parametrize(("patience", "shown"), [(0, True), (3600, False)])
def test_a_bar_appears_on_long_work_only(patience, shown, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(bars, "PATIENCE", patience)
    with bars.progress_bars(), progress.track("Working", 2) as advance:
        advance(1)
    assert ("Working" in terminal.getvalue()) == shown


def test_predict_works_in_a_pipe(monkeypatch):
    train()
    outlet, inlet = os.pipe()
    with os.fdopen(inlet, "wb") as pipe:
        pipe.write(gzip.compress(Path("data.csv").read_bytes()))
    with os.fdopen(outlet) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        assert run("predict", "model", "-").out == run("predict", "model", "data.csv").out


def test_help_imports_nothing_heavy_and_import_compiles_nothing():
    script = f"""
import contextlib, sys
from artgrove.cli import main
for command in [[], *([name] for name in {COMMANDS})]:
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
assert not {{"numpy", "numba", "polars", "sklearn", "rich"}} & set(sys.modules)

import artgrove, numba
for name in ["datasets", "plot", *artgrove.__all__]:
    getattr(artgrove, name)
modules = [module for name, module in sys.modules.items() if name.startswith("artgrove.")]
kernels = [
    value for module in modules for value in vars(module).values()
    if isinstance(value, numba.core.dispatcher.Dispatcher)
]
assert kernels and not any(kernel.signatures for kernel in kernels)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Usage: artgrove") == len(COMMANDS) + 1


def test_a_read_only_install_with_no_home_works(tmp_path):
    # A file where each cache folder would go stops even root, whom permissions do not.
    package = tmp_path / "site" / "artgrove"
    shutil.copytree(Path(artgrove.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    nowhere = str(package / "__pycache__" / "home")
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    environment |= {"HOME": nowhere, "XDG_CACHE_HOME": nowhere, "PYTHONPATH": str(package.parent)}
    train(write("ends.csv", "x,kind\n0,a\n10,b\n"))
    script = f"import artgrove.cli as c; assert c.__file__.startswith({str(package)!r}); c.main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "predict", "model", "ends.csv"],
        env=environment | {"NUMBA_OPT": "0"},
        capture_output=True,
        text=True,
    )
    assert done.stdout == run("predict", "model", "ends.csv").out, done.stderr
    assert done.stderr.count("Compiling") == 1 and "NUMBA_CACHE_DIR" in done.stderr
    assert not list(tmp_path.rglob("*.nbc"))
