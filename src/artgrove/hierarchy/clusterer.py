"""Tune-and-descend without labels."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np

from artgrove.core.bases import ClusterMixin
from artgrove.core.estimator import Estimator, State
from artgrove.core.parameters import Branches, Count, Jobs, Seed, in_range
from artgrove.encoding.schema import Schema
from artgrove.explain.tree_structure import TreeStructure
from artgrove.hierarchy.criteria import silhouette
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.trees.forest import Forest
from artgrove.trees.grower import Job, grow_trees
from artgrove.trees.quantizer import WIDEST, Quantizer
from artgrove.trees.settings import GIVEN, NO_CAP, TreeSettings
from artgrove.trees.strategies import NodeByNode, VigilanceSearch

_BUDGET = 2**30
_SEARCH_ROWS = 400
_ORDERS = 4
_ROOT = np.zeros(1, np.int64)


@dataclass
class ClustersState(State, TreeStructure):
    forest: Forest
    assigned: Longs

    def trees(self) -> tuple[Forest, Longs, int]:
        return self.forest, _ROOT, 0

    def clusters(self, matrix: Doubles, n_jobs: int | None) -> Longs:
        return np.cumsum(self.forest.is_leaf)[self.ends(matrix, n_jobs)] - 1

    def check(self) -> None:
        self.forest.check(self.schema, _ROOT, classes=1)


@dataclass(eq=False, repr=False)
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

    separation: Annotated[float, in_range(Real, -1, 1)] = 0.5
    _: KW_ONLY
    max_depth: Count = 4
    max_branches: Branches = 16
    min_split: Count = 20
    choice: Literal["difference", "weber"] = "difference"
    n_jobs: Jobs = None
    random_state: Seed = None

    _classic: ClassVar[dict[str, Any]] = {"choice": "weber"}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Forget everything, then cluster these rows."""
        self._check_parameters()
        schema, matrix = Schema.learn(X)
        quantizer, generator = Quantizer.learn(schema, matrix, None, WIDEST), self._generator()
        rows, count = quantizer.transform(matrix, self.n_jobs), len(matrix)
        settings = TreeSettings(
            splitter=GIVEN,
            n_candidates=int(self.max_branches),
            leaf_rows=int(min(self.min_split, count)) - 1,
            homogeneity=np.inf,
            max_depth=int(self.max_depth) + 1,
            cap=NO_CAP,
            classic=self.choice == "weber",
        )
        job = Job(settings, 1, 1, _BUDGET, 1, count, int(generator.integers(2**62)))
        search = VigilanceSearch(
            lambda sample: silhouette(sample.rows[:, : quantizer.width]),
            generator,
            _SEARCH_ROWS,
            _ORDERS,
            own_weights=False,
            least=self.separation,
        )
        strategy, none = NodeByNode(search, networks_at_leaves=False), np.empty(0, np.int64)
        labels, weights = np.zeros(count, np.int32), np.ones(count, np.float32)
        grown = grow_trees(rows, labels, weights, none, quantizer, job, strategy)
        state = ClustersState(schema, Forest.join(quantizer, [grown], job.seed)[0], none)
        state.assigned = state.clusters(matrix, self.n_jobs)
        self.state_ = state
        return self

    def predict(self, X: Any) -> Longs:
        """Each row's cluster."""
        return self._fitted().clusters(self._read(X), self.n_jobs)

    def predict_path(self, X: Any) -> list[list[int]]:
        """The nodes that each row passes, from the root, which is 0, to its cluster's leaf."""
        matrix = self._read(X)
        return self.state_.forest.topology().paths(self.state_.ends(matrix, self.n_jobs))

    @property
    def labels_(self) -> Longs:
        return self._fitted().assigned

    @property
    def n_clusters_(self) -> int:
        return int(self._fitted().forest.is_leaf.sum())
