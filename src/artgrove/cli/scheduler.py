"""What `--scheduler` does, and how `train` learns a folder of Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from joblib import parallel_config

import artgrove
from artgrove.cli.tasks import labelled, task_of_model
from artgrove.evaluation.holdout import Fit
from artgrove.evaluation.sampling import Rows
from artgrove.io.options import ReadOptions
from artgrove.io.parquet import parquet_files
from artgrove.io.reader import Known, TableFile
from artgrove.kernels.arrays import Flags


@contextmanager
def on_scheduler(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    if not find_spec("distributed"):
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
    if not find_spec("distributed"):
        return []
    paths = parquet_files(folder.resolve())
    if not paths:
        raise ValueError(f"{folder} is a folder, and holds no .parquet file.")
    return paths


def read_partitions(
    model: Any, paths: list[Path], first: TableFile, reading: ReadOptions
) -> tuple[Rows, Fit]:
    """A sample of the files, each read as the first is. `first.rows` then counts all their rows."""
    from artgrove.partitions import Partitions

    if not isinstance(model, artgrove.GroveClassifier | artgrove.GroveRegressor):
        raise ValueError("A folder of Parquet files can train only --model grove.")
    target, known = first.target, Known(model._learn_schema(first.first.X)[0], first.origin)
    task, folder = task_of_model(model), first.folder

    def read(path: Path) -> Iterator[Rows]:
        return labelled(TableFile(path, reading, target, known, folder=folder), task)

    def fit(held: Flags, _: object) -> Any:
        table.fit(held)
        return model

    table = Partitions(paths, read, model)
    first.rows = table.rows
    return Rows(table.X, table.y), fit
