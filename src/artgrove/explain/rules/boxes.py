"""A model's boxes, each cut down to the few bounds that matter: the seeds of rules."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from artgrove.encoding.binning import Binning
from artgrove.explain.rules.premises import MOST_LEVELS, Premise, Test
from artgrove.explain.structure import Structure
from artgrove.kernels.arrays import Bytes, Doubles, Flags, Longs

_HIERARCHIES = 6  # of a grove
_BOXES = 300
_BOUNDS = 4  # that a seed keeps, which leaves the climb room for one more
_UNFINISHED = 1e7  # what a seed's test costs, so that the climb reworks every one first


class Seed(NamedTuple):
    premise: Premise
    label: int


def rows_in_boxes(model: Structure, matrix: Doubles) -> Iterator[Longs]:
    """The rows of each category of a network, or of each node and box of a hierarchy."""
    (ends, boxes), topology = model.route(matrix), model.nodes().topology
    rows, winners = np.arange(len(matrix)), boxes.shape[2]
    for tree in np.unique(np.linspace(0, ends.shape[1] - 1, _HIERARCHIES).astype(int)):
        if winners:
            yield from _groups(boxes[:, tree, 0], rows)
        if winners > 1:  # a box's own rows are often few, so those for which it comes close count
            yield from _groups(boxes[:, tree].ravel(), rows.repeat(winners))
        else:
            nodes, places, _ = topology.visits(ends[:, tree])
            yield from _groups(nodes, places)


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
