"""How many of the rows learned had each level, so that a file can leave out the rare ones."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require, within


def _none() -> Longs:
    return np.zeros(0, np.int64)


@dataclass
class LevelCounts:
    sizes: Longs = field(default_factory=_none)  # the levels of each of the user's columns
    rows: Longs = field(default_factory=_none)  # of each level, column after column
    overwritten: ClassVar = ("rows",)

    def add(self, schema: Schema, matrix: Doubles) -> None:
        sizes = schema.level_sizes
        if len(self.rows) < sizes.sum() or len(self.sizes) < len(sizes):
            earlier = self.sizes if len(self.sizes) else np.zeros_like(sizes)
            self.rows = np.insert(self.rows, earlier.cumsum().repeat(sizes - earlier), 0)
            self.sizes = sizes
        if len(self.rows):
            places = np.flatnonzero(sizes)
            cells = matrix[:, places]
            known = (cells + (sizes.cumsum() - sizes)[places])[cells >= 0]
            np.add.at(self.rows, known.astype(np.intp), 1)

    def by_column(self) -> list[Longs]:
        return np.split(self.rows, self.sizes.cumsum()[:-1])

    def check(self, schema: Schema) -> None:
        require(self.sizes.shape == schema.level_sizes.shape, "level counts")
        require(within(self.sizes, 0, 2**31) and (self.sizes <= schema.level_sizes).all(), "levels")
        require(self.rows.shape == (self.sizes.sum(),), "level counts")
