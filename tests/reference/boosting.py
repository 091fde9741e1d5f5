"""Gradient boosting and target statistics, a row and a node at a time."""

import numpy as np
from scipy.special import expit, softmax

from artgrove.kernels.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED
from artgrove.trees.kernels import layout as at


def members(nodes, terms, root, rows):
    """For each node under the root, which rows reach it."""
    reached, waiting, rows = {root: np.ones(len(rows), bool)}, [root], rows.astype(np.int64)
    while waiting:
        kind, test, level, child = nodes[node := waiting.pop()]
        if kind != at.LEAF:
            values = rows[:, test] if kind == at.CUT else rows[:, terms[test, 0]] @ terms[test, 1]
            reached[child] = reached[node] & (values <= level)
            reached[child + 1] = reached[node] & (values > level)
            waiting += [child, child + 1]
    return reached


def margins(nodes, terms, values, roots, rows):
    total = np.zeros((len(rows), values.shape[1]))
    for root in roots:
        for node, inside in members(nodes, terms, root, rows).items():
            total[inside] += values[node] * (nodes[node, at.KIND] == at.LEAF)
    return total


def derivatives(loss, margins, targets):
    """The negative gradient of each row's loss, and the diagonal of its Hessian."""
    targets = targets[:, None]
    if loss == SQUARED:
        return targets - margins, np.ones_like(margins)
    if loss == POISSON:
        return targets - np.exp(margins), np.exp(margins)
    means = expit(margins) if loss == LOGISTIC else softmax(margins, axis=1)
    wanted = targets == np.arange(margins.shape[1]) if loss == SOFTMAX else targets
    return wanted - means, means * (1 - means)


def target_mean(targets, weights, among, prior_rows):
    """Of standardised targets, drawn toward 0."""
    return weights[among] @ targets[among] / (weights[among].sum() + prior_rows)
