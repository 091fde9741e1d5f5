"""How a grove learns single rows: its voters at once, and its other parts a little later."""

from dataclasses import fields
from functools import cache
from operator import attrgetter, is_
from typing import Any

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.core.interrupts import all_or_nothing, raise_plainly
from artgrove.grove.drift import STEP
from artgrove.grove.pending_rows import PendingRows
from artgrove.grove.single_row_kernels import LEARNED
from artgrove.grove.single_rows import FEW_ROWS, RowLearner
from artgrove.grove.updating import UpdatingGrove
from artgrove.kernels.arrays import Doubles
from artgrove.trees.row_kernels import CELLS

_MOST_PENDING, _BUDGET_SHARE = 1024, 40
# A slow stage and intervals are no further behind than this, or than an eighth of the rows.
_MOST_BEHIND, _ROW_SHARE = 64, 8
_NOTHING_FOUND = np.zeros((0, 0, 0))


class RowUpdatingGrove(UpdatingGrove):
    def _learn_few(self, batch: Batch) -> bool:
        state = self.state_
        if len(batch.labels) >= FEW_ROWS or not state.has_room_for(batch):
            return False
        learner = self._row_learner(state)
        given = np.array([batch.numbers, batch.weights, batch.labels])
        return learner is not None and self._learn_rows(learner, batch.matrix, given)

    def _row_learner(self, state: Any) -> Any:
        """None if it cannot learn rows in this way."""
        learner, parameters = state.row_learner, _parameters_of(type(self))(self)  # type: ignore[arg-type]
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
        elif state.kept:
            limits.append(self._rows_until_fit)
        return int(max(min(limits), 1))

    def _learn_rows(self, learner: RowLearner, matrix: Doubles, given: Doubles) -> bool:
        """False, with nothing changed, if they must be learned as any other batch is.

        `given` has their targets, weights and labels. As in `all_or_nothing`, the caller must make
        no call after this one.
        """
        state, pending, found = self.state_, learner.pending, _NOTHING_FOUND
        count, earlier = pending.count, (state.pending, state.detector, pending.observed)
        try:
            if learner.needs_answers:
                found = state.recall(matrix)
            if learned := learner.learn(matrix, given, found) == LEARNED:
                state.pending, state.last_row = pending, None
                pending.count = now = count + len(matrix)
                looks = now - pending.observed >= STEP and self.drift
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
        detector, alarm = state.detector.after_pending(state.learner, pending)
        if alarm or detector.is_won:
            return True
        state.detector, pending.observed = detector, pending.count
        return False


@cache
def _parameters_of(kind: Any) -> attrgetter:
    return attrgetter(*(field.name for field in fields(kind)))
