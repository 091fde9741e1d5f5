"""Single rows that the voters and the short-term memory have learned, and the other parts not yet.

Those parts cost far more for each call than for each row, so they take the rows as one batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from artgrove.encoding.schema import Schema
from artgrove.grove.kept_rows import check_rows
from artgrove.grove.learner import Learner
from artgrove.kernels.arrays import Doubles, Floats, Longs
from artgrove.kernels.checks import require, within
from artgrove.trees.row_kernels import CELLS, GIVEN, TARGET, WEIGHT
from artgrove.trees.settings import READ_OUTS


@dataclass
class PendingRows:
    """The arrays have room for the rows that are still to come, and are zero there."""

    table: Doubles = field(default_factory=lambda: np.zeros((0, 0)))
    errors: Longs = field(default_factory=lambda: np.zeros((0, 0), np.int64))  # (learners, rows)
    votes: list[Floats] = field(default_factory=list)  # of each learner, for its `stacked_rows`
    count: int = 0
    observed: int = 0  # rows whose errors the drift detector has had

    @classmethod
    def with_room(cls, rows: int, schema: Schema, learners: Sequence[Learner]) -> "PendingRows":
        votes = [np.zeros(_shape_of_votes(one, rows), np.float32) for one in learners]
        errors = np.zeros((len(learners), rows), np.int64)
        return cls(np.zeros((rows, CELLS + schema.width)), errors, votes)

    @property
    def rows(self) -> tuple[Doubles, Doubles, Doubles]:
        """The matrix, the numbers or places of classes, and the weights."""
        table = self.table[: self.count]
        return table[:, CELLS:].copy(), table[:, TARGET].copy(), table[:, WEIGHT].copy()

    @property
    def answers(self) -> Doubles:
        """The numbers, or under drift the classes, given for the rows before they were learned."""
        return self.table[: self.count, GIVEN]

    @property
    def new_errors(self) -> Longs:
        return self.errors[:, self.observed : self.count]

    @property
    def new_misses(self) -> int:
        """Among the rows of `new_errors`, those that the whole grove did not get right."""
        rows = self.table[self.observed : self.count]
        return int(np.count_nonzero(rows[:, GIVEN] != rows[:, TARGET]))

    def votes_of(self, place: int, learner: Learner) -> Floats:
        """(stacked rows, groups · READ_OUTS, classes) of the learner at this place."""
        rows, groups, read_outs, classes = _shape_of_votes(learner, self.count)
        return self.votes[place][:rows].reshape(rows, groups * read_outs, classes)

    def keep_first(self, count: int, learners: Sequence[Learner]) -> None:
        self.count, self.table[count:], self.errors[:, count:] = count, 0, 0
        for votes, learner in zip(self.votes, learners, strict=True):
            votes[len(learner.stacked_rows(count)) :] = 0

    def check(self, schema: Schema, classes: int | None, learners: Sequence[Learner]) -> None:
        room, part = len(self.table), "pending rows"
        require(0 <= self.observed <= self.count <= room, part)
        if room:
            shapes = [_shape_of_votes(one, room) for one in learners]
            require(self.table.shape == (room, CELLS + schema.width), part)
            require(self.errors.shape == (len(learners), room) and within(self.errors, 0, 1), part)
            require([votes.shape for votes in self.votes] == shapes, part)
            require(all(within(votes, 0, 2) for votes in self.votes), part)
            require(within(self.answers, -1e200, 1e200), part)
            check_rows(schema, classes, *self.rows)


def _shape_of_votes(learner: Learner, rows: int) -> tuple[int, int, int, int]:
    ensemble = learner.ensemble
    return len(learner.stacked_rows(rows)), len(ensemble.groups), READ_OUTS, ensemble.classes
