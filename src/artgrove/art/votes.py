"""Try every way to vote on rows whose labels are known."""

import numpy as np

from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.jit import kernel
from artgrove.kernels.votes import SHARPNESSES, SUPPORTS, vote_per_row

VOTES = SHARPNESSES * SUPPORTS


@kernel
def add_losses(
    counts: Doubles, index: Longs, cost: Doubles, extent: float, labels: Longs, losses: Doubles
) -> None:
    """Add to each setting's loss the Brier score that `vote_rows` would have on these rows."""
    classes = counts.shape[1]
    votes, totals, shares = np.empty(VOTES), np.zeros(VOTES), np.zeros((classes, VOTES))
    for row in range(len(index)):
        for place in range(index.shape[1]):
            box, seen = index[row, place], 1e-300
            own, best = cost[row, place], cost[row, 0]
            for label in range(classes):
                seen += counts[box, label]
            for sharpness in range(SHARPNESSES):
                for support in range(SUPPORTS):
                    vote = vote_per_row(own, best, extent, seen, sharpness, support)
                    votes[sharpness * SUPPORTS + support] = vote
            for setting in range(VOTES):
                totals[setting] += votes[setting] * seen
            for label in range(classes):
                count = counts[box, label]
                if count > 0:
                    for setting in range(VOTES):
                        shares[label, setting] += votes[setting] * count
        for label in range(classes):
            truth = label == labels[row]
            for setting in range(VOTES):
                losses[setting] += (shares[label, setting] / totals[setting] - truth) ** 2
                shares[label, setting] = 0
        for setting in range(VOTES):
            totals[setting] = 0
