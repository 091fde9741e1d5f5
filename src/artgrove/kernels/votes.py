"""Class probabilities from several winning categories."""

import numpy as np

from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.jit import inline, kernel

# A winner's vote is (best cost / its cost) ^ 2^sharpness · (its rows) ^ (support / 2).
SHARPNESSES, SUPPORTS = 6, 3
_NEAR = 1e-3  # keeps the ratio of two costs finite, as a share of the extent


@inline
def vote_of(cost: float, best: float, sharpness: int) -> float:
    """A box's vote, for a cost beside the best: their ratio, squared `sharpness` times."""
    vote = best / cost
    for _ in range(sharpness):
        vote *= vote
    return vote


@kernel
def winner_votes(cost: Doubles, near: float, sharpness: int) -> Doubles:
    """The vote of each row's winners, whose costs are sorted."""
    votes = np.empty_like(cost)
    for row in range(len(cost)):
        for place in range(cost.shape[1]):
            votes[row, place] = vote_of(cost[row, place] + near, cost[row, 0] + near, sharpness)
    return votes


@inline
def vote_per_row(
    cost: float, best: float, extent: float, seen: float, sharpness: int, support: int
) -> float:
    """What each of the rows that a winner has seen adds to its label."""
    vote = vote_of(cost + _NEAR * extent, best + _NEAR * extent, sharpness)
    return vote / (seen if support == 0 else np.sqrt(seen) if support == 1 else 1.0)


@inline
def _vote(
    counts: Doubles, index: Longs, cost: Doubles, extent: float, setting: int, shares: Doubles
) -> None:
    """One row's shares, from the index and cost of its winners."""
    sharpness, support = setting // SUPPORTS, setting % SUPPORTS
    total = 0.0
    for label in range(counts.shape[1]):
        shares[label] = 0
    for place in range(len(index)):
        box, seen = index[place], 1e-300
        for label in range(counts.shape[1]):
            seen += counts[box, label]
        vote = vote_per_row(cost[place], cost[0], extent, seen, sharpness, support)
        for label in range(counts.shape[1]):
            shares[label] += vote * counts[box, label]
        total += vote * seen
    for label in range(counts.shape[1]):
        shares[label] /= total


@kernel
def vote_rows(counts: Doubles, index: Longs, cost: Doubles, extent: float, setting: int) -> Doubles:
    shares = np.empty((len(index), counts.shape[1]))
    for row in range(len(index)):
        _vote(counts, index[row], cost[row], extent, setting, shares[row])
    return shares
