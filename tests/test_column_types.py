"""Every type that NumPy, pandas, polars and Arrow have is read as the docs' table says."""

import enum
import inspect
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from artgrove.encoding.labels import read_labels
from artgrove.encoding.schema import Schema

PAGE = Path(__file__).parent.parent / "docs" / "files.md"
LIBRARIES = ["NumPy", "pandas", "polars", "Arrow", "Python"]
DAYS = [date(1970, 1, 2), date(1970, 1, 4)]
MOMENTS = [datetime(1970, 1, 2), datetime(1970, 1, 4)]
SPANS = [timedelta(seconds=1), timedelta(seconds=3)]
CLOCKS = [time(0, 0, 1), time(0, 0, 3)]
WORDS, BYTES, LISTS = ["a", "b"], [b"a", b"b"], [[1, 2], [3, 4]]
DECIMALS, RECORDS = [Decimal(1), Decimal(3)], [{"k": 1}, {"k": 3}]
# What the two cells of each sample stand for.
MEANINGS = {
    "number": [[1], [3]],
    "inner": [[1], [3]],
    "boolean": [[0], [1]],
    "date": [[86_400], [3 * 86_400]],
    "category": [[0], [1]],
    "vector": [[0, 1, 2], [0, 3, 4]],
    "empty": [[nan], [nan]],
}


def documented():
    """For each library and type, how it is read in X, and whether it can be labels."""
    found = {}
    for line in PAGE.read_text("utf-8").splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) == 3 + len(LIBRARIES):
            for library, names in zip(LIBRARIES, cells[3:], strict=True):
                found |= {(library, name): cells[1:3] for name in re.findall("`(.*?)`", names)}
    return found


def listed(module, base):
    return {
        name for name, one in inspect.getmembers(module, inspect.isclass) if issubclass(one, base)
    }


def numpy_sample(name):
    cells = {"bool": [False, True], "datetime64": MOMENTS, "timedelta64": SPANS}
    cells |= {"str_": WORDS, "str": WORDS, "bytes_": BYTES, "void": BYTES}
    dtype = {"str": "T", "object_": "O"}.get(name, name)
    return np.array(cells.get(name, [1, 3]), dtype)


def pandas_sample(name):
    samples = {
        "Boolean": pd.array([False, True], "boolean"),
        "DatetimeTZ": pd.to_datetime(MOMENTS, utc=True).tz_convert("Asia/Tokyo"),
        "Period": pd.PeriodIndex(DAYS, freq="D"),
        "String": pd.array(WORDS, "string"),
        "Categorical": pd.Categorical([1, 3]),
        "Interval": pd.interval_range(0, 2),
        "Sparse": pd.arrays.SparseArray([1, 3], fill_value=1),
        "Arrow": pd.array([1, 3], "int8[pyarrow]"),
    }
    return pd.Series(samples[name] if name in samples else pd.array([1, 3], name))


def polars_sample(name):
    cells = {"Boolean": [False, True], "Date": DAYS, "Datetime": MOMENTS, "Duration": SPANS}
    cells |= {"Time": CLOCKS, "Binary": BYTES, "Struct": RECORDS, "Map": RECORDS}
    cells |= dict.fromkeys(["String", "Categorical", "Enum"], WORDS)
    cells |= dict.fromkeys(["List", "Array"], LISTS) | dict.fromkeys(
        ["Null", "Unknown"], [None] * 2
    )
    dtypes = {"Enum": pl.Enum(WORDS), "Array": pl.Array(pl.Int8, 2), "Decimal": pl.Decimal(9, 2)}
    dtypes |= {"Map": pl.Map(pl.String, pl.Int8), "Struct": None, "List": None}
    if name == "Extension":
        return pl.Series([1, 3]).ext.to(pl.Extension("own", pl.Int64))
    return pl.Series("a", cells.get(name, [1, 3]), dtypes.get(name, getattr(pl, name)))


class Own(pa.ExtensionType):
    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls(storage, "own")


