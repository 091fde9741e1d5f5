"""A file as people save it gives the clean rows, or a message with the flag that settles it."""

import gzip
import unicodedata
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from commands import refusal, run
from polars.testing import assert_frame_equal

from artgrove.io import delimited, sources
from artgrove.io.options import ReadOptions
from artgrove.io.reader import TableFile

ROWS = 150
generator = np.random.default_rng(0)
CLEAN = pl.DataFrame(
    {
        "price": generator.uniform(500, 3000, ROWS).round(2),
        "town": generator.choice(["Orléans", "Le Mans", "NA", "None"], ROWS),
        "rooms": generator.integers(1, 9, ROWS).astype(float),
        "lift": generator.random(ROWS) < 0.5,
        "built": [
            datetime(2001, 1, 1) + timedelta(int(d)) for d in generator.integers(0, 999, ROWS)
        ],
        "code": generator.choice(["007", "07", "7"], ROWS),
        "kind": generator.choice(["café", "01", "1"], ROWS),
    }
).with_columns(pl.col("rooms").replace(8, None))
TEXT = CLEAN.with_columns(pl.col("built").dt.date(), pl.col("rooms").cast(int)).cast(pl.String)
CSV = TEXT.write_csv()
HEADER, *LINES = CSV.splitlines(keepends=True)
BODY = "".join(LINES)


def respelt(separator=",", **columns):
    """The file with each named column's cells passed through a function."""
    changed = {
        name: pl.Series([None if cell is None else spell(cell) for cell in CLEAN[name]])
        for name, spell in columns.items()
    }
    return TEXT.with_columns(**changed).write_csv(separator=separator)


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def aligned(align):
    rows = [TEXT.columns, *TEXT.fill_null("").rows()]
    return "".join("  ".join(align(cell, 10) for cell in row) + "\n" for row in rows)


