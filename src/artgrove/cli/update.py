"""`artgrove update`"""

from copy import deepcopy
from pathlib import Path
from typing import Annotated, Any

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
from artgrove.cli.outputs import check_update_output
from artgrove.cli.results import shift_lines
from artgrove.io.options import ReadOptions
from artgrove.io.text import listed

_SCORED_ROWS, _SCORED_CELLS = 100_000, 4_000_000


def update(
    model_file: ModelFile,
    data: Data,
    *,
    target: Target = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Save here, and leave MODEL as it is.")
    ] = None,
    drift: Drift = False,
    accept_shift: Annotated[
        bool, Option("--accept-shift", help="Learn the rows even if columns have shifted grossly.")
    ] = False,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Teach a saved model more rows, new classes included.

    Says how the model scored on them before. The model file changes only once all are learned.
    """
    from artgrove.cli.checkpoints import Checkpoints
    from artgrove.cli.tasks import labelled, task_of_model
    from artgrove.evaluation.sampling import RowSample
    from artgrove.evaluation.summary import history_of
    from artgrove.evaluation.wording import in_brief

    check_model_input(model_file)  # before a lock is made for a model that is not there
    in_place, out = out is None, out or model_file
    check_update_output(out, model_file, data)
    with sole_writer(out):
        model = with_options(load_model(model_file), drift=drift)
        task, before = task_of_model(model), _classes(model)
        earlier, sample = deepcopy(model), RowSample(_SCORED_ROWS, _SCORED_CELLS)
        table = open_for(model, data, reading, target_of(model, target))
        settings = (model.get_params(), reading, table.target)
        with Checkpoints(out, [model_file, data], settings) as checkpoints:
            model, done = checkpoints.resume(model)
            parts = counted(labelled(table, task, model), "Learning rows")
            for count, (X, y) in enumerate(map(sample.add, parts), 1):
                if count == 1 and in_place and isinstance(y[0], str):
                    _check_coding(before, set(y.tolist()), table.name)
                if count > done:
                    checkpoints.reached(model.partial_fit(X, y), count)
            values: dict[str, Any] = {
                "rows": table.rows,
                "new_classes": sorted(_classes(model) - before),
            }
            values |= _as_found(earlier, sample.rows)
            tell_reading(table)
            console.note(*shift_lines(values["shifted"]))
            if not (accept_shift or getattr(model, "drift", False)):
                _check_shifts(values["shifted"], table.name)
            score = {key: value for key, value in values["before"].items() if key != "classes"}
            entry = values | {"file": Path(table.name).name, "before": score}
            model.state_.history = history_of(earlier).with_update(entry)
            save_model(model, table.origin, out)

    lines = [f"Before learning them, on {score['rows']:,} of these rows: {in_brief(score)}."]
    if new := values["new_classes"]:
        lines.append(f"New classes: {', '.join(map(repr, new))}")
    lines.append(f"Saved {out}, which has learned {table.rows:,} more rows.")
    console.result(values | {"out": str(out), "table": table.account()}, lines, as_json)


def _as_found(model: Any, rows: Any) -> dict[str, Any]:
    """How rows look to a model that has not learned them. A new class may look like anything."""
    import numpy as np

    from artgrove.evaluation.scores import score_model
    from artgrove.evaluation.shifts import shifted_columns

    known = _classes(model)
    familiar = np.array([not known or label in known for label in rows.y.tolist()])
    shifted = shifted_columns(model, rows.where(familiar).X)
    return {"before": score_model(model, [rows]), "shifted": shifted}


def _check_shifts(shifted: list[dict[str, Any]], name: str) -> None:
    if gross := [f"{one['column']!r} ({one['cause']})" for one in shifted if one["gross"]]:
        raise ValueError(
            f"{name} is grossly unlike what the model has learned, in {listed(gross)}. An update "
            "cannot be undone, so nothing was changed. Correct the file, or pass --accept-shift."
        )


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
