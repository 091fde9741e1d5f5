"""Walking a hierarchy and reading its votes, one row and one box at a time."""

import numpy as np

from artgrove.trees.kernels import layout as at
from artgrove.trees.kernels import networks
from artgrove.trees.kernels import predictor as reading


def boxes_of(forest, node):
    boxes = [forest.nodes[node, at.BOX]]
    while forest.boxes[boxes[-1], at.NEXT] >= 0:
        boxes.append(forest.boxes[boxes[-1], at.NEXT])
    return np.array(boxes)


def costs(forest, node, row):
    low, high = forest.corners[boxes_of(forest, node)].astype(float).transpose(1, 0, 2)
    metric, x = forest.metrics[forest.nodes[node, at.TEST]], row[: low.shape[1]]
    size, grown = (high - low) @ metric, (np.maximum(high, x) - np.minimum(low, x)) @ metric
    return grown - size + networks.SIZE_COST * size


def path(forest, root, row):
    nodes = [root]
    while True:
        kind, test, level, child = forest.nodes[nodes[-1], :4]
        if kind == at.LEAF:
            return nodes
        if kind == at.ROUTER:
            nodes.append(child + costs(forest, nodes[-1], row).argmin())
        elif kind == at.CUT:
            nodes.append(child + (row[test] > level))
        else:
            features, coefficients = forest.terms[test]
            nodes.append(child + (row[features].astype(int) @ coefficients > level))


def readings(forest, root, row, classes):
    nodes = path(forest, root, row)
    boxes = boxes_of(forest, nodes[-1])
    cost = costs(forest, nodes[-1], row) + reading.NEAR * forest.nodes[nodes[-1], at.LEVEL]
    votes = [
        np.bincount(forest.boxes[boxes, at.LABEL], weights, classes)
        for weights in (np.sqrt(forest.mass[boxes]) / cost**12, forest.mass[boxes] / cost**2)
    ]
    for least in (reading.NARROW_ROWS, reading.BROAD_ROWS):
        node = [root, *(node for node in nodes if forest.nodes[node, at.SEEN] >= least)][-1]
        votes.append(np.bincount(forest.tally_labels[node], forest.tallies[node], classes))
    return np.array([vote / vote.sum() for vote in votes])
