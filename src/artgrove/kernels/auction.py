"""The trials of PASS: match, auction, tax and reward, and the call on the operators."""

from typing import NamedTuple

import numpy as np

from artgrove.kernels import simd
from artgrove.kernels.arrays import Bytes, Doubles, Longs
from artgrove.kernels.chance import uniform
from artgrove.kernels.jit import inline, kernel
from artgrove.kernels.operators import breed, explain, move, specialise
from artgrove.kernels.population import (
    EXCEPTIONS,
    WORD,
    Economy,
    Population,
    Space,
    Workspace,
    add_child,
    enrol,
    remove_weakest,
)

LEAST_STRENGTH = 1e-6  # so that an idle classifier can still bid, and nothing underflows

# Rates at an activity of 1. The first three are the chances for a full exception list.
_EXPLAIN, _SPECIALISE, _MOVE = 0.3, 0.2, 0.1
_BREED = 0.05  # for each trial
_CROWDING = 0.05  # the chance of a death in a trial, for each classifier above the bound


class Phase(NamedTuple):
    winners: int  # m
    size: int  # μ, the soft bound on the population
    activity: float  # ω; at 0 only strengths change


@inline
def _match(work: Workspace, row: Bytes, matched: Longs) -> int:
    count = 0
    for word in range(work.index.shape[2]):
        slots = -1
        for column in range(len(row)):
            slots &= work.index[column, row[column], word]
        while slots:
            matched[count] = word * WORD + simd.lowest_bit(slots)
            slots &= slots - 1
            count += 1
    return count


@inline
def _draw_winners(chance: Longs, matched: Longs, bids: Doubles, count: int, wanted: int) -> int:
    """Move winners to the front, drawn without replacement in proportion to effective bids."""
    if count <= wanted:
        return count
    for place in range(wanted):
        total = 0.0
        for entry in range(place, count):
            total += bids[entry]
        ticket, winner = uniform(chance) * total, place
        for entry in range(place, count - 1):
            ticket -= bids[entry]
            winner += ticket >= 0
        matched[place], matched[winner] = matched[winner], matched[place]
        bids[place], bids[winner] = bids[winner], bids[place]
    return wanted


@inline
def _recall(population: Population, slot: int, row: Bytes, target: float) -> bool:
    """Add an exception, and say whether the list is now full."""
    entry = min(population.n_exceptions[slot], EXCEPTIONS - 1)
    for column in range(len(row)):
        population.exception_bins[slot, entry, column] = row[column]
    population.exception_targets[slot, entry] = target
    population.n_exceptions[slot] = entry + 1
    return entry == EXCEPTIONS - 1


@kernel
def run_trials(
    population: Population,
    work: Workspace,
    space: Space,
    economy: Economy,
    phase: Phase,
    bins: Bytes,
    targets: Doubles,
    order: Longs,
    votes: Doubles,
) -> float:
    """Present the rows in `order`, and return the mean share of a trial's winners that were right.

    If `votes` has rows, `votes[trial, slot]` gets each winner's strength before it is paid.
    """
    strength, unmatched = population.strength, len(population.alive) - 1
    matched, bids = np.empty(len(strength), np.int64), np.empty(len(strength))
    for slot in range(unmatched):
        if population.alive[slot]:
            enrol(population, work, space.sizes, economy, slot)
    right = 0.0
    for trial in range(len(order)):
        row, target = bins[order[trial]], targets[order[trial]]
        count = _match(work, row, matched)
        for entry in range(count):
            bid = strength[matched[entry]]
            if economy.bid_power != 1:
                bid **= economy.bid_power
            bids[entry] = bid * work.appeal[matched[entry]]
        count = _draw_winners(work.chance, matched, bids, count, phase.winners)
        full, hits = np.int64(-1), 0
        for entry in range(count):
            slot = matched[entry]
            if len(votes):
                votes[trial, slot] = strength[slot]
            hit = abs(target - population.centre[slot]) <= space.width / 2
            payment = economy.reward if hit else -economy.penalty * strength[slot]
            bids[entry] = payment - work.bid_share[slot] * strength[slot]
            hits += hit
            if not hit and phase.activity > 0 and _recall(population, slot, row, target):
                full = slot
        right += hits / max(count, 1)
        for slot in range(len(strength)):
            strength[slot] = max(strength[slot] * (1 - economy.tax), LEAST_STRENGTH)
        for entry in range(count):
            strength[matched[entry]] = max(strength[matched[entry]] + bids[entry], LEAST_STRENGTH)
        if phase.activity == 0:
            continue

        centre, parent, chance = np.nan, np.int64(-1), uniform(work.chance) / phase.activity
        if count == 0 and _recall(population, unmatched, row, target):
            full, chance = unmatched, chance * _EXPLAIN  # cover
        if full >= 0:
            if chance < _EXPLAIN:
                centre = explain(population, work, space, full)
            elif full != unmatched and chance < _EXPLAIN + _SPECIALISE:
                centre, parent = specialise(population, work, space, full), full
            elif full != unmatched and chance < _EXPLAIN + _SPECIALISE + _MOVE:
                centre = move(population, work, space, full)
            population.n_exceptions[full] = 0
        elif count and chance < _BREED:
            centre = breed(population, work, space, matched[0], matched[min(1, count - 1)])
        if not np.isnan(centre):
            add_child(population, work, space, economy, centre, parent)
        if uniform(work.chance) < _CROWDING * (work.living[0] - phase.size):
            remove_weakest(population, work, space.sizes)
    return right / max(len(order), 1)
