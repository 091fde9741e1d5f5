"""A tree of whole estimators: a taxonomy, or prune-and-grow with any classifier."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from artgrove.art.classifier import FuzzyARTMAPClassifier
from artgrove.core import progress
from artgrove.core.classifier import Batch, Classifier
from artgrove.encoding.cells import level_text
from artgrove.encoding.coding import check_coding
from artgrove.encoding.features import Coding
from artgrove.encoding.schema import Schema
from artgrove.hierarchy.inputs import fit_built_in, is_built_in, matrix_for, table_for
from artgrove.hierarchy.taxonomy import nodes_of
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.kernels.checks import require, within
from artgrove.trees.topology import Topology

_UNLIKELY = 1e-4  # a row that is less likely than this to be at a node is not asked about there
_FEWEST_ROWS = 12  # that prune-and-grow gives to another classifier


@dataclass
class Member:
    """The classifier at one node. Its answers are the nodes below, or its own for "stop here"."""

    node: int
    columns: Flags
    estimator: Any  # None if another library's classifier would have had one class to learn
    only: int  # the answer in that case


# A node, its rows and their answers, to a new estimator and the columns that it is to see.
Cloner = Callable[[int, Longs, Longs], tuple[Any, Flags]]


@dataclass
class EstimatorTree:
    names: list[str]  # a node at which rows end is named for their class
    parents: Longs
    members: list[Member]  # parents first
    coding: Coding  # the features that another library's estimators are shown
    is_taxonomy: bool

    def learn_taxonomy(self, batch: Batch, clone: Cloner, streaming: bool) -> None:
        """Teach each node its rows, routed by their true class."""
        ends = nodes_of(self.names, batch.classes)[batch.labels]
        visits = Topology(self.parents).visits(ends)
        visits = visits[:, np.isin(visits[0], self.parents)]
        visits = visits[:, np.lexsort((visits[1], visits[0]))]
        by_node = np.split(visits, np.flatnonzero(np.diff(visits[0])) + 1, axis=1)
        known = {member.node: member for member in self.members}
        with progress.track("Training nodes", len(by_node)) as advance, progress.listening(None):
            for nodes, rows, answers in by_node:
                if (node := int(nodes[0])) not in known:
                    estimator, columns = clone(node, rows, answers)
                    known[node] = Member(node, columns, estimator, node)
                self._fit_member(known[node], batch.take(rows), answers, streaming)
                advance(1)
        self.members = [known[node] for node in sorted(known)]

    def prune_and_grow(
        self, batch: Batch, clone: Cloner, homogeneity: float, max_depth: int
    ) -> None:
        """Group a node's rows by the class that they are given, and recurse where mixed."""
        texts = [level_text(label) for label in batch.classes.tolist()]
        names, parents = texts[:1], [-1]
        queue = [(0, np.arange(len(batch.labels)), 1)]
        for node, rows, depth in queue:
            present, answers = np.unique(batch.labels[rows], return_inverse=True)
            first = len(names)
            estimator, columns = clone(node, rows, answers)
            member = Member(node, columns, estimator, node)
            self._fit_member(member, batch.take(rows), first + answers, streaming=False)
            self.members.append(member)
            shares, children = self.predict_at(member, batch.schema, batch.matrix[rows])
            given = children[shares.argmax(axis=1)]
            for child, label in enumerate(present, first):
                group = rows[given == child]
                counts = np.bincount(batch.labels[group], batch.weights[group], len(texts))
                names.append(texts[counts.argmax() if len(group) else label])
                parents.append(node)
                mixed = counts.max() < homogeneity * counts.sum() * (1 - 1e-9)
                if mixed and _FEWEST_ROWS <= len(group) < len(rows) and depth < max_depth:
                    queue.append((child, group, depth + 1))
        self.names, self.parents = names, np.array(parents)

    def _fit_member(self, member: Member, batch: Batch, answers: Longs, streaming: bool) -> None:
        estimator = member.estimator
        if not isinstance(estimator, Classifier) and answers.min() == answers.max():
            member.estimator, member.only = None, int(answers[0])
            return
        options = {"sample_weight": batch.weights} if (batch.weights != 1).any() else {}
        from sklearn.utils.validation import has_fit_parameter

        if options and not has_fit_parameter(estimator, "sample_weight"):
            raise ValueError(f"{type(estimator).__name__} does not take sample_weight.")
        if is_built_in(estimator):
            fit_built_in(estimator, batch, member.columns, answers, streaming)
        else:
            X = table_for(estimator, self.coding, batch.schema, batch.matrix, member.columns)
            (estimator.partial_fit if streaming else estimator.fit)(X, answers, **options)
        if isinstance(estimator, FuzzyARTMAPClassifier):
            estimator.state_.reference_rows = None  # novelty is scored once, for the whole tree

    def predict_at(self, member: Member, schema: Schema, matrix: Doubles) -> tuple[Doubles, Longs]:
        """The probability of each of a member's answers, and those answers."""
        estimator = member.estimator
        if estimator is None:
            return np.ones((len(matrix), 1)), np.array([member.only])
        answers, rows = estimator.classes_, (schema, matrix, member.columns)
        if is_built_in(estimator):
            return estimator._probabilities(matrix_for(estimator.state_.schema, *rows)), answers
        X = table_for(estimator, self.coding, *rows)
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(X), answers
        return (estimator.predict(X)[:, None] == answers).astype(np.float64), answers

    def end_probabilities(self, schema: Schema, matrix: Doubles) -> Doubles:
        """(rows, nodes): the probability that a row ends at each node."""
        ends = np.zeros((len(self.names), len(matrix)))
        ends[0] = 1
        for member in self.members:
            reach = ends[member.node].copy()
            rows = np.flatnonzero(reach >= min(_UNLIKELY, 0.5 / len(self.names)))
            ends[member.node] = 0
            if len(rows):
                shares, answers = self.predict_at(member, schema, matrix[rows])
                ends[np.ix_(answers, rows)] = shares.T * reach[rows]
        return np.ascontiguousarray(ends.T)

    def node_classes(self, labels: list[Any]) -> Longs:
        """The place among the labels of each node's name, or −1."""
        places = {level_text(label): place for place, label in enumerate(labels)}
        return np.array([places.get(name, -1) for name in self.names])

    def lineages(self, nodes: Longs) -> list[list[str]]:
        """The names from the top of the taxonomy down to each node."""
        paths = Topology(self.parents).paths(nodes)
        return [[self.names[node] for node in path[1:]] for path in paths]

    def check(self, schema: Schema) -> None:
        count = len(self.names)
        require(self.parents.shape == (count,) and count > 0 and self.parents[0] == -1, "nodes")
        require(((self.parents >= 0) & (self.parents < np.arange(count)))[1:].all(), "nodes")
        check_coding(self.coding, schema)
        for member in self.members:
            require(0 <= member.node < count and 0 <= member.only < count, "members")
            require(member.columns.shape == (len(schema.columns),), "members")
            if member.estimator is not None:
                require(isinstance(member.estimator, Classifier), "members")
                answers = member.estimator.classes_
                require(member.estimator.n_features_in_ == member.columns.sum(), "members")
                require(answers.dtype.kind == "i" and within(answers, 0, count - 1), "members")
