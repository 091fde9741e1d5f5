"""One or many trees that share a forest, and vote."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from artgrove.encoding.record import Record
from artgrove.encoding.schema import Schema
from artgrove.explain.tree_paths import TreeVotes
from artgrove.grove.stacking import Stacking
from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.kernels.checks import require
from artgrove.trees.forest import Forest
from artgrove.trees.settings import (
    BEST_CUT,
    BROAD,
    GIVEN,
    NO_CAP,
    OBLIQUE_CUT,
    READ_OUTS,
    Sample,
    TreeSettings,
)

TRACE = 0.01 * np.eye(READ_OUTS)[BROAD]
_PATIENCE = 8
_STREAM_CAP = 0.06  # boxes stay small in a stream, because later cuts are chosen from them
_STREAM_LEAF = (24, 100)  # least and most boxes at which a leaf is cut


def stream_settings(settings: TreeSettings) -> TreeSettings:
    leaf_rows = sorted((settings.leaf_rows, *_STREAM_LEAF))[1]
    cap = settings.cap if settings.classic else _STREAM_CAP
    return settings._replace(leaf_rows=leaf_rows, cap=cap)


class Voters(NamedTuple):
    """A group of trees with the same settings."""

    settings: TreeSettings
    roots: Longs


@dataclass
class Ensemble(Record):
    forest: Forest
    groups: list[Voters]
    stacking: Stacking
    classes: int
    budget: int  # bytes

    @cached_property
    def grouped_roots(self) -> tuple[Longs, Longs]:
        return self.roots, np.cumsum([len(group.roots) for group in self.groups])

    @property
    def roots(self) -> Longs:
        return np.concatenate([group.roots for group in self.groups])

    def shares(self, rows: Shorts, trace: bool = False) -> Doubles:
        """Of the vote. With a `trace` of the label counts, no class that is near gets zero."""
        weights = self.stacking.weights + TRACE if trace else self.stacking.weights
        return self.forest.shares(*self.grouped_roots, weights, rows, self.classes)

    def probabilities(self, rows: Shorts, factors: Doubles | None = None) -> Doubles:
        """`factors` multiply the odds of each class."""
        # Whole votes leave other classes at zero, which no factor could lift.
        shares, power = (
            self.shares(rows, self.forest.classic and factors is not None),
            self.stacking.power,
        )
        if factors is not None:
            shares *= factors ** (1 / power)
        elif self.stacking.floor:  # a classic vote is left as it is, so it must add up to exactly 1
            return self.stacking.probabilities(shares, power)
        return self.stacking.probabilities(shares / shares.sum(axis=1, keepdims=True), power)

    def tree_votes(self, rows: Shorts) -> TreeVotes:
        roots, sizes = self.roots, [len(group.roots) for group in self.groups]
        votes = np.zeros((len(roots), len(rows), 1, self.classes), np.float32)
        weights = np.repeat(self.stacking.weights, sizes, axis=0)
        for root, own, weight in zip(roots[:, None], votes, weights, strict=True):
            self.forest.add_votes(root, rows, weight / (weight.sum() or 1), own)
        straight = np.repeat([one.settings.splitter != OBLIQUE_CUT for one in self.groups], sizes)
        shares = weights.sum(axis=1) / np.repeat(sizes, sizes)
        return TreeVotes(roots, shares, straight, votes[:, :, 0].transpose(1, 0, 2))

    def restack(self, sample: Sample) -> None:
        """Update the stacking weights on rows that are about to be learned."""
        votes = np.zeros((len(self.groups), len(sample.rows), READ_OUTS, self.classes), np.float32)
        for group, own in zip(self.groups, votes, strict=True):
            self.forest.add_votes(group.roots, sample.rows, np.ones(READ_OUTS), own)
        by_row = np.concatenate(votes, axis=1)
        self.stacking = self.stacking.updated(by_row, sample.labels, sample.weights)

    def learn(self, sample: Sample, strides: Longs, in_runs: bool) -> None:
        """Teach one tree in every `strides[row]` each row."""
        for (_, roots), settings in zip(self.groups, self.settings(in_runs), strict=True):
            self.forest.learn(roots, settings, sample, strides, self.classes, self.budget)

    def settings(self, in_runs: bool) -> list[TreeSettings]:
        """Of each group, for later rows.

        While classes come in runs, cuts in pure leaves are put off: they would be blind, and the
        next class could guide them.
        """
        patience = _PATIENCE if in_runs else 1
        each = (stream_settings(group.settings) for group in self.groups)
        return [one._replace(pure_rows=one.leaf_rows * patience) for one in each]

    def check(self, schema: Schema, classes: int) -> None:
        require(self.classes == classes and len(self.groups) > 0, "ensemble")
        self.forest.check(schema, self.roots, classes)
        for settings, roots in self.groups:
            require(BEST_CUT <= settings.splitter <= GIVEN and len(roots) > 0, "tree settings")
            require(0 < settings.n_candidates < 2**16 and 0 <= settings.cap <= NO_CAP, "settings")
        self.stacking.check(len(self.groups))
