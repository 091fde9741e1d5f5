"""The data source of Muruzábal and Muñoz (1994): diffuse patterns hidden in noise."""

from collections.abc import Iterable
from itertools import combinations
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

_FREE = -1  # a schema's "#"
_ROUNDING = 1e-9


class Pattern(NamedTuple):
    """A `share` of all rows match `schema` and have an outcome drawn from Beta(alpha, beta)."""

    share: float
    schema: str
    alpha: float
    beta: float

    def best_hit_rate(self, width: float) -> float:
        """The most probability that an interval of this width can hold."""

        def held(low: float) -> float:
            ends = np.clip([low, low + width], 0, 1)
            return float(np.diff(special.betainc(self.alpha, self.beta, ends))[0])

        if width >= 1:
            return 1.0
        lows = [0.0, 1 - width]
        if self.alpha > 1 and self.beta > 1:  # a hump: the best ends have equal density

            def imbalance(low: float) -> float:
                ends = np.clip([low, low + width], 1e-300, 1 - 1e-16)
                logs = (self.alpha - 1) * np.log(ends) + (self.beta - 1) * np.log1p(-ends)
                return float(logs[1] - logs[0])

            if imbalance(lows[0]) > 0 > imbalance(lows[1]):
                lows.append(optimize.brentq(imbalance, *lows))
        return max(map(held, lows))


