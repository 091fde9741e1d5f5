"""Lay an array out so that deflate compresses it well, and get it back bit for bit.

Each step gives plain data that names its kind, and `unpacked` undoes one step.
"""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from artgrove.kernels.checks import require

_FEWEST_CELLS = 1024  # below which more members in the zip would cost more than they save
_TRIED_CELLS = 2**14  # on which the layouts are compared


def arrays_in(data: Any) -> list[np.ndarray]:
    found: list[np.ndarray] = []
    with_arrays_as(found.append, data)
    return found


def with_arrays_as(change: Callable[[np.ndarray], Any], data: Any) -> Any:
    """Plain data, with each array changed."""
    if isinstance(data, dict):
        return {name: with_arrays_as(change, part) for name, part in data.items()}
    if isinstance(data, list):
        return [with_arrays_as(change, part) for part in data]
    return change(data) if isinstance(data, np.ndarray) else data


def packed(array: np.ndarray) -> Any:
    """Column by column, as it is or as codes of its distinct values, and perhaps as differences."""
    if array.size < _FEWEST_CELLS or array.itemsize == 1:
        return array
    bits = array.view(f"u{array.itemsize}").reshape(len(array), -1).T
    whole = {"kind": "columns", "dtype": array.dtype.name, "shape": list(array.shape)}
    # Columns that are short, or that hold the same few values, are better taken as one.
    columns = np.ascontiguousarray(bits).reshape(1 if len(array) < 256 else len(bits), -1)
    return whole | {"cells": _coded(columns) or _differenced(columns)}


def _coded(columns: np.ndarray) -> dict[str, Any] | None:
    values = [np.unique(column) for column in columns]
    counts = np.array(list(map(len, values)))
    kind = np.min_scalar_type(counts.max() - 1)
    if 4 * counts.sum() > columns.size or kind.itemsize >= columns.itemsize > 2:
        return None
    codes = np.array(list(map(_places, values, columns)), kind)
    coded = {"kind": "codes", "counts": counts, "codes": _differenced(codes)}
    return coded | {"values": _differenced(np.concatenate(values))}


def _places(values: np.ndarray, column: np.ndarray) -> np.ndarray:
    if column.itemsize > 2:
        return values.searchsorted(column).astype(np.min_scalar_type(len(values)))
    table = np.empty(2**16, np.uint16)  # spares a search for each cell
    table[values] = np.arange(len(values))
    return table.take(column)


def _differenced(cells: np.ndarray) -> dict[str, Any]:
    """In whichever of three ways compresses a sample best."""
    middle = cells.ravel()[max(cells.size - _TRIED_CELLS, 0) // 2 :][:_TRIED_CELLS]

    def size(way: Any) -> int:
        data = way(middle)
        return sum(len(zlib.compress(part.data, 1)) for part in arrays_in(data))

    return min(_planes, _differences, _links, key=size)(cells)


def _planes(cells: np.ndarray) -> dict[str, Any]:
    """All lowest bytes, then all second bytes, and so on."""
    little = cells.astype(f"<u{cells.itemsize}", copy=False).reshape(-1, 1)
    return {"kind": "planes", "bytes": np.ascontiguousarray(little.view(np.uint8).T)}


def _differences(cells: np.ndarray) -> dict[str, Any]:
    steps = np.diff(cells.ravel(), prepend=cells.dtype.type(0))
    return {"kind": "differences", "steps": _planes(steps)}


def _links(cells: np.ndarray) -> dict[str, Any]:
    """Numbers that rise, among a filler such as −1: the places of children, boxes and rows."""
    cells = cells.ravel()
    ends = cells.min(), cells.max()
    filler = max(ends, key=lambda end: np.count_nonzero(cells == end))
    present = cells != filler
    links = {"kind": "links", "filler": int(filler), "present": np.packbits(present)}
    return links | {"count": len(cells), "links": _differences(cells[present])}


def unpacked(part: dict[str, Any]) -> Any:
    """A part whose own parts are unpacked already. Any other kind of part is left as it is."""
    match part.get("kind"):
        case "planes":
            planes = part["bytes"]
            require(planes.dtype == np.uint8 and len(planes) in (1, 2, 4, 8), "planes")
            return np.stack(list(planes), axis=1).view(f"<u{len(planes)}")[:, 0]
        case "differences":
            return part["steps"].cumsum(dtype=part["steps"].dtype)
        case "links":
            require(0 <= part["count"] <= 8 * len(part["present"]), "links")
            cells = np.full(part["count"], part["filler"], part["links"].dtype)
            cells[np.unpackbits(part["present"], count=len(cells)).view(bool)] = part["links"]
            return cells
        case "codes":
            values = np.split(part["values"], part["counts"].cumsum()[:-1])
            codes = part["codes"].reshape(len(values), -1)
            return np.concatenate(list(map(np.take, values, codes)))
        case "columns":
            dtype, shape = np.dtype(part["dtype"]), part["shape"]
            require(dtype.kind in "iuf" and dtype.itemsize == part["cells"].itemsize, "columns")
            cells = part["cells"].astype(f"u{dtype.itemsize}", copy=False).view(dtype)
            return np.ascontiguousarray(cells.reshape(-1, shape[0]).T).reshape(shape)
    return part
