"""The rows of a tree under construction: which belong to which node, and their labels."""

from typing import NamedTuple

import numpy as np

from artgrove.kernels.arrays import Ints, Longs
from artgrove.kernels.jit import inline, routine
from artgrove.kernels.random import below, uniform
from artgrove.trees.kernels.cuts import Scratch
from artgrove.trees.kernels.layout import SEEN, TreeArrays, blank_leaf, tally
from artgrove.trees.settings import Sample, TreeSettings

CUT_ROWS = 256  # about how many of a node's rows a cut is chosen from
# Columns of `spans`.
START, STOP, DEPTH, STATUS = range(4)
OPEN, MIXED, PURE = range(3)


class Partition(NamedTuple):
    """Which rows belong to which node while one tree is being built."""

    order: Ints  # row numbers; each node's are one stretch, grouped by label
    spans: Ints  # (nodes, 4)
    spare: Ints  # (3, rows or more)
    leaves: Longs  # (1,): nodes without children


@routine
def pick_rows(
    sample: Sample, order: Ints, start: int, stop: int, wanted: int, scratch: Scratch
) -> int:
    """Pick about `wanted` rows, at least one of each label. Returns the count of labels."""
    labels = count = 0
    share, phase = min(wanted / (stop - start), 1.0), uniform(scratch.random)
    while start < stop:
        end, past, label = start + 1, stop, sample.labels[order[start]]
        while end < past:  # bisect for the end of this label's rows
            middle = (end + past) >> 1
            same = sample.labels[order[middle]] == label
            end, past = (middle + 1, past) if same else (end, middle)
        taken = int(np.ceil((end - start) * share))
        stride = (end - start) / taken
        scratch.runs[labels] = count
        for step in range(taken):
            row = order[start + int((step + phase * 0.999) * stride)]
            scratch.picked[count], scratch.weights[count] = row, sample.weights[row] * stride
            count += 1
        labels, start = labels + 1, end
    scratch.runs[labels] = count
    return labels


@inline
def _tally_rows(trees: TreeArrays, node: int, sample: Sample, part: Partition) -> float:
    """Count the node's labels, and return the commonest one's share."""
    start, stop = part.spans[node, START], part.spans[node, STOP]
    label, weight, heaviest, whole = sample.labels[part.order[start]], 0.0, 0.0, 0.0
    for place in range(start, stop + 1):
        row = np.uint64(part.order[min(place, stop - 1)])
        if sample.labels[row] != label or place == stop:
            tally(trees, node, label, weight)
            heaviest, whole = max(heaviest, weight), whole + weight
            label, weight = sample.labels[row], 0.0
        weight += sample.weights[row]
    trees.nodes[node, SEEN] = stop - start
    return heaviest / whole


@routine
def open_node(
    trees: TreeArrays,
    node: int,
    sample: Sample,
    part: Partition,
    settings: TreeSettings,
    start: int,
    stop: int,
    depth: int,
) -> None:
    blank_leaf(trees, node)
    part.spans[node, START], part.spans[node, STOP], part.spans[node, DEPTH] = start, stop, depth
    pure = _tally_rows(trees, node, sample, part) >= settings.homogeneity
    if pure and stop - start <= settings.pure_rows:
        part.spans[node, STATUS] = PURE
    elif stop - start > settings.leaf_rows and depth < settings.max_depth:
        part.spans[node, STATUS] = OPEN
    else:
        part.spans[node, STATUS] = MIXED


@inline
def impurity(trees: TreeArrays, node: int) -> float:
    """Gini impurity times weight."""
    whole = squares = 0.0
    for slot in range(trees.tallies.shape[1]):
        whole += trees.tallies[node, slot]
        squares += trees.tallies[node, slot] ** 2
    return whole - squares / whole


@inline
def add_importance(scratch: Scratch, gain: float) -> None:
    """Share a network's gain among the features that were last weighed, by how they part labels."""
    whole = 1e-30
    for feature in range(scratch.sums.shape[1]):
        whole += scratch.sums[1, feature]
    for feature in range(scratch.sums.shape[1]):
        scratch.importance[feature] += scratch.sums[1, feature] * (max(gain, 0.0) / whole)


@inline
def shuffle(rows: Ints, start: int, stop: int, random: Longs) -> None:
    for place in range(start + 1, stop):
        other = start + below(random, place - start + 1)
        rows[place], rows[other] = rows[other], rows[place]
