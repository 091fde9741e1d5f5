"""How far the boxes of different classes overlap."""

from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.jit import inline, kernel


@inline
def _covered(corners: Doubles, box: int, other: int) -> float:
    """The share of a box's sides that lies within another's. A point is inside it or not."""
    size = shared = 0.0
    apart = False
    for feature in range(corners.shape[2]):
        low, high = corners[box, 0, feature], corners[box, 1, feature]
        common = min(high, corners[other, 1, feature]) - max(low, corners[other, 0, feature])
        size += high - low
        shared += max(common, 0.0)
        apart |= common < 0
    return shared / size if size > 0 else 1.0 - apart


@kernel
def class_overlap(corners: Doubles, label: Longs, counts: Doubles) -> float:
    """The mean over all rows of how far another class covers the row's box, within [0, 1].

    The row that founded a box counts as wholly covered. Otherwise a network could escape all
    overlap by giving each row a box of its own.
    """
    overlapped = total = 0.0
    for box in range(len(corners)):
        rows = worst = 0.0
        for count in counts[box]:
            rows += count
        for other in range(len(corners) if rows > 1 else 0):
            if label[other] != label[box]:
                worst = max(worst, _covered(corners, box, other))
        overlapped += 1 + (rows - 1) * worst
        total += rows
    return overlapped / total
