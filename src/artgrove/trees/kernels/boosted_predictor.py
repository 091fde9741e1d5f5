"""Sum many small trees. Rows go down a tree side by side, a node at a time, with no branch."""

import numpy as np

from artgrove.kernels import simd
from artgrove.kernels.arrays import Floats, Ints, Longs, Shorts
from artgrove.kernels.jit import inline, kernel, routine
from artgrove.trees.kernels.layout import CHILD, CUT, KIND, LEAF, LEVEL, TEST, project

ROW_LANES = 64  # transposed rows are padded to a multiple of this
_BLOCK = 4 * ROW_LANES
_FEW_ROWS = 6  # are quicker walked one by one


@inline
def _short(value: int) -> simd.Vector:
    return simd.splat(value, np.int16, ROW_LANES)


@inline
def _term(columns: Shorts, terms: Ints, test: int, term: int, row: int) -> simd.Vector:
    values = simd.load(columns, terms[test, 0, term] * columns.shape[1] + row, ROW_LANES)
    factor = simd.splat(terms[test, 1, term], np.int32, ROW_LANES)
    return simd.multiply(simd.convert(values, np.int32), factor)


@routine
def find_leaves(
    nodes: Ints,
    terms: Ints,
    root: int,
    stop: int,
    columns: Shorts,
    first: int,
    count: int,
    leaves: Shorts,
) -> None:
    """The leaves of `count` rows from `first` on, from the root. Oblique cuts have 2 terms."""
    for out in range(0, count, ROW_LANES):
        simd.store(leaves, out, _short(0))
    for node in range(np.uint64(root), np.uint64(stop)):
        kind, test, level = nodes[node, KIND], np.uint64(nodes[node, TEST]), nodes[node, LEVEL]
        if kind == LEAF:
            continue
        here, left = _short(np.int64(node) - root), _short(nodes[node, CHILD] - root)
        right, line = simd.add(left, _short(1)), np.int64(test) * columns.shape[1] + first
        for out in range(0, count, ROW_LANES):
            if kind == CUT:
                values = simd.load(columns, line + out, ROW_LANES)
                child = simd.where_at_most(values, _short(level), left, right)
            else:
                row = first + out
                sums = simd.add(
                    _term(columns, terms, test, 0, row), _term(columns, terms, test, 1, row)
                )
                child = simd.where_at_most(
                    sums, simd.splat(level, np.int32, ROW_LANES), left, right
                )
            before = simd.load(leaves, out, ROW_LANES)
            simd.store(leaves, out, simd.where_equal(before, here, child, before))


@inline
def _walk(nodes: Ints, terms: Ints, node: int, rows: Shorts, row: int) -> int:
    while nodes[node, KIND] != LEAF:
        test = nodes[node, TEST]
        value = rows[row, test] if nodes[node, KIND] == CUT else project(terms, test, rows, row)
        node = nodes[node, CHILD] + (value > nodes[node, LEVEL])
    return node


@routine
def _add_leaves(
    values: Floats, root: int, leaves: Shorts, count: int, sums: Floats, offset: int
) -> None:
    """For one output. LLVM unrolls this loop only while it stands alone."""
    flat, own = values.flat, sums.flat
    for place in range(np.uint64(count)):
        own[offset + place] += flat[root + np.uint16(leaves[place])]


@kernel
def add_values(
    nodes: Ints, terms: Ints, values: Floats, starts: Longs, rows: Shorts, sums: Floats
) -> None:
    """Add to `sums` the values of each row's leaves. A tree runs from one start to the next."""
    outputs, flat, own = np.uint64(sums.shape[1]), values.flat, sums.flat
    if len(rows) <= _FEW_ROWS:
        for row in range(len(rows)):
            for root in starts[:-1]:
                leaf = _walk(nodes, terms, root, rows, row)
                for output in range(outputs):
                    sums[row, output] += values[leaf, output]
        return
    columns, leaves = np.zeros((rows.shape[1], _BLOCK), np.int16), np.empty(_BLOCK, np.int16)
    for first in range(0, len(rows), _BLOCK):
        count, offset = min(_BLOCK, len(rows) - first), np.uint64(first)
        for row in range(count):
            for feature in range(rows.shape[1]):
                columns[feature, row] = rows[first + row, feature]
        for tree in range(len(starts) - 1):
            root = np.uint64(starts[tree])
            find_leaves(
                nodes, terms, starts[tree], starts[tree + 1], columns, np.int64(0), count, leaves
            )
            if outputs == 1:
                _add_leaves(values, root, leaves, count, sums, offset)
                continue
            for place in range(np.uint64(count)):
                at = (root + np.uint16(leaves[place])) * outputs
                for output in range(outputs):
                    own[(offset + place) * outputs + output] += flat[at + output]
