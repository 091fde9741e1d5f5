"""The fitted state of a hierarchy of whole estimators."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from artgrove.core.classifier import ClassifierState
from artgrove.explain.reasons import Evidence
from artgrove.explain.structure import Nodes, Route, Structure
from artgrove.explain.wording import Question
from artgrove.hierarchy.estimator_reasons import estimator_evidence
from artgrove.hierarchy.estimator_tree import EstimatorTree
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require
from artgrove.novelty.reference_rows import ReferenceRows
from artgrove.trees.topology import Topology


@dataclass
class EstimatorTreeState(ClassifierState, Structure):
    tree: EstimatorTree
    reference_rows: ReferenceRows
    weighs_rows: bool  # class weights went into the rows' weights, and so do not scale the votes
    seed: int

    @property
    def class_rows(self) -> Longs:
        return self.reference_rows.class_rows

    def probabilities(self, matrix: Doubles, factors: Doubles | None) -> Doubles:
        by_class = np.zeros((len(self.classes) + 1, len(matrix)))
        ends = self.tree.end_probabilities(self.schema, matrix)
        np.add.at(by_class, self.tree.node_classes(self.classes.tolist()), ends.T)
        shares = np.ascontiguousarray(by_class[:-1].T)
        if factors is not None and not self.weighs_rows:
            shares *= factors
        return shares / shares.sum(axis=1, keepdims=True)

    def route(self, matrix: Doubles) -> Route:
        ends = self.tree.end_probabilities(self.schema, matrix).argmax(axis=1)
        return Route(ends[:, None], np.empty((len(ends), 1, 0), np.int64))

    def nodes(self) -> Nodes:
        topology, class_of = (
            Topology(self.tree.parents),
            self.tree.node_classes(self.classes.tolist()),
        )

        def counts(node: int) -> tuple[int | None, Longs | None]:
            if not self.tree.is_taxonomy:
                return None, None
            below = np.isin(np.arange(len(self.classes)), class_of[topology.subtree(node)])
            return int(self.class_rows @ below), self.class_rows * below

        return Nodes(topology, np.zeros(1, np.int64), 0, self.tree.names.__getitem__, counts)

    def evidence(self, question: Question) -> Iterator[Evidence]:
        return estimator_evidence(self.tree, question)

    def check(self) -> None:
        self.tree.check(self.schema)
        self.reference_rows.check(self.schema, self.reference_rows.grid, len(self.classes))

    def check_training(self) -> None:
        require(0 <= self.seed < 2**32, "seed")
