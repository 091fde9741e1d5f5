"""Scores for subsets from a vote of nearest neighbours, the scout of a network that votes.

Such a network has a box for every row or two, so it ranks subsets much as its rows would. Unlike
boxes, the distances between rows are sums over columns: dropping a column is one subtraction.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from artgrove.art.classifier import FuzzyARTMAPClassifier
from artgrove.encoding.coding import scaled
from artgrove.encoding.features import Coding
from artgrove.kernels import simd
from artgrove.kernels.arrays import Doubles, Flags, Floats, Longs
from artgrove.kernels.boxes import padded
from artgrove.kernels.jit import inline, kernel
from artgrove.selection.general import credits

_LEAST_VIGILANCE = 0.9  # of a network whose boxes are about as small as rows
_LANES = 32  # test rows that are scored together
_MOST_TRAINING_ROWS = 2048
_MOST_PAIRS = 2**20  # of a training row and a test row
_NEAR = 0.1  # added to each distance, in standard deviations summed over the subset's features
# Whole numbers up to 2²⁴ add up exactly in single precision, so a subset's score does not depend
# on the subsets that it is scored with.
_STEPS = 2**22


def ranks_like_neighbours(estimator: Any) -> bool:
    """Whether it is a network in which small boxes vote, with no weights of the user's own."""
    if type(estimator) is not FuzzyARTMAPClassifier:  # a subclass may learn in another way
        return False
    estimator._check_parameters()
    small = estimator.vigilance >= _LEAST_VIGILANCE
    return small and estimator.n_winners > 1 and isinstance(estimator.feature_weights, str | None)


class Neighbours(NamedTuple):
    """One split, with all features scaled and rounded."""

    train: Floats  # (features, rows), sorted by class
    starts: Longs  # (classes + 1,): where each class begins among those rows
    test: Floats  # (features, rows padded to a multiple of _LANES)
    labels: Longs  # of the test rows
    credit: Doubles  # what each test row counts for
    spread: Doubles  # each feature's standard deviation


@dataclass
class NeighbourObjective:
    """Takes the schema's matrix, and labels that count from 0."""

    coding: Coding
    scoring: str  # one of COUNTED_SCORES, which says what each row counts for

    def prepare(self, X: Doubles, y: Longs, train: Longs, test: Longs) -> Neighbours:
        train = self._sample(train, y, _MOST_TRAINING_ROWS)
        test = self._sample(test, y, _MOST_PAIRS // len(train))
        train = train[y[train].argsort(kind="stable")]
        labels = np.unique(y[np.concatenate([train, test])], return_inverse=True)[1]
        starts = labels[: len(train)].searchsorted(np.arange(labels.max() + 2))
        steps = _STEPS / len(self.coding.column)
        taught, tested = (
            np.array((scaled(self.coding, X[rows]).T * steps).round(), np.float32, order="C")
            for rows in (train, np.resize(test, padded(len(test), _LANES)))
        )
        credit, spread = credits(self.scoring, y[test]), taught.std(axis=1, dtype=float).round()
        return Neighbours(taught, starts, tested, labels[len(train) :], credit, spread)

    def score(self, prepared: Neighbours, subsets: Flags) -> Doubles:
        members = subsets.take(self.coding.column, axis=1)
        # A step's candidates each differ by one column from the subset that most of them agree on.
        shared = 2 * members.sum(axis=0) > len(members)
        near = 1 + _NEAR * np.einsum("sf,f->s", members, prepared.spread)
        changes = members.astype(np.float32) - shared
        return score_neighbours(prepared, shared.astype(np.float32), changes, near.round())

    def _sample(self, rows: Longs, y: Longs, most: int) -> Longs:
        """Where every class counts the same, the rows of a rare one are likelier to be drawn."""
        if len(rows) <= most:
            return rows
        shares = credits(self.scoring, y[rows])
        return np.random.default_rng(0).choice(rows, most, replace=False, p=shares)


@inline
def _add_distances(
    split: Neighbours, first: int, signs: Floats, source: Floats, target: Floats
) -> bool:
    """Write `source` plus each feature's distances times its sign. False if all signs are 0."""
    written = False
    for feature in range(len(signs)):
        if signs[feature]:
            tested = simd.load(split.test, feature * split.test.shape[1] + first, _LANES)
            sign = simd.splat(signs[feature], np.float32, _LANES)
            for row in range(split.train.shape[1]):
                taught = simd.splat(split.train[feature, row], np.float32, _LANES)
                apart = simd.subtract(simd.maximum(tested, taught), simd.minimum(tested, taught))
                before = simd.load(target if written else source, row * _LANES, _LANES)
                simd.store(target, row * _LANES, simd.add(before, simd.multiply(apart, sign)))
            written = True
    return written


@inline
def _vote(starts: Longs, distances: Floats, near: float, votes: Floats) -> None:
    """Each class's sum of (distance + near)⁻⁸, on a scale that single precision holds."""
    offset, scale = (
        simd.splat(near, np.float32, _LANES),
        simd.splat(near * 2**11, np.float32, _LANES),
    )
    for label in range(len(votes)):
        sums = simd.splat(1e-30, np.float32, _LANES)
        for row in range(starts[label], starts[label + 1]):
            vote = simd.divide(scale, simd.add(simd.load(distances, row * _LANES, _LANES), offset))
            for _ in range(3):
                vote = simd.multiply(vote, vote)
            sums = simd.add(sums, vote)
        simd.store(votes, label * _LANES, sums)


@kernel
def score_neighbours(split: Neighbours, shared: Floats, changes: Floats, near: Doubles) -> Doubles:
    """1 − the Brier score of each subset: the `shared` features plus a row of `changes`."""
    shape = split.train.shape[1], _LANES
    zeros, sums = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    changed, votes = (
        np.empty(shape, np.float32),
        np.empty((len(split.starts) - 1, _LANES), np.float32),
    )
    scores = np.zeros(len(changes))
    for first in range(0, len(split.labels), _LANES):
        _add_distances(split, first, shared, zeros, sums)
        for subset in range(len(changes)):
            differs = _add_distances(split, first, changes[subset], sums, changed)
            _vote(split.starts, changed if differs else sums, near[subset], votes)
            for row in range(first, min(first + _LANES, len(split.labels))):
                total = squares = 0.0
                for label in range(len(votes)):
                    vote = np.float64(votes[label, row - first])
                    total, squares = total + vote, squares + vote * vote
                own = votes[split.labels[row], row - first]
                scores[subset] += split.credit[row] * (2 * own - squares / total) / total
    return scores