def arrow_sample(name):
    numbers, sides = pa.array([1, 3]), pa.array([0, 0], pa.int8())
    if name.startswith("decimal"):
        return pa.array(DECIMALS, getattr(pa, name)(9, 2))
    if name.startswith("interval"):  # pyarrow can make only the last of the three
        return pa.array([pa.MonthDayNano([n, 0, 0]) for n in (1, 3)])
    if name.endswith(("list", "list_view")):
        sized = {"list": pa.list_(pa.int8()), "fixed_size_list": pa.list_(pa.int8(), 2)}
        return pa.array(LISTS, sized.get(name) or getattr(pa, name)(pa.int8()))
    if "binary" in name or "string" in name:
        kind = pa.binary(1) if name.startswith("fixed") else getattr(pa, name)()
        return pa.array(WORDS if "string" in name else BYTES, kind)
    samples = {
        "na": pa.nulls(2),
        "bool": pa.array([False, True]),
        "half_float": numbers.cast(pa.float16()),
        "date32": pa.array(DAYS),
        "date64": pa.array(DAYS, pa.date64()),
        "time32": pa.array(CLOCKS, pa.time32("s")),
        "time64": pa.array(CLOCKS, pa.time64("ns")),
        "timestamp": pa.array(
            [one.replace(tzinfo=UTC) for one in MOMENTS], pa.timestamp("s", "+05:30")
        ),
        "duration": pa.array(SPANS, pa.duration("s")),
        "dictionary": numbers.dictionary_encode(),
        "struct": pa.array(RECORDS),
        "map": pa.array(RECORDS, pa.map_(pa.string(), pa.int8())),
        "run_end_encoded": pa.RunEndEncodedArray.from_arrays([1, 2], numbers),
        "sparse_union": pa.UnionArray.from_sparse(sides, [numbers]),
        "dense_union": pa.UnionArray.from_dense(sides, pa.array([0, 1], pa.int32()), [numbers]),
        "Bool8": pa.array([0, 1], pa.bool8()),
        "Json": pa.array(['"a"', '"b"'], pa.json_()),
        "Uuid": pa.array([UUID(int=n).bytes for n in (1, 3)], pa.uuid()),
        "FixedShapeTensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.array(LISTS)),
        "Opaque": pa.opaque(pa.int64(), "own", "us").wrap_array(numbers),
        "Extension": Own(pa.int64(), "own").wrap_array(numbers),
        "UnknownExtension": pa.UnknownExtensionType(pa.int64(), b"").wrap_array(numbers),
    }
    return samples[name] if name in samples else numbers.cast(name)


OBJECTS = [
    *([kind(1), kind(3)] for kind in (int, float, Decimal, Fraction, complex, pd.DateOffset)),
    *(list(map(kind, LISTS)) for kind in (list, tuple, np.array, set, frozenset)),
    *([one, one] for one in (None, pd.NA, pd.NaT)),
    *(DAYS, MOMENTS, SPANS, CLOCKS, WORDS, BYTES, RECORDS, [False, True], [object(), object()]),
    list(map(bytearray, BYTES)),
    list(map(pd.Timestamp, DAYS)),
    list(map(pd.Timedelta, SPANS)),
    list(pd.PeriodIndex(DAYS, freq="D")),
    list(pd.interval_range(0, 2)),
    list(enum.Enum("Enum", WORDS)),
    [UUID(int=1), UUID(int=3)],
]
CELLS = {type(cells[0]).__name__: np.fromiter(cells, object) for cells in OBJECTS}
PANDAS = listed(pd, pd.api.extensions.ExtensionDtype)
EXTENSIONS = listed(pa, pa.BaseExtensionType) - {"BaseExtensionType"}
TYPES = {
    "NumPy": ({getattr(np.dtypes, name).type.__name__ for name in np.dtypes.__all__}, numpy_sample),
    "pandas": ({name.removesuffix("Dtype") for name in PANDAS}, pandas_sample),
    # Less two base classes, and another name for String.
    "polars": (listed(pl, pl.DataType) - {"DataType", "BaseExtension", "Utf8"}, polars_sample),
    "Arrow": (
        {one.name.lower() for one in pa.types.TypesEnum}
        | {one.removesuffix("Type") for one in EXTENSIONS},
        arrow_sample,
    ),
    "Python": (set(CELLS), CELLS.get),
}
EVERY = [(library, name) for library in LIBRARIES for name in sorted(TYPES[library][0])]


