"""A model's boxes, each cut down to the few bounds that matter: the seeds of rules."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from artgrove.encoding.binning import Binning
from artgrove.explain.rules.premises import MOST_LEVELS, Premise, Test
from artgrove.grove.base import GrownState
from artgrove.hierarchy.classifier import CommitteeState
from artgrove.kernels.arrays import Bytes, Doubles, Flags, Longs
from artgrove.trees import storage as pools

_HIERARCHIES = 6  # of a grove
_BOXES = 300
_BOUNDS = 4  # that a seed keeps, which leaves the climb room for one more
_UNFINISHED = 1e7  # what a seed's test costs, so that the climb reworks every one first


class Seed(NamedTuple):
    premise: Premise
    label: int


def rows_in_boxes(state: Any, matrix: Doubles) -> Iterator[Longs]:
    """The rows of each category of a network, or of each node and box of a hierarchy."""
    if isinstance(state, GrownState):
        ensemble = state.learner.ensemble
        (leaves, boxes), above = ensemble.leaves(matrix), pools.parents(ensemble.forest)
        count = leaves.shape[1]
        for one in np.unique(np.linspace(0, count - 1, _HIERARCHIES).astype(int)):
            yield from _groups(boxes[:, one], np.arange(len(matrix)))
            yield from _lineages(leaves[:, one], above)
    elif isinstance(state, CommitteeState):
        ends = state.committee.endings(state.schema, matrix).argmax(axis=1)
        yield from _lineages(ends, state.committee.parents)
    else:
        # A box's own rows are often one or two, so those for which it comes close count too.
        ranked = state.network.rank(matrix, 8)[0]
        yield from _groups(ranked[:, 0], np.arange(len(matrix)))
        yield from _groups(ranked.ravel(), np.arange(ranked.size) // ranked.shape[1])


def _lineages(nodes: Longs, above: Longs) -> Iterator[Longs]:
    rows, visits = np.arange(len(nodes)), []
    while len(rows):
        visits.append((nodes, rows))
        going = above[nodes] >= 0
        nodes, rows = above[nodes[going]], rows[going]
    return _groups(*map(np.concatenate, zip(*visits, strict=True)))


def _groups(keys: Longs, rows: Longs) -> Iterator[Longs]:
    """The rows of each key, the commonest keys only."""
    rows, sizes = rows[np.argsort(keys, kind="stable")], np.unique(keys, return_counts=True)[1]
    ends, largest = sizes.cumsum(), np.argsort(-sizes, kind="stable")[:_BOXES]
    return (rows[ends[group] - sizes[group] : ends[group]] for group in largest)


def seeds_of(boxes: list[Longs], bins: Binning, cells: Bytes, labels: Longs) -> list[Seed]:
    """A seed for each of the boxes that are largest and purest within their class."""
    ranked: dict[int, list[tuple[float, Longs]]] = {}
    for rows in boxes:
        counts = np.bincount(labels[rows])
        label, own = int(counts.argmax()), int(counts.max())
        ranked.setdefault(label, []).append((own * (own / len(rows)) ** 3, rows))
    turns = [
        (turn, -worth, label, rows)
        for label, found in ranked.items()
        for turn, (worth, rows) in enumerate(sorted(found, key=lambda box: -box[0]))
    ]
    seeds, ordered = {}, bins.ordered
    for _, _, label, rows in sorted(turns, key=lambda turn: turn[:3])[:_BOXES]:
        bounds = _bounds(cells[:, rows[labels[rows] == label]], ordered, bins)
        premise: Premise = {}
        for side, column in _telling(bounds, cells, labels == label):
            earlier = premise.get(column, Test(np.ones(bins.width, bool), 0, 0))
            accepted = earlier.accepted & bounds[side, column]
            premise[column] = Test(accepted, earlier.ends + 1, _UNFINISHED)
        key = (label, *sorted((at, test.accepted.tobytes()) for at, test in premise.items()))
        seeds[key] = Seed(premise, label)
    return list(seeds.values())


def _bounds(cells: Bytes, ordered: Flags, bins: Binning) -> Flags:
    """(2, columns, bins): the lower and the upper bound of the rows, or else their levels."""
    held = np.zeros((len(cells), bins.width), bool)
    held[np.arange(len(cells))[:, None], cells] = True
    bounds = np.array([held, held])
    bounds[0, ordered, :-1] = np.maximum.accumulate(held[ordered, :-1], axis=1)
    bounds[1, ordered, :-1] = np.maximum.accumulate(held[ordered, -2::-1], axis=1)[:, ::-1]
    bounds[1, ~ordered] = True
    bounds[0, ~ordered & (held.sum(axis=1) > MOST_LEVELS)] = True
    return bounds


def _telling(bounds: Flags, cells: Bytes, wanted: Flags) -> Iterator[tuple[int, int]]:
    """Side and column of the bounds that best single out the wanted rows, one after another."""
    offsets = np.arange(len(cells))[:, None] * bounds.shape[2]
    passing = bounds.reshape(2, -1).take(cells + offsets, axis=1).reshape(-1, cells.shape[1])
    for _ in range(_BOUNDS):
        right, covered = passing[:, wanted].sum(axis=1), passing.sum(axis=1)
        worth = right * (right / np.maximum(covered, 1)) ** 2
        best = int(worth.argmax())
        if worth[best] <= wanted.sum() * wanted.mean() ** 2 * (1 + 1e-9):
            return
        yield divmod(best, len(cells))
        passing, wanted = passing[:, passing[best]], wanted[passing[best]]
