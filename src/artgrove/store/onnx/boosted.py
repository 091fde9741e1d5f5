"""Boosted trees. An oblique cut becomes a straight one, on a column that holds its sum."""

import numpy as np

from artgrove.boosting.folds import MARGIN_STEPS, MOST_STEPS
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.store.onnx.arrays import by_blocks, concatenate, sums_at
from artgrove.store.onnx.graph import Tensor
from artgrove.store.onnx.trees import EXACT, Named, ensemble_leaves
from artgrove.trees.boosted import BoostedTrees
from artgrove.trees.forest import CUT, LEAF, OBLIQUE
from artgrove.trees.quantizer import TAIL, UNIT

_COLUMNS = 1024  # sums and leaf values for each row, at most about, in one group of trees


def in_steps(margins: Tensor) -> Tensor:
    """Margins as features."""
    steps = (margins * MARGIN_STEPS).clip(-MOST_STEPS, MOST_STEPS)
    return steps.astype(np.int64).astype(np.float32)


def tree_margins(trees: BoostedTrees, rows: Tensor, extra: Tensor | None) -> Tensor | Doubles:
    """`folds.tree_margins`. `extra` may be None if no tree tests it."""
    named = trees.to_named()
    starts, outputs = named["starts"], named["values"].shape[1]
    if len(starts) == 1:
        return np.zeros(outputs)
    if (TAIL + UNIT // 2) * abs(named["terms"][:, 1]).sum(axis=1).max(initial=0) > EXACT:
        raise ValueError("The model's boosted cuts have coefficients that are too large for ONNX.")
    own = trees.features >= 0  # these come first
    parts = [rows.columns(trees.features[own])]
    if not own.all():
        assert extra is not None
        parts.append(extra.columns(~trees.features[~own]))
    tested = concatenate([*parts, rows.columns([0])])  # one more, as no tree may have a cut
    obliques = np.add.reduceat(named["node_kind"] == OBLIQUE, starts[:-1], dtype=np.int64)
    group = (obliques + outputs).cumsum() // _COLUMNS
    nodes = list(map(np.arange, starts[:-1], starts[1:]))

    def block(rows: Tensor) -> Tensor:
        total: list[Tensor] = []
        for one in np.unique(group):
            values = _leaf_values(named, [nodes[at] for at in np.flatnonzero(group == one)], rows)
            # One tree after another, to round as `predict` does: later trees may cut on the sum.
            total = [concatenate([*total, values], 0).op("CumSum", 0)[-1:]]
        return total[0].reshape(-1, outputs)

    return by_blocks(block, tested, _COLUMNS).astype(np.float64)


def _leaf_values(named: Named, trees: list[Longs], rows: Tensor) -> Tensor:
    """(trees, rows, outputs)"""
    nodes = np.concatenate(trees)
    kind, test = named["node_kind"][nodes], named["node_test"][nodes]
    terms = np.zeros((len(nodes), 2, 2), np.int64)
    terms[kind == OBLIQUE] = named["terms"][test[kind == OBLIQUE], :, :2]
    terms[kind == CUT, 0, 0], terms[kind == CUT, 1, 0] = test[kind == CUT], 1
    terms, places = np.unique(terms, axis=0, return_inverse=True)
    features, at = np.unique(terms[:, 0].ravel(), return_inverse=True)
    # The matrix of coefficients is mostly zeros, so the file has only the others.
    graph, cells = rows.graph, at * len(terms) + np.arange(len(terms)).repeat(2)
    coefficients = sums_at(
        graph.constant(cells),
        rows.like(terms[:, 1].ravel()),
        graph.constant([len(features) * len(terms)]),
    )
    sums = rows.columns(features) @ coefficients.reshape(len(features), -1)
    columns, numbers = np.zeros((2, len(named["node_kind"])), np.int64)
    leaves = nodes[kind == LEAF]
    columns[nodes], numbers[leaves] = places.ravel(), np.arange(len(leaves))
    found = ensemble_leaves(named, trees, columns, numbers, sums).op("Transpose")
    return graph.constant(named["values"][leaves]).take(found)
