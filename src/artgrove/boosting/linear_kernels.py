"""A ridge-penalised linear model on dense and sparse features, by dual coordinate ascent.

Sixteen models learn side by side, one in each lane of a vector: four folds at four penalties.
"""

from typing import NamedTuple

import numpy as np

from artgrove.boosting.levels import level_key
from artgrove.encoding.words import WORD_HASHES
from artgrove.kernels import simd
from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs
from artgrove.kernels.index import find
from artgrove.kernels.jit import inline, kernel
from artgrove.kernels.losses import LOGISTIC, SOFTMAX

MODELS = 16
WORD_KEYS = 1 << 62  # is set in the key of a word or a pair of words, above its column's number
_COLUMN_AT = 48
TEXT_NORM = 3.0  # of one column's tf-idf. Words need a lighter penalty than levels


class Design(NamedTuple):
    """Sparse features are numbered after the dense ones, and lie in compressed rows."""

    dense: Floats  # (rows, features)
    starts: Longs
    features: Ints
    values: Floats


def key_sources(keys: Longs, terms: int) -> Longs:
    """The place of each key's term, or of its text after all the terms."""
    return ((keys & ~WORD_KEYS) >> _COLUMN_AT) + terms * (keys >= WORD_KEYS)


@kernel
def row_keys(matrix: Doubles, terms: Longs, slots: Longs) -> tuple[Longs, Longs]:
    """Where each row's keys start, and the keys: of its levels, its words and its word pairs.

    `slots` has the first and the stop of each text's word slots.
    """
    starts = np.zeros(len(matrix) + 1, np.int64)
    for row in range(len(matrix)):
        starts[row + 1] = starts[row] + len(terms)
        for text in range(len(slots)):
            for slot in range(slots[text, 0], slots[text, 1]):
                starts[row + 1] += 4 * (matrix[row, slot] > 0)
    keys, count = np.empty(starts[-1], np.int64), 0
    for row in range(len(matrix)):
        for term in range(len(terms)):
            keys[count], count = level_key(matrix, row, terms, term), count + 1
        for text in range(len(slots)):
            prefix, before = WORD_KEYS | text << _COLUMN_AT, 0
            for slot in range(slots[text, 0], slots[text, 1]):
                if not matrix[row, slot] > 0:
                    break
                both = int(matrix[row, slot])
                for word in (both % WORD_HASHES, both // WORD_HASHES % WORD_HASHES):
                    if word:
                        keys[count], count = prefix | word, count + 1
                    if word and before:
                        keys[count], count = prefix | before * WORD_HASHES | word, count + 1
                    before = word
        starts[row + 1] = count
    return starts, keys[:count]


@kernel
def sparse_rows(
    starts: Longs, found: Longs, table: Ints, keys: Longs, scales: Floats
) -> tuple[Longs, Ints, Floats]:
    """The known keys of each row, once each, with their scales. Every text gets one norm."""
    kept, count = np.zeros(len(starts), np.int64), 0
    features, values = np.empty(len(found), np.int32), np.empty(len(found), np.float32)
    for row in range(len(starts) - 1):
        at = starts[row]
        while at < starts[row + 1]:
            text, first, squares = found[at] >> _COLUMN_AT, count, 0.0
            while at < starts[row + 1] and found[at] >> _COLUMN_AT == text:
                feature, at, repeated = find(table, keys, found[at]), at + 1, False
                for earlier in range(np.uint64(first), np.uint64(count)):
                    repeated |= features[earlier] == feature
                if feature >= 0 and not repeated:
                    features[count], values[count] = feature, scales[feature]
                    squares, count = squares + scales[feature] ** 2, count + 1
            for place in range(first, count if found[at - 1] & WORD_KEYS else 0):
                values[place] *= TEXT_NORM / np.sqrt(squares + 1e-9)
        kept[row + 1] = count
    return kept, features[:count], values[:count]


@kernel
def decision(design: Design, coefficients: Floats, models: Longs) -> Doubles:
    """Each row's margins under its own model, of (models, outputs, features)."""
    dense = design.dense.shape[1]
    margins = np.empty((len(design.dense), coefficients.shape[1]))
    for row in range(len(margins)):
        for output in range(margins.shape[1]):
            own, total = coefficients[models[row], output], 0.0
            for feature in range(dense):
                total += own[feature] * design.dense[row, feature]
            for at in range(np.uint64(design.starts[row]), np.uint64(design.starts[row + 1])):
                total += own[np.uint64(dense + design.features[at])] * design.values[at]
            margins[row, output] = total
    return margins


@inline
def _splat(value: float) -> simd.Vector:
    return simd.splat(value, np.float32, MODELS)


@inline
def _exp(x: simd.Vector) -> simd.Vector:
    """(1 + x / 1024)¹⁰²⁴, which is close enough to learn by."""
    clipped = simd.minimum(simd.maximum(x, _splat(-30)), _splat(30))
    power = simd.add(_splat(1), simd.multiply(clipped, _splat(1 / 1024)))
    for _ in range(10):
        power = simd.multiply(power, power)
    return power


@inline
def _times(weights: Floats, at: int, value: float) -> simd.Vector:
    return simd.multiply(simd.load(weights, at * MODELS, MODELS), _splat(value))


@inline
def _margin(design: Design, row: int, weights: Floats, base: int) -> simd.Vector:
    dense, even, odd = design.dense, _splat(0), _splat(0)  # two sums do not wait for each other
    for feature in range(np.uint64(dense.shape[1])):
        even, odd = (
            odd,
            simd.add(even, _times(weights, base + np.int64(feature), dense[row, feature])),
        )
    for at in range(np.uint64(design.starts[row]), np.uint64(design.starts[row + np.uint64(1)])):
        place = base + dense.shape[1] + design.features[at]
        even, odd = odd, simd.add(even, _times(weights, place, design.values[at]))
    return simd.add(even, odd)


@inline
def _move(weights: Floats, at: int, step: simd.Vector, value: float) -> None:
    moved = simd.add(simd.load(weights, at * MODELS, MODELS), simd.multiply(step, _splat(value)))
    simd.store(weights, at * MODELS, moved)


@kernel
def ascend(
    design: Design,
    order: Longs,
    loss: int,
    targets: Doubles,
    offset: Doubles,
    costs: Floats,
    steps: Floats,
    duals: Floats,
    weights: Floats,
) -> None:
    """One pass over the rows in this order.

    `costs` (rows, MODELS) is a row's weight over the penalty, or 0 where it is held out, and
    `steps` how far its duals (rows, outputs, MODELS) may move. `weights` has the shape
    (outputs, features, MODELS).
    """
    outputs, features = weights.shape[:2]
    means, dense = np.empty((outputs, MODELS), np.float32), design.dense.shape[1]
    for place in order:
        row, total = np.uint64(place), _splat(loss == LOGISTIC)
        for output in range(outputs):
            margin = simd.add(
                _margin(design, row, weights, output * features), _splat(offset[output])
            )
            mean = _exp(margin) if loss >= LOGISTIC else margin
            simd.store(means, output * MODELS, mean)
            total = simd.add(total, mean)
        for output in range(outputs):
            mean, at = (
                simd.load(means, output * MODELS, MODELS),
                (place * outputs + output) * MODELS,
            )
            mean = simd.divide(mean, total) if loss >= LOGISTIC else mean
            target = 1.0 * (targets[row] == output) if loss == SOFTMAX else targets[row]
            dual = simd.load(duals, at, MODELS)
            change = simd.subtract(simd.subtract(_splat(target), mean), dual)
            change = simd.multiply(change, simd.load(steps, place * MODELS, MODELS))
            simd.store(duals, at, simd.add(dual, change))
            step, base = (
                simd.multiply(change, simd.load(costs, place * MODELS, MODELS)),
                output * features,
            )
            for feature in range(np.uint64(dense)):
                _move(weights, base + np.int64(feature), step, design.dense[row, feature])
            for entry in range(np.uint64(design.starts[row]), np.uint64(design.starts[place + 1])):
                _move(weights, base + dense + design.features[entry], step, design.values[entry])
