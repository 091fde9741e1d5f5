"""Rounds of gradient boosting. One tree serves all outputs, and is cut to suit one of them.

Unless the loss is squared, a row's `score` is the exponential of its margin. A tree then multiplies
it by a factor of its leaf, so no exponential is taken for each row.
"""

from typing import NamedTuple

import numpy as np

from artgrove.kernels.arrays import Doubles, Floats, Ints, Longs, Shorts
from artgrove.kernels.jit import inline, kernel, routine
from artgrove.kernels.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED
from artgrove.kernels.random import below, uniform
from artgrove.trees.kernels import gradient_cuts as cut
from artgrove.trees.kernels import layout
from artgrove.trees.kernels.boosted_predictor import find_leaves
from artgrove.trees.kernels.gradient_cuts import CutSearch, find_cut

_CHUNK = 2048  # rows whose leaves are found at once
_RIDGE, _RIDGE_ROWS = 1.0, 2.0  # added to a leaf's hessian: so much, and that of so many rows
_SIGNIFICANT = 32.0  # the χ² from which a cut's gain counts in full toward importance
_LARGEST_STEP = 1.0  # of a margin, unless the loss is squared


class Rounds(NamedTuple):
    """The rows are those to train on, then those that decide when to stop."""

    loss: int
    rate: float
    leaves: int
    trained: int  # rows
    window: int  # consecutive rows that one tree learns from
    targets: Floats
    weights: Floats
    scores: Floats  # (rows, outputs)
    output_hessians: Doubles  # as of the last tree


class NewTrees(NamedTuple):
    nodes: Ints
    terms: Ints
    values: Floats  # (nodes, outputs): what a leaf adds to the margin
    gains: Floats  # of each node's cut, less where it could be noise
    starts: Longs  # (trees + 1,)


@routine
def _gradients(rounds: Rounds, search: CutSearch, output: int, start: int, stop: int) -> None:
    scores, targets, weights = rounds.scores, rounds.targets, rounds.weights
    first, second, one = search.gradients[0], search.gradients[1], np.float32(1)
    flat, rows = scores.flat, range(np.uint64(start), np.uint64(stop))
    if rounds.loss == SQUARED or rounds.loss == POISSON:
        for row in rows:
            first[row] = (targets[row] - flat[row]) * weights[row]
            second[row] = weights[row] * (one if rounds.loss == SQUARED else flat[row])
    elif rounds.loss == LOGISTIC:
        for row in rows:
            other = one / (one + flat[row])
            first[row] = (targets[row] - flat[row] * other) * weights[row]
            second[row] = flat[row] * other * other * weights[row]
    else:
        for row in rows:
            _normalise(scores, row)
            share = scores[row, np.uint64(output)]
            first[row] = (np.float32(targets[row] == output) - share) * weights[row]
            second[row] = share * (one - share) * weights[row]


@inline
def _normalise(scores: Floats, row: int) -> None:
    total = np.float32(0)
    for output in range(np.uint64(scores.shape[1])):
        total += scores[row, output]
    for output in range(np.uint64(scores.shape[1])):
        scores[row, output] = max(scores[row, output] * (np.float32(1) / total), np.float32(1e-12))


@routine
def _sum(values: Floats, start: int, stop: int) -> float:
    a = b = c = d = 0.0  # four sums do not wait for each other
    for at in range(np.uint64(start), np.uint64(stop - (stop - start) % 4), np.uint64(4)):
        a, b = a + values[at], b + values[at + np.uint64(1)]
        c, d = c + values[at + np.uint64(2)], d + values[at + np.uint64(3)]
    for place in range(stop - (stop - start) % 4, stop):
        a += values[place]
    return a + b + c + d


@inline
def _variance(values: Floats, start: int, stop: int) -> float:
    """About zero, from the first few of them."""
    total, stop = 0.0, min(stop, start + 512)
    for at in range(np.uint64(start), np.uint64(stop)):
        total += values[at] * values[at]
    return total / (stop - start)


