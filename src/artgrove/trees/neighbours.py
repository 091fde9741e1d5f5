"""A vote among all other rows, which stands in for a leaf's network when features are weighed."""

import numpy as np

from artgrove.kernels import simd
from artgrove.kernels.arrays import Doubles, Floats, Longs
from artgrove.kernels.boxes import padded
from artgrove.kernels.jit import inline, kernel

_LANES = 32
_NEAR = 0.1  # added to every distance, as a share of the extent
_FLOOR = 0.05  # added to the vote for a row's label, so that wrong labels do not steer
_POWER = 12  # of the distance, as a leaf's boxes vote
_RATE, BATCH = 0.6, 128  # of a step: its size, and the rows that it tests


class Neighbours:
    """Rows on [0, 1]. Each is tested by the vote of the others."""

    def __init__(self, rows: Floats, labels: np.ndarray) -> None:
        self._by_feature = np.zeros((rows.shape[1], padded(len(rows), _LANES)), np.float32)
        self._by_feature[:, : len(rows)], self._labels = rows.T, labels.astype(np.int64)

    def test(self, tested: Longs, weights: Doubles) -> tuple[Doubles, Doubles]:
        """Each row's share of right votes, and how its logarithm rises with each weight's."""
        shares = weights / weights.sum()
        return _test(self._by_feature, self._labels, tested, shares, _NEAR, _FLOOR)

    def best_weights(
        self, start: Doubles, steps: int, pull: float, generator: np.random.Generator
    ) -> Doubles:
        """Neighbourhood components on a diagonal, by AdaGrad on the logarithms of the weights.

        The start counts for `pull` rows of evidence.
        """
        count, (shift, energy) = len(self._labels), np.zeros((2, len(start)))
        for tested in np.resize(generator.permutation(count), (steps, min(count, BATCH))):
            slopes = self.test(tested, start * np.exp(shift))[1]
            slope = slopes.mean(axis=0) - pull / count * shift
            energy += slope**2
            shift += _RATE * slope / np.sqrt(energy + 1e-12)
        return start * np.exp(shift)


@inline
def _apart(by_feature: Floats, feature: int, row: int, at: int) -> simd.Vector:
    others = simd.load(by_feature, feature * by_feature.shape[1] + at, _LANES)
    values = simd.splat(by_feature[feature, row], np.float32, _LANES)
    return simd.maximum(simd.subtract(others, values), simd.subtract(values, others))


@inline
def _sum(values: Floats) -> float:
    sums = simd.splat(0, np.float32, _LANES)
    for at in range(0, len(values), _LANES):
        sums = simd.add(sums, simd.load(values, at, _LANES))
    return simd.total(sums)


@kernel
def _test(
    by_feature: Floats, labels: Longs, tested: Longs, weights: Doubles, near: float, floor: float
) -> tuple[Doubles, Doubles]:
    features, width = by_feature.shape
    right, slopes = np.empty(len(tested)), np.zeros((len(tested), features))
    costs, votes = np.zeros(width, np.float32), np.zeros(width, np.float32)
    alike = np.zeros(width, np.float32)
    for out in range(len(tested)):
        row = tested[out]
        for at in range(0, width, _LANES):
            sums = simd.splat(near, np.float32, _LANES)
            for feature in range(features):
                if weights[feature]:
                    weight = simd.splat(weights[feature], np.float32, _LANES)
                    sums = simd.add(
                        sums, simd.multiply(_apart(by_feature, feature, row, at), weight)
                    )
            simd.store(costs, at, sums)
        label = labels[row]
        for other in range(len(labels)):
            square = (np.float32(1) / costs[other]) ** 2
            fourth = square * square
            votes[other] = fourth * fourth * fourth
            alike[other] = votes[other] * np.float32(labels[other] == label)
        votes[row] = alike[row] = 0
        whole = _sum(votes)
        right[out] = _sum(alike) / whole
        share, scale = np.float32(right[out]), np.float32(_POWER / (right[out] + floor) / whole)
        for other in range(width):  # how the logarithm rises with each cost
            votes[other] = (share * votes[other] - alike[other]) * scale / costs[other]
        shared = near * _sum(votes)
        for feature in range(features):
            sums = simd.splat(0, np.float32, _LANES)
            for at in range(0, width * (weights[feature] > 0), _LANES):
                apart = _apart(by_feature, feature, row, at)
                sums = simd.add(sums, simd.multiply(apart, simd.load(votes, at, _LANES)))
            slopes[out, feature] = (simd.total(sums) + shared) * weights[feature]
    return right, slopes
