"""One hierarchy out of a model's flat arrays: its root, its nodes' children, and its units."""

from numbers import Integral

import numpy as np

from artgrove.encoding.coding import unscale
from artgrove.grove.base import GrownState
from artgrove.hierarchy.clusterer import ClustersState
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.trees.kernels.layout import BEST_CUT, UNIT, Forest
from artgrove.trees.quantizer import Space


def forest_of(state: GrownState | ClustersState, which: int | None) -> tuple[Forest, Space, int]:
    """The pools, the features and one root. By default one with plain cuts, which read best."""
    if isinstance(state, ClustersState):
        return state.forest, state.space, 0
    ensemble = state.learner.ensemble
    roots = ensemble.roots
    if which is None:
        plain = [kind.roots for kind in ensemble.kinds if kind.plan.splitter == BEST_CUT]
        return ensemble.forest, ensemble.space, int((plain or [roots])[0][0])
    if not isinstance(which, Integral) or not 0 <= which < len(roots):
        raise ValueError(f"which must be from 0 to {len(roots) - 1}, not {which!r}.")
    return ensemble.forest, ensemble.space, int(roots[which])


def in_units(space: Space, steps: np.ndarray) -> Doubles:
    """Rows of a hierarchy's first features, in the user's units."""
    width = min(steps.shape[1], len(space.coding.column))
    coding = type(space.coding)._make(part[:width] for part in space.coding)
    return unscale(coding._replace(weight=np.ones(width)), steps[:, :width] / UNIT + 0.5)


class Family:
    """Who is whose child, given every node's parent."""

    def __init__(self, parents: Longs) -> None:
        self._order = np.argsort(parents, kind="stable")
        self._starts = parents[self._order].searchsorted(np.arange(len(parents) + 1))

    def children(self, node: int) -> Longs:
        return self._order[self._starts[node] : self._starts[node + 1]]

    def below(self, node: int) -> Longs:
        """The node and all under it."""
        levels = [np.array([node])]
        while len(levels[-1]):
            first = self._starts[levels[-1]]
            counts = self._starts[levels[-1] + 1] - first
            places = np.arange(counts.sum()) + np.repeat(first - counts.cumsum() + counts, counts)
            levels.append(self._order[places])
        return np.concatenate(levels)
