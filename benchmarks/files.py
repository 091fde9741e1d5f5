"""The reader and the writer beside the model's own work, on a tiny, a wide and a long table."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import seconds, show

from artgrove.cli.answers import answers_of
from artgrove.cli.models import choose_model, new_model
from artgrove.cli.tasks import labelled, task_of_table
from artgrove.evaluation.sampling import joined
from artgrove.io.options import ReadOptions
from artgrove.io.reader import Known, TableFile
from artgrove.io.writer import table_writer

SHAPES = {"tiny": (150, 4), "wide": (1_000, 5_000), "long": (1_000_000, 20)}
FORMS = {
    "clean.csv": pl.DataFrame.write_csv,
    "european.csv": lambda table, path: table.write_csv(path, separator=";", decimal_comma=True),
    "quoted.csv": lambda table, path: table.write_csv(path, quote_style="always", null_value="NA"),
    "table.parquet": pl.DataFrame.write_parquet,
}


def made_table(rows: int, columns: int, seed: int = 0) -> pl.DataFrame:
    """Five classes, of which a fifth of the labels are wrong, and 1% of the cells missing."""
    centres = np.random.default_rng(0).normal(size=(5, columns))
    generator = np.random.default_rng(seed + 1)
    labels = generator.integers(5, size=rows)
    X = (centres[labels] + generator.normal(size=(rows, columns))).round(4)
    X[generator.random(X.shape) < 0.01] = np.nan
    labels = (labels + generator.integers(1, 5, rows) * (generator.random(rows) < 0.2)) % 5
    table = pl.DataFrame(X, orient="row").fill_nan(None)
    return table.with_columns(label=pl.Series(list("abcde")).gather(labels))


def measure(shape: str, folder: Path, name: str | None) -> list[dict]:
    table, results, work = made_table(*SHAPES[shape]), [], {}
    for form, write in FORMS.items():
        write(table, folder / form)
        results.append({"table": shape, "file": form} | costs(folder / form, name, work))
    return results


def costs(path: Path, name: str | None, work: dict) -> dict:
    """`work` keeps the model and its times from one form of a table to the next."""
    source = TableFile(path, ReadOptions(), "label")
    task = task_of_table(source)[0]
    if not work:
        model, rows = new_model(choose_model(name, task), task, 0), joined(labelled(source, task))
        answers_of(model.fit(rows.X[:150], rows.y[:150]), rows.X[:150], False, None)  # compiles
        work["fit"] = seconds(lambda: model.fit(*rows), 1)
        work["predict"] = seconds(lambda: answers_of(model, rows.X, False, None), 1)
        work["known"] = Known(model.state_.schema, source.origin)
    parts = list(TableFile(path, ReadOptions(), known=work["known"]))

    def write() -> None:
        with table_writer(path.with_stem("out")) as add:
            for part in parts:
                add(part, {"prediction": part.cells["label"], "confidence": part.X[:, 0]})

    read = seconds(lambda: joined(labelled(TableFile(path, ReadOptions(), "label"), task)), 2)
    return {"read": read, "write": seconds(write, 2)} | {k: work[k] for k in ("fit", "predict")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", default=list(SHAPES), choices=list(SHAPES))
    parser.add_argument("--model", help="as for `artgrove train`")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for shape in arguments.only:
            show("CPU seconds", measure(shape, Path(folder), arguments.model), digits=3)
