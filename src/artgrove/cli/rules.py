"""`artgrove rules`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import artgrove
from artgrove.cli import console
from artgrove.cli.files import counted, open_for, target_of, tell_reading
from artgrove.cli.models import load_model
from artgrove.cli.options import Data, Json, ModelFile, Seed, Target
from artgrove.cli.outputs import check_output
from artgrove.io.options import ReadOptions
from artgrove.io.text import plural

if TYPE_CHECKING:
    from artgrove.cli.learning import Rows
    from artgrove.io.reader import TableFile

_MOST_ROWS = 100_000  # of a larger file, an even sample is kept
_MOST_CELLS = 16_000_000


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
    from artgrove.cli.bars import progress_bars
    from artgrove.cli.tasks import task_of_model

    if sql and as_json:
        raise ValueError("Give --sql or --json, not both. The JSON holds the SQL.")
    if out is not None:
        check_output(out, model_file, data, *filter(None, [test]))
        if out.suffix.lower() not in (".sql", ".csv", ".txt"):
            raise ValueError(f"--out names a .sql, .csv or .txt file; not {out}.")
    model = load_model(model_file)
    if task_of_model(model).name != "classification":
        raise ValueError(
            f"{model_file} predicts a number, and this command is for classes. "
            "`train --model pass` prints the rules for a number."
        )
    target = target_of(model, target)
    with progress_bars():
        table = open_for(model, data, reading, target)
        rows = _sampled(table, model, seed)
        tested = test and _sampled(open_for(model, test, reading, target), model, seed)
        found = artgrove.extract_rules(model, *rows, max_rules)
        score = _score(found, model, tested) if tested else _rehearsed(model, rows, max_rules, seed)
    tell_reading(table)
    if out is not None:
        _write(found, out)
    scored = _score_lines(score, rehearsed=test is None)
    if sql:
        console.note(*scored)
        _print_exactly(found.to_sql())
        return
    values = {"rules": found.to_frame().to_dicts(), "sql": found.to_sql(), "held_out": score}
    title = f"{plural(len(found), 'rule')}, counted on {len(rows.y):,} rows"
    lines = [title, *found.lines(), "", *scored]
    console.result(values | {"table": table.account()}, lines, as_json)


def _sampled(table: "TableFile", model: Any, seed: int) -> "Rows":
    """Each row draws a lot, and the lowest lots stay."""
    import numpy as np

    from artgrove.cli.learning import Rows, joined

    generator, lots, kept = np.random.default_rng(seed), np.empty(0), list[Rows]()
    for part in counted(table, "Reading rows"):
        rows = joined([*kept, Rows(part.X, table.labels(part, model.classes_))])
        lots = np.append(lots, generator.random(len(part.X)))
        staying = lots.argsort().argsort() < min(_MOST_ROWS, _MOST_CELLS // part.X.width)
        kept, lots = [rows.where(staying)], lots[staying]
    if not len(lots):
        raise ValueError(f"{table.name} has no labelled rows.")
    return kept[0]


def _rehearsed(model: Any, rows: "Rows", max_rules: int, seed: int) -> dict[str, Any] | None:
    """The model itself has probably learned every row, which would flatter both scores."""
    from artgrove.cli.classification import Classification
    from artgrove.cli.learning import HELD_OUT
    from artgrove.core.estimator import seeded

    held = Classification().held_out(rows.y, HELD_OUT, seed)
    if not held.any():
        return None
    learned = rows.where(~held)
    trial = seeded(model, seed).fit(*learned)
    return _score(artgrove.extract_rules(trial, *learned, max_rules), trial, rows.where(held))


def _score(found: Any, model: Any, rows: "Rows") -> dict[str, Any]:
    listed, own = found.predict(rows.X), model.predict(rows.X)
    return {
        "rows": len(rows.y),
        "accuracy": float((listed == rows.y).mean()),
        "model_accuracy": float((own == rows.y).mean()),
        "agreement": float((listed == own).mean()),
    }


def _score_lines(score: dict[str, Any] | None, rehearsed: bool) -> list[str]:
    if score is None:
        return [console.NO_SCORE]
    manner = ", of a model and a list made in the same way without them" if rehearsed else ""
    return [
        f"Score on {score['rows']:,} held-out rows{manner}",
        f"Accuracy   {score['accuracy']:.1%}  (the model's is {score['model_accuracy']:.1%})",
        f"Agreement  {score['agreement']:.1%}  (rows that the list answers as the model does)",
    ]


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
