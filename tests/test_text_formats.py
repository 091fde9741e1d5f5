"""Totals, short years, ARFF, archives, the files of R and lone quotes."""

import bz2
import gc
import gzip
import lzma
import sys
from datetime import date, datetime
from itertools import islice, product

import numpy as np
import polars as pl
import pytest
from commands import refusal, run
from polars.testing import assert_frame_equal
from test_file_formats import zipped
from test_file_forms import CLEAN, CSV, TEXT, column, read

from artgrove.io import delimited, sources
from artgrove.io.options import ReadOptions
from artgrove.io.reader import TableFile

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

generator = np.random.default_rng(0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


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


def test_a_long_file_is_read_without_holding_its_earlier_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 20_000)
    (tmp_path / "long.csv").write_text("size,kind\n" + "1.5,a\n2.5,b\n" * 50_000)
    parts = iter(TableFile(tmp_path / "long.csv", ReadOptions(), "kind"))

    def frames_after(count):
        assert len(list(map(bool, islice(parts, count)))) == count
        return sum(type(one) is pl.DataFrame for one in gc.get_objects())

    assert frames_after(5) + 5 > frames_after(20)
