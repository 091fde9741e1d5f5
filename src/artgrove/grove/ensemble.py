"""One or many hierarchies that share their features and their pools, and vote."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from artgrove.encoding.record import Record
from artgrove.encoding.schema import Schema
from artgrove.grove.stacking import Blend, sharpened
from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs, Shorts
from artgrove.kernels.checks import require, within
from artgrove.trees import storage as pools
from artgrove.trees.kernels.cuts import Bench, new_bench
from artgrove.trees.kernels.layout import (
    BEST_CUT,
    GIVEN,
    LABEL,
    MAX_BOXES,
    NO_CAP,
    PRUNE,
    Forest,
    Plan,
    Sample,
)
from artgrove.trees.kernels.networks import Rivals, new_rivals
from artgrove.trees.kernels.online import stream_rows
from artgrove.trees.kernels.predictor import BROAD, READINGS, SHARP, find_leaves, read_votes
from artgrove.trees.quantizer import Space, tickets

_TRACE = 0.01 * np.eye(READINGS)[BROAD]
_PATIENCE = 8
_STREAM_CAP = 0.06  # boxes stay small in a stream, because later cuts are chosen from them
_STREAM_LEAF = (24, 100)  # least and most boxes at which a leaf is cut


def stream_plan(plan: Plan) -> Plan:
    leaf_rows = sorted((plan.leaf_rows, *_STREAM_LEAF))[1]
    return plan._replace(leaf_rows=leaf_rows, cap=plan.cap if plan.classic else _STREAM_CAP)


class Voters(NamedTuple):
    """Hierarchies of one kind."""

    plan: Plan
    roots: Longs


class _Workshop(NamedTuple):
    """The scratch space of the streaming kernel."""

    held: Longs  # boxes of each class
    centres: Sample
    order: Ints
    bench: Bench
    rivals: Rivals


@dataclass
class Ensemble(Record):
    space: Space
    forest: Forest
    kinds: list[Voters]
    blend: Blend
    classes: int
    budget: int  # bytes
    importance: Doubles  # of each feature, padding too
    chance: Longs

    @property
    def classic(self) -> bool:
        return self.kinds[0].plan.classic

    @property
    def roots(self) -> Longs:
        return np.concatenate([kind.roots for kind in self.kinds])

    @property
    def mix(self) -> Doubles:
        """The share of the vote that each kind's readings have."""
        return np.eye(READINGS)[[SHARP]] if self.classic else self.blend.mix

    def probabilities(self, matrix: Doubles, factors: Doubles | None = None) -> Doubles:
        """`factors` multiply the odds of each class."""
        rows = self.space.rows(matrix)
        votes = np.zeros((len(rows), 1, self.classes), np.float32)
        # Whole votes leave other classes at zero, which no factor could lift.
        trace = _TRACE * (self.classic and factors is not None)
        for kind, mix in zip(self.kinds, self.mix + trace, strict=True):
            self._read(kind, rows, mix, votes)
        shares, power = votes[:, 0].astype(np.float64), 1 if self.classic else self.blend.power
        if factors is not None:
            shares *= factors ** (1 / power)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares if self.classic else sharpened(shares, power)

    def own_votes(self, rows: Shorts) -> Floats:
        """(rows, hierarchies, classes): each hierarchy's vote, before its share is applied."""
        votes = np.zeros((len(self.roots), len(rows), 1, self.classes), np.float32)
        each = iter(votes)
        for (plan, roots), mix in zip(self.kinds, self.mix, strict=True):
            for root in roots[:, None]:
                self._read(Voters(plan, root), rows, mix / (mix.sum() or 1), next(each))
        return votes[:, :, 0].transpose(1, 0, 2)

    def review(self, rows: Shorts, labels: Ints, weights: Floats) -> None:
        """Judge the blend on rows that are about to be learned."""
        votes = np.zeros((len(self.kinds), len(rows), READINGS, self.classes), np.float32)
        for kind, own in zip(self.kinds, votes, strict=True):
            self._read(kind, rows, np.ones(READINGS), own)
        self.blend = self.blend.judged(np.concatenate(votes, axis=1), labels, weights)

    def leaves(self, matrix: Doubles) -> Longs:
        """(2, rows, hierarchies): the leaf that each row reaches, and the box that it chooses."""
        which = np.arange(len(matrix), dtype=np.int32)
        return find_leaves(self.forest, self.roots, self.space.rows(matrix), which, self.classic)

    def _read(self, kind: Voters, rows: Shorts, mix: Doubles, votes: Floats) -> None:
        if mix.any():
            which, each = np.arange(len(rows), dtype=np.int32), mix / len(kind.roots)
            read_votes(
                self.forest, kind.roots, rows, which, self.classic, each, new_rivals(), votes
            )

    def adapt(self, schema: Schema, matrix: Doubles) -> None:
        """Add features for new levels and gaps. Ranges need no change."""
        space, absent = self.space.extended(schema, matrix)
        if space is not self.space:
            if not self._affords(space.width, self.forest.tallies.shape[1]):
                space = Space(space.coding, self.space.width)
            self.forest = pools.widened(
                self.forest, space.width, len(self.space.coding.column), absent
            )
            self.importance = np.pad(
                self.importance, (0, len(space.relevance) - len(self.importance))
            )
            self.space = space
            self.forget_derived()

    def reweigh(self, rows: Doubles, labels: Longs) -> None:
        """Learn the features' relevance again, for the cuts and metrics that are still to come."""
        if not self.classic:
            self.space = self.space.reweighed(rows, labels)
            self.forget_derived()

    def relabel(self, places: Longs, classes: int) -> None:
        slots, now = pools.slots_for(classes), self.forest.tallies.shape[1]
        while slots > now and not self._affords(self.space.width, slots):
            slots -= 1
        self.forest, self.classes = pools.relabelled(self.forest, places, slots), classes
        self.forget_derived()

    def _affords(self, width: int, slots: int) -> bool:
        """Whether wider boxes or more slots would take no more than half of the room left."""
        now, then = (
            self.forest.used @ each for each in (self.forest.costs, pools.costs(width, slots))
        )
        return bool(then == now or 2 * (then - now) <= self.budget - now)

    def learn(self, sample: Sample, strides: Longs, in_runs: bool) -> None:
        """Teach one hierarchy in every `strides[row]` each row.

        While classes come in runs, cuts in pure leaves are put off: they would be blind, and the
        next class could guide them.
        """
        try:
            for plan, roots in self.kinds:
                plan = self._cutting(stream_plan(plan))
                plan = plan._replace(pure_rows=plan.leaf_rows * (_PATIENCE if in_runs else 1))
                done = 0
                while True:
                    forest, workshop = self._growing
                    steps = (forest, roots, sample, strides, done)
                    done = stream_rows(*steps, plan, self.budget, *workshop)
                    if done == len(roots) * len(strides):
                        break
                    self._growing = pools.enlarged(forest), workshop
        finally:  # Ctrl-C arrives just as the kernel returns
            self.forest = pools.trimmed(self._growing[0])

    def _cutting(self, plan: Plan) -> Plan:
        """Streams grow by cuts. A router would need the rows that they do not keep."""
        if plan.splitter < PRUNE:
            return plan
        return plan._replace(splitter=BEST_CUT, candidates=min(self.space.width, 32))

    @cached_property
    def _growing(self) -> tuple[Forest, _Workshop]:
        """The forest with room to grow."""
        width, relevance = self.space.width, self.space.relevance[: self.space.width]
        self.chance, self.importance = self.chance.copy(), self.importance.copy()  # now writable
        bench = new_bench(MAX_BOXES, relevance, tickets(relevance), width, 0)
        centres = Sample(
            np.empty((MAX_BOXES, width), np.int16),
            np.empty(MAX_BOXES, np.int32),
            np.empty(MAX_BOXES, np.float32),
        )
        return pools.enlarged(self.forest), _Workshop(
            np.bincount(self.forest.boxes[:, LABEL], minlength=self.classes),
            centres,
            np.empty(MAX_BOXES, np.int32),
            bench._replace(chance=self.chance, importance=self.importance),
            new_rivals(),
        )

    def check(self, schema: Schema, classes: int) -> None:
        self.space.check(schema)
        require(self.classes == classes and self.chance.shape == (1,), "ensemble")
        require(self.importance.shape == self.space.relevance.shape, "importances")
        pools.check(self.forest, self.space.width, len(self.space.coding.column), classes)
        require(len(self.kinds) == 1 if self.classic else len(self.kinds) > 0, "hierarchies")
        for plan, roots in self.kinds:
            require(roots.ndim == 1 and len(roots) > 0, "roots")
            require(within(roots, 0, len(self.forest.nodes) - 1), "roots")
            require(BEST_CUT <= plan.splitter <= GIVEN and 0 < plan.candidates < 2**16, "plan")
            require(0 <= plan.cap <= NO_CAP and plan.classic == self.classic, "plan")
        self.blend.check(len(self.kinds))
