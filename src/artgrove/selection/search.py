"""The search of Ruda and Snorrason (1996): drop two features, then add one back."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from artgrove.kernels.arrays import Doubles, Flags


def path_sizes(columns: int, step: float, limit: int) -> list[int]:
    """The sizes of the subsets on the path, from all columns down to one, by way of `limit`."""
    sizes = [columns]
    while (size := sizes[-1]) > 1:
        sizes.append(max(size - max(int(size * step), 1), limit if size > limit else 1))
    return sizes


def candidate_count(sizes: list[int]) -> int:
    """How many subsets `stepwise` asks about, repeats included."""
    count = 0
    for size, smaller in pairwise(sizes):
        fewest = max(2 * smaller - size, 0)
        count += sum(left for left, _ in _drops(size, smaller)) + sizes[0] - fewest
    return count


def stepwise(
    evaluate: Callable[[Flags], Doubles], sizes: list[int], relevance: Doubles
) -> Iterator[Flags]:
    """A subset of each size. `evaluate` scores each row of a matrix of subsets.

    Among equal scores, the column of least relevance goes first and comes back last.
    """
    subset = np.ones(sizes[0], bool)

    def flipped(columns: Flags, count: int, preference: Doubles) -> Flags:
        """The subset with the `count` columns flipped that score best when flipped alone."""
        places = np.flatnonzero(columns)
        candidates = np.tile(subset, (len(places), 1))
        candidates[np.arange(len(places)), places] ^= True
        best = places[np.lexsort((-preference[places], -evaluate(candidates)))[:count]]
        result = subset.copy()
        result[best] ^= True
        return result

    yield subset
    for size, smaller in pairwise(sizes):
        for _, count in _drops(size, smaller):
            subset = flipped(subset, count, -relevance)
        if size == 2:  # dropping both leaves nothing to score
            subset = np.zeros_like(subset)
        subset = flipped(~subset, size - smaller, relevance)
        yield subset


def _drops(size: int, smaller: int) -> list[tuple[int, int]]:
    """For each round of drops on the way to a smaller size: its candidates, and how many go."""
    if size == 2:
        return []
    stride = size - smaller
    return [(size, 1), (size - 1, 1)] if stride == 1 else [(size, 2 * stride)]


def standard_errors(scores: Doubles, tests: list[np.ndarray]) -> Doubles:
    """The noise in each subset's mean, from its scores on the splits that have these test rows.

    Splits that share test rows are not independent, so they count only for the distinct rows
    that they cover. A single split is taken as a binomial sample of its rows.
    """
    rows = np.mean([len(test) for test in tests])
    if len(tests) == 1:
        return np.sqrt(np.maximum(scores[:, 0] * (1 - scores[:, 0]), 0) / rows)
    return scores.std(axis=1, ddof=1) * np.sqrt(rows / len(np.unique(np.concatenate(tests))))


def smallest_within(
    scores: Doubles, margins: Doubles, allowed: Flags, neighbours: Doubles | None = None
) -> int:
    """The last allowed place on the path whose score is within the best one's margin.

    A later place within twice the margin is taken instead if `neighbours` score it higher. A
    useless column lowers their score, but hardly that of a model that learns to ignore it.
    """
    scores = np.where(allowed, scores, -np.inf)
    best = len(scores) - 1 - scores[::-1].argmax()
    place = int(np.flatnonzero(scores >= scores[best] - margins[best])[-1])
    if neighbours is None:
        return place
    close = scores >= scores[best] - 2 * margins[best]
    return place + int(np.where(close, neighbours, -np.inf)[place:].argmax())
