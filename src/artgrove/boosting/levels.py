"""Levels, and pairs of levels, as numbers for boosted trees: their mean target and their count."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from artgrove.encoding.record import Record
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Ints, Longs, Shorts
from artgrove.kernels.checks import require, within
from artgrove.kernels.index import factorize, find, table_of
from artgrove.kernels.jit import inline, kernel, routine

MANY_LEVELS = 8  # a column with fewer is served as well by a feature for each level
MOST_TERMS = 256
_PAIRED_COLUMNS, _MOST_PAIRS = 12, 32
_MANY_PAIRS = 150  # combinations, below which trees find a pair's effect themselves
_EVIDENCE = 4.0  # standard errors by which a pair must add to its two columns
_PRIOR_ROWS = 3.0
_INNER_FOLDS = 10
_MEAN_STEPS, _COUNT_STEPS = 3000, 1000  # for a standard deviation, and for a factor of e
CODE_BITS = 24  # of a level's code in a key


@inline
def level_key(matrix: Doubles, row: int, terms: Longs, term: int) -> int:
    """A term is two columns, or one and −1. A missing cell counts as a level."""
    key = term
    for side in range(2):
        cell = matrix[row, terms[term, side]] if terms[term, side] >= 0 else np.nan
        key = key << CODE_BITS | (0 if np.isnan(cell) else int(cell) + 2 & (1 << CODE_BITS) - 1)
    return key


@kernel
def _keys(matrix: Doubles, terms: Longs, term: int) -> Longs:
    keys = np.empty(len(matrix), np.int64)
    for row in range(len(matrix)):
        keys[row] = level_key(matrix, row, terms, term)
    return keys


@kernel
def _look_up(
    matrix: Doubles,
    terms: Longs,
    table: Ints,
    keys: Longs,
    values: Shorts,
    wanted: Longs,
    out: Shorts,
) -> None:
    """Write the statistics of the wanted terms. A level that was never seen keeps zeros."""
    width = values.shape[1]
    for term in wanted:
        for row in range(len(matrix)):
            place = find(table, keys, level_key(matrix, row, terms, term))
            for value in range(width * (place >= 0)):
                out[row, term * width + value] = values[place, value]


@routine
def _in_steps(total: float, weight: float) -> int:
    return int(min(max(total / (max(weight, 0.0) + _PRIOR_ROWS) * _MEAN_STEPS, -16_000), 16_000))


@kernel
def _cross_fit(
    codes: Ints, levels: int, targets: Doubles, weights: Doubles, inner: Longs, out: Shorts, at: int
) -> Shorts:
    """Give each row the statistics of the rows outside its `inner` fold, and return those of all.

    A row whose inner fold is −1 adds only to the counts, in which a row never counts itself.
    """
    outputs = targets.shape[1]
    sums, counts = np.zeros((levels, _INNER_FOLDS + 1, outputs + 1), np.float32), np.zeros(levels)
    for row in range(len(codes)):
        counts[codes[row]] += 1
        for output in range((outputs + 1) * (inner[row] >= 0)):
            term = weights[row] * (targets[row, output] if output < outputs else 1.0)
            sums[codes[row], inner[row] + 1, output] += term
            sums[codes[row], 0, output] += term
    whole, others = np.empty((levels, outputs + 1), np.int16), np.empty(levels, np.int16)
    for level in range(levels):
        whole[level, outputs] = np.log1p(counts[level]) * _COUNT_STEPS
        others[level] = np.log(counts[level]) * _COUNT_STEPS
        for output in range(outputs):
            whole[level, output] = _in_steps(sums[level, 0, output], sums[level, 0, outputs])
    for row in range(len(out)):
        level, fold, own = codes[row], inner[row] + 1, inner[row] >= 0
        weight = sums[level, 0, outputs] - own * sums[level, fold, outputs]
        out[row, at + outputs] = others[level]
        for output in range(outputs):
            out[row, at + output] = _in_steps(
                sums[level, 0, output] - own * sums[level, fold, output], weight
            )
    return whole


@dataclass
class LevelStatistics(Record):
    """For each term: the smoothed mean of each standardised target, then the log of the count."""

    terms: Longs  # (terms, 2)
    keys: Longs
    values: Shorts  # (keys, targets + 1)

    @property
    def width(self) -> int:
        return len(self.terms) * self.values.shape[1]

    def transform(self, matrix: Doubles) -> Shorts:
        out = np.zeros((len(matrix), self.width), np.int16)
        if len(self.keys):
            _look_up(matrix, self.terms, self._table, self.keys, self.values, self._wanted, out)
        return out

    def only(self, features: Longs, budget: int) -> "LevelStatistics":
        """The terms behind these features, with as many common levels as the budget holds."""
        width = self.values.shape[1]
        kept = np.flatnonzero(np.isin(self.keys >> 2 * CODE_BITS, features // width))
        if len(kept) > (most := budget // (8 + 2 * width)):
            kept = kept[np.argsort(-self.values[kept, -1], kind="stable")[:most]]
        return LevelStatistics(self.terms, self.keys[kept], self.values[kept])

    @cached_property
    def _table(self) -> Ints:
        return table_of(self.keys)

    @cached_property
    def _wanted(self) -> Longs:
        return np.unique(self.keys >> 2 * CODE_BITS)

    def check(self, schema: Schema) -> None:
        check_terms(self.terms, schema)
        require(self.keys.ndim == 1 and self.values.ndim == 2, "level statistics")
        require(len(self.values) == len(self.keys), "level statistics")
        require(within(self._wanted, 0, len(self.terms) - 1), "level statistics")


def check_terms(terms: Longs, schema: Schema) -> None:
    require(terms.shape[1:] == (2,) and within(terms, -1, len(schema.inputs) - 1), "level terms")


class LevelEncoder:
    """The statistics of a table's own rows, none of which sees its own target."""

    def __init__(
        self,
        schema: Schema,
        matrix: Doubles,
        targets: Doubles,
        weights: Doubles,
        groups: Longs | None = None,
    ) -> None:
        """`targets` has a column for each number or class that is to be averaged."""
        targets = targets - np.average(targets, axis=0, weights=weights)
        self._groups = np.arange(len(matrix)) if groups is None else groups
        self._targets, self._weights = targets / (targets.std(axis=0) + 1e-12), weights
        levels = np.array([len(column.levels) for column in schema.inputs])
        by_levels = np.argsort(-levels, kind="stable")[: np.count_nonzero(levels)].tolist()
        singles = [(one, -1) for one in by_levels if levels[one] >= MANY_LEVELS]
        pairs = [
            pair
            for pair in combinations(by_levels[:_PAIRED_COLUMNS], 2)
            if levels[list(pair)].prod() >= _MANY_PAIRS
        ]
        self.pairs = _telling_pairs(matrix, pairs, self._targets)
        self.terms = np.array(singles[: MOST_TERMS - _MOST_PAIRS] + self.pairs, np.int64).reshape(
            -1, 2
        )
        self._levels = [
            factorize(_keys(matrix, self.terms, term)) for term in range(len(self.terms))
        ]

    def out_of_fold(self, order: Longs, trained: int, seed: int) -> Shorts:
        """For the rows in this order, of which only the first `trained` give their targets."""
        width = self._targets.shape[1] + 1
        out = np.empty((len(order), len(self.terms) * width), np.int16)
        inner = np.random.default_rng(seed).integers(_INNER_FOLDS, size=len(order))[
            self._groups[order]
        ]
        inner[trained:] = -1
        targets, weights = self._targets[order], self._weights[order]
        for term, (keys, codes) in enumerate(self._levels):
            _cross_fit(codes[order], len(keys), targets, weights, inner, out, term * width)
        return out

    def statistics(self) -> LevelStatistics:
        """Of all rows, for those to come."""
        inner, none = (
            np.zeros(len(self._weights), np.int64),
            np.empty((0, self._targets.shape[1] + 1), np.int16),
        )
        values = [
            _cross_fit(codes, len(keys), self._targets, self._weights, inner, none, 0)
            for keys, codes in self._levels
        ]
        keys = np.hstack([inner[:0], *(keys for keys, _ in self._levels)])
        return LevelStatistics(self.terms, keys, np.vstack([none, *values]))


