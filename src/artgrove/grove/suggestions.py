"""Active learning: which rows are most worth labelling next.

A row weighs more if the model doubts its answer or finds it strange. Rows are then chosen one by
one, each to resemble the most weight that no learned or chosen row resembles yet: the greedy
solution of a facility location problem.
"""

from collections.abc import Callable
from math import ceil
from numbers import Integral
from typing import Any

import numpy as np

from artgrove.core.copies import cell_hashes
from artgrove.core.parallel import by_blocks
from artgrove.encoding.coding import scaled
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.novelty.abstention import AbstainMixin
from artgrove.novelty.distances import to_nearest
from artgrove.novelty.scorer import NoveltyScorer

_GROUP = 1024  # candidates that are compared with each other
_CANDIDATES_PER_ROW = 4  # that is asked for, at least
_STRANGE = 0.05  # the share of familiar rows whose novelty adds to their weight
_BANDWIDTH = 0.5  # of the median distance between candidates
_LEAST = 1e-9


class SuggestMixin(AbstainMixin):
    _scorer: Callable[[], NoveltyScorer]

    def suggest(self, X: Any, n: int) -> Longs:
        """The positions of the `n` rows of `X` that are most worth labelling, the best first.

        They are rows that the model doubts or finds strange, and that differ from each other and
        from those that it has learned. A row's copies come only after all other rows.
        """
        matrix = self._read(X)
        self._check_parameters()
        if isinstance(n, bool) or not isinstance(n, Integral) or n < 1:
            raise ValueError(f"n must be a whole number of rows, at least 1; not {n!r}.")
        if n > len(matrix):
            raise ValueError(f"n is {n:,}, but X has only {len(matrix):,} rows.")
        places, weights = self._candidates(matrix, int(n))
        distinct, copies = np.split(places, [len(weights)])
        coding = self.state_.learner.ensemble.forest.quantizer.coding
        coding = coding._replace(weight=np.sqrt(coding.weight))  # few labels say little of them
        rows, learned = scaled(coding, matrix[distinct]), self.state_.reference_rows.scaled(coding)
        order = _varied(rows, learned, weights, int(n) - len(copies))
        return np.r_[distinct[order], copies]

    def _candidates(self, matrix: Doubles, n: int) -> tuple[Longs, Doubles]:
        """The distinct rows to choose among, then any copies needed for `n`; the former's weights.

        They are a sample that favours heavy rows. The heaviest alone might all be alike. A hash
        stands in for a random number, so a table in batches ends with the same sample as a whole.
        """
        hashes, first = np.unique(by_blocks(_hashes, matrix, 1), return_index=True)
        weights = by_blocks(self._label_weights, matrix, self.n_jobs)[first]
        keys = weights / np.sqrt(hashes % 2**32 + 1)
        best = np.argsort(-keys, kind="stable")[: max(_GROUP, _CANDIDATES_PER_ROW * n)]
        copies = np.delete(np.arange(len(matrix)), first)[: max(n - len(first), 0)]
        return np.r_[first[best], copies], weights[best]

    def _label_weights(self, matrix: Doubles) -> Doubles:
        strangeness = 2 * self._scorer().strangeness(matrix, _STRANGE)
        return np.maximum(self._doubt(matrix), strangeness.clip(0, 1)) ** 2 + _LEAST

    def _doubt(self, matrix: Doubles) -> Doubles:
        """From 0 for a sure answer to 1."""
        raise NotImplementedError


def _hashes(matrix: Doubles) -> Longs:
    """The same for -0 and 0, and for every NaN, whose bits differ."""
    return cell_hashes(np.where(np.isnan(matrix), np.nan, matrix + 0.0))


def _varied(rows: Doubles, learned: Doubles, weights: Doubles, n: int) -> Longs:
    """Many candidates are dealt into groups that take turns, so the time is linear in `n`."""
    from scipy.spatial.distance import pdist, squareform

    groups, chosen = ceil(len(rows) / _GROUP), np.empty(n, np.int64)
    to_learned = to_nearest(rows, learned)
    for group in range(groups):
        own = slice(group, None, groups)
        between = squareform(pdist(rows[own], "cityblock"))
        bandwidth = _BANDWIDTH * np.median(between[between > 0]) if between.any() else 1
        similarity, covered = (
            np.exp(-((one / bandwidth) ** 2)) for one in (between, to_learned[own])
        )
        order = facility_location(similarity, covered, weights[own], len(chosen[own]))
        chosen[own] = group + groups * order
    return chosen


def facility_location(similarity: Doubles, covered: Doubles, weights: Doubles, n: int) -> Longs:
    """Rows in the order in which each adds most to the weighted sum of `covered`.

    A row is covered as much as it is similar to the nearest chosen row, if that is more.
    """
    gains = weights @ (similarity - covered[:, None]).clip(0)
    gains += _LEAST * weights  # decides among rows that add nothing
    chosen = np.empty(n, np.int64)
    for turn in range(n):
        best = chosen[turn] = gains.argmax()
        nearer = similarity[best] > covered
        before, after = covered[nearer, None], similarity[best, nearer, None]
        gains -= weights[nearer] @ (similarity[nearer].clip(before, after) - before)
        gains[best], covered = -np.inf, np.maximum(covered, similarity[best])
    return chosen
