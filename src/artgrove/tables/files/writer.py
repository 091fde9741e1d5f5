"""Write a table's rows back, in batches, with columns of answers added."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import polars as pl

from artgrove.tables.atomic import replacing
from artgrove.tables.files.reader import Part


@contextmanager
def table_writer(path: Path | None) -> Iterator[Callable[[Part, dict[str, Any]], None]]:
    """A function that takes a part and its added columns. No path means standard output."""
    frames = []
    yield lambda part, added: frames.append(part.cells.hstack(pl.DataFrame(added)))
    with replacing(path) if path else nullcontext(sys.stdout.buffer) as file:
        if path and path.suffix == ".parquet":
            pl.concat(frames).write_parquet(file)
        else:
            pl.concat(frames).write_csv(file)