SAME = {
    "clean": CSV,
    "semicolons": TEXT.write_csv(separator=";"),
    "decimal commas": respelt(";", price=lambda cell: str(cell).replace(".", ",")),
    "quoted decimal commas": respelt(price=lambda cell: str(cell).replace(".", ",")),
    "tabs": TEXT.write_csv(separator="\t"),
    "bars": TEXT.write_csv(separator="|"),
    "aligned left": aligned(str.ljust),
    "aligned right": aligned(str.rjust),
    "aligned under a title": "Flats for sale\n\n" + aligned(str.ljust),
    "single spaces": TEXT.write_csv(separator=" ", null_value='""'),
    "title": "Flats, all of them\n\n" + CSV,
    "title with separators": "Flats,,,,,,\n,,,,,,\n" + CSV,
    "export details": "Made:,2024-01-01\nTarget:,kind\n" + CSV,
    "separator line": "sep=;\n" + TEXT.write_csv(separator=";"),
    "byte-order mark": "\ufeff" + CSV,
    "byte-order mark and quotes": "\ufeff" + TEXT.write_csv(quote_style="always"),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "mixed line ends": CSV.replace("\n", "\r\n", 120),
    "no last line end": CSV.rstrip(),
    "empty rows": HEADER + "\n" + "  \n,,,,,,\n".join(LINES) + "\n\n,,,,,,\n",
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + BODY.replace("\n", ",,\n"),
    "trailing separator in the header": CSV.replace("\n", ",\n", 1),
    "spaces around values": CSV.replace(",", " , "),
    "spaces around quotes": TEXT.write_csv(quote_style="always").replace(",", " , "),
    "space before quotes": TEXT.write_csv(quote_style="always").replace(",", ", "),
    "no-break spaces": CSV.replace("Le Mans", "Le\xa0Mans", 3),
    "decomposed accents": unicodedata.normalize("NFD", CSV),
    "accents in both forms": CSV.replace("é", "e\u0301", 20),
    "thousands commas": respelt(price="{:,}".format),
    "thousands points": respelt(";", price=european),
    "thousands spaces": respelt(";", price=lambda cell: european(cell).replace(".", "\u202f")),
    "thousands apostrophes": respelt(price=lambda cell: f"{cell:,}".replace(",", "'")),
    "exponents": respelt(price="{:.6e}".format),
    "currency": respelt(price="${:,}".format),
    "currency after": respelt(";", price=lambda cell: f"{european(cell)} €"),
    "units": respelt(rooms="{:g} m²".format),
    "whole numbers with a point": respelt(rooms=str),
    "TRUE and FALSE": respelt(lift=lambda cell: str(cell).upper()),
    "two-row header": ",where,size,,,,\n" + CSV,
    "merged header": "price,place,,lift,built,code,kind\n,town,rooms,,,,\n" + BODY,
    "row numbers": TEXT.with_row_index("n", 1).write_csv(),
    "pandas index": TEXT.with_row_index("x").write_csv().removeprefix("x"),
    "ID column": TEXT.with_columns(flat_id=generator.permutation(9999)[:ROWS]).write_csv(),
    "text IDs": TEXT.with_columns(ref=pl.Series([f"F-{n}" for n in range(ROWS)])).write_csv(),
    "rows without a target": CSV + "1.5,x,1,true,2001-01-01,7,\n" * 2,
    "totals without a target": CSV + "Total,,,,,,\n",
    "units without a target": HEADER + "EUR,,count,,,,\n" + BODY,
}
SAME |= {
    f"missing as {word}": TEXT.write_csv(null_value=word) for word in ("?", "NA", "n/a", "NaN")
}
SAME |= {
    f"dates as {form}": respelt(built=lambda cell, form=form: cell.strftime(form))
    for form in (
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"),
        *("%m/%d/%y", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.000Z", "%Y-%m-%dT02:00+02:00"),
        "%m/%d/%Y %I:%M %p",
    )
}
TOTAL = f"{CLEAN['price'].sum():.2f},,{CLEAN['rooms'].sum()},,,,all\n"
# The content, what the message says, and the options that settle it.
SETTLED = {
    "units row": (HEADER + "EUR,-,count,-,day,-,-\n" + BODY, "--units-rows 1", {"units_rows": 1}),
    "totals row": (CSV + TOTAL, "totals.*--footer-rows 1", {"footer_rows": 1}),
    "word Total": (CSV + ",Total,,,,,1\n", "Row 152 .*--footer-rows 1", {"footer_rows": 1}),
    "note below": (CSV + "\nSource: us\n", "Row 153 has 1 cell.*--footer", {"footer_rows": 1}),
    "label case": (CSV.replace("café", "Café", 1), "'Café'.*--lookalikes", {"lookalikes": "merge"}),
    "level case": (CSV.replace("None", "NONE", 1), "'town'.*--lookalikes", {"lookalikes": "merge"}),
    "cp1252": (CSV.encode("cp1252"), "not UTF-8.*--encoding", {"encoding": "cp1252"}),
    "UTF-16": (CSV.encode("utf-16"), "not UTF-8.*--encoding", {"encoding": "utf-16"}),
    "own marker": (TEXT.write_csv(null_value="-"), "'rooms'.*--missing", {"missing": ["-"]}),
}


def read(path, content=None, target="kind", **options):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = TableFile(path, ReadOptions(**options), target)
    parts = [part.X.with_columns(kind=pl.Series(table.labels(part).tolist())) for part in table]
    return pl.concat(parts, how="vertical_relaxed").cast({pl.Categorical: pl.String})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "flats [1].csv"


@pytest.mark.parametrize("form", SAME)
def test_a_form_gives_the_clean_rows(form, path):
    assert_frame_equal(read(path, SAME[form]), CLEAN, check_exact=True)


@pytest.mark.parametrize("form", list(SAME)[:30])
def test_a_form_gives_the_clean_rows_in_small_batches_too(form, path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 900)
    assert_frame_equal(read(path, SAME[form]), CLEAN, check_exact=True)


@pytest.mark.parametrize("form", SETTLED)
def test_a_doubtful_form_names_the_flag_that_settles_it(form, path):
    content, message, options = SETTLED[form]
    with pytest.raises(ValueError, match=f"flats .*{message}"):
        read(path, content)
    assert_frame_equal(read(path, **options), CLEAN, check_exact=True)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_with_no_byte_order_mark_names_the_flag_too(encoding, path):
    with pytest.raises(ValueError, match=r"not UTF-8.*--encoding"):
        read(path, "size,kind\n10,a\n25,b\n".encode(encoding))
    assert read(path, encoding=encoding).rows() == [(10, "a"), (25, "b")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_byte_order_mark_is_no_part_of_a_name_in_a_named_encoding(encoding, path):
    content = SAME["byte-order mark and quotes"].encode(encoding)
    assert_frame_equal(read(path, content, encoding=encoding), CLEAN)


@pytest.mark.parametrize("above", [3, 98, 102])
@pytest.mark.parametrize("block", [1, 10**6])
@pytest.mark.parametrize("mark", ",¦")
@pytest.mark.parametrize(
    ("written", "cell"),
    [
        ('5" nail', '5" nail'),
        ('a "b" c', 'a "b" c'),
        ('"big" nail', "big nail"),
        (' "a,¦ ""b"""', 'a,¦ "b"'),
        (' "a\n\n""b"",\nc"', 'a\n\n"b",\nc'),
        ('""', None),
    ],
)
def test_quotes_read_alike_in_any_row(written, cell, mark, block, above, path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", block)
    lines = [f"kind{mark}x\n", f"a{mark}y\n" * above, f"a{mark}{written}\n", f"b{mark}z"]
    path.write_bytes("".join(lines).encode())
    parts = list(TableFile(path, ReadOptions(separator=mark), "kind"))
    assert pl.concat(part.cells for part in parts).rows()[above:] == [("a", cell), ("b", "z")]
    assert parts[-1].rows[-1] == above + 3 + written.count("\n")


def test_other_formats_are_known_by_their_content(path, monkeypatch):
    assert_frame_equal(read(path, gzip.compress(CSV.encode())), CLEAN)
    monkeypatch.setattr(sources, "BATCH_CELLS", 400)
    CLEAN.write_parquet(path)
    assert_frame_equal(read(path), CLEAN)
    for place in range(2):
        (folder := path.parent / "parts").mkdir(exist_ok=True)
        CLEAN.slice(75 * place, 75).write_parquet(folder / f"{place}.parquet")
    assert_frame_equal(read(folder), CLEAN)


def test_a_workbook_keeps_every_digit_and_finds_its_table(path):
    exact = CLEAN.with_columns(pl.col("price") / 7e9)
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("empty")
        book.add_worksheet("notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("flats")
        sheet.write(0, 0, "A title")
        for row, cells in enumerate([exact.columns, *exact.rows()], 2):
            sheet.write_row(row, 1, cells)
        book.add_worksheet("more").write_column(0, 0, ["kind", "a"])
    assert_frame_equal(read(path), exact, rel_tol=1e-14, abs_tol=0)
    with pytest.raises(ValueError, match="no column to learn from"):
        read(path, sheet="more")
    with pytest.raises(ValueError, match="--sheet is one of empty, notes, flats, more"):
        read(path, sheet="flat")


def test_a_file_without_a_header_needs_a_flag(path):
    for content, target in ((BODY, "kind"), ("5.1,3.5,a\n4.9,3.0,a\n6.2,2.9,b\n", "a")):
        with pytest.raises(ValueError, match="--no-header"):
            read(path, content, target)
    assert read(path, BODY, "column_7", no_header=True).rows() == CLEAN.rows()


def test_years_can_name_columns(path):
    assert read(path, "2019,2020,kind\n1,2,a\n5,6,b\n").columns == ["2019", "2020", "kind"]


def test_addresses_do_not_pass_for_thousands(path):
    content = "ip,x,kind\n192.168.100.101,1.234,a\n10.0.0.1,2.500,b\n10.0.0.2,2.500,b\n"
    assert read(path, content).row(0) == ("192.168.100.101", 1.234, "a")


def test_numbers_may_turn_fractional_late_and_a_column_may_start_empty(path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 8000)
    body = "".join(f"{row % 7};;a\n" for row in range(5000))
    found = read(path, f"x;late;kind\n{body}2,5;0,25;b\n")
    assert found.rows()[-2:] == [(1, None, "a"), (2.5, 0.25, "b")]


@pytest.mark.parametrize("word", ["oops", "about 3", "#DIV/0!", "12 kg", "inf", "1,5"])
@pytest.mark.parametrize("row", [2, 60, 140])
def test_one_stray_cell_is_named(word, row, path):
    cells = TEXT.with_columns(TEXT["price"].clone().scatter(row - 2, word))
    with pytest.raises(ValueError, match=f"Column 'price', row {row}: '{word}'"):
        read(path, cells.write_csv())


def column(path, cells, separator=",", name="x", **options):
    """One column's values, beside another that makes the table worth reading."""
    table = pl.DataFrame({name: cells, "other": "o", "kind": "a"})
    return read(path, table.write_csv(separator=separator), **options).get_column(name).to_list()


def test_a_stray_word_is_named_in_a_tiny_or_coarse_column_too(path):
    for cells in (["1", "2", "x"], ["0", "1"] * 40 + ["x"], [*map(str, range(9)), *"x" * 30]):
        with pytest.raises(ValueError, match="'x' is not a number"):
            column(path, cells)
        assert column(path, cells, categorical=["x"]) == cells


def test_scales_and_codes_are_text(path):
    for cells in (["2", "3", "4", "5more"] * 9, ["A11", "A12"] * 9, ["1st", "2nd", "3rd"] * 9):
        assert column(path, cells) == cells
    assert column(path, ["08", "09", "10"], numeric=["x"]) == [8, 9, 10]


def test_mixed_units_are_refused(path):
    with pytest.raises(ValueError, match="'3 lb' is not a number in kg"):
        column(path, [f"{weight} kg" for weight in range(40)] + ["3 lb"])


def test_signs_and_missing_codes(path):
    assert column(path, ["−1.5", "(2.5)", "+3", "-999"], missing=["-999"]) == [-1.5, -2.5, 3, None]
    assert column(path, ["1.5-", "2.25", "1,000.5-"]) == [-1.5, 2.25, -1000.5]
    assert column(path, ["1", "-999.0"], missing=["-999"]) == [1, None]


@pytest.mark.parametrize(
    ("cells", "separator", "point", "comma"),
    [
        (["1,234", "950"], ",", 1234, 1.234),
        (["1,234", "950"], ";", 1234, 1.234),
        (["1.234", "2.500"], ";", 1.234, 1234),
        (["1.234", "950"], "\t", 1.234, 1234),
    ],
)
def test_a_mark_that_could_be_either_is_not_guessed(cells, separator, point, comma, path):
    with pytest.raises(ValueError, match=r"row 2: .*--decimal"):
        column(path, cells, separator)
    assert column(path, cells, separator, decimal="point")[0] == point
    assert column(path, cells, separator, decimal="comma")[0] == comma


def test_a_space_after_the_separator_does_not_settle_the_mark(path):
    with pytest.raises(ValueError, match=r"row 2: .*--decimal"):
        read(path, "kind; x\na; 1,234\nb; 950\n")


def test_another_column_settles_the_mark_and_the_order_of_dates(path):
    content = "a;b;c;d;kind\n1.234;0,5;01/02/2024;02/13/2024;x\n950;1;03/04/2024;02/14/2024;y\n"
    assert read(path, content).row(0)[:3] == (1234, 0.5, datetime(2024, 1, 2))


def test_dates_that_could_be_either_are_not_guessed(path):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(ValueError, match=r"row 2: '01/02/2024'.*--dates"):
        column(path, cells)
    assert column(path, cells, dates="day-first")[0].date() == date(2024, 2, 1)
    assert column(path, cells, dates="month-first")[0].date() == date(2024, 1, 2)
    with pytest.raises(ValueError, match="row 4: '2024-02-30' is not a date"):
        column(path, ["2024-02-28", "2024-02-29", "2024-02-30"])


def test_labels_that_differ_in_case_can_be_distinct(path):
    assert set(read(path, "x,kind\n1,hid\n5,hId\n")["kind"]) == {"hid", "hId"}
    assert set(read(path, "x,kind\n1,a\n5,A\n", lookalikes="keep")["kind"]) == {"a", "A"}


def test_markers_are_labels_only_among_text(path):
    assert read(path, "x,kind\n1,EU\n5,NA\n")["kind"].to_list() == ["EU", "NA"]
    assert read(path, "x,kind\n1,0\n5,NA\n3,1\n3,1.0\n")["kind"].to_list() == ["0", "1", "1"]


def test_years_and_measurements_are_no_ids_and_an_id_can_be_kept(path):
    assert column(path, [str(year) for year in range(1980, 2020)])[0] == 1980
    assert column(path, [str(n * n) for n in range(300)], name="grid")[2] == 4
    assert column(path, [str(n) for n in range(40)], name="id", keep=["id"])[2] == 2


@pytest.mark.parametrize("row", [3, 140])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,x,1\n", "has 3 cells"),
        ("1,x,y,1,true,2001-01-01,7,1\n", "has 8 cells"),
        ('1,x,1,true,2001-01-01,7,"1\n', "opens a quote"),
    ],
)
def test_a_broken_row_is_named(line, message, row, path):
    with pytest.raises(ValueError, match=f"Row {row} {message}"):
        read(path, HEADER + "".join([*LINES[: row - 2], line, *LINES[row - 2 :]]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (HEADER.encode(), "no rows below its header"),
        (gzip.compress(CSV.encode())[:-40], "cut or damaged"),
        (b"PAR1\x15\x00" + bytes(40), "cannot be read"),
        (b"PK\x03\x04" + bytes(40), "not a workbook"),
        (b"x,kind,kind\n1,a,b\n", "More than one column is named 'kind'"),
        (b"x,y\n1,a\n", "No column is named 'kind'.* x, y"),
        (b"c," * 100_002 + b"kind\n", "limit of 100,000"),
        (b"x,kind\n" + b"".join(b"1,c%d\n" % n for n in range(10_001)), "limit is 10,000"),
    ],
    ids=range(9),
)
def test_an_unusable_file_is_refused_by_name(content, message, path):
    with pytest.raises(ValueError, match=f"flats .*{message}"):
        read(path, content)


def test_the_commands_give_one_model_and_one_answer_for_every_form(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def answers(trained_on, asked):
        for name, content in {"train.csv": trained_on, "ask.csv": asked}.items():
            (tmp_path / name).write_bytes(content.encode())
        run("train", "train.csv", "--target", "kind", "--model", "artmap", "--out", "m")
        return run("predict", "m", "ask.csv").table().select("prediction", "confidence").rows()

    expected = answers(CSV, CSV)
    assert len(set(expected)) > 3
    for form in ("thousands points", "aligned right", "title", "pandas index", "currency"):
        assert answers(SAME[form], SAME[form]) == answers(SAME[form], CSV) == expected
    other = TEXT.select(pl.lit("x").alias("extra"), *TEXT.columns[-2::-1]).rename(str.upper)
    assert answers(CSV, other.write_csv()) == expected
    (tmp_path / "ask.csv").write_text(TEXT.drop("rooms").write_csv(), "utf-8")
    assert "ask.csv: The table lacks" in refusal("predict", "m", "ask.csv")
