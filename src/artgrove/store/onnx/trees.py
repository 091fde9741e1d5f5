"""Find each row's leaves: with a TreeEnsemble operator where that is exact, else by a loop."""

from typing import Any

import numpy as np

from artgrove.kernels.arrays import Longs
from artgrove.store.onnx.arrays import full, look_up, until_unchanged
from artgrove.store.onnx.graph import ML, Tensor
from artgrove.store.onnx.networks import Networks
from artgrove.trees.forest import CUT, LEAF, OBLIQUE, ROUTER

EXACT = 2**24  # single precision holds every integer up to this
Named = dict[str, Any]  # from `to_named`


def ensemble_leaves(
    named: Named, trees: list[Longs], columns: Longs, numbers: Longs, rows: Tensor
) -> Tensor:
    """(rows, trees): the number of the leaf that each row reaches.

    A tree is a list of nodes, with its root first. Node n tests column `columns[n]` of the rows,
    and as a leaf has the number `numbers[n]`.
    """
    nodes, sizes = np.concatenate(trees), list(map(len, trees))
    tree = np.repeat(np.arange(len(trees)), sizes)
    ids = np.zeros(len(named["node_kind"]), np.int64)
    ids[nodes] = np.concatenate(list(map(np.arange, sizes)))
    leaf, child = named["node_kind"][nodes] == LEAF, named["first_child"][nodes]
    attributes: Any = {
        "nodes_treeids": tree,
        "nodes_nodeids": ids[nodes],
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_GT"),
        "nodes_featureids": columns[nodes] * ~leaf,
        "nodes_values": (named["node_level"][nodes] * ~leaf).astype(np.float32),
        "nodes_falsenodeids": ids[child * ~leaf] * ~leaf,
        "nodes_truenodeids": ids[(child + 1) * ~leaf] * ~leaf,
        "target_treeids": tree[leaf],
        "target_nodeids": ids[nodes[leaf]],
        "target_ids": tree[leaf],
        "target_weights": numbers[nodes[leaf]].astype(np.float32),
    }
    listed = {name: array.tolist() for name, array in attributes.items()}
    found = rows.op("TreeEnsembleRegressor", domain=ML, n_targets=len(trees), **listed)
    return found.astype(np.int64)


def walked_leaves(named: Named, trees: list[Longs], numbers: Longs, rows: Tensor) -> Tensor:
    """The same for trees with any kind of node. All rows go down all trees, a level at a time."""
    nodes = np.concatenate(trees)
    kind, test = named["node_kind"][nodes], named["node_test"][nodes]
    ids = np.zeros(len(named["node_kind"]), np.int64)
    ids[nodes] = np.arange(len(nodes))
    children = ids[np.where(kind == LEAF, nodes, named["first_child"][nodes])]
    # A straight cut is a sum of one term, and any other node one of none, which is never above 0.
    terms = np.zeros((len(nodes), *named["terms"].shape[1:]), np.int64)
    terms[kind == OBLIQUE] = named["terms"][test[kind == OBLIQUE]]
    terms[kind == CUT, 0, 0], terms[kind == CUT, 1, 0] = test[kind == CUT], 1
    terms = terms[:, :, : 1 + np.flatnonzero(terms[:, 1].any(axis=0)).max(initial=0)]
    levels = (named["node_level"][nodes] * np.isin(kind, (CUT, OBLIQUE))).astype(np.float64)
    routers, count = Networks(named, nodes, kind == ROUTER), terms.shape[2]

    def step(at: Tensor) -> Tensor:
        features = look_up(terms[:, 0], at).reshape(-1, len(trees) * count)
        products = rows.take_along(features, 1).astype(np.float64).reshape(-1, count)
        products *= look_up(terms[:, 1].astype(np.float64), at)
        branch = (products.sum(keepdims=False) > look_up(levels, at)).astype(np.int64)
        if routers:
            branch += routers.winners(at, rows, len(trees))
        return look_up(children, at) + branch

    roots = full(rows.length(), ids[[tree[0] for tree in trees]])
    leaves = until_unchanged(step, roots.reshape(-1))
    return look_up(numbers[nodes], leaves).reshape(-1, len(trees))
