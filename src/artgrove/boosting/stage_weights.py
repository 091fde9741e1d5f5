"""How the margins of the voters, the boosted trees and the linear model add up to a grove's own."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from artgrove.boosting.training_set import row_losses
from artgrove.kernels.arrays import Doubles
from artgrove.kernels.checks import require, within
from artgrove.kernels.losses import LOGISTIC, SOFTMAX, inverse_link

VOTERS, TREES, LINEAR = range(3)
_EVEN = np.array([0.35, 0.45, 0.2])  # the proportions that weights are drawn toward, for classes
_EVEN_FOR_NUMBERS = np.array([0.15, 0.8, 0.05])
_PULL, _PULL_FOR_NUMBERS = 5.0, 30.0  # how strongly, in nats
_SUM_PULL, _BIAS_PULL = 0.5, 4.0
_NEGLIGIBLE = 0.03  # of the sum: such a member would only cost time
_MEMORY = 4096  # rows of a stream after which evidence counts 1/e as much
_STEPS = 12
# The voters take over once they lead by so many nats: of a row at most, less a handicap for each.
_LEAD, _ROW_LEAD, _HANDICAP = 25.0, 3.0, 0.1


@dataclass
class StageWeights:
    """Margins have the shape (members, rows, outputs). For a number, they are that number."""

    weights: Doubles  # of each member; not negative
    centre: Doubles  # (outputs,): what the members' margins are measured from
    bias: Doubles
    curvature: Doubles  # of the loss in the weights, over recent rows
    precision: float  # of a number's errors, which puts their squares in nats; for classes 1
    lead: float = 0.0  # of the voters alone over the sum, in a stream: a CUSUM of the losses

    @classmethod
    def fit(
        cls, loss: int, margins: Doubles, targets: Doubles, weights: Doubles, members: list[int]
    ) -> Self:
        """Minimise the loss on rows that the members did not learn, by Newton's method."""
        outputs, count = margins.shape[2], len(members)
        centre = margins[members].mean(axis=(0, 1))
        own, even = (
            margins[members] - centre,
            (_EVEN if loss >= LOGISTIC else _EVEN_FOR_NUMBERS)[members],
        )
        even, pull = even / even.sum(), _PULL if loss >= LOGISTIC else _PULL_FOR_NUMBERS
        mean = np.einsum("k,kro->ro", even, own) + centre
        precision = (
            1.0 if loss >= LOGISTIC else 1 / (2 * row_losses(loss, mean, targets).mean() + 1e-12)
        )
        weights = weights * precision
        uneven, penalty = np.eye(count) - even[:, None], _BIAS_PULL * np.eye(count + outputs)
        penalty[:count, :count] = pull * uneven.T @ uneven + _SUM_PULL
        start = point = np.r_[even, np.zeros(outputs)]

        def evaluate(point: Doubles) -> tuple[float, Doubles]:
            total = np.einsum("k,kro->ro", point[:count], own) + (centre + point[count:])
            away = point - start
            return float(
                (row_losses(loss, total, targets) * weights).sum() + away @ penalty @ away / 2
            ), total

        value, total = evaluate(point)
        for _ in range(_STEPS):
            slope, curvature = _derivatives(loss, own, total, targets, weights)
            step = _bounded_step(
                point, slope + penalty @ (point - start), curvature + penalty, count
            )
            while (trial := evaluate(point + step))[0] > value and abs(step).max() > 1e-4:
                step /= 2
            point, gain, (value, total) = point + step, value - trial[0], trial
            if gain < 0.05:
                break
        shares, all_curvature = np.zeros(3), np.zeros((3, 3))
        shares[members] = point[:count]
        recent = curvature[:count, :count] * min(_MEMORY / len(targets), 1)
        all_curvature[np.ix_(members, members)] = recent
        kept = [member for member in members if shares[member] >= _NEGLIGIBLE * shares.sum()]
        if len(kept) < count:
            return cls.fit(loss, margins, targets, weights / precision, kept)
        return cls(shares, centre, point[count:], all_curvature, float(precision))

    @property
    def voter_share(self) -> float:
        return float(self.weights[VOTERS] / (self.weights.sum() or 1))

    def combine(self, margins: Doubles) -> Doubles:
        weighted = zip(self.weights.tolist(), margins, strict=True)
        total = sum(weight * (own - self.centre) for weight, own in weighted if weight)
        return np.add(total, self.centre + self.bias, out=np.empty(margins.shape[1:]))

    def updated(
        self, loss: int, margins: Doubles, targets: Doubles, weights: Doubles, members: list[int]
    ) -> Self:
        """After one more Newton step, on rows that are about to be learned."""
        own, count = margins[members] - self.centre, len(members)
        slope, curvature = _derivatives(
            loss, own, self.combine(margins), targets, weights * self.precision
        )
        grid, new = np.ix_(members, members), replace(self, weights=self.weights.copy())
        new.curvature = np.exp(-len(targets) / _MEMORY) * self.curvature
        new.curvature[grid] += curvature[:count, :count]
        steady = new.curvature[grid] + _PULL * np.eye(count)
        step = _bounded_step(self.weights[members], slope[:count], steady, count)
        new.weights[members] += step / max(2 * abs(step).max(), 1)
        return new

    def or_voters(
        self, loss: int, margins: Doubles, targets: Doubles, weights: Doubles
    ) -> tuple[Self, bool]:
        """The voters alone, and True, once they do far better on rows about to be learned.

        They learn a new range or rule at once, and the other members only much later.
        """
        own, voters = (
            row_losses(loss, one, targets) for one in (self.combine(margins), margins[VOTERS])
        )
        gains = ((own - voters) * self.precision).clip(-_ROW_LEAD, _ROW_LEAD) - _HANDICAP
        lead = max(self.lead + float(gains @ np.minimum(weights, 1)), 0.0)
        if lead < _LEAD:
            return replace(self, lead=lead), False
        return replace(self, weights=np.eye(3)[VOTERS], bias=0 * self.bias, lead=0.0), True

    def check(self, outputs: int) -> None:
        require(self.weights.shape == (3,) and within(self.weights, 0, 1e6), "stage weights")
        require(self.centre.shape == self.bias.shape == (outputs,), "stage weights")
        require(within(np.r_[self.centre, self.bias], -1e30, 1e30), "stage weights")

    def check_training(self) -> None:
        require(
            self.curvature.shape == (3, 3) and within(self.curvature, -1e30, 1e30), "stage weights"
        )
        require(0 < self.precision < 1e30, "stage weights")


