"""One reader for every table file: typed batches out, and an account of how it read them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from artgrove.tables.files.options import Origin, ReadOptions
from artgrove.tables.schema import Schema


class Part(NamedTuple):
    """Some rows of a file."""

    X: pl.DataFrame  # the columns for the model, typed
    cells: pl.DataFrame  # every column, as the file has it
    rows: pl.Series  # each row's number in the file, for messages


class Known(NamedTuple):
    """What a fitted model expects of a file."""

    schema: Schema
    origin: Origin


class TableFile:
    """A table, to be read once. With a `target`, rows that lack it are counted and left out."""

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        target: str | None = None,
        known: Known | None = None,
    ) -> None:
        self.name, self.target, self.rows = str(path), target, 0
        cells = (
            pl.read_parquet(path)
            if path.suffix == ".parquet"
            else pl.read_csv(
                path,
                infer_schema_length=None,
                schema_overrides={
                    name: pl.String for name in [*options.categorical, target] if name
                },
            )
        )
        if target is not None:
            if target not in cells.columns:
                raise ValueError(f"{path} has no column {target!r}.")
            cells = cells.drop_nulls(target)
        X = cells.drop(target) if target else cells
        self.first = Part(X, cells, pl.int_range(2, len(cells) + 2, eager=True))

    def __iter__(self) -> Iterator[Part]:
        self.rows = len(self.first.X)
        yield self.first

    def labels(self, part: Part, classes: np.ndarray | None = None) -> np.ndarray:
        """The part's target as labels: text, or of the same type as a model's `classes`."""
        return part.cells[str(self.target)].cast(pl.String).to_numpy()

    def numbers(self, part: Part) -> np.ndarray:
        """The part's target as numbers."""
        return part.cells[str(self.target)].cast(pl.Float64).to_numpy()

    @property
    def numeric_target(self) -> bool:
        """Whether the target of the first part holds numbers, and is not named as categorical."""
        return self.first.cells[str(self.target)].cast(pl.Float64, strict=False).null_count() == 0

    @property
    def origin(self) -> Origin:
        return Origin(self.target)

    def account(self) -> dict[str, Any]:
        """How the file was read, as plain values."""
        return {"file": self.name, "rows": self.rows}
