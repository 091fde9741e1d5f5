"""Rows far from all that a regressor learned. It cannot abstain, and its intervals do not widen."""

from typing import Any

import numpy as np

from artgrove.io.reader import Part
from artgrove.io.text import listed
from artgrove.novelty.scorer import FAR


class Outliers:
    """Counts, over batches, the rows with a number more than its range's width beyond the range."""

    def __init__(self, model: Any) -> None:
        self._schema, sample = model.state_.schema, model.state_.sample.matrix
        least, most = np.fmin.reduce(sample), np.fmax.reduce(sample)
        measured = [column.kind in ("number", "date") for column in self._schema.columns]
        reach = np.where(measured, FAR * (most - least), np.inf)
        self._least, self._most = least - reach, most + reach
        self._columns = np.zeros(len(measured), bool)
        self._rows = 0

    def add(self, part: Part) -> None:
        matrix = self._schema.read(part.X)
        far = (matrix < self._least) | (matrix > self._most)
        self._columns |= far.any(axis=0)
        self._rows += int(far.any(axis=1).sum())

    def lines(self) -> list[str]:
        if not self._rows:
            return []
        names = listed(self._schema.names[place] for place in np.flatnonzero(self._columns))
        return [
            f"Rows far outside the range that the model learned: {self._rows:,}, in {names}. "
            "Their intervals may not hold. Are the units the same?"
        ]
