"""How many columns a matrix may have, and how large its values may be."""

from collections.abc import Sequence

from artgrove.encoding.cells import EXACT_INTEGERS, RowError, describe_extreme
from artgrove.encoding.features import first_beyond
from artgrove.kernels.arrays import Doubles, Longs

MAX_COLUMNS = 100_000
LARGEST = 1e300  # beyond this, differences overflow


def check_count(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"X has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def check_values(matrix: Doubles, names: Sequence[str], sources: Longs) -> Doubles:
    """`sources` has, for each column of the matrix, the place of its name."""
    if (place := first_beyond(matrix, LARGEST)) >= 0:
        row, column = divmod(place, matrix.shape[1])
        name, value = names[sources[column]], matrix[row, column]
        raise RowError(f"Column {name!r} has {describe_extreme(value)}", row, ".")
    return matrix


def is_small(matrix: Doubles) -> bool:
    """Whether no number is so large that its column needs a closer look."""
    return first_beyond(matrix, EXACT_INTEGERS) < 0
