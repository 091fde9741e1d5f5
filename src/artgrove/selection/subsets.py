"""Train and test one network on each of many subsets of features, without returning to Python."""

from typing import NamedTuple

import numpy as np

from artgrove.art.votes import add_losses
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.boxes import LANES, TILE, Boxes, Choice, new_search, rank_rows
from artgrove.kernels.jit import inline, kernel
from artgrove.kernels.learning import Map, Rule, learn_into
from artgrove.kernels.votes import vote_rows


class Fold(NamedTuple):
    """One split, with all features scaled but not weighted."""

    rows: Doubles  # the training rows in the order of learning, then the test rows
    labels: Longs  # −1 for a class that has no training row
    credit: Doubles  # (test rows,): what each right answer adds to the score
    training_parts: Longs  # (parts, 3): start, end of the rows that tune the vote, and stop
    fading: Doubles  # (parts,): what each part leaves of the earlier vote losses
    losses: Doubles  # those of an untrained network


class NetworkSettings(NamedTuple):
    """The network's parameters."""

    weber: bool
    alpha: float
    rule: Rule
    epochs: int
    winners: int
    doubt: float
    overlap: bool  # score by how little the boxes overlap, not by the test rows


@inline
def _gather(source: Doubles, weights: Doubles, places: Longs, tops: Doubles, rows: Doubles) -> None:
    """Copy the features that have a weight, and pad them with zeros."""
    features = 0
    for feature in range(len(weights)):
        if weights[feature] > 0:
            places[features], tops[features] = feature, weights[feature]
            features += 1
    for padding in range(features, rows.shape[1]):
        places[padding], tops[padding] = 0, 0.0
    for row in range(len(rows)):
        for place in range(rows.shape[1]):
            rows[row, place] = source[row, np.uint64(places[place])] * tops[place]


@inline
def _likeliest(shares: Doubles, row: int, doubt: float) -> int:
    best, most = 0, -1.0
    for label in range(shares.shape[1]):
        share = shares[row, label] * (1 - doubt) + doubt / shares.shape[1]
        if share > most:
            best, most = label, share
    return best


@kernel
def score_subsets(
    fold: Fold, settings: NetworkSettings, space: Boxes, field: Map, subsets: Doubles
) -> Doubles:
    """A score for each row of `subsets`, which weighs every feature, with 0 for one left out.

    `space` and `field` are scratch, with room for all features and all training rows.
    """
    total, room, doubt = len(fold.rows), len(space.size), settings.doubt
    trained = total - len(fold.credit)
    cells, tops = np.empty(fold.rows.size), np.empty(fold.rows.shape[1])
    places, chosen = np.empty(len(tops), np.int64), np.empty(trained, np.int64)
    ones, losses, scores = np.empty(trained), np.empty(len(fold.losses)), np.zeros(len(subsets))
    for row in range(trained):
        ones[row] = 1
    for subset in range(len(subsets)):
        features, extent = 0, 0.0
        for weight in subsets[subset]:
            features += weight > 0
            extent += weight
        width = (features + LANES - 1) // LANES * LANES
        rows = cells[: total * width].reshape(total, width)
        _gather(fold.rows, subsets[subset], places, tops, rows)
        # What an earlier subset left in these arrays lies beyond `used`, where no search looks.
        corners = space.corners.reshape(-1)[: room * 2 * width].reshape(room, 2, width)
        coarse = space.coarse.reshape(-1)[: room * 2 * features].reshape(-1, features, 2, TILE)
        boxes = Boxes(corners, space.size, coarse, space.coarse_size, space.terms, space.used)
        boxes.used[0] = 0
        for label in range(len(field.categories)):
            field.categories[label] = 0
        for setting in range(len(losses)):
            losses[setting] = fold.losses[setting]
        choice, rule = Choice(settings.weber, settings.alpha, extent), settings.rule
        search, scale = new_search(boxes, np.int64(1)), 1.0 if settings.weber else extent

        for epoch in range(settings.epochs):
            changes = 0
            for part in range(len(fold.training_parts)):
                start, tried = fold.training_parts[part, 0], fold.training_parts[part, 1]
                if epoch == 0 and tried > start and boxes.used[0] > 1:
                    wanted = min(settings.winners, boxes.used[0])
                    index, cost, _ = rank_rows(boxes, choice, rows[start:tried], wanted)
                    for setting in range(len(losses)):
                        losses[setting] *= fold.fading[part]
                    add_losses(field.counts, index, cost, scale, fold.labels[start:tried], losses)
                stop = fold.training_parts[part, 2]
                batch, labels = rows[start:stop], fold.labels[start:stop]
                changes += learn_into(
                    boxes, field, choice, rule, tops, batch, labels, ones, search, chosen
                )
            if not changes:
                break

        if settings.overlap:
            used = boxes.used[0]
            scores[subset] = 1 - class_overlap(corners[:used], field.label, field.counts)
            continue
        wanted = min(settings.winners, boxes.used[0])
        index, cost, _ = rank_rows(boxes, choice, rows[trained:], wanted)
        voting, shares = settings.winners > 1 or rule.count_labels, cost
        if voting:
            best = 0
            for setting in range(len(losses)):
                best = setting if losses[setting] < losses[best] else best
            shares = vote_rows(field.counts, index, cost, scale, best)
        for row in range(len(index)):
            label = _likeliest(shares, row, doubt) if voting else field.label[index[row, 0]]
            scores[subset] += fold.credit[row] * (label == fold.labels[trained + row])
    return scores


@inline
def _covered(corners: Doubles, box: int, other: int) -> float:
    """The share of a box's sides that lies within another's. A point is inside it or not."""
    size = shared = 0.0
    apart = False
    for feature in range(corners.shape[2]):
        low, high = corners[box, 0, feature], corners[box, 1, feature]
        common = min(high, corners[other, 1, feature]) - max(low, corners[other, 0, feature])
        size += high - low
        shared += max(common, 0.0)
        apart |= common < 0
    return shared / size if size > 0 else 1.0 - apart


@kernel
def class_overlap(corners: Doubles, label: Longs, counts: Doubles) -> float:
    """The mean over all rows of how far another class covers the row's box, within [0, 1].

    The row that founded a box counts as wholly covered. Otherwise a network could escape all
    overlap by giving each row a box of its own.
    """
    overlapped = total = 0.0
    for box in range(len(corners)):
        rows = worst = 0.0
        for count in counts[box]:
            rows += count
        for other in range(len(corners) if rows > 1 else 0):
            if label[other] != label[box]:
                worst = max(worst, _covered(corners, box, other))
        overlapped += 1 + (rows - 1) * worst
        total += rows
    return overlapped / total
