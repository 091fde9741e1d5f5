"""What the searches for patterns and for effects share: the rows, and climbs over them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from artgrove.classifier_system.kernels.conditions import ANY, match_rules
from artgrove.classifier_system.kernels.evidence import Search, climb
from artgrove.encoding.binning import MAX_BINS, Binning
from artgrove.kernels.arrays import Bytes, Doubles, Flags, Longs


class Finding(NamedTuple):
    masks: Longs
    evidence: float  # nats in favour of these rules, against outcomes that ignore the inputs
    additive: bool  # the rules overlap and their effects add up; otherwise they are disjoint


def match(bins: Bytes, masks: Longs) -> Flags:
    """Whether each rule matches each row, as (rules, rows)."""
    matched = np.empty((len(masks), len(bins)), np.bool_)
    match_rules(bins, np.ascontiguousarray(masks), matched)
    return matched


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

    @cached_property
    def _single_conditions(self) -> Longs:
        """A column and a mask for each level, and for the halves and outer quarters of numbers."""
        found = set()
        for column, shares in enumerate(self.shares):
            used = np.flatnonzero(shares).tolist()
            parts = [[level] for level in used]
            if self.binning.ordered[column]:
                cuts = {len(used) // 2, len(used) // 4, len(used) - len(used) // 4}
                parts = [part for cut in cuts for part in (used[:cut], used[cut:])]
            found |= {(column, sum(1 << b for b in p)) for p in parts if 0 < len(p) < len(used)}
        return np.array(sorted(found), np.int64).reshape(-1, 2)

    def seeds(self, count: int) -> Longs:
        """A rule with no condition, and at most `count` with one, to climb from."""
        columns, masks = self.rng.permutation(self._single_conditions)[:count].T
        seeds = np.full((len(columns) + 1, self.bins.shape[1]), ANY)
        seeds[np.arange(len(columns)), columns] = masks
        return seeds

    def search(self, kind: int, scores: Doubles, claimed: Flags, room: float = 1.0) -> Search:
        free = scores[~claimed]
        rest = np.array([len(free), free.sum(), free @ free, room])
        sizes, ordered = self.binning.sizes, self.binning.ordered
        return Search(self.bins, sizes, ordered, self.shares, scores, claimed, rest, kind)


def climbed(search: Search, starts: Longs, descend: bool, steps: int = 40) -> tuple[Longs, Doubles]:
    """The distinct rules that climbs from `starts` end at, and the cost of each in nats."""
    masks, costs = starts.copy(), np.empty(len(starts))
    climb(search, masks, descend, steps, costs)
    kept = distinct(masks)
    return masks[kept], costs[kept]
