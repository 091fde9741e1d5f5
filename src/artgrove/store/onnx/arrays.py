"""NumPy's functions for tensors, and the loops that keep their memory bounded."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from artgrove.store.onnx.graph import ML, Tensor

_BLOCK_CELLS = 2**17  # of a block's largest tensor, which then stays in the processor's cache
_LOOP_INPUTS: list[Any] = [(np.int64, []), (bool, [])]  # the turn, and whether to go on
_LABEL_TYPES = {"O": "strings", "i": "int64s"}


def where(condition: Tensor, chosen: Any, other: Any) -> Tensor:
    """One of the two is a tensor."""
    typed = chosen if isinstance(chosen, Tensor) else other
    return condition.op("Where", typed.like(chosen), typed.like(other), dtype=typed.dtype)


def concatenate(parts: Sequence[Tensor], axis: int = 1) -> Tensor:
    return parts[0].op("Concat", *parts[1:], axis=axis) if len(parts) > 1 else parts[0]


def stack(vectors: Sequence[Tensor]) -> Tensor:
    """As the columns of a matrix."""
    return concatenate([vector.reshape(-1, 1) for vector in vectors])


def full(length: Tensor, value: Any) -> Tensor:
    """`value`, which is a number or a row, so many times."""
    value, graph = np.asarray(value), length.graph
    shape = concatenate([length, length.like(value.shape)], 0) if value.ndim else length
    return graph.constant(value).op("Expand", shape)


def arange(length: Tensor) -> Tensor:
    return length.like(0).op("Range", length.op("Squeeze"), 1)


def look_up(table: np.ndarray, places: Tensor) -> Tensor:
    """`table[places]`, for a vector of places."""
    known = places.graph.constant(table)
    return known.take_along(places) if table.ndim == 1 else known.take(places)


def places_of(keys: np.ndarray, values: Tensor) -> Tensor:
    """The place of each value among strings or integers, or `len(keys)` if it is none of them."""
    listed: Any = {f"keys_{_LABEL_TYPES[values.dtype.kind]}": keys.tolist()}
    places = {"values_int64s": range(len(keys)), "default_int64": len(keys)}
    return values.op("LabelEncoder", dtype=np.int64, domain=ML, **listed, **places)


def search_sorted(borders: np.ndarray, values: Tensor, side: str = "left") -> Tensor:
    """By bisection. A matrix of borders has a row for each column of the values."""
    rows = np.atleast_2d(borders)
    size = 1 << max(rows.shape[1].bit_length(), 1)
    table = np.full((len(rows), size), np.inf)
    table[:, 1 : 1 + rows.shape[1]] = rows
    starts = np.arange(len(rows)) * size
    shape = values.op("Shape", dtype=np.int64)
    places = shape.like(starts).op("Expand", shape).reshape(-1)
    flat = values.reshape(-1)
    while size := size // 2:
        border = look_up(table.ravel(), places + size)
        places += (flat > border if side == "left" else flat >= border).astype(np.int64) * size
    return places.op("Reshape", shape) - starts


def ranges(starts: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """The ranges that have these starts and counts, end to end, and the range of each element."""
    ends = counts.op("CumSum", 0)
    total = ends[-1:]
    owners = sums_at(ends, full(ends.length(), 1), total + 1).op("CumSum", 0)[:total]
    return arange(total) + (starts + counts - ends).take_along(owners), owners


def sums_at(places: Tensor, values: Tensor, length: Tensor) -> Tensor:
    """`np.bincount` with weights."""
    zeros = full(length, np.zeros((), values.dtype))
    return zeros.op("ScatterElements", places, values, reduction="add")


def by_blocks(answer: Callable[[Tensor], Tensor], matrix: Tensor, cells: float) -> Tensor:
    """`answer` gives a row for each row of a matrix, and takes about so many cells for each.

    Blocks must be of one length, so rows of zeros are added. `answer` never gets an empty block.
    """
    graph, count, most = matrix.graph, matrix.length(), max(int(_BLOCK_CELLS / cells), 1)
    blocks = ((count + (most - 1)) / most).maximum(1)
    size = ((count + blocks - 1) / blocks).maximum(1)
    pads = concatenate([count.like([0, 0]), blocks * size - count, count.like([0])], 0)
    padded = matrix.op("Pad", pads)

    def body(block: Tensor, going: Tensor) -> list[Tensor]:
        start = block * size
        return [going, answer(padded[start : start + size])]

    loop, dtype = graph.subgraph(body, *_LOOP_INPUTS)
    answers = blocks.op("Squeeze").op("Loop", True, dtype=dtype, body=loop)
    return answers.op("Flatten", axis=2)[:count]


def until_unchanged(step: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
    """Repeat a step on a vector of integers that only ever rise."""

    def body(_: Tensor, __: Tensor, before: Tensor) -> list[Tensor]:
        after = step(before)
        return [(after - before).sum(0, keepdims=False) > 0, after]

    graph, end = start.graph, start.graph.tensor(start.dtype)
    loop, _ = graph.subgraph(body, *_LOOP_INPUTS, (start.dtype, [None]))
    graph.node("Loop", [None, True, start], [end], body=loop)
    return end


def either(condition: Tensor, chosen: Callable[[], Tensor], other: Tensor) -> Tensor:
    """`chosen` runs only if the condition, a single boolean, holds."""
    first, _ = other.graph.subgraph(lambda: [chosen()])
    second, _ = other.graph.subgraph(lambda: [other])
    return condition.op("If", dtype=other.dtype, then_branch=first, else_branch=second)
