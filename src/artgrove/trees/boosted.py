"""Gradient-boosted trees: how they are trained, and the owner of their arrays once they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs, Shorts
from artgrove.kernels.boxes import padded
from artgrove.kernels.checks import require, within
from artgrove.kernels.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED
from artgrove.trees.kernels import layout as at
from artgrove.trees.kernels.boosted_predictor import ROW_LANES, add_values
from artgrove.trees.kernels.boosting import NewTrees, Rounds, boost
from artgrove.trees.kernels.gradient_cuts import CutSearch

_COLUMNS = at.CHILD + 1  # of a node: it has no boxes, and keeps no count
_NAMES = ("node_kind", "node_test", "node_level", "first_child")
_MOST_ROUNDS = 2000
_MIXED = 0.5
_DOUBLING = {SQUARED: 100, POISSON: 100, LOGISTIC: 600, SOFTMAX: 600}  # rounds, for the rate
_HIGHEST_RATE = 0.3
_WINDOW = 2**15  # rows that one tree learns from at least, or an eighth of all


class Booster:
    """Trains on the first `trained` rows, and gives the loss on the others."""

    def __init__(
        self,
        rows: Shorts,
        targets: Doubles,
        weights: Doubles,
        margins: Doubles,
        trained: int,
        loss: int,
        budget: int,
        seed: int,
        quick: bool,
    ) -> None:
        """`margins` (rows, outputs) are where boosting starts, and `budget` is in bytes.

        `quick` takes few and long steps, for an answer that may be rough.
        """
        (count, features), outputs = rows.shape, margins.shape[1]
        # More rows bear larger trees and longer steps, and need them to finish in time.
        leaves = int(np.clip(8 * (trained / 6000) ** 0.35, 8, 48))
        rate = 0.25 if quick else float(np.clip(0.06 * (trained / 5000) ** 0.25, 0.06, 0.2))
        window = min(trained, max(_WINDOW, trained // 8))
        self.most = min(_MOST_ROUNDS, budget // (2 * leaves * BoostedTrees.node_bytes(outputs)))
        scores = np.array(margins if loss == SQUARED else np.exp(margins.clip(-30, 30)), np.float32)
        self._rounds = Rounds(
            loss,
            rate,
            leaves,
            trained,
            window,
            targets.astype(np.float32),
            weights.astype(np.float32),
            scores,
            np.ones(outputs),
        )
        columns = np.zeros((padded(features, at.LANES), count + ROW_LANES), np.int16)
        columns[:features, :count] = rows.T
        self._search = CutSearch(
            rows=np.ascontiguousarray(
                np.pad(rows[:trained], ((0, 0), (0, len(columns) - features)))
            ),
            columns=columns,
            gradients=np.empty((2, trained), np.float32),
            order=np.empty(window, np.int32),
            highest=columns[:, :trained].max(axis=1).astype(np.float32) - 1,
            block_gains=np.full(len(columns) // at.LANES, 1e-9),
            cuts=np.empty((2 * leaves, 9), np.float32),
            lanes=np.zeros((5, 2 * at.LANES), np.float32),
            random=np.array([seed], np.int64),
            mixed=_MIXED,
        )
        room = 2 * leaves * self.most
        self._trees = NewTrees(
            np.zeros((room, _COLUMNS), np.int32),
            np.zeros((room, 2, at.TERMS), np.int32),
            np.zeros((room, outputs), np.float32),
            np.zeros(room, np.float32),
            np.zeros(self.most + 1, np.int64),
        )
        self._done = 0

    def run(self, rounds: int) -> float:
        """Go on to so many rounds in all, and no more than `most`."""
        done, self._done = self._done, rounds
        # Noisy tables stop within the first short steps. Those that go on bear longer ones.
        rate = min(self._rounds.rate * (1 + done / _DOUBLING[self._rounds.loss]), _HIGHEST_RATE)
        return boost(
            self._rounds._replace(rate=rate), self._search, self._trees, done, rounds - done
        )

    def mark_best(self) -> None:
        self._best, self._held_out = self._done, self._rounds.scores[self._rounds.trained :].copy()

    def held_out_margins(self) -> Doubles:
        scores, loss = self._held_out.astype(np.float64), self._rounds.loss
        margins = scores if loss == SQUARED else np.log(scores.clip(1e-30, 1e30))
        return margins - margins.mean(axis=1, keepdims=True) * (loss == SOFTMAX)

    def trees(self) -> NewTrees:
        """Up to the best round, for `BoostedTrees.average`."""
        starts = self._trees.starts[: self._best + 1]
        return NewTrees._make([*(part[: starts[-1]].copy() for part in self._trees[:-1]), starts])


@dataclass
class BoostedTrees:
    features: Longs  # the caller's number for each feature that a tree tests
    importance: Doubles  # the gain of the cuts on each
    _nodes: Ints
    _terms: Ints
    _values: Floats
    _starts: Longs

    @staticmethod
    def node_bytes(outputs: int) -> int:
        """At most: up to half of the nodes are oblique cuts."""
        return 4 * (_COLUMNS + outputs + at.TERMS)

    @classmethod
    def average(cls, models: Sequence[NewTrees], features: Longs) -> Self:
        """The mean of models on the same features, which the caller knows by these numbers."""
        nodes, terms, values, gains = (
            np.concatenate(part) for part in list(zip(*models, strict=True))[:-1]
        )
        sizes = np.array([len(model.nodes) for model in models])
        offsets, kind = sizes.cumsum() - sizes, nodes[:, at.KIND]
        nodes[:, at.CHILD] += np.repeat(offsets, sizes).astype(np.int32) * (kind != at.LEAF)
        starts = [model.starts[:-1] + offset for model, offset in zip(models, offsets, strict=True)]
        cuts, obliques = kind == at.CUT, kind == at.OBLIQUE
        terms, tested = terms[obliques], nodes[cuts, at.TEST]
        used, places = np.unique(np.r_[tested, terms[:, 0, :2].ravel()], return_inverse=True)
        nodes[cuts, at.TEST], nodes[obliques, at.TEST] = (
            places[: len(tested)],
            np.arange(len(terms)),
        )
        terms[:, 0, :2] = places[len(tested) :].reshape(-1, 2)
        shares = np.r_[gains[cuts], gains[obliques].repeat(2) / 2] / len(models)
        importance = np.bincount(places, shares, len(used)).astype(np.float64)
        values /= len(models)
        return cls(
            features[used], importance, nodes, terms, values, np.hstack([*starts, len(nodes)])
        )

    def margins(self, rows: Shorts) -> Doubles:
        """(rows, outputs), from rows that have a column for each of `features`."""
        sums = np.zeros((len(rows), self._values.shape[1]), np.float32)
        add_values(
            self._nodes, self._terms, self._values, self._starts, np.ascontiguousarray(rows), sums
        )
        return sums.astype(np.float64)

    @property
    def nbytes(self) -> int:
        return self._nodes.nbytes + self._terms.nbytes + self._values.nbytes

    def to_named(self) -> dict[str, Any]:
        named = {name.lstrip("_"): value for name, value in vars(self).items()}
        return named | dict(zip(_NAMES, self._nodes.T, strict=True))

    @classmethod
    def from_named(
        cls,
        features: Longs,
        importance: Doubles,
        terms: Ints,
        values: Floats,
        starts: Longs,
        **columns: Ints,
    ) -> Self:
        return cls(
            features,
            importance,
            np.stack([columns[name] for name in _NAMES], axis=1),
            terms,
            values,
            starts,
        )

    def check(self, outputs: int) -> None:
        """Make sure that every walk stays in its own tree, and ends."""
        nodes, terms, starts, count = self._nodes, self._terms, self._starts, len(self.features)
        require(nodes.ndim == 2 and self._values.shape == (len(nodes), outputs), "boosted trees")
        require(self.features.shape == self.importance.shape == (count,), "boosted features")
        require(starts.ndim == 1 and starts[0] == 0 and starts[-1] == len(nodes), "boosted trees")
        require(
            within(np.diff(starts), 1, 2**14) and within(self._values, -1e30, 1e30), "boosted trees"
        )
        kind, test, level, child = nodes.T.astype(np.int64)
        inside = (child > np.arange(len(nodes))) & (child + 1 < starts[1:].repeat(np.diff(starts)))
        require(
            within(kind, at.LEAF, at.OBLIQUE) and inside[kind != at.LEAF].all(), "boosted nodes"
        )
        require(within(test[kind == at.CUT], 0, count - 1), "boosted cuts")
        require(within(level[kind == at.CUT], -(2**15), 2**15 - 1), "boosted cuts")
        require(within(test[kind == at.OBLIQUE], 0, len(terms) - 1), "boosted cuts")
        require(
            terms.shape[1:] == (2, at.TERMS) and within(terms[:, 0], 0, count - 1), "boosted cuts"
        )
        require(within(terms[:, 1], -(2**14), 2**14) and not terms[:, 1, 2:].any(), "boosted cuts")
