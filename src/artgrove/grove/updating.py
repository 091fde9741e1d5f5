"""How a grove goes on learning: its voters at once, and its slow stage from kept rows."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from artgrove.boosting.training import TREE_SHARE
from artgrove.boosting.training_set import TrainingSet
from artgrove.core import progress
from artgrove.core.classifier import Batch
from artgrove.grove.estimator import FEWEST_ROWS, Grove
from artgrove.grove.kept_rows import capacity
from artgrove.grove.short_term import ShortTermMemory
from artgrove.kernels.arrays import Doubles

_NOTABLE_ROWS = 8  # of a new class, or far outside a column's range, in one batch
_STACKED_ROWS = 2048  # of a batch, at most


class UpdatingGrove(Grove):
    def _refits(self, batch: Batch) -> bool:
        """While the kept rows are all rows: when they have grown enough, or bring something new."""
        state, kept, count = self.state_, self.state_.kept, len(batch.labels)
        if not (kept and kept.fitted_on):
            return False
        if kept.is_due(count + state.pending.count, capacity(batch.schema, self._budget)):
            return True
        # The voters of a stream have small boxes, among which a new class finds room.
        notable = count >= _NOTABLE_ROWS and not kept.streaming
        return notable and state.is_new_to_trees(batch, _NOTABLE_ROWS)

    def _postpone(self, batch: Batch) -> bool:
        """For a while the short-term memory is enough, and trees learn far quicker in batches."""
        state = self.state_
        few = state.memory and state.pending.count + len(batch.labels) < state.most_pending
        if waits := bool(self.drift and few and state.has_room_for(batch)):
            state.remember(batch)
        return waits

    def _update(self, batch: Batch) -> None:
        state, refits, answers = self.state_, self._refits(batch), None
        if self.drift or state.memory:
            if not state.has_room_for(batch):
                state.extend(batch.take(slice(0)))
            state.memory = state.memory or ShortTermMemory.empty(
                batch, state.quantizer, self._budget
            )
            postponed = state.pending.count
            state.remember(batch)
            batch, answers = state.take_pending(batch)
            if postponed and state.profile:
                state.profile = state.profile.updated(batch.matrix[:postponed])
            if postponed and state.level_counts:
                state.level_counts.add(batch.schema, batch.matrix[:postponed])
        quantizer, memory = state.quantizer, state.memory
        state.extend(batch)
        state.memory = None  # it knows the batch, so its answers would flatter
        self._update_long_term(batch, refits, answers)
        state = self.state_
        if memory and self.drift:
            memory.keep_cells(batch.matrix)
            same = state.quantizer is quantizer
            state.memory = (
                memory if same else memory.requantized(batch, state.quantizer, self._budget)
            )
        state.forget_derived()

    def _update_long_term(self, batch: Batch, refits: bool, answers: Doubles | None) -> None:
        """`answers` are the numbers that the short-term memory gave for the last rows."""
        state, kept = self.state_, self.state_.kept
        due = kept and kept.is_due(len(batch.labels), capacity(batch.schema, self._budget))
        new = kept.add(batch) if kept else batch
        if state.background:
            state.background.count(batch.matrix)
        # Under drift the voters learn first, since they may find that the earlier rows are stale.
        if self.drift or not refits:
            self._before_learning(batch, new if answers is None else batch, answers)
            if state.known:
                weights = batch.weights / state.learner.unit
                state.known.add(batch.matrix, state.outputs(batch), weights)
            if self._update_voters(batch, self._voter_budget if kept else self._budget):
                self._forget(batch)
                return
        if refits:
            with progress.listening(None) if kept.streaming else nullcontext():
                self.state_ = self._fit_state(kept.batch(batch), state.seed, kept.streaming)
            self.state_.detector = self._detector_after_refit(state)
        elif due:
            self._boost_further(kept.batch(batch))
            kept.keep_last(0)

    def _detector_after_refit(self, earlier: Any) -> Any:
        return earlier.detector

    def _before_learning(self, batch: Batch, new: Batch, answers: Doubles | None) -> None:
        """Update the stage weights on some of the batch's rows that have not been learned yet."""
        state, count = self.state_, len(new.labels)
        # Every large batch gives some rows, so that a change is soon noticed.
        large = count >= FEWEST_ROWS
        places = np.arange(0, count, 8) if large else state.learner.stacked_rows(count)
        if not (state.slow and len(places)):
            return
        some, targets = state.slow_rows(new.take(places[-_STACKED_ROWS:]))
        if len(targets):
            slow, rows = state.slow, state.quantized(some.matrix)
            margins = slow.margins(
                state.schema,
                some.matrix,
                rows,
                state.vote_margins(state.learner.ensemble.shares(rows)),
            )
            weights = (some.weights / state.learner.unit).clip(1e-6, 1e6)
            given = slow.loss, margins, targets, weights
            slow.weights, outdated = slow.weights.or_voters(*given)
            if outdated and state.kept and not self.drift:
                state.kept.refit_soon()
            if state.learner.is_usual():
                slow.weights = slow.weights.updated(*given, slow.members)

    def _forget(self, batch: Batch) -> None:
        """Drop what was learned before the rows from which the present voters began."""
        state, rows = self.state_, int(self.state_.learner.class_rows.sum())
        state.slow = state.known = None
        if kept := state.kept:
            kept.keep_last(rows)
            kept.streaming = True

    def _boost_further(self, batch: Batch) -> None:
        state = self.state_
        if not (state.slow and self.boosting):
            return
        batch, targets = state.slow_rows(batch)
        # Rows that came class by class would teach the trees to answer with the latest class.
        shares = np.bincount(batch.labels, minlength=len(batch.classes)) / max(len(targets), 1)
        if len(targets) >= FEWEST_ROWS and state.learner.is_usual(shares):
            seed, slow = state.seed + int(state.learner.class_rows.sum()), state.slow
            given = (
                batch.schema,
                batch.matrix,
                state.quantized(batch.matrix),
                targets,
                batch.weights,
            )
            data = TrainingSet.of(*given, slow.loss, len(slow.classes), np.random.default_rng(seed))
            coding = state.learner.ensemble.forest.quantizer.coding
            slow.boost_further(data, coding, self._budget // TREE_SHARE, seed, self.n_jobs)
