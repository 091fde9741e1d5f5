"""What Parquet files and workbooks hold is read for what it means."""

import io
import re
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from commands import refusal
from polars.testing import assert_frame_equal
from test_file_forms import column, read

import artgrove
from artgrove.encoding.schema import Schema
from artgrove.io import sources
from artgrove.io.options import ReadOptions
from artgrove.io.reader import Known, TableFile

generator = np.random.default_rng(0)
NOISE = pd.DataFrame({"x": generator.random(40).round(3), "kind": ["a"] * 20 + ["b"] * 20})
GAPPED = np.sort(generator.choice(25, 40))
STYLES = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm", time: "h:mm", timedelta: "[h]:mm:ss"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def write_sheet(path, rows):
    """A tuple is a formula and its stored value."""
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        styles = {kind: book.add_format({"num_format": style}) for kind, style in STYLES.items()}
        for row, cells in enumerate(rows):
            for place, cell in enumerate(cells):
                if isinstance(cell, tuple):
                    sheet.write_formula(row, place, cell[0], None, cell[1])
                else:
                    sheet.write(row, place, cell, styles.get(type(cell)))
    return path


def sheet_of(path, **columns):
    rows = [[*cells, "a"] for cells in zip(*columns.values(), strict=True)]
    return write_sheet(path, [[*columns, "kind"], *rows])


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def with_sheet_xml(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    members[sheet], count = re.subn(old, new, members[sheet])
    assert count
    path.write_bytes(zipped(members))
    return path


INDEXES = {
    "unnamed": pd.Index(GAPPED),
    "named": pd.Index(GAPPED, name="position"),
    "dates": pd.to_datetime(GAPPED, unit="D"),
    "two levels": pd.MultiIndex.from_arrays([GAPPED // 9, GAPPED]),
    "two named levels": pd.MultiIndex.from_arrays([GAPPED // 9, GAPPED], names=["shop", None]),
}


@pytest.mark.parametrize("index", INDEXES)
def test_the_index_of_pandas_in_parquet_is_set_aside(index, path):
    NOISE.set_index(INDEXES[index]).to_parquet(path)
    assert read(path).columns == ["x", "kind"]
    if index == "named":
        assert read(path, keep=["position"])["position"].to_list() == GAPPED.tolist()


@pytest.mark.parametrize("index", ["unnamed", "dates", "two levels"])
def test_the_index_of_pandas_in_text_is_set_aside(index, path):
    NOISE.set_index(INDEXES[index]).to_csv(path)
    assert read(path).columns == ["x", "kind"]
    assert TableFile(path, ReadOptions()).first.X.columns == ["x", "kind"]
    if index != "two levels":
        pd.read_csv(path).to_csv(path)  # which names it "Unnamed: 0"
        assert read(path).columns == ["x", "kind"]


def test_a_categorical_of_numbers_from_pandas_stays_one(path):
    NOISE.assign(x=pd.Categorical([10, 20] * 20)).to_parquet(path)
    assert read(path)["x"][:2].to_list() == ["10", "20"]


@pytest.fixture
def hive(tmp_path):
    folder = tmp_path / "run=1"
    tones = ["dark red", "a/b", None, "007"] * 10
    table = NOISE.assign(tone=tones, year=[2023] * 30 + [2024] * 10)
    pq.write_to_dataset(pa.Table.from_pandas(table), folder, ["tone", "year"])
    for name in ("_temporary/0/tone=007/year=2023/part.parquet", ".trash/part.parquet"):
        (folder / name).parent.mkdir(parents=True)
        NOISE.to_parquet(folder / name)
    (folder / "tone=007/year=2023/._part.parquet").write_bytes(b"\0\5\x16\7")
    return folder, pl.from_pandas(table).cast({"year": float}).select("x", "tone", "year", "kind")


@pytest.mark.parametrize("cells", [20, 10**6])
def test_a_folder_has_the_columns_that_its_paths_name(hive, cells, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CELLS", cells)
    assert_frame_equal(read(hive[0], keep=["x"]), hive[1], check_row_order=False)


def test_a_folder_has_them_on_dask_too(hive, tmp_path, monkeypatch):
    from artgrove import partitions

    found = []

    def survey(self, paths, reader, model):
        found.append(
            pl.concat((X for one in paths for X, _ in reader(one)), how="vertical_relaxed")
        )
        raise ValueError("Surveyed.")

    monkeypatch.setattr(partitions.Partitions, "__init__", survey)
    assert "Surveyed" in refusal("train", hive[0], "--target", "kind", "--out", tmp_path / "m")
    with pytest.raises(ValueError, match="Surveyed"):
        files = hive[0].glob("tone=*/*/[!.]*.parquet")
        partitions.fit_partitions(artgrove.GroveClassifier(), list(files), "kind")
    for X in found:
        X = X.cast({"year": float, "tone": pl.String})
        assert_frame_equal(X, hive[1].drop("kind"), check_row_order=False)


def test_the_files_of_a_folder_may_differ_in_width_and_order(tmp_path):
    first = pl.DataFrame({"n": [1, 5], "x": [0.1, -999.9], "late": None, "kind": "a"})
    first.cast({"n": pl.Int8, "x": pl.Float32}).write_parquet(tmp_path / "0.parquet")
    second = pl.DataFrame({"kind": "b", "late": "z", "x": 0.3, "n": [2**40, -1]})
    second.write_parquet(tmp_path / "1.parquet")
    assert read(tmp_path, missing=["-999.9"]).rows()[:3] == [
        (1, 0.1, None, "a"),
        (5, None, None, "a"),
        (2**40, 0.3, "z", "b"),
    ]
    second.drop("x").write_parquet(tmp_path / "1.parquet")
    with pytest.raises(ValueError, match=r"Only one of .*0.parquet and .*1.parquet has x"):
        read(tmp_path)
    second.with_columns(n=date(2024, 1, 1)).write_parquet(tmp_path / "1.parquet")
    with pytest.raises(ValueError, match="'n' is Int8 in one file and Date in another"):
        read(tmp_path)


def test_a_period_is_the_date_on_which_it_starts(path):
    units = ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "W-SAT", "D", "h", "min", "ms"]
    moments = pd.to_datetime(["1961-07-05 03:04:05", None, "2024-02-29 00:00:00"])
    periods = pd.DataFrame({unit: moments.to_period(unit) for unit in units})
    periods.assign(kind="a").to_parquet(path)
    starts = pl.from_pandas(periods.apply(lambda cells: cells.dt.start_time))
    assert read(path).drop("kind").rows() == starts.rows()


def test_intervals_json_and_small_booleans_are_read(path):
    spans = pd.arrays.IntervalArray.from_tuples([(0, 1.5), None, (1.5, 3)], closed="left")
    table = pa.Table.from_pandas(pd.DataFrame({"span": spans, "kind": "a"}))
    table = table.append_column("doc", pa.array(['{"a": 1}', "[]", None], pa.json_()))
    pq.write_table(table.append_column("on", pa.array([1, 0, None], pa.bool8())), path)
    assert read(path).rows() == [
        ("[0.0, 1.5)", True, "a"),
        (None, False, "a"),
        ("[1.5, 3.0)", None, "a"),
    ]
    assert read(path, keep=["doc"])["doc"].to_list() == ['{"a": 1}', "[]", None]


def test_an_interval_of_sql_is_left_out_with_a_note(path):
    duckdb.sql("select interval 3 day as wait, 1.5 as x, 'a' as kind").write_parquet(str(path))
    assert read(path).rows() == [(1.5, "a")]
    assert "wait: polars cannot" in TableFile(path, ReadOptions()).account()["remarks"][0]


def hours_for_a_grove(path):
    X = TableFile(path, ReadOptions(), "kind", derive=True).first.X
    schema, matrix = Schema.learn(X, derive=True)
    return matrix[:, [one.name for one in schema.columns].index("at: hour")].tolist(), matrix[:, 0]


@pytest.mark.parametrize(
    ("form", "zone"),
    [
        *(("csv", zone) for zone in ("+05:30", "-08:00", "Europe/Paris", "America/Halifax")),
        *(("parquet", zone) for zone in ("+05:30", "+05:45")),
        ("xlsx", "+05:30"),
    ],
)
def test_times_with_offsets_keep_their_instant_and_their_local_hour(form, zone, path):
    moments = pd.date_range("2024-01-01 09:00", periods=30, freq="289h", tz=zone)
    table = pd.DataFrame({"at": moments, "kind": "a"})
    if form == "xlsx":  # as cells of the type that holds ISO 8601
        texts = (f't="d"><v>{moment.isoformat()}<'.encode() for moment in moments)
        with_sheet_xml(sheet_of(path, at=[0.5] * 30), rb"><v>0.5<", lambda _: b" " + next(texts))
    else:
        getattr(table, f"to_{form}")(path, index=False)
    hours, seconds = hours_for_a_grove(path)
    assert hours == moments.hour.tolist()
    assert seconds.tolist() == [moment.timestamp() for moment in moments]


def test_offsets_of_many_zones_are_in_utc_with_a_note(path):
    path.write_text("at,kind\n2024-01-01T09:00+09:00,a\n2024-01-01T09:00-05:00,a\n")
    assert hours_for_a_grove(path)[0] == [0, 14]
    account = TableFile(path, ReadOptions(), "kind", derive=True).account()
    assert "no one time zone" in account["remarks"][0]


@pytest.mark.parametrize("dtype", [pl.Float16, pl.Float32, pl.Decimal(9, 1), pl.String])
def test_a_missing_code_matches_in_every_type_and_in_the_target(dtype, path):
    cells = pl.Series(["1.50", "-999.90", "2.50"]).cast(dtype)
    pl.DataFrame({"x": cells, "kind": "a"}).write_parquet(path)
    assert read(path, missing=["-999.9"])["x"].to_list() == [1.5, None, 2.5]
    assert TableFile(path, ReadOptions(missing=["-999.9"]), "x").rows == 2


def test_a_missing_code_may_be_a_date_or_have_a_decimal_comma(path):
    assert column(path, ["1,5", "-999,9"], ";", missing=["-999,9"]) == [1.5, None]
    days = pl.Series([date(2024, 1, 2), date(9999, 12, 31)])
    pl.DataFrame({"x": days, "y": days.cast(pl.Datetime), "kind": "a"}).write_parquet(path)
    assert read(path, missing=["9999-12-31"]).row(1) == (None, None, "a")


def test_the_numbers_of_a_sheet_owe_nothing_to_its_text(path):
    sheet_of(path, x=[1.234, 2.125, 950], text=["0,5", "1,25", "3"], both=[1.234, "2,5", "n/a"])
    expected = [(1.234, 0.5, 1.234, "a"), (2.125, 1.25, 2.5, "a"), (950, 3, None, "a")]
    assert read(path).rows() == read(path, decimal="comma").rows() == expected
    assert read(sheet_of(path, x=[0.5, 2.25], text=["1,5", "2"])).row(0) == (0.5, 1.5, "a")


def test_a_fraction_in_a_sheet_does_not_pass_for_a_percentage(path):
    path.write_text("x,kind\n12%,a\n50%,a\n7%,a\n")
    table = TableFile(path, ReadOptions(), "kind")
    known = Known(Schema.learn(table.first.X)[0], table.origin)
    with pytest.raises(ValueError, match=r"'0.12' is not a number in %"):
        TableFile(sheet_of(path, x=[0.12]), ReadOptions(), known=known)


def test_durations_and_times_of_day_are_seconds(path):
    hour = timedelta(hours=1)
    sheet_of(
        path,
        wait=[3 * hour, 2000 * hour, -hour / 2],
        gaps=[3 * hour, "n/a", 30 * hour],
        clock=[time(0), time(3, 4, 5), time(23)],
        text=["0:00:01.5", "30:00:00", "-1:00:00"],
    )
    assert read(path).drop("kind").to_dict(as_series=False) == {
        "wait": [10_800, 7_200_000, -1800],
        "gaps": [10_800, None, 108_000],
        "clock": [0, 11_045, 82_800],
        "text": [1.5, 108_000, -3600],
    }
    with_sheet_xml(sheet_of(path, x=[time(6), time(12)]), rb"<v>0.5<", b"<v>1.5<")
    assert read(path)["x"].to_list() == [21_600, 129_600]
    assert read(write_sheet(path, [["x", "kind"], [1, 30 * hour]])).rows() == [(1, "30:00:00")]


@pytest.mark.parametrize("stored", [b"<v>0</v>", b"<v/>", b"<v></v>", b""])
def test_a_formula_with_no_stored_value_is_named(stored, path):
    write_sheet(path, [["kind", "x", "twice"], ["a", 1, ("=B2*2", 0)], ["b", 5, ("=B3*2", 0)]])
    with_sheet_xml(path, rb"(?<=</f>)<v>0</v>", stored)
    for target in ("kind", "twice"):
        with pytest.raises(ValueError, match=r"'twice', row 2: '=B2\*2' is a formula with no"):
            read(path, target=target)
    assert read(path, ignore=["twice"]).rows() == [(1, "a"), (5, "b")]


def test_stored_results_count_and_every_error_is_missing(path):
    cells = [("=1-1", 0), ("=1+1", 2), ("=1/0", "#DIV/0!"), ("=A1", "#REF!"), ('=""', "none")]
    with_sheet_xml(sheet_of(path, x=cells), b"#REF!", b"#SPILL!")
    assert read(with_sheet_xml(path, b"none", b""))["x"].to_list() == [0, 2, None, None, None]


def test_a_folder_named_like_the_home_folder_is_not_taken_for_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~").mkdir()
    pl.DataFrame({"size": [1.5, 2.5, 0.5]}).write_parquet(tmp_path / "~" / "rows.parquet")
    for path in ("~", "~/rows.parquet"):
        assert [len(part.X) for part in TableFile(Path(path), ReadOptions(), None)] == [3]
