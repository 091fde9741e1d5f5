"""`artgrove train`"""

from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from artgrove.cli import console
from artgrove.cli.files import tell_reading
from artgrove.cli.models import (
    MODELS,
    choose_model,
    new_model,
    save_model,
    sole_writer,
    with_options,
)
from artgrove.cli.options import DATA_HELP, Drift, Json, Positive, Scheduler, Seed
from artgrove.cli.outputs import check_model_output, check_report
from artgrove.cli.results import rule_report, validation_lines
from artgrove.cli.select import narrowed
from artgrove.cli.splitting import Group, RandomSplit, Time, read_request, with_split_columns
from artgrove.io.options import ReadOptions


def train(
    data: Annotated[Path | None, Argument(metavar="DATA", help=DATA_HELP)] = None,
    *,
    target: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict.")] = None,
    example: Annotated[
        str | None, Option(metavar="NAME", help="A built-in table in place of DATA: letter.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help=f"One of {', '.join(MODELS)}.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="The model file. By default a new one, named after DATA."),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page about the model.")
    ] = None,
    task_name: Annotated[
        Literal["classification", "regression"] | None,
        Option("--task", help="By default, inferred from the target."),
    ] = None,
    width: Annotated[
        float | None, Option(metavar="X", help="Give intervals this wide, in the target's units.")
    ] = None,
    coverage: Annotated[
        float | None, Option(metavar="P", help="Give intervals that hold this share of rows: 0.9.")
    ] = None,
    class_weight: Annotated[
        list[str] | None,
        Option(metavar="LABEL=X", help="Multiply a class's odds. Repeatable; or 'balanced'."),
    ] = None,
    select: Annotated[
        bool, Option("--select", help="Use only the columns that `artgrove select` keeps.")
    ] = False,
    strategy: Annotated[
        Literal["prune_and_grow", "tune_and_descend"] | None, Option(help="How a hierarchy grows.")
    ] = None,
    taxonomy: Annotated[
        Path | None, Option(metavar="FILE", help="Your own tree of classes, for a hierarchy.")
    ] = None,
    no_boosting: Annotated[
        bool, Option("--no-boosting", help="Leave out a grove's boosted stage.")
    ] = False,
    group: Group = None,
    time: Time = None,
    split: RandomSplit = None,
    positive: Positive = None,
    drift: Drift = False,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Learn a table and save the model.

    Scores on held-out rows, by group or on the latest if that is clearly lower. Then learns all.
    """
    data, target, credit = _source(data, target, example)
    out = out or _unused_name(data)
    inputs = None if example else data, taxonomy  # an example is public, wherever it is installed
    check_model_output(out, *inputs)
    if report:
        check_report(report, out, *inputs)
    goal, weights = _goal(width, coverage, task_name), _weights(class_weight or [])
    if strategy or taxonomy:
        model, task_name = model or "hierarchy", task_name or "classification"
    task_name = task_name or ("regression" if goal or model == "pass" else None)

    from artgrove.cli.checkpoints import Checkpoints
    from artgrove.cli.large import fit_in_batches, training_rows
    from artgrove.cli.scheduler import on_scheduler, partitions_in, read_partitions
    from artgrove.cli.tasks import task_of_table
    from artgrove.cli.taxonomy import taxonomy_in
    from artgrove.core.history import History
    from artgrove.evaluation.holdout import Validation
    from artgrove.evaluation.leaks import find_leaks
    from artgrove.evaluation.splits import splits_of
    from artgrove.evaluation.summary import positive_among
    from artgrove.io.reader import TableFile

    tree = taxonomy and taxonomy_in(taxonomy, reading.encoding)
    partitions = partitions_in(data) if data.is_dir() else []
    if partitions and select:
        raise ValueError("--select needs one file, not a folder.")
    with sole_writer(out), on_scheduler(scheduler), ExitStack() as cleanup:
        table = TableFile(partitions[0] if partitions else data, reading, target, derive=not select)
        task, why = (task_name, None) if task_name else task_of_table(table)
        name = choose_model(model, task)
        estimator = new_model(name, task, seed).set_params(**goal)
        estimator = with_options(
            estimator,
            strategy=strategy,
            taxonomy=tree,
            drift=drift,
            class_weight=weights,
            no_boosting=no_boosting,
        )
        if estimator._derives:
            estimator.set_params(text_features=table.text_columns or None)
        elif not select:
            table.stop_deriving()
        request, fit, batches = read_request(table, group, time, split), None, None
        if partitions:
            rows, fit = read_partitions(estimator, partitions, table, reading)
        else:
            parts = with_split_columns(table, task, request)
            rows, batches = cleanup.enter_context(training_rows(table, parts, estimator, out))
        tell_reading(table)
        classifies = task == "classification"
        label = positive_among(rows.y if classifies else rows.y[:0], positive)
        splits = splits_of(rows, classifies, seed, request, not (select or fit or batches))
        rows = rows._replace(X=rows.X[table.first.X.columns])
        rows = narrowed(rows, task, splits, seed) if select else rows
        if batches is not None:
            settings = (
                name,
                estimator.get_params(),
                reading,
                table.target,
                rows.X.columns,
                request,
            )
            checkpoints = cleanup.enter_context(Checkpoints(out, [data], settings))
            fit = partial(fit_in_batches, estimator, rows, batches, checkpoints)
        validation = Validation(estimator, rows, splits, label, fit)
        score, final = validation.headline.score, validation.final_model()
        final.state_.history = History.of(score, label)
        save_model(final, table.origin, out)

    leaks = find_leaks(rows, classifies, splits)
    leaking = [leak.column for leak in leaks]
    without = validation.headline.without(leaking) if leaks else None
    values: dict[str, Any] = {"model": name, "task": task, "target": table.target}
    values |= {"rows": table.rows, "out": str(out), "held_out": score}
    values |= {"splits": {one["split"]: one for one in validation.scores}}
    values |= {"leaks": leaking, "without_leaks": without}
    lines = [f"Data: {credit}.", ""] if credit else []
    if why:
        lines += [f"Task: {task}, as {table.target!r} {why}. --task overrides that.", ""]
    if name == "pass":
        values["rules"], listed = rule_report(final)
        lines += [*listed, ""]
    if select:
        values["selected"] = kept = rows.X.columns
        lines += [f"Kept {len(kept):,} columns: {', '.join(kept)}", ""]
    lines += validation_lines(validation, leaks, without)
    lines += ["", f"Saved {out}: {name}, trained on all {table.rows:,} rows."]
    if report:
        from artgrove.report import Training, write_report

        write_report(
            Training(name, final, table.account(), credit, validation, leaks, without), report
        )
        values["report"] = str(report)
        lines += [f"Wrote {report}."]
    console.result(values | {"credit": credit, "table": table.account()}, lines, as_json)


def _goal(width: float | None, coverage: float | None, task: str | None) -> dict[str, float]:
    """What the user asks of a regressor's intervals."""
    if width is not None and coverage is not None:
        raise ValueError("Give --width or --coverage, not both: each decides the other.")
    if width is not None and not 0 < width < float("inf"):
        raise ValueError(f"--width must be a number above 0, not {width:g}.")
    if coverage is not None and not 0 < coverage < 1:
        raise ValueError(f"--coverage must be between 0 and 1, such as 0.9; not {coverage:g}.")
    if (width or coverage) and task == "classification":
        raise ValueError("--width and --coverage are for a numeric target, not for classes.")
    return {"width": width} if width else {"coverage": coverage} if coverage else {}


def _weights(given: list[str]) -> dict[str, float] | str:
    """`class_weight` as the estimators take it. A label may itself hold = or a comma."""
    if given == ["balanced"]:
        return "balanced"
    weights = {}
    for item in given:
        label, _, number = item.rpartition("=")
        if not label or not number.replace(".", "", 1).isdecimal():
            raise ValueError(
                f"--class-weight takes a label and a number, as in bad=5, or 'balanced' alone; "
                f"not {item!r}."
            )
        weights[label] = float(number)
    return weights


def _source(
    data: Path | None, target: str | None, example: str | None
) -> tuple[Path, str, str | None]:
    """The file, its target column, and whom to credit."""
    if data is not None and example is None:
        if target is None:
            raise ValueError(f"Name the column of {data} to predict, with --target COLUMN.")
        return data, target, None
    if data is not None or example is None:
        raise ValueError("Give either a DATA file and its --target, or --example letter.")
    from artgrove.datasets.examples import EXAMPLES

    if example not in EXAMPLES:
        raise ValueError(f"--example is one of {', '.join(EXAMPLES)}; not {example!r}.")
    path, own_target, credit = EXAMPLES[example]
    return path, target or own_target, credit


def _unused_name(data: Path) -> Path:
    """A model that is already there may hold updates that no file can bring back."""
    stem = Path(data.name.removesuffix(".gz")).stem.strip("-") or "model"
    names = (Path(f"{stem}{f'-{copy}' if copy > 1 else ''}.artgrove") for copy in count(1))
    return next(name for name in names if not name.exists())
