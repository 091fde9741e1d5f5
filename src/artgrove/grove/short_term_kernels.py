"""The kernels of the short-term memory. A number is one output, and a class one of several."""

from typing import Any, NamedTuple

import numpy as np

from artgrove.kernels import simd
from artgrove.kernels.arrays import Doubles, Shorts
from artgrove.kernels.jit import inline, kernel, routine
from artgrove.trees.quantizer import FEATURE_STEP

WINDOWS = (6, 48, 384)  # the latest rows, among which neighbours vote
NEAR = 1e4  # added to the distance to a neighbour
FADES = (0.5, 0.95)  # of a row's weight in a mean, with each later row
FADED_ROWS = 48  # older rows are left out of those means
# The members: the grove, the linear model, then one for each window and each fading mean.
GROVE, LINEAR, NEIGHBOURS = range(3)
MEANS = NEIGHBOURS + len(WINDOWS)
MEMBERS = MEANS + len(FADES)
ANSWER = MEMBERS  # where it follows the members' terms, in what was found for a row
GROVE_FLOOR, FLOOR = 0.001, 0.02  # added to probabilities before their logarithm
RATE, RATE_FOR_NUMBERS = 0.3, 0.1  # of the linear model
CENTRE_RATE = 0.02  # of the running means
VARIANCE, RENEWAL = 0.1, 0.001  # of a stacking weight at first, and the share that a row restores
LARGEST = 10.0  # difference between numbers, in mean errors
WEIGHTS = (1e-6, 10.0)  # least and greatest, in usual rows
# Places in `running`.
SEEN, SQUARES, ERROR = range(3)


class Arrays(NamedTuple):
    """Row n of the stream is at n modulo the length of `rows`."""

    rows: Shorts
    targets: Doubles  # numbers, or places of classes
    weights: Doubles
    metric: Shorts
    coefficients: Doubles  # (outputs, width + 1)
    centre: Doubles  # the running mean of the rows
    running: Doubles  # rows seen; the mean square of a centred feature; a number's mean error
    stacking: Doubles  # of each member
    numeric: bool


@inline
def _distance(memory: Arrays, slot: int, rows: Shorts, row: int) -> int:
    width, sums = len(memory.metric), simd.splat(0, np.int32, 8)
    for at in range(0, width, FEATURE_STEP):
        one = simd.load(rows, row * rows.shape[1] + at, FEATURE_STEP)
        other = simd.load(memory.rows, slot * width + at, FEATURE_STEP)
        apart = simd.subtract(simd.maximum(one, other), simd.minimum(one, other))
        sums = simd.add(
            sums, simd.multiply_pairs(apart, simd.load(memory.metric, at, FEATURE_STEP))
        )
    return simd.total(sums)


@routine
def _softmax(values: Doubles) -> None:
    top, total = -np.inf, 0.0
    for value in values:
        top = max(top, value)
    for at in range(len(values)):
        values[at] = np.exp(values[at] - top)
        total += values[at]
    for at in range(len(values)):
        values[at] /= total


@routine
def _linear(memory: Arrays, rows: Shorts, row: int, inputs: Doubles, out: Doubles) -> None:
    """Write the row's standardised features and a 1, and the linear model's answer."""
    width, scale = len(memory.centre), 1 / np.sqrt(memory.running[SQUARES] + 1)
    for at in range(width):
        inputs[at] = (rows[row, at] - memory.centre[at]) * scale
    inputs[width] = 1
    for output in range(len(out)):
        total = 0.0
        for at in range(width + 1):
            total += memory.coefficients[output, at] * inputs[at]
        out[output] = total
    if not memory.numeric:
        _softmax(out)


@inline
def _vote(memory: Arrays, slot: int, weight: float, votes: Doubles, member: int) -> float:
    at = np.uint64(slot)
    weight *= memory.weights[at]
    if memory.numeric:
        votes[member, 0] += weight * memory.targets[at]
    else:
        votes[np.uint64(member), np.uint64(np.int64(memory.targets[at]))] += weight
    return weight


@routine
def _recall(memory: Arrays, rows: Shorts, row: int, votes: Doubles) -> None:
    """Add the means of recent targets: by distance⁻⁶ in each window, and by age."""
    seen, size, outputs = int(memory.running[SEEN]), len(memory.rows), votes.shape[1]
    held, slot, age, total = min(seen, size), seen % size, 0, 0.0
    for member in range(NEIGHBOURS, MEANS):
        earlier = total
        while age < min(WINDOWS[member - NEIGHBOURS], held):
            slot, age = (slot if slot else size) - 1, age + 1
            near = NEAR / (_distance(memory, slot, rows, row) + NEAR)
            total += _vote(memory, slot, (near * near * near) ** 2, votes, member)
        for output in range(outputs):
            votes[member, output] += earlier * votes[member - 1, output]
            votes[member, output] /= total
    for member in range(MEANS, MEMBERS):
        slot, weight, total = seen % size, 1.0, 0.0
        for _ in range(min(FADED_ROWS, held)):
            slot = (slot if slot else size) - 1
            total += _vote(memory, slot, weight, votes, member)
            weight *= FADES[member - MEANS]
        for output in range(outputs):
            votes[member, output] /= total


