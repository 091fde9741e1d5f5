"""Random numbers whose whole state is one integer in an array (SplitMix64).

Numba's own generator has one state for each thread, so results would depend on the schedule.
"""

import numpy as np

from artgrove.kernels.arrays import Longs
from artgrove.kernels.jit import inline


@inline
def uniform(state: Longs) -> float:
    """A number in [0, 1)."""
    bits = np.uint64(state[0]) + np.uint64(0x9E3779B97F4A7C15)
    state[0] = np.int64(bits)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inline
def below(state: Longs, count: int) -> int:
    """An integer in [0, count)."""
    return int(uniform(state) * count)