@routine
def _partition(search: CutSearch, node: int, start: int, stop: int, spare: Ints) -> int:
    """Move the rows that go left to the front, and return where they end."""
    cuts, order, left, right = search.cuts, search.order, np.uint64(start), np.uint64(0)
    own, other = (
        search.columns[int(cuts[node, cut.FEATURE])],
        search.columns[int(cuts[node, cut.SECOND])],
    )
    mix, level = (
        int(cuts[node, cut.MIX] * cut.MIX_UNIT),
        int(np.floor(cuts[node, cut.THRESHOLD])) * cut.MIX_UNIT,
    )
    for place in range(np.uint64(start), np.uint64(stop)):
        row = order[place]
        at = np.uint64(np.uint32(row))
        goes = np.uint64(own[at] * cut.MIX_UNIT + mix * other[at] <= level)
        order[left] = spare[right] = row
        left, right = left + goes, right + np.uint64(1) - goes
    for place in range(right):
        order[left + place] = spare[place]
    return np.int64(left)


@routine
def _grow(
    search: CutSearch,
    trees: NewTrees,
    root: int,
    leaves: int,
    spans: Ints,
    spare: Ints,
    ridge: float,
    least: float,
) -> int:
    """Split the leaf with the best cut until there are so many. Returns the count of nodes."""
    cuts, nodes, used, searched = search.cuts, trees.nodes, 1, 0
    while used < 2 * leaves - 1:
        for node in range(searched, used):
            cuts[node, cut.GAIN] = 0
            if spans[node, 1] - spans[node, 0] > 3:
                find_cut(
                    search, node, np.int64(spans[node, 0]), np.int64(spans[node, 1]), ridge, least
                )
        searched, best = used, 0
        for node in range(used):
            best = node if cuts[node, cut.GAIN] > cuts[best, cut.GAIN] else best
        if not cuts[best, cut.GAIN] > 0:
            break
        at, feature, level = (
            root + best,
            int(cuts[best, cut.FEATURE]),
            int(np.floor(cuts[best, cut.THRESHOLD])),
        )
        nodes[at, layout.KIND], nodes[at, layout.CHILD] = layout.CUT, root + used
        nodes[at, layout.TEST], nodes[at, layout.LEVEL] = feature, level
        if cuts[best, cut.MIX]:  # its terms have the node's own number, until the trees are packed
            nodes[at, layout.KIND], nodes[at, layout.TEST] = layout.OBLIQUE, at
            nodes[at, layout.LEVEL] = level * cut.MIX_UNIT
            trees.terms[at, 0, 0], trees.terms[at, 1, 0] = feature, cut.MIX_UNIT
            trees.terms[at, 0, 1] = cuts[best, cut.SECOND]
            trees.terms[at, 1, 1] = cuts[best, cut.MIX] * cut.MIX_UNIT
        search.block_gains[feature // layout.LANES] += cuts[best, cut.GAIN]
        trees.gains[at], cuts[best, cut.GAIN] = cuts[best, cut.GAIN], 0
        if used + 2 < 2 * leaves - 1:
            middle = _partition(
                search, best, np.int64(spans[best, 0]), np.int64(spans[best, 1]), spare
            )
            spans[used, 0], spans[used, 1] = spans[best, 0], middle
            spans[used + 1, 0], spans[used + 1, 1] = middle, spans[best, 1]
        for own, left in ((cut.GRADIENT, cut.LEFT_GRADIENT), (cut.HESSIAN, cut.LEFT_HESSIAN)):
            cuts[used, own], cuts[used + 1, own] = (
                cuts[best, left],
                cuts[best, own] - cuts[best, left],
            )
        used += 2
    return used


@routine
def _class_sums(rounds: Rounds, leaves: Shorts, first: int, count: int, sums: Floats) -> None:
    """Add each row's gradient and hessian for every class to those of its leaf."""
    for place in range(np.uint64(count)):
        row, leaf = np.uint64(first) + place, np.uint16(leaves[place])
        weight = rounds.weights[row]
        sums[leaf, 0, np.uint64(rounds.targets[row])] += weight
        for output in range(np.uint64(sums.shape[2])):
            share = rounds.scores[row, output]
            sums[leaf, 0, output] -= weight * share
            sums[leaf, 1, output] += weight * share * (np.float32(1) - share)


@routine
def _step(rounds: Rounds, leaves: Shorts, first: int, count: int, steps: Floats) -> None:
    scores, own, offset = rounds.scores.flat, steps.flat, np.uint64(first)
    if rounds.loss == SQUARED:
        for place in range(np.uint64(count)):
            scores[offset + place] += own[np.uint16(leaves[place])]
    elif rounds.loss != SOFTMAX:
        for place in range(np.uint64(count)):
            scores[offset + place] *= own[np.uint16(leaves[place])]
    else:
        for place in range(np.uint64(count)):
            for output in range(np.uint64(steps.shape[1])):
                rounds.scores[offset + place, output] *= steps[np.uint16(leaves[place]), output]


@inline
def _draw_output(hessians: Doubles, random: Longs) -> int:
    """Classes that are still in doubt are drawn more often."""
    total, drawn = 0.0, 0
    for output in range(len(hessians)):
        total += np.sqrt(hessians[output])
        drawn = output if uniform(random) * total <= np.sqrt(hessians[output]) else drawn
        hessians[output] = 1e-9
    return drawn


@kernel
def boost(rounds: Rounds, search: CutSearch, trees: NewTrees, done: int, count: int) -> float:
    """Add `count` trees to the `done`, and return the loss on the rows that are not trained on."""
    rows, outputs = rounds.scores.shape
    spans, spare = np.empty((2 * rounds.leaves, 2), np.int32), np.empty(rounds.window + 1, np.int32)
    sums, steps = (
        np.empty((len(spans), 2, outputs), np.float32),
        np.empty((len(spans), outputs), np.float32),
    )
    leaves, cuts = np.empty(_CHUNK, np.int16), search.cuts
    for tree in range(done, done + count):
        start = below(search.random, rounds.trained - rounds.window + 1)
        stop, root = start + rounds.window, trees.starts[tree]
        _gradients(rounds, search, _draw_output(rounds.output_hessians, search.random), start, stop)
        for place in range(rounds.window):
            search.order[place] = start + place
        spans[0, 0], spans[0, 1] = 0, rounds.window
        cuts[0, cut.GRADIENT] = _sum(search.gradients[0], start, stop)
        cuts[0, cut.HESSIAN] = _sum(search.gradients[1], start, stop)
        usual = float(cuts[0, cut.HESSIAN]) / rounds.window
        ridge = _RIDGE + _RIDGE_ROWS * usual
        used = _grow(search, trees, root, rounds.leaves, spans, spare, ridge, usual)
        end = trees.starts[tree + 1] = root + used
        # Without any signal, a cut's gain is about the variance of the gradients, times a χ².
        noise = _SIGNIFICANT * _variance(search.gradients[0], start, stop) / usual
        for node in range(root, end):
            trees.gains[node] *= rounds.rate * min(trees.gains[node] / (noise + 1e-30), 1) ** 4
        for node in range(used):
            for output in range(outputs):
                sums[node, 0, output] = cuts[node, cut.GRADIENT] * (outputs == 1)
                sums[node, 1, output] = cuts[node, cut.HESSIAN] * (outputs == 1)
        for first in range(start, stop if outputs > 1 else 0, _CHUNK):
            size = min(_CHUNK, stop - first)
            find_leaves(trees.nodes, trees.terms, root, end, search.columns, first, size, leaves)
            _class_sums(rounds, leaves, first, size, sums)
        for node in range(used):
            for output in range(outputs * (trees.nodes[root + node, layout.KIND] == layout.LEAF)):
                value = rounds.rate * sums[node, 0, output] / (sums[node, 1, output] + ridge)
                if rounds.loss != SQUARED:
                    value = min(max(value, -_LARGEST_STEP), _LARGEST_STEP)
                trees.values[root + node, output] = value
                steps[node, output] = value if rounds.loss == SQUARED else np.exp(value)
                rounds.output_hessians[output] += max(sums[node, 1, output], 0)
        for first in range(0, rows, _CHUNK):
            size = min(_CHUNK, rows - first)
            find_leaves(trees.nodes, trees.terms, root, end, search.columns, first, size, leaves)
            _step(rounds, leaves, first, size, steps)
    return _held_out_loss(rounds)


@routine
def _held_out_loss(rounds: Rounds) -> float:
    total = 0.0
    for row in range(np.uint64(rounds.trained), np.uint64(len(rounds.scores))):
        target, score = rounds.targets[row], rounds.scores[row, 0]
        if rounds.loss == SOFTMAX:
            _normalise(rounds.scores, row)
            loss = -np.log(rounds.scores[row, np.uint64(target)])
        elif rounds.loss == LOGISTIC:
            loss = np.log(np.float32(1) + (np.float32(1) / score if target else score))
        elif rounds.loss == POISSON:
            loss = score - target + target * np.log(max(target, 1e-30) / max(score, 1e-30))
        else:
            loss = (target - score) ** 2
        total += rounds.weights[row] * loss
    return total
