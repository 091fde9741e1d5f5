"""Growing a tree, walking it and taking its votes, one row and one box at a time."""

import numpy as np

from artgrove.trees.kernels import layout as at
from artgrove.trees.storage import corners_of


def boxes_of(trees, node):
    boxes = [trees.nodes[node, at.BOX]]
    assert boxes[0] >= 0
    while trees.boxes[boxes[-1], at.NEXT] >= 0:
        boxes.append(trees.boxes[boxes[-1], at.NEXT])
    return np.array(boxes)


def costs(trees, node, row):
    low, high = corners_of(trees, boxes_of(trees, node)).astype(float).transpose(1, 0, 2)
    metric, x = trees.metrics[trees.nodes[node, at.TEST]], row[: low.shape[1]]
    size, grown = (high - low) @ metric, (np.maximum(high, x) - np.minimum(low, x)) @ metric
    return grown - size + 0.3 * size


def path(trees, root, row):
    nodes = [root]
    while True:
        kind, test, level, child = trees.nodes[nodes[-1], :4]
        if kind == at.LEAF:
            return nodes
        if kind == at.ROUTER:
            nodes.append(child + costs(trees, nodes[-1], row).argmin())
        elif kind == at.CUT:
            nodes.append(child + (row[test] > level))
        else:
            features, coefficients = trees.terms[test]
            nodes.append(child + (row[features].astype(int) @ coefficients > level))


def read_outs(trees, root, row, classes):
    nodes = path(trees, root, row)
    boxes = boxes_of(trees, nodes[-1])
    cost = costs(trees, nodes[-1], row) + trees.near * trees.nodes[nodes[-1], at.LEVEL]
    votes = [
        np.bincount(trees.boxes[boxes, at.LABEL], weights, classes)
        for weights in (np.sqrt(trees.mass[boxes]) / cost**12, trees.mass[boxes] / cost**2)
    ]
    for least in (trees.narrow_rows, trees.broad_rows):
        node = [root, *(node for node in nodes if trees.nodes[node, at.SEEN] >= least)][-1]
        votes.append(np.bincount(trees.tally_labels[node], trees.tallies[node], classes))
    return np.array([vote / vote.sum() for vote in votes])


def prune_and_grow(steps, labels, order, metric, extent, most, classic):
    """The groups into which one node sends its rows: none if it stays a leaf."""

    def cost_and_size(box, row):
        size = (box["high"] - box["low"]) @ metric
        grown = (np.maximum(box["high"], steps[row]) - np.minimum(box["low"], steps[row])) @ metric
        if classic:
            return (1e-4 * extent + grown - size) / (1e-4 * extent + max(extent - size, 0)), grown
        return grown - size + 0.3 * size, grown

    boxes = []
    for row in order:
        limit = np.inf
        for box in sorted(boxes, key=lambda box: cost_and_size(box, row)[0]):
            grown = cost_and_size(box, row)[1]
            if grown <= limit and box["label"] == labels[row]:
                box["low"] = np.minimum(box["low"], steps[row])
                box["high"] = np.maximum(box["high"], steps[row])
                box["rows"] += 1
                break
            if grown <= limit:
                limit = grown - 0.5 if classic and grown else grown  # MT+ or MT−
        else:
            boxes.append({"low": steps[row], "high": steps[row], "label": labels[row], "rows": 1})
    trained, kept = len(boxes), []
    while len(kept) < min(most, trained):
        best = max(range(len(boxes)), key=lambda place: boxes[place]["rows"])
        if boxes[best]["rows"] == 1 and (classic or len(kept) > 1):
            break
        boxes[0], boxes[best] = boxes[best], boxes[0]
        kept.append(boxes.pop(0))
    if len(kept) < 2 or (classic and len(kept) == trained):
        return []
    winners = np.array([np.argmin([cost_and_size(box, row)[0] for box in kept]) for row in order])
    groups = [set(order[winners == winner]) for winner in np.unique(winners)]
    return groups if len(groups) > 1 else []
