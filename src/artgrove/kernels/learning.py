"""Fuzzy ARTMAP learning: search, match tracking and the update of the chosen box.

Fuzzy ART is the case in which every row has the same label.
"""

from typing import NamedTuple

import numpy as np

from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.boxes import (
    BARRED,
    BLOCK,
    Boxes,
    Choice,
    Search,
    find_winners,
    new_search,
    refresh,
    scan,
)
from artgrove.kernels.jit import inline, kernel, routine

_EPSILON = 1e-10  # how far match tracking moves vigilance past a match
_ROUNDING = 1e-12  # a match this close to the vigilance passes


class Rule(NamedTuple):
    """How a network learns."""

    vigilance: float
    beta: float
    match_minus: bool  # MT−; otherwise MT+
    natural: bool  # natural coding; otherwise complement coding
    count_labels: bool  # a box counts every label that falls in it, and takes the commonest
    budget: int  # the most categories that the network may have


class Map(NamedTuple):
    """The map field: what each category stands for."""

    label: Longs  # (room,)
    counts: Doubles  # (room, classes): the weight of the rows seen
    categories: Longs  # (classes,): how many categories carry each label


def empty_map(boxes: Boxes, classes: int) -> Map:
    room = len(boxes.size)
    return Map(np.zeros(room, np.int64), np.zeros((room, classes)), np.zeros(classes, np.int64))


@inline
def track_match(choice: Choice, grown: float, match_minus: bool) -> float:
    """The size limit after a box that would have grown to `grown` had the wrong label."""
    return grown + (_EPSILON if match_minus else -_EPSILON) * choice.extent


@inline
def _count(field: Map, box: int, label: int, weight: float) -> None:
    field.counts[box, label] += weight
    held = field.label[box]
    if field.counts[box, label] > field.counts[box, held]:
        field.label[box] = label
        field.categories[held] -= 1
        field.categories[label] += 1


@inline
def _recycle(field: Map, used: int, label: int) -> int:
    """In a full network, free a category for a class with under half of its share, or give −1."""
    richest = 0
    for other in range(len(field.categories)):
        if field.categories[other] > field.categories[richest]:
            richest = other
    held = field.categories[label]
    if 2 * held * len(field.categories) >= used or field.categories[richest] <= held + 1:
        return -1
    weakest, support = -1, np.inf
    for box in range(used):
        if field.label[box] == richest and field.counts[box, richest] < support:
            weakest, support = box, field.counts[box, richest]
    field.categories[richest] -= 1
    return weakest


@inline
def _limit(rule: Rule, choice: Choice, rows: Doubles, row: int) -> float:
    """The largest size that a box may grow to and still pass the vigilance test."""
    norm = choice.extent
    if rule.natural:
        norm = 0.0
        for value in rows[row]:
            norm += value
    return choice.extent * (1 + _ROUNDING) - rule.vigilance * norm


@routine
def learn_into(
    boxes: Boxes,
    field: Map,
    choice: Choice,
    rule: Rule,
    tops: Doubles,
    rows: Doubles,
    labels: Longs,
    weights: Doubles,
    search: Search,
    chosen: Longs,
) -> int:
    """Learn rows in order, and return how many of them changed a box.

    `tops` holds each feature's largest value, which natural coding takes as every high corner.
    `chosen` gets each row's category, or −1 where a full network had none for it. The boxes need
    room for `len(rows)` more categories, or for the budget.
    """
    changes, no_limit, corners = 0, 2 * choice.extent + 1, boxes.corners
    for row in range(len(rows)):
        slot, label = row % BLOCK, labels[row]
        if slot == 0:
            scan(boxes, rows, row, search)
        limit = _limit(rule, choice, rows, row)
        box, refused, inside = -1, -1, False
        while box < 0 and find_winners(boxes, choice, rows, row, search, limit, np.int64(1)):
            winner, gap = search.index[0], search.gap[0]
            grown = gap + boxes.size[winner]
            # No new box could tell this row from an identical one, so the two share a box.
            if field.label[winner] == label or (rule.count_labels and grown <= _EPSILON):
                box, inside = winner, gap == 0
            else:
                refused = winner if refused < 0 else refused
                search.gaps[slot, winner] = BARRED
                limit = track_match(choice, grown, rule.match_minus)
        fresh = box < 0
        if fresh and boxes.used[0] < rule.budget:
            box = boxes.used[0]
            boxes.used[0] += 1
        elif fresh and rule.count_labels:
            box = _recycle(field, boxes.used[0], label)
            if box < 0:
                if refused < 0:
                    find_winners(boxes, choice, rows, row, search, no_limit, np.int64(1))
                    refused = search.index[0]
                _count(field, refused, label, weights[row])
        chosen[row] = box
        if box < 0:
            continue
        if fresh:
            for feature in range(rows.shape[1]):
                corners[box, 0, feature] = rows[row, feature]
                corners[box, 1, feature] = tops[feature] if rule.natural else rows[row, feature]
            for other in range(field.counts.shape[1]):
                field.counts[box, other] = 0
            field.label[box] = label
            field.categories[label] += 1
        elif not inside:
            for feature in range(rows.shape[1]):
                value = rows[row, feature]
                low, high = corners[box, 0, feature], corners[box, 1, feature]
                corners[box, 0, feature] = rule.beta * min(low, value) + (1 - rule.beta) * low
                corners[box, 1, feature] = rule.beta * max(high, value) + (1 - rule.beta) * high
        _count(field, box, label, weights[row])
        if not inside:
            changes += 1
            refresh(boxes, choice, box)
            # The rest of the block was scanned against the old box. Zero is a bound that holds.
            for later in range(slot + 1, BLOCK):
                search.gaps[later, box] = 0
    return changes


@kernel
def learn_rows(
    boxes: Boxes,
    field: Map,
    choice: Choice,
    rule: Rule,
    tops: Doubles,
    rows: Doubles,
    labels: Longs,
    weights: Doubles,
) -> tuple[Longs, int]:
    """`learn_into` for callers in Python: each row's category, and how many rows changed a box."""
    chosen = np.empty(len(rows), np.int64)
    search = new_search(boxes, np.int64(1))
    changes = learn_into(boxes, field, choice, rule, tops, rows, labels, weights, search, chosen)
    return chosen, changes
