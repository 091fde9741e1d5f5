"""`artgrove select`"""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import artgrove
from artgrove.cli import console
from artgrove.cli.files import counted, tell_reading
from artgrove.cli.models import MODELS, choose_model, new_model
from artgrove.cli.options import Data, Json, Scheduler, Seed
from artgrove.cli.splitting import Group, RandomSplit, Time, read_request, with_split_columns
from artgrove.io.options import ReadOptions
from artgrove.io.text import amount, percent

if TYPE_CHECKING:
    from artgrove.evaluation.sampling import Rows
    from artgrove.evaluation.splits import Split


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
    group: Group = None,
    time: Time = None,
    split: RandomSplit = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Find the few columns that predict the target.

    Searches on four fifths of the rows. Scores on the other fifth, which the search never sees.
    """
    from artgrove.cli.scheduler import on_scheduler
    from artgrove.cli.tasks import task_of_table
    from artgrove.evaluation.holdout import Holdout, Validation
    from artgrove.evaluation.sampling import joined
    from artgrove.evaluation.splits import splits_of
    from artgrove.evaluation.summary import positive_among
    from artgrove.evaluation.wording import measures, scored_rows, split_sentences
    from artgrove.io.reader import TableFile

    with on_scheduler(scheduler):
        table = TableFile(data, reading, target)
        task = task_name or task_of_table(table)[0]
        name, request = choose_model(model, task), read_request(table, group, time, split)
        rows = joined(counted(with_split_columns(table, task, request)))
        tell_reading(table)
        classifies = task == "classification"
        splits = splits_of(rows, classifies, seed, request)
        if not splits[0].folds:
            raise ValueError(f"{table.name} has too few rows to hold any out for a score.")
        rows = rows._replace(X=rows.X[table.first.X.columns])
        chosen = narrowed(rows, task, splits, seed, evaluator=evaluator, max_features=max_features)
        estimator = new_model(name, task, seed)
        label = positive_among(rows.y, None) if classifies else None
        validation = Validation(estimator, rows, splits, label)
        narrow = Holdout(estimator, chosen, validation.headline.split, label)
        scores: Any = {"all": validation.headline.score, "selected": narrow.score}

    kept = chosen.X.columns
    dropped = rows.X.drop(kept).columns
    results, baseline = [], scores["all"]["baseline"]
    for what, score in zip(
        (f"all {rows.X.width:,} columns", f"the {len(kept):,} kept"), scores.values(), strict=True
    ):
        (own,) = (one for one in measures(score) if one.name in ("accuracy", "rmse"))
        results.append((what, own.value, own.margin))
    if classifies:
        results.append(("the majority class", percent(baseline), ""))
    else:
        results.append(("the mean", amount(baseline["rmse"]), ""))
    lines = [
        f"Kept {len(kept):,} of {rows.X.width:,} columns",
        *(f"  {column}" for column in kept),
        "",
        f"Score of {name} on {score['rows']:,} {scored_rows(score)} that the search never saw",
        *console.table(("from", "accuracy" if classifies else "RMSE", ""), results),
        *split_sentences(scores["all"], validation.scores, validation.lower_by),
    ]
    values = {"model": name, "target": table.target, "selected": kept, "dropped": dropped}
    console.result(values | {"held_out": scores, "table": table.account()}, lines, as_json)


def narrowed(
    rows: "Rows", task: str, splits: list["Split"], seed: int, **parameters: Any
) -> "Rows":
    """The columns that a search chooses without seeing any row that these splits hold out."""
    import numpy as np

    from artgrove.evaluation.answers import quantile_bins
    from artgrove.evaluation.splits import dependent_rows

    free = np.ones(len(rows.y), bool)
    for one in splits:
        free &= one.folds[-1].train if one.folds else True
    X, y = rows.where(free)
    groups = dependent_rows(splits)
    selector = artgrove.StepwiseSelector(n_jobs=-1, random_state=seed, **parameters).fit(
        X,
        y if task == "classification" else quantile_bins(y, 5),
        None if groups is None else groups[free],
    )
    if len(selector.path_["score"]) < min(rows.X.width, 2):
        raise ValueError("Selecting columns needs two classes or values, and two rows of one.")
    return rows._replace(X=selector.transform(rows.X))
