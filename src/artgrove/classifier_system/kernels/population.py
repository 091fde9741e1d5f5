"""The classifiers of PASS: their slots, their index, their births and their deaths."""

from typing import NamedTuple

import numpy as np

from artgrove.intervals.kernels.conditions import ANY, accepts
from artgrove.kernels.arrays import Bytes, Doubles, Flags, Longs
from artgrove.kernels.jit import routine

EXCEPTIONS = 6  # the length at which an exception list is acted on
WORD = 32  # slots that one word of the index stands for


class Population(NamedTuple):
    """A fixed number of slots. The last holds no classifier: its list takes unmatched rows."""

    alive: Flags
    masks: Longs  # (slots, columns)
    centre: Doubles  # of the predicted interval
    strength: Doubles
    n_exceptions: Longs
    exception_bins: Bytes  # (slots, EXCEPTIONS, columns)
    exception_targets: Doubles  # (slots, EXCEPTIONS)


class Constants(NamedTuple):
    """The constants of the auction and of reinforcement, with the paper's values and symbols."""

    bid_rate: float = 0.1  # κ
    bid_specificity: float = 1.0  # γ
    bid_power: float = 1.0  # φ
    auction_specificity: float = 1.0  # ψ
    tax: float = 0.01
    reward: float = 150.0  # R0
    penalty: float = 0.1  # π
    initial_strength: float = 200.0


class Space(NamedTuple):
    """What rules range over."""

    sizes: Longs  # bins in each column
    ordered: Flags
    width: float  # of every interval
    least: float  # centre
    greatest: float


class Scratch(NamedTuple):
    """What is derived from a population for the length of one run."""

    index: Longs  # (columns, bins, words): the living slots that accept each bin
    bid_share: Doubles  # κ·D^γ
    appeal: Doubles  # the effective bid at unit strength
    living: Longs  # (1,)
    random: Longs  # (1,): the state of the generator
    child: Longs  # (columns,): the conditions of the classifier being made


def empty_population(slots: int, columns: int) -> Population:
    return Population(
        alive=np.zeros(slots, np.bool_),
        masks=np.full((slots, columns), ANY, np.int64),
        centre=np.zeros(slots),
        strength=np.zeros(slots),
        n_exceptions=np.zeros(slots, np.int64),
        exception_bins=np.zeros((slots, EXCEPTIONS, columns), np.uint8),
        exception_targets=np.zeros((slots, EXCEPTIONS)),
    )


def new_scratch(population: Population, space: Space, seed: int) -> Scratch:
    slots, columns = population.masks.shape
    index = np.zeros((columns, space.sizes.max(), -(-slots // WORD)), np.int64)
    living, random = np.zeros(1, np.int64), np.array([seed], np.int64)
    child = np.empty(columns, np.int64)
    return Scratch(index, np.zeros(slots), np.zeros(slots), living, random, child)


@routine
def set_alive(
    population: Population, scratch: Scratch, sizes: Longs, slot: int, alive: int
) -> None:
    """Enter a classifier in the index with `alive` = 1, or strike it out with 0."""
    population.alive[slot] = alive
    scratch.living[0] += 2 * alive - 1
    word, bit = slot // WORD, slot % WORD
    for column in range(len(sizes)):
        mask = population.masks[slot, column]
        for bin_number in range(sizes[column]):
            others = scratch.index[column, bin_number, word] & ~(1 << bit)
            own = (alive & accepts(mask, bin_number)) << bit
            scratch.index[column, bin_number, word] = others | own


@routine
def register(
    population: Population, scratch: Scratch, sizes: Longs, constants: Constants, slot: int
) -> None:
    named = 0
    for column in range(len(sizes)):
        named += population.masks[slot, column] != ANY
    specificity = named / len(sizes)
    scratch.bid_share[slot] = constants.bid_rate * specificity**constants.bid_specificity
    bid = scratch.bid_share[slot] ** constants.bid_power
    scratch.appeal[slot] = bid * specificity**constants.auction_specificity
    set_alive(population, scratch, sizes, slot, np.int64(1))


@routine
def remove_weakest(population: Population, scratch: Scratch, sizes: Longs) -> int:
    weakest, least = np.int64(0), np.inf
    for slot in range(len(population.alive)):
        if population.alive[slot] and population.strength[slot] < least:
            weakest, least = slot, population.strength[slot]
    set_alive(population, scratch, sizes, weakest, np.int64(0))
    return weakest


@routine
def median_strength(population: Population, living: int) -> float:
    """The upper median, by narrowing a bracket: each strength inside it costs one count."""
    low, high = -np.inf, np.inf
    alive, strength = population.alive, population.strength
    for slot in range(len(alive)):
        if alive[slot] and low < strength[slot] < high:
            reached = 0
            for other in range(len(alive)):
                reached += alive[other] & (strength[other] <= strength[slot])
            if reached > living // 2:
                high = strength[slot]
            else:
                low = strength[slot]
    return high


@routine
def add_child(
    population: Population,
    scratch: Scratch,
    space: Space,
    constants: Constants,
    centre: float,
    parent: int,
) -> None:
    """Add `scratch.child` at the median strength, or in a `parent`'s place and with its strength.

    A child with no condition, or with a near twin, is dropped. Pass −1 for no parent.
    """
    centre = min(max(centre, space.least), space.greatest)
    named, slot = 0, np.int64(-1)
    for mask in scratch.child:
        named += mask != ANY
    for other in range(len(population.alive) - 1):
        if not population.alive[other]:
            slot = other
        elif abs(population.centre[other] - centre) <= 0.1 * space.width:
            differences = 0
            for column in range(len(scratch.child)):
                differences |= population.masks[other, column] ^ scratch.child[column]
            if differences == 0:
                return
    if named == 0:
        return
    if parent >= 0:
        slot = parent
        set_alive(population, scratch, space.sizes, slot, np.int64(0))
    else:
        strength = constants.initial_strength
        if scratch.living[0]:
            strength = median_strength(population, scratch.living[0])
        if slot < 0:
            slot = remove_weakest(population, scratch, space.sizes)
        population.strength[slot] = strength
    for column in range(len(scratch.child)):
        population.masks[slot, column] = scratch.child[column]
    population.centre[slot], population.n_exceptions[slot] = centre, 0
    register(population, scratch, space.sizes, constants, slot)
