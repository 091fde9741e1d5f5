"""Predict a row in one call, and learn it in one more: for one row, calls cost more than trees."""

from typing import Any, NamedTuple

import numpy as np

from artgrove.grove import short_term_kernels as short_term
from artgrove.grove.short_term_kernels import ANSWER, SEEN, Arrays
from artgrove.grove.stacking import _sharpened
from artgrove.kernels.arrays import Doubles, Ints, Longs, Shorts
from artgrove.kernels.jit import inline, kernel
from artgrove.trees.quantizer import quantize_rows
from artgrove.trees.row_kernels import (
    CELLS,
    GIVEN,
    TARGET,
    WEIGHT,
    Voting,
    prepare,
    record_votes,
    shares_of,
    teach,
)

NEAR_BINS = 2  # a number counts as right if the vote is no farther from its bin
SHARES = ANSWER + 1  # of the vote, in what `predict_row` has found
REFUSED, NO_ROOM, LEARNED = range(3)


class Predicting(NamedTuple):
    voting: Voting
    sharpening: tuple[float, float, float]
    usual: Doubles  # see `Background.usual_cells`
    memory: Arrays  # it has seen no row if the grove has none


class Learning(NamedTuple):
    learners: int  # 1 if the challenger only fills its place
    usual: Doubles
    memory: Arrays
    covariance: Doubles
    saved_memory: Doubles
    pending: Doubles
    changed: Longs  # (1,): the count of pending rows at which the latest change began


@inline
def _are_usual(matrix: Doubles, usual: Doubles) -> bool:
    for row in range(len(matrix)):
        for column in range(usual.shape[1]):
            cell = matrix[row, column]
            if abs(cell) > 1e300 or cell == usual[0, column] or (cell != cell and usual[1, column]):
                return False
    return True


@inline
def _is_wrong(shares: Doubles, label: int, numeric: bool) -> bool:
    if not numeric:
        return _likeliest(shares) != label
    mean = 0.0
    for place in range(len(shares)):
        mean += place * shares[place]
    return abs(mean - label) > NEAR_BINS


@inline
def _likeliest(shares: Doubles) -> int:
    best = 0
    for place in range(len(shares)):
        best = place if shares[place] > shares[best] else best
    return best


@kernel
def errors_of(shares: Doubles, labels: Longs, numeric: bool) -> Longs:
    """1 for each row that the vote gets wrong. If `numeric`, the labels are bins."""
    errors = np.empty(len(labels), np.int64)
    for row in range(len(labels)):
        errors[row] = _is_wrong(shares[row], labels[row], numeric)
    return errors


@kernel
def predict_row(struct: Any, matrix: Doubles, found: Doubles) -> int:
    """Fill `found`, which is zeros, and return the likeliest class. −1 if a cell is unusual."""
    model = struct.value
    if not _are_usual(matrix, model.usual):
        return -1
    coding, features, _, _, _, _, classes = model.voting
    rows = np.zeros((1, features), np.int16)
    quantize_rows(coding, matrix, rows)
    shares = shares_of(model.voting, rows)
    answers = _sharpened(shares, *model.sharpening)
    corrects = model.memory.running[SEEN] > 0
    if corrects:
        short_term.combine(model.memory, rows, answers, found)
    for label in range(classes):
        found[0, SHARES, label] = shares[0, label]
        if not corrects:
            found[0, ANSWER, label] = answers[0, label]
    return _likeliest(found[0, ANSWER])


@kernel
def _record_errors(
    voting: Voting, rows: Shorts, labels: Ints, numeric: bool, errors: Longs
) -> None:
    shares = shares_of(voting, rows)
    for row in range(len(rows)):
        errors[row] = _is_wrong(shares[row], labels[row], numeric)


@kernel
def learn_rows(
    struct: Any,
    champion: Any,
    challenger: Any,
    count: int,
    matrix: Doubles,
    given: Doubles,
    found: Doubles,
) -> int:
    """Teach the voters and the memory some rows, and add them to `count` pending ones.

    `given` has their targets, weights and labels. `found` may be empty for classes without drift.
    All that
    changes is saved first. After NO_ROOM the caller must put it back.
    """
    model, size = struct.value, len(matrix)
    memory, drift = model.memory, model.memory.running[SEEN] > 0
    if count + size > len(model.pending) or not _are_usual(matrix, model.usual):
        return REFUSED
    for at in range(model.learners):
        if not prepare((challenger if at else champion).value, matrix, given):
            return REFUSED
    if drift:
        short_term.exchange(memory, model.covariance, size, model.saved_memory, True)
    model.changed[0] = count
    for at in range(model.learners):
        learner = (challenger if at else champion).value
        labels = learner.sample.labels
        if drift and at == 0 and found.shape[1] > SHARES:
            learner.errors[count] = _is_wrong(found[0, SHARES], labels[0], memory.numeric)
        elif drift:
            rows, errors = learner.sample.rows[:size], learner.errors[count:]
            _record_errors(learner.voting, rows, labels, memory.numeric, errors)
        for row in range(size):
            if learner.vote_places[count + row] >= 0:
                record_votes(learner, row, learner.vote_places[count + row])
        if not teach(learner, size):
            return NO_ROOM
    if drift:
        rows, unit = champion.value.sample.rows[:size], champion.value.unit
        short_term.learn(memory, model.covariance, rows, found, given[TARGET], given[WEIGHT], unit)
    for row in range(size):
        line = model.pending[count + row]
        line[TARGET], line[WEIGHT] = given[TARGET, row], given[WEIGHT, row]
        if len(found):
            line[GIVEN] = (
                found[row, ANSWER, 0] if memory.numeric else _likeliest(found[row, ANSWER])
            )
        for column in range(matrix.shape[1]):
            line[CELLS + column] = matrix[row, column]
    return LEARNED
