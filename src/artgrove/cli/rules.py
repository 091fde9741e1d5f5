"""`artgrove rules`"""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import artgrove
from artgrove.cli import console
from artgrove.cli.files import counted, open_for, target_of, tell_reading
from artgrove.cli.models import load_model
from artgrove.cli.options import Data, Json, ModelFile, Seed, Target
from artgrove.cli.outputs import check_output
from artgrove.cli.results import score_lines
from artgrove.io.options import ReadOptions
from artgrove.io.text import plural

_MOST_ROWS = 100_000  # of a larger file, an even sample is kept
_MOST_CELLS = 16_000_000
_REFITTED = ", of a model and a list made in the same way without them"


def rules(
    model_file: ModelFile,
    data: Data,
    *,
    target: Target = None,
    max_rules: Annotated[
        int, Option(min=1, metavar="N", help="The most rules, the last `otherwise` among them.")
    ] = 20,
    test: Annotated[
        Path | None, Option(metavar="FILE", help="Rows to score on that the model has not seen.")
    ] = None,
    min_samples_leaf: Annotated[
        int, Option(min=1, metavar="N", help="The fewest rows that a rule may answer.")
    ] = 5,
    sql: Annotated[bool, Option("--sql", help="Print one CASE expression.")] = False,
    dialect: Annotated[
        Literal["sqlite", "duckdb", "postgresql"], Option(help="The database that the SQL is for.")
    ] = "sqlite",
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the list: .sql, .csv or .txt.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Sum a model up as a short list of rules.

    DATA holds labelled rows, usually those that the model learned. Without --test, the score is
    that of a list drawn in the same way from a copy of the model that learned four fifths of them.
    """
    from artgrove.cli.tasks import labelled, task_of_model
    from artgrove.core.estimator import seeded
    from artgrove.evaluation.holdout import Holdout
    from artgrove.evaluation.sampling import Rows, sampled
    from artgrove.evaluation.scores import score_rules
    from artgrove.evaluation.splits import held_out

    if sql and as_json:
        raise ValueError("Give --sql or --json, not both. The JSON holds the SQL.")
    check_output(out, model_file, data, test)
    if out is not None and out.suffix.lower() not in (".sql", ".csv", ".txt"):
        raise ValueError(f"--out names a .sql, .csv or .txt file; not {out}.")
    model = load_model(model_file)
    task = task_of_model(model)
    classifies = task == "classification"
    score_list = score_rules if classifies else _r2_scores
    extract = partial(
        artgrove.extract_rules, max_rules=max_rules, min_samples_leaf=min_samples_leaf
    )

    def read(path: Path) -> tuple[Any, Rows]:
        table = open_for(model, path, reading, target_of(model, target))
        parts = counted(labelled(table, task, model))
        return table, sampled(parts, _MOST_ROWS, _MOST_CELLS, seed)

    (table, rows), tested = read(data), test and read(test)[1]
    found, score = extract(model, *rows), None
    if tested:
        score = score_list(found, model, *tested)
    # The model itself has probably learned every row, which would flatter both scores.
    elif held_out(rows.y, seed, classifies).any():
        holdout = Holdout(seeded(model, seed), rows, seed)
        redrawn = extract(holdout.model, *holdout.train)
        score = score_list(redrawn, holdout.model, *holdout.test)
    tell_reading(table)
    if out is not None:
        _write(found, out, dialect)
    scored = _score_lines(score, "held-out rows" + ("" if test else _REFITTED))
    expression = found.to_sql(dialect)
    if sql:
        console.note(*scored)
        _print_exactly(expression)
        return
    values = {"rules": found.to_frame().to_dicts(), "sql": expression, "held_out": score}
    title = f"{plural(len(found), 'rule')}, counted on {len(rows.y):,} rows"
    lines = [title, *found.lines(), "", *scored]
    console.result(values | {"table": table.account()}, lines, as_json)


def _r2_scores(found: Any, model: Any, X: Any, y: Any) -> dict[str, Any]:
    return {
        "rows": len(y),
        "r2": found.score(X, y),
        "model_r2": float(model.score(X, y)),
        "agreement": found.agreement(model, X),
    }


def _score_lines(score: dict[str, Any] | None, rows: str) -> list[str]:
    if score is None or "r2" not in score:
        return score_lines(score, rows)
    return [
        f"Score on {score['rows']:,} {rows}",
        f"R²         {score['r2']:.3f}  (the model's is {score['model_r2']:.3f})",
        f"Agreement  {score['agreement']:.3f}  (R² against the model's answers)",
    ]


def _write(found: Any, out: Path, dialect: str) -> None:
    from artgrove.io.atomic import replacing

    forms = {
        ".sql": partial(found.to_sql, dialect),
        ".txt": found.to_text,
        ".csv": found.to_frame().write_csv,
    }
    with replacing(out) as file:
        file.write(forms[out.suffix.lower()]().removesuffix("\n").encode() + b"\n")


def _print_exactly(text: str) -> None:
    """A terminal gets escapes for control characters, but they would change a column's name."""
    if sys.stdout.isatty():
        console.say(*text.split("\n"))
    else:
        sys.stdout.buffer.write(f"{text}\n".encode())
        sys.stdout.buffer.flush()
