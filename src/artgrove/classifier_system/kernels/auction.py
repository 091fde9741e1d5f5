"""The trials of PASS: match, auction, tax and reward, and the call on the operators."""

from typing import NamedTuple

import numpy as np

from artgrove.classifier_system.kernels.operators import breed, explain, move, specialise
from artgrove.classifier_system.kernels.population import (
    EXCEPTIONS,
    WORD,
    Constants,
    Population,
    Scratch,
    Space,
    add_child,
    register,
    remove_weakest,
)
from artgrove.kernels import simd
from artgrove.kernels.arrays import Bytes, Doubles, Longs
from artgrove.kernels.jit import inline, kernel
from artgrove.kernels.random import uniform

LEAST_STRENGTH = 1e-6  # so that an idle classifier can still bid, and nothing underflows

# Rates at an activity of 1. The first three are the probabilities for a full exception list.
_EXPLAIN, _SPECIALISE, _MOVE = 0.3, 0.2, 0.1
_BREED = 0.05  # for each trial
_CROWDING = 0.05  # the probability of a death in a trial, for each classifier above the bound


class Phase(NamedTuple):
    winners: int  # m
    size: int  # μ, the soft bound on the population
    activity: float  # ω; at 0 only strengths change


@inline
def _match(scratch: Scratch, row: Bytes, matched: Longs) -> int:
    count = 0
    for word in range(scratch.index.shape[2]):
        slots = -1
        for column in range(len(row)):
            slots &= scratch.index[column, row[column], word]
        while slots:
            matched[count] = word * WORD + simd.lowest_bit(slots)
            slots &= slots - 1
            count += 1
    return count


@inline
def _draw_winners(random: Longs, matched: Longs, bids: Doubles, count: int, wanted: int) -> int:
    """Move winners to the front, drawn without replacement in proportion to effective bids."""
    if count <= wanted:
        return count
    for place in range(wanted):
        total = 0.0
        for entry in range(place, count):
            total += bids[entry]
        draw, winner = uniform(random) * total, place
        for entry in range(place, count - 1):
            draw -= bids[entry]
            winner += draw >= 0
        matched[place], matched[winner] = matched[winner], matched[place]
        bids[place], bids[winner] = bids[winner], bids[place]
    return wanted


@inline
def _add_exception(population: Population, slot: int, row: Bytes, target: float) -> bool:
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
    scratch: Scratch,
    space: Space,
    constants: Constants,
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
            register(population, scratch, space.sizes, constants, slot)
    right = 0.0
    for trial in range(len(order)):
        row, target = bins[order[trial]], targets[order[trial]]
        count = _match(scratch, row, matched)
        for entry in range(count):
            bid = strength[matched[entry]]
            if constants.bid_power != 1:
                bid **= constants.bid_power
            bids[entry] = bid * scratch.appeal[matched[entry]]
        count = _draw_winners(scratch.random, matched, bids, count, phase.winners)
        full, hits = np.int64(-1), 0
        for entry in range(count):
            slot = matched[entry]
            if len(votes):
                votes[trial, slot] = strength[slot]
            hit = abs(target - population.centre[slot]) <= space.width / 2
            payment = constants.reward if hit else -constants.penalty * strength[slot]
            bids[entry] = payment - scratch.bid_share[slot] * strength[slot]
            hits += hit
            if not hit and phase.activity > 0 and _add_exception(population, slot, row, target):
                full = slot
        right += hits / max(count, 1)
        for slot in range(len(strength)):
            strength[slot] = max(strength[slot] * (1 - constants.tax), LEAST_STRENGTH)
        for entry in range(count):
            strength[matched[entry]] = max(strength[matched[entry]] + bids[entry], LEAST_STRENGTH)
        if phase.activity == 0:
            continue

        centre, parent, draw = np.nan, np.int64(-1), uniform(scratch.random) / phase.activity
        if count == 0 and _add_exception(population, unmatched, row, target):
            full, draw = unmatched, draw * _EXPLAIN  # cover
        if full >= 0:
            if draw < _EXPLAIN:
                centre = explain(population, scratch, space, full)
            elif full != unmatched and draw < _EXPLAIN + _SPECIALISE:
                centre, parent = specialise(population, scratch, space, full), full
            elif full != unmatched and draw < _EXPLAIN + _SPECIALISE + _MOVE:
                centre = move(population, scratch, space, full)
            population.n_exceptions[full] = 0
        elif count and draw < _BREED:
            centre = breed(population, scratch, space, matched[0], matched[min(1, count - 1)])
        if not np.isnan(centre):
            add_child(population, scratch, space, constants, centre, parent)
        if uniform(scratch.random) < _CROWDING * (scratch.living[0] - phase.size):
            remove_weakest(population, scratch, space.sizes)
    return right / max(len(order), 1)
