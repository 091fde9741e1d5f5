"""The cells of a table come back as they were, from every format into every format."""

import bz2
import csv
import gzip
import io
import lzma
import random
import tomllib
import zipfile
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import python_calamine
from commands import refusal, run
from test_file_formats import NOISE, sheet_of, with_sheet_xml, write_sheet, zipped
from test_text_formats import zstd

import artgrove
from artgrove.io import delimited
from artgrove.io.options import ReadOptions
from artgrove.io.reader import TableFile

UNPACK = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
INPUTS = ["csv", "tsv", "zip", "arff", "parquet", "xlsx"]
OUTPUTS = ["csv", "tsv", "parquet", "xlsx"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = artgrove.FuzzyARTMAPClassifier().fit(NOISE[["x"]][18:22], NOISE["kind"][18:22])
    artgrove.save(model, "model")


def rows_of(name):
    """As other libraries than the writer's read them."""
    if name.endswith(".parquet"):
        table = pq.read_table(name)
        return [table.column_names, *map(list, zip(*table.to_pydict().values(), strict=True))]
    if name.endswith(".xlsx"):
        sheet = python_calamine.load_workbook(name).get_sheet_by_index(0, load_merged_cells=False)
        rows = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
        return [[getattr(cell, "value", cell) for cell in row] for row in rows]
    with open(name, encoding="utf-8", newline="") as file:  # noqa: PTH123
        rows = csv.reader(file, delimiter="\t" if name.endswith(".tsv") else ",")
        return [[cell or None for cell in row] for row in rows]


def predicted(data, suffix, *flags):
    run("predict", "model", data, "--out", f"out.{suffix}", *flags)
    return [row[:-2] for row in rows_of(f"out.{suffix}")]


def spelt(cell):
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(int(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return None if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)


def random_table(rng):
    """Columns by name. `marked` and `weight` are numbers to the reader, but hold more."""
    day, pieces = datetime(2024, 1, 1), [*"ab é,;\t\n\"'\\%{<&", "NA", "<r>", "_x0041_", "007"]
    makers = {
        "double": lambda: rng.gauss(0, 1) * 10 ** rng.randint(-9, 9),
        "count": lambda: rng.randint(-999, 999),
        "long": lambda: rng.randrange(10**18, 2**63),
        "flag": lambda: rng.random() < 0.5,
        "day": lambda: day.date() + timedelta(rng.randint(-40_000, 999)),
        "moment": lambda: day + timedelta(seconds=2 * rng.randrange(10**7) + 1),
        "wait": lambda: timedelta(seconds=rng.randrange(10**6)),
        " padded ": lambda: rng.choice([" red", "red  ", "blue", "NA", " ?"]),
        "code": lambda: rng.choice(["007", "07", "7", "1e5"]),
        "note": lambda: "n" + "".join(rng.choices(pieces, k=3)),
        "marked": lambda: rng.choice(["NA", "n/a", " 2.50 ", "1,234.5", "+3", "0.25"]),
        "weight": lambda: f"{rng.randint(1, 99)} kg",
    }
    names = rng.sample(list(makers), len(makers))
    return {
        name: [None if row and rng.random() < 0.15 else makers[name]() for row in range(9)]
        for name in names
    }


def write_table(table, form):
    name, rows = f"in.{form}", [list(table), *map(list, zip(*table.values(), strict=True))]
    if form == "parquet":
        pq.write_table(pa.table(table), name)
    elif form == "xlsx":  # which has no long integers, and is given 16 digits by this writer
        long = rows[0].index("long")
        write_sheet(name, [[*row[:long], spelt(row[long]), *row[long + 1 :]] for row in rows])
        return name, rows_of(name)
    elif form == "arff":
        types = {"double": "real", "count": "integer", "flag": "{true,false}"}
        types |= {"day": "date yyyy-MM-dd"}
        escapes = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n"})
        lines = ["@relation r", *(f"@attribute '{n}' {types.get(n, 'string')}" for n in table)]
        quoted = [
            ["?" if c is None else f"'{spelt(c).translate(escapes)}'" for c in r] for r in rows
        ]
        Path(name).write_text("\n".join([*lines, "@data", *map(",".join, quoted[1:])]), "utf-8")
    else:
        text = io.StringIO()
        csv.writer(text, delimiter="\t" if form == "tsv" else ",").writerows(
            map(spelt, r) for r in rows
        )
        content = text.getvalue().encode()
        Path(name).write_bytes(zipped({"in.csv": content}) if form == "zip" else content)
    return name, rows


def is_same(cell, back, typed):
    """A value may come back as its text. From one typed format into another, it keeps its type."""
    if isinstance(cell, str | None) or back is None:
        return back == cell
    if isinstance(back, str):
        whole = isinstance(cell, float) and back == f"{cell:.0f}"
        same = back == spelt(cell) or whole or (isinstance(cell, float) and float(back) == cell)
        return same and (not typed or (type(cell) is int and cell > 10**15))
    if type(cell) is date and type(back) is datetime:
        return back == datetime.combine(cell, time())
    return back == cell and isinstance(back, bool) == isinstance(cell, bool)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("form", INPUTS)
def test_a_random_table_comes_back_cell_for_cell(form, seed):
    table = random_table(random.Random(f"{form} {seed}"))
    name, rows = write_table(table, form)
    run(
        "train",
        name,
        "--target",
        "code",
        "--model",
        "artmap",
        "--categorical",
        "code",
        "--out",
        "m",
    )
    Path("m").replace("model")
    for suffix in OUTPUTS:
        typed = {form, suffix} <= {"parquet", "xlsx"}
        for row, back in zip(rows, predicted(name, suffix), strict=True):
            for column, cell, found in zip(table, row, back, strict=True):
                # The one bare number among these may be typed, if its file has no types.
                bare = cell == "0.25" and found == 0.25 and form not in ("parquet", "xlsx")
                assert bare or is_same(cell, found, typed), (suffix, column, cell, found)


def test_plain_numbers_of_text_are_typed_and_the_others_stay_as_written():
    plain = ["1,5", "-999", "0,30000000000000004", "1e-07"]
    others = ["1234567890123456789", "0,1234567890123456789", "NA", " 7", "1.234,5"]
    Path("in.csv").write_text("x;n\n" + "".join(f"{cell};a\n" for cell in plain + others))
    cells = [row[0] for row in predicted("in.csv", "xlsx", "--missing", "-999")[1:]]
    assert cells == [1.5, -999, 0.1 + 0.2, 1e-7, *others]


def test_a_column_of_parquet_is_text_if_any_batch_needs_that(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 100)
    for last, first in (("2", 1.5), ("", 1.5), ("NA", "1.50")):
        Path("in.csv").write_text("x,n\n" + "1.50,a\n" * 150 + f"{last},a\n" * 40)
        assert predicted("in.csv", "parquet")[1] == [first, "a"]


def test_each_cell_of_a_sheet_keeps_its_own_type():
    cells = [1.5, "1.5", True, date(2024, 1, 2), time(3, 4), timedelta(days=70), " a ", 7.5]
    sheet_of("in.xlsx", x=[1] * 9, mixed=[*cells, ("=1/0", "#DIV/0!")])
    with_sheet_xml(Path("in.xlsx"), rb"<v>7.5<", b"<v>0.30000000000000004<")
    back = [row[1] for row in predicted("in.xlsx", "xlsx")[1:]]
    assert back == [*cells[:-1], 0.1 + 0.2, "#DIV/0!"]
    assert list(map(type, back[:-1])) == list(map(type, cells))
    texts = ["1.5", "1.5", "true", "2024-01-02", "03:04:00", "1680:00:00", " a ", str(0.1 + 0.2)]
    for suffix in ("csv", "parquet"):
        assert [row[1] for row in predicted("in.xlsx", suffix)[1:]] == [*texts, "#DIV/0!"]


def test_what_a_sheet_cannot_hold_goes_as_text():
    india = timezone(timedelta(hours=5.5))
    cells = {
        "2024-01-02 03:04:00+05:30": datetime(2024, 1, 2, 3, 4, tzinfo=india),
        "2024-01-02 03:04:05.000006": datetime(2024, 1, 2, 3, 4, 5, 6),
        "1850-01-02": date(1850, 1, 2),
        "12345678901234567.89": Decimal("12345678901234567.89"),
        "-9223372036854775807": -(2**63) + 1,
        "inf": float("inf"),
        "ff00": b"\xff\0",
    }
    table = pa.table({"x": pa.array([0.1], pa.float32())} | {k: [v] for k, v in cells.items()})
    pq.write_table(table, "in.parquet")
    assert predicted("in.parquet", "xlsx")[1] == [0.1, *cells]
    assert predicted("in.parquet", "csv")[1] == ["0.1", *cells]
    assert predicted("in.parquet", "parquet") == rows_of("in.parquet")


@pytest.mark.parametrize("index", [pd.Index([7, 7]), pd.RangeIndex(7, 9)])
def test_the_types_of_pandas_come_back_and_an_index_stays_one(index):
    table = pd.DataFrame({"x": [0.5, 1], "month": pd.period_range("2024-01", periods=2, freq="M")})
    table = table.assign(span=pd.interval_range(0, 2)).set_index(index.rename("at"))
    table.to_parquet("in.parquet")
    run("predict", "model", "in.parquet", "--out", "out.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet("out.parquet").set_index("at").iloc[:, :-2], table
    )
    assert TableFile(Path("out.parquet"), ReadOptions()).account()["set_aside"].keys() == {"at"}
    assert predicted("in.parquet", "csv")[1] == ["0.5", "2024-01-01", "(0, 1]", "7"]


def test_names_come_back_as_they_were_written():
    Path("in.csv").write_text(", x ,n,n,^a$,prediction\n3,0.5,a,b,c,d\n")
    for suffix in ("csv", "xlsx"):
        assert predicted("in.csv", suffix)[0] == [None, " x ", "n", "n", "^a$", "prediction_2"]
    assert predicted("in.csv", "parquet")[0][:4] == ["column_1", " x ", "n", "n_2"]


def test_cluster_and_suggest_write_the_cells_back_too():
    rows = [[n / 4, n if n % 2 else f" {n} ", date(2024, 1, n)] for n in range(1, 13)]
    write_sheet("in.xlsx", [["x", "mixed", "day"], *rows])
    run("cluster", "in.xlsx", "--out", "out.xlsx")
    assert [row[:3] for row in rows_of("out.xlsx")[1:]] == rows
    artgrove.save(
        artgrove.GroveClassifier(2, random_state=0).fit(NOISE[["x"]], NOISE["kind"]), "model"
    )
    run("suggest", "model", "in.xlsx", "--count", 12, "--out", "out.xlsx")
    assert sorted(rows_of("out.xlsx")[1:]) == rows


@pytest.mark.parametrize("suffix", [".bz2", ".xz", ".zst"])
def test_a_name_that_promises_compression_gets_it(suffix):
    NOISE.to_csv("in.csv", index=False)
    for name in ("out.tsv", f"out.tsv{suffix}"):
        run("predict", "model", "in.csv", "--out", name)
    assert UNPACK[suffix].decompress(Path(name).read_bytes()) == Path("out.tsv").read_bytes()


@pytest.mark.parametrize("name", ["out.csv.lz4", "out.parquet.gz", "out.json.gz", "out.arff"])
def test_a_name_that_promises_another_format_is_refused(name):
    NOISE.to_csv("in.csv", index=False)
    assert f"Cannot write {name}" in refusal("predict", "model", "in.csv", "--out", name)
    assert not Path(name).exists()


def test_text_never_becomes_the_xml_of_a_sheet():
    risky = '<r><t>a</t></r></is></c><c r="Z2"><f>1+1</f></c><c><is><r><t>b</t></r>'
    pl.DataFrame({"x": 1, "note": risky}).write_csv("in.csv")
    assert predicted("in.csv", "xlsx")[1] == [1, risky]
    assert b"<f>" not in zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")
    # Up to 3.3.4, XlsxWriter copies text between <r> and </r> into the file as it is.
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    (needed,) = (one for one in project["project"]["dependencies"] if "xlsxwriter" in one)
    assert tuple(map(int, needed.partition(">=")[2].split("."))) >= (3, 3, 5)
