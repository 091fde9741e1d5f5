"""The trees' part in the kernels that predict and learn single rows."""

from typing import NamedTuple

import numpy as np

from artgrove.encoding.features import Coding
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

TARGET, WEIGHT, GIVEN, CELLS = range(4)  # the columns of pending rows
LABEL = 2  # follows TARGET and WEIGHT in what is given of new rows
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


@inline
def _settings(values: Doubles) -> TreeSettings:
    splitter, candidates, leaf_rows = int(values[0]), int(values[1]), int(values[2])
    rest = values[3], int(values[4]), values[5], values[6] > 0, int(values[7])
    return TreeSettings(splitter, candidates, leaf_rows, *rest)


@kernel
def record_votes(learner: Teaching, row: int, place: int) -> None:
    """Each group's read-outs, for the stacking weights."""
    voting, rows, start = learner.voting, learner.sample.rows, 0
    which, each = np.full(1, row, np.int32), np.empty(READ_OUTS)
    for group in range(len(voting.stops)):
        roots, start = voting.roots[start : voting.stops[group]], voting.stops[group]
        each.fill(1 / len(roots))
        votes = learner.votes[place, group : group + 1]
        read_votes(voting.trees, roots, rows, which, each, learner.scratch[-1], votes)


@inline
def prepare(learner: Teaching, matrix: Doubles, given: Doubles) -> bool:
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
def teach(learner: Teaching, size: int) -> bool:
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
def shares_of(voting: Voting, rows: Shorts) -> Doubles:
    _, _, trees, roots, stops, weights, classes = voting
    return vote_shares(trees, roots, stops, weights, rows, classes)
