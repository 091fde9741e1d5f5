"""Distributions of a numeric target, as distribution functions on one grid of its quantiles."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.polynomial.legendre import legvander

from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require, within

_NEWTON_STEPS = 30
_RIDGE = 1e-3


@dataclass(frozen=True)
class Grid:
    """Cells between quantiles of the target, finer in the tails. A tied value has empty cells."""

    edges: Doubles
    scores: Doubles  # each edge's quantile on the standard normal scale

    @classmethod
    def learn(cls, y: Doubles, most_cells: int = 160) -> "Grid":
        reach = -scipy.special.ndtri(1 / (len(y) + 2))
        scores = np.linspace(-reach, reach, int(np.clip(4 * len(y) ** 0.5, 4, most_cells)) + 1)
        edges = np.interp(_levels(scores) * (len(y) - 1), np.arange(len(y)), np.sort(y))
        return cls(np.maximum.accumulate(edges), scores)

    @property
    def marginal(self) -> Doubles:
        """The distribution function of all targets."""
        return _levels(self.scores)

    def cells_of(self, scores: Doubles) -> Longs:
        return self.scores[1:-1].searchsorted(scores)

    def draw_cells(self, y: Doubles, rng: np.random.Generator) -> Longs:
        """Each target's cell. One that ties with several edges falls in any of the empty cells."""
        first, last = (
            self.marginal[cell] + part * np.diff(self.marginal)[cell]
            for cell, part in (self.locate(y, False), self.locate(y, True))
        )
        return self.marginal[1:-1].searchsorted(first + rng.random(len(y)) * (last - first))

    def refined(self) -> "Grid":
        """The grid with no cell wider than a hundredth of the range, to hold intervals well."""
        widths = np.diff(self.edges) / ((self.edges[-1] - self.edges[0]) or 1.0)
        pieces = np.ceil(widths * 100).astype(np.int64).clip(1)
        old, new = np.append(0, pieces.cumsum()), np.arange(pieces.sum() + 1)
        inner = scipy.special.ndtri(np.interp(new[1:-1], old, self.marginal))
        scores = np.concatenate([inner[:1] - 1, inner, inner[-1:] + 1])
        return Grid(np.interp(new, old, self.edges), scores)

    def widened(self, y: Doubles) -> "Grid":
        """The same grid, with its outer cells stretched to hold these targets."""
        least, greatest = min(self.edges[0], y.min()), max(self.edges[-1], y.max())
        return Grid(np.r_[least, self.edges[1:-1], greatest], self.scores)

    def spread_over(self, lows: Doubles, highs: Doubles) -> Doubles:
        """The distribution functions that are uniform over each of these intervals."""
        offset, width = self.edges - lows[:, None], (highs - lows)[:, None]
        cdf = np.divide(offset.clip(0, width), width, out=1.0 * (offset > 0), where=width > 0)
        cdf[:, 0], cdf[:, -1] = 0, 1
        return cdf

    def locate(self, values: Doubles, right: bool) -> tuple[Longs, Doubles]:
        """Each value's cell and its place within it, just to the `right` of any tie or left."""
        cell = self.edges[1:-1].searchsorted(values, "right" if right else "left")
        offset, width = values - self.edges[cell], self.edges[cell + 1] - self.edges[cell]
        passed = (offset >= 0 if right else offset > 0).astype(np.float64)
        return cell, np.divide(offset.clip(0, width), width, out=passed, where=width > 0)

    def check(self) -> None:
        require(self.edges.ndim == 1 and self.scores.shape == self.edges.shape, "target grid")
        require(len(self.edges) > 2 and within(self.edges, -1e300, 1e300), "target grid")
        require(within(np.diff(self.edges), 0, np.inf), "target grid")
        require(within(np.diff(self.scores), 0, 100), "target grid")


def _levels(scores: Doubles) -> Doubles:
    return np.concatenate([[0.0], scipy.special.ndtr(scores[1:-1]), [1.0]])


