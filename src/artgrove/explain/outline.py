"""The top of a model's hierarchy as plain nodes, for figures and the report to draw."""

import heapq
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from artgrove.explain.explanation import MIN_SAMPLES_LEAF, check_min_samples_leaf, is_shown
from artgrove.explain.structure import structure_of

_CLASSES_SHOWN = 3
_BRANCHES_SHOWN, _CATEGORIES_SHOWN = 40, 8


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


def outline(
    model: Any, max_nodes: int, which: int | None = None, min_samples_leaf: int = MIN_SAMPLES_LEAF
) -> Node:
    """The root, opened at its largest nodes. `which` picks one of a grove's hierarchies."""
    check_min_samples_leaf(min_samples_leaf)
    nodes, classes = structure_of(model).nodes(), getattr(model, "classes_", None)
    if which is not None and not (isinstance(which, Integral) and 0 <= which < len(nodes.roots)):
        raise ValueError(f"which must be from 0 to {len(nodes.roots) - 1}, not {which!r}.")

    def described(number: int, way: str) -> Node:
        rows, counts = nodes.counts(number)
        shares = [] if classes is None or counts is None else _shares(classes, counts)
        return Node(number, way, rows, shares, len(nodes.topology.children(number)))

    root = described(nodes.shown if which is None else int(nodes.roots[which]), "all rows")
    queue, room = [(0, root.number, root)], max_nodes - 1
    while queue and room > 1:
        node = heapq.heappop(queue)[2]
        below = nodes.topology.children(node.number).tolist()
        children = (described(number, nodes.condition(number)) for number in below)
        node.children = [one for one in children if is_shown(one.rows, min_samples_leaf)]
        most = min(room, _CATEGORIES_SHOWN if nodes.flat and node is not root else _BRANCHES_SHOWN)
        if len(node.children) > most:
            node.children = sorted(node.children, key=lambda one: -(one.rows or 0))[:most]
        room -= len(node.children)
        for child in node.children:
            if child.branches:
                heapq.heappush(queue, (-(child.rows or 0), child.number, child))
    return root


def _shares(classes: np.ndarray, counts: np.ndarray) -> list[tuple[Any, float]]:
    top = np.argsort(-counts, kind="stable")[: min(_CLASSES_SHOWN, np.count_nonzero(counts))]
    return list(zip(classes[top].tolist(), (counts[top] / counts.sum()).tolist(), strict=True))
