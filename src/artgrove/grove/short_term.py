"""The latest rows of a drifting stream, which correct the grove's answers.

Their nearest neighbours, their fading means and a linear model are stacked with the grove. The
stacking weights are learned on each batch before the memory holds it, so they suit the distance at
which the user predicts: the last label says much of the next row, and little of the next thousand.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.encoding.record import Record
from artgrove.encoding.schema import Schema
from artgrove.grove import short_term_kernels as kernels
from artgrove.grove.short_term_kernels import ANSWER, ERROR, GROVE, MEMBERS, SEEN, WINDOWS, Arrays
from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.kernels.checks import require, within
from artgrove.trees.quantizer import Quantizer

MOST_ROWS = WINDOWS[-1]
_BUDGET_SHARE = 20


@dataclass
class ShortTermMemory(Record):
    """Most fields are described in `Arrays`."""

    rows: Shorts
    targets: Doubles
    weights: Doubles
    metric: Shorts
    coefficients: Doubles
    centre: Doubles
    running: Doubles
    stacking: Doubles
    numeric: bool
    covariance: Doubles  # of the stacking weights
    matrix: Doubles  # the cells of the latest rows that the trees have learned, without words
    overwritten: ClassVar = (
        *("rows", "targets", "weights", "coefficients"),
        *("centre", "running", "stacking", "covariance"),
    )

    @classmethod
    def empty(cls, batch: Batch, quantizer: Quantizer, budget: int) -> Self:
        """For rows like these."""
        width, columns = quantizer.width, len(batch.schema.columns)
        affordable = budget // _BUDGET_SHARE // (8 * columns + 2 * width + 16)
        size, numeric = min(max(affordable, WINDOWS[0]), MOST_ROWS), batch.targets is not None
        return cls(
            np.zeros((size, width), np.int16),
            np.zeros(size),
            np.ones(size),
            quantizer.metric,
            np.zeros((1 if numeric else len(batch.classes), width + 1)),
            np.zeros(width),
            np.zeros(3),
            np.eye(MEMBERS)[GROVE].copy(),
            numeric,
            kernels.VARIANCE * np.eye(MEMBERS),
            np.zeros((0, columns)),
        )

    @cached_property
    def arrays(self) -> Arrays:
        for name, value in self.__getstate__().items():
            if isinstance(value, np.ndarray):  # read-only if the model is mapped from a file
                setattr(self, name, np.require(value, requirements="W"))
        return Arrays._make(getattr(self, name) for name in Arrays._fields)

    def correct(self, rows: Shorts, answers: Doubles) -> Doubles:
        """From the grove's probabilities for these rows, or its numbers as (rows, 1)."""
        return recall(self, rows, answers)[:, ANSWER].copy()

    @property
    def seen(self) -> int:
        return int(self.running[SEEN])

    def learn(
        self, rows: Shorts, found: Doubles, targets: Doubles, weights: Doubles, unit: float
    ) -> None:
        """`found` is from `recall`, before the grove learns the rows. `unit` is a usual weight."""
        kernels.learn(self.arrays, self.covariance, rows, found, targets, weights, unit)

    def keep_cells(self, matrix: Doubles) -> None:
        """Of the rows learned since the last call."""
        size, columns = len(self.rows), self.matrix.shape[1]
        self.matrix = np.vstack([self.matrix, matrix[-size:, :columns]])[-size:].copy()

    def requantized(self, batch: Batch, quantizer: Quantizer, budget: int) -> Self:
        """For a grove with new features. The linear model starts again, from the rows held."""
        new, seen = self.empty(batch, quantizer, budget), self.seen
        new.stacking, new.covariance = self.stacking, self.covariance
        new.running[ERROR] = self.running[ERROR]
        order = np.arange(seen - len(self.matrix), seen) % len(self.rows)
        rows = quantizer.transform(self.matrix)
        kernels.remember(new.arrays, rows, self.targets[order], self.weights[order])
        new.keep_cells(self.matrix)
        return new

    def extend(self, columns: int, places: Longs | None, classes: int) -> None:
        """Make room for new columns, and move each class to its place among more classes."""
        if more := columns - self.matrix.shape[1]:
            self.matrix = np.pad(self.matrix, ((0, 0), (0, more)), constant_values=np.nan)
        if places is not None:
            coefficients = np.zeros((classes, self.coefficients.shape[1]))
            coefficients[places] = self.coefficients
            self.coefficients = coefficients
            self.targets = places[self.targets.astype(np.int64)].astype(np.float64)
            self.forget_derived()

    def check(self, width: int, classes: int | None) -> None:
        size, part = len(self.rows), "short-term memory"
        require(size > 0 and self.rows.shape == (size, width), part)
        require(self.targets.shape == self.weights.shape == (size,), part)
        require(self.metric.shape == self.centre.shape == (width,), part)
        require(self.numeric == (classes is None), part)
        require(self.coefficients.shape == (classes or 1, width + 1), part)
        require(self.running.shape == (3,) and self.stacking.shape == (MEMBERS,), part)
        require(within(self.running, 0, 1e300) and 1 <= self.running[SEEN] < 2**53, part)
        require(within(self.targets, *((0, classes - 1) if classes else (-1e150, 1e150))), part)
        require(within(self.weights, *kernels.WEIGHTS) and within(self.metric, 0, 32767), part)
        numbers = np.r_[self.coefficients.ravel(), self.centre, self.stacking]
        require(within(numbers, -1e200, 1e200), part)

    def check_training(self, schema: Schema, pending: int) -> None:
        part = "short-term memory"
        held = min(len(self.rows), self.seen - pending)
        require(self.matrix.shape[1:] == (len(schema.columns),), part)
        require(len(self.matrix) <= held, part)
        require(within(np.nan_to_num(self.matrix), -1e300, 1e300), part)
        require(self.covariance.shape == (MEMBERS,) * 2 and within(self.covariance, -1, 1), part)


def recall(memory: ShortTermMemory | None, rows: Shorts, answers: Doubles) -> Doubles:
    """What `combine` finds. Without any remembered row, the answers stay as they are."""
    found = np.zeros((len(rows), ANSWER + 1, answers.shape[1]))
    if memory and memory.seen:
        kernels.combine(memory.arrays, rows, answers, found)
    else:
        found[:, ANSWER] = answers
    return found
