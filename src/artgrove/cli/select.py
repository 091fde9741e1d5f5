"""`artgrove select`"""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import artgrove
from artgrove.cli import console
from artgrove.cli.files import counted, tell_reading
from artgrove.cli.models import MODELS, choose_model, new_model
from artgrove.cli.options import Data, Json, Scheduler, Seed
from artgrove.io.options import ReadOptions
from artgrove.io.text import amount, percent

if TYPE_CHECKING:
    from artgrove.evaluation.holdout import Rows


def select(
    data: Data,
    *,
    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")],
    evaluator: Annotated[
        Literal["resample", "holdout", "cv", "overlap"], Option(help="How to score a subset.")
    ] = "resample",
    max_features: Annotated[
        int | None, Option(min=1, metavar="N", help="The most columns to keep.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help=f"What to score with: {', '.join(MODELS)}.")
    ] = None,
    task_name: Annotated[
        Literal["classification", "regression"] | None,
        Option("--task", help="By default, inferred from the target."),
    ] = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Find the few columns that predict the target.

    Searches on four fifths of the rows. Scores on the other fifth, which the search never sees.
    """
    from artgrove.cli.scheduler import on_scheduler
    from artgrove.cli.tasks import labelled, task_of_table
    from artgrove.evaluation.holdout import Holdout, held_out, joined
    from artgrove.io.reader import TableFile

    with on_scheduler(scheduler):
        table = TableFile(data, reading, target)
        task = task_name or task_of_table(table)[0]
        name, rows = choose_model(model, task), joined(counted(labelled(table, task)))
        tell_reading(table)
        if not (tested := held_out(rows.y, seed, task == "classification").sum()):
            raise ValueError(f"{table.name} has too few rows to hold any out for a score.")
        chosen = narrowed(rows, task, seed, evaluator=evaluator, max_features=max_features)
        estimator, parts = new_model(name, task, seed), {"all": rows, "selected": chosen}
        scores: Any = {key: Holdout(estimator, part, seed).score() for key, part in parts.items()}

    kept = chosen.X.columns
    dropped = rows.X.drop(kept).columns
    measure, baseline = "accuracy", ("the majority class", scores["all"]["baseline"])
    if task == "regression":
        measure, baseline = "rmse", ("the mean", baseline[1]["rmse"])
    results = [
        (f"all {rows.X.width:,} columns", scores["all"][measure]),
        (f"the {len(kept):,} kept", scores["selected"][measure]),
        baseline,
    ]
    title, shown = ("RMSE", amount) if task == "regression" else ("accuracy", percent)
    lines = [
        f"Kept {len(kept):,} of {rows.X.width:,} columns",
        *(f"  {column}" for column in kept),
        "",
        f"Score of {name} on {tested:,} held-out rows that the search never saw",
        *console.table(("from", title), [(what, shown(value)) for what, value in results]),
    ]
    values = {"model": name, "target": table.target, "selected": kept, "dropped": dropped}
    console.result(values | {"held_out": scores, "table": table.account()}, lines, as_json)


def narrowed(rows: "Rows", task: str, seed: int, **parameters: Any) -> "Rows":
    """The columns that a search chooses without seeing the rows that this seed holds out."""
    from artgrove.evaluation.holdout import as_classes, held_out

    searched = rows.where(~held_out(rows.y, seed, task == "classification"))
    if task == "regression":
        searched = searched._replace(y=as_classes(searched.y))
    # The classic network is quick, but left to choose it drops columns that better models use.
    network = artgrove.FuzzyARTMAPClassifier
    selector = artgrove.StepwiseSelector(
        network(), scout=network.classic(), n_jobs=-1, random_state=seed, **parameters
    ).fit(*searched)
    if len(selector.path_["score"]) < min(rows.X.width, 2):
        raise ValueError("Selecting columns needs two classes or values, and two rows of one.")
    return rows._replace(X=selector.transform(rows.X))
