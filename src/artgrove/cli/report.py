"""The page that `train --report` writes."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from artgrove.cli.learning import Trained
    from artgrove.cli.tasks import Task
    from artgrove.io.reader import TableFile


def report_on(
    trained: "Trained", table: "TableFile", task: "Task", name: str, credit: str | None, path: Path
) -> None:
    from artgrove.cli.bars import progress_bars
    from artgrove.cli.learning import HELD_OUT
    from artgrove.report import Training, write_report

    rows, score = trained.learned, trained.score.values() if trained.score else None
    learned = rows.where(~task.held_out(rows.y, HELD_OUT, trained.model.random_state))
    scored = (score, trained.scored_model, learned, trained.held_out)
    with progress_bars():
        write_report(Training(name, trained.model, table.account(), credit, *scored), path)
