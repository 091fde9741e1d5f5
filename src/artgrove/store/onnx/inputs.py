"""The graph's inputs, one for each of the user's columns, and the matrix that they give."""

from collections.abc import Collection
from unicodedata import normalize

import numpy as np

from artgrove.encoding.column import UNSEEN, Column
from artgrove.encoding.dates import DAY
from artgrove.encoding.derivation import Derivation
from artgrove.encoding.schema import LARGEST, Schema
from artgrove.store.onnx.arrays import concatenate, places_of, where
from artgrove.store.onnx.dates import date_parts
from artgrove.store.onnx.graph import Graph, Tensor

_MISSING = ("", "<NA>")  # each is a missing level, unless the column has a level of that name
_DESCRIPTIONS = {
    "number": "a number, or NaN",
    "boolean": "0 for false, 1 for true, or NaN",
    "date": "seconds since 1970 in UTC, or NaN",
    "category": 'a level, or "<NA>"',
    "vector": "a vector, or NaN in each element",
    "empty": "not used: every cell was missing in training",
}


def free_name(name: str, taken: Collection[str]) -> str:
    """With as many underscores after it as it needs. ONNX has no empty name."""
    while name in taken or not name:
        name += "_"
    return name


def declare_inputs(graph: Graph, schema: Schema) -> list[Tensor]:
    return [
        graph.input(
            column.name or free_name("", schema.names),
            object if column.kind == "category" else np.float64,
            schema.vector_sizes.get(place, 1),
            _DESCRIPTIONS[column.kind],
        )
        for place, column in enumerate(schema.inputs)
    ]


def read(schema: Schema, inputs: list[Tensor]) -> Tensor:
    """`Schema.read`, without the word slots."""
    own = list(map(_cells, schema.inputs, inputs))
    derived = [_derived(one, inputs, own) for one in schema.derivations or () if one.count]
    return _finite(concatenate(own + derived))


def _cells(column: Column, given: Tensor) -> Tensor:
    if column.kind == "category":
        codes = {level: float(code) for code, level in enumerate(column.levels)}
        return _numbers(given, dict.fromkeys(_MISSING, np.nan) | codes, UNSEEN)
    if column.kind == "vector":
        present = (~given.isnan()).astype(np.float64).max()
        return where(present > 0, present * 0, np.nan)
    if column.kind == "date":  # so that the days between two dates are a number
        return _finite(given)
    return given * np.nan if column.kind == "empty" else given


def _derived(derivation: Derivation, inputs: list[Tensor], own: list[Tensor]) -> Tensor:
    given, cells = inputs[derivation.source], own[derivation.source]
    if derivation.kind == "date":
        days = [(cells - own[other]) / DAY for other in derivation.since]
        return concatenate([date_parts(cells, derivation.zone, derivation.offset), *days])
    if derivation.kind == "vector":
        return given
    return _numbers(given, {level: rank for rank, level in enumerate(derivation.order, 1)}, np.nan)


def _numbers(levels: Tensor, numbers: dict[str, float], other: float) -> Tensor:
    """Levels are kept with composed accents, but may come with separate ones."""
    numbers = {normalize("NFD", level): number for level, number in numbers.items()} | numbers
    places = places_of(np.array(list(numbers), object), levels)
    return levels.graph.constant([*numbers.values(), other], np.float64).take(places)


def _finite(cells: Tensor) -> Tensor:
    """A graph cannot refuse a value, so one that is too large counts as the largest."""
    return where(abs(cells) > LARGEST, cells.op("Sign") * LARGEST, cells)
