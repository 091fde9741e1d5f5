"""`artgrove update`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from artgrove.cli import console
from artgrove.cli.files import check_model_output, counted, open_for, target_of, tell_reading
from artgrove.cli.models import load_model, save_model, sole_writer, with_options
from artgrove.cli.options import Data, Drift, Json, ModelFile, Target
from artgrove.tables.files.options import ReadOptions


def update(
    model_file: ModelFile,
    data: Data,
    *,
    target: Target = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Save here, and leave MODEL as it is.")
    ] = None,
    drift: Drift = False,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Teach a saved model more rows, new classes included.

    The model file changes only once every row has been learned.
    """
    from artgrove.cli.bars import progress_bars
    from artgrove.cli.checkpoints import Checkpoints
    from artgrove.cli.tasks import task_of_model

    model_file.stat()  # fails before a lock is made for a model that is not there
    out = out or model_file
    check_model_output(out, data)
    with progress_bars(), sole_writer(out):
        model = with_options(load_model(model_file), drift=drift)
        task, before = task_of_model(model), _classes(model)
        table = open_for(model, data, reading, target_of(model, target))
        settings = (model.get_params(), reading, table.target)
        with Checkpoints(out, [model_file, data], settings) as checkpoints:
            model, done = checkpoints.resume(model)
            for count, part in enumerate(counted(table, "Learning rows"), 1):
                y = task.targets(table, part, model)
                if count > done:
                    checkpoints.reached(model.partial_fit(part.X, y), count)
            save_model(model, table.origin, out)
    tell_reading(table)

    new = sorted(_classes(model) - before)
    lines = [f"New classes: {', '.join(map(repr, new))}"] if new else []
    lines.append(f"Saved {out}, which has learned {table.rows:,} more rows.")
    values = {"rows": table.rows, "new_classes": new, "out": str(out), "table": table.account()}
    console.result(values, lines, as_json)


def _classes(model: object) -> set[str | int]:
    return set(model.classes_.tolist()) if hasattr(model, "classes_") else set()
