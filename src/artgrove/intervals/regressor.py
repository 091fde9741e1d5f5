"""The base of the regressors: a distribution for each row in, calibrated intervals out."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from artgrove.core import progress
from artgrove.core.estimator import Estimator, Regressor, State
from artgrove.core.interrupts import all_or_nothing, interruptibly
from artgrove.core.parallel import by_blocks
from artgrove.core.parameters import Count, Seed, in_range
from artgrove.core.splits import partial_k_fold
from artgrove.encoding.rows import check_index
from artgrove.encoding.schema import Schema
from artgrove.encoding.targets import read_targets, warn_of_leak
from artgrove.intervals import distribution
from artgrove.intervals.grid import Grid
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require, within

DEFAULT_COVERAGE = 0.9
_FOLDS = 5
_CALIBRATION_ROWS = 2000  # at a coverage of 0.9; more are kept as it nears 1
_SPARED = 0.02  # the largest share of the rows that may serve for calibration alone
_REVIEW_GROWTH = 0.1  # new rows, as a share of those seen, that call for a review
_BACKGROUND = 1e-4  # of the overall distribution in every row's, so that nothing is ruled out
_USUAL_WIDTH = 0.3  # the paper's bound, as a share of the target's range
Width = Annotated[float, in_range(Real, 0, np.inf, "()")] | None
Coverage = Annotated[float, in_range(Real, 0, 1, "()")] | None


class Rows(NamedTuple):
    matrix: Doubles
    y: Doubles

    def take(self, rows: np.ndarray | slice) -> "Rows":
        return Rows(self.matrix[rows], self.y[rows])

    def narrow(self, columns: Longs | None) -> "Rows":
        return self if columns is None else Rows(self.matrix.take(columns, axis=1), self.y)


@dataclass
class RegressorState(State):
    width: float | None
    coverage: float | None
    sample: Rows  # drawn evenly from all rows seen
    misses: Doubles  # (rows, 2): `distribution.largest_misses` of rows before they were learned
    seen: int
    unreviewed: int  # rows since the last review
    seed: int  # for the next call that learns
    model: Any  # has a `grid`, `cdf(matrix)` and `check(schema)`
    background: float = _BACKGROUND

    def check_training(self) -> None:
        matrix, y = self.sample
        require(y.ndim == 1 and matrix.shape == (len(y), len(self.schema.columns)), "sample")
        require(0 < len(y) <= self.seen < 2**62 and within(y, -1e150, 1e150), "sample")
        require(within(matrix[~np.isnan(matrix)], -1e300, 1e300), "sample")
        for cells, column in zip(matrix.T, self.schema.columns, strict=True):
            if column.kind == "category":
                require(within(cells[~np.isnan(cells)], 0, len(column.levels) - 1), "sample")
        require(self.seed >= 0, "seed")

    def check(self) -> None:
        require(0 <= self.background <= 1, "background")
        require(self.misses.shape[1:] == (2,) and within(self.misses, 0, 1), "calibration")
        require((self.width is None) != (self.coverage is None), "width and coverage")
        require(self.width is None or 0 < self.width < np.inf, "width")
        require(self.coverage is None or 0 < self.coverage < 1, "coverage")
        self.model.grid.check()
        self.model.check(self.schema)

    def miss(self, convex: bool = True) -> float:
        if self.coverage is None:
            return 0.0
        return distribution.calibrated_miss(self.misses[:, 0 if convex else 1], self.coverage)

    def nominal_interval(self, grid: Grid, cdf: Doubles) -> Doubles:
        """Intervals of the width or coverage, taking the distributions at their word."""
        return self._ends(grid, cdf, 1 - (self.coverage or 0))

    def interval(self, cdf: Doubles) -> Doubles:
        grid = self.model.grid
        answered, cdf = completed(grid, cdf, self.background)
        return np.where(answered[:, None], self._ends(grid, cdf, self.miss()), np.nan)

    def mean(self, cdf: Doubles) -> Doubles:
        grid = self.model.grid
        return distribution.mean(grid, completed(grid, cdf, self.background)[1])

    def supports(self, cdf: Doubles) -> np.ndarray:
        answered, cdf = completed(self.model.grid, cdf, self.background)
        found = distribution.support(self.model.grid, cdf, self.width, self.miss(convex=False))
        parts = (part if known else part[:0] for part, known in zip(found, answered, strict=True))
        return np.fromiter(parts, object, len(found))

    def _ends(self, grid: Grid, cdf: Doubles, miss: float) -> Doubles:
        if self.width is not None:
            return distribution.bounded_interval(grid, cdf, self.width)
        return distribution.covering_interval(grid, cdf, self.coverage or DEFAULT_COVERAGE, miss)


def completed(
    grid: Grid, cdf: Doubles, background: float = _BACKGROUND
) -> tuple[np.ndarray, Doubles]:
    """Which rows have an answer, and distributions in which the others get the overall one."""
    answered = ~np.isnan(cdf[:, -1])
    own = cdf * (1 - background) + background * grid.marginal
    return answered, np.where(answered[:, None], own, grid.marginal)


@dataclass(eq=False, repr=False)
class IntervalRegressor(Regressor, Estimator):
    width: Width = None
    coverage: Coverage = None
    _: KW_ONLY
    max_samples: Count = 20_000
    random_state: Seed = None

    def fit(self, X: Any, y: Any) -> Self:
        """Forget everything, then learn from these rows."""
        width, coverage = read_goal(self)
        check_index(X, y=y)
        schema, matrix = Schema.learn(X)
        rows, rng = Rows(matrix, read_targets(y, len(matrix))), self._generator()
        warn_of_leak(X, y)
        rows, held_out = self._split(rows, coverage, rng)
        sample = self._sampled(rows.take(slice(0)), 0, rows, rng)
        model, misses = self._learn(schema, rows, sample, rng), np.empty((0, 2))
        if coverage and held_out:
            misses = _misses(model, held_out, coverage)
        elif coverage:
            misses = self._cross_validate(schema, rows, model, coverage, rng)
        seen, seed = len(matrix), next_seed(rng)
        with self._profiling(None, matrix):
            self.state_ = RegressorState(
                schema, width, coverage, sample, misses, seen, 0, seed, model
            )
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Go on learning. Each batch calibrates the intervals before it is learned."""
        if self._trainable() is None:
            return self.fit(X, y)
        state, (width, coverage) = self.state_, read_goal(self)
        check_index(X, y=y)
        schema, matrix = state.schema.extend(X, type(self).__name__)
        rows, rng = Rows(matrix, read_targets(y, len(matrix))), np.random.default_rng(state.seed)
        misses = state.misses if coverage == state.coverage else state.misses[:0]
        if coverage:
            kept = _calibration_rows(coverage)
            latest = interruptibly(_misses, state.model, rows.take(slice(-kept, None)), coverage)
            misses = np.concatenate([misses, latest])[-kept:]
        sample = self._sampled(state.sample, state.seen, rows, rng)
        unreviewed = state.unreviewed + len(matrix)
        review = unreviewed >= _REVIEW_GROWTH * state.seen
        state = replace(state, schema=schema, width=width, coverage=coverage, sample=sample)
        self._warn_of_batch(self.state_, matrix)

        def update() -> None:
            with self._profiling(self.state_, matrix):
                self.state_ = replace(
                    state,
                    model=self._continue(state, rows, review, rng),
                    misses=misses,
                    seen=state.seen + len(matrix),
                    unreviewed=0 if review else unreviewed,
                    seed=next_seed(rng),
                )

        return all_or_nothing(self, update)

    def predict(self, X: Any) -> Doubles:
        """The mean of each row's distribution; of all targets where the model does not know."""
        return self._each(X, self._fitted().mean)

    def predict_interval(self, X: Any) -> Doubles:
        """Each row's low and high end, as (rows, 2). Both are NaN for "don't know"."""
        return self._each(X, self._fitted().interval)

    def predict_support(self, X: Any) -> list[Doubles]:
        """For each row, the likeliest stretches of the target as (stretches, 2), low to high.

        Together they have the `width` or the `coverage`. "Don't know" is no stretch at all.
        """
        return self._each(X, self._fitted().supports).tolist()

    def _each(self, X: Any, read_out: Callable[[Doubles], np.ndarray]) -> np.ndarray:
        matrix, model = self._read(X), self.state_.model
        return by_blocks(lambda block: read_out(model.cdf(block)), matrix, None)

    def _rule_width(self, y: Doubles) -> float:
        """The bound on the interval of one rule or category, whatever the intervals are asked."""
        if self.width is not None:
            return float(self.width)
        return _USUAL_WIDTH * float(np.ptp(np.quantile(y, [0.01, 0.99])) or np.ptp(y))

    def _sampled(self, sample: Rows, seen: int, rows: Rows, rng: np.random.Generator) -> Rows:
        """Reservoir sampling: every row so far is equally likely to be kept."""
        size = self.max_samples
        if len(sample.y) > size:
            sample = sample.take(rng.permutation(len(sample.y))[:size])
        room = size - len(sample.y)
        kept = Rows(*map(np.concatenate, zip(sample, rows.take(slice(room)), strict=True)))
        if room >= len(rows.y):
            return kept
        late = np.arange(room, len(rows.y))
        places = rng.integers(seen + late + 1)
        for cells, arriving in zip(kept, rows.take(late[places < size]), strict=True):
            cells[places[places < size]] = arriving
        return kept

    def _split(
        self, rows: Rows, coverage: float | None, rng: np.random.Generator
    ) -> tuple[Rows, Rows | None]:
        """The rows to learn and, if the table can spare them, those that calibrate."""
        count = len(rows.y)
        if not coverage or self._learns_every_row or _calibration_rows(coverage) > _SPARED * count:
            return rows, None
        held = np.zeros(count, np.bool_)
        held[rng.choice(count, _calibration_rows(coverage), replace=False)] = True
        return rows.take(~held), rows.take(held)

    def _cross_validate(
        self, schema: Schema, rows: Rows, like: Any, coverage: float, rng: np.random.Generator
    ) -> Doubles:
        """Score rows with models that were fitted without them, until there are enough."""
        count, wanted = len(rows.y), _calibration_rows(coverage)
        misses = [np.empty((0, 2))]
        if (count + 1) * (1 - coverage) < 1 - 1e-9 or count < 2:
            return misses[0]
        splits = partial_k_fold(count, _FOLDS, wanted, rng)
        with progress.track("Calibrating", len(splits)) as advance:
            for train, test in splits:
                others = rows.take(train)
                with progress.listening(None):
                    sample = others.take(slice(self.max_samples))
                    model = self._learn(schema, others, sample, rng, like)
                    misses.append(_misses(model, rows.take(test), coverage))
                advance(1)
        return np.concatenate(misses)

    @property
    def _learns_every_row(self) -> bool:
        """Whether it must, however long the table, as the paper's systems do."""
        raise NotImplementedError

    def _learn(
        self, schema: Schema, rows: Rows, sample: Rows, rng: np.random.Generator, like: Any = None
    ) -> Any:
        """A new model of the rows. Searches that need not see them all may use the sample.

        A model for calibration takes its few overall settings from the one that it is `like`.
        """
        raise NotImplementedError

    def _continue(self, state: Any, rows: Rows, review: bool, rng: np.random.Generator) -> Any:
        """The model after more rows, leaving `state.model` as it was.

        The state's schema and sample include the rows. A `review` is the time for costly work.
        """
        raise NotImplementedError


def read_goal(model: Any) -> tuple[float | None, float | None]:
    """The width or the coverage that a regressor's parameters ask for, and None for the other."""
    model._check_parameters()
    if model.width is None:
        return None, float(model.coverage or DEFAULT_COVERAGE)
    if model.coverage is not None:
        raise ValueError(
            f"Give width or coverage, not both (width={model.width}, coverage={model.coverage}): "
            "each decides the other."
        )
    return float(model.width), None


def next_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))


def _calibration_rows(coverage: float) -> int:
    return max(_CALIBRATION_ROWS, min(int(100 / (1 - coverage)), 100 * _CALIBRATION_ROWS))


def _misses(model: Any, rows: Rows, coverage: float) -> Doubles:
    """Rows that get "don't know" are left out: coverage is a share of the answers."""

    def score(block: np.ndarray) -> Doubles:
        answered, cdf = completed(model.grid, model.cdf(rows.matrix[block]))
        return distribution.largest_misses(model.grid, cdf, rows.y[block], coverage)[answered]

    return by_blocks(score, np.arange(len(rows.y)), None)
