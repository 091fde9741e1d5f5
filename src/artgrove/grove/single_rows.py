"""A fitted grove laid out for the kernels that predict and learn single rows."""

from typing import Any

import numpy as np

from artgrove.encoding.names import names_of
from artgrove.encoding.schema import Schema
from artgrove.encoding.tables import is_from
from artgrove.grove import short_term_kernels as short_term
from artgrove.grove.learner import Learner
from artgrove.grove.pending_rows import PendingRows
from artgrove.grove.single_row_kernels import (
    SHARES,
    Learning,
    Predicting,
    learn_rows,
    predict_row,
)
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.structs import as_struct
from artgrove.trees.row_kernels import Teaching, Voting
from artgrove.trees.settings import Sample

FEW_ROWS = 8  # a batch of fewer rows is learned as single rows are
_LABELS = (int, str, float, np.integer, np.bool_)
_DOUBLE = np.dtype(np.float64)


class RowReader:
    """One row of floats, or one known label, read far quicker than a batch. None for all else."""

    def __init__(self, schema: Schema, classes: np.ndarray) -> None:
        plain = schema.numeric and schema.width == len(schema.inputs)
        self._shape, self._names = (1, schema.width) if plain else None, schema.names
        self._columns: Any = None  # of the last frame that had those names
        self._places = {label: place for place, label in enumerate(classes.tolist())}
        self._labels: dict[int, Doubles] = {}

    def matrix(self, X: Any) -> Doubles | None:
        if type(X) is not np.ndarray:
            if not (self._shape and is_from("pandas", "DataFrame", X)):
                return None
            if not (columns := X.columns).is_(self._columns):
                if names_of(X)[0] != self._names:
                    return None
                self._columns = columns
            if len(X.index) != 1:
                return None
            X = X.to_numpy().copy()
        return X if X.dtype == _DOUBLE and X.shape == self._shape and X.flags.carray else None

    def label(self, y: Any) -> Doubles | None:
        """Its place among the classes, as `learn_rows` takes that."""
        if type(y) is not np.ndarray:
            y = np.array(y, object) if type(y) is list else np.asarray(y)
        if y.shape != (1,) or y.dtype.kind not in "iubfUO":
            return None
        label = y.item()
        if not isinstance(label, _LABELS) or (place := self._places.get(label)) is None:
            return None
        if place not in self._labels:
            self._labels[place] = np.array([[place], [1.0], [place]])
        return self._labels[place]


class RowPredictor:
    """For a grove's state in which the voters and the short-term memory are all that answer."""

    def __init__(self, state: Any) -> None:
        stacking = state.learner.ensemble.stacking
        sharpening = float(stacking.power), stacking.floor, stacking.doubt
        usual, memory = state.background.usual_cells(), _memory(state)[0]
        self._struct = as_struct(Predicting(_voting(state.learner), sharpening, usual, memory))
        self._shape = 1, SHARES + 1, len(state.classes)

    def predict(self, matrix: Doubles) -> tuple[int, Doubles]:
        """As `predict_row`."""
        found = np.zeros(self._shape)
        return predict_row(self._struct, matrix, found), found


class RowLearner:
    """Teaches single rows to the voters and the short-term memory, and adds them to `pending`."""

    def __init__(self, state: Any, pending: PendingRows, budget: int, parameters: tuple) -> None:
        """`parameters` are those of the estimator, for which alone it is valid."""
        self.pending, self.room, self.parameters = pending, len(pending.table), parameters
        self._learners = state.detector.learners(state.learner)
        self._forests = [one.ensemble.forest for one in self._learners]
        # They are read-only if the model is mapped from a file.
        pending.table, pending.errors, *pending.votes = (
            np.require(one, requirements="W")
            for one in (pending.table, pending.errors, *pending.votes)
        )
        each = zip(self._learners, pending.votes, pending.errors, strict=True)
        self._teaching = [_teaching(*own, budget) for own in each]
        memory, covariance = _memory(state)
        self.needs_answers = bool(state.memory or memory.numeric)
        size = memory.coefficients.size + (FEW_ROWS + 1) * (len(memory.centre) + 2) + 64
        self._learning = Learning(
            len(self._teaching),
            state.background.usual_cells(),
            memory,
            covariance,
            np.empty(size),
            pending.table,
            np.full(1, -1),
        )
        structs = list(map(as_struct, self._teaching))
        self._structs = as_struct(self._learning), structs[0], structs[-1]

    def learn(self, matrix: Doubles, given: Doubles, found: Doubles) -> int:
        """As `learn_rows`."""
        for forest in self._forests:
            forest.outgrow()
        struct, champion, challenger = self._structs
        return learn_rows(struct, champion, challenger, self.pending.count, matrix, given, found)

    def undo(self, state: Any, count: int, rows: int) -> None:
        """Take back so many rows, if they were begun when `count` were pending."""
        if self._learning.changed[0] != count:
            return
        for forest, own in zip(self._forests, self._teaching, strict=True):
            forest.restore(own)
        if state.memory:
            short_term.exchange(*_memory(state), rows, self._learning.saved_memory, False)
        self.pending.keep_first(count, self._learners)
        state.forget_derived()


def _voting(learner: Learner) -> Voting:
    ensemble, quantizer = learner.ensemble, learner.ensemble.forest.quantizer
    arrays = ensemble.forest.arrays, *ensemble.grouped_roots, ensemble.stacking.weights
    return Voting(quantizer.coding, len(quantizer.relevance), *arrays, ensemble.classes)


def _teaching(learner: Learner, votes: np.ndarray, errors: Longs, budget: int) -> Teaching:
    ensemble, forest = learner.ensemble, learner.ensemble.forest
    trees, scratch = forest.growing(ensemble.classes)
    settings = map(forest.online_settings, ensemble.settings(in_runs=not learner.is_usual()))
    voting, places = _voting(learner), np.full(len(errors), -1)
    places[learner.stacked_rows(len(errors))] = np.arange(len(votes))
    rows = np.zeros((FEW_ROWS, voting.features), np.int16)
    return Teaching(
        voting,
        np.array(list(settings), np.float64),
        learner.strides,
        learner.unit,
        budget,
        scratch,
        Sample(rows, np.empty(FEW_ROWS, np.int32), np.empty(FEW_ROWS, np.float32)),
        np.empty(FEW_ROWS, np.int64),
        places,
        votes,
        errors,
        forest.room_for_paths(len(voting.roots) * FEW_ROWS),
        np.empty(len(trees.used) + 1, np.int64),
        np.empty_like(forest.importance),
    )


def _memory(state: Any) -> tuple[short_term.Arrays, Doubles]:
    """Its arrays and its covariance, or those of one that has seen no row."""
    if state.memory:
        return state.memory.arrays, state.memory.covariance
    rows, vector, matrix = np.zeros((0, 0), np.int16), np.zeros(3), np.zeros((0, 0))
    numeric = hasattr(state, "bins")
    arrays = rows, vector, vector, rows.ravel(), matrix, vector, vector, vector
    return short_term.Arrays(*arrays, numeric), matrix
