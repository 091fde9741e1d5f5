"""Boosted trees in folds: each model stops early on the fold that it holds out."""

from collections.abc import Callable

import numpy as np

from artgrove.boosting.training_set import TrainingSet
from artgrove.core.parallel import on_threads
from artgrove.encoding.features import HASH, LEVEL, Coding
from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.trees.boosted import BoostedTrees, Booster

_OWN_LEVELS = 12  # of a column that boosted trees test one by one
_MARGIN_STEPS = 1000

# Rows in an order of which the first so many are trained on, and a seed, to more features for them.
Extra = Callable[[Longs, int, int], Shorts]


def in_steps(margins: Doubles) -> Shorts:
    """Margins as features."""
    return (margins * _MARGIN_STEPS).clip(-16_000, 16_000).astype(np.int16)


def tree_margins(trees: BoostedTrees, rows: Shorts, extra: Shorts) -> Doubles:
    """A feature numbered ~n is column n of `extra`."""
    own = trees.features >= 0  # these come first
    parts = rows.take(trees.features[own], axis=1), extra.take(~trees.features[~own], axis=1)
    return trees.margins(np.hstack(parts))


class FoldModels:
    def __init__(
        self,
        data: TrainingSet,
        coding: Coding,
        extra: Extra,
        start: Doubles,
        budget: int,
        seed: int,
        quick: bool = False,
    ) -> None:
        """`start` is the margins to begin from: of all rows alike, or of each. See `Booster`."""
        self._quick = quick
        self._data, self._extra, self._budget, self._seed = data, extra, budget, seed
        self._start = np.broadcast_to(start, (len(data.rows), data.outputs))
        levels = np.array([len(column.levels) for column in data.schema.columns])[coding.column]
        needless = (coding.argument >= _OWN_LEVELS) | ((levels == 2) & (coding.argument == 1))
        self._own = np.flatnonzero((coding.role != HASH) & ~((coding.role == LEVEL) & needless))
        self._boosters: dict[int, Booster] = {}
        self._extra_count = 0
        self.held_out = self._start.copy()  # each row's margins by the model that held it out

    def run(self, fold: int, rounds: int | None = None) -> None:
        """Train one fold's model, or go on with it."""
        held = self._data.folds == fold
        if fold not in self._boosters:
            data, seed = self._data, self._seed + fold
            trained = np.random.default_rng(seed).permutation(np.flatnonzero(~held))
            order = np.r_[trained, np.flatnonzero(held)]
            extra = self._extra(order, len(trained), seed)
            rows = np.hstack([data.rows.take(order, axis=0).take(self._own, axis=1), extra])
            given = rows, data.targets[order], data.weights[order], self._start[order]
            self._boosters[fold] = Booster(
                *given, len(trained), data.loss, self._budget // data.models, seed, self._quick
            )
            self._extra_count = extra.shape[1]
        self.held_out[held] = self._boosters[fold].run(rounds).held_out_margins()

    def finish(self, n_jobs: int | None) -> BoostedTrees:
        """Train every model to its end, and average them."""
        folds = range(self._data.models)
        list(on_threads(self.run, folds[::-1], n_jobs))  # the first may be under way already
        models = [self._boosters.pop(fold).trees() for fold in folds]
        return BoostedTrees.average(models, np.r_[self._own, ~np.arange(self._extra_count)])
