"""What the searches for patterns and for effects share: the rows, and climbs over them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from artgrove.encoding.binning import MAX_BINS, Binning
from artgrove.intervals.grid import normal_scores
from artgrove.intervals.kernels.conditions import ANY, match_rules
from artgrove.intervals.kernels.evidence import Search, climb
from artgrove.intervals.regressor import Rows
from artgrove.kernels.arrays import Bytes, Doubles, Flags, Longs

WIDE = 128  # columns, above which they are screened
_SCREENED = 48  # columns that most climbs in a wide table choose from


class Finding(NamedTuple):
    masks: Longs
    evidence: float  # nats in favour of these rules, against outcomes that ignore the inputs
    additive: bool  # the rules overlap and their effects add up; otherwise they are disjoint


def match(bins: Bytes, masks: Longs) -> Flags:
    """Whether each rule matches each row, as (rules, rows)."""
    matched = np.empty((len(masks), len(bins)), np.bool_)
    match_rules(bins, np.ascontiguousarray(masks), matched)
    return matched


def with_rest(matched: Flags) -> Flags:
    return np.vstack([matched, ~matched.any(axis=0)])


def distinct(masks: Longs) -> Longs:
    """Where each rule first occurs, leaving out any rule that has no condition."""
    first: dict[bytes, int] = {}
    for place in np.flatnonzero((masks != ANY).any(axis=1)).tolist():
        first.setdefault(masks[place].tobytes(), place)
    return np.array(list(first.values()), np.int64)


@dataclass(frozen=True)
class Sample:
    binning: Binning
    bins: Bytes
    scores: Doubles  # outcomes on the standard normal scale
    rng: np.random.Generator
    _conditions: dict[int, Longs] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, binning: Binning, rows: Rows, rng: np.random.Generator) -> "Sample":
        return cls(binning, binning.assign(rows.matrix), normal_scores(rows.y, rng), rng)

    @cached_property
    def sizes(self) -> Longs:
        return self.binning.sizes

    @cached_property
    def shares(self) -> Doubles:
        """Inputs that follow no pattern are taken to fall evenly in the bins that have rows."""
        used = np.array([np.bincount(bins, minlength=MAX_BINS) > 0 for bins in self.bins.T])
        return used / used.sum(axis=1, keepdims=True)

    def trimmed(self, masks: Longs) -> Longs:
        """Rules without the empty bins, and without conditions that then shut nothing out."""
        used = ((self.shares > 0) << np.arange(MAX_BINS)).sum(axis=1)
        return np.where(masks & used == used, ANY, masks & used)

    def volumes(self, masks: Longs) -> Doubles:
        rules, columns = np.nonzero(masks != ANY)
        accepted = masks[rules, columns, None] >> np.arange(MAX_BINS) & 1
        volumes = np.ones(len(masks))
        np.multiply.at(volumes, rules, (accepted * self.shares[columns]).sum(axis=1))
        return volumes

    def _single_conditions(self, column: int) -> Longs:
        """The column with a mask for each level, or for a number's halves and outer quarters."""
        if column not in self._conditions:
            used = np.flatnonzero(self.shares[column]).tolist()
            parts = [[level] for level in used]
            if self.binning.ordered[column]:
                cuts = {len(used) // 2, len(used) // 4, len(used) - len(used) // 4}
                parts = [part for cut in cuts for part in (used[:cut], used[cut:])]
            found = {(column, sum(1 << b for b in p)) for p in parts if 0 < len(p) < len(used)}
            self._conditions[column] = np.array(sorted(found), np.int64).reshape(-1, 2)
        return self._conditions[column]

    def seeds(self, search: Search, count: int) -> Longs:
        """A rule with no condition, and at most `count` with one, to climb from."""
        conditions = map(self._single_conditions, np.flatnonzero(search.candidates).tolist())
        columns, masks = self.rng.permutation(np.concatenate(list(conditions)))[:count].T
        seeds = np.full((len(columns) + 1, self.bins.shape[1]), ANY)
        seeds[np.arange(len(columns)), columns] = masks
        return seeds

    def search(
        self, kind: int, scores: Doubles, claimed: Flags | None = None, room: float = 1.0
    ) -> Search:
        claimed = np.zeros(len(scores), np.bool_) if claimed is None else claimed
        free = scores[~claimed]
        rest = np.array([len(free), free.sum(), free @ free, room])
        table = self.bins, self.sizes, self.binning.ordered, self.shares
        columns = len(self.sizes)
        candidates, costs = np.ones(columns, np.bool_), np.full(columns, np.log(columns))
        return Search(*table, scores, claimed, rest, kind, candidates, costs)


def column_evidence(search: Search) -> Doubles:
    """For each column, the evidence less the cost of the best rule on that column alone."""
    worth = np.full(len(search.sizes), -np.inf)
    climb(search, np.full((1, len(worth)), ANY), False, 1, np.empty(1), worth)
    return worth


def screened(search: Search, rules: Longs) -> Search:
    """In a wide table, the search on the columns that say most alone, and on those of the rules.

    A condition still costs what it takes to name one of all the columns.
    """
    if len(search.sizes) <= WIDE:
        return search
    candidates = (rules != ANY).any(axis=0)
    candidates[np.argsort(-column_evidence(search), kind="stable")[:_SCREENED]] = True
    return search._replace(candidates=candidates)


def climbed(search: Search, starts: Longs, descend: bool, steps: int = 40) -> tuple[Longs, Doubles]:
    """The distinct rules that climbs from `starts` end at, and the cost of each in nats."""
    masks, costs = starts.copy(), np.empty(len(starts))
    climb(search, masks, descend, steps, costs, costs[:0])
    kept = distinct(masks)
    return masks[kept], costs[kept]


def joined(found: Iterable[tuple[Longs, Doubles]]) -> tuple[Longs, Doubles]:
    """The rules and costs of several climbs."""
    masks, costs = zip(*found, strict=True)
    return np.concatenate(masks), np.concatenate(costs)
