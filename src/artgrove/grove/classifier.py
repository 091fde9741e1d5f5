"""The default model for classes."""

from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from artgrove.boosting.stage import class_probabilities, vote_margins
from artgrove.boosting.training import MOST_CLASSES
from artgrove.core.classifier import Batch
from artgrove.grove.base import BaseGrove, BaseGroveClassifier
from artgrove.grove.estimator import FEWEST_ROWS, Fitted
from artgrove.grove.fitting import Runner
from artgrove.grove.precompile import compiling_ahead
from artgrove.grove.row_updating import RowUpdatingGrove
from artgrove.grove.state import GroveState
from artgrove.grove.suggestions import SuggestMixin
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.losses import LOGISTIC, SOFTMAX
from artgrove.trees.quantizer import WIDEST, Quantizer
from artgrove.trees.settings import NO_CAP, PRUNE, RANDOM_CUT, TreeSettings

_CLASSIC_BRANCHES = 32
_ROW_VOTERS, _DRIFT_VOTERS = 6, 3  # for single rows. The short-term memory makes up for more
_MOST_STREAM_CLASSES = 12  # with more, boosting costs a stream twenty times the time for no gain
_MOST_TEXT_CLASSES = 512  # that the linear model takes on for the sake of words
_RARE_ROWS, _RARE_SHARE = 10, 0.01  # below both, boosting stops before it has learned a class


