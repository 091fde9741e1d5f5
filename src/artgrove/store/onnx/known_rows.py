"""Copies of training rows, which are found by a hash of the bits of their cells."""

import numpy as np

from artgrove.core.copies import FIRST_FACTOR, SECOND_FACTOR, cell_hashes
from artgrove.encoding.schema import Schema
from artgrove.grove.known_rows import KnownRows
from artgrove.store.onnx.arrays import look_up, places_of, search_sorted, where
from artgrove.store.onnx.graph import Tensor
from artgrove.store.onnx.words import by_level, level_slots

_POWERS = 2.0 ** np.arange(-1022, 1024)  # at which the exponent of a double steps up
_FRACTION = 2**52


def mixed(
    known: KnownRows, schema: Schema, answers: Tensor, matrix: Tensor
) -> tuple[Tensor, Tensor]:
    """`KnownRows.mixed` and `KnownRows.model_shares`."""
    hashes = _hashes(matrix, len(schema.columns))
    for column, place in schema.words.items():
        hashes += by_level(cell_hashes(level_slots(schema, column), place.start), matrix, column)
    places, sums = places_of(known.keys, hashes), np.pad(known.sums, ((0, 1), (0, 0)))
    rows = look_up(sums[:, -1:], places) + known.prior_rows
    totals = look_up(sums[:, :-1], places) + known.prior_rows * answers
    return totals / rows, known.prior_rows / rows


def _hashes(matrix: Tensor, width: int) -> Tensor:
    """`cell_hashes` of the first columns. Products of 64-bit integers wrap around."""
    columns, bits = np.arange(width), _bits(matrix.columns(np.arange(width)))
    first, second = np.array([FIRST_FACTOR, SECOND_FACTOR], np.uint64).view(np.int64)
    mixed = bits.op("BitwiseXor", _shifted(bits, 32)) * first
    mixed = mixed.op("BitwiseXor", _shifted(mixed, 29)) + (columns + 1)
    cells = _shifted(mixed * second, 2).op("BitwiseXor", _shifted(mixed, 33))
    return (cells @ (2 * columns + 3)[:, None]).reshape(-1)


def _shifted(bits: Tensor, places: int) -> Tensor:
    unsigned = bits.astype(np.uint64)
    return unsigned.op("BitShift", unsigned.like(places), direction="RIGHT").astype(np.int64)


def _bits(cells: Tensor) -> Tensor:
    """`cells.view(np.int64)`, for which few runtimes have an operator."""
    sizes = where(cells.isnan(), 0, abs(cells))
    exponents = (search_sorted(_POWERS, sizes, "right") - 1).maximum(0)
    # The leading 1 of a normal number makes up for the exponent's being 1 too low.
    digits = (sizes / cells.like(_POWERS).take(exponents) * _FRACTION).astype(np.int64)
    negative = ~((1 / cells + cells) > 0)  # −0 too
    bits = exponents * _FRACTION + digits + negative.astype(np.int64) * np.iinfo(np.int64).min
    return where(cells.isnan(), np.array(np.nan).view(np.int64), bits)
