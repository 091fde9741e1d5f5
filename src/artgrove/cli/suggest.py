"""`artgrove suggest`"""

from typing import Annotated

from typer import Option

from artgrove.cli import console
from artgrove.cli.files import counted, open_for, tell_reading
from artgrove.cli.models import load_model
from artgrove.cli.options import Data, Json, ModelFile, Out
from artgrove.cli.outputs import check_output
from artgrove.io.options import ReadOptions
from artgrove.io.text import plural

RowCount = Annotated[int, Option(min=1, metavar="N", help="How many rows to choose.")]


def suggest(
    model_file: ModelFile,
    data: Data,
    *,
    count: RowCount,
    out: Out = None,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Choose the rows that are most worth labelling next.

    Writes them with the table's own columns, the most useful first. Label them, then run `update`.
    """
    from contextlib import nullcontext

    import numpy as np

    from artgrove.io.writer import table_writer

    check_output(out, data, model_file)
    model = load_model(model_file)
    if not hasattr(model, "suggest"):
        raise ValueError(f"suggest needs a grove, but {model_file} holds a {type(model).__name__}.")
    with nullcontext() if as_json and out is None else table_writer(out) as write:
        table = open_for(model, data, reading)
        # Only the candidates so far are kept. They end as those of the whole table.
        kept, numbers, done = table.first.take(np.arange(0)), np.arange(0), 0
        for part in counted(table, "Scoring rows"):
            numbers, done = np.r_[numbers, done + 1 + np.arange(len(part.X))], done + len(part.X)
            kept = kept.joined(part)
            places = np.sort(model._candidates(model._read(kept.X), count)[0])
            kept, numbers = kept.take(places), numbers[places]
        if count > done:
            raise ValueError(f"--count is {count:,}, but {table.name} has {plural(done, 'row')}.")
        chosen = model.suggest(kept.X, count)
        if write:
            write(kept.take(chosen), {})
    tell_reading(table)
    if out is not None:
        console.note(f"Wrote {plural(count, 'row')} to {out}.")
    values = {"rows": numbers[chosen].tolist(), "out": out and str(out), "table": table.account()}
    console.result(values, (), as_json)
