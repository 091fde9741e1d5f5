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
REFUSED, NO_ROOM, LEARNED = range(3)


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
    first_stacked: int  # the pending row at which `votes` begin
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
    best, mean = 0, 0.0
    for place in range(len(shares)):
        best, mean = place if shares[place] > shares[best] else best, mean + place * shares[place]
    return abs(mean - label) > NEAR_BINS if numeric else best != label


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
    corrects, best = model.memory.running[SEEN] > 0, 0
    if corrects:
        short_term.combine(model.memory, rows, answers, found)
    for label in range(classes):
        found[0, SHARES, label] = shares[0, label]
        if not corrects:
            found[0, ANSWER, label] = answers[0, label]
        best = label if found[0, ANSWER, label] > found[0, ANSWER, best] else best
    return best


@inline
def _settings(values: Doubles) -> TreeSettings:
    splitter, candidates, leaf_rows = int(values[0]), int(values[1]), int(values[2])
    rest = values[3], int(values[4]), values[5], values[6] > 0, int(values[7])
    return TreeSettings(splitter, candidates, leaf_rows, *rest)


@kernel
def _record_votes(learner: Teaching, rows: Shorts, row: int, place: int) -> None:
    """Each group's read-outs, for the stacking weights."""
    voting, start = learner.voting, 0
    which, each = np.full(1, row, np.int32), np.empty(READ_OUTS)
    for group in range(len(voting.stops)):
        roots, start = voting.roots[start : voting.stops[group]], voting.stops[group]
        each.fill(1 / len(roots))
        votes = learner.votes[place, group : group + 1]
        read_votes(voting.trees, roots, rows, which, each, learner.scratch[-1], votes)


@kernel
def learn_rows(
    struct: Any, champion: Any, challenger: Any, count: int, matrix: Doubles, labels: Longs, given: Doubles, found: Doubles
) -> int:
    """Teach the voters and the memory some rows, and add them to `count` pending ones.

    `given` has their targets and their weights. `found` matters only to the memory. All that
    changes is saved first. After NO_ROOM the caller must put it back.
    """
    model = struct.value
    memory, size, teaching = model.memory, len(matrix), (champion, challenger)
    if count + size > len(model.pending) or not _are_usual(matrix, model.usual):
        return REFUSED
    drift, rows = memory.running[SEEN] > 0, np.zeros((size, champion.value.voting.features), np.int16)
    quantized = rows, np.zeros((size, challenger.value.voting.features), np.int16)
    for at in range(model.learners):
        learner = teaching[at].value
        quantize_rows(learner.voting.coding, matrix, quantized[at])
        if not save_paths(learner.voting.trees, learner.voting.roots, quantized[at], learner.saved):
            return REFUSED
        _save_counts(learner)
    if drift:
        short_term.exchange(memory, model.covariance, size, model.saved_memory, True)
    model.changed[0] = count

    sample_labels, sample_weights = np.empty(size, np.int32), np.empty(size, np.float32)
    strides = np.empty(size, np.int64)
    for at in range(model.learners):
        learner, sample = teaching[at].value, Sample(quantized[at], sample_labels, sample_weights)
        _, _, trees, roots, stops, weights, classes = learner.voting
        if drift and at == 0 and found.shape[1] > SHARES:
            learner.errors[count] = _is_wrong(found[0, SHARES], labels[0], memory.numeric)
        elif drift:
            shares = vote_shares(trees, roots, stops, weights, sample.rows, classes)
            for row in range(size):
                learner.errors[count + row] = _is_wrong(shares[row], labels[row], memory.numeric)
        for row in range(size):
            sample_labels[row], strides[row] = labels[row], learner.strides[labels[row]]
            sample_weights[row] = min(max(given[1, row] / learner.unit, 1e-6), 1e6)
            place = count + row - learner.first_stacked
            if 0 <= place < len(learner.votes):
                _record_votes(learner, sample.rows, row, place)
        start = np.int64(0)
        for group in range(len(stops)):
            own, start = roots[start : stops[group]], stops[group]
            settings, none = _settings(learner.settings[group]), np.int64(0)
            done = stream_rows(
                trees, own, sample, strides, none, settings, learner.budget, *learner.scratch
            )
            if done < len(own) * size:
                return NO_ROOM

    if drift:
        unit = champion.value.unit
        short_term.learn(memory, model.covariance, rows, found, given[0], given[1], unit)
    for row in range(size):
        line = model.pending[count + row]
        line[TARGET], line[WEIGHT] = given[0, row], given[1, row]
        line[GIVEN] = found[row, ANSWER, 0] if memory.numeric else 0
        for column in range(matrix.shape[1]):
            line[CELLS + column] = matrix[row, column]
    return LEARNED


@inline
def _save_counts(learner: Teaching) -> None:
    used, scratch = learner.voting.trees.used, learner.scratch[3]
    for kind in range(len(used)):
        learner.saved_counts[kind] = used[kind]
    learner.saved_counts[len(used)] = scratch.random[0]
    for feature in range(len(scratch.importance)):
        learner.saved_importance[feature] = scratch.importance[feature]
