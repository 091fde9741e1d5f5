"""The short-term memory of a drifting stream, as it stands."""

import numpy as np

from artgrove.grove import short_term_kernels as kernels
from artgrove.grove.short_term import ShortTermMemory
from artgrove.store.onnx.distances import city_block
from artgrove.store.onnx.graph import Tensor


def corrected(memory: ShortTermMemory, rows: Tensor, answers: Tensor) -> Tensor:
    """`ShortTermMemory.correct`"""
    rows, size = rows.columns(np.arange(len(memory.metric))), len(memory.rows)
    ages = np.arange(min(memory.seen, size))
    slots = (memory.seen - 1 - ages) % size
    weights, targets = memory.weights[slots], memory.targets[slots, None]
    if not memory.numeric:
        targets = targets == np.arange(len(memory.coefficients))

    scale = 1 / np.sqrt(memory.running[kernels.SQUARES] + 1)
    inputs = (rows.astype(np.float64) - memory.centre) * scale
    linear = inputs @ memory.coefficients[:, :-1].T + memory.coefficients[:, -1]
    members = [linear if memory.numeric else linear.op("Softmax")]
    distances = city_block(rows, memory.rows[slots], memory.metric)
    near = (kernels.NEAR / (distances.astype(np.float64) + kernels.NEAR)) ** 6
    for window in kernels.WINDOWS:
        own = (weights * (ages < window))[:, None]
        members.append(near @ (own * targets) / (near @ own))
    for fade in kernels.FADES:
        own = weights * fade**ages * (ages < kernels.FADED_ROWS)
        members.append(answers.like(own @ targets / own.sum()))

    stacked = zip(memory.stacking[kernels.LINEAR :], members, strict=True)
    if memory.numeric:
        most = kernels.LARGEST * memory.running[kernels.ERROR]
        return sum((weight * (own - answers).clip(-most, most) for weight, own in stacked), answers)
    grove = memory.stacking[kernels.GROVE] * (answers + kernels.GROVE_FLOOR).op("Log")
    total = sum((weight * (own + kernels.FLOOR).op("Log") for weight, own in stacked), grove)
    return total.op("Softmax")
