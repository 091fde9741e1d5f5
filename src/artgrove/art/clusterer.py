"""Fuzzy ART: on-line clustering."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin

from artgrove.art.module import ArtModule, Rows
from artgrove.art.network import Network
from artgrove.art.structure import NetworkStructure
from artgrove.core.estimator import State
from artgrove.core.parallel import by_blocks
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Longs


@dataclass
class ClustererState(State, NetworkStructure):
    network: Network
    epochs: int
    assigned: Longs

    def check(self) -> None:
        self.network.check(self.schema, classes=1)


@dataclass(eq=False, repr=False)
class FuzzyART(ClusterMixin, ArtModule):
    """Cluster rows into boxes, one row at a time.

    A row joins the best box that stays within `(1 − vigilance)` of the full size when it grows to
    hold the row. If there is none, the row starts a new box. The parameters are those of
    `FuzzyARTMAPClassifier`. `labels_` holds the category that learned each row of the last batch.

    >>> FuzzyART(vigilance=0.8).fit_predict([[0], [1], [9], [10]]).tolist()
    [0, 0, 1, 1]
    """

    vigilance: float = 0.6
    _: KW_ONLY
    alpha: float = 0.1
    beta: float = 1.0
    choice: str = "difference"
    coding: str = "complement"
    scaling: str = "linear"
    feature_weights: Any = None
    max_categories: int | None = 8192
    max_epochs: int = 1
    shuffle: bool = False
    n_jobs: int | None = None
    random_state: Any = None

    _classic: ClassVar[dict[str, Any]] = {"alpha": 0.001, "choice": "weber", "max_categories": None}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Forget everything, then cluster these rows."""
        return self._start(X, self.max_epochs, self.shuffle)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Go on clustering, in one pass. New levels and ranges may arrive at any time."""
        if self._trainable() is None:
            return self._start(X, 1, shuffle=False)
        self._check_parameters()
        schema, matrix = self.state_.schema.extend(X, type(self).__name__)
        self._adapt(schema, matrix)
        self.state_.schema = schema
        self.state_ = self._cluster(schema, self.state_.network, matrix, 1, shuffle=False)
        return self

    def predict(self, X: Any) -> Longs:
        """Each row's winning category."""
        matrix = self._read(X)
        return by_blocks(self.state_.network.winning, matrix, self.n_jobs)

    @property
    def labels_(self) -> Longs:
        return self._fitted().assigned

    @property
    def n_iter_(self) -> int:
        return self._fitted().epochs

    def _start(self, X: Any, epochs: int, shuffle: bool) -> Self:
        self._check_parameters()
        schema, matrix = Schema.learn(X)
        network = self._new_network(schema, matrix, classes=1)
        self.state_ = self._cluster(schema, network, matrix, epochs, shuffle)
        return self

    def _cluster(
        self, schema: Schema, network: Network, matrix: Doubles, epochs: int, shuffle: bool
    ) -> ClustererState:
        assigned = np.empty(len(matrix), np.int64)

        def learn(rows: Rows) -> int:
            chunk = matrix[rows]
            chosen, changes = network.learn(
                chunk, np.zeros(len(chunk), np.int64), np.ones(len(chunk))
            )
            if (left_out := chosen < 0).any():  # the budget is spent: they join the nearest box
                chosen[left_out] = network.winning(chunk[left_out])
            assigned[rows] = chosen
            return changes

        return ClustererState(
            schema, network, self._train(learn, len(matrix), epochs, shuffle), assigned
        )
