"""What Parquet, workbooks, ARFF, archives and R's files hold is read for what it means."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
from datetime import date, datetime, time, timedelta
from itertools import product

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from commands import refusal, run
from polars.testing import assert_frame_equal
from test_file_forms import CLEAN, CSV, TEXT, column, read

import artgrove
from artgrove.encoding.schema import Schema
from artgrove.io import delimited, sources
from artgrove.io.options import ReadOptions
from artgrove.io.reader import Known, TableFile

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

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
        X = X.cast({"year": float})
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


SALES = pl.DataFrame(
    {
        "shop": [f"s{n % 4}" for n in range(20)],
        "sold": generator.integers(1, 99, 20),
        "profit": generator.normal(0, 50, 20).round(2),
        "price": generator.uniform(1, 9, 20).round(2),
        "age": generator.integers(20, 70, 20),
        "kind": generator.uniform(10, 90, 20).round(1),
    }
)
SUMS, MEANS = SALES[:, 1:].sum().row(0), SALES[:, 1:].mean().row(0)
TOTALS = {
    "the target alone": (SALES, [None, None, None, None, None, SUMS[4]]),
    "one sum among means": (SALES, [None, SUMS[0], *MEANS[1:]]),
    "means under a word": (SALES, ["All shops", *MEANS]),
    "gains and losses": (SALES[:, [0, 2, 5]], ["Total profit", SUMS[1], 1]),
    "few rows": (SALES[:6], [None, *SALES[:6, 1:].sum().row(0)]),
    "another language": (SALES, ["Totaal", None, None, None, None, 1]),
}


@pytest.mark.parametrize("case", TOTALS)
def test_a_last_row_of_totals_is_never_learned(case, path):
    table, cells = TOTALS[case]
    content = table.write_csv() + ",".join("" if one is None else str(one) for one in cells) + "\n"
    with pytest.raises(ValueError, match=r"looks like a row of totals.*--footer-rows 1"):
        read(path, content)
    assert len(read(path, footer_rows=1)) == len(read(path, footer_rows=0)) - 1 == len(table)


def test_totals_are_found_above_a_note_and_after_a_small_last_batch(path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 1)
    table = pl.concat([SALES] * 6)
    content = table.write_csv() + "," + table[:, 1:].sum().write_csv(include_header=False)
    with pytest.raises(ValueError, match=r"Row 122 looks like a row of totals.*--footer-rows 2"):
        read(path, content + "Source: us\n", footer_rows=1)


def test_a_last_row_that_only_has_such_a_word_is_data(path):
    assert len(read(path, SALES.write_csv() + "Total Recall,3,4,5,60,70\n")) == 21


def test_nobody_is_born_in_the_future(path):
    soon = date.today().year + 2
    cells = ["1/13/55", "1/2/99", "1/2/05", f"2-Jan-{soon % 100} 10:00"]
    for name in ("born", "Date of birth", "patientDOB"):
        years = [cell.year for cell in column(path, cells, name=name)]
        assert years == [1955, 1999, 2005, soon - 100]
    assert [cell.year for cell in column(path, cells[1:], dates="day-first")] == [1999, 2005, soon]


def test_a_year_that_could_be_in_either_century_takes_a_flag_that_the_model_keeps(tmp_path):
    data, model = tmp_path / "data.csv", tmp_path / "model"
    data.write_text("since,kind\n1/13/65,old\n1/13/05,young\n")
    command = ["train", data, "--target", "kind", "--model", "artmap", "--out", model]
    assert "'1/13/65' may be in 1965 or in 2065" in refusal(*command)
    run(*command, "--last-year", 2020)
    data.write_text("since\n1/13/25\n")
    assert run("predict", model, data).table()["prediction"].to_list() == ["old"]
    assert column(data, ["1/13/65"], last_year=2080)[0].year == 2065


ARFF = r"""% Flats, for sale
%
@RELATION 'flats: all'

@attribute 'floor area' REAL
@attribute "it's" {'Le Mans', 'a,b', 'O\'Neil', NA, '?'} % a comment
@ATTRIBUTE	zone{3,1,2}
@attribute built date "dd/MM/yyyy HH:mm"
@attribute seen date
@attribute note string
@attribute kind {1, 0}
@data
1.234,'Le Mans',1,"01/02/2003 04:05",2020-01-02T03:04:05,'50% {of} it\n',0
% a comment

 ? , 'O\'Neil' , ? , ? , ? , ? , 1 % another
