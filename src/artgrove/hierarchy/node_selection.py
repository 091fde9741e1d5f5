"""Backward selection by statistical tests, which is quick and safe enough for a node's few rows."""

from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
import scipy

from artgrove.encoding.features import Coding
from artgrove.encoding.relevance import label_histograms
from artgrove.hierarchy.tuning import standard_score
from artgrove.kernels.arrays import Doubles, Flags, Floats, Longs
from artgrove.trees.neighbours import Neighbours

_VOTING, _TESTED = 800, 400  # rows
_CLEAR, _TO_RETURN = 3e-3, 1e-4  # p-values at which a column stays, and comes back
_FALSE_DISCOVERIES = 0.05
_CORRELATION, _MOST_COMPARED = 0.2, 64
_SLOPE_NOISE = 1.4  # rows are each other's neighbours, so their slopes vary together
_TO_DROP = 3.0  # standard errors that dropping columns must gain
_MANY = 5  # so many columns that fail every test at the root go, unless that loses too much
_TOLERANCE = 2.0  # standard errors that a smaller subset may lose


@dataclass
class NodeSelection:
    """Chooses among a coding's features. Those of one column stay or go together."""

    coding: Coding

    def __call__(self, rows: Floats, labels: np.ndarray, parent: Flags | None) -> Flags:
        """`rows` are scaled onto [0, 1], and `parent` is what the node above has kept."""
        labels = np.unique(labels, return_inverse=True)[1]
        scores = rows - rows.mean(axis=0)
        scores /= scores.std(axis=0) + np.float32(1e-9)
        p_values = self._by_column(_against_labels(rows, scores, labels))
        kept = np.ones(len(p_values), bool) if parent is None else parent | (p_values < _TO_RETURN)
        clear = np.flatnonzero(kept & (p_values < _CLEAR))
        clear = clear[p_values[clear].argsort(kind="stable")[:_MOST_COMPARED]]
        p_values[self._by_column(_against_features(scores, clear)) < _CLEAR] = 0
        if p_values[kept].max() < _CLEAR or not labels.any():
            return kept

        voting = np.random.default_rng(0).permutation(len(rows))[:_VOTING]
        neighbours, weights = Neighbours(rows[voting], labels[voting]), np.sqrt(self.coding.weight)
        test = partial(neighbours.test, np.arange(min(len(rows), _TESTED)))
        right, slopes = test(np.where(kept, weights, 0.0))
        together = scipy.special.ndtr(-standard_score(slopes) / _SLOPE_NOISE)
        p_values = np.where(kept, np.minimum(p_values, self._by_column(together)), np.inf)

        subsets = [kept & (p_values <= limit) for limit in self._limits(p_values, kept)]
        errors = (1 - np.array([*(test(weights * one)[0] for one in subsets), right])) ** 2
        gains = standard_score((errors[-1] - errors).T)
        losses = standard_score((errors - errors[errors.sum(axis=1).argmin()]).T)
        failed = len(np.unique(self.coding.column[~subsets[0]]))
        needed = -_TOLERANCE if parent is None and failed >= _MANY else _TO_DROP
        enough = (gains > needed) & (losses <= _TOLERANCE)
        return next(compress(subsets, enough), kept)

    def _by_column(self, p_values: Doubles) -> Doubles:
        """Each feature gets its column's least p-value, with Bonferroni's correction."""
        column = self.coding.column
        counts = np.bincount(column)
        least = np.ones(len(counts))
        np.minimum.at(least, column, p_values)
        return (least * np.maximum(counts - 1, 1))[column]

    def _limits(self, p_values: Doubles, kept: Flags) -> list[float]:
        """The p-values up to which columns stay: Benjamini and Hochberg's, then a lenient one."""
        firsts = np.unique(self.coding.column, return_index=True)[1]
        ranked = np.sort(p_values[firsts[kept[firsts]]])
        passed = ranked[ranked <= _FALSE_DISCOVERIES * np.arange(1, len(ranked) + 1) / len(ranked)]
        return [passed[-1], 0.5] if len(passed) else [np.inf]


def _against_labels(rows: Floats, scores: Floats, labels: Longs) -> Doubles:
    """The lower p-value of two: for the classes' means, and for their histograms."""
    sizes = np.bincount(labels)
    counts = label_histograms(rows, labels, len(sizes))
    bins = counts.sum(axis=2, keepdims=True)
    expected = bins * sizes / len(labels)
    misfit = ((counts - expected) ** 2 / np.maximum(expected, 1)).sum(axis=(1, 2))
    others = max(len(sizes) - 1, 1)
    freedom = np.maximum(np.count_nonzero(bins[:, :, 0], axis=1) - 1, 1) * others
    sums = np.add.reduceat(scores[labels.argsort(kind="stable")], sizes.cumsum() - sizes)
    between = (sums**2 / sizes[:, None]).sum(axis=0)
    return 2 * np.minimum(
        scipy.special.chdtrc(freedom, misfit), scipy.special.chdtrc(others, between)
    )


def _against_features(scores: Floats, clear: Longs) -> Doubles:
    """The p-value of each feature's best correlation with one that clearly tells the classes.

    Such a feature measures the same thing again, which helps even if no test on it shows that.
    """
    best = abs(scores[:, clear].T @ scores).max(axis=0, initial=0) / len(scores)
    p_values = scipy.special.chdtrc(1, len(scores) * best.astype(np.float64) ** 2) * len(clear)
    return np.where(best > _CORRELATION, p_values, 1)
