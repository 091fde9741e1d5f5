"""A few conditions that a row meets, and under which its answer is common among training rows.

They are chosen greedily from the columns of its reasons, and counted on the reference rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from artgrove.core.copies import cell_hashes
from artgrove.encoding.features import MISSING, VALUE
from artgrove.encoding.rounding import roundest
from artgrove.encoding.schema import UNSEEN, Schema
from artgrove.explain.conditions import Condition
from artgrove.io.text import plural, shortened
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.novelty.reference_rows import ReferenceRows

MOST_CONDITIONS = 3
_QUANTILES = np.array([1, 3, 7, *range(15, 90, 10), 93, 97, 99]) / 100
_ERRORS = 2  # standard errors taken off a share, so that a small region must be much purer
_LEAST_GAIN = 0.01


@dataclass(frozen=True)
class Region:
    conditions: tuple[str, ...]  # all of which the row meets
    rows: int  # reference rows that meet them
    of: int  # all reference rows
    outcome: str  # such as "in class bad" or "above 300"
    share: float  # of the outcome in the region
    overall: float  # and among all rows

    def lines(self) -> list[str]:
        share = f"{self.share:.0%} {self.outcome}"
        if not self.conditions:
            return [f"Region: all {plural(self.of, 'row')}, {share}"]
        return [
            f"Region: {self.rows:,} of {self.of:,} rows, {share} (overall {self.overall:.0%}):",
            *(f"  {shortened(condition, 200)}" for condition in self.conditions),
        ]


class Outcome(NamedTuple):
    """The labels from `first` to `last`: one class, or some bins of a number."""

    text: str
    first: int
    last: int


class _Test(NamedTuple):
    """A row's cell as a code, and the threshold whose side others must share, if not the code."""

    place: int
    code: int
    cut: int | None = None


class _Codes(NamedTuple):
    codes: Longs  # of each reference row: a level's hash, or the thresholds below a number
    thresholds: Doubles


