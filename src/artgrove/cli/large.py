"""How `train` learns a table that is too large for memory: shuffled on disk, then in batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import polars as pl

from artgrove.cli.checkpoints import Checkpoints
from artgrove.cli.files import counted
from artgrove.core import progress
from artgrove.evaluation.holdout import fitted
from artgrove.evaluation.sampling import Rows, joined
from artgrove.io.reader import TableFile
from artgrove.io.shuffle import Shuffle
from artgrove.kernels.arrays import Flags, Longs

WHOLE_CELLS = 24_000_000  # a table of no more goes to `fit` whole
BATCH_CELLS = 8_000_000
_SAMPLE_ROWS = 500


class Batches:
    """A large table's rows, as batches that are each an even sample of it."""

    def __init__(self, parts: Iterator[Rows], shuffle: Shuffle, width: int) -> None:
        self._shuffle, self.rows = shuffle, 0
        for X, y in parts:
            self._target = max(X.columns, key=len) + "_"  # no column's name
            shuffle.add(X.hstack([pl.Series(self._target, y.tolist() if y.dtype == object else y)]))
            self.rows += len(X)
        self.count = min(len(shuffle), -(-self.rows * width // BATCH_CELLS))

    def __getitem__(self, place: int) -> Rows:
        frame = self._shuffle.batch(place, self.count)
        return Rows(frame[:, :-1], frame.get_column(self._target).to_numpy())


@contextmanager
def training_rows(
    table: TableFile, parts: Iterator[Rows], model: Any, out: Path
) -> Iterator[tuple[Rows, Batches | None]]:
    """All rows, or else the first of a large table's batches. Either way, every row is checked."""
    parts, small = counted(parts), []
    width = table.first.X.width
    if model._derives:  # a vector or a text is many cells
        width = model._learn_schema(table.first.X.head(_SAMPLE_ROWS))[0].width
    for part in parts:
        small.append(part)
        if table.rows * width > WHOLE_CELLS:
            break
    else:
        rows, small = joined(small), []
        yield rows, None
        return
    # Beside the model, because the folder for temporary files is often held in memory.
    with TemporaryFile(dir=out.resolve().parent) as file:
        earlier = (small.pop(0) for _ in range(len(small)))
        batches = Batches(chain(earlier, parts), Shuffle(file, model.random_state), width)
        del part
        yield batches[0], batches


def fit_in_batches(
    model: Any,
    first: Rows,
    batches: Batches,
    checkpoints: Checkpoints,
    held: Flags,
    groups: Longs | None,
) -> Any:
    """Learn all rows but those that are held out of the first batch."""
    model, done = checkpoints.resume(model)
    with progress.track("Learning batches", batches.count) as advance:
        advance(done)
        for place in range(done, batches.count):
            if place == 0:
                model = fitted(model, first.where(~held), None if groups is None else groups[~held])
            else:
                X, y = batches[place]
                model.partial_fit(pl.DataFrame([*map(X.get_column, first.X.columns)]), y)
            checkpoints.reached(model, place + 1)
            advance(1)
    return model
