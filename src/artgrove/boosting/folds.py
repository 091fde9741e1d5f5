"""Boosted trees in folds: the models stop together, by their loss on the held-out folds."""

from collections.abc import Callable
from functools import partial

import numpy as np

from artgrove.boosting.training_set import TrainingSet
from artgrove.core.parallel import thread_map
from artgrove.encoding.features import HASH, LEVEL, Coding
from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.trees.boosted import BoostedTrees, Booster

_OWN_LEVELS = 12  # of a column that boosted trees test one by one
MARGIN_STEPS, MOST_STEPS = 1000, 16_000
_CHECK_EVERY = 8  # rounds, or a sixteenth of those so far
_PATIENCE = 24  # rounds without progress, and an eighth of those so far
_PROGRESS = 3e-4  # of the held-out loss
_QUICK_ROUNDS = 80

# Rows in an order of which the first so many are trained on, and a seed, to more features for them.
Extra = Callable[[Longs, int, int], Shorts]


def in_steps(margins: Doubles) -> Shorts:
    """Margins as features."""
    return (margins * MARGIN_STEPS).clip(-MOST_STEPS, MOST_STEPS).astype(np.int16)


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
        self._extra_count = 0
        self.held_out = self._start.copy()  # each row's margins by the model that held it out

    def train(self, n_jobs: int | None) -> BoostedTrees:
        """The mean of the models."""
        with thread_map(n_jobs, self._data.models) as each:
            boosters = list(each(self._booster, range(self._data.models)))
            most = min(_QUICK_ROUNDS if self._quick else np.inf, *(one.most for one in boosters))
            patience, least, bar = _CHECK_EVERY if self._quick else _PATIENCE, np.inf, np.inf
            done = progressed = 0
            while True:
                loss = sum(each(partial(Booster.run, rounds=done), boosters))
                if loss < least or done == 0:
                    least = loss
                    for booster in boosters:
                        booster.mark_best()
                if loss < bar * (1 - _PROGRESS):
                    bar, progressed = loss, done
                if done >= min(most, progressed + patience + done // 8):
                    break
                done = int(min(done + max(_CHECK_EVERY, done // 16), most))
        for fold, booster in enumerate(boosters):
            self.held_out[self._data.folds == fold] = booster.held_out_margins()
        features = np.r_[self._own, ~np.arange(self._extra_count)]
        return BoostedTrees.average([booster.trees() for booster in boosters], features)

    def _booster(self, fold: int) -> Booster:
        data, seed, held = self._data, self._seed + fold, self._data.folds == fold
        trained = np.random.default_rng(seed).permutation(np.flatnonzero(~held))
        order = np.r_[trained, np.flatnonzero(held)]
        extra = self._extra(order, len(trained), seed)
        self._extra_count = extra.shape[1]
        rows = np.hstack([data.rows.take(order, axis=0).take(self._own, axis=1), extra])
        given = rows, data.targets[order], data.weights[order], self._start[order], len(trained)
        return Booster(*given, data.loss, self._budget // data.models, seed, self._quick)
