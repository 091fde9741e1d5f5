"""The reasons of a hierarchy of whole estimators: those of the estimator at each node passed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from artgrove.core.classifier import Classifier
from artgrove.encoding.cells import level_text
from artgrove.encoding.schema import Schema
from artgrove.explain.reasons import Evidence, Step
from artgrove.explain.wording import Question
from artgrove.hierarchy.estimator_tree import Committee, Member
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.trees.storage import paths

Way = dict[int, int]  # the answer given at each node passed


def committee_grounds(committee: Committee, question: Question) -> Iterator[Evidence]:
    """The boxes and features are those of the node at which the runner-up was left behind."""
    members = {member.node: member for member in committee.members}
    ways = list(_ways(committee, question))
    visits: dict[int, dict[int, tuple[int, int]]] = {}
    for row, (taken, other, _) in enumerate(ways):
        for node, answer in taken.items():
            visits.setdefault(node, {})[row] = answer, other.get(node, answer)
    found = {}
    for node, answers in visits.items():
        matrix, pairs = question.matrix[list(answers)], np.array(list(answers.values()))
        choices = _choices(committee, members[node], question.schema, matrix, pairs)
        found[node] = dict(zip(answers, choices, strict=True))
    for row, (taken, other, runner_up) in enumerate(ways):
        parting = [node for node in taken if node in other][-1] if other else max(taken)
        steps = tuple(found[node][row][0] for node in taken)
        yield replace(found[parting][row][1], runner_up=runner_up, path=steps, voters=(1, 1))


def _ways(committee: Committee, question: Question) -> Iterator[tuple[Way, Way, Any]]:
    """For each row: the likeliest way to its class, that to the runner-up, and the runner-up."""
    places = {level_text(label): place for place, label in enumerate(question.labels)}
    class_of = np.array([places.get(name, -1) for name in committee.names])
    inner = {member.node for member in committee.members}
    # A row that ends at an inner node was told there to stop.
    ways = [
        dict(pairwise(path + path[-1:] * (path[-1] in inner)))
        for path in paths(committee.parents, np.arange(len(class_of)))
    ]
    for row, chances in enumerate(committee.endings(question.schema, question.matrix)):
        taken = ways[np.where(class_of == question.best[row], chances, -1).argmax()]
        ends = np.flatnonzero(question.contenders[row, class_of] & (class_of >= 0)).tolist()
        ranks = [(chances[end], len(ways[end].keys() & taken.keys()), end) for end in ends]
        if ranks:
            end = max(ranks)[-1]
            yield taken, ways[end], question.labels[class_of[end]]
        else:
            yield taken, {}, question.runner_up(row)


def _choices(
    committee: Committee, member: Member, schema: Schema, matrix: Doubles, pairs: Longs
) -> Iterator[tuple[Step, Evidence]]:
    """Why a node gave the first answer of each pair and, if they differ, not the second.

    Another library's estimator shows only its probabilities.
    """
    chances, answers = committee.ask(member, schema, matrix)
    given, estimator = pairs[:, 0], member.estimator
    best = answers.searchsorted(given)
    places = np.flatnonzero(member.columns).tolist()
    evidence = [Evidence(runner_up=None, features={})] * len(matrix)
    if isinstance(estimator, Classifier):
        own = estimator.state_.schema
        # The estimator was shown dates and booleans as numbers, and perhaps no names.
        columns = tuple(
            replace(inner, name=outer.name) if inner.levels else replace(outer, levels=())
            for inner, outer in zip(own.columns, (schema.columns[p] for p in places), strict=True)
        )
        rows = own.read(committee.inputs.table(estimator, schema, matrix, member.columns))
        labels = [committee.names[answer] for answer in answers]
        evidence = list(
            estimator._evidence(Question.of(Schema(columns, True), labels, rows, chances, best))
        )
    for row, one in enumerate(evidence):
        over = f" over {one.runner_up}" if one.runner_up is not None else ""
        text = f"chose {committee.names[given[row]]}{over}"
        used = tuple(one.features) or tuple(schema.names[place] for place in places)
        yield Step(text, used, float(chances[row, best[row]]), box=one.box), one
