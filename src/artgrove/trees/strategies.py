"""Grow a tree one node at a time, for the choices that are made in Python."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from artgrove.core import progress
from artgrove.kernels.arrays import Flags, Floats, Ints, Longs
from artgrove.trees.grower import TreeGrower
from artgrove.trees.kernels import layout as at
from artgrove.trees.kernels.partition import OPEN, PURE, STATUS
from artgrove.trees.kernels.routers import cluster_node, weigh_node
from artgrove.trees.leaves import mixed_leaves, rows_at, weigh_leaf
from artgrove.trees.settings import Sample

_VIGILANCES = np.linspace(0.05, 0.9, 12)

# Given some of the sample's rows, a function that scores each way to group them. Higher is better.
Criterion = Callable[[Sample], Callable[[Longs], float]]
# Given a node's rows and the features that its parent kept, those that it keeps. None is all.
Selection = Callable[[TreeGrower, Ints, Flags | None], Flags | None]


@dataclass
class VigilanceSearch:
    """Tune-and-descend: give a node the Fuzzy ART whose clusters score best."""

    criterion: Criterion
    generator: np.random.Generator
    rows: int  # that the search looks at
    orders: int = 1  # orders of presentation to try
    own_weights: bool = True
    least: float = -np.inf  # the score that a node below the root needs in order to be split

    def __call__(self, grower: TreeGrower, node: int, rows: Ints) -> None:
        trees, scratch, candidates = grower.trees, grower.scratch, grower.candidates
        most = grower.settings.n_candidates
        if len(rows) > self.rows:
            rows = rows[np.sort(self.generator.choice(len(rows), self.rows, replace=False))]
        trees.nodes[node, at.LEVEL] = at.METRIC_SUM * at.UNIT
        if self.own_weights:
            weigh_node(trees, node, grower.sample, rows, scratch.relevance, scratch.sums)
        sample = grower.sample.take(rows.astype(np.int64))
        unlabelled = sample._replace(labels=np.zeros_like(sample.labels))

        def cluster(order: Ints, vigilance: float) -> Longs:
            groups = cluster_node(trees, node, unlabelled, order, vigilance, most, candidates)
            return groups[order.argsort()]

        score, best, choice = self.criterion(sample), self.least if node else -np.inf, None
        for _ in range(self.orders):
            order = self.generator.permutation(len(rows)).astype(np.int32)
            for vigilance in _VIGILANCES:
                groups = cluster(order, vigilance)
                if groups.min() < groups.max() and (value := score(groups)) > best:
                    best, choice = value, (order, vigilance)
                if groups.max() + 1 >= min(most, len(rows)):
                    break
        if choice:
            cluster(*choice)
        else:
            trees.used[at.BOXES], trees.nodes[node, at.BOX] = trees.nodes[node, at.BOX], -1


@dataclass
class NodeByNode:
    """A strategy that searches for each node's vigilance, or picks its features, or both."""

    search: VigilanceSearch | None = None
    select: Selection | None = None
    networks_at_leaves: bool = True
    _kept: list[Flags | None] = field(default_factory=list)  # by node; None for all features

    def __call__(self, grower: TreeGrower) -> None:
        self.split(grower)
        if not self.networks_at_leaves:
            grower.partition.spans[: grower.trees.used[at.NODES], STATUS] = PURE
        self.weigh_leaves(grower)
        grower.fill()

    def select_at_root(self, grower: TreeGrower) -> Flags | None:
        """Choose the root's features from all rows, once for every tree that follows."""
        rows = np.arange(len(grower.source), dtype=np.int32)
        self._kept = [self.select(grower, rows, None) if self.select else None]
        return self._kept[0]

    def for_trials(self) -> "NodeByNode":
        """A quicker strategy, in which every node keeps the root's features."""
        return replace(self, select=None, _kept=self._kept[:1])

    def split(self, grower: TreeGrower) -> None:
        if not self._kept:
            self.select_at_root(grower)
        del self._kept[1:]
        if not (self.search or self.select):
            _split_on(grower, self._kept[0], grower.split)
            return
        grower.split(0, 0)  # opens the root
        trees, spans, node = grower.trees, grower.partition.spans, 0
        with progress.track("Building nodes", None) as advance:
            while node < trees.used[at.NODES]:
                if self.select and node and spans[node, STATUS] != PURE:
                    self._kept[node] = self.select(grower, rows_at(grower, node), self._kept[node])
                if spans[node, STATUS] == OPEN:
                    _split_on(grower, self._kept[node], partial(self._split_node, grower, node))
                    self._kept += [self._kept[node]] * (trees.used[at.NODES] - len(self._kept))
                node += 1
                advance(1)

    def _split_node(self, grower: TreeGrower, node: int) -> None:
        if self.search and grower.trees.used @ grower.trees.item_bytes < grower.budget:
            self.search(grower, node, rows_at(grower, node))
        grower.split(node, node + 1)

    def weigh_leaves(self, grower: TreeGrower) -> None:
        """Shut the dropped features out of the leaves' networks."""
        if any(kept is not None for kept in self._kept):
            for leaf in mixed_leaves(grower).tolist():
                kept = self._kept[leaf if self.select else 0]
                if kept is not None and not kept.all():
                    weigh_leaf(grower, leaf, _relevance_of(grower, kept))


def _relevance_of(grower: TreeGrower, kept: Flags) -> Floats:
    relevance = grower.scratch.relevance.copy()
    relevance[: len(kept)] *= kept
    return relevance


def _split_on(grower: TreeGrower, kept: Flags | None, split: Callable[[], None]) -> None:
    """Split nodes on some features only."""
    scratch = grower.scratch
    if kept is None:
        split()
        return
    relevance, gains = _relevance_of(grower, kept), np.zeros_like(scratch.importance)
    grower.scratch = scratch._replace(relevance=relevance, importance=gains)
    split()
    grower.scratch = scratch
    scratch.importance[:] += gains * (relevance > 0)
