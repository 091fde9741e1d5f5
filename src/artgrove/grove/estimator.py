"""What a grove does for classes and for numbers alike: voters, and a slow stage beside them."""

from dataclasses import KW_ONLY, dataclass
from itertools import compress
from math import ceil, sqrt
from typing import Any

import numpy as np

from artgrove.boosting.stage import SlowStage
from artgrove.boosting.training import SlowTraining
from artgrove.boosting.training_set import TrainingSet
from artgrove.core.classifier import Batch
from artgrove.core.parameters import Array, Count
from artgrove.core.splits import read_groups
from artgrove.encoding.labels import read_weights
from artgrove.explain.marginals import Marginals
from artgrove.grove import fitting
from artgrove.grove.background import Background
from artgrove.grove.base import BaseGrove
from artgrove.grove.kept_rows import KeptRows
from artgrove.grove.known_rows import KnownRows
from artgrove.grove.learner import Learner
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
            needed = stage.weights.voter_share > 0 or classes < len(batch.classes) or self.drift
            most = needed + int(np.searchsorted(_SHARES, stage.weights.voter_share))
            held_out = held_out._replace(stacking=voters.keep(most, held_out.stacking))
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
