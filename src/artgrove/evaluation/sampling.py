"""Rows with their targets, and even samples of more rows than memory holds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from artgrove.kernels.arrays import Flags


class Rows(NamedTuple):
    X: pl.DataFrame
    y: np.ndarray

    def where(self, mask: Flags) -> "Rows":
        return Rows(self.X.filter(mask), self.y[mask])


def joined(parts: Iterable[Rows]) -> Rows:
    frames, targets = zip(*parts, strict=True)
    return Rows(pl.concat(frames, how="vertical_relaxed"), np.concatenate(targets))


class Reservoir:
    """Each row draws a random key, and the lowest keys stay."""

    def __init__(self, most_rows: int, most_cells: int, seed: int = 0) -> None:
        self._most_rows, self._most_cells = most_rows, most_cells
        self._generator, self._keys = np.random.default_rng(seed), np.empty(0)

    def staying(self, arriving: int, width: int) -> Flags:
        """Which to keep, of the rows kept so far and then those arriving."""
        keys = np.append(self._keys, self._generator.random(arriving))
        most = max(min(self._most_rows, self._most_cells // width), 1)
        staying = keys < (np.partition(keys, most)[most] if len(keys) > most else 1)
        self._keys = keys[staying]
        return staying


class RowSample(Reservoir):
    rows: Rows

    def add(self, part: Rows) -> Rows:
        """Gives the part back, so that a sample can be taken on the way."""
        both = joined([self.rows, part]) if len(self._keys) else part
        self.rows = both.where(self.staying(len(part.y), part.X.width))
        return part


def sampled(parts: Iterable[Rows], most_rows: int, most_cells: int, seed: int) -> Rows:
    sample = RowSample(most_rows, most_cells, seed)
    for part in parts:
        sample.add(part)
    return sample.rows