def _telling_pairs(
    matrix: Doubles, pairs: list[tuple[int, int]], targets: Doubles
) -> list[tuple[int, int]]:
    """Those whose other rows predict what the two columns alone leave of a row's target."""

    def left_out(term: tuple[int, int], values: Doubles) -> Doubles:
        keys, codes = factorize(_keys(matrix, np.array([term]), 0))
        return _leave_one_out(codes, len(keys), values)

    alone = {one: left_out((one, -1), targets).ravel() for one in {*np.ravel(pairs).tolist()}}
    evidence = {}
    for pair in pairs:
        both = np.array([alone[one] for one in pair])
        gram = np.einsum("ir,jr->ij", both, both) + 1e-6 * np.eye(2)
        shares = np.linalg.solve(gram, np.einsum("ir,r->i", both, targets.ravel()))
        rest = targets - np.einsum("i,ir->r", shares, both).reshape(targets.shape)
        products = left_out(pair, rest) * rest
        evidence[pair] = products.sum() / np.sqrt(np.square(products).sum() + 1e-9)
    best = sorted(pairs, key=lambda pair: -evidence[pair])[:_MOST_PAIRS]
    return [pair for pair in best if evidence[pair] > _EVIDENCE]


@kernel
def _leave_one_out(codes: Ints, levels: int, values: Doubles) -> Doubles:
    sums, counts = np.zeros((levels, values.shape[1])), np.zeros(levels)
    for row in range(len(codes)):
        counts[codes[row]] += 1
        for output in range(values.shape[1]):
            sums[codes[row], output] += values[row, output]
    means = np.empty(values.shape)
    for row in range(len(codes)):
        for output in range(values.shape[1]):
            others = sums[codes[row], output] - values[row, output]
            means[row, output] = others / (counts[codes[row]] - 1 + _PRIOR_ROWS)
    return means