def _derivatives(
    loss: int, margins: Doubles, total: Doubles, targets: Doubles, weights: Doubles
) -> tuple[Doubles, Doubles]:
    """The gradient and the Hessian of the loss in the members' weights, then in the biases."""
    classes = loss >= LOGISTIC
    means = inverse_link(loss, total) if classes else total
    wanted = targets[:, None] == np.arange(total.shape[1]) if loss == SOFTMAX else targets[:, None]
    errors = (means - wanted) * weights[:, None]
    slope = np.r_[np.einsum("kro,ro->k", margins, errors), errors.sum(axis=0)]
    # A row's Hessian in its margins is diag(p) − ppᵀ for classes, and 1 for a number.
    diagonal = (means if classes else np.ones_like(means)) * weights[:, None]
    scaled = margins * diagonal
    across = scaled.sum(axis=1)
    curvature = np.block(
        [
            [np.einsum("kro,jro->kj", scaled, margins), across],
            [across.T, np.diag(diagonal.sum(axis=0))],
        ]
    )
    if classes:
        outer = np.vstack([np.einsum("kro,ro->kr", margins, means), means.T])
        curvature -= np.einsum("kr,jr->kj", outer * weights, outer)
    return slope, curvature


def _bounded_step(point: Doubles, slope: Doubles, curvature: Doubles, bounded: int) -> Doubles:
    """Newton's step, such that the first `bounded` coordinates stay at 0 or above."""
    root = np.linalg.cholesky(curvature + 1e-9 * np.trace(curvature) * np.eye(len(point))).T
    wanted = root @ point - np.linalg.solve(root.T, slope)
    # A free coordinate is the difference of two that are not negative.
    solution = scipy.optimize.nnls(
        np.hstack([root, -root[:, bounded:]]), wanted, maxiter=100 * len(point)
    )[0]
    return solution[: len(point)] - np.r_[np.zeros(bounded), solution[len(point) :]] - point
