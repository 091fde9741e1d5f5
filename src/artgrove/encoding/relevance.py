"""Feature weights learned from labelled rows."""

import numpy as np
from scipy.special import xlogy

from artgrove.encoding.coding import spread_sample
from artgrove.encoding.neighbourhood import label_histograms, refine_weights
from artgrove.kernels.arrays import Doubles, Longs

_FLOOR = 0.01  # no weight is zero, so that boxes can always be mapped back to the user's units
_PULL = 2  # how many rows of evidence the starting weights count for


def learn_weights(rows: Doubles, labels: Longs, steps: int = 40) -> Doubles:
    """A weight in (0, 1] for each feature of rows that are scaled onto [0, 1].

    The start is the square root of mutual information with the label. That is blind to features
    that count only together, so a neighbourhood-component search refines it.
    """
    picked = spread_sample(len(rows))
    rows, labels = rows[picked], labels[picked]
    sample = np.array(rows, np.float32, order="C")
    classes, labels = np.unique(labels, return_inverse=True)
    start = np.sqrt(_information(label_histograms(sample, labels, len(classes))) + 1 / len(rows))
    state = np.zeros(1, np.int64)
    weights = refine_weights(sample, labels, start, state, steps, _PULL / len(rows))
    return np.maximum(weights / weights.max(), _FLOOR)


def _information(counts: Doubles) -> Doubles:
    """Mutual information between bin and class, less half of what chance alone would give."""
    bins, classes = counts.sum(axis=2), counts[0].sum(axis=0)
    total = classes.sum()
    joint = xlogy(counts, counts).sum(axis=(1, 2))
    information = joint - xlogy(bins, bins).sum(axis=1) - xlogy(classes, classes / total).sum()
    chance = ((bins > 0).sum(axis=1) - 1) * (len(classes) - 1) / 2
    return np.maximum(information - chance / 2, 0) / total
