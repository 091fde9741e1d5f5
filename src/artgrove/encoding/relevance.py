"""Feature weights learned from labelled rows."""

import numpy as np
import scipy

from artgrove.encoding.coding import scaled, spread_sample
from artgrove.encoding.features import Coding
from artgrove.kernels import simd
from artgrove.kernels.arrays import Doubles, Floats, Longs
from artgrove.kernels.jit import inline, kernel
from artgrove.kernels.random import below

_FLOOR = 0.01  # no weight is zero, so that boxes can always be mapped back to the user's units
_PULL = 2  # how many rows of evidence the starting weights count for
BINS = 8
_LANES = 32
_REFERENCES = 256
_ANCHORS = 32


def with_relevance(coding: Coding, matrix: Doubles, labels: Longs, steps: int = 40) -> Coding:
    """An unweighted coding, with the weights that these rows give its features."""
    picked = spread_sample(len(matrix))
    weight = learn_weights(scaled(coding, matrix[picked]), labels[picked], steps)
    return coding._replace(weight=weight)


def learn_weights(rows: Doubles, labels: Longs, steps: int = 40) -> Doubles:
    """A weight in (0, 1] for each feature of rows that are scaled onto [0, 1].

    The start is the square root of mutual information with the label. That is blind to features
    that count only together, so a neighbourhood-component search refines it.
    """
    picked = spread_sample(len(rows))
    rows, labels = rows[picked], labels[picked]
    sample = np.array(rows, np.float32, order="C")
    classes, labels = np.unique(labels, return_inverse=True)
    start = np.sqrt(_information(label_histograms(sample, labels, len(classes))) + 1 / len(rows))
    state = np.zeros(1, np.int64)
    weights = refine_weights(sample, labels, start, state, steps, _PULL / len(rows))
    return np.maximum(weights / weights.max(), _FLOOR)


def _information(counts: Doubles) -> Doubles:
    """Mutual information between bin and class, less half of what unrelated labels would give."""
    bins, classes = counts.sum(axis=2), counts[0].sum(axis=0)
    total = classes.sum()
    joint = scipy.special.xlogy(counts, counts).sum(axis=(1, 2))
    information = (
        joint
        - scipy.special.xlogy(bins, bins).sum(axis=1)
        - scipy.special.xlogy(classes, classes / total).sum()
    )
    bias = ((bins > 0).sum(axis=1) - 1) * (len(classes) - 1) / 2
    return np.maximum(information - bias / 2, 0) / total


@kernel
def label_histograms(rows: Floats, labels: Longs, classes: int) -> Doubles:
    """Counts by feature, bin of [0, 1] and class."""
    counts = np.zeros((rows.shape[1], BINS, classes))
    for row in range(len(rows)):
        for feature in range(rows.shape[1]):
            counts[feature, min(int(rows[row, feature] * BINS), BINS - 1), labels[row]] += 1
    return counts


@inline
def _apart(references: Floats, feature: int, place: int, value: float) -> simd.Vector:
    others = simd.load(references, feature * _REFERENCES + place, _LANES)
    values = simd.splat(value, np.float32, _LANES)
    return simd.maximum(simd.subtract(others, values), simd.subtract(values, others))


@kernel
def refine_weights(
    rows: Floats, labels: Longs, start: Doubles, state: Longs, steps: int, pull: float
) -> Doubles:
    """Neighbourhood components on a diagonal: reweigh so that near rows share their label.

    A neighbour counts as distance⁻⁸, which needs no length scale. Logarithms of the weights follow
    the gradient of the leave-one-out log likelihood, and `pull` holds them near `start`.
    """
    count, features = rows.shape
    weights, shift = np.empty(features), np.zeros(features)
    single = np.empty(features, np.float32)
    gradient, energy = np.zeros(features), np.zeros(features)
    references = np.empty((features, _REFERENCES), np.float32)
    picked, kinds = np.empty(_REFERENCES, np.int64), np.empty(_REFERENCES, np.int64)
    nearness, force = np.empty(_REFERENCES, np.float32), np.empty(_REFERENCES, np.float32)
    votes = np.empty((2, _REFERENCES))  # of all references, and of those with the anchor's label
    for step in range(steps + 1):
        extent = 0.0
        for feature in range(features):
            weights[feature] = start[feature] * np.exp(shift[feature])
            single[feature], extent = weights[feature], extent + weights[feature]
            gradient[feature] = 0
        if step == steps:
            break
        for place in range(_REFERENCES):
            picked[place] = below(state, count)
            kinds[place] = labels[picked[place]]
            for feature in range(features):
                references[feature, place] = rows[picked[place], feature]
        for _ in range(_ANCHORS):
            anchor = below(state, count)
            for place in range(0, _REFERENCES, _LANES):
                sums = simd.splat(0.01 * extent, np.float32, _LANES)
                for feature in range(features):
                    apart = _apart(references, feature, place, rows[anchor, feature])
                    weight = simd.splat(single[feature], np.float32, _LANES)
                    sums = simd.add(sums, simd.multiply(apart, weight))
                whole = simd.splat(extent, np.float32, _LANES)
                simd.store(nearness, place, simd.divide(whole, sums))
            for place in range(_REFERENCES):
                force[place] = nearness[place] ** 8 * (picked[place] != anchor)
                votes[0, place] = force[place]
                votes[1, place] = force[place] * (kinds[place] == labels[anchor])
            everyone = simd.total(simd.load(votes, 0, _REFERENCES))
            alike = simd.total(simd.load(votes, _REFERENCES, _REFERENCES))
            if alike == 0:
                continue
            # The floor on the likelihood keeps wrong labels from steering.
            trust = alike / (alike + 0.05 * everyone)
            for place in range(_REFERENCES):
                share = 1 / everyone - (kinds[place] == labels[anchor]) * (1 / alike)
                force[place] *= trust * share * nearness[place]
            for feature in range(features):
                sums = simd.splat(0, np.float32, _LANES)
                for place in range(0, _REFERENCES, _LANES):
                    apart = _apart(references, feature, place, rows[anchor, feature])
                    sums = simd.add(sums, simd.multiply(apart, simd.load(force, place, _LANES)))
                gradient[feature] += simd.total(sums) * 8 * weights[feature] / extent / _ANCHORS
        for feature in range(features):
            slope = gradient[feature] - pull * shift[feature]
            energy[feature] += slope * slope
            shift[feature] += 0.4 * slope / np.sqrt(energy[feature] + 1e-12)
    return weights
