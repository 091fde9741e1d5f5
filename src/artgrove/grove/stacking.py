"""How much to trust each reading of each kind of hierarchy, judged on rows not yet learned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from artgrove.encoding.record import Record
from artgrove.kernels.arrays import Doubles, Floats, Ints
from artgrove.kernels.checks import require, within
from artgrove.trees.kernels.predictor import READINGS

_PRIOR = np.array([0.5, 0.25, 0.2, 0.05])  # shares of the readings, before any evidence
_PRIOR_ROWS = 8  # how strongly the shares are drawn toward those, in rows of squared error
_MEMORY = 4096  # rows of a stream after which evidence counts 1/e as much
_NEGLIGIBLE = 0.02
_POWERS = np.array([0.7, 1.0, 1.25, 1.5, 1.9, 2.4, 3.0], np.float32)
_FLOOR = 0.01  # added to the votes, shared among the classes
_DOUBT = 0.001  # probability spread over all classes, so that none is ever ruled out


@dataclass
class Blend(Record):
    errors: Doubles  # (readings, readings): sums of products of their errors, all kinds in turn
    losses: Doubles  # the log loss under each power that votes may be raised to

    @classmethod
    def untried(cls, kinds: int) -> "Blend":
        return cls(np.zeros((kinds * READINGS,) * 2), 2 * np.log(_POWERS / 1.25, dtype=float) ** 2)

    @cached_property
    def mix(self) -> Doubles:
        """(kinds, READINGS) shares that add up to 1: least squares, drawn toward the prior."""
        size = len(self.errors)
        prior = np.tile(_PRIOR, size // READINGS) / (size // READINGS)
        away = np.eye(size) - prior[:, None]
        root = np.linalg.cholesky(self.errors + _PRIOR_ROWS * away.T @ away + 1e-3 * np.eye(size)).T
        # Scaled to add up to 1, this is the minimum over all shares that do.
        shares = nnls(np.vstack([root / root.max(), np.ones(size)]), np.eye(size + 1)[-1])[0]
        shares[shares < _NEGLIGIBLE * shares.sum()] = 0  # they would only cost time
        return (shares / shares.sum()).reshape(-1, READINGS)

    def judged(self, votes: Floats, labels: Ints, weights: Floats) -> "Blend":
        """The blend after more trials. `votes` has the shape (rows, kinds · READINGS, classes)."""
        misses = votes.transpose(1, 0, 2).copy()
        misses[:, np.arange(len(labels)), labels] -= 1
        misses *= np.sqrt(weights / weights.mean())[:, None]
        flat = misses.reshape(len(misses), -1).astype(np.float64)
        kept = np.exp(-len(labels) / _MEMORY)
        blend = Blend(kept * self.errors + flat @ flat.T, kept * self.losses)
        mixed = blend.mixed(votes)
        for place, power in enumerate(_POWERS):
            chances = sharpened(mixed, power)[np.arange(len(labels)), labels]
            blend.losses[place] -= np.log(chances) @ weights / weights.mean()
        return blend

    def mixed(self, votes: Floats) -> Floats:
        return np.einsum("rkc,k->rc", votes, self.mix.ravel().astype(np.float32))

    @property
    def power(self) -> float:
        return float(_POWERS[self.losses.argmin()])

    def check(self, kinds: int) -> None:
        require(self.errors.shape == (kinds * READINGS,) * 2, "blend")
        require(self.losses.shape == _POWERS.shape and within(self.losses, 0, 1e30), "blend")
        require(within(self.errors, -1e30, 1e30) and within(self.mix, 0, 1), "blend")


def sharpened(votes: np.ndarray, power: float) -> np.ndarray:
    """Shares of the vote as probabilities."""
    raised = np.exp(np.log(votes + _FLOOR / votes.shape[1]) * power)
    return raised * ((1 - _DOUBT) / raised.sum(axis=1, keepdims=True)) + _DOUBT / votes.shape[1]
