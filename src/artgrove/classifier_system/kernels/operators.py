"""How PASS makes new classifiers. The paper only names these operators: the details are ours.

Each writes conditions to `scratch.child` and returns the centre of the child's interval.
"""

import numpy as np

from artgrove.classifier_system.kernels.population import EXCEPTIONS, Population, Scratch, Space
from artgrove.intervals.kernels.conditions import ANY, span
from artgrove.kernels.jit import inline, routine
from artgrove.kernels.random import below, uniform

_MAX_CONDITIONS = 8  # rows of a wide table share many bins by coincidence


@inline
def _densest(population: Population, slot: int, width: float) -> tuple[int, int, float]:
    """The most exceptions that one interval can hold: a bit for each, their number and mean."""
    targets = population.exception_targets[slot]
    best_members, most, mean = np.int64(0), 0, 0.0
    for low in targets:
        members, count, total = 0, 0, 0.0
        for entry in range(EXCEPTIONS):
            inside = (low <= targets[entry]) & (targets[entry] <= low + width)
            members, count = members | inside << entry, count + inside
            total += inside * targets[entry]
        if count > most:
            best_members, most, mean = members, count, total / count
    return best_members, most, mean


@routine
def _shared(population: Population, space: Space, slot: int, column: int, members: int) -> int:
    """The condition that some exceptions share in one column: one level, or a narrow range."""
    first, last, missing = 63, 0, space.sizes[column] - 1
    for entry in range(EXCEPTIONS):
        if members >> entry & 1:
            bin_number = np.int64(population.exception_bins[slot, entry, column])
            first, last = min(first, bin_number), max(last, bin_number)
    if not space.ordered[column] or last == missing:
        return 1 << first if first == last else ANY
    if 4 * (last - first) >= missing or missing == 1:
        return ANY
    margin = missing // 6  # a few rows understate the range that they come from
    return span(max(first - margin, 0), min(last + margin, missing - 1))


@routine
def explain(population: Population, scratch: Scratch, space: Space, slot: int) -> float:
    """A new classifier on what the exceptions with the most alike outcomes share."""
    members, _, centre = _densest(population, slot, space.width)
    named = 0
    for column in range(len(space.sizes)):
        scratch.child[column] = _shared(population, space, slot, column, members)
        named += scratch.child[column] != ANY
    if named == 0:  # they share nothing, so take one condition from one of them
        column = below(scratch.random, len(space.sizes))
        scratch.child[column] = _shared(population, space, slot, column, members & -members)
        return centre
    spare = named - _MAX_CONDITIONS
    for column in range(len(space.sizes)):
        if scratch.child[column] != ANY:
            if uniform(scratch.random) * named < spare:
                scratch.child[column], spare = ANY, spare - 1
            named -= 1
    return centre


@routine
def specialise(population: Population, scratch: Scratch, space: Space, slot: int) -> float:
    """Explain-n: narrow the column that shuts out the most exceptions for the least room."""
    best, best_column, best_mask = 0.0, 0, population.masks[slot, 0]
    for column in range(len(space.sizes)):
        mask = scratch.child[column] = population.masks[slot, column]
        missing = space.sizes[column] - 1
        pivot = np.int64(population.exception_bins[slot, below(scratch.random, EXCEPTIONS), column])
        cut = 1 << pivot
        if space.ordered[column] and pivot < missing:
            cut = span(0, pivot) if 2 * pivot < missing else span(pivot, missing - 1)
        kept = mask & span(0, missing - 1) & ~cut
        shut_out = left = room = 0
        for entry in range(EXCEPTIONS):
            shut_out += cut >> np.int64(population.exception_bins[slot, entry, column]) & 1
        for bin_number in range(missing):
            left, room = left + (kept >> bin_number & 1), room + (mask >> bin_number & 1)
        surprise = shut_out - EXCEPTIONS * (1 - left / float(room)) + 0.1 * uniform(scratch.random)
        if left and surprise > max(best, 2.0):
            best, best_column, best_mask = surprise, column, kept
    scratch.child[best_column] = best_mask
    return population.centre[slot]


@routine
def move(population: Population, scratch: Scratch, space: Space, slot: int) -> float:
    """The same conditions, with the interval moved to the exceptions, or a step toward them."""
    _, count, target = _densest(population, slot, space.width)
    for column in range(len(space.sizes)):
        scratch.child[column] = population.masks[slot, column]
    centre, step = population.centre[slot], 0.25 * space.width
    return target if count >= EXCEPTIONS - 1 else min(max(target, centre - step), centre + step)


@routine
def breed(population: Population, scratch: Scratch, space: Space, first: int, second: int) -> float:
    """Uniform crossover, then one condition dropped and the interval nudged."""
    named = 0
    for column in range(len(space.sizes)):
        parent = first if uniform(scratch.random) < 0.5 else second
        scratch.child[column] = population.masks[parent, column]
        named += scratch.child[column] != ANY
    dropped = below(scratch.random, named + 1)
    for column in range(len(space.sizes)):
        if scratch.child[column] != ANY:
            if dropped == 0:
                scratch.child[column] = ANY
            dropped -= 1
    return population.centre[first] + (uniform(scratch.random) - 0.5) * 0.5 * space.width