@kernel
def combine(memory: Arrays, rows: Shorts, answers: Doubles, found: Doubles) -> None:
    """Find the terms that stacking weighs, and the grove's `answers` as the memory corrects them.

    `found` is zeros of the shape (rows, ANSWER + 1 or more, outputs). For classes the terms are log
    probabilities. For a number they are differences from the grove's, in mean errors.
    """
    count, outputs = answers.shape
    inputs, error = np.empty(len(memory.centre) + 1), memory.running[ERROR]
    for row in range(count):
        own = found[row]
        _linear(memory, rows, row, inputs, own[LINEAR])
        _recall(memory, rows, row, own)
        for output in range(outputs):
            answer, total = answers[row, output], 0.0
            for member in range(MEMBERS):
                value = answer if member == GROVE else own[member, output]
                if memory.numeric:
                    value = min(max((value - answer) / (error + 1e-300), -LARGEST), LARGEST)
                else:
                    value = np.log(value + (GROVE_FLOOR if member == GROVE else FLOOR))
                own[member, output] = value
                total += memory.stacking[member] * value
            own[ANSWER, output] = answer + error * total if memory.numeric else total
        if not memory.numeric:
            _softmax(own[ANSWER])


@kernel
def _restack(
    memory: Arrays, covariance: Doubles, found: Doubles, targets: Doubles, weights: Doubles
) -> None:
    """An online Newton step for each row, from what `combine` gave before any of them."""
    stacking, before, unit = memory.stacking, memory.stacking.copy(), memory.running[ERROR] + 1e-300
    slope, step, errors = np.empty(MEMBERS), np.empty(MEMBERS), np.empty(found.shape[2])
    for row in range(len(targets)):
        for output in range(len(errors)):
            errors[output] = 0
            for member in range(MEMBERS):
                weight = stacking[member] - before[member] * memory.numeric
                errors[output] += weight * found[row, member, output]
        if memory.numeric:
            missed = found[row, ANSWER, 0] - targets[row]
            errors[0] = min(max(errors[0] + missed / unit, -LARGEST), LARGEST) / 2
            rate = max(CENTRE_RATE, 1 / (memory.running[SEEN] + row))
            memory.running[ERROR] += rate * (abs(missed) - memory.running[ERROR])
        else:
            _softmax(errors)
            errors[int(targets[row])] -= 1
        for member in range(MEMBERS):
            slope[member] = 0
            for output in range(len(errors)):
                slope[member] += weights[row] * errors[output] * found[row, member, output]
        scale = 1.0
        for member in range(MEMBERS):
            step[member] = 0
            for other in range(MEMBERS):
                step[member] += covariance[member, other] * slope[other]
            scale += step[member] * slope[member]
        for member in range(MEMBERS):
            stacking[member] -= step[member] / scale
            for other in range(MEMBERS):
                shrunk = covariance[member, other] - step[member] * step[other] / scale
                covariance[member, other] = shrunk + RENEWAL * (
                    VARIANCE * (member == other) - shrunk
                )


@kernel
def remember(memory: Arrays, rows: Shorts, targets: Doubles, weights: Doubles) -> None:
    """Each row takes the place of the oldest, and moves the linear model by a normalised step."""
    width, running = len(memory.centre), memory.running
    inputs, errors = np.empty(width + 1), np.empty(len(memory.coefficients))
    for row in range(len(rows)):
        slot, rate = (
            int(running[SEEN]) % len(memory.rows),
            max(CENTRE_RATE, 1 / (running[SEEN] + 1)),
        )
        memory.targets[slot], memory.weights[slot] = targets[row], weights[row]
        if memory.numeric and running[SEEN] == 0:
            memory.coefficients[0, width] = targets[row]
        _linear(memory, rows, row, inputs, errors)
        if memory.numeric:
            errors[0] -= targets[row]
        else:
            errors[int(targets[row])] -= 1
        length = squares = features = 0.0
        for at in range(width):
            memory.rows[slot, at] = rows[row, at]
            apart = rows[row, at] - memory.centre[at]
            memory.centre[at] += rate * apart
            length, squares = length + inputs[at] ** 2, squares + apart**2
            features += memory.metric[at] > 0
        running[SQUARES] += rate * (squares / features * (running[SEEN] > 0) - running[SQUARES])
        running[SEEN] += 1
        size = RATE_FOR_NUMBERS / (length + 1) if memory.numeric else RATE / np.sqrt(length + 1)
        for output in range(len(errors)):
            change = size * min(weights[row], 1.0) * errors[output]
            for at in range(width + 1):
                memory.coefficients[output, at] -= change * inputs[at]


@kernel
def learn(
    memory: Arrays,
    covariance: Doubles,
    rows: Shorts,
    found: Doubles,
    targets: Doubles,
    weights: Doubles,
    unit: float,
) -> None:
    """Restack on what `combine` found for the rows, then remember them."""
    relative = np.empty(len(rows))
    for row in range(len(rows)):
        relative[row] = min(max(weights[row] / unit, WEIGHTS[0]), WEIGHTS[1])
    if memory.running[SEEN]:
        _restack(memory, covariance, found, targets, relative)
    remember(memory, rows, targets, relative)


@inline
def _copy(array: np.ndarray, first: Any, count: Any, saved: Doubles, at: Any, saves: bool) -> Any:
    for step in range(count):
        if saves:
            saved[np.uint64(at + step)] = array.flat[first + step]
        else:
            array.flat[first + step] = saved[at + step]
    return at + count


@kernel
def exchange(memory: Arrays, covariance: Doubles, count: int, saved: Doubles, saves: bool) -> None:
    """Copy what learning so many rows overwrites to `saved`, or else back from it."""
    width, at = len(memory.centre), np.int64(0)
    for vector in (memory.running, memory.stacking, memory.centre):
        at = _copy(vector, np.int64(0), vector.size, saved, at, saves)
    for matrix in (memory.coefficients, covariance):
        at = _copy(matrix, np.int64(0), matrix.size, saved, at, saves)
    for row in range(min(count, len(memory.rows))):
        slot = (int(memory.running[SEEN]) + row) % len(memory.rows)
        at = _copy(memory.rows, slot * width, width, saved, at, saves)
        for vector in (memory.targets, memory.weights):
            at = _copy(vector, slot, np.int64(1), saved, at, saves)
