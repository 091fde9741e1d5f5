"""`artgrove predict`"""

from itertools import compress
from typing import Annotated

from typer import Option

from artgrove.cli import console
from artgrove.cli.files import counted, open_for, tell_reading
from artgrove.cli.models import load_model, need_classifier, need_reasons
from artgrove.cli.options import Data, ModelFile, Out
from artgrove.cli.outputs import check_output
from artgrove.io.options import ReadOptions
from artgrove.io.text import listed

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
    reasons: Annotated[
        int | None, Option(min=1, metavar="N", help="Add each row's N largest signed reasons.")
    ] = None,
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

    import numpy as np

    from artgrove.cli.answers import answers_of, with_abstentions
    from artgrove.cli.reasons import reason_columns
    from artgrove.cli.tasks import task_of_model
    from artgrove.evaluation.answers import far_cells
    from artgrove.io.writer import table_writer

    check_output(out, data, model_file)
    model = load_model(model_file)
    if reasons:
        need_reasons(model, model_file, "--reasons")
    task = task_of_model(model)
    if abstain:
        need_classifier(model, model_file, "--abstain")
    far_rows, far_columns = 0, np.zeros(model.n_features_in_, bool)
    with table_writer(out) as write:
        table = open_for(model, data, reading)
        for part in counted(table, "Predicting rows"):
            answers = answers_of(model, part.X)
            if reasons:
                answers |= reason_columns(model, part.X, answers["prediction"], reasons)
            if abstain:
                answers = with_abstentions(answers, model, part.X, rate)
                refused += int(answers["abstained"].sum())
            if task == "regression":
                far = far_cells(model, part.X)
                far_rows += int(far.any(axis=1).sum())
                far_columns |= far.any(axis=0)
            write(part, answers)
    tell_reading(table)
    if far_rows:
        names = listed(compress(model.state_.schema.names, far_columns))
        console.note(
            f"Rows far outside the range that the model learned: {far_rows:,}, in {names}. "
            "Their intervals may not hold. Are the units the same?"
        )
    if abstain:
        console.note(f"Abstained on {refused:,} of {table.rows:,} rows.")
    if out is not None:
        console.note(f"Wrote {out}.")
