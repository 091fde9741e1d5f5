"""The fitted state of a hierarchy of whole estimators, and its reasons."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from artgrove.core.classifier import Classifier, ClassifierState
from artgrove.encoding.schema import Schema
from artgrove.explain.marginals import Marginals
from artgrove.explain.reasons import Evidence, Step
from artgrove.explain.structure import Nodes, Route, Structure, column_shares
from artgrove.explain.wording import Question, positive_shares
from artgrove.hierarchy.estimator_tree import EstimatorTree, Member
from artgrove.hierarchy.inputs import matrix_for
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require, within
from artgrove.novelty.reference_rows import ReferenceRows
from artgrove.trees.topology import Topology

Way = dict[int, int]  # the answer given at each node passed


@dataclass
class EstimatorTreeState(ClassifierState, Structure):
    tree: EstimatorTree
    reference_rows: ReferenceRows
    weighs_rows: bool  # class weights went into the rows' weights, and so do not scale the votes
    seed: int
    class_weights: Doubles  # of all rows so far
    marginals: Marginals | None  # format 1 had none
    least_block: ClassVar[int] = 4096  # rows predicted at once: each block calls every node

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
        topology = Topology(self.tree.parents)
        class_of = self.tree.node_classes(self.classes.tolist())

        def counts(node: int) -> tuple[int | None, Longs | None]:
            if not self.tree.is_taxonomy:
                return None, None
            below = np.isin(np.arange(len(self.classes)), class_of[topology.subtree(node)])
            return int(self.class_rows @ below), self.class_rows * below

        return Nodes(topology, np.zeros(1, np.int64), 0, self.tree.names.__getitem__, counts)

    def column_use(self) -> Doubles:
        return column_shares(self.reference_rows.grid, len(self.schema.inputs))

    def evidence(self, question: Question) -> Iterator[Evidence]:
        return _evidence(self.tree, question)

    def check(self) -> None:
        self.tree.check(self.schema)
        if self.marginals:
            self.marginals.check(self.schema)
        weights = self.class_weights
        require(weights.shape == self.classes.shape and within(weights, 0, 1e308), "counts")
        self.reference_rows.check(self.schema, self.reference_rows.grid, len(self.classes))

    def check_training(self) -> None:
        require(0 <= self.seed < 2**32, "seed")


def _evidence(tree: EstimatorTree, question: Question) -> Iterator[Evidence]:
    """The boxes are those of the node at which the runner-up was left behind."""
    members = {member.node: member for member in tree.members}
    ways = list(_ways(tree, question))
    visits: dict[int, dict[int, tuple[int, int]]] = {}
    for row, (taken, other, _) in enumerate(ways):
        for node, answer in taken.items():
            visits.setdefault(node, {})[row] = answer, other.get(node, answer)
    found = {}
    for node, answers in visits.items():
        matrix, pairs = question.matrix[list(answers)], np.array(list(answers.values()))
        choices = _choices(tree, members[node], question.schema, matrix, pairs)
        found[node] = dict(zip(answers, choices, strict=True))
    for row, (taken, other, runner_up) in enumerate(ways):
        parting = [node for node in taken if node in other][-1] if other else max(taken)
        steps = tuple(found[node][row][0] for node in taken)
        yield found[parting][row][1]._replace(runner_up=runner_up, path=steps, voters=(1, 1))


def _ways(tree: EstimatorTree, question: Question) -> Iterator[tuple[Way, Way, Any]]:
    """For each row: the likeliest way to its class, that to the runner-up, and the runner-up."""
    class_of = tree.node_classes(question.labels)
    inner = {member.node for member in tree.members}
    # A row that ends at an inner node was told there to stop.
    ways = [
        dict(pairwise(path + path[-1:] * (path[-1] in inner)))
        for path in Topology(tree.parents).paths(np.arange(len(class_of)))
    ]
    for row, shares in enumerate(tree.end_probabilities(question.schema, question.matrix)):
        taken = ways[np.where(class_of == question.best[row], shares, -1).argmax()]
        ends = np.flatnonzero(question.contenders[row, class_of] & (class_of >= 0)).tolist()
        ranks = [(shares[end], len(ways[end].keys() & taken.keys()), end) for end in ends]
        if ranks:
            end = max(ranks)[-1]
            yield taken, ways[end], question.labels[class_of[end]]
        else:
            yield taken, {}, question.runner_up(row)


def _choices(
    tree: EstimatorTree, member: Member, schema: Schema, matrix: Doubles, pairs: Longs
) -> Iterator[tuple[Step, Evidence]]:
    """Why a node gave the first answer of each pair and, if they differ, not the second.

    Another library's estimator shows only its probabilities.
    """
    shares, answers = tree.predict_at(member, schema, matrix)
    given, estimator = pairs[:, 0], member.estimator
    best = answers.searchsorted(given)
    places = np.flatnonzero(member.columns).tolist()
    evidence = [Evidence(runner_up=None)] * len(matrix)
    if isinstance(estimator, Classifier):
        own = estimator.state_.schema
        # The estimator was shown dates and booleans as numbers, and perhaps no names.
        columns = tuple(
            replace(inner, name=outer.name) if inner.levels else replace(outer, levels=())
            for inner, outer in zip(own.columns, (schema.columns[p] for p in places), strict=True)
        )
        rows = matrix_for(own, schema, matrix, member.columns)
        labels = [tree.names[answer] for answer in answers]
        asked = Question.of(Schema(columns, True), labels, rows, shares, best)
        evidence = list(estimator.state_.evidence(asked))
    for row, one in enumerate(evidence):
        over = f" over {one.runner_up}" if one.runner_up is not None else ""
        text = f"chose {tree.names[given[row]]}{over}"
        names = [schema.names[place] for place in places]
        used = tuple((one.leads is not None and positive_shares(names, one.leads)) or names)
        yield Step(text, used, float(shares[row, best[row]]), box=one.box), one
