"""`artgrove evaluate`"""

from artgrove.cli import console
from artgrove.cli.files import counted, open_for, target_of, tell_reading
from artgrove.cli.models import load_model
from artgrove.cli.options import Data, Json, ModelFile, Target
from artgrove.cli.results import score_lines, shift_lines
from artgrove.io.options import ReadOptions


def evaluate(
    model_file: ModelFile,
    data: Data,
    *,
    target: Target = None,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Score a saved model on rows whose answers are known."""
    from artgrove.cli.tasks import labelled, task_of_model
    from artgrove.evaluation.scores import score_model
    from artgrove.evaluation.shifts import shift_sample, shifted_columns

    model = load_model(model_file)
    task, table = task_of_model(model), open_for(model, data, reading, target_of(model, target))
    sample = shift_sample()
    score = score_model(
        model, map(sample.add, counted(labelled(table, task, model), "Scoring rows"))
    )
    shifted = shifted_columns(model, sample.rows.X)
    tell_reading(table)
    console.note(*shift_lines(shifted))
    values = score | {"shifted": shifted, "table": table.account()}
    console.result(values, score_lines(score, "rows"), as_json)
