"""Rows that the short-term memory holds, and that the trees will learn as one batch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.encoding.schema import Schema
from artgrove.grove.kept_rows import check_rows
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require, within


class PendingBatch(NamedTuple):
    matrix: Doubles
    targets: Doubles  # numbers, or places of classes
    weights: Doubles
    answers: Doubles  # for a number: those given for its last rows, before they were learned


@dataclass
class PendingRows:
    batches: list[PendingBatch] = field(default_factory=list)
    count: int = 0  # of rows

    def add(self, batch: PendingBatch) -> None:
        self.batches.append(batch)
        self.count += len(batch.targets)

    def joined(self, like: Batch) -> tuple[Batch, Doubles]:
        """The rows and their answers. For numbers, the labels are yet to be set."""
        matrix, targets, weights, answers = map(np.concatenate, zip(*self.batches, strict=True))
        return like.with_rows(matrix, targets, weights), answers

    def convert(self, converted: Callable[[Doubles], Doubles], places: Longs | None) -> None:
        """Bring the rows up to date with new columns, and with each class's new place."""
        for at, (matrix, targets, *rest) in enumerate(self.batches):
            moved = (
                targets if places is None else places[targets.astype(np.int64)].astype(np.float64)
            )
            self.batches[at] = PendingBatch(converted(matrix), moved, *rest)

    def check(self, schema: Schema, classes: int | None) -> None:
        require(self.count == sum(len(one.targets) for one in self.batches), "pending rows")
        for matrix, targets, weights, answers in self.batches:
            check_rows(schema, classes, matrix, targets, weights)
            require(answers.shape == (0 if classes else len(targets),), "pending rows")
            require(within(answers, -1e200, 1e200), "pending rows")
