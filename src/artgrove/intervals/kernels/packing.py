"""Choose, from candidate patterns, the set with the most evidence in which none overlap."""

import numpy as np

from artgrove.intervals.kernels.evidence import group_evidence, rest_evidence
from artgrove.kernels.arrays import Doubles, Flags
from artgrove.kernels.jit import kernel, routine

_TOLERANCE = 1e-6


@routine
def _toggle(groups: Doubles, overlap: Flags, pattern: int, packing: Doubles) -> None:
    """Take a pattern in or out.

    A packing is one vector: a flag for each pattern, the number of chosen patterns that each
    overlaps, the four sums of the rest, the number chosen, and their own evidence.
    """
    n = len(groups)
    sign = 1 - 2 * packing[pattern]
    packing[pattern] += sign
    for other in range(n):
        packing[n + other] += sign * overlap[pattern, other]
    for field in range(4):
        packing[2 * n + field] -= sign * groups[pattern, field]
    packing[-2] += sign
    packing[-1] += sign * groups[pattern, 4]


@routine
def _settle(groups: Doubles, overlap: Flags, kind: int, limit: int, packing: Doubles) -> float:
    """Make the best single addition or removal until none helps, and return the evidence."""
    n = len(groups)
    rest = packing[2 * n :]
    while True:
        present = rest_evidence(rest[0], rest[1], rest[2], rest[3], kind)
        best, chosen = -np.inf if packing[-2] > limit else present + _TOLERANCE, np.int64(-1)
        for pattern in range(n):
            if packing[pattern] or (packing[n + pattern] == 0 and packing[-2] < limit):
                sign, group = 1 - 2 * packing[pattern], groups[pattern]
                rows, total = rest[0] - sign * group[0], rest[1] - sign * group[1]
                squares, volume = rest[2] - sign * group[2], rest[3] - sign * group[3]
                evidence = sign * group[4] + rest_evidence(rows, total, squares, volume, kind)
                if evidence > best:
                    best, chosen = evidence, pattern
        if chosen < 0:
            return packing[-1] + present
        _toggle(groups, overlap, chosen, packing)


@kernel
def pack(
    groups: Doubles, overlap: Flags, whole: Doubles, kind: int, limit: int, chosen: Flags
) -> float:
    """Improve the flags in `chosen`, and return the evidence for them.

    A row of `groups` is a pattern's rows, sum, sum of squares, volume and log prior, to which
    its evidence is added here. Each pattern in turn is forced in, in place of all it overlaps.
    """
    n = len(groups)
    best, changed = np.zeros(2 * n + 6), np.zeros(2 * n + 6)
    for field in range(4):
        best[2 * n + field] = whole[field]
    for pattern in range(n):
        group = groups[pattern]
        group[4] += group_evidence(group[0], group[1], group[2], group[3], kind)
        if chosen[pattern]:
            _toggle(groups, overlap, pattern, best)
    evidence = _settle(groups, overlap, kind, limit, best)
    forced = failures = np.int64(0)
    while failures < n:
        forced, failures = (forced + 1) % n, failures + 1
        for place in range(len(best)):
            changed[place] = best[place]
        for pattern in range(n):
            if best[pattern] and overlap[forced, pattern]:
                _toggle(groups, overlap, pattern, changed)
        _toggle(groups, overlap, forced, changed)
        found = _settle(groups, overlap, kind, limit, changed)
        if found > evidence + _TOLERANCE:
            best, changed, evidence, failures = changed, best, found, 0
    for pattern in range(n):
        chosen[pattern] = best[pattern] > 0
    return evidence
