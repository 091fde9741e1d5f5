"""Arrow tables and arrays as polars has them, with all that polars alone would drop or refuse."""

import re
from typing import Any, cast

import polars as pl

from artgrove.encoding.cells import is_missing, level_text
from artgrove.encoding.names import check_distinct

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


def to_frame(table: Any) -> pl.DataFrame:
    """A Table or a RecordBatch, less the row numbers that pandas leaves in one."""
    check_distinct(given := table.column_names)
    names = [name for name in given if not _UNNAMED_INDEX.fullmatch(name)]
    plain = {name for name, kind in zip(given, table.schema.types, strict=True) if _is_plain(kind)}
    if len(names) == len(plain) == len(given):
        return _imported(table)
    frame = _imported(table.select([name for name in names if name in plain]))
    return pl.DataFrame([frame[n] if n in plain else to_series(table[n], n) for n in names])


def _imported(table: Any) -> pl.DataFrame:
    return cast(pl.DataFrame, pl.from_arrow(table))


def to_series(array: Any, name: str) -> pl.Series:
    """An Array or a ChunkedArray. What polars has no type for becomes Python objects."""
    import pyarrow as pa

    if _is_plain(kind := array.type):
        return _imported(pa.table({name: array})).to_series()
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    if isinstance(kind, pa.FixedShapeTensorType):
        return to_series(array.storage, name)
    if pa.types.is_dictionary(kind):
        items = array.dictionary.to_pylist()
        texts = [None if is_missing(item) else level_text(item) for item in items]
        spelled = pa.DictionaryArray.from_arrays(array.indices, pa.array(texts, pa.string()))
        order = [text for text in dict.fromkeys(texts) if text is not None]
        levels = to_series(spelled, name)
        return levels.cast(pl.Enum(order)) if kind.ordered else levels
    return pl.Series(name, array.to_pylist(), pl.Object)


def _is_plain(kind: Any) -> bool:
    """Whether polars reads this type for what it means."""
    import pyarrow as pa
    from pyarrow import types

    if type(kind) is pa.DataType:  # a type without parameters
        return not types.is_interval(kind)
    if isinstance(kind, pa.BaseExtensionType):
        own = isinstance(kind, pa.FixedShapeTensorType | pa.UuidType)
        return not own and _is_plain(kind.storage_type)
    if types.is_dictionary(kind):
        text = types.is_string(kind.value_type) or types.is_large_string(kind.value_type)
        return text and not kind.ordered
    if types.is_timestamp(kind):
        return not (kind.tz or "").startswith(("+", "-"))
    lacking = (
        types.is_decimal256,
        types.is_large_list_view,
        types.is_list_view,
        types.is_run_end_encoded,
        types.is_union,
    )
    inner = (kind.field(place).type for place in range(kind.num_fields))
    return not any(is_kind(kind) for is_kind in lacking) and all(map(_is_plain, inner))
