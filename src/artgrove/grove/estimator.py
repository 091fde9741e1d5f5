"""What a grove does for classes and for numbers alike: voters, and a slow stage beside them."""

from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass
from itertools import compress
from math import ceil, sqrt
from typing import Any

import numpy as np

from artgrove.boosting.stage import SlowStage
from artgrove.boosting.training import TREE_SHARE, SlowTraining
from artgrove.boosting.training_set import TrainingSet
from artgrove.core import progress
from artgrove.core.classifier import Batch
from artgrove.core.parameters import Array, Count
from artgrove.core.splits import read_groups
from artgrove.encoding.labels import read_weights
from artgrove.explain.marginals import Marginals
from artgrove.grove import fitting
from artgrove.grove.background import Background
from artgrove.grove.base import BaseGrove
from artgrove.grove.kept_rows import KeptRows, capacity
from artgrove.grove.known_rows import KnownRows
from artgrove.grove.learner import Learner
from artgrove.grove.short_term import ShortTermMemory
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.trees.grower import Job
from artgrove.trees.quantizer import FEATURE_STEP, Quantizer
from artgrove.trees.settings import BEST_CUT, OBLIQUE_CUT, RANDOM_CUT, TreeSettings

_VOTERS, _STREAM_VOTERS = 60, 9  # in a stream, 60 gain under a point and cost most of the speed
_FIRST_JOBS = 2  # of each kind, which make 24 voters. The rest are grown only if they would count
# Each kind keeps one job, and one more for each of these shares that the voters' weight passes.
_SHARES = (0.15, 0.28, 0.36, 0.42, 0.48, 0.54, 0.6)
_MANY_ROWS = 100_000  # past which they cost too much
_VOTER_SHARE = 0.6  # of the budget, beside a slow stage and the rows that it keeps
_KNOWN_SHARE = 40  # the rows of a table with copies may take a fortieth
_NOTABLE_ROWS = 8  # of a new class, or far outside a column's range, in one batch
FEWEST_ROWS = 64  # for a slow stage
_STACKED_ROWS, _STACKED_CELLS = 16_384, 2**16
_BOX_FEATURES = 192  # in a wider table boxes span the most relevant features; cuts use them all
_FEWEST_FEATURES, _ROWS_PER_LEAF, _BYTES_PER_FEATURE = 16, 2, 6
# The kinds take turns in this order, a few hierarchies at a time.
_TURNS = np.array([OBLIQUE_CUT, RANDOM_CUT, BEST_CUT])[[0, 1, 2, 0, 1, 0, 2, 1, 0]]


@dataclass
class Fitted:
    """The parts of a new grove."""

    learner: Learner
    slow: SlowStage | None = None
    data: TrainingSet | None = None
    rows: Longs | None = None  # those that were held out
    margins: Doubles | None = None  # the grove's, for those rows