7	'?'	2	?	?	x	?
{0 2.5, 1 'a,b', 3 '13/02/2003 00:00', 4 ?, 6 0}
{1 NA, 2 2}
{}
"""


@pytest.mark.parametrize("cells", [7, 10**6])
def test_arff_is_read_by_its_declarations(cells, path, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CELLS", cells)
    table = read(path, ARFF.replace("\n", "\r\n"))
    assert table.columns == ["floor area", "it's", "zone", "built", "seen", "note", "kind"]
    moments = datetime(2003, 2, 1, 4, 5), datetime(2020, 1, 2, 3, 4, 5)
    assert table.rows() == [
        (1.234, "Le Mans", "1", *moments, "50% {of} it", "0"),
        (None, "O'Neil", None, None, None, None, "1"),
        (2.5, "a,b", "3", datetime(2003, 2, 13), None, None, "0"),
        (0, "NA", "2", None, None, None, "1"),
        (0, "Le Mans", "3", None, None, None, "1"),
    ]
    assert not TableFile(path, ReadOptions(), "kind").numeric_target
    assert pl.concat(part.cells for part in TableFile(path, ReadOptions()))["it's"][2] == "?"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("'Le Mans',1", "Le Mans,1", "Row 13 has 8 values, but the file declares 7"),
        ("'Le Mans',1", "Paris,1", "row 13: 'Paris' is not one of the declared values"),
        ("01/02/2003", "2003-02-01", "'built', row 13: .* not a date of the declared form"),
        ("1.234", "big", "'floor area', row 13: 'big' is not a number"),
        ("{1 NA, 2 2}", "{1 NA, 7 2}", "Row 19 is not pairs of a column from 0 to 6"),
        ("{1 NA, 2 2}", "{1 NA}, {0.5}", "Row 19 .* a weight"),
        ("note string", "note relational", "'note' has the ARFF type 'relational'"),
        ("@data", "@date", "Row 12 is neither"),
    ],
)
def test_a_fault_in_arff_is_named(old, new, message, path):
    with pytest.raises(ValueError, match=message):
        read(path, ARFF.replace(old, new))


PACKED = {
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "Zstandard": zstd.compress,
    "zip": lambda data: zipped({"flats.txt": data}),
    "zip from a Mac": lambda data: zipped(
        {"d/": "", "d/flats.csv": data, "__MACOSX/d/._flats.csv": "\0", "d/.DS_Store": "\0"}
    ),
    "zip with notes": lambda data: zipped({"README": "Flats", "flats.csv.gz": gzip.compress(data)}),
}


@pytest.mark.parametrize("form", PACKED)
def test_a_packed_table_is_read(form, path):
    content = PACKED[form](CSV.encode())
    assert_frame_equal(read(path, content), CLEAN)
    CLEAN.write_parquet(path)
    assert_frame_equal(read(path, PACKED[form](path.read_bytes())), CLEAN)
    middle = len(content) // 2
    with pytest.raises(ValueError, match=r"table: .*damaged"):
        read(path, content[:middle])


def test_a_zip_of_several_tables_names_them(path):
    with pytest.raises(ValueError, match=r"holds train.csv, test.csv. Unpack it"):
        read(path, zipped({"train.csv": CSV, "test.csv": CSV}))


@pytest.mark.parametrize(("separator", "quote"), [*product(" \t,", '"'), (" ", ""), ("\t", "")])
def test_the_row_names_of_r_are_set_aside(separator, quote, path):
    towns = ["Le Mans", '5" nail', 'a "b" c"'] if quote else ["Paris", "Lyon", "Nice"]
    rows = [(n * n / 4, towns[n % 3], "ab"[n % 2]) for n in range(1, 130)]
    lines = [["x", "town", "kind"], *([str(2 * at), *row] for at, row in enumerate(rows))]

    def spelt(cell):
        return quote + cell.replace('"', r"\"") + quote if isinstance(cell, str) else str(cell)

    content = "".join(separator.join(map(spelt, line)) + "\n" for line in lines)
    assert read(path, content).rows() == TableFile(path, ReadOptions()).first.X.rows() == rows


def test_other_files_do_not_pass_for_those_of_r(path):
    with pytest.raises(ValueError, match="Row 2 has 3 cells"):
        read(path, "x,kind\n1,5,a\n2,25,b\n")
    cells = ["C:\\", 'z\\",y', 'a\\",\nb']
    assert column(path, cells) == cells


@pytest.mark.parametrize(("row", "block"), [(0, 10**6), (98, 10**6), (102, 1), (108, 10**6)])
@pytest.mark.parametrize("cells", [['"red, 12 in', "x"], ['"red, 12 in', 'blue, 5"'], ['"', '"']])
def test_a_lone_quote_between_tabs_is_text(cells, row, block, path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", block)
    table = TEXT.select("price", TEXT["town"].clone().scatter([row, row + 1], cells), "kind")[:110]
    path.write_bytes(table.write_csv(separator="\t", quote_style="never").encode())
    assert pl.concat(part.cells for part in TableFile(path, ReadOptions(), "kind")).equals(table)
