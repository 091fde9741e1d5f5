"""`artgrove rules`"""

import sys
from pathlib import Path
from typing import Annotated, Any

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
    sql: Annotated[bool, Option("--sql", help="Print one CASE expression for SQLite.")] = False,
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
    if task_of_model(model) != "classification":
        raise ValueError(
            f"{model_file} predicts a number, and this command is for classes. "
            "`train --model pass` prints the rules for a number."
        )

    def read(path: Path) -> tuple[Any, Rows]:
        table = open_for(model, path, reading, target_of(model, target))
        parts = counted(labelled(table, "classification", model))
        return table, sampled(parts, _MOST_ROWS, _MOST_CELLS, seed)

    (table, rows), tested = read(data), test and read(test)[1]
    found, score = artgrove.extract_rules(model, *rows, max_rules), None
    if tested:
        score = score_rules(found, model, *tested)
    # The model itself has probably learned every row, which would flatter both scores.
    elif held_out(rows.y, seed).any():
        holdout = Holdout(seeded(model, seed), rows, seed)
        redrawn = artgrove.extract_rules(holdout.model, *holdout.train, max_rules)
        score = score_rules(redrawn, holdout.model, *holdout.test)
    tell_reading(table)
    if out is not None:
        _write(found, out)
    scored = score_lines(score, "held-out rows" + ("" if test else _REFITTED))
    if sql:
        console.note(*scored)
        _print_exactly(found.to_sql())
        return
    values = {"rules": found.to_frame().to_dicts(), "sql": found.to_sql(), "held_out": score}
    title = f"{plural(len(found), 'rule')}, counted on {len(rows.y):,} rows"
    lines = [title, *found.lines(), "", *scored]
    console.result(values | {"table": table.account()}, lines, as_json)


def _write(found: Any, out: Path) -> None:
    from artgrove.io.atomic import replacing

    forms = {".sql": found.to_sql, ".txt": found.to_text, ".csv": found.to_frame().write_csv}
    with replacing(out) as file:
        file.write(forms[out.suffix.lower()]().removesuffix("\n").encode() + b"\n")


def _print_exactly(text: str) -> None:
    """A terminal gets escapes for control characters, but they would change a column's name."""
    if sys.stdout.isatty():
        console.say(*text.split("\n"))
    else:
        sys.stdout.buffer.write(f"{text}\n".encode())
        sys.stdout.buffer.flush()
