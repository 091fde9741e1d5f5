"""Condense rules to disjoint patterns, each with its own distribution of outcomes."""

from itertools import permutations

import numpy as np

from artgrove.intervals.kernels.conditions import ANY
from artgrove.intervals.kernels.evidence import COARSE, OUTCOME, group_evidence
from artgrove.intervals.kernels.packing import pack
from artgrove.intervals.search import Finding, Sample, climbed, distinct, joined, match, screened
from artgrove.kernels.arrays import Doubles, Longs

_ROUNDS = 8
_LEAST_SEEDS = 10
_CANDIDATES = 400
_RULE_COST = 1.0  # nats, beyond those of its conditions
_WORK = 2e7  # cells that the seeds of one round may read at each step


def find_patterns(
    sample: Sample, y: Doubles, starts: Longs, kind: int, limit: int, to_beat: float
) -> Finding:
    """Alternate between climbing to more candidates and choosing the best disjoint set of them.

    With the JOINT kind a pattern also earns evidence for concentrating the inputs, which pins
    down conditions that the outcomes alone would leave open. The search gives up when another
    round like the last would still leave its evidence below `to_beat`.
    """
    # No first condition stands out among coarse columns, so each needs a climb of its own.
    scores, coarse = sample.scores, int((sample.sizes <= COARSE).sum())
    seeds = _LEAST_SEEDS + int(min(2 * coarse, _WORK / sample.bins.size))
    starts = starts[: 2 * seeds]
    everything = screened(sample.search(kind, scores), starts[:0])
    whole = everything.rest
    unexplained = group_evidence(whole[0], whole[1], whole[2], 1.0, kind)
    found = [climbed(everything, starts, False)]
    found += [climbed(everything, sample.seeds(everything, seeds), True)]
    masks, costs, chosen = starts[:0], np.empty(0), np.empty(0, np.bool_)
    evidence = 0.0
    for _ in range(_ROUNDS):
        spare = np.flatnonzero(~chosen)[: _CANDIDATES // 2]
        found = [(masks[chosen], costs[chosen]), *found, (masks[spare], costs[spare])]
        masks, costs = joined(found)
        kept = distinct(masks)[:_CANDIDATES]
        masks, costs, chosen = masks[kept], costs[kept], kept < chosen.sum()
        matched = match(sample.bins, masks)
        members = matched.astype(np.float32)
        sums = np.array([_sums(scores[rows], y[rows]) for rows in matched]).reshape(-1, 4)
        # Of a region and its complement, the pattern is the one with the tighter outcomes.
        prior = -np.log((sums[:, 3] / np.ptp(y)).clip(0.1)) + np.log(max(y.std() / np.ptp(y), 0.1))
        groups = np.column_stack([sums[:, :3], sample.volumes(masks), prior - costs - _RULE_COST])
        before = evidence
        evidence = pack(groups, members @ members.T > 0, whole, kind, limit, chosen) - unexplained
        finding = _about_outcomes(masks[chosen], groups[chosen], whole, evidence)
        gain = evidence - before
        if gain < 0.01 or finding.evidence + min(gain, finding.evidence) < to_beat:
            break
        claimed, room = matched[chosen].any(axis=0), max(1 - groups[chosen, 3].sum(), 1e-3)
        found = [climbed(everything, _recuts(sample, masks[chosen]), False, steps=0)]
        if not claimed.all():
            rest = screened(sample.search(kind, scores, claimed, room), masks[chosen])
            found += [climbed(rest, sample.seeds(rest, seeds), True)]
        for place in np.flatnonzero(chosen):
            freed = sample.search(kind, scores, claimed & ~matched[place], room + groups[place, 3])
            found += [climbed(freed, masks[[place]], descend) for descend in (False, True)]
    return finding


def _recuts(sample: Sample, masks: Longs) -> Longs:
    """Candidates that move the border between two patterns, which no climb of one would do.

    Where one column alone keeps a pair apart, the first may drop that condition, and the second
    give way on any column that the first has a condition on.
    """
    found = [masks[:0]]
    for first, second in permutations(masks, 2):
        apart = np.flatnonzero(first & second == 0)
        if len(apart) == 1:
            yielding = np.flatnonzero((second & ~first != 0) & (first & second != 0))
            recut = np.array([first, *[second] * len(yielding)])
            recut[0, apart] = ANY
            recut[np.arange(1, len(recut)), yielding] &= ~first[yielding]
            found.append(recut)
    return sample.rng.permutation(sample.trimmed(np.concatenate(found)))[: _CANDIDATES // 2]


def _sums(scores: Doubles, y: Doubles) -> tuple[float, float, float, float]:
    return len(scores), scores.sum(), float(scores @ scores), y.std() if len(y) else 0.0


def _about_outcomes(masks: Longs, groups: Doubles, whole: Doubles, evidence: float) -> Finding:
    """Keep only what says something about outcomes: inputs may cluster for reasons of their own."""

    def outcomes(group: Doubles) -> float:
        return group_evidence(group[0], group[1], group[2], 1.0, OUTCOME)

    rest = whole - groups[:, :4].sum(axis=0)
    own = np.array([outcomes(group) for group in groups])
    apart = own + outcomes(rest) - [outcomes(rest + group[:4]) for group in groups]
    evidence = min(evidence, own.sum() + outcomes(rest) - outcomes(whole))
    return Finding(masks[(apart > 0) | (rest[0] == 0)], evidence, additive=False)
