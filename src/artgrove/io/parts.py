"""A batch of a file's rows, as the reader hands it to a model and to the writer."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from artgrove.io.options import Decimal


class Original(NamedTuple):
    """What it takes to write rows back as they were."""

    cells: pl.DataFrame  # in the file's own types
    names: list[str]  # as they were written: maybe padded, empty or repeated
    decimal: Decimal | None  # of a file that is all text. None if its cells have types
    metadata: Mapping[str, str]  # of Parquet


class Part(NamedTuple):
    """Some rows of a file."""

    X: pl.DataFrame  # the columns for the model, typed
    cells: pl.DataFrame  # every column, as text or in a plain type, under distinct names
    rows: pl.Series  # each row's number in the file, for messages
    places: tuple[int, ...]  # of the columns of X among the cells
    original: Original

    def original_of(self, column: pl.Series) -> pl.Series:
        return self.original.cells.to_series(self.cells.get_column_index(column.name))

    def take(self, rows: np.ndarray) -> "Part":
        X = self.X[rows] if self.X.width else self.X
        original = self.original._replace(cells=self.original.cells[rows])
        return Part(X, self.cells[rows], self.rows[rows], self.places, original)

    def joined(self, later: "Part") -> "Part":
        """A column that is empty in one part takes its type from the other."""
        frames = [(part.X, part.cells, part.original.cells) for part in (self, later)]
        X, cells, own = (
            pl.concat(two, how="vertical_relaxed") for two in zip(*frames, strict=True)
        )
        rows = pl.concat([self.rows, later.rows])
        return Part(X, cells, rows, self.places, later.original._replace(cells=own))
