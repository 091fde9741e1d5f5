"""`artgrove evaluate`"""

from artgrove.cli import console
from artgrove.cli.files import counted, open_for, target_of, tell_reading
from artgrove.cli.models import load_model
from artgrove.cli.options import Data, Json, ModelFile, Target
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
    from artgrove.cli.bars import progress_bars
    from artgrove.cli.tasks import task_of_model

    model = load_model(model_file)
    task = task_of_model(model)
    score = task.score()
    with progress_bars():
        table = open_for(model, data, reading, target_of(model, target))
        for part in counted(table, "Scoring rows"):
            score.add(model, part.X, task.targets(table, part, model))
    tell_reading(table)
    lines = [f"Score on {table.rows:,} rows", *score.lines()]
    console.result(score.values() | {"table": table.account()}, lines, as_json)
