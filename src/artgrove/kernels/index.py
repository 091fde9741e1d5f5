"""Find 64-bit keys in a list, by hashing."""

import numpy as np

from artgrove.kernels.arrays import Ints, Longs
from artgrove.kernels.jit import inline, kernel


@inline
def _slot(table: Ints, keys: Longs, key: int) -> int:
    """Where the key is, or else the free slot at which it belongs."""
    mask = np.uint64(len(table) - 1)
    slot = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32) & mask
    while table[slot] >= 0 and keys[np.uint64(table[slot])] != key:
        slot = slot + np.uint64(1) & mask
    return slot


@inline
def find(table: Ints, keys: Longs, key: int) -> int:
    """The key's place in `keys`, or −1."""
    return table[_slot(table, keys, key)]


@kernel
def _number(
    values: Longs, table: Ints, keys: Longs, codes: Ints, count: int, first: int
) -> tuple[int, int]:
    """Number the values from `first` on until the table is half full: the count and the stop."""
    for place in range(count):
        table[_slot(table, keys, keys[place])] = place
    for place in range(first, len(values)):
        if 2 * count >= len(table):
            return count, place
        slot = _slot(table, keys, values[place])
        if table[slot] < 0:
            table[slot], keys[count], count = count, values[place], count + 1
        codes[place] = table[slot]
    return count, len(values)


def factorize(values: Longs) -> tuple[Longs, Ints]:
    """The distinct values in order of appearance, and each value's place among them."""
    keys, codes = np.empty(len(values), np.int64), np.empty(len(values), np.int32)
    count, done, size = 0, 0, 4096
    while done < len(values):
        count, done = _number(values, np.full(size, -1, np.int32), keys, codes, count, done)
        size *= 8
    return keys[:count].copy(), codes


def table_of(keys: Longs) -> Ints:
    """The table with which `find` looks among these keys."""
    table = np.full(4 << len(keys).bit_length(), -1, np.int32)
    _number(keys[:0], table, keys, table[:0], len(keys), 0)
    return table


@kernel
def places_of(table: Ints, keys: Longs, values: Longs) -> Longs:
    places = np.empty(len(values), np.int64)
    for at in range(len(values)):
        places[at] = find(table, keys, values[at])
    return places
