"""Seeded fuzz of the reader: what was written comes back, and damage ends in a clear error."""

import csv
import io
import random
import re

import numpy as np
import polars as pl
import pytest
from commands import attempt, run
from test_file_forms import CLEAN, SAME
from test_store import repack, spoil_manifest, unpack
from test_text_formats import ARFF

from artgrove.encoding.schema import Schema
from artgrove.io import delimited
from artgrove.io.options import ReadOptions
from artgrove.io.reader import Known, TableFile
from artgrove.io.writer import table_writer

PIECES = [
    *'",;\t| \n\r\0.-=é',
    "",
    "NA",
    "Total",
    "1,5",
    "1.234",
    "1e999",
    "007",
    "01/02/03",
    "kind",
]
PIECES += ["9" * 30, "$", "%", "^a$", "*", "\ufeff", '""', "\n\n", "2024-13-01", "12:30", "TRUE"]
# Not some library's message, or a polars error passed on.
OWN_SENTENCE = r"(?!The file cannot be read)[A-Z-].*\."
OPTIONS = [{}] * 8 + [
    {"no_header": True},
    {"header_row": 2},
    {"units_rows": 2},
    {"footer_rows": 3},
    {"separator": "space"},
    {"decimal": "comma"},
    {"dates": "month-first"},
    {"categorical": ["price,built"]},
    {"numeric": ["code"]},
    {"missing": ["1", "None"]},
    {"lookalikes": "merge"},
]


def damaged(rng):
    lines = rng.choice(list(SAME.values())).splitlines(keepends=True)
    text = "".join(lines[: rng.choice([1, 2, 3, 8, 30, 200])])
    for _ in range(rng.choice([0, 1, 1, 2, 6])):
        place = rng.randrange(min(len(text), rng.choice([60, 10**6])) + 1)
        text = text[:place] + rng.choice(PIECES) + text[place + rng.choice([0, 0, 1, 9]) :]
    return text


def read_damaged(seed, folder, known):
    """Whether the file was read. Anything but a result or a clear error fails."""
    rng, path = random.Random(seed), folder / "table.csv"
    path.write_bytes(damaged(rng).encode())
    options = ReadOptions(**rng.choice(OPTIONS))
    target, model = rng.choice([("kind", None), ("kind", known), (None, known), ("price", None)])
    try:
        table = TableFile(path, options, target, model)
        with table_writer(folder / "out.csv") as write:
            for part in table:
                if target:
                    y = table.numbers(part) if table.numeric_target else table.labels(part)
                    assert len(y) == len(part.X)
                matrix = model.schema.read(part.X) if model else Schema.learn(part.X)[1]
                assert not np.isinf(matrix).any()
                write(part, {"prediction": np.zeros(len(matrix))})
    except ValueError as error:
        assert re.fullmatch(f"{re.escape(str(path))}: {OWN_SENTENCE}", str(error), re.DOTALL), seed
        return False
    assert len(pl.read_csv(folder / "out.csv", infer_schema=False)) == table.account()["rows"]
    return True


def test_damaged_arff_gives_rows_or_a_clear_error(tmp_path):
    path, read = tmp_path / "table", 0
    for seed in range(60):
        rng = random.Random(seed)
        place = rng.randrange(ARFF.index("@attribute"), len(ARFF))
        text = (
            ARFF[:place] + rng.choice([*PIECES, *"{}'?\\"]) + ARFF[place + rng.choice([0, 1, 9]) :]
        )
        path.write_bytes(text.encode())
        try:
            read += bool(list(TableFile(path, ReadOptions(), "kind")))
        except ValueError as error:
            assert re.fullmatch(f".*?table: {OWN_SENTENCE}", str(error), re.DOTALL), seed
    assert 5 < read < 55


def clean_model(folder):
    CLEAN.write_parquet(folder / "clean")
    table = TableFile(folder / "clean", ReadOptions(), "kind")
    return Known(Schema.learn(table.first.X)[0], table.origin)


def test_a_damaged_file_gives_rows_or_a_clear_error(tmp_path):
    known = clean_model(tmp_path)
    read = sum(read_damaged(seed, tmp_path, known) for seed in range(200))
    assert 30 < read < 170


@pytest.mark.parametrize("seed", range(30))
def test_cells_come_back_as_written_wherever_the_batches_end(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(delimited, "BLOCK", rng.choice([40, 200, 10**6]))
    odd = rng.sample(['"', ",", ";", "\t", "\n", " ", "é", '""', ', "', "\n\n"], 3)

    def cell():
        return rng.choice(["", "a", "b", f"a{rng.choice(odd)}b", f"c{rng.choice(odd)}"])

    rows = [[cell(), f"k{rng.randrange(3)}", cell()] for _ in range(160)]
    text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=rng.choice(",;\t"), quoting=quoting)
    writer.writerows([["left", "kind", "right"], *rows])
    (tmp_path / "table").write_bytes(text.getvalue().encode())
    parts = list(TableFile(tmp_path / "table", ReadOptions(), "kind"))
    assert [list(row) for part in parts for row in part.cells.fill_null("").rows()] == rows
    lines = np.cumsum([2] + [1 + "".join(row).count("\n") for row in rows[:-1]])
    assert [row for part in parts for row in part.rows] == lines.tolist()


def test_forged_parameters_and_file_conventions_give_answers_or_one_line(tmp_path):
    data, model = tmp_path / "data.csv", tmp_path / "model"
    data.write_bytes(SAME["currency after"].encode())
    run("train", data, "--target", "kind", "--model", "artmap", "--missing", "-", "--out", model)
    original, generator, statuses = model.read_bytes(), np.random.default_rng(0), []
    for trial in range(45):
        model.write_bytes(original)
        manifest, arrays = unpack(model)
        entry = manifest["predictor"]
        parts = (entry["parameters"], entry["state"]["origin"], entry["state"]["schema"])
        spoil_manifest(parts[trial % 3], generator)
        repack(model, manifest, arrays)
        statuses.append(attempt("evaluate", model, data).status)
    assert set(statuses) == {0, 1}
