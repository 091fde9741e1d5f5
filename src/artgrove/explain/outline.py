"""The top of a model's hierarchy as plain nodes, for figures and the report to draw."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from artgrove.encoding.features import HASH, LEVEL, MISSING
from artgrove.encoding.rounding import roundest
from artgrove.explain.conditions import Condition
from artgrove.explain.forests import Family, forest_of, in_units
from artgrove.grove.base import GrownState
from artgrove.hierarchy.classifier import CommitteeState
from artgrove.hierarchy.clusterer import ClustersState
from artgrove.hierarchy.taxonomy import nodes_of
from artgrove.kernels.arrays import Doubles
from artgrove.trees import storage as pools
from artgrove.trees.kernels import layout
from artgrove.trees.kernels.layout import CUT, KIND, LEAF, OBLIQUE, TEST, UNIT
from artgrove.trees.quantizer import Space

_CLASSES_SHOWN = 3
_BRANCHES_SHOWN = 40
_SLACK = UNIT // 200  # how far a cut may move to become a round number


@dataclass
class Node:
    number: int  # in the model. A node is subdivided in the order of its first child's number
    way: str  # what brings a row here from the parent
    rows: int | None = None
    shares: list[tuple[Any, float]] = field(default_factory=list)  # of the commonest classes
    branches: int = 0  # in the model; `children` may be fewer
    children: list["Node"] = field(default_factory=list)

    def walk(self) -> list["Node"]:
        return [self, *(node for child in self.children for node in child.walk())]


def outline(model: Any, max_nodes: int, which: int | None = None) -> Node:
    """The root, opened at its largest nodes. `which` picks one of a grove's hierarchies."""
    state = model._fitted()
    if isinstance(state, GrownState | ClustersState):
        root, children = _of_forest(state, which)
    elif isinstance(state, CommitteeState):
        root, children = _of_committee(state)
    elif hasattr(state, "network") and hasattr(state, "classes"):
        root, children = _of_network(state)
    else:
        raise TypeError(f"A {type(model).__name__} has no hierarchy.")
    queue, room = [(0, root.number, root)], max_nodes - 1
    while queue and room > 1:
        node = heapq.heappop(queue)[2]
        node.children = children(node.number)
        if len(node.children) > (most := min(room, _BRANCHES_SHOWN)):
            node.children = sorted(node.children, key=lambda one: -(one.rows or 0))[:most]
        room -= len(node.children)
        for child in node.children:
            if child.branches:
                heapq.heappush(queue, (-(child.rows or 0), child.number, child))
    return root


Opened = tuple[Node, Callable[[int], list[Node]]]  # the root, and how to get a node's children


def _shares(classes: np.ndarray, counts: np.ndarray) -> list[tuple[Any, float]]:
    top = np.argsort(-counts, kind="stable")[: min(_CLASSES_SHOWN, np.count_nonzero(counts))]
    return list(zip(classes[top].tolist(), (counts[top] / counts.sum()).tolist(), strict=True))


def _of_forest(state: GrownState | ClustersState, which: int | None) -> Opened:
    forest, space, root = forest_of(state, which)
    family = Family(pools.parents(forest))

    def node(number: int, way: str) -> Node:
        shares = []
        if isinstance(state, GrownState):  # a large inner node's own tallies fall behind
            below = family.below(number)
            leaves = below[forest.nodes[below, KIND] == LEAF]
            labels, tallies = forest.tally_labels[leaves].ravel(), forest.tallies[leaves].ravel()
            shares = _shares(state.classes, np.bincount(labels, tallies))
        rows = int(forest.nodes[number, layout.SEEN])
        return Node(number, way, rows, shares, len(family.children(number)))

    def children(number: int) -> list[Node]:
        below = family.children(number).tolist()
        ways = [f"category {place + 1}" for place in range(len(below))]
        kind, test, level = forest.nodes[number, [KIND, TEST, layout.LEVEL]].tolist()
        if kind == CUT:
            ways = _cut_ways(state, space, test, level)
        elif kind == OBLIQUE:
            features, factors = forest.terms[test]
            columns = dict.fromkeys(space.coding.column[features[factors != 0]].tolist())
            names = ", ".join(state.schema.names[column] for column in columns)
            ways = [f"{side} on a mix of {names}" for side in ("low", "high")]
        return list(map(node, below, ways))

    return node(root, "all rows"), children


def _cut_ways(state: Any, space: Space, feature: int, level: int) -> list[str]:
    coding = space.coding
    place, role, argument = coding.column[feature], coding.role[feature], coding.argument[feature]
    column = state.schema.columns[place]
    gaps = bool(((coding.column == place) & (coding.role == MISSING)).any())
    if role == MISSING:
        return [f"{column.name} is not missing", f"{column.name} is missing"]
    if role == HASH:
        return [f"other levels of {column.name}", f"some rare levels of {column.name}"]
    if role == LEVEL:
        own = Condition(column.name, "category", levels=(column.levels[int(argument)],))
        return [str(replace(own, negated=True, missing=gaps)), str(own)]
    ends = in_units(space, np.full((2, feature + 1), [[level - _SLACK], [level + _SLACK]]))[
        :, feature
    ]
    cut = 0.0 if column.kind == "boolean" else roundest(ends[0], ends[1], column.kind == "date")
    return [
        str(Condition(column.name, column.kind, high=cut, missing=gaps and argument <= cut)),
        str(Condition(column.name, column.kind, low=cut, missing=gaps and argument > cut)),
    ]


def _of_committee(state: CommitteeState) -> Opened:
    committee, family = state.committee, Family(state.committee.parents)
    ends = nodes_of(committee.names, state.classes) if committee.is_taxonomy else None

    def node(number: int) -> Node:
        way, branches = (
            committee.names[number] if number else "all rows",
            len(family.children(number)),
        )
        if ends is None:  # such a hierarchy keeps no counts
            return Node(number, way, branches=branches)
        counts = state.class_rows * np.isin(ends, family.below(number))
        return Node(number, way, int(counts.sum()), _shares(state.classes, counts), branches)

    return node(0), lambda number: list(map(node, family.children(number).tolist()))


def _of_network(state: Any) -> Opened:
    """A flat network has no nodes, so its categories are filed under their labels."""
    counts, labels = state.network.counts, state.network.label
    present, first = np.unique(labels).tolist(), 1 + len(state.classes)

    def node(number: int, way: str, own: Doubles, branches: int) -> Node:
        return Node(number, way, round(own.sum()), _shares(state.classes, own), branches)

    def children(number: int) -> list[Node]:
        if number:
            members = np.flatnonzero(labels == number - 1)
            largest = members[np.argsort(-counts[members].sum(axis=1), kind="stable")[:8]].tolist()
            return [node(first + one, f"category {one}", counts[one], 0) for one in largest]
        groups = [(label, counts[labels == label]) for label in present]
        return [
            node(1 + label, f"categories of {state.classes[label]}", own.sum(axis=0), len(own))
            for label, own in groups
        ]

    return node(0, "all rows", counts.sum(axis=0), len(present)), children
