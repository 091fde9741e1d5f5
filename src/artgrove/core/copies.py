"""Tell copies of a row from rows that merely coincide."""

import numpy as np

from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.index import factorize
from artgrove.kernels.jit import inline, kernel

_FEW = 0.005  # of the rows. So few repeats are taken for copies, which can do no harm
_COINCIDENCE = 0.1  # rows that would be expected to equal a row by chance
_COLUMNS = 64  # in which neighbours are looked for, at most
FIRST_FACTOR, SECOND_FACTOR = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9  # of a cell's hash


@inline
def _cell_hash(bits: int, column: int) -> int:
    mixed = (np.uint64(bits) ^ np.uint64(bits) >> np.uint64(32)) * np.uint64(FIRST_FACTOR)
    mixed = (mixed ^ mixed >> np.uint64(29)) + np.uint64(column + 1)
    return int(np.int64(mixed * np.uint64(SECOND_FACTOR) >> np.uint64(2) ^ mixed >> np.uint64(33)))


@kernel
def _hashes(bits: Longs, first: int) -> Longs:
    """A row's hash combines those of its cells, so that one of them can be taken out again."""
    hashes = np.zeros(len(bits), np.int64)
    for row in range(len(bits)):
        for column in range(bits.shape[1]):
            hashes[row] += _cell_hash(bits[row, column], first + column) * (
                2 * (first + column) + 3
            )
    return hashes


def cell_hashes(cells: Doubles, first: int = 0) -> Longs:
    return _hashes(np.require(cells, np.float64, ["C", "W"]).view(np.int64), first)


def row_hashes(matrix: Doubles, targets: np.ndarray) -> Longs:
    return cell_hashes(matrix, 0) + cell_hashes(targets[:, None], -1)


def copies(matrix: Doubles, targets: np.ndarray) -> Longs | None:
    """A number for each row, which its copies share. None if no row has a copy.

    Where equal rows coincide, other rows differ from them in one cell only, and new rows will
    equal them too. A copy has no such neighbours.
    """
    hashes, codes = factorize(row_hashes(matrix, targets))
    count, width = len(hashes), matrix.shape[1]
    if count == len(codes) or width < 2:
        return None
    if count > (1 - _FEW) * len(codes):
        return codes.astype(np.int64)
    one, expected = np.empty(count, np.int64), np.zeros(count)
    one[codes] = np.arange(len(codes))
    if _fill_their_grid(matrix, one):
        return None
    for column in range(-1, width, width // _COLUMNS + 1):
        cells = cell_hashes((targets if column < 0 else matrix[:, column])[one, None], column)
        expected += _others(hashes - cells) * _others(cells) / count
    copied = (expected < _COINCIDENCE) & (np.bincount(codes) > 1)
    if not copied.any() or count < 16:
        return None
    return factorize(np.where(copied[codes], codes, count + np.arange(len(codes))))[1].astype(
        np.int64
    )


def joined(groups: Longs | None, others: Longs | None) -> Longs | None:
    """Groups in which rows are together if they are in either kind of group."""
    if groups is None or others is None:
        return others if groups is None else groups
    from scipy.sparse import coo_array, csgraph

    count = int(groups.max() + others.max() + 2)
    links = coo_array((np.ones(len(groups)), (groups, count - 1 - others)), (count, count))
    return factorize(
        csgraph.connected_components(links, directed=False)[1][groups].astype(np.int64)
    )[1].astype(np.int64)


def _fill_their_grid(matrix: Doubles, distinct: Longs) -> bool:
    """Whether these rows are half of all that their columns' values allow, so new ones recur."""
    room = 1
    for column in range(matrix.shape[1]):
        if (room := room * len(np.unique(matrix[distinct, column]))) > 2 * len(distinct):
            return False
    return True


def _others(values: Longs) -> Longs:
    """How many others have each one's value."""
    codes = factorize(values)[1]
    return np.bincount(codes)[codes] - 1
