"""Send rows down trees, and take each tree's four read-outs."""

import numpy as np

from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs, Shorts
from artgrove.kernels.boxes import cost_of
from artgrove.kernels.jit import inline, plain_kernel, routine
from artgrove.kernels.votes import vote_of
from artgrove.trees.kernels import layout
from artgrove.trees.kernels.layout import TreeArrays, project
from artgrove.trees.kernels.networks import Candidates, choice_at, gap_to, winner
from artgrove.trees.settings import BROAD, NARROW, READ_OUTS, SHARP, SOFT

_INTERLEAVED = 8
_AT = 0  # a column of `stops`, beside NARROW and BROAD


@routine
def _route(trees: TreeArrays, node: int, rows: Shorts, row: int) -> int:
    return winner(trees, node, rows, row)[1]


@inline
def step_down(trees: TreeArrays, node: int, rows: Shorts, row: int) -> int:
    """The child that a row goes to, or the node itself if it is a leaf."""
    nodes, at = trees.nodes.flat, node * layout.COLUMNS
    kind, test, child = nodes[at + layout.KIND], nodes[at + layout.TEST], nodes[at + layout.CHILD]
    if kind == layout.OBLIQUE:
        return child + (project(trees.terms, test, rows, row) > nodes[at + layout.LEVEL])
    if kind == layout.ROUTER:
        return child + _route(trees, node, rows, row)
    # LEAF is 0 and CUT is 1. A branch between them would be mispredicted once for every row.
    child += rows.flat[row * rows.shape[1] + test * kind] > nodes[at + layout.LEVEL]
    return node + (child - node) * kind


@inline
def _add_tallies(
    trees: TreeArrays, node: int, share: float, votes: Floats, row: int, slot: int
) -> None:
    at, whole, count = np.uint64(node), np.float32(1e-30), 0
    for place in range(trees.tallies.shape[1]):
        whole, count = whole + trees.tallies[at, place], count + (trees.tallies[at, place] > 0)
    scale = np.float32(share) / whole
    for place in range(count):
        label = np.uint64(trees.tally_labels[at, place])
        votes[np.uint64(row), np.uint64(slot), label] += scale * trees.tallies[at, place]


@routine
def _walk(trees: TreeArrays, root: int, rows: Shorts, which: Ints, stops: Ints) -> None:
    """Fill `stops` with each row's leaf, and its nodes for NARROW and BROAD.

    A few rows walk in step, so that their waits for memory overlap.
    """
    nodes, places, numbers = trees.nodes.flat, stops.flat, which.flat
    for first in range(0, len(which), _INTERLEAVED):
        last, moved = min(first + _INTERLEAVED, len(which)), 1
        for at in range(4 * first, 4 * last):
            places[at] = root
        while moved:
            moved = 0
            for out in range(first, last):
                before = np.int64(places[4 * out + _AT])
                node = step_down(trees, before, rows, np.int64(numbers[out]))
                places[4 * out + _AT], moved = node, moved | node - before
                seen = nodes[node * layout.COLUMNS + layout.SEEN]
                # Children come after their parents, so the deepest node is the highest.
                narrow = node * (seen >= trees.narrow_rows)
                broad = node * (seen >= trees.broad_rows)
                places[4 * out + NARROW] = max(places[4 * out + NARROW], narrow)
                places[4 * out + BROAD] = max(places[4 * out + BROAD], broad)


@inline
def _add_box_votes(
    trees: TreeArrays,
    node: int,
    rows: Shorts,
    row: int,
    weights: Doubles,
    candidates: Candidates,
    votes: Floats,
    out: int,
) -> None:
    box, other = np.int64(trees.nodes[node, layout.BOX]), np.uint64(SOFT * (votes.shape[1] > 1))
    if trees.boxes[box, layout.NEXT] < 0:
        votes[out, SHARP, trees.boxes[box, layout.LABEL]] += weights[SHARP]
        votes[out, other, trees.boxes[box, layout.LABEL]] += weights[SOFT]
        return
    choice, metric = choice_at(trees, node), trees.nodes[node, layout.TEST]
    count, sharp, soft = np.uint64(0), 0.0, 0.0
    while box >= 0:
        at = np.uint64(box)
        cost = cost_of(choice, gap_to(trees, box, metric, rows, row), trees.boxes[at, layout.SIZE])
        near = vote_of(cost + trees.near * choice.extent, 1.0, 1)
        candidates.box[count] = trees.boxes[at, layout.LABEL]
        candidates.cost[count] = near**6 * np.sqrt(trees.mass[at])
        candidates.grown[count] = near * trees.mass[at]
        sharp, soft = sharp + candidates.cost[count], soft + candidates.grown[count]
        box, count = np.int64(trees.boxes[at, layout.NEXT]), count + np.uint64(1)
    sharp, soft = weights[SHARP] / sharp, weights[SOFT] / soft
    for place in range(count):
        label = np.uint64(candidates.box[place])
        strong, weak = sharp * candidates.cost[place], soft * candidates.grown[place]
        if other:
            votes[out, SHARP, label] += np.float32(strong)
            votes[out, SOFT, label] += np.float32(weak)
        else:
            votes[out, SHARP, label] += np.float32(strong + weak)


@plain_kernel
def read_votes(
    trees: TreeArrays,
    roots: Longs,
    rows: Shorts,
    which: Ints,
    weights: Doubles,
    candidates: Candidates,
    votes: Floats,
) -> None:
    """Add each tree's read-outs of the rows in `which`, times `weights`, to `votes`.

    `votes` has the shape (rows, READ_OUTS, classes), or (rows, 1, classes) for their sum.
    A classic leaf gives all its votes to its winner.
    """
    apart, stops = votes.shape[1] > 1, np.empty((len(which), 4), np.int32)
    for root in roots:
        _walk(trees, root, rows, which, stops)
        for read_out in range(NARROW, READ_OUTS):
            for out in range(len(which) * (weights[read_out] > 0)):
                node = stops[out, read_out]
                _add_tallies(trees, node, weights[read_out], votes, out, read_out * apart)
        for out in range(len(which) * (weights[SHARP] + weights[SOFT] > 0)):
            leaf, row = stops[out, _AT], which[out]
            if trees.classic:
                box = winner(trees, leaf, rows, row)[0]
                votes[out, SHARP, trees.boxes[box, layout.LABEL]] += weights[SHARP]
            else:
                _add_box_votes(trees, leaf, rows, row, weights, candidates, votes, out)


@plain_kernel
def find_leaves(trees: TreeArrays, roots: Longs, rows: Shorts, which: Ints) -> Longs:
    """The leaf that each row reaches in each tree, and the box that it chooses there."""
    found = np.empty((2, len(which), len(roots)), np.int64)
    stops = np.empty((len(which), 4), np.int32)
    for place in range(len(roots)):
        _walk(trees, roots[place], rows, which, stops)
        for out in range(len(which)):
            found[0, out, place] = stops[out, _AT]
            found[1, out, place] = winner(trees, stops[out, _AT], rows, which[out])[0]
    return found
