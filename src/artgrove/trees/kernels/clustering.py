"""Fuzzy ART at a node, for the search over vigilance in tune-and-descend."""

import numpy as np

from artgrove.kernels.arrays import Floats, Ints, Longs
from artgrove.kernels.jit import kernel
from artgrove.trees.kernels.layout import BOX, BOXES, LEVEL, TEST, Forest, Sample, claim
from artgrove.trees.kernels.networks import (
    Rivals,
    cover,
    learn_row,
    size_of,
    weigh_features,
    winner,
)


@kernel
def weigh_node(
    forest: Forest,
    node: int,
    sample: Sample,
    picked: Ints,
    relevance: Floats,
    classic: bool,
    sums: Floats,
) -> None:
    weigh_features(forest, node, sample, picked, len(picked), relevance, classic, sums)


@kernel
def cluster_node(
    forest: Forest,
    node: int,
    unlabelled: Sample,
    picked: Ints,
    vigilance: float,
    most: int,
    classic: bool,
    rivals: Rivals,
) -> Longs:
    """Replace the node's boxes, which are last in the pool, and give each picked row's winner.

    Vigilance is relative to the box around all the picked rows.
    """
    if forest.nodes[node, BOX] >= 0:
        forest.used[BOXES], forest.nodes[node, BOX] = forest.nodes[node, BOX], -1
    whole = claim(forest, BOXES, 1)
    for place in range(len(picked)):
        cover(forest, whole, unlabelled.rows, picked[place], place == 0)
    forest.used[BOXES] = whole
    cap = (
        (1 - vigilance)
        * size_of(forest, whole, forest.nodes[node, TEST])
        / forest.nodes[node, LEVEL]
    )
    for row in picked:
        learn_row(forest, node, unlabelled, np.int64(row), cap, classic, most, rivals)
    winners = np.empty(len(picked), np.int64)
    for place in range(len(picked)):
        winners[place] = winner(forest, node, unlabelled.rows, picked[place], classic)[1]
    return winners