@dataclass(eq=False, repr=False)
class GroveClassifier(RowUpdatingGrove, BaseGroveClassifier, SuggestMixin):
    """Trees of cuts with ARTMAP networks at their leaves, and a boosted stage. It needs no tuning.

    Each voting tree cuts the rows into small groups, and gives every group that is still mixed an
    ARTMAP with its own feature weights. Boosted trees and a linear model sum the weak effects that
    the voters miss. Rows that each part had not yet learned decide how much it counts.

    Parameters
    ----------
    n_estimators
        Voting trees. None is 4 to 60, by how much they count; and 9 in a stream from empty.
    boosting
        False leaves out the slow stage, and the rows that are kept for it.
    max_depth
        Levels. With 1, each voter is a single network that sees the rows in an order of its own.
    network : "tuned" or "classic"
        "classic" puts the textbook ARTMAP at every node, grows by prune-and-grow, and gives each
        hierarchy one whole vote.
    text_features
        Names or places of columns that are free text, whatever they look like.
    class_weight : None, "balanced", or a weight for each label
    max_megabytes
        The most that the model may take, however many rows it learns.
    drift
        Whether `partial_fit` retires the voters once new ones, raised on recent rows, do better.
        Classes that those rows lack are then forgotten. A short-term memory of the latest rows
        also corrects each answer, so the order of the rows counts.
    n_jobs
        Threads. The result does not depend on it.

    >>> X = np.arange(40).reshape(20, 2)
    >>> GroveClassifier(random_state=0).fit(X, X[:, 0] > 19).predict([[3, 4], [90, 91]]).tolist()
    [False, True]
    """

    _classic: ClassVar[dict[str, Any]] = {
        "n_estimators": 5,
        "max_depth": 1,
        "network": "classic",
        "boosting": False,
    }

    _random_cuts_only = False  # one kind of voter is fitted in half the time of three

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Forget everything, then learn from these rows.

        The rows of one of the `groups` stay on one side of every inner split, as copies always do.
        """
        batch = self._batch(None, X, y, None, sample_weight)
        with self._profiling(None, batch.matrix), compiling_ahead(self.n_jobs):
            self.state_ = self._fit(self._grouped(batch, X, groups, sample_weight))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        state = self._fitted()
        predictor = self.class_weight is None and state.row_predictor
        if predictor and (matrix := state.row_reader.matrix(X)) is not None:
            label, found = predictor.predict(matrix)
            if label >= 0:
                state.last_row = matrix.tobytes(), found
                return state.classes[label : label + 1].copy()
        return self._predict(self._read(X))

    def _learn_row(self, state: Any, X: Any, y: Any) -> bool:
        reader = state.row_reader
        if self.class_weight is not None or (matrix := reader.matrix(X)) is None:
            return False
        if (label := reader.label(y)) is None or (learner := self._row_learner(state)) is None:
            return False
        return self._learn_rows(learner, matrix, label)

    @property
    def _learns_by_row(self) -> bool:
        """Boosted trees would take most of the time of a row."""
        state = self.state_
        return state.kept.streaming and not state.slow and state.schema.numeric

    def _for_single_rows(self) -> Self:
        model = copy(self)
        if self.n_estimators is None:
            model.n_estimators = _DRIFT_VOTERS if self.drift else _ROW_VOTERS
            model._random_cuts_only = self.drift
        return model

    @property
    def _derives(self) -> bool:
        return self.network != "classic"

    @property
    def oob_score_(self) -> float:
        """Accuracy on up to 16,384 rows, each predicted by parts that had not yet learned it."""
        score = self._fitted().learner.held_out_score
        if score is None:
            raise AttributeError(
                "No rows were held out: they were too few, or network is 'classic'."
            )
        return score

    def _doubt(self, matrix: Doubles) -> Doubles:
        """1 less the margin between the two likeliest classes."""
        blocks = self._probability_blocks(matrix)
        shares = np.vstack([np.sort(one, axis=1)[:, -2:].copy() for _, one in blocks])
        return 1 - shares[:, -1] + shares[:, -2:-1].sum(axis=1)  # there may be only one

    def _quantizer(self, batch: Batch) -> Quantizer:
        if self.network == "classic":
            return Quantizer.learn(batch.schema, batch.matrix, None, WIDEST)
        return super()._quantizer(batch)

    def _groups(self, features: int, count: int) -> list[tuple[TreeSettings, int]]:
        if self.network != "classic":
            groups = super()._groups(features, count)
            if self._random_cuts_only:
                return [(one, count) for one, _ in groups if one.splitter == RANDOM_CUT]
            return groups
        return [
            (
                TreeSettings(PRUNE, _CLASSIC_BRANCHES, 1, 1.0, self._depth, NO_CAP, classic=True),
                count,
            )
        ]

    def _stage_classes(self, batch: Batch) -> Longs:
        rows = np.bincount(batch.labels)
        return np.flatnonzero(rows >= min(_RARE_ROWS, _RARE_SHARE * len(batch.labels)))

    def _can_boost(self, batch: Batch, streaming: bool) -> bool:
        most = _MOST_STREAM_CLASSES if streaming else MOST_CLASSES
        most = _MOST_TEXT_CLASSES if batch.schema.words else most
        return self.boosting and len(batch.classes) <= most

    def _fits_samples(self, batch: Batch) -> bool:
        return super()._fits_samples(batch) and self._can_boost(batch, self.state_.kept.streaming)

    def _fit_again(self, batch: Batch, seed: int, streaming: bool, by_row: bool) -> GroveState:
        if by_row:
            return self._for_single_rows()._fit_without_stage(
                batch.with_copies_grouped(), seed, streaming
            )
        return self._fit_state(batch, seed, streaming)

    def _fit_without_stage(
        self, batch: Batch, seed: int, streaming: bool, run: Runner | None = None
    ) -> GroveState:
        """For now: it keeps its rows."""
        parts = Fitted(self._fit_voters(batch, seed, streaming, run))
        return self._state_of(GroveState, batch, parts, seed, streaming)

    def _fit_state(
        self, batch: Batch, seed: int, streaming: bool, run: Runner | None = None
    ) -> GroveState:
        if self.network == "classic":
            return BaseGrove._fit_state(self, batch, seed, streaming, run)
        batch = batch.with_copies_grouped()
        # Boosted trees would take most of the time of a row, for what the short-term memory adds.
        by_row = streaming and self.drift and len(batch.labels) < FEWEST_ROWS
        if not self._can_boost(batch, streaming) or (by_row and batch.schema.numeric):
            state = BaseGrove._fit_state(self, batch, seed, streaming, run)
            return self._complete(state, batch, streaming, keeps_rows=False)
        known = self._stage_classes(batch)
        if len(known) < 2 or len(batch.labels) < FEWEST_ROWS:
            return self._fit_without_stage(batch, seed, streaming, run)
        loss, answers = LOGISTIC if len(known) == 2 else SOFTMAX, None
        places = known[:-1].searchsorted(batch.labels)  # other classes' rows get no weight
        parts = self._fit_parts(
            batch,
            seed,
            streaming,
            run,
            places.astype(np.float64),
            loss,
            partial(vote_margins, loss),
        )
        if parts.margins is not None:
            best = parts.margins[:, 0] > 0 if loss == LOGISTIC else parts.margins.argmax(axis=1)
            right = known.take(best) == batch.labels[parts.rows]
            parts.learner.held_out_score = float(
                np.average(right, weights=batch.weights[parts.rows])
            )
            if len(known) == len(batch.classes):
                answers = class_probabilities(loss, parts.margins)
        return self._state_of(GroveState, batch, parts, seed, streaming, answers)
