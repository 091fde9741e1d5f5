"""The few rules that the evidence supports, and the columns that matter in a wide table."""

import numpy as np

from artgrove.intervals.effects import find_effects
from artgrove.intervals.kernels.conditions import ANY
from artgrove.intervals.kernels.evidence import COARSE, JOINT, OUTCOME, SHIFT
from artgrove.intervals.patterns import find_patterns
from artgrove.intervals.search import WIDE, Finding, Sample, column_evidence
from artgrove.kernels.arrays import Doubles, Longs

_LEAST_EVIDENCE = 2.0  # nats for reporting any rule at all
_FEWEST_COLUMNS = 4


def condense(
    sample: Sample, y: Doubles, starts: Longs, limit: int, additive: bool | None = None
) -> Finding:
    """The rules with the most evidence: effects that add up, or disjoint patterns.

    Both kinds are searched for, unless `additive` says which.
    """
    best = Finding(starts[:0], _LEAST_EVIDENCE, additive=False)
    if np.ptp(y) == 0:
        return best
    starts = sample.trimmed(starts)
    if additive is not False:
        effects = find_effects(sample, starts, limit)
        best = effects if effects.evidence > best.evidence else best
    if additive:
        return best
    # Numbers cut at their quantiles say little about where inputs concentrate.
    for kind in (OUTCOME, JOINT) if (sample.sizes <= COARSE).any() else (OUTCOME,):
        found = find_patterns(sample, y, starts, kind, limit, best.evidence)
        starts = np.concatenate([found.masks, starts])
        best = found if found.evidence > best.evidence else best
    return best


def informative_columns(sample: Sample, rules: Longs) -> Longs:
    """The columns that the rules name, and at most `WIDE` that say enough alone.

    As in a false discovery rate, the k-th best must pay only for being one of k among all.
    """
    evidence = column_evidence(sample.search(SHIFT, sample.scores))
    best = np.argsort(-evidence, kind="stable")[:WIDE]
    ranks = np.arange(1, len(best) + 1)
    count = ranks[evidence[best] > np.log(len(evidence) / ranks)].max(initial=_FEWEST_COLUMNS)
    return np.union1d(best[:count], np.nonzero(rules != ANY)[1])
