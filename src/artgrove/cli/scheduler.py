"""What `--scheduler` does, and how `train` learns a folder of Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from joblib import parallel_config

import artgrove
from artgrove.cli.learning import HELD_OUT, Rows, Trained
from artgrove.cli.tasks import Task
from artgrove.encoding.schema import Schema
from artgrove.io.options import ReadOptions
from artgrove.io.reader import Known, TableFile


def _has_dask() -> bool:
    return find_spec("distributed") is not None


@contextmanager
def on_scheduler(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    if not _has_dask():
        raise ValueError("--scheduler needs Dask. Install artgrove with its extra [dask].")
    from distributed import Client

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError):
        raise ValueError(f"--scheduler: no Dask scheduler answers at {address}.") from None
    with client, parallel_config(backend="dask"):
        yield


def partitions_in(folder: Path) -> list[Path]:
    """The files that Dask learns side by side. Without it none: the folder is then one table."""
    if not _has_dask():
        return []
    paths = sorted(path for path in folder.resolve().rglob("*.parquet") if path.is_file())
    if not paths:
        raise ValueError(f"{folder} is a folder, and holds no .parquet file.")
    return paths


def learn_partitions(
    model: Any, paths: list[Path], first: TableFile, reading: ReadOptions, task: Task
) -> Trained:
    """Every file is read as the first one is. `first.rows` then counts the rows of them all."""
    from artgrove.partitions import Partitions

    if not isinstance(model, artgrove.GroveClassifier):
        raise ValueError("A folder of Parquet files can train only --model grove.")
    known = Known(Schema.learn(first.first.X)[0], first.origin)
    read = partial(_rows_of, reading=reading, target=first.target, known=known, task=task)
    table = Partitions(paths, read, model)
    first.rows, rows = table.rows, Rows(table.X, table.y)
    held = task.held_out(rows.y, HELD_OUT, model.random_state)
    table.fit(held)
    if not held.any():
        return Trained(model, None, rows, rows.where(held), None)
    score, trial = task.score(rows.y[~held]), deepcopy(model)
    score.add(trial, *rows.where(held))
    return Trained(model.partial_fit(*rows.where(held)), score, rows, rows.where(held), trial)


def _rows_of(
    path: Path, reading: ReadOptions, target: str | None, known: Known, task: Task
) -> Iterator[Rows]:
    table = TableFile(path, reading, target, known)
    return (Rows(part.X, task.targets(table, part)) for part in table)
