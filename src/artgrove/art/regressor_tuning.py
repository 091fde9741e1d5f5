"""The choices that the ARTMAP regressor makes on held-out rows, by the ranked probability score."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from artgrove.art.regressor_voters import Setting, VoterEnsemble, pick
from artgrove.core import progress
from artgrove.core.splits import fold_numbers
from artgrove.intervals.grid import Grid
from artgrove.intervals.regressor import Rows, next_seed
from artgrove.kernels.arrays import Doubles, Longs

_ROWS, _FOLDS, _VOTERS, _CELLS = 2000, 3, 2, 20
_VOTERS_SHARE = 1 / 3  # not a half, as those on trial are fewer and have learned fewer rows
Build = Callable[[Setting, int, Rows, Grid, np.random.Generator], VoterEnsemble]


def tuned(
    build: Build, options: Sequence[tuple[float, ...]], rows: Rows, rng: np.random.Generator
) -> Setting:
    """Try each open choice in turn on small ensembles, and keep the best."""
    best = tuple(values[0] for values in options)
    if len(rows.y) < 10 * _FOLDS or max(map(len, options)) == 1:
        return best
    some = rows.take(pick(len(rows.y), _ROWS, rng))
    grid, seed = Grid.learn(some.y, _CELLS), next_seed(rng)
    cells = grid.draw_cells(some.y, rng)

    @cache
    def loss(setting: Setting) -> float:
        cdf = _cross_predict(build, setting, some, grid, np.random.default_rng(seed))
        return float((_errors(grid, cdf, cells) ** 2).sum())

    for place, values in enumerate(options):
        best = min(((*best[:place], v, *best[place + 1 :]) for v in values), key=loss)
    return best


def prefers_voters(
    build: Build, setting: Setting, patterns: VoterEnsemble, rows: Rows, rng: np.random.Generator
) -> bool:
    """Whether voters would have a large share in the best mixture of them and the patterns."""
    grid = patterns.grid
    cells = grid.draw_cells(rows.y, rng)
    errors = _errors(grid, patterns.cdf(rows.matrix), cells)
    apart = errors - _errors(grid, _cross_predict(build, setting, rows, grid, rng), cells)
    return bool(np.vdot(errors, apart) > _VOTERS_SHARE * np.vdot(apart, apart))


def _cross_predict(
    build: Build, setting: Setting, rows: Rows, grid: Grid, rng: np.random.Generator
) -> Doubles:
    """Each row's distribution, from a small ensemble that has not learned it."""
    folds, cdf = fold_numbers(len(rows.y), _FOLDS, rng), np.empty((len(rows.y), len(grid.edges)))
    with progress.listening(None):
        for fold in np.unique(folds):
            trial = build(setting, _VOTERS, rows.take(folds != fold), grid, rng)
            cdf[folds == fold] = trial.cdf(rows.matrix[folds == fold])
    return np.where(np.isnan(cdf), grid.marginal, cdf)


def _errors(grid: Grid, cdf: Doubles, cells: Longs) -> Doubles:
    """Their squares add up to the score, on the scale of the target's ranks."""
    passed = np.arange(1, cdf.shape[1]) > cells[:, None]
    return (cdf[:, 1:] - passed) * np.sqrt(np.diff(grid.marginal))