def family(library, name):
    return library, re.sub("[0-9]+", "#", name)


def tables_of(column):
    """The column in each kind of table that can hold it, with its name there."""
    if isinstance(column, np.ndarray):
        yield column[:, None], "x0"
        if column.dtype.kind not in "VT":
            yield (
                pd.DataFrame(
                    {"a": pd.Series(column, dtype=object if column.dtype == object else None)}
                ),
                "a",
            )
    elif isinstance(column, pa.Array):
        yield pa.table({"a": column}), "a"
        yield pa.record_batch({"a": column}), "a"
        yield pd.DataFrame({"a": pd.arrays.ArrowExtensionArray(column)}), "a"
    else:
        yield (column.rename("a").to_frame(), "a")


def test_the_table_has_every_type_and_no_other():
    assert set(documented()) == {family(*one) for one in EVERY}


@pytest.mark.parametrize(("library", "name"), EVERY)
def test_a_column_is_read_as_the_table_says(library, name):
    kind = documented()[family(library, name)][0]
    for table, title in tables_of(TYPES[library][1](name)):
        if kind == "refused":
            with pytest.raises(ValueError, match=f"olumn '{title}' holds"):
                Schema.learn(table, derive=True)
            continue
        schema, matrix = Schema.learn(table, derive=True)
        expected = np.array(MEANINGS[kind])
        assert schema.inputs[0].kind == kind.replace("inner", "number")
        assert schema.names == [title]
        assert_array_equal(matrix[:, : expected.shape[1]], expected)
        assert_array_equal(schema.read(table[1:]), matrix[1:])
        assert_array_equal(schema.extend(table[1:])[1], matrix[1:])


@pytest.mark.parametrize(("library", "name"), EVERY)
def test_labels_are_read_as_the_table_says(library, name):
    kind, allowed = documented()[family(library, name)]
    column = TYPES[library][1](name)
    wrapped = [pd.Series(pd.arrays.ArrowExtensionArray(column))] if library == "Arrow" else []
    for y in (column, *wrapped):
        if allowed == "no":
            with pytest.raises(ValueError, match=r"\by\b"):
                read_labels(y, 2)
        else:
            classes, codes = read_labels(y, 2)
            expected = [[False, True]] if kind == "boolean" else [[1, 3], WORDS, ['"a"', '"b"']]
            assert classes[codes].tolist() in expected


def with_gap(column):
    if isinstance(column, pd.Series):
        return column.reindex([0, 1, 2])
    if isinstance(column, pl.Series):
        return column.gather(pl.Series([0, 1, None]))
    if isinstance(column, pa.Array):
        return pa.concat_arrays([column, pa.nulls(1, column.type)])
    return np.ma.array(column[[0, 1, 1]], mask=[0, 0, 1])


@pytest.mark.parametrize(("library", "name"), EVERY)
def test_a_missing_cell_is_missing(library, name):
    kind, allowed = documented()[family(library, name)]
    if kind == "refused":
        return
    column = with_gap(TYPES[library][1](name))
    for table, _ in (
        [(column[:, None], "")] if isinstance(column, np.ndarray) else tables_of(column)
    ):
        schema, matrix = Schema.learn(table, derive=True)
        assert_array_equal(matrix[:, 0], [*np.array(MEANINGS[kind])[:, 0], nan])
        assert np.isnan(schema.read(table[2:])[0, 0])
    if allowed != "no":
        with pytest.raises(ValueError, match=r"missing label .* row 3"):
            read_labels(column, 3)


@pytest.mark.parametrize("convert", [pa.table, pl.from_pandas])
def test_periods_and_intervals_survive_the_way_from_pandas(convert):
    frame = pd.DataFrame(
        {"p": pd.PeriodIndex(["2024Q3", None], freq="Q"), "i": pd.interval_range(0, 2)}
    )
    schema, matrix = Schema.learn(frame)
    assert matrix[0, 0] == datetime(2024, 7, 1, tzinfo=UTC).timestamp()
    assert_array_equal(schema.read(convert(frame)), matrix)
