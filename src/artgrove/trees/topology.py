"""The shape of any trees, from each node's parent. A parent comes before its children."""

from functools import cached_property

import numpy as np

from artgrove.kernels.arrays import Longs


def ranges(starts: np.ndarray, counts: Longs) -> Longs:
    """The ranges that start at `starts` and are `counts` long, end to end."""
    return np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)


class Topology:
    def __init__(self, parents: Longs) -> None:
        self.parents = parents  # −1 for a root

    @cached_property
    def _by_parent(self) -> tuple[Longs, Longs]:
        order = np.argsort(self.parents, kind="stable")
        return order, self.parents[order].searchsorted(np.arange(len(order) + 1))

    def children(self, node: int) -> Longs:
        order, starts = self._by_parent
        return order[starts[node] : starts[node + 1]]

    def subtree(self, node: int) -> Longs:
        """The node and all under it."""
        (order, starts), levels = self._by_parent, [np.array([node])]
        while len(last := levels[-1]):
            levels.append(order[ranges(starts[last], starts[last + 1] - starts[last])])
        return np.concatenate(levels)

    def visits(self, ends: Longs) -> Longs:
        """(3, visits), from the ends up: a node, the place in `ends`, and the next node down.

        At an end, the next node down is the end itself.
        """
        steps = [np.array([ends, np.arange(len(ends)), ends])]
        while (going := self.parents[steps[-1][0]] >= 0).any():
            below, places, _ = steps[-1][:, going]
            steps.append(np.array([self.parents[below], places, below]))
        return np.hstack(steps)

    def paths(self, ends: Longs) -> list[list[int]]:
        """The nodes from the root to each end."""
        distinct, places = np.unique(ends, return_inverse=True)
        found: list[list[int]] = [[] for _ in distinct]
        for node, place in self.visits(distinct)[:2, ::-1].T.tolist():
            found[place].append(node)
        return [list(found[place]) for place in places.tolist()]
