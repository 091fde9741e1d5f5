"""How much each read-out of each group of trees counts, by its errors on rows not yet learned."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import scipy

from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs
from artgrove.kernels.checks import require, within
from artgrove.kernels.jit import kernel
from artgrove.trees.settings import READ_OUTS, SHARP

_PRIOR = np.array([0.5, 0.25, 0.2, 0.05])  # weights of the read-outs, before any evidence
_PRIOR_ROWS = 8  # how strongly the weights are drawn toward those, in rows of squared error
_MEMORY = 4096  # rows of a stream after which evidence counts 1/e as much
_NEGLIGIBLE = 0.02
_POWERS = np.array([0.7, 1.0, 1.25, 1.5, 1.9, 2.4, 3.0], np.float32)


@dataclass
class Stacking:
    weights: Doubles  # (groups, READ_OUTS), adding up to 1
    errors: Doubles  # sums of products of the read-outs' errors, all groups in turn
    losses: Doubles  # the log loss under each of the powers
    power: float = 1.25  # that votes are raised to
    floor: float = 0.01  # added to the votes, shared among the classes
    doubt: float = 0.001  # probability spread over all classes, so that none is ever ruled out

    @classmethod
    def prior(cls, groups: int, classic: bool, rows: int) -> "Stacking":
        """A classic tree gives its whole vote to its winner. More rows can show rarer events."""
        errors = np.zeros((groups * READ_OUTS,) * 2)
        losses = 2 * np.log(_POWERS / cls.power, dtype=float) ** 2
        if classic:
            return cls(np.eye(READ_OUTS)[[SHARP]], errors, losses, 1.0, 0.0, 0.0)
        share = min(1000 / max(rows, 1), 1.0)
        weights = _prior_weights(groups).copy()
        return cls(weights, errors, losses, floor=cls.floor * share, doubt=cls.doubt * share)

    def updated(self, votes: Floats, labels: Ints, weights: Floats) -> "Stacking":
        """After more rows. `votes` has the shape (rows, groups · READ_OUTS, classes)."""
        misses, rows = votes.transpose(1, 0, 2).copy(), np.arange(len(labels))
        misses[:, rows, labels] -= 1
        misses *= np.sqrt(weights / weights.mean())[:, None]
        flat = misses.reshape(len(misses), -1).astype(np.float64)
        kept = np.exp(-len(rows) / _MEMORY)
        errors = kept * self.errors + flat @ flat.T
        new = replace(self, weights=_solve(errors), errors=errors, losses=kept * self.losses)
        combined = new.combine(votes)
        for place, power in enumerate(_POWERS):
            right = new.probabilities(combined, power)[rows, labels]
            new.losses[place] -= np.log(right) @ weights / weights.mean()
        new.power = float(_POWERS[new.losses.argmin()])
        return new

    def of_groups(self, groups: Longs) -> "Stacking":
        """For some of the groups alone."""
        places = (groups[:, None] * READ_OUTS + np.arange(READ_OUTS)).ravel()
        errors, weights = self.errors[np.ix_(places, places)], self.weights[groups]
        weights = weights / weights.sum() if weights.any() else _solve(errors)
        return replace(self, weights=weights, errors=errors)

    def combine(self, votes: Floats) -> Floats:
        return np.einsum("rkc,k->rc", votes, self.weights.ravel().astype(np.float32))

    def probabilities(self, shares: np.ndarray, power: float) -> np.ndarray:
        """From shares of the vote."""
        if not self.floor:
            return shares
        return _sharpened(
            np.ascontiguousarray(shares, np.float64), float(power), self.floor, self.doubt
        )

    def check(self, groups: int) -> None:
        require(self.weights.shape == (groups, READ_OUTS) and self.weights.any(), "stacking")
        require(within(self.weights, 0, 1) and 0.1 <= self.power <= 10, "stacking")
        require(0 <= self.floor <= 1 and 0 <= self.doubt <= 1, "stacking")

    def check_training(self) -> None:
        require(self.errors.shape == (self.weights.size,) * 2, "stacking")
        require(self.losses.shape == _POWERS.shape and within(self.losses, 0, 1e30), "stacking")
        require(within(self.errors, -1e30, 1e30), "stacking")


@kernel
def _sharpened(shares: Doubles, power: float, floor: float, doubt: float) -> Doubles:
    raised, classes = np.empty_like(shares), shares.shape[1]
    unvoted = (floor / classes) ** power
    for row in range(len(shares)):
        total = 0.0
        for label in range(classes):
            share = shares[row, label]
            raised[row, label] = (share + floor / classes) ** power if share else unvoted
            total += raised[row, label]
        for label in range(classes):
            raised[row, label] = raised[row, label] * ((1 - doubt) / total) + doubt / classes
    return raised


@cache
def _prior_weights(groups: int) -> Doubles:
    return _solve(np.zeros((groups * READ_OUTS,) * 2))


def _solve(errors: Doubles) -> Doubles:
    """Non-negative least squares, drawn toward the prior."""
    size = len(errors)
    away = np.eye(size) - np.tile(_PRIOR, size // READ_OUTS)[:, None] / (size // READ_OUTS)
    root = np.linalg.cholesky(errors + _PRIOR_ROWS * away.T @ away + 1e-3 * np.eye(size)).T
    # Scaled to add up to 1, this is the minimum over all weights that do.
    weights = scipy.optimize.nnls(
        np.vstack([root / root.max(), np.ones(size)]), np.eye(size + 1)[-1]
    )[0]
    weights[weights < _NEGLIGIBLE * weights.sum()] = 0  # they would only cost time
    return (weights / weights.sum()).reshape(-1, READ_OUTS)
