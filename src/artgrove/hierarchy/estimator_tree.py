"""A hierarchy of whole estimators: a taxonomy, or prune-and-grow with any classifier."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from artgrove.core import progress
from artgrove.core.classifier import Batch, Classifier
from artgrove.encoding.cells import level_text
from artgrove.encoding.schema import Schema
from artgrove.hierarchy.inputs import Inputs
from artgrove.hierarchy.taxonomy import nodes_of
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.kernels.checks import require, within
from artgrove.trees.storage import paths

_UNLIKELY = 1e-4  # a row with less chance than this of being at a node is not asked about there
_FEWEST_ROWS = 12  # that prune-and-grow gives to another classifier


@dataclass
class Member:
    """The classifier at one node. Its answers are the nodes below, or its own for "stop here"."""

    node: int
    columns: Flags
    estimator: Any  # None if another library's classifier would have had one class to learn
    only: int  # the answer in that case


Recruit = Callable[
    [Longs, Longs], tuple[Any, Flags]
]  # rows and answers to an estimator and its columns


@dataclass
class Committee:
    names: list[str]  # a node at which rows end is named for their class
    parents: Longs
    members: list[Member]  # parents first
    inputs: Inputs
    is_taxonomy: bool

    def learn_taxonomy(self, batch: Batch, recruit: Recruit, streaming: bool) -> None:
        """Teach each node its rows, routed by their true class."""
        ends = nodes_of(self.names, batch.classes)[batch.labels]
        answer_at, rows_at = self._routes(ends)
        known = {member.node: member for member in self.members}
        with progress.track("Training nodes", len(rows_at)) as advance, progress.listening(None):
            for node, rows in sorted(rows_at.items()):
                if node not in known:
                    estimator, columns = recruit(rows, answer_at[node])
                    known[node] = Member(node, columns, estimator, node)
                self._teach(known[node], batch.take(rows), answer_at[node], streaming)
                advance(1)
        self.members = [known[node] for node in sorted(known)]

    def _routes(self, ends: Longs) -> tuple[dict[int, Longs], dict[int, Longs]]:
        """For each inner node, the right answers of the rows that pass it, and those rows."""
        inner, steps = set(self.parents.tolist()), []
        rows, below, at = np.arange(len(ends)), ends, ends
        while len(rows):
            steps.append(np.array([at, rows, below]))
            going = self.parents[at] >= 0
            rows, below, at = rows[going], at[going], self.parents[at[going]]
        visits = np.hstack(steps)
        visits = visits[:, np.lexsort((visits[1], visits[0]))]
        parts = np.split(visits, np.flatnonzero(np.diff(visits[0])) + 1, axis=1)
        parts = [part for part in parts if part[0, 0] in inner]
        return {int(p[0, 0]): p[2] for p in parts}, {int(p[0, 0]): p[1] for p in parts}

    def prune_and_grow(
        self, batch: Batch, recruit: Recruit, homogeneity: float, max_depth: int
    ) -> None:
        """Group a node's rows by the class that they are given, and recurse where mixed."""
        names, parents = [level_text(batch.classes.tolist()[0])], [-1]
        texts = [level_text(label) for label in batch.classes.tolist()]
        queue = [(0, np.arange(len(batch.labels)), 1)]
        for node, rows, depth in queue:
            present, answers = np.unique(batch.labels[rows], return_inverse=True)
            first = len(names)
            estimator, columns = recruit(rows, answers)
            member = Member(node, columns, estimator, node)
            self._teach(member, batch.take(rows), first + answers, streaming=False)
            self.members.append(member)
            chances, children = self.ask(member, batch.schema, batch.matrix[rows])
            given = children[chances.argmax(axis=1)]
            for child, label in enumerate(present, first):
                group = rows[given == child]
                counts = np.bincount(
                    batch.labels[group], batch.weights[group], minlength=len(texts)
                )
                names.append(texts[counts.argmax() if len(group) else label])
                parents.append(node)
                mixed = counts.max() < homogeneity * counts.sum() * (1 - 1e-9)
                if mixed and _FEWEST_ROWS <= len(group) < len(rows) and depth < max_depth:
                    queue.append((child, group, depth + 1))
        self.names, self.parents = names, np.array(parents)

    def _teach(self, member: Member, batch: Batch, answers: Longs, streaming: bool) -> None:
        estimator = member.estimator
        if not isinstance(estimator, Classifier) and answers.min() == answers.max():
            member.estimator, member.only = None, int(answers[0])
            return
        options = {}
        if (batch.weights != 1).any():
            if not has_fit_parameter(estimator, "sample_weight"):
                raise ValueError(f"{type(estimator).__name__} does not take sample_weight.")
            options["sample_weight"] = batch.weights
        X = self.inputs.table(estimator, batch.schema, batch.matrix, member.columns)
        (estimator.partial_fit if streaming else estimator.fit)(X, answers, **options)

    def ask(self, member: Member, schema: Schema, matrix: Doubles) -> tuple[Doubles, Longs]:
        """The chance of each of a member's answers, and those answers."""
        estimator = member.estimator
        if estimator is None:
            return np.ones((len(matrix), 1)), np.array([member.only])
        X, answers = (
            self.inputs.table(estimator, schema, matrix, member.columns),
            estimator.classes_,
        )
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(X), answers
        return (estimator.predict(X)[:, None] == answers).astype(np.float64), answers

    def endings(self, schema: Schema, matrix: Doubles) -> Doubles:
        """(rows, nodes): the chance that a row ends at each node."""
        chances = np.zeros((len(self.names), len(matrix)))
        chances[0] = 1
        for member in self.members:
            reach = chances[member.node].copy()
            rows = np.flatnonzero(reach >= min(_UNLIKELY, 0.5 / len(self.names)))
            chances[member.node] = 0
            if len(rows):
                shares, answers = self.ask(member, schema, matrix[rows])
                chances[np.ix_(answers, rows)] = shares.T * reach[rows]
        return np.ascontiguousarray(chances.T)

    def probabilities(self, schema: Schema, classes: np.ndarray, matrix: Doubles) -> Doubles:
        places = {level_text(label): place for place, label in enumerate(classes.tolist())}
        class_of = np.array([places.get(name, -1) for name in self.names])
        by_class = np.zeros((len(classes) + 1, len(matrix)))
        np.add.at(by_class, class_of, self.endings(schema, matrix).T)
        shares = np.ascontiguousarray(by_class[:-1].T)
        return shares / shares.sum(axis=1, keepdims=True)

    def lineages(self, nodes: Longs) -> list[list[str]]:
        """The names from the top of the taxonomy down to each node."""
        return [[self.names[node] for node in path[1:]] for path in paths(self.parents, nodes)]

    def check(self, schema: Schema, classes: np.ndarray, class_rows: Longs) -> None:
        count = len(self.names)
        require(class_rows.shape == classes.shape, "row counts")
        require(self.parents.shape == (count,) and count > 0 and self.parents[0] == -1, "nodes")
        require(
            within(np.arange(count)[1:] - self.parents[1:], 1, count)
            and within(self.parents[1:], 0, count),
            "nodes",
        )
        self.inputs.check(schema)
        for member in self.members:
            require(0 <= member.node < count and 0 <= member.only < count, "members")
            require(member.columns.shape == (len(schema.columns),), "members")
            if member.estimator is not None:
                require(isinstance(member.estimator, Classifier), "members")
                answers = member.estimator.classes_
                require(answers.dtype.kind == "i" and within(answers, 0, count - 1), "members")
