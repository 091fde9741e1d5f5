"""What a fitted model shows of itself. Reasons, rules, plots and the report use nothing else."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from artgrove.core.parallel import by_blocks
from artgrove.encoding.features import Coding
from artgrove.explain.reasons import Evidence
from artgrove.explain.wording import Question
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.trees.topology import Topology


class Route(NamedTuple):
    ends: Longs  # (rows, trees): the node at which each row ends
    boxes: Longs  # (rows, trees, winners): the boxes that it chooses there, best first, if any


class Nodes(NamedTuple):
    topology: Topology
    roots: Longs
    shown: int  # the root of the tree that reads best
    condition: Callable[[int], str]  # what brings a row to a node from its parent
    # A node's training rows and its weight of each class, where the model keeps them.
    counts: Callable[[int], tuple[int | None, np.ndarray | None]]
    flat: bool = False  # the nodes only file a single network's boxes under their labels


class Boxes(NamedTuple):
    coding: Coding
    corners: Doubles  # (boxes, 2, features), in the user's units
    labels: np.ndarray
    rows: np.ndarray


class Importances(NamedTuple):
    method: str  # what was measured
    shares: Doubles  # of each column


class Structure:
    def route(self, matrix: Doubles) -> Route:
        raise NotImplementedError

    def ends(self, matrix: Doubles, n_jobs: int | None) -> Longs:
        """The node at which each row ends in the first tree."""
        return by_blocks(lambda rows: self.route(rows).ends[:, 0], matrix, n_jobs)

    def nodes(self) -> Nodes:
        raise NotImplementedError

    def boxes(self) -> Boxes | None:
        """Those of the tree that is shown. None for a model with no boxes of its own."""
        return None

    def importances(self) -> Importances | None:
        return None

    def evidence(self, question: Question) -> Iterator[Evidence]:
        """For a classifier: the part of each row's explanation that depends on its kind."""
        raise NotImplementedError


def structure_of(model: Any) -> Structure:
    state = model._fitted()
    if not isinstance(state, Structure):
        raise TypeError(f"A {type(model).__name__} has no hierarchy and no boxes.")
    return state


def column_shares(coding: Coding, columns: int) -> Doubles:
    """Each column's share, going by the largest weight among its features."""
    largest = np.zeros(columns)
    np.maximum.at(largest, coding.column, coding.weight)
    return largest / (largest.sum() or 1)
