"""`artgrove predict`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from artgrove.cli import console
from artgrove.cli.files import check_output, counted, open_for, tell_reading
from artgrove.cli.models import load_model
from artgrove.cli.options import Data, ModelFile
from artgrove.tables.files.options import ReadOptions

Out = Annotated[
    Path | None,
    Option(metavar="FILE", help="A .csv, .tsv, .gz, .parquet or .xlsx file, not standard output."),
]


def predict(model_file: ModelFile, data: Data, *, out: Out = None, reading: ReadOptions) -> None:
    """Add a prediction to each row of a table.

    Writes the table's own columns, then `prediction`, and `confidence` or `low` and `high`.
    """
    from artgrove.cli.bars import progress_bars
    from artgrove.cli.tasks import task_of_model
    from artgrove.tables.files.writer import table_writer

    if out is not None:
        check_output(out, data, model_file)
    model = load_model(model_file)
    task = task_of_model(model)
    with progress_bars(), table_writer(out) as write:
        table = open_for(model, data, reading)
        for part in counted(table, "Predicting rows"):
            write(part, task.answers(model, part.X))
    tell_reading(table)
    if out is not None:
        console.note(f"Wrote {out}.")
