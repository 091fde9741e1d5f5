"""Which cells of text a typed format can hold as numbers, booleans or dates with nothing lost."""

import polars as pl

from artgrove.io.dates import COMPLETE
from artgrove.io.grid import blanked
from artgrove.io.levels import BOOLEAN
from artgrove.io.numbers import plain_numbers
from artgrove.io.options import Decimal
from artgrove.io.parts import Part

_DIGITS = 15  # that a double always keeps, and that a spreadsheet shows
_BARE = r"^-?(?:0|[1-9][0-9]{0,14})(?:[.,][0-9]+)?(?:[eE][+-]?[0-9]{1,2})?$"


def exact_numbers(text: pl.Series, mark: Decimal) -> pl.Series:
    """Null for a cell with padding, a unit, thousands marks, or more digits than a double has."""
    numbers = blanked(plain_numbers(text, mark), ~text.str.contains(_BARE))
    long = ((text.str.len_bytes() > _DIGITS) & numbers.is_not_null()).arg_true()
    if long.is_empty():
        return numbers
    written, kept = (
        cells.gather(long).cast(pl.String).str.replace_all("[eE].*|[-.,]", "").str.strip_chars("0")
        for cells in (text, numbers)
    )
    return numbers.scatter(long.filter(written != kept), None)


def exact_values(part: Part) -> dict[int, pl.Series]:
    """The model's columns of a text file, by place. A cell that has to stay text is null."""
    mark, texts = part.original.decimal, part.original.cells.get_columns()
    if mark is None or len(part.rows) == 0:
        return {}
    found, numeric = {}, []
    for place, values in zip(part.places, part.X.get_columns(), strict=True):
        if values.dtype == pl.Float64:
            numeric.append(place)
        elif values.dtype in (pl.Boolean, pl.Datetime):
            plain = texts[place].str.contains(BOOLEAN if values.dtype == pl.Boolean else COMPLETE)
            values = values if values.dtype == pl.Boolean else values.cast(pl.Datetime("us"))
            found[place] = blanked(values, ~plain)
    if numeric:  # as one long column, because a call for each would dominate a wide table
        numbers, rows = exact_numbers(pl.concat(texts[p] for p in numeric), mark), len(part.rows)
        found |= {place: numbers.slice(at * rows, rows) for at, place in enumerate(numeric)}
    return found
