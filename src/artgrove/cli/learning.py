"""How `train` learns from a table and scores itself."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone

from artgrove.cli.files import counted
from artgrove.cli.tasks import Score, Task
from artgrove.io.reader import TableFile

HELD_OUT = 0.2


class Rows(NamedTuple):
    X: pl.DataFrame
    y: np.ndarray

    def where(self, mask: np.ndarray) -> "Rows":
        return Rows(self.X.filter(mask), self.y[mask])


class Trained(NamedTuple):
    model: Any  # has learned every row
    score: Score | None  # None if the rows are too few to hold any out
    learned: Rows  # all rows, or an even sample of a table too large for memory
    held_out: Rows
    scored_model: Any  # as it was before it learned `held_out`


def each_part(table: TableFile, task: Task) -> Iterator[Rows]:
    return (Rows(part.X, task.targets(table, part)) for part in counted(table, "Reading rows"))


def read_rows(table: TableFile, task: Task) -> Rows:
    """The whole table, in memory."""
    return joined(each_part(table, task))


def joined(parts: Iterable[Rows]) -> Rows:
    frames, targets = zip(*parts, strict=True)
    return Rows(pl.concat(frames, how="vertical_relaxed"), np.concatenate(targets))


def learn_whole(model: Any, rows: Rows, task: Task, seed: int) -> Trained:
    held = task.held_out(rows.y, HELD_OUT, seed)
    score = trial = None
    if held.any():
        trial, score = clone(model).fit(*rows.where(~held)), task.score(rows.y[~held])
        score.add(trial, *rows.where(held))
    return Trained(model.fit(*rows), score, rows, rows.where(held), trial)