def normal_scores(y: Doubles, rng: np.random.Generator) -> Doubles:
    """Ranks on the standard normal scale. Ties are broken at random, so no variance is zero."""
    scores = np.empty(len(y))
    scores[np.lexsort((rng.random(len(y)), y))] = scipy.special.ndtri(
        (np.arange(len(y)) + 0.5) / len(y)
    )
    return scores


def smooth_counts(grid: Grid, counts: Doubles, total: int) -> Doubles:
    """A distribution function for each row of counts per cell, out of `total` rows in all.

    A raw histogram puts the best interval wherever rows happened to pile up. So several families
    are fitted, and averaged by their evidence: flat, beta and normal on the target's range, and
    polynomial tilts of its overall distribution, which follow any shape once rows allow.
    """
    rows = counts.sum(axis=1)
    extent = (grid.edges[-1] - grid.edges[0]) or 1.0
    widths = np.maximum(np.diff(grid.edges) / extent, 1e-12)
    place = ((widths.cumsum() - widths / 2) / widths.sum() * total + 1) / (total + 2)
    overall = np.diff(grid.marginal)
    rank = grid.marginal[1:] - overall / 2
    beta = np.log([place, 1 - place]).T
    # The overall distribution has already been fitted to these rows, a number for each cell.
    borrowed = rows / total * len(overall)
    families = [
        (widths, beta[:, :0], 0.0),
        (widths, beta, 0.0),
        (widths, legvander(2 * place - 1, 2)[:, 1:], 0.0),
        (overall, legvander(scipy.special.ndtri(rank) / 2, 2)[:, 1:], borrowed),
        (overall, legvander(2 * rank - 1, 5)[:, 1:], borrowed),
        (overall, legvander(2 * rank - 1, 10)[:, 1:], borrowed),
    ]
    masses, evidence = [], []
    for base, features, charge in families:
        mass, likelihood = _tilt(base, features, counts)
        masses.append(mass)
        evidence.append(likelihood - charge - features.shape[1] / 2 * np.log(rows + 1))
    weights = np.exp(evidence - np.max(evidence, axis=0))
    return accumulate(np.einsum("fr,frc->rc", weights, masses))


def accumulate(masses: Doubles) -> Doubles:
    """Rows of masses per cell as distribution functions. A row of zeros gives NaN."""
    cdf = np.zeros((len(masses), masses.shape[1] + 1))
    np.cumsum(masses, axis=1, out=cdf[:, 1:])
    return cdf / np.where(cdf[:, -1:] > 0, cdf[:, -1:], np.nan)


def _tilt(base: Doubles, features: Doubles, counts: Doubles) -> tuple[Doubles, Doubles]:
    """Fit masses ∝ base · exp(features · θ) to each row of counts: the masses and likelihoods."""
    size = features.shape[1]
    products = (features[:, :, None] * features[:, None, :]).reshape(len(base), -1)
    # One imagined row, spread like the base, keeps θ finite when all rows share a cell.
    padded = counts + base / base.sum() * 0.1
    rows, observed = padded.sum(axis=1, keepdims=True), padded @ features

    def evaluate(theta: Doubles) -> tuple[Doubles, Doubles]:
        logs = np.log(base) + theta @ features.T
        logs -= logs.max(axis=1, keepdims=True)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        return logs, (padded * logs).sum(axis=1)

    theta, stride = np.zeros((len(counts), size)), np.ones((len(counts), 1))
    logs, value = evaluate(theta)
    for _ in range(_NEWTON_STEPS if size else 0):
        mass = np.exp(logs)
        mean = mass @ features
        spread = (mass @ products).reshape(-1, size, size) - mean[:, :, None] * mean[:, None, :]
        curvature, slope = rows[:, :, None] * spread + _RIDGE * np.eye(size), observed - rows * mean
        step = np.linalg.solve(curvature, slope[:, :, None])[:, :, 0]
        if (step * slope).sum(axis=1).max() < 0.01:
            break
        new_logs, new_value = evaluate(theta + stride * step)
        better = new_value >= value
        theta[better] += (stride * step)[better]
        logs[better], value[better] = new_logs[better], new_value[better]
        stride = np.where(better[:, None], np.minimum(2 * stride, 1), stride / 4)
    return np.exp(logs), (counts * logs).sum(axis=1)
