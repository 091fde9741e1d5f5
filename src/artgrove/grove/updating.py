"""How a grove goes on learning: its voters at once, and its slow stage from kept rows."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from artgrove.boosting.training import TREE_SHARE
from artgrove.boosting.training_set import TrainingSet
from artgrove.core import progress
from artgrove.core.classifier import Batch
from artgrove.grove.estimator import FEWEST_ROWS, Fitted, Grove
from artgrove.grove.kept_rows import NOTABLE_ROWS, capacity, scale_rows
from artgrove.grove.learner import FIRST_ROWS, next_fit
from artgrove.grove.pending_rows import PendingRows
from artgrove.grove.short_term import ShortTermMemory
from artgrove.grove.single_rows import FEW_ROWS
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.trees.quantizer import Quantizer

_SORTED_GROWTH = 1.15  # of the rows from one fit to the next, while the shares of classes change
_FEW_KEPT, _FEW_NEW = 0.5, 0.2  # shares of all rows
_WORSE = 1.15  # times the held-out error
_STACKED_ROWS = 2048  # of a batch, at most


class UpdatingGrove(Grove):
    def _state_of(
        self,
        kind: type,
        batch: Batch,
        parts: Fitted,
        seed: int,
        streaming: bool,
        answers: Doubles | None = None,
        **fields: Any,
    ) -> Any:
        """A new grove's state of this `kind`. `answers` are those for the held-out rows."""
        common = batch.schema, batch.classes, parts.learner, seed, batch.class_weights
        state = kind(*common, slow=parts.slow, **fields)
        if parts.rows is not None and answers is not None:
            self._learn_copies(state, batch, parts.rows, answers)
        return self._complete(state, batch, streaming, keeps_rows=True)

    def _quantizer(self, batch: Batch) -> Quantizer:
        quantizer = super()._quantizer(batch)
        if (rows := batch.scale_rows) is None:
            return quantizer
        scales = batch.schema, batch.matrix[rows], batch.labels[rows]
        return Quantizer.learn(*scales, quantizer.widest)

    @property
    def _online_budget(self) -> int:
        return self._voter_budget if self.state_.kept else self._budget

    def _update(self, batch: Batch) -> None:
        self._learn_pending()
        state, answers = self.state_, None
        batch = state.labelled(batch)
        if self.drift:
            if not state.has_room_for(batch):
                state.extend(batch.take(slice(0)))
            if not state.memory:
                state.memory = ShortTermMemory.empty(batch, state.quantizer, self._budget)
            answers = state.remember(batch)
        self._update_long_term(batch, answers, None)

    def _learn_pending(self) -> None:
        """Give the pending rows to the parts that have not yet learned them."""
        earlier, pending = self.state_, self.state_.pending
        if pending.count:
            batch, earlier.pending = earlier.pending_batch(), PendingRows()
            with self._profiling(earlier, batch.matrix):
                self._update_long_term(batch, pending.answers, pending)

    def _update_long_term(
        self, batch: Batch, answers: Doubles | None, pending: PendingRows | None
    ) -> None:
        """`answers` are the numbers given for the last rows. With `pending`, the batch is those."""
        state, kept = self.state_, self.state_.kept
        quantizer, memory = state.quantizer, state.memory
        single = pending is not None or len(batch.labels) < FEW_ROWS
        by_row = bool(single and kept and self._learns_by_row)
        due = self._is_due(batch, pending is None, by_row)
        refits = self._refits(batch, due, by_row)
        state.extend(batch)
        state.memory = None  # it knows the batch, so its answers would flatter
        new = kept.add(batch, single) if kept else batch
        if state.background:
            state.background.count(batch.matrix)
        # Under drift the voters learn first, since they may find that the earlier rows are stale.
        replaced, refitted = False, refits and not self.drift and self._refit(batch, by_row)
        if not refitted:
            self._before_learning(batch, new if answers is None else batch, answers, pending)
            if state.known:
                weights = batch.weights / state.learner.unit
                state.known.add(batch.matrix, state.outputs(batch), weights)
            replaced = self._update_voters(batch, self._online_budget, pending)
        if replaced:
            self._forget()
        elif refits and self.drift:
            self._refit(batch, by_row)
        elif due and not refitted:
            self._boost_further(kept.batch(batch, kept.sampled))
            kept.thin(state.labelled(kept.batch(batch)), self._capacity)
        state = self.state_
        if memory and self.drift:
            memory.keep_cells(batch.matrix)
            same = state.quantizer is quantizer
            state.memory = (
                memory if same else memory.requantized(batch, state.quantizer, self._budget)
            )
        state.forget_derived()

    @property
    def _capacity(self) -> int:
        return capacity(self.state_.schema, self._budget)

    @property
    def _learns_by_row(self) -> bool:
        """Whether single rows leave it without a slow stage."""
        return False

    @property
    def _rows_until_fit(self) -> int:
        """If it learns by row."""
        kept = self.state_.kept
        return next_fit(kept.fitted_on or FIRST_ROWS) - len(kept.table)

    def _is_due(self, batch: Batch, one_batch: bool, by_row: bool) -> bool:
        """Whether it is time to learn from the kept rows, once they have this batch."""
        kept, count = self.state_.kept, len(batch.labels)
        if not kept:
            return False
        if by_row:  # once the scales are set, the voters go on by themselves
            return count >= min(self._rows_until_fit, self._capacity + 1 - len(kept.table))
        return kept.is_due(count, capacity(batch.schema, self._budget), one_batch)

    def _refits(self, batch: Batch, due: bool, by_row: bool) -> bool:
        """A fit on a sample loses what the other rows taught, so it needs something new."""
        state, kept = self.state_, self.state_.kept
        if not (kept and (kept.fitted_on or (kept.sampled and self._fits_samples(batch)))):
            return False
        if due and kept.fitted_on:
            return True
        if state.has_new_range(batch):
            return True
        # Leaves keep boxes and no rows, so they learn a class that they have hardly seen far worse
        # than a fit does. But those of a stream are small, and a new class finds room among them.
        seen = state.class_rows_before(batch)
        counts = np.bincount(batch.labels, minlength=len(seen))
        young = (counts >= NOTABLE_ROWS) & (counts > seen / 2)
        if kept.sampled:  # a large batch of the usual classes brings nothing new
            young &= counts / counts.sum() > 2 * seen / seen.sum()
        if not kept.streaming and young.any():
            return True
        if by_row or self.drift:
            return False
        if batch.classes is not state.classes:
            return due
        grown = (seen + counts).sum() >= _SORTED_GROWTH * kept.class_rows.sum() >= FEWEST_ROWS
        follows = grown and (kept.streaming or batch.targets is not None)
        return bool(due or follows) and kept.is_outdated(seen + counts)

    def _fits_samples(self, batch: Batch) -> bool:
        return not self.drift  # where new voters take up what is new

    def _refit(self, batch: Batch, by_row: bool) -> bool:
        """False if the new fit is on a sample, and would lose too much of what was learned."""
        earlier, kept = self.state_, self.state_.kept
        rows = earlier.labelled(kept.batch(batch))
        given = rows._replace(scale_rows=scale_rows(rows))
        counts = earlier.learner.class_rows + np.bincount(batch.labels, None, len(batch.classes))
        if kept.sampled and batch.targets is None:
            given = given._replace(weights=rows.weights * kept.emphasis(rows.labels, counts))
        with progress.listening(None) if kept.streaming else nullcontext():
            state = self._fit_again(given, earlier.seed, kept.streaming, by_row)
        if kept.sampled:
            if self._loses(state, batch, counts):
                return False
            rows = state.labelled(rows)
            state.class_weights = rows.class_weights
            if batch.targets is not None:  # the bins are new
                counts = np.ceil(state.class_weights / state.class_weights.sum() * counts.sum())
            state.learner.stand_for(counts.astype(np.int64), earlier.learner.unit)
            state.kept, kept.class_rows = kept, state.learner.class_rows
            kept.thin(rows, self._capacity)
        state.detector, state.profile = self._detector_after_refit(earlier), earlier.profile
        self.state_ = state
        return True

    def _loses(self, state: Any, batch: Batch, class_rows: Longs) -> bool:
        """Whether a fit on the sample errs clearly more, though most rows are of the old kind."""
        earlier, rows = self.state_, class_rows.sum()
        if not earlier.slow or len(earlier.kept.table) > _FEW_KEPT * rows:
            return False
        if batch.targets is None:
            new = 1 - class_rows[earlier.slow.classes].sum() / rows
        else:
            new = float(earlier.kept.is_outdated(class_rows))
        before, after = earlier.held_out_error, state.held_out_error
        return bool(new < _FEW_NEW and after > _WORSE * before + new)

    def _fit_again(self, batch: Batch, seed: int, streaming: bool, by_row: bool) -> Any:
        return self._fit_state(batch, seed, streaming)

    def _detector_after_refit(self, earlier: Any) -> Any:
        return earlier.detector

    def _before_learning(
        self, batch: Batch, new: Batch, answers: Doubles | None, pending: PendingRows | None
    ) -> None:
        """Update the stage weights on some of the batch's rows that have not been learned yet."""
        state, slow, count = self.state_, self.state_.slow, len(new.labels)
        if not slow:
            return
        # Every large batch gives some rows, so that a change is soon noticed.
        large, ensemble = count >= FEWEST_ROWS and not pending, state.learner.ensemble
        places = np.arange(0, count, 8) if large else state.learner.stacked_rows(count)
        if not len(places):
            return
        tried = new.take(places[-_STACKED_ROWS:])
        some, targets = state.slow_rows(tried)
        if len(targets):
            rows = state.quantized(some.matrix)
            if pending:
                votes = pending.votes_of(0, state.learner)[np.isin(tried.labels, slow.classes)]
                shares = ensemble.stacking.combine(votes).astype(np.float64)
            else:
                shares = ensemble.shares(rows)
            margins = slow.margins(state.schema, some.matrix, rows, state.vote_margins(shares))
            weights = (some.weights / state.learner.unit).clip(1e-6, 1e6)
            given = slow.loss, margins, targets, weights
            slow.weights, outdated = slow.weights.or_voters(*given)
            if outdated and state.kept and not self.drift:
                state.kept.refit_soon()
            if state.learner.is_usual():
                slow.weights = slow.weights.updated(*given, slow.members)

    def _forget(self) -> None:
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
