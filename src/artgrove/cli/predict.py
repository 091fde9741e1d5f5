"""`artgrove predict`"""

from typing import Annotated

from typer import Option

from artgrove.cli import console
from artgrove.cli.files import counted, open_for, tell_reading
from artgrove.cli.models import load_model, need_classifier
from artgrove.cli.options import Data, ModelFile, Out
from artgrove.cli.outputs import check_output
from artgrove.io.options import ReadOptions

_USUAL_RATE = 0.05
Abstain = Annotated[bool, Option("--abstain", help="Give no class to a row that is too strange.")]
RefusalRate = Annotated[
    float | None,
    Option(
        metavar="P",
        help=f"Abstain, and accept that for this share of familiar rows. By default {_USUAL_RATE}.",
    ),
]


def predict(
    model_file: ModelFile,
    data: Data,
    *,
    out: Out = None,
    abstain: Abstain = False,
    refusal_rate: RefusalRate = None,
    reading: ReadOptions,
) -> None:
    """Add a prediction to each row of a table.

    Writes the table's own columns, then `prediction`, and `confidence` or `low` and `high`.
    With --abstain, `abstained` and `novelty` follow.
    """
    if refusal_rate is not None and not 0 <= refusal_rate < 1:
        raise ValueError(
            f"--refusal-rate must be at least 0 and below 1, such as 0.05; not {refusal_rate:g}."
        )
    abstain = abstain or refusal_rate is not None
    rate, refused = _USUAL_RATE if refusal_rate is None else refusal_rate, 0

    from artgrove.cli.bars import progress_bars
    from artgrove.cli.classification import with_abstentions
    from artgrove.cli.outliers import Outliers
    from artgrove.cli.tasks import task_of_model
    from artgrove.io.writer import table_writer

    if out is not None:
        check_output(out, data, model_file)
    model = load_model(model_file)
    task = task_of_model(model)
    if abstain:
        need_classifier(model, model_file, "--abstain")
    outliers = Outliers(model) if task.name == "regression" else None
    with progress_bars(), table_writer(out) as write:
        table = open_for(model, data, reading)
        for part in counted(table, "Predicting rows"):
            answers = task.answers(model, part.X)
            if abstain:
                answers = with_abstentions(answers, model, part.X, rate)
                refused += int(answers["abstained"].sum())
            if outliers:
                outliers.add(part)
            write(part, answers)
    tell_reading(table)
    if outliers:
        console.note(*outliers.lines())
    if abstain:
        console.note(f"Abstained on {refused:,} of {table.rows:,} rows.")
    if out is not None:
        console.note(f"Wrote {out}.")
