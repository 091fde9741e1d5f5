"""Build a hierarchy one node at a time, for the choices that are made in Python."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from artgrove.core import progress
from artgrove.kernels.arrays import Flags, Ints, Longs
from artgrove.trees.grower import Builder
from artgrove.trees.kernels.clustering import cluster_node, weigh_node
from artgrove.trees.kernels.layout import (
    BOX,
    BOXES,
    KIND,
    LEAF,
    LEVEL,
    METRIC_SUM,
    NODES,
    UNIT,
    Sample,
)
from artgrove.trees.kernels.partition import OPEN, PURE, START, STATUS, STOP

_VIGILANCES = np.linspace(0.05, 0.9, 12)

# Given some of the sample's rows, a function that scores each way to group them. Higher is better.
Criterion = Callable[[Sample, Ints], Callable[[Longs], float]]


@dataclass
class Tuner:
    """Tune-and-descend: give a node the Fuzzy ART whose clusters score best."""

    criterion: Criterion
    generator: np.random.Generator
    rows: int  # that the search looks at
    orders: int = 1  # orders of presentation to try
    own_weights: bool = True
    least: float = -np.inf  # the score that a node below the root needs in order to be split

    def __call__(self, builder: Builder, node: int, rows: Ints) -> None:
        forest, plan, bench = builder.forest, builder.plan, builder.bench
        if len(rows) > self.rows:
            rows = rows[np.sort(self.generator.choice(len(rows), self.rows, replace=False))]
        forest.nodes[node, LEVEL] = METRIC_SUM * UNIT
        if self.own_weights:
            weigh_node(
                forest, node, builder.sample, rows, bench.relevance, plan.classic, bench.sums
            )
        unlabelled = builder.sample._replace(labels=builder.no_labels)

        def cluster(order: Longs, vigilance: float) -> Longs:
            setting = (vigilance, plan.candidates, plan.classic, builder.rivals)
            return cluster_node(forest, node, unlabelled, rows[order], *setting)[order.argsort()]

        score, best, choice = (
            self.criterion(builder.sample, rows),
            self.least if node else -np.inf,
            None,
        )
        for _ in range(self.orders):
            order = self.generator.permutation(len(rows))
            for vigilance in _VIGILANCES:
                groups = cluster(order, vigilance)
                if groups.min() < groups.max() and (value := score(groups)) > best:
                    best, choice = value, (order, vigilance)
                if groups.max() + 1 >= min(plan.candidates, len(rows)):
                    break
        if choice:
            cluster(*choice)
        else:
            forest.used[BOXES], forest.nodes[node, BOX] = forest.nodes[node, BOX], -1


@dataclass
class NodeByNode:
    """A steward that tunes each node, or picks its features, or both."""

    tuner: Tuner | None = None
    select: Callable[[Longs], Flags | None] | None = (
        None  # rows to features; None keeps the parent's
    )
    networks_at_leaves: bool = True

    def __call__(self, builder: Builder) -> None:
        builder.split(0, 0)  # opens the root
        forest, site, relevance = builder.forest, builder.site, builder.bench.relevance
        allowed, node = [relevance], 0
        with progress.track("Building nodes", None) as advance:
            while node < forest.used[NODES]:
                rows, status = (
                    site.order[site.spans[node, START] : site.spans[node, STOP]],
                    site.spans[node, STATUS],
                )
                chosen = (
                    self.select(builder.source[rows]) if self.select and status != PURE else None
                )
                if chosen is not None:
                    allowed[node] = relevance * np.pad(chosen, (0, len(relevance) - len(chosen)))
                builder.bench = builder.bench._replace(relevance=allowed[node])
                if status == OPEN:
                    if self.tuner and builder.has_room():
                        self.tuner(builder, node, rows)
                    builder.split(node, node + 1)
                    allowed += [allowed[node]] * (forest.used[NODES] - len(allowed))
                node += 1
                advance(1)
        if not self.networks_at_leaves:
            site.spans[:node, STATUS] = PURE
        if self.select is None:
            builder.fill()
            return
        for leaf in np.flatnonzero(forest.nodes[:node, KIND] == LEAF).tolist():
            builder.bench = builder.bench._replace(relevance=allowed[leaf])
            builder.fill(leaf, leaf + 1)
