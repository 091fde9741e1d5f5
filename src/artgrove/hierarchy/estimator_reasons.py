"""The reasons of a hierarchy of whole estimators: those of the estimator at each node passed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from artgrove.core.classifier import Classifier
from artgrove.encoding.schema import Schema
from artgrove.explain.reasons import Evidence, Step
from artgrove.explain.wording import Question
from artgrove.hierarchy.estimator_tree import EstimatorTree, Member
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.trees.topology import Topology

Way = dict[int, int]  # the answer given at each node passed


def estimator_evidence(tree: EstimatorTree, question: Question) -> Iterator[Evidence]:
    """The boxes and features are those of the node at which the runner-up was left behind."""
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
        yield replace(found[parting][row][1], runner_up=runner_up, path=steps, voters=(1, 1))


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
    evidence = [Evidence(runner_up=None, features={})] * len(matrix)
    if isinstance(estimator, Classifier):
        own = estimator.state_.schema
        # The estimator was shown dates and booleans as numbers, and perhaps no names.
        columns = tuple(
            replace(inner, name=outer.name)
            if outer.levels and inner.kind != "empty"
            else replace(outer, levels=())
            for inner, outer in zip(own.inputs, (schema.columns[p] for p in places), strict=True)
        )
        rows = own.read(tree.inputs.table(estimator, schema, matrix, member.columns))
        labels = [tree.names[answer] for answer in answers]
        asked = Question.of(Schema(columns, True, own.derivations), labels, rows, shares, best)
        evidence = list(estimator.state_.evidence(asked))
    for row, one in enumerate(evidence):
        over = f" over {one.runner_up}" if one.runner_up is not None else ""
        text = f"chose {tree.names[given[row]]}{over}"
        used = tuple(one.features) or tuple(schema.names[place] for place in places)
        yield Step(text, used, float(shares[row, best[row]]), box=one.box), one
