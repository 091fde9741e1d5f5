"""Rules and conditions that a list is better without."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.explain.conditions import Condition
from artgrove.explain.rules.rule_list import IfThen, cover_of, first_rules
from artgrove.explain.rules.search import first_met


def pruned(rules: list[IfThen], batch: Batch, fewest: int) -> list[IfThen]:
    """Without what is needless, and without any rule that answers under `fewest` of the rows."""
    while True:
        rules = without_needless(rules, batch)
        counts = np.bincount(first_rules(rules, batch.schema, batch.matrix), minlength=len(rules))
        if len(rules) == 1 or counts.min() >= fewest:
            return rules
        del rules[counts.argmin()]
        rules[-1] = IfThen((), rules[-1].label)


def without_needless(rules: list[IfThen], batch: Batch) -> list[IfThen]:
    """Drop every rule, condition and bound whose loss changes the answer for none of the rows."""
    schema, matrix, rules = batch.schema, np.asfortranarray(batch.matrix), list(rules)
    covers = [cover_of(rule.conditions, schema, matrix) for rule in rules]
    labels = np.array([rule.label for rule in rules])
    answers, changed = labels[first_met(covers)], True
    while changed:
        changed = False
        for place in reversed(range(len(rules) - 1)):
            others, rest = covers[:place] + covers[place + 1 :], np.delete(labels, place)
            first = first_met(others)
            if (rest[first] == answers).all():
                del rules[place]
                covers, labels, changed = others, rest, True
                continue
            barred = (first >= place) & (answers != labels[place])
            for conditions in _looser(rules[place].conditions):
                cover = cover_of(conditions, schema, matrix)
                if not (cover & barred).any():
                    rules[place], covers[place] = IfThen(conditions, rules[place].label), cover
                    changed = True
                    break
            if not rules[place].conditions:  # it has become the last
                rules, covers, labels = rules[: place + 1], covers[: place + 1], labels[: place + 1]
    return rules


def _looser(conditions: tuple[Condition, ...]) -> Iterator[tuple[Condition, ...]]:
    for place, one in enumerate(conditions):
        before, after = conditions[:place], conditions[place + 1 :]
        yield before + after
        if np.isfinite([one.low, one.high]).all():
            yield (*before, replace(one, low=-np.inf), *after)
            yield (*before, replace(one, high=np.inf), *after)
