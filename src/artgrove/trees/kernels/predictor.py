"""Send rows down hierarchies, and read what each says of them in four ways."""

import numpy as np

from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs, Shorts
from artgrove.kernels.boxes import cost_of
from artgrove.kernels.jit import inline, kernel, routine
from artgrove.trees.kernels.cuts import project
from artgrove.trees.kernels.layout import (
    BOX,
    CHILD,
    COLUMNS,
    KIND,
    LABEL,
    LEVEL,
    NEXT,
    OBLIQUE,
    ROUTER,
    SEEN,
    SIZE,
    TEST,
    Forest,
)
from artgrove.trees.kernels.networks import Rivals, choice_at, gap_to, winner

# The leaf's boxes vote by √mass · cost⁻¹² (SHARP) or mass · cost⁻² (SOFT). NARROW and BROAD are the
# label counts at the last node on the path that has seen so many rows.
SHARP, SOFT, NARROW, BROAD = range(4)
READINGS = 4
NARROW_ROWS, BROAD_ROWS = 6, 32
_ABREAST = 8
_AT = 0  # a column of `stops`, beside NARROW and BROAD
NEAR = 0.003  # added to every cost, as a share of the extent


@routine
def _route(forest: Forest, node: int, rows: Shorts, row: int, classic: bool) -> int:
    return winner(forest, node, rows, row, classic)[1]


@inline
def step_down(forest: Forest, node: int, rows: Shorts, row: int, classic: bool) -> int:
    """The child that a row goes to, or the node itself if it is a leaf."""
    nodes, at = forest.nodes.flat, node * COLUMNS
    kind, test, child = nodes[at + KIND], nodes[at + TEST], nodes[at + CHILD]
    if kind == OBLIQUE:
        return child + (project(forest.terms, test, rows, row) > nodes[at + LEVEL])
    if kind == ROUTER:
        return child + _route(forest, node, rows, row, classic)
    # LEAF is 0 and CUT is 1. A branch between them would be mispredicted once for every row.
    child += rows.flat[row * rows.shape[1] + test * kind] > nodes[at + LEVEL]
    return node + (child - node) * kind


@inline
def _add_tallies(
    forest: Forest, node: int, share: float, votes: Floats, row: int, slot: int
) -> None:
    at, whole, count = np.uint64(node), np.float32(1e-30), 0
    for place in range(forest.tallies.shape[1]):
        whole, count = whole + forest.tallies[at, place], count + (forest.tallies[at, place] > 0)
    scale = np.float32(share) / whole
    for place in range(count):
        label = np.uint64(forest.tally_labels[at, place])
        votes[np.uint64(row), np.uint64(slot), label] += scale * forest.tallies[at, place]


@routine
def _walk(forest: Forest, root: int, rows: Shorts, which: Ints, classic: bool, stops: Ints) -> None:
    """Fill `stops` with each row's leaf, and its nodes for NARROW and BROAD.

    A few rows walk in step, so that their waits for memory overlap.
    """
    nodes, places, numbers = forest.nodes.flat, stops.flat, which.flat
    for first in range(0, len(which), _ABREAST):
        last, moved = min(first + _ABREAST, len(which)), 1
        for at in range(4 * first, 4 * last):
            places[at] = root
        while moved:
            moved = 0
            for out in range(first, last):
                before = np.int64(places[4 * out + _AT])
                node = step_down(forest, before, rows, np.int64(numbers[out]), classic)
                places[4 * out + _AT], moved = node, moved | node - before
                seen = nodes[node * COLUMNS + SEEN]
                # Children come after their parents, so the deepest node is the highest.
                places[4 * out + NARROW] = max(
                    places[4 * out + NARROW], node * (seen >= NARROW_ROWS)
                )
                places[4 * out + BROAD] = max(places[4 * out + BROAD], node * (seen >= BROAD_ROWS))


@inline
def _add_box_votes(
    forest: Forest,
    node: int,
    rows: Shorts,
    row: int,
    mix: Doubles,
    rivals: Rivals,
    votes: Floats,
    out: int,
) -> None:
    box, other = np.int64(forest.nodes[node, BOX]), np.uint64(SOFT * (votes.shape[1] > 1))
    if forest.boxes[box, NEXT] < 0:
        votes[out, SHARP, forest.boxes[box, LABEL]] += mix[SHARP]
        votes[out, other, forest.boxes[box, LABEL]] += mix[SOFT]
        return
    choice, metric = choice_at(forest, node, False), forest.nodes[node, TEST]
    count, sharp, soft = np.uint64(0), 0.0, 0.0
    while box >= 0:
        at = np.uint64(box)
        cost = cost_of(choice, gap_to(forest, box, metric, rows, row), forest.boxes[at, SIZE])
        near = 1 / (cost + NEAR * choice.extent) ** 2
        rivals.box[count] = forest.boxes[at, LABEL]
        rivals.cost[count], rivals.grown[count] = (
            near**6 * np.sqrt(forest.mass[at]),
            near * forest.mass[at],
        )
        sharp, soft = sharp + rivals.cost[count], soft + rivals.grown[count]
        box, count = np.int64(forest.boxes[at, NEXT]), count + np.uint64(1)
    sharp, soft = mix[SHARP] / sharp, mix[SOFT] / soft
    for place in range(count):
        label, strong, weak = (
            np.uint64(rivals.box[place]),
            sharp * rivals.cost[place],
            soft * rivals.grown[place],
        )
        if other:
            votes[out, SHARP, label] += np.float32(strong)
            votes[out, SOFT, label] += np.float32(weak)
        else:
            votes[out, SHARP, label] += np.float32(strong + weak)


@kernel
def read_votes(
    forest: Forest,
    roots: Longs,
    rows: Shorts,
    which: Ints,
    classic: bool,
    mix: Doubles,
    rivals: Rivals,
    votes: Floats,
) -> None:
    """Add each hierarchy's readings of the rows in `which`, times `mix`, to `votes`.

    `votes` has the shape (rows, READINGS, classes), or (rows, 1, classes) for their sum.
    A classic leaf gives all its votes to its winner.
    """
    apart, stops = votes.shape[1] > 1, np.empty((len(which), 4), np.int32)
    for root in roots:
        _walk(forest, root, rows, which, classic, stops)
        for reading in range(NARROW, READINGS):
            for out in range(len(which) * (mix[reading] > 0)):
                _add_tallies(forest, stops[out, reading], mix[reading], votes, out, reading * apart)
        for out in range(len(which) * (mix[SHARP] + mix[SOFT] > 0)):
            if classic:
                box = winner(forest, stops[out, _AT], rows, which[out], classic)[0]
                votes[out, SHARP, forest.boxes[box, LABEL]] += mix[SHARP]
            else:
                _add_box_votes(forest, stops[out, _AT], rows, which[out], mix, rivals, votes, out)


@kernel
def find_leaves(forest: Forest, roots: Longs, rows: Shorts, which: Ints, classic: bool) -> Longs:
    """The leaf that each row reaches in each hierarchy, and the box that it chooses there."""
    found, stops = (
        np.empty((2, len(which), len(roots)), np.int64),
        np.empty((len(which), 4), np.int32),
    )
    for place in range(len(roots)):
        _walk(forest, roots[place], rows, which, classic, stops)
        for out in range(len(which)):
            found[0, out, place] = stops[out, _AT]
            found[1, out, place] = winner(forest, stops[out, _AT], rows, which[out], classic)[0]
    return found
