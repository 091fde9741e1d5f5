"""Tune-and-descend without labels."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin

from artgrove.core.estimator import Estimator, State
from artgrove.core.parallel import by_blocks
from artgrove.core.parameters import (
    COUNT,
    JOBS,
    SEED,
    in_range,
    one_of,
)
from artgrove.encoding.schema import Schema
from artgrove.hierarchy.criteria import silhouette
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require
from artgrove.trees import storage as pools
from artgrove.trees.grower import Job, grow
from artgrove.trees.kernels.layout import GIVEN, KIND, LEAF, NO_CAP, Forest, Plan
from artgrove.trees.kernels.predictor import find_leaves
from artgrove.trees.quantizer import WIDEST, Space
from artgrove.trees.strategies import NodeByNode, Tuner

_BUDGET = 2**30
_SEARCH_ROWS = 400
_ORDERS = 4


@dataclass
class ClustersState(State):
    space: Space
    forest: Forest
    weber: bool
    assigned: Longs

    def leaves(self, matrix: Doubles) -> Longs:
        which, root = np.arange(len(matrix), dtype=np.int32), np.zeros(1, np.int64)
        return find_leaves(self.forest, root, self.space.rows(matrix), which, self.weber)[0, :, 0]

    def clusters(self, matrix: Doubles, n_jobs: int | None) -> Longs:
        numbers = np.cumsum(self.forest.nodes[:, KIND] == LEAF) - 1
        return numbers[by_blocks(self.leaves, matrix, n_jobs)]

    def check(self) -> None:
        self.space.check(self.schema)
        pools.check(self.forest, self.space.width, len(self.space.coding.column), classes=1)
        require(len(self.forest.nodes) > 0, "nodes")


class HierarchyClusterer(ClusterMixin, Estimator):
    """A tree of Fuzzy ART networks, each with the vigilance that separates its rows best.

    The clusters are the leaves. The root is always split if its rows differ.

    Parameters
    ----------
    separation
        The mean silhouette that a split below the root must reach.
    max_depth
        Levels of networks.
    max_branches
        Clusters that one network may form.
    min_split
        Rows that a node below the root needs in order to be split.
    choice : "difference" or "weber"

    >>> model = HierarchyClusterer(random_state=0).fit([[0], [1], [2], [50], [51], [52]])
    >>> model.n_clusters_
    2
    """

    _classic: ClassVar[dict[str, Any]] = {"choice": "weber"}
    _constraints: ClassVar[dict[str, Any]] = {
        "separation": [in_range(Real, -1, 1)],
        "max_depth": [COUNT],
        "max_branches": [in_range(Integral, 2, 1024)],
        "min_split": [COUNT],
        "choice": [one_of("weber", "difference")],
        "n_jobs": JOBS,
        "random_state": SEED,
    }
    state_: ClustersState

    def __init__(
        self,
        separation: float = 0.5,
        *,
        max_depth: int = 4,
        max_branches: int = 16,
        min_split: int = 20,
        choice: str = "difference",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.separation = separation
        self.max_depth = max_depth
        self.max_branches = max_branches
        self.min_split = min_split
        self.choice = choice
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Forget everything, then cluster these rows."""
        self._check_parameters()
        schema, matrix = Schema.learn(X)
        space, generator = Space.learn(schema, matrix, None, WIDEST), self._generator()
        rows, count = space.rows(matrix, self.n_jobs), len(matrix)
        plan = Plan(
            splitter=GIVEN,
            candidates=int(self.max_branches),
            leaf_rows=int(min(self.min_split, count)) - 1,
            homogeneity=np.inf,
            max_depth=int(self.max_depth) + 1,
            cap=NO_CAP,
            classic=self.choice == "weber",
        )
        job = Job(plan, 1, 1, _BUDGET, 1, count, int(generator.integers(2**62)))
        tuner = Tuner(
            lambda sample, picked: silhouette(sample.rows[picked, : space.width]),
            generator,
            _SEARCH_ROWS,
            _ORDERS,
            own_weights=False,
            least=self.separation,
        )
        steward, no_probe = NodeByNode(tuner, networks_at_leaves=False), np.empty(0, np.int64)
        grown = grow(
            rows,
            np.zeros(count, np.int32),
            np.ones(count, np.float32),
            no_probe,
            space,
            job,
            steward,
        )
        state = ClustersState(schema, space, grown.forests[0], plan.classic, no_probe)
        state.assigned = state.clusters(matrix, self.n_jobs)
        self.state_ = state
        return self

    def predict(self, X: Any) -> Longs:
        """Each row's cluster."""
        matrix = self._read(X)
        return self.state_.clusters(matrix, self.n_jobs)

    def predict_path(self, X: Any) -> list[list[int]]:
        """The nodes that each row passes, from the root, which is 0, to its cluster's leaf."""
        matrix = self._read(X)
        leaves = by_blocks(self.state_.leaves, matrix, self.n_jobs)
        return pools.paths(pools.parents(self.state_.forest), leaves)

    @property
    def labels_(self) -> Longs:
        return self._fitted().assigned

    @property
    def n_clusters_(self) -> int:
        return int((self._fitted().forest.nodes[:, KIND] == LEAF).sum())
