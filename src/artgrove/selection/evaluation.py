"""Judge each subset on every split, once, on threads or on a joblib back end."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from artgrove.core import progress
from artgrove.core.parallel import on_cluster, on_threads
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.selection.compiled import CompiledEvaluator
from artgrove.selection.evaluator import Evaluator
from artgrove.selection.splits import Split

_KEPT_CELLS = 2**24  # of prepared splits; the others are prepared anew for each round
_TASK_CELLS = 2**27  # rows × columns × subsets between returns to Python
_DIGITS = 12  # scores that differ only by the order of a sum are ties

Task = tuple[int, slice]  # a split, and some of the subsets


class Trial(NamedTuple):
    """What subsets are judged on, and by how many workers."""

    X: Any
    y: np.ndarray
    splits: list[Split]
    n_jobs: int | None


class Evaluation:
    def __init__(self, evaluator: Evaluator, trial: Trial) -> None:
        self.evaluator = evaluator
        self.X, self.y, self.splits, self.n_jobs = trial
        self._cells = max(len(train) + len(test) for train, test in self.splits) * self.X.shape[1]
        self._prepared: dict[int, Any] = {}
        self._scores: dict[bytes, Doubles] = {}

    def scores(self, subsets: Flags, advance: progress.Advance = lambda steps: None) -> Doubles:
        """(subsets, splits). `advance` hears of each of those cells."""
        keys = [packed.tobytes() for packed in np.packbits(subsets, axis=1)]
        new = [place for place, key in enumerate(keys) if key not in self._scores]
        advance((len(keys) - len(new)) * len(self.splits))
        if new:
            scores, tasks = np.empty((len(new), len(self.splits))), self._tasks(len(new))
            for (split, part), result in zip(tasks, self._run(tasks, subsets[new]), strict=True):
                scores[part, split] = result
                advance(len(result))
            self._scores.update(zip([keys[place] for place in new], scores, strict=True))
        return np.array([self._scores[key] for key in keys])

    def _tasks(self, subsets: int) -> list[Task]:
        shares = -(-effective_n_jobs(self.n_jobs) // len(self.splits))
        size = max(min(-(-subsets // shares), _TASK_CELLS // self._cells), 1)
        parts = [slice(start, start + size) for start in range(0, subsets, size)]
        return [(split, part) for split in range(len(self.splits)) for part in parts]

    def _run(self, tasks: list[Task], subsets: Flags) -> Iterable[Doubles]:
        # A foreign classifier holds the interpreter's lock, so it gets joblib's processes.
        threads = (
            isinstance(self.evaluator, CompiledEvaluator) or effective_n_jobs(self.n_jobs) == 1
        )
        if threads and not on_cluster():
            return on_threads(
                lambda task: self._here(task[0], subsets[task[1]]), tasks, self.n_jobs
            )
        # joblib sends an array to Dask only once if it is an argument of its own.
        return Parallel(self.n_jobs)(
            delayed(_elsewhere)(self.evaluator, self.X, self.y, *self.splits[split], subsets[part])
            for split, part in tasks
        )

    def _here(self, split: int, subsets: Flags) -> Doubles:
        with progress.listening(None):
            if (prepared := self._prepared.get(split)) is None:
                prepared = self.evaluator.prepare(self.X, self.y, *self.splits[split])
                if split * self._cells < _KEPT_CELLS:
                    self._prepared[split] = prepared
            return self.evaluator.score(prepared, subsets)


def _elsewhere(
    evaluator: Evaluator, X: Any, y: np.ndarray, train: Longs, test: Longs, subsets: Flags
) -> Doubles:
    with progress.listening(None):
        return evaluator.score(evaluator.prepare(X, y, train, test), subsets)


def mean_scores(scores: Doubles) -> Doubles:
    return scores.mean(axis=1).round(_DIGITS)