class PatternSource:
    """Rows of bits, each with an outcome in (0, 1), from a mixture of patterns and noise.

    Each pattern is `(share, schema, alpha, beta)`, and no two schemata may overlap. The share
    that is left is noise: a string that matches no schema, with a uniform outcome. `n_bits` is
    needed only when there are no patterns.

    >>> source = PatternSource([(0.7, "00011#", 8, 1)])
    >>> X, y = source.sample(100, random_state=0)
    >>> X.shape, round(source.optimal_hit_rate(0.3), 3)
    ((100, 6), 0.75)
    """

    def __init__(
        self, patterns: Iterable[tuple[float, str, float, float]] = (), n_bits: int | None = None
    ) -> None:
        self.patterns: tuple[Pattern, ...] = tuple(Pattern(*pattern) for pattern in patterns)
        if n_bits is None and self.patterns:
            n_bits = len(self.patterns[0].schema)
        if n_bits is None or not isinstance(n_bits, Integral) or n_bits < 1:
            raise ValueError("Give at least one pattern, or a positive n_bits for pure noise.")
        self.n_bits: int = int(n_bits)
        for pattern in self.patterns:
            _check_pattern(pattern, self.n_bits)
        self._schemata: np.ndarray = np.array(
            [["#01".index(symbol) - 1 for symbol in p.schema] for p in self.patterns], np.int8
        ).reshape(-1, self.n_bits)
        for first, second in combinations(self.patterns, 2):
            if not any({a, b} == {"0", "1"} for a, b in zip(first[1], second[1], strict=True)):
                raise ValueError(
                    f"The schemata {first.schema} and {second.schema} overlap: they must be "
                    "disjoint, with a 0 in one where the other has a 1."
                )
        total = sum(pattern.share for pattern in self.patterns)
        if total > 1 + _ROUNDING:
            raise ValueError(f"The patterns' shares add up to {total:g}, which is above 1.")
        self.noise_share: float = 1 - total if total < 1 - _ROUNDING else 0.0
        strings_taken = sum(2 ** pattern.schema.count("#") for pattern in self.patterns)
        if self.noise_share and strings_taken == 2**self.n_bits:
            raise ValueError(
                f"The schemata leave no string for noise, so their shares must add up to 1, "
                f"not {total:g}."
            )

    def __repr__(self) -> str:
        return f"PatternSource({[tuple(p) for p in self.patterns]}, n_bits={self.n_bits})"

    def optimal_hit_rate(self, width: float = 0.3) -> float:
        """The best share of outcomes that any model can catch in intervals of this width.

        It is exact for rows drawn without flipped bits, and an upper bound with them.
        """
        if not width > 0:
            raise ValueError(f"width must be above 0, not {width!r}.")
        signal = sum(pattern.share * pattern.best_hit_rate(width) for pattern in self.patterns)
        return signal + self.noise_share * min(width, 1.0)

    def sample(
        self, n_rows: int, random_state: int | np.random.Generator | None = None, flip: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw bits `X` and outcomes `y`, then invert each bit with probability `flip`."""
        if not isinstance(n_rows, Integral) or n_rows < 0:
            raise ValueError(f"n_rows must be a whole number, at least 0, not {n_rows!r}.")
        if not 0 <= flip <= 1:
            raise ValueError(f"flip must be from 0 to 1, not {flip!r}.")
        rng = np.random.default_rng(random_state)
        shares = [*(pattern.share for pattern in self.patterns), self.noise_share]
        drawn = rng.choice(len(shares), n_rows, p=shares)
        X = rng.integers(0, 2, (n_rows, self.n_bits), dtype=np.int8)
        y = rng.random(n_rows)
        for index, pattern in enumerate(self.patterns):
            rows, schema = drawn == index, self._schemata[index]
            X[rows] = np.where(schema == _FREE, X[rows], schema)
            y[rows] = rng.beta(pattern.alpha, pattern.beta, rows.sum())
        noise = drawn == len(self.patterns)
        X[noise] = self._outside_schemata(X[noise], rng)
        if flip:
            X ^= rng.random(X.shape) < flip
        return X, y

    def _outside_schemata(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Redraw the fixed bits one by one, in proportion to the free strings down each branch.

        Rejection would take for ever where the schemata leave little room. The counts are Python
        integers, so they are exact at any length.
        """
        columns = np.flatnonzero((self._schemata != _FREE).any(axis=0))
        schemata = self._schemata[:, columns]
        branches = [(np.arange(len(X)), schemata)]
        while branches:
            rows, open_schemata = branches.pop()
            if not (len(rows) and len(open_schemata)):
                continue
            later = open_schemata.shape[1] - 1
            sides = [open_schemata[open_schemata[:, 0] != 1 - bit, 1:] for bit in (0, 1)]
            room = [2**later - sum(2 ** int(k) for k in (s == _FREE).sum(axis=1)) for s in sides]
            ones = rng.random(len(rows)) < room[1] / sum(room)
            X[rows, columns[-later - 1]] = ones
            branches += [(rows[~ones], sides[0]), (rows[ones], sides[1])]
        return X


def _check_pattern(pattern: Pattern, n_bits: int) -> None:
    share, schema, alpha, beta = pattern
    if not isinstance(schema, str) or set(schema) - set("01#") or len(schema) != n_bits:
        raise ValueError(f"The schema {schema!r} must be {n_bits} symbols from 0, 1 and #.")
    if not 0 < share <= 1:
        raise ValueError(f"The share of {schema} must be above 0 and at most 1, not {share!r}.")
    if not (0 < alpha < np.inf and 0 < beta < np.inf):
        raise ValueError(f"alpha and beta of {schema} must be above 0, not {alpha!r}, {beta!r}.")


_LOW = ("0##1#00#0##1", "1###01###010", "#00##10##1#1")
_HIGH = ("##01#11#0#0#", "0##01#1#11##", "1##1#0#10##1")


def _low_and_high(share: float, skew: float) -> list[tuple[float, str, float, float]]:
    return [(share, s, 1, skew) for s in _LOW] + [(share, s, skew, 1) for s in _HIGH]


_TASKS: dict[str, list[tuple[float, str, float, float]]] = {
    "I": _low_and_high(0.15, 3),
    "II": _low_and_high(0.08, 7),
    # A reconstruction: these schemata are garbled in the scan of the paper.
    "III": [
        (0.2, "0####0###0##", 1, 5),
        (0.2, "0####1######", 5, 1),
        (0.2, "1########1##", 1, 5),
        (0.2, "1####1###0##", 5, 1),
    ],
    "mixed": [*((0.12, s, 1, 3) for s in _LOW), *((0.12, s, 30, 10) for s in _HIGH)],
}


def pattern_task(name: str) -> PatternSource:
    """Task "I", "II" or "III" of the paper, or "mixed": sharp and diffuse patterns together."""
    if name not in _TASKS:
        raise ValueError(f"There is no task {name!r}: choose from {', '.join(_TASKS)}.")
    return PatternSource(_TASKS[name])