class RegionSearch:
    def __init__(self, schema: Schema, reference: ReferenceRows, min_samples_leaf: int) -> None:
        self.schema, self.reference, self.fewest = schema, reference, min_samples_leaf
        # Large classes are thinned, so a reference row may stand for several.
        labels = reference.labels
        self.weights = reference.class_rows[labels] / np.bincount(labels)[labels]
        self._codes, self._best = cache(self._column_codes), cache(self._best_test)
        self._inside, self._sums = lru_cache(512)(self._rows_of), lru_cache(64)(self._summands)
        self._region = cache(self._counted)

    def region(self, cells: Doubles, places: Sequence[int], outcome: Outcome) -> Region | None:
        """For a row of the matrix, from conditions on the columns at these places."""
        if len(self.weights) < self.fewest:
            return None
        left = [test for place in places if (test := self._test_of(place, cells))]
        chosen: tuple[_Test, ...] = ()
        score = float(_lower_bound(*self._sums(outcome)[1]))
        for _ in range(MOST_CONDITIONS * bool(left)):
            better, test = max(
                (self._best(chosen, one, outcome) for one in left), key=itemgetter(0)
            )
            if better < score + _LEAST_GAIN:
                break
            score, chosen = better, (*chosen, test)
        conditions: dict[int, Condition] = {}
        for test in chosen:
            new = self._condition(test, cells[test.place])
            old = conditions.get(test.place, new)
            low, high = max(old.low, new.low), min(old.high, new.high)
            conditions[test.place] = replace(new, low=low, high=high)
        texts = tuple(map(str, conditions.values()))
        return replace(self._region(chosen, outcome), conditions=texts)

    def _counted(self, chosen: tuple[_Test, ...], outcome: Outcome) -> Region:
        each, (total, weight, hits) = self._sums(outcome)
        rows, own_weight, own_hits = each[self._inside(chosen)].sum(axis=0).tolist()
        shares = own_hits / own_weight, float(hits / weight)
        return Region((), round(rows), round(total), outcome.text, *shares)

    def _summands(self, outcome: Outcome) -> tuple[Doubles, Doubles]:
        """Each row's count, weight, and weight within the outcome; and their sums."""
        labels = self.reference.labels
        hits = (outcome.first <= labels) & (labels <= outcome.last)
        each = np.column_stack([np.ones(len(hits)), self.weights, self.weights * hits])
        return each, each.sum(axis=0)

    def _best_test(
        self, chosen: tuple[_Test, ...], test: _Test, outcome: Outcome
    ) -> tuple[float, _Test]:
        rows, (codes, thresholds) = self._inside(chosen), self._codes(test.place)
        ordered = len(thresholds) and test.code >= 0
        cuts = np.arange(len(thresholds))[:, None] if ordered else None
        sums = np.atleast_2d(_passes(codes[rows], test.code, cuts)) @ self._sums(outcome)[0][rows]
        scores = np.where(sums[:, 0] >= self.fewest, _lower_bound(*sums.T), -np.inf)
        return float(scores.max()), test._replace(cut=int(scores.argmax()) if ordered else None)

    def _rows_of(self, chosen: tuple[_Test, ...]) -> Longs:
        if not chosen:
            return np.arange(len(self.weights))
        rows, (place, code, cut) = self._inside(chosen[:-1]), chosen[-1]
        return rows[_passes(self._codes(place).codes[rows], code, cut)]

    def _test_of(self, place: int, cells: Doubles) -> _Test | None:
        """None for a cell that no reference row can be compared with."""
        kind, cell, grid = self.schema.columns[place].kind, cells[place], self.reference.grid
        features = grid.column == place
        if kind in ("text", "vector") or not features.any():
            return None
        if np.isnan(cell):
            return _Test(place, -1) if (grid.role[features] == MISSING).any() else None
        if kind != "category":
            thresholds = self._codes(place).thresholds
            return _Test(place, int(thresholds.searchsorted(cell))) if len(thresholds) else None
        if cell == UNSEEN:
            return None
        return _Test(place, int(_level_codes(self.reference.steps(cells[None])[:, features])[0]))

    def _column_codes(self, place: int) -> _Codes:
        """A missing cell has the code −1."""
        reference, kind = self.reference, self.schema.columns[place].kind
        features = reference.grid.column == place
        points, roles = reference.points[:, features], reference.grid.role[features]
        missing = points[:, roles == MISSING].any(axis=1)
        if kind == "category" or missing.all() or VALUE not in roles:
            return _Codes(np.where(missing, -1, _level_codes(points)), np.empty(0))
        feature = np.flatnonzero(features)[roles == VALUE][0]
        values, step = reference.values_of(feature)
        ends = pairwise(np.quantile(values[~missing], _QUANTILES, method="lower").tolist())
        rounded = [roundest(low - step, high + step, kind == "date") for low, high in ends]
        thresholds = np.unique([0.0] if kind == "boolean" else rounded)
        # A value that equals a threshold may have been rounded up by half a step.
        return _Codes(
            np.where(missing, -1, thresholds.searchsorted(values - 0.501 * step)), thresholds
        )

    def _condition(self, test: _Test, cell: float) -> Condition:
        column = self.schema.columns[test.place]
        if test.code < 0:
            return Condition(column.name, "number", low=np.inf, missing=True)
        if test.cut is None:
            return Condition(column.name, "category", levels=(column.levels[int(cell)],))
        bound = float(self._codes(test.place).thresholds[test.cut])
        low, high = (bound, np.inf) if test.code > test.cut else (-np.inf, bound)
        return Condition(column.name, column.kind, low, high)


def _level_codes(points: np.ndarray) -> Longs:
    """Rows of one level have the same features, and so the same code."""
    return cell_hashes(points) & (2**62 - 1)


def _passes(codes: Longs, code: int, cuts: Longs | int | None) -> Flags:
    return codes == code if cuts is None else ((codes > cuts) == (code > cuts)) & (codes >= 0)


def _lower_bound(rows: Doubles, weight: Doubles, hits: Doubles) -> Doubles:
    share, rows = hits / np.maximum(weight, 1e-300), np.maximum(rows, 1)
    return share - _ERRORS * np.sqrt((abs(share * (1 - share)) + 1 / rows) / rows)
