"""The losses that boosted trees and linear models minimise."""

import numpy as np

from artgrove.kernels.arrays import Doubles

# A row's target is a number, or the place of its class. Only SOFTMAX has more than one output.
SQUARED, POISSON, LOGISTIC, SOFTMAX = range(4)
MARGINS = (-80, 80)  # the least and the greatest that are raised to a power of e


def inverse_link(loss: int, margins: Doubles) -> Doubles:
    """The expected target: for LOGISTIC, the probability of the second class."""
    if loss == SQUARED:
        return margins
    if loss == SOFTMAX:
        raised = np.exp(margins - margins.max(axis=1, keepdims=True))
        return raised / raised.sum(axis=1, keepdims=True)
    raised = np.exp(margins.clip(*MARGINS))
    return raised if loss == POISSON else raised / (1 + raised)


def best_constant(loss: int, targets: np.ndarray, weights: np.ndarray, outputs: int) -> Doubles:
    """The margin that is best for all rows alike. Half a row is added to each class."""
    if loss in (SQUARED, POISSON):
        mean = np.array([np.average(targets.astype(np.float64), weights=weights)])
        return mean if loss == SQUARED else np.log(mean + 1e-6)
    logs = np.log(np.bincount(targets.astype(np.int64), weights, max(outputs, 2)) + 0.5)
    return logs[1:] - logs[0] if loss == LOGISTIC else logs - logs.mean()
