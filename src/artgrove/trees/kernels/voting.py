"""The votes of all groups of trees in one call: for a few rows, calls cost more than votes."""

import numpy as np

from artgrove.kernels.arrays import Doubles, Longs, Shorts
from artgrove.kernels.jit import kernel
from artgrove.trees.kernels.layout import MAX_BOXES, TreeArrays
from artgrove.trees.kernels.networks import Candidates
from artgrove.trees.kernels.predictor import read_votes


@kernel
def vote_shares(
    trees: TreeArrays, roots: Longs, stops: Longs, weights: Doubles, rows: Shorts, classes: int
) -> Doubles:
    """(rows, classes). Each group of roots ends at its stop, and has a row of `weights`."""
    votes, which = np.zeros((len(rows), 1, classes), np.float32), np.empty(len(rows), np.int32)
    candidates = Candidates(np.empty(MAX_BOXES, np.int32), np.empty(MAX_BOXES), np.empty(MAX_BOXES))
    start, each, shares = 0, np.empty(weights.shape[1]), np.empty((len(rows), classes))
    for row in range(len(rows)):
        which[row] = row
    for group in range(len(stops)):
        counts = False
        for read_out in range(len(each)):
            each[read_out] = weights[group, read_out] / (stops[group] - start)
            counts |= each[read_out] > 0
        if counts:
            read_votes(trees, roots[start : stops[group]], rows, which, each, candidates, votes)
        start = stops[group]
    for row in range(len(rows)):
        for label in range(classes):
            shares[row, label] = votes[row, 0, label]
    return shares
