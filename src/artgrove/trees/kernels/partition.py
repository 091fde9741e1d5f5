"""The rows of a hierarchy under construction: which belong to which node, and their labels."""

from typing import NamedTuple

import numpy as np

from artgrove.kernels.arrays import Ints, Longs
from artgrove.kernels.jit import inline, routine
from artgrove.kernels.random import below, uniform
from artgrove.trees.kernels.cuts import Bench
from artgrove.trees.kernels.layout import (
    SEEN,
    Forest,
    Plan,
    Sample,
    blank_leaf,
    tally,
)

CUT_ROWS = 256  # about how many of a node's rows a cut is chosen from
# Columns of `spans`.
START, STOP, DEPTH, STATUS = range(4)
OPEN, MIXED, PURE = range(3)


class Site(NamedTuple):
    """Which rows belong to which node while one hierarchy is being built."""

    order: Ints  # row numbers; each node's are one stretch, grouped by label
    spans: Ints  # (nodes, 4)
    spare: Ints  # (3, rows or more)
    leaves: Longs  # (1,): nodes without children


@routine
def pick_rows(sample: Sample, order: Ints, start: int, stop: int, wanted: int, bench: Bench) -> int:
    """Put about `wanted` rows on the bench, at least one of each label. Returns the label count."""
    labels = count = 0
    share, phase = min(wanted / (stop - start), 1.0), uniform(bench.chance)
    while start < stop:
        end, past, label = start + 1, stop, sample.labels[order[start]]
        while end < past:  # bisect for the end of this label's rows
            middle = (end + past) >> 1
            end, past = (
                (middle + 1, past) if sample.labels[order[middle]] == label else (end, middle)
            )
        taken = int(np.ceil((end - start) * share))
        stride = (end - start) / taken
        bench.runs[labels] = count
        for step in range(taken):
            row = order[start + int((step + phase * 0.999) * stride)]
            bench.picked[count], bench.weights[count] = row, sample.weights[row] * stride
            count += 1
        labels, start = labels + 1, end
    bench.runs[labels] = count
    return labels


@inline
def _tally_rows(forest: Forest, node: int, sample: Sample, site: Site) -> float:
    """Count the node's labels, and return the commonest one's share."""
    start, stop = site.spans[node, START], site.spans[node, STOP]
    label, weight, heaviest, whole = sample.labels[site.order[start]], 0.0, 0.0, 0.0
    for place in range(start, stop + 1):
        row = np.uint64(site.order[min(place, stop - 1)])
        if sample.labels[row] != label or place == stop:
            tally(forest, node, label, weight)
            heaviest, whole = max(heaviest, weight), whole + weight
            label, weight = sample.labels[row], 0.0
        weight += sample.weights[row]
    forest.nodes[node, SEEN] = stop - start
    return heaviest / whole


@routine
def open_node(
    forest: Forest,
    node: int,
    sample: Sample,
    site: Site,
    plan: Plan,
    start: int,
    stop: int,
    depth: int,
) -> None:
    blank_leaf(forest, node)
    site.spans[node, START], site.spans[node, STOP], site.spans[node, DEPTH] = start, stop, depth
    pure = _tally_rows(forest, node, sample, site) >= plan.homogeneity
    if pure and stop - start <= plan.pure_rows:
        site.spans[node, STATUS] = PURE
    elif stop - start > plan.leaf_rows and depth < plan.max_depth:
        site.spans[node, STATUS] = OPEN
    else:
        site.spans[node, STATUS] = MIXED


@inline
def impurity(forest: Forest, node: int) -> float:
    """Gini impurity times weight."""
    whole = squares = 0.0
    for slot in range(forest.tallies.shape[1]):
        whole, squares = (
            whole + forest.tallies[node, slot],
            squares + forest.tallies[node, slot] ** 2,
        )
    return whole - squares / whole


@inline
def credit(bench: Bench, gain: float) -> None:
    """Share a network's gain among the features that were last weighed, by how they part labels."""
    whole = 1e-30
    for feature in range(bench.sums.shape[1]):
        whole += bench.sums[1, feature]
    for feature in range(bench.sums.shape[1]):
        bench.importance[feature] += bench.sums[1, feature] * (max(gain, 0.0) / whole)


@inline
def shuffle(rows: Ints, start: int, stop: int, chance: Longs) -> None:
    for place in range(start + 1, stop):
        other = start + below(chance, place - start + 1)
        rows[place], rows[other] = rows[other], rows[place]
