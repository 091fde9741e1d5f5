"""Grow a tree one node at a time, for the choices that are made in Python."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from artgrove.core import progress
from artgrove.kernels.arrays import Flags, Ints, Longs
from artgrove.trees.grower import TreeGrower
from artgrove.trees.kernels import layout as at
from artgrove.trees.kernels.partition import OPEN, PURE, START, STATUS, STOP
from artgrove.trees.kernels.routers import cluster_node, weigh_node
from artgrove.trees.settings import Sample

_VIGILANCES = np.linspace(0.05, 0.9, 12)

# Given some of the sample's rows, a function that scores each way to group them. Higher is better.
Criterion = Callable[[Sample], Callable[[Longs], float]]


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
    select: Callable[[Longs], Flags | None] | None = None  # rows to features, or the parent's
    networks_at_leaves: bool = True

    def __call__(self, grower: TreeGrower) -> None:
        grower.split(0, 0)  # opens the root
        trees, spans, relevance = grower.trees, grower.partition.spans, grower.scratch.relevance
        allowed, node = [relevance], 0
        with progress.track("Building nodes", None) as advance:
            while node < trees.used[at.NODES]:
                rows = grower.partition.order[spans[node, START] : spans[node, STOP]]
                mixed = spans[node, STATUS] != PURE
                chosen = self.select(grower.source[rows]) if self.select and mixed else None
                if chosen is not None:
                    allowed[node] = relevance * np.pad(chosen, (0, len(relevance) - len(chosen)))
                grower.scratch = grower.scratch._replace(relevance=allowed[node])
                if spans[node, STATUS] == OPEN:
                    if self.search and trees.used @ trees.item_bytes < grower.budget:
                        self.search(grower, node, rows)
                    grower.split(node, node + 1)
                    allowed += [allowed[node]] * (trees.used[at.NODES] - len(allowed))
                node += 1
                advance(1)
        if not self.networks_at_leaves:
            spans[:node, STATUS] = PURE
        if self.select is None:
            grower.fill()
            return
        for leaf in np.flatnonzero(trees.nodes[:node, at.KIND] == at.LEAF).tolist():
            grower.scratch = grower.scratch._replace(relevance=allowed[leaf])
            grower.fill(leaf, leaf + 1)
