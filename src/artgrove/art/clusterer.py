"""Fuzzy ART: on-line clustering."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from artgrove.art.module import ArtModule, Rows
from artgrove.art.network import Network
from artgrove.art.structure import NetworkStructure
from artgrove.core.bases import ClusterMixin
from artgrove.core.estimator import State
from artgrove.core.interrupts import all_or_nothing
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


class FuzzyART(ClusterMixin, ArtModule):
    """Cluster rows into boxes, one row at a time.

    A row joins the best box that stays within `(1 − vigilance)` of the full size when it grows to
    hold the row. If there is none, the row starts a new box. The parameters are those of
    `FuzzyARTMAPClassifier`. `labels_` holds the category that learned each row of the last batch.

    >>> FuzzyART(vigilance=0.8).fit_predict([[0], [1], [9], [10]]).tolist()
    [0, 0, 1, 1]
    """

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

        def update() -> None:
            self._adapt(schema, matrix)
            self.state_.schema = schema
            self.state_ = self._cluster(schema, self.state_.network, matrix, 1, shuffle=False)

        return all_or_nothing(self, update)

    def predict(self, X: Any) -> Longs:
        """Each row's winning category."""
        return by_blocks(self._fitted().network.winning, self._read(X), self.n_jobs)

    @property
    def labels_(self) -> Longs:
        return self._fitted().assigned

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
            chosen, changes = network.cluster(chunk)
            if (left_out := chosen < 0).any():  # the budget is spent: they join the nearest box
                chosen[left_out] = network.winning(chunk[left_out])
            assigned[rows] = chosen
            return changes

        epochs = self._train(learn, len(matrix), epochs, shuffle)
        return ClustererState(schema, network, epochs, assigned)
