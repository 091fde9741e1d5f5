"""Fuzzy ART at a node, for the search over vigilance in tune-and-descend."""

import numpy as np

from artgrove.kernels.arrays import Floats, Ints, Longs
from artgrove.kernels.jit import kernel
from artgrove.trees.kernels.layout import BOX, BOXES, LEVEL, TEST, TreeArrays, claim
from artgrove.trees.kernels.networks import (
    Candidates,
    cover,
    learn_row,
    size_of,
    weigh_features,
    winner,
)
from artgrove.trees.settings import Sample


@kernel
def weigh_node(
    trees: TreeArrays, node: int, sample: Sample, picked: Ints, relevance: Floats, sums: Floats
) -> None:
    weigh_features(trees, node, sample, picked, relevance, sums)


@kernel
def cluster_node(
    trees: TreeArrays,
    node: int,
    unlabelled: Sample,
    picked: Ints,
    vigilance: float,
    most: int,
    candidates: Candidates,
) -> Longs:
    """Replace the node's boxes, which are the last of all, and give each picked row's winner.

    Vigilance is relative to the box around all the picked rows.
    """
    if trees.nodes[node, BOX] >= 0:
        trees.used[BOXES], trees.nodes[node, BOX] = trees.nodes[node, BOX], -1
    whole = claim(trees, BOXES, 1)
    for place in range(len(picked)):
        cover(trees, whole, unlabelled.rows, picked[place], place == 0)
    trees.used[BOXES] = whole
    size = size_of(trees, whole, trees.nodes[node, TEST])
    cap = (1 - vigilance) * size / trees.nodes[node, LEVEL]
    for row in picked:
        learn_row(trees, node, unlabelled, np.int64(row), cap, most, candidates)
    winners = np.empty(len(picked), np.int64)
    for place in range(len(picked)):
        winners[place] = winner(trees, node, unlabelled.rows, picked[place])[1]
    return winners
