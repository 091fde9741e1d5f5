"""Predict a row in one call, and learn it in one more: for one row, calls cost more than trees."""

from typing import Any, NamedTuple

import numpy as np

from artgrove.encoding.features import Coding
from artgrove.grove import short_term_kernels as short_term
from artgrove.grove.short_term_kernels import ANSWER, SEEN, Arrays
from artgrove.grove.stacking import _sharpened
from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs, Shorts
from artgrove.kernels.jit import inline, kernel
from artgrove.trees.kernels.cuts import Scratch
from artgrove.trees.kernels.layout import TreeArrays
from artgrove.trees.kernels.networks import Candidates
from artgrove.trees.kernels.online import stream_rows
from artgrove.trees.kernels.predictor import read_votes
from artgrove.trees.kernels.undo import SavedPaths, save_paths
from artgrove.trees.kernels.voting import vote_shares
from artgrove.trees.quantizer import quantize_rows
from artgrove.trees.settings import READ_OUTS, Sample, TreeSettings

NEAR_BINS = 2  # a number counts as right if the vote is no farther from its bin
SHARES = ANSWER + 1  # of the vote, in what `predict_row` has found
TARGET, WEIGHT, GIVEN, CELLS = range(4)  # the columns of pending rows
LABEL = 2  # follows TARGET and WEIGHT in what is given of new rows
REFUSED, NO_ROOM, LEARNED = range(3)

# Without reference counts, and with no cost of passing their many arrays.
_quantize_rows, _save_paths, _stream_rows = (
    inline(one.py_func)  # type: ignore[union-attr]
    for one in (quantize_rows, save_paths, stream_rows)
)


class Voting(NamedTuple):
    """An ensemble. Each group of roots ends at its stop, and has a row of `weights`."""

    coding: Coding
    features: int  # padding too
    trees: TreeArrays
    roots: Longs
    stops: Longs
    weights: Doubles
    classes: int


class Predicting(NamedTuple):
    voting: Voting
    sharpening: tuple[float, float, float]
    usual: Doubles  # see `Background.usual_cells`
    memory: Arrays  # it has seen no row if the grove has none


class Teaching(NamedTuple):
    """An ensemble that learns."""

    voting: Voting
    settings: Doubles  # a `TreeSettings` for each group
    strides: Longs  # of each class
    unit: float
    budget: int
    scratch: tuple[Longs, Sample, Ints, Scratch, Candidates]
    sample: Sample  # room for a few rows
    sample_strides: Longs
    vote_places: Longs  # of each pending row in `votes`, or −1
    votes: Floats
    errors: Longs  # of each pending row
    saved: SavedPaths
    saved_counts: Longs  # the entries in use, and the state of the generator
    saved_importance: Doubles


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
    coding, features, trees, roots, stops, weights, classes = model.voting
    rows = np.zeros((1, features), np.int16)
    quantize_rows(coding, matrix, rows)
    shares = vote_shares(trees, roots, stops, weights, rows, classes)
    answers = _sharpened(shares, *model.sharpening)
    corrects = model.memory.running[SEEN] > 0
    if corrects:
        short_term.combine(model.memory, rows, answers, found)
    for label in range(classes):
        found[0, SHARES, label] = shares[0, label]
        if not corrects:
            found[0, ANSWER, label] = answers[0, label]
    return _likeliest(found[0, ANSWER])


@inline
def _settings(values: Doubles) -> TreeSettings:
    splitter, candidates, leaf_rows = int(values[0]), int(values[1]), int(values[2])
    rest = values[3], int(values[4]), values[5], values[6] > 0, int(values[7])
    return TreeSettings(splitter, candidates, leaf_rows, *rest)


@kernel
def _record_votes(learner: Teaching, row: int, place: int) -> None:
    """Each group's read-outs, for the stacking weights."""
    voting, rows, start = learner.voting, learner.sample.rows, 0
    which, each = np.full(1, row, np.int32), np.empty(READ_OUTS)
    for group in range(len(voting.stops)):
        roots, start = voting.roots[start : voting.stops[group]], voting.stops[group]
        each.fill(1 / len(roots))
        votes = learner.votes[place, group : group + 1]
        read_votes(voting.trees, roots, rows, which, each, learner.scratch[-1], votes)


@kernel
def _record_errors(
    voting: Voting, rows: Shorts, labels: Ints, numeric: bool, errors: Longs
) -> None:
    _, _, trees, roots, stops, weights, classes = voting
    shares = vote_shares(trees, roots, stops, weights, rows, classes)
    for row in range(len(rows)):
        errors[row] = _is_wrong(shares[row], labels[row], numeric)


@inline
def _prepare(learner: Teaching, matrix: Doubles, given: Doubles) -> bool:
    """Fill the learner's sample, and save what it can change. False if that is too much."""
    voting, sample, scratch = learner.voting, learner.sample, learner.scratch[3]
    _quantize_rows(voting.coding, matrix, sample.rows)
    for row in range(len(matrix)):
        label = int(given[LABEL, row])
        sample.labels[row], learner.sample_strides[row] = label, learner.strides[label]
        sample.weights[row] = min(max(given[WEIGHT, row] / learner.unit, 1e-6), 1e6)
    for kind in range(len(voting.trees.used)):
        learner.saved_counts[kind] = voting.trees.used[kind]
    learner.saved_counts[-1] = scratch.random[0]
    for feature in range(len(scratch.importance)):
        learner.saved_importance[feature] = scratch.importance[feature]
    return _save_paths(voting.trees, voting.roots, sample.rows[: len(matrix)], learner.saved)


@inline
def _teach(learner: Teaching, size: int) -> bool:
    """False if an array must first grow."""
    voting, start, (rows, labels, weights) = learner.voting, np.int64(0), learner.sample
    sample, strides = Sample(rows[:size], labels[:size], weights[:size]), learner.sample_strides
    for group in range(len(voting.stops)):
        roots, start = voting.roots[start : voting.stops[group]], voting.stops[group]
        settings, done = _settings(learner.settings[group]), np.int64(0)
        done = _stream_rows(
            voting.trees, roots, sample, strides, done, settings, learner.budget, *learner.scratch
        )
        if done < len(roots) * size:
            return False
    return True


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
        if not _prepare((challenger if at else champion).value, matrix, given):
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
                _record_votes(learner, row, learner.vote_places[count + row])
        if not _teach(learner, size):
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
