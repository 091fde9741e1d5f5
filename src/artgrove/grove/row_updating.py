"""How a grove learns single rows: its voters at once, and its other parts a little later."""

from dataclasses import fields
from functools import cache
from operator import attrgetter, is_
from typing import Any

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.core.interrupts import all_or_nothing, raise_plainly
from artgrove.grove.pending_rows import PendingRows
from artgrove.grove.single_row_kernels import CELLS, LEARNED
from artgrove.grove.single_rows import FEW_ROWS, RowLearner
from artgrove.grove.updating import UpdatingGrove
from artgrove.kernels.arrays import Doubles, Longs

_MOST_PENDING, _BUDGET_SHARE = 512, 40
# A slow stage and intervals are no further behind than this, or than an eighth of the rows.
_MOST_BEHIND, _ROW_SHARE = 64, 8
_STEP = 32  # rows between looks at the error
_NOTHING_FOUND = np.zeros((0, 0, 0))


class RowUpdatingGrove(UpdatingGrove):
    def _learn_few(self, batch: Batch) -> bool:
        state = self.state_
        if len(batch.labels) >= FEW_ROWS or not state.has_room_for(batch):
            return False
        learner, given = self._row_learner(state), np.array([batch.numbers, batch.weights])
        return bool(learner) and self._learn_rows(
            learner, batch.matrix, state.labelled(batch).labels, given
        )

    def _row_learner(self, state: Any) -> Any:
        """None if it cannot learn rows in this way."""
        learner, parameters = state.row_learner, _parameters_of(self.__class__)(self)
        if learner and all(map(is_, parameters, learner.parameters)):
            return learner
        self._check_parameters()
        if bool(self.drift) != bool(state.memory) or state.known or not state.background:
            return None
        pending, learners = state.pending, state.detector.learners(state.learner)
        if not pending.count:
            pending = PendingRows.with_room(self._pending_room(state), state.schema, learners)
        state.forget_derived()  # the trees move to arrays with room to grow
        state.row_learner = RowLearner(state, pending, self._online_budget, parameters)
        return state.row_learner

    def _pending_room(self, state: Any) -> int:
        learners, learned = state.detector.learners(state.learner), state.learner.class_rows.sum()
        affordable = self._budget // _BUDGET_SHARE // (8 * (CELLS + state.schema.width + 2))
        limits = [_MOST_PENDING, affordable, *(one.rows_until_review for one in learners)]
        if state.kept and not self._learns_by_row:
            limits += [_MOST_BEHIND, learned // _ROW_SHARE]
        elif state.kept and (rows := state.kept.rows_until_due) > 0:
            limits.append(rows)
        return int(max(min(limits), 1))

    def _learn_rows(
        self, learner: RowLearner, matrix: Doubles, labels: Longs, given: Doubles
    ) -> bool:
        """False, with nothing changed, if they must be learned as any other batch is.

        `given` has their targets and their weights. As in `all_or_nothing`, the caller must make
        no call after this one.
        """
        state, pending, found = self.state_, learner.pending, _NOTHING_FOUND
        if learner.needs_answers:
            found = state.recall(matrix)
        count, earlier = pending.count, (state.pending, state.detector, pending.observed)
        try:
            if learned := learner.learn(matrix, labels, given, found) == LEARNED:
                state.pending, state.last_row = pending, None
                pending.count = now = count + len(matrix)
                looks = now - pending.observed >= _STEP and self.drift
                if now == learner.room or (looks and self._finds_change(state, pending)):
                    all_or_nothing(self, self._learn_pending)
            else:
                learner.undo(state, count, len(matrix))
            return learned
        except BaseException as error:
            learner.undo(state, count, len(matrix))
            state.pending, state.detector, pending.observed = earlier
            raise_plainly(error)

    def _finds_change(self, state: Any, pending: PendingRows) -> bool:
        """Whether the latest errors call for a challenger, or for it to take over."""
        detector, alarm = state.detector.after(state.learner, pending.new_errors)
        if alarm or detector.is_won:
            return True
        state.detector, pending.observed = detector, pending.count
        return False


@cache
def _parameters_of(kind: Any) -> attrgetter:
    return attrgetter(*(field.name for field in fields(kind)))
