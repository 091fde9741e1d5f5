"""How good a grouping of a node's rows is, with labels and without."""

from collections.abc import Callable

import numpy as np
import scipy

from artgrove.kernels.arrays import Doubles, Longs
from artgrove.trees.settings import Sample

_LAMBDA = 1.0  # added to each class's count
_BETA = 0.5
ENTROPIES: dict[str, Callable[[Doubles], Doubles]] = {
    "daroczy": lambda shares: ((shares**_BETA).sum(axis=1) - 1) / (2 ** (1 - _BETA) - 1),
    "shannon": lambda shares: -(shares * np.log2(shares)).sum(axis=1),
    "gini": lambda shares: 1 - (shares**2).sum(axis=1),
}


def entropy(counts: Doubles, name: str) -> Doubles:
    """Equations 1 and 2 of Ruda and Snorrason (1996), for each row of class counts."""
    smoothed = counts + _LAMBDA
    return ENTROPIES[name](smoothed / smoothed.sum(axis=1, keepdims=True))


def purity(sample: Sample, name: str) -> Callable[[Longs], float]:
    """Minus the mean entropy of the groups, over the classes that are present."""
    present, codes = np.unique(sample.labels, return_inverse=True)

    def score(groups: Longs) -> float:
        size = (groups.max() + 1) * len(present)
        cells = np.bincount(groups * len(present) + codes, minlength=size)
        counts = cells.reshape(-1, len(present)).astype(np.float64)
        return float(-entropy(counts, name) @ counts.sum(axis=1) / len(codes))

    return score


def silhouette(rows: np.ndarray) -> Callable[[Longs], float]:
    """The mean silhouette by city-block distance, which is computed once for all groupings."""
    distances, own = scipy.spatial.distance.cdist(rows, rows, "cityblock"), np.arange(len(rows))

    def score(groups: Longs) -> float:
        groups = np.unique(groups, return_inverse=True)[1]
        sizes = np.bincount(groups)
        sums = distances @ np.eye(len(sizes))[groups]
        inside = sums[own, groups] / np.maximum(sizes[groups] - 1, 1)
        sums[own, groups] = np.inf
        outside = (sums / sizes).min(axis=1)
        widths = (outside - inside) / np.maximum(np.maximum(outside, inside), 1e-9)
        return float((widths * (sizes[groups] > 1)).mean())

    return score
