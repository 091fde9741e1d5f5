"""The default model for a number."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from artgrove.core import progress
from artgrove.core.classifier import Batch, has_usual_labels
from artgrove.core.estimator import Regressor
from artgrove.core.interrupts import all_or_nothing, interruptibly
from artgrove.encoding.rows import read_weighted
from artgrove.encoding.targets import read_targets, warn_of_leak
from artgrove.explain.contributions import Attribution
from artgrove.explain.explainer import ExplainingRegressor
from artgrove.grove.calibration import Calibration
from artgrove.grove.estimator import FEWEST_ROWS
from artgrove.grove.fitting import Runner
from artgrove.grove.pending_rows import PendingRows
from artgrove.grove.precompile import compiling_ahead
from artgrove.grove.regressor_state import GroveRegressorState, TargetBins
from artgrove.grove.row_updating import RowUpdatingGrove
from artgrove.grove.suggestions import SuggestMixin
from artgrove.intervals.regressor import Coverage, Width, read_goal
from artgrove.kernels.arrays import Doubles
from artgrove.kernels.losses import POISSON, SQUARED

_SKEWED = 1.5  # past which a target that is never negative is boosted on a log scale
_SCALE_SHARE = 40  # the trees that give scales may take a fortieth of the budget
_CALIBRATED_ROWS = 2000  # of a later batch
STRANGE = 0.01  # the share of familiar rows whose intervals begin to widen
STRANGEST = 2  # past which they widen no more
_TIED = 0.05  # of the rows, from which one value of the target is very common
_NEAR_ZERO = 10  # spreads. Farther from 0, a log scale is nearly linear and only loses precision


@dataclass(eq=False, repr=False)
class GroveRegressor(Regressor, RowUpdatingGrove, ExplainingRegressor, SuggestMixin):
    """The grove for a number, with intervals that are narrow where rows are easy.

    Parameters
    ----------
    coverage
        The share of new rows that intervals should hold. It is 0.9 if `width` is not given.
    width
        The length of every interval, in the target's units.
    n_estimators, boosting, text_features, max_depth, max_megabytes, drift, n_jobs
        As in `GroveClassifier`.

    >>> X = np.arange(300.0)[:, None]
    >>> model = GroveRegressor(random_state=0).fit(X, 2 * X[:, 0] + X[:, 0] % 7)
    >>> ((low, high),) = model.predict_interval([[150]])
    >>> bool(280 < low < model.predict([[150]])[0] < high < 330)
    True
    """

    _: KW_ONLY
    coverage: Coverage = None
    width: Width = None

    _classic: ClassVar[dict[str, Any]] = {"n_estimators": 12, "max_depth": 1, "boosting": False}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Forget everything, then learn from these rows.

        The rows of one of the `groups` stay on one side of every inner split, as copies always do.
        """
        batch = self._grouped(self._batch(None, X, y, sample_weight), X, groups, sample_weight)
        with self._profiling(None, batch.matrix), compiling_ahead(self.n_jobs):
            self.state_ = self._fit_state(batch, self._seed(), streaming=False)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Go on learning. Each batch calibrates the intervals before it is learned."""
        batch = interruptibly(self._batch, state := self._trainable(), X, y, sample_weight)
        if state is not None:
            batch, calibration = state.labelled(batch), state.calibration
            asked = (calibration.width, calibration.coverage) == read_goal(self)
            if asked and self._learn_few(batch):
                return self
        self._warn_of_batch(state, batch.matrix, partial(has_usual_labels, state, batch))
        return all_or_nothing(self, partial(self._learn_batch, state, batch))

    def _learn_batch(self, state: Any, batch: Batch) -> None:
        with self._profiling(state, batch.matrix):
            if state is None:
                self.state_ = self._fit_state(batch, self._seed(), streaming=True)
            else:
                self._update(batch)
                self.state_.calibration.ask(*read_goal(self))

    def predict(self, X: Any) -> Doubles:
        """The expected number of each row."""
        return self._predict(self._read(X))

    def predict_interval(self, X: Any) -> Doubles:
        """Each row's low and high end, as (rows, 2)."""
        return self._by_blocks(self._intervals, self._read(X))

    def contributions(self, X: Any) -> Doubles:
        """(rows, columns + 1): each column's signed part in the number, in the target's units.

        The last entry is the baseline, the mean target. They add up to `predict`.
        """
        matrix = self._read(X)
        with progress.listening(None):
            return self._attribution().contributions(matrix, self._predict(matrix)[:, None])[
                :, :, 0
            ]

    def _attribution(self) -> Attribution:
        bins = self.state_.bins
        mean = bins.in_units(
            np.average(bins.means, weights=self.state_.class_weights, keepdims=True)
        )
        return self._attribution_of(lambda state, matrix: state.predict(matrix)[:, None], mean)

    def _predict(self, matrix: Doubles) -> Doubles:
        return self._by_blocks(self.state_.predict, matrix)

    def _doubt(self, matrix: Doubles) -> Doubles:
        """A half where the expected error is the usual one."""
        scales = self.state_.means_and_scales(matrix)[1]
        return scales / (scales + self.state_.calibration.scale)

    def _intervals(self, matrix: Doubles) -> Doubles:
        state, calibration = self.state_, self.state_.calibration
        means, scales = state.means_and_scales(matrix)
        if (width := calibration.width) is not None:
            low = (
                state.bins.in_units(calibration.intervals(means, scales)[:, 0]) - width / 2
            ).clip(state.bins.least)
            return np.column_stack([low, low + width])
        # A strange row's scale moves toward that of the target itself, and a far one's past it.
        strangeness = self._scorer().strangeness(matrix, STRANGE).clip(0, STRANGEST)
        return state.bins.in_units(
            calibration.intervals(means, scales + strangeness * np.maximum(1 - scales, scales))
        )

    def _batch(self, state: Any, X: Any, y: Any, sample_weight: Any) -> Batch:
        read_goal(self)
        batch = read_weighted(partial(self._rows, state), X, y, sample_weight)
        if state is None:
            warn_of_leak(X, y)
        return batch

    def _rows(self, state: Any, X: Any, y: Any, weights: Doubles | None) -> Batch:
        schema, matrix = (
            state.schema.extend(X, type(self).__name__) if state else self._learn_schema(X)
        )
        rows, classes = len(matrix), state.classes if state else np.arange(1)
        weights = np.ones(rows) if weights is None else weights
        return Batch(
            schema, matrix, classes, np.zeros(rows, np.int64), weights, read_targets(y, rows)
        )

    def _fit_state(
        self, batch: Batch, seed: int, streaming: bool, run: Runner | None = None
    ) -> GroveRegressorState:
        batch = batch.with_copies_grouped()
        assert batch.targets is not None
        y, weights = batch.targets, batch.weights / batch.weights.max()
        skewed = y.min() >= 0 and np.mean(((y - y.mean()) / (y.std() or 1)) ** 3) > _SKEWED
        skewed = skewed and y.mean() < _NEAR_ZERO * y.std()
        bins = TargetBins.learn(y, weights.clip(1e-12), from_zero=bool(skewed))
        batch = bins.labelled(batch)._replace(classes=np.arange(len(bins.means)))
        scaled, loss = bins.scaled(y), POISSON if skewed else SQUARED
        parts = self._fit_parts(batch, seed, streaming, run, scaled, loss, bins.vote_margins)
        if parts.data and parts.rows is not None and parts.margins is not None:
            coding, room = (
                parts.learner.ensemble.forest.quantizer.coding,
                self._budget // _SCALE_SHARE,
            )
            calibration = Calibration.fit(
                parts.data, parts.rows, parts.margins[:, 0], coding, room, seed, self.n_jobs
            )
        else:  # too few rows to hold any out: any of their targets may come again
            apart = (scaled[:, None] - scaled).ravel()
            calibration = Calibration(None, 1.0, np.zeros_like(apart), apart, None, None)
        calibration.ask(*read_goal(self))
        given = GroveRegressorState, batch, parts, seed, streaming, parts.margins
        state = self._state_of(*given, bins=bins, calibration=calibration)
        # An interval that just reaches a very common value would lose it by any shrinking.
        untied = np.unique(y, return_counts=True)[1].max() < _TIED * len(y)
        if parts.rows is not None and parts.margins is not None and untied:
            rows, held_out = (
                parts.rows[:: len(parts.rows) // 256 + 1],
                parts.margins[:: len(parts.rows) // 256 + 1],
            )
            calibration.shrink(
                *(
                    one[:, 0] - scaled[rows]
                    for one in (held_out, state.scaled_means(batch.matrix[rows]))
                )
            )
        return state

    def _is_due(self, batch: Batch, one_batch: bool, by_row: bool) -> bool:
        """Young voters sharpen with every row, which soon outdates their stage weight."""
        kept = self.state_.kept
        rows = len(kept.table) + len(batch.labels) if kept else 0
        young = kept and 0 < 1.1 * kept.fitted_on <= rows < FEWEST_ROWS
        return bool(young) or super()._is_due(batch, one_batch, by_row)

    def _detector_after_refit(self, earlier: Any) -> Any:
        """A challenger's bins are no longer the grove's."""
        return replace(earlier.detector, challenger=None, alarmed=False)

    def _before_learning(
        self, batch: Batch, new: Batch, answers: Doubles | None, pending: PendingRows | None
    ) -> None:
        count = _CALIBRATED_ROWS if answers is None else len(answers)
        state, latest = self.state_, new.take(slice(-count, None))
        assert batch.targets is not None and latest.targets is not None
        # Rows sorted by the target say little of the errors on others, and soon bring a new fit.
        usual = self.drift or has_usual_labels(state, batch)
        if usual and len(latest.targets):
            means, scales = state.means_and_scales(latest.matrix)
            if answers is not None and self.drift:
                means, scales = state.moved_to(answers, means, scales)
            elif answers is not None:  # the voters have learned the rows since
                means = state.bins.scaled(answers)
            errors = (state.bins.scaled(latest.targets) - means) / scales
            state.calibration.add(means, errors, self._budget // _SCALE_SHARE)
        if usual:
            super()._before_learning(batch, new, answers, pending)
        # The end bins take any new range of the target, so their means must follow it.
        bins, off = state.bins, state.bins.scaled(batch.targets) - state.bins.means[batch.labels]
        moves = np.bincount(batch.labels, off * batch.weights, len(bins.means))
        bins.means = bins.means + moves / np.maximum(state.class_weights, 1e-300)
        if state.kept and len(bins.means) == 1 and off.any():
            # The target is constant no longer: fit anew at the next batch.
            state.kept.fitted_on, state.kept.sampled = 1, 0
        if batch.targets.min() < 0:
            bins.least = -1e300