@dataclass(eq=False, repr=False)
class Grove(BaseGrove):
    n_estimators: Count | None = None
    _: KW_ONLY
    boosting: bool = True
    text_features: Array | None = None

    @property
    def _derives(self) -> bool:
        return True

    @property
    def _voter_budget(self) -> int:
        return int(self._budget * (_VOTER_SHARE if self.boosting else 1))

    def _grouped(self, batch: Batch, groups: Any, sample_weight: Any) -> Batch:
        """With the user's groups, less those of rows that weigh nothing."""
        if groups is None:
            return batch
        rows = len(batch.labels) if sample_weight is None else len(sample_weight)
        return batch._replace(
            groups=read_groups(groups, rows)[read_weights(sample_weight, rows) > 0]
        )

    def _rows_for_floor(self, batch: Batch) -> int:
        return len(batch.labels)

    def _voters(self, rows: int, streaming: bool) -> int:
        few = 3 * _FIRST_JOBS * fitting.FOLDS
        usual = few if self.boosting and rows > _MANY_ROWS else _VOTERS
        return int(self.n_estimators or (_STREAM_VOTERS if streaming else usual))

    def _quantizer(self, batch: Batch) -> Quantizer:
        # Where the budget binds, deep hierarchies with narrow boxes beat shallow ones with wide.
        rows = len(batch.labels)
        leaves = self._voters(rows, False) * min(rows, fitting.VOTER_ROWS) / _ROWS_PER_LEAF
        affordable = (
            int(self._voter_budget / leaves / _BYTES_PER_FEATURE) // FEATURE_STEP * FEATURE_STEP
        )
        widest = min(max(affordable, _FEWEST_FEATURES), _BOX_FEATURES)
        return Quantizer.learn(batch.schema, batch.matrix, batch.labels, widest)

    def _jobs(
        self, batch: Batch, features: int, streaming: bool, rng: np.random.Generator
    ) -> list[Job]:
        rows, classes = len(batch.labels), len(batch.classes)
        groups = self._groups(features, self._voters(rows, streaming))
        return fitting.jobs_for(groups, self._voter_budget, rows, classes, streaming, rng)

    def _groups(self, features: int, count: int) -> list[tuple[TreeSettings, int]]:
        root = sqrt(features)
        # For each kind: the cuts tried at a node, and the rows that a leaf may have.
        shapes = {OBLIQUE_CUT: (2, 24), RANDOM_CUT: (ceil(root), 24), BEST_CUT: (ceil(2 * root), 1)}
        run = fitting.FOLDS if count >= 3 * fitting.FOLDS else 1  # so that each kind has a voter
        kinds = np.resize(np.repeat(_TURNS, run), count)
        return [
            (TreeSettings(kind, *shape, 1.0, self._depth, fitting.LEAF_CAP, classic=False), share)
            for kind, shape in shapes.items()
            if (share := int((kinds == kind).sum()))
        ]

    def _stage_classes(self, batch: Batch) -> Longs:
        """Those that the slow stage learns. Others are left to the voters, as later ones are."""
        return np.arange(len(batch.classes))

    def _fit_parts(
        self,
        batch: Batch,
        seed: int,
        streaming: bool,
        run: fitting.Runner | None,
        targets: Doubles,
        loss: int,
        vote_margins: Any,
    ) -> Fitted:
        """`vote_margins` turns the voters' shares into margins under this loss."""
        count, known = len(batch.labels), self._stage_classes(batch)
        classes = len(known)
        rng, quantizer = np.random.default_rng(seed), self._quantizer(batch)
        voters = fitting.VoterTraining(batch, quantizer, self.n_jobs)
        jobs = self._jobs(batch, len(quantizer.coding.column), streaming, rng)
        data = TrainingSet.of(
            batch.schema,
            batch.matrix,
            voters.rows,
            targets,
            batch.weights * np.isin(batch.labels, known),
            loss,
            classes,
            rng,
            batch.groups,
        )
        slow = SlowTraining(data, quantizer.coding, self._budget, seed)
        eligible = np.flatnonzero(data.folds[voters.order] < data.models)
        most = int(np.clip(_STACKED_CELLS // data.outputs, len(voters.validation), _STACKED_ROWS))
        voters.validation = fitting.validation_rows(eligible, len(batch.classes), most)
        boosts = self.boosting and count >= FEWEST_ROWS
        adapts = boosts and self.n_estimators is None and run is None
        waits = (fitting.turns(jobs) >= _FIRST_JOBS) & adapts
        first, later = list(compress(jobs, ~waits)), list(compress(jobs, waits))
        voters.grow(first, run=run, beside=slow.begin if boosts else lambda: None)
        held_out = voters.stack(count)
        if len(held_out.rows) == 0:
            return Fitted(Learner.of(voters, held_out, self._voter_budget))
        votes = vote_margins(held_out.shares[:, known])
        if not self.boosting:
            learner = Learner.of(voters, held_out, self._voter_budget)
            return Fitted(learner, None, data, held_out.rows, votes)
        if boosts:
            slow.boost(held_out.rows, votes, self.n_jobs)
        stage, margins = slow.stage(held_out.rows, votes, known)
        if later and stage.weights.voter_share >= _SHARES[_FIRST_JOBS - 1]:
            voters.grow(later)
            held_out = voters.stack(count)
            votes = vote_margins(held_out.shares[:, known])
            stage, margins = slow.stage(held_out.rows, votes, known)
        if adapts and not streaming:
            voters.keep(1 + int(np.searchsorted(_SHARES, stage.weights.voter_share)))
        return Fitted(
            Learner.of(voters, held_out, self._voter_budget), stage, data, held_out.rows, margins
        )

    def _complete(self, state: Any, batch: Batch, streaming: bool, keeps_rows: bool) -> Any:
        state.marginals = state.marginals or Marginals.learn(batch.schema, batch.matrix)
        state.background = Background.learn(batch, np.random.default_rng(state.seed))
        state.kept = KeptRows.after_fit(batch, self._budget, streaming) if keeps_rows else None
        return state

    def _learn_copies(self, state: Any, batch: Batch, rows: Longs, answers: Doubles) -> None:
        """`answers` are for held-out `rows`. Under drift, a copy's target may be stale."""
        if batch.groups is not None and not self.drift:
            room = self._budget // _KNOWN_SHARE
            state.known = KnownRows.fit(batch, state.outputs(batch), rows, answers, room)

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
            self.state_.origin = state.origin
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
        some, targets = state.slow_rows(new.take(places[-_STACKED_ROWS // 8 :]))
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
