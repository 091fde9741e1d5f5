"""`artgrove update`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from artgrove.cli import console
from artgrove.cli.files import counted, open_for, target_of, tell_reading
from artgrove.cli.models import (
    check_model_input,
    load_model,
    save_model,
    sole_writer,
    with_options,
)
from artgrove.cli.options import Data, Drift, Json, ModelFile, Target
from artgrove.cli.outputs import check_model_output
from artgrove.io.options import ReadOptions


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
    from artgrove.cli.checkpoints import Checkpoints
    from artgrove.cli.tasks import labelled, task_of_model

    check_model_input(model_file)  # before a lock is made for a model that is not there
    in_place, out = out is None, out or model_file
    check_model_output(out, data)
    with sole_writer(out):
        model = with_options(load_model(model_file), drift=drift)
        task, before = task_of_model(model), _classes(model)
        table = open_for(model, data, reading, target_of(model, target))
        settings = (model.get_params(), reading, table.target)
        with Checkpoints(out, [model_file, data], settings) as checkpoints:
            model, done = checkpoints.resume(model)
            parts = counted(labelled(table, task, model), "Learning rows")
            for count, (X, y) in enumerate(parts, 1):
                if count == 1 and in_place and isinstance(y[0], str):
                    _check_coding(before, set(y.tolist()), table.name)
                if count > done:
                    checkpoints.reached(model.partial_fit(X, y), count)
            save_model(model, table.origin, out)
    tell_reading(table)

    new = sorted(_classes(model) - before)
    lines = [f"New classes: {', '.join(map(repr, new))}"] if new else []
    lines.append(f"Saved {out}, which has learned {table.rows:,} more rows.")
    values = {"rows": table.rows, "new_classes": new, "out": str(out), "table": table.account()}
    console.result(values, lines, as_json)


def _classes(model: object) -> set[str | int]:
    return set(model.classes_.tolist()) if hasattr(model, "classes_") else set()


def _check_coding(known: set[str | int], arriving: set[str | int], name: str) -> None:
    """Codes for words, or words for codes, are rarely new classes, and cannot be unlearned."""
    old, new = ({str(one).isdecimal() for one in labels} for labels in (known, arriving))
    if len(arriving) > 1 and old.isdisjoint(new):
        raise ValueError(
            f"{name} has labels such as {min(arriving)!r}, but the model's are like "
            f"{min(known)!r}. Spell them as the model does. If they are new classes, pass --out."
        )
