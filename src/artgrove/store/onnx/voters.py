"""The voters' shares of the vote. Trees and read-outs whose weight is zero are left out."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from artgrove.grove.ensemble import Ensemble
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.store.onnx.arrays import by_blocks, concatenate, full, look_up, ranges, sums_at
from artgrove.store.onnx.graph import Tensor
from artgrove.store.onnx.networks import Networks, boxes_of
from artgrove.store.onnx.trees import EXACT, Named, ensemble_leaves, walked_leaves
from artgrove.trees.forest import CUT, LEAF
from artgrove.trees.settings import BROAD, NARROW, SHARP, SOFT
from artgrove.trees.topology import Topology


class Outputs(NamedTuple):
    """A vote for a class adds its `value` to the output at its `place`."""

    place: Longs
    value: Doubles


def shares(ensemble: Ensemble, weights: Doubles, outputs: Outputs, rows: Tensor) -> Tensor:
    """`Ensemble.shares` under these stacking weights, as (rows, outputs)."""
    named, topology = ensemble.forest.to_named(), ensemble.forest.topology()
    kind, sizes = named["node_kind"], [len(group.roots) for group in ensemble.groups]
    weights = np.repeat(weights / np.array(sizes)[:, None], sizes, axis=0)
    weights[:, SOFT] *= not named["classic"]  # its leaves give all their votes to the winner
    counting = weights.any(axis=1)
    trees = [topology.subtree(root) for root in ensemble.roots[counting]]
    by_tree = [tree[kind[tree] == LEAF] for tree in trees]
    leaves, counts = np.concatenate(by_tree), list(map(len, by_tree))
    weights = np.repeat(weights[counting], counts, axis=0)
    numbers = np.zeros(len(kind), np.int64)
    numbers[leaves] = np.arange(len(leaves))

    # A leaf's votes are the same for every row, except those of boxes that have different labels.
    boxes, owners = boxes_of(named, leaves)
    first_labels = named["box_label"][named["first_box"][leaves]]
    mixed = np.bincount(owners, named["box_label"][boxes] != first_labels[owners]) > 0
    of_boxes = weights[:, [SHARP, SOFT]]
    networks = Networks(named, leaves, mixed & of_boxes.any(axis=1))
    fixed = _by_leaf(first_labels[:, None], (of_boxes.sum(axis=1) * ~mixed)[:, None], outputs)
    for read_out, fewest in ((NARROW, named["narrow_rows"]), (BROAD, named["broad_rows"])):
        nodes = _last_with_rows(named, topology, leaves, fewest)
        tallies = named["tallies"][nodes].astype(np.float64)
        tallies *= (weights[:, read_out] / (tallies.sum(axis=1) + 1e-30))[:, None]
        fixed += _by_leaf(named["tally_labels"][nodes], tallies, outputs)
    width, labels = fixed.shape[1], named["box_label"][networks.boxes]

    def block(rows: Tensor) -> Tensor:
        visits, sums = _leaves(named, trees, numbers, rows).reshape(-1), []

        def add(visit: Tensor, places: Tensor, votes: Tensor) -> None:
            sums.append(sums_at(visit / len(trees) * width + places, votes, rows.length() * width))

        if fixed.nnz:
            starts, places = fixed.indptr.astype(np.int64), fixed.indices.astype(np.int64)
            at, visit = ranges(look_up(starts, visits), look_up(np.diff(starts), visits))
            votes = look_up(fixed.data.astype(np.float32), at)
            add(visit, look_up(places, at), votes.astype(np.float64))
        if networks:
            at, visit, votes = networks.votes(visits, rows, len(trees), of_boxes)
            votes *= look_up(outputs.value[labels], at)
            add(visit, look_up(outputs.place[labels], at), votes)
        return sum(sums[1:], sums[0]).reshape(-1, width) if sums else full(rows.length(), [0.0])

    # No row has more votes than this, and most have far fewer.
    most = np.maximum.reduceat(networks.counts + np.diff(fixed.indptr), np.cumsum(counts) - counts)
    return by_blocks(block, rows, (most.sum() + len(trees) + width) / 4)


def _leaves(named: Named, trees: list[Longs], numbers: Longs, rows: Tensor) -> Tensor:
    """(rows, trees), with the trees in any order."""
    straight, others, parts = list[Longs](), list[Longs](), []
    for tree in trees:
        exact = np.isin(named["node_kind"][tree], (LEAF, CUT)).all() and len(numbers) <= EXACT
        (straight if exact else others).append(tree)
    if straight:
        parts.append(ensemble_leaves(named, straight, named["node_test"], numbers, rows))
    if others:
        parts.append(walked_leaves(named, others, numbers, rows))
    return concatenate(parts)


def _last_with_rows(named: Named, topology: Topology, leaves: Longs, fewest: int) -> Longs:
    """The last node on the path to each leaf that has seen so many rows, or else the root."""
    nodes, parents = leaves.copy(), topology.parents
    while (rising := (named["node_rows"][nodes] < fewest) & (parents[nodes] >= 0)).any():
        nodes[rising] = parents[nodes[rising]]
    return nodes


def _by_leaf(labels: Longs, votes: Doubles, outputs: Outputs) -> sparse.csr_array:
    """(leaves, outputs), from each leaf's votes for some labels."""
    leaf, slot = votes.nonzero()
    label, shape = labels[leaf, slot], (len(labels), outputs.place.max() + 1)
    values = votes[leaf, slot] * outputs.value[label]
    return sparse.csr_array((values, (leaf, outputs.place[label])), shape)
