"""Score each subset on every split, once, on threads or on a joblib back end."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import ClassifierMixin
from sklearn.metrics import check_scoring
from sklearn.utils.parallel import Parallel, delayed

from artgrove.art.classifier import FuzzyARTMAPClassifier
from artgrove.core import progress
from artgrove.core.classifier import Classifier
from artgrove.core.parallel import on_cluster, on_threads
from artgrove.core.splits import Split
from artgrove.encoding.dtypes import plain_numbers
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.selection.compiled import CompiledObjective, can_compile
from artgrove.selection.general import COUNTED_SCORES, GeneralObjective
from artgrove.selection.neighbours import NeighbourObjective

_KEPT_CELLS = 2**24  # of prepared splits; the others are prepared anew for each round
_TASK_CELLS = 2**27  # rows × columns × subsets between returns to Python
_NEIGHBOUR_CELLS = 2**22  # the same in columns × subsets, since those subsets share their work
_REFUSALS = (ValueError, TypeError, LookupError, AttributeError)  # of a form of the table
_DIGITS = 12  # scores that differ only by the order of a sum are ties

Task = tuple[int, slice]  # a split, and some of the subsets
# Scores subsets on one split. It holds no rows, so it is cheap to send away.
Objective = CompiledObjective | GeneralObjective | NeighbourObjective


def scoring_for(estimator: Any, scoring: Any, evaluator: str) -> Any:
    """One of COUNTED_SCORES, "overlap", or a scikit-learn scorer."""
    if evaluator == "overlap":
        if not isinstance(estimator, FuzzyARTMAPClassifier):
            raise ValueError(
                "evaluator='overlap' reads the boxes of a FuzzyARTMAPClassifier, but estimator "
                f"is a {type(estimator).__name__}."
            )
        if scoring is not None:
            raise ValueError("evaluator='overlap' is a score of its own: leave scoring at None.")
        return "overlap"
    score = getattr(type(estimator), "score", None)
    if scoring is None and score in (ClassifierMixin.score, Classifier.score):
        return "accuracy"
    return scoring if scoring in COUNTED_SCORES else check_scoring(estimator, scoring)


class Evaluation:
    """Takes the quickest objective, and form of the table, that the classifier accepts.

    `model` may also be a NeighbourObjective, which has a score of its own.
    """

    objective: Objective

    def __init__(
        self, model: Any, scoring: Any, X: Any, y: np.ndarray, splits: list[Split], jobs: int | None
    ) -> None:
        self.y, self.splits, self.n_jobs = y, splits, jobs
        self._cells = max(len(train) + len(test) for train, test in splits) * X.shape[1]
        self._most_subsets = _TASK_CELLS // self._cells  # of a task
        self._prepared: dict[int, Any] = {}
        self._scores: dict[bytes, Doubles] = {}
        if isinstance(model, NeighbourObjective):
            self.objective, self.X, self._most_subsets = model, X, _NEIGHBOUR_CELLS // X.shape[1]
            return
        numbers = plain_numbers(X)
        if can_compile(model, scoring):
            self.objective = CompiledObjective(model, scoring)
            self.X = X if numbers is None else numbers
            return
        # Only an attempt shows whether a foreign classifier takes text or needs column names.
        forms = [(X, False)]
        if numbers is not None and not isinstance(X, np.ndarray):
            forms.insert(0, (numbers, False))
        if numbers is None or np.isnan(numbers).any():
            forms.append((X, True))
        for attempt, (table, encoded) in enumerate(forms, 1):
            self.X, self._prepared = table, {}
            self.objective = GeneralObjective(model, scoring, encoded)
            with suppress(*_REFUSALS if attempt < len(forms) else ()):
                self.scores(np.ones((1, X.shape[1]), bool))
                self.objective.checked = True
                return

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
        size = max(min(-(-subsets // shares), self._most_subsets), 1)
        parts = [slice(start, start + size) for start in range(0, subsets, size)]
        return [(split, part) for split in range(len(self.splits)) for part in parts]

    def _run(self, tasks: list[Task], subsets: Flags) -> Iterable[Doubles]:
        # A foreign classifier holds the interpreter's lock, so it gets joblib's processes.
        compiled = not isinstance(self.objective, GeneralObjective)
        if (compiled or effective_n_jobs(self.n_jobs) == 1) and not on_cluster():
            return on_threads(lambda task: self._here(task, subsets), tasks, self.n_jobs)
        # joblib sends an array to Dask only once if it is an argument of its own.
        return Parallel(self.n_jobs)(
            delayed(_elsewhere)(self.objective, self.X, self.y, *self.splits[split], subsets[part])
            for split, part in tasks
        )

    def _here(self, task: Task, subsets: Flags) -> Doubles:
        split, part = task
        with progress.listening(None):
            prepared: Any = self._prepared.get(split)
            if prepared is None:
                prepared = self.objective.prepare(self.X, self.y, *self.splits[split])
                if split * self._cells < _KEPT_CELLS:
                    self._prepared[split] = prepared
            return self.objective.score(prepared, subsets[part])


def _elsewhere(
    objective: Objective, X: Any, y: np.ndarray, train: Longs, test: Longs, subsets: Flags
) -> Doubles:
    with progress.listening(None):
        prepared: Any = objective.prepare(X, y, train, test)
        return objective.score(prepared, subsets)


def mean_scores(scores: Doubles) -> Doubles:
    return scores.mean(axis=1).round(_DIGITS)
