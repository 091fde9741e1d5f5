"""`artgrove predict`"""

from itertools import compress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from artgrove.cli import console
from artgrove.cli.files import counted, open_for, tell_reading
from artgrove.cli.models import load_model, need_classifier, need_reasons
from artgrove.cli.options import Data, ModelFile, Out, Positive
from artgrove.cli.outputs import check_output
from artgrove.cli.results import shift_lines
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
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column with each class's probability.")
    ] = False,
    threshold: Annotated[
        float | None,
        Option(metavar="P", help="Of two classes, answer the positive one from this probability."),
    ] = None,
    positive: Positive = None,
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
    from artgrove.evaluation.sampling import Rows
    from artgrove.evaluation.shifts import far_cells, shift_sample, shifted_columns
    from artgrove.io.writer import table_writer

    check_output(out, data, model_file)
    model = load_model(model_file)
    if reasons:
        need_reasons(model, model_file, "--reasons")
    task = task_of_model(model)
    if abstain:
        need_classifier(model, model_file, "--abstain")
    if probabilities:
        need_classifier(model, model_file, "--probabilities")
    decision, sample = _decision(model, model_file, threshold, positive), shift_sample()
    far_rows, far_columns = 0, np.zeros(model.n_features_in_, bool)
    with table_writer(out) as write:
        table = open_for(model, data, reading)
        for part in counted(table, "Predicting rows"):
            answers = answers_of(model, part.X, probabilities, decision)
            sample.add(Rows(part.X, np.empty((len(part.X), 0))))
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
    console.note(*shift_lines(shifted_columns(model, sample.rows.X)))
    if decision:
        label = model.classes_.tolist()[decision[0]]
        console.note(f"Answered {label!r} from a probability of {threshold:g}.")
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


def _decision(
    model: Any, path: Path, threshold: float | None, positive: str | None
) -> tuple[int, float] | None:
    from artgrove.evaluation.summary import positive_class

    if threshold is None:
        if positive is not None:
            raise ValueError("--positive names the class that --threshold is for. Give both.")
        return None
    if not 0 <= threshold <= 1:
        raise ValueError(f"--threshold is a probability, from 0 to 1; not {threshold:g}.")
    need_classifier(model, path, "--threshold")
    if len(classes := model.classes_.tolist()) != 2:
        raise ValueError(f"--threshold is for two classes, and {path} has {len(classes):,}.")
    return classes.index(positive_class(model, positive)), threshold
