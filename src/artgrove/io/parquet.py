"""Parquet: one file, or a folder of files that may be partitioned as by Hive and Spark."""

import json
import os
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import polars as pl

from artgrove.encoding.vectors import list_lengths
from artgrove.io.column_types import plain_column, widened
from artgrove.io.grid import HEAD_ROWS, Record, Source, numbered, positions
from artgrove.io.non_data import INDEX, INDEX_NAME
from artgrove.io.text import listed

_INTEGERS = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
_SQL_INTERVAL = pl.Struct({"months": pl.Int32, "days": pl.Int32, "nanoseconds": pl.Duration("ns")})


def parquet_files(folder: Path) -> list[Path]:
    """As in Spark, a name that starts with . or _ is not of the table, unless it is a key's."""

    def hidden(name: str) -> bool:
        return name.startswith(".") or (name.startswith("_") and "=" not in name)

    found = (path for path in folder.rglob("*.parquet") if path.is_file())
    return sorted(path for path in found if not any(map(hidden, path.relative_to(folder).parts)))


def scan_parquet(source: Any) -> pl.LazyFrame:
    _allow_every_type()
    return pl.scan_parquet(source, glob=False, hive_partitioning=False)


@cache
def _allow_every_type() -> None:
    """Or polars panics at a file with a time zone such as +05:30, or with an interval of SQL."""
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    os.environ.setdefault("POLARS_IMPORT_INTERVAL_AS_STRUCT", "1")
    pl.Config.reload_env_vars()


class _Group(NamedTuple):
    """Files that polars can read as one."""

    files: list[Any]
    schema: pl.Schema
    keys: dict[str, str | None]  # the columns that their folders name, as in tone=red


class Parquet(Source):
    format, typed = "Parquet", True

    def __init__(self, files: list[Any], batch_cells: int, folder: Path | None = None) -> None:
        """Each of `files` is a path or a file's content."""
        if not files:
            raise ValueError("This is a folder, and it holds no Parquet files.")
        self._batch_cells = batch_cells
        alike = groupby(files, lambda file: (_schema(file, folder), _keys(file, folder)))
        self._groups = [_Group(list(group), *key) for key, group in alike]
        self._dtypes = _shared_types(self._groups)
        lost = [name for name, dtype in self._dtypes.items() if dtype == _SQL_INTERVAL]
        self.remarks = [(name, "polars cannot read intervals, so it is left out") for name in lost]
        self._dtypes = {name: dtype for name, dtype in self._dtypes.items() if name not in lost}
        self._counted: dict[str, range] = {}  # an index that pandas keeps as its ends and step
        self._take_pandas_metadata(files[0], alone=folder is None)
        self.head = [Record(0, list(self._dtypes))]

    def _take_pandas_metadata(self, file: Any, alone: bool) -> None:
        try:
            found = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
            columns = {one["field_name"]: one for one in found.get("columns", ())}
            index = [one for one in found.get("index_columns", ()) if isinstance(one, str)]
            index = [name for name in index if name in self._dtypes]
            for one in found.get("index_columns", ()) if alone else ():
                if isinstance(one, dict) and isinstance(name := one["name"], str):
                    steps = range(one["start"], one["stop"], one["step"])
                    if name not in self._dtypes and len(steps) == _length(scan_parquet(file)):
                        self._dtypes[name], self._counted[name] = pl.Int64(), steps
                        columns[name] = _INTEGERS | {"name": name, "field_name": name}
                        index.append(name)
            described = [columns[name] for name in index]
            codes = [
                name
                for name, one in columns.items()
                if one["pandas_type"] == "categorical" and not one["metadata"]["ordered"]
            ]
        except (ValueError, LookupError, TypeError, AttributeError):  # only like pandas' own
            index, codes = [], []
        if index:
            own = {"index_columns": index, "columns": described, "column_indexes": []}
            self.metadata = {"pandas": json.dumps(own)}
        self.kinds, self.aside = {}, {}
        for place, (name, dtype) in enumerate(self._dtypes.items()):
            if name in index:
                self.aside[place] = INDEX
            elif isinstance(dtype, pl.Extension) and dtype.ext_name() == "arrow.json":
                self.aside[place] = "JSON"
            if name in codes and dtype.is_integer():
                self.kinds[place] = "category"

    def keep_orders(self) -> None:
        """Polars drops the order of an ordered dictionary, as pandas writes it."""
        from importlib.util import find_spec

        names = [name for name, dtype in self._dtypes.items() if isinstance(dtype, pl.Categorical)]
        if not (names and find_spec("pyarrow")):
            return
        from pyarrow import BufferReader, concat_tables, parquet

        from artgrove.encoding.tables import as_table

        files = [file for group in self._groups for file in group.files]
        files = [BufferReader(file) if isinstance(file, bytes) else file for file in files]
        schema = parquet.read_schema(files[0])
        if ordered := [n for n in names if getattr(schema.field(n).type, "ordered", False)]:
            tables = [parquet.ParquetFile(file).read(ordered) for file in files]
            self._dtypes |= as_table(concat_tables(tables, promote_options="permissive")).schema

    def frames(self, after: int, width: int) -> Iterator[pl.DataFrame]:
        held: list[pl.DataFrame] = []
        done = step = 0
        for group in self._groups:
            scan = scan_parquet(group.files)
            if self.remarks:
                scan = scan.select(~pl.selectors.by_dtype(_SQL_INTERVAL))
            alike = list(group.schema.items()) == list(self._dtypes.items())
            step = step or max(1, self._batch_cells // (width + _elements(scan, group.schema)))
            # Slices, because polars' own stream of batches reads ahead of a slow consumer.
            for start in range(0, max(_length(scan), 1), step):
                if sum(map(len, held)) >= step:
                    yield _joined(held, done)
                    held, done = [], done + sum(map(len, held))
                frame = scan.slice(start, step).collect()
                for name, steps in self._counted.items():
                    frame = frame.hstack([pl.Series(name, steps[start : start + step], pl.Int64)])
                held.append(frame if alike else self._aligned(frame, group.keys))
                held[-1].columns = positions(width)
        yield _joined(held, done)

    def _aligned(self, frame: pl.DataFrame, keys: dict[str, str | None]) -> pl.DataFrame:
        """With the columns and types of the whole folder."""
        own, columns = {column.name: column for column in frame}, []
        for name, dtype in self._dtypes.items():
            if (column := own.get(name)) is None:
                column = pl.Series(name, [keys.get(name)], pl.String).new_from_index(0, len(frame))
            columns.append(column if column.dtype == dtype else widened(column).cast(dtype))
        return pl.DataFrame(columns)

    def readable(self, frame: pl.DataFrame) -> pl.DataFrame:
        if any(isinstance(dtype, pl.Extension | pl.Datetime) for dtype in self._dtypes.values()):
            return pl.DataFrame(list(map(plain_column, frame)))
        return frame

    def features(self, target: str) -> Iterator[pl.DataFrame]:
        """Batches under their own names, for a model in Python: without the index."""
        self.keep_orders()
        names = self.head[0].cells
        if target not in names:
            raise ValueError(f"There is no column {target!r}.")
        for frame in self.frames(0, len(names)):
            columns = zip(names, self.readable(frame), strict=False)
            yield pl.DataFrame(
                cells.alias(name)
                for place, (name, cells) in enumerate(columns)
                if name == target or not (place in self.aside or INDEX_NAME.fullmatch(name))
            )


def _length(scan: pl.LazyFrame) -> int:
    return scan.select(pl.len()).collect().item()


def _schema(file: Any, folder: Path | None) -> pl.Schema:
    try:
        return scan_parquet(file).collect_schema()
    except pl.exceptions.PolarsError:
        if folder is None:
            raise
        raise ValueError(f"Its file {file} is not Parquet, or it is damaged.") from None


def _keys(file: Any, folder: Path | None) -> dict[str, str | None]:
    names = file.parent.relative_to(folder).parts if folder else ()
    pairs = [map(unquote, name.split("=", 1)) for name in names if "=" in name]
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def _shared_types(groups: list[_Group]) -> dict[str, pl.DataType]:
    """For each column, a type that holds the cells of every file."""
    if len(groups) == 1 and not groups[0].keys:
        return dict(groups[0].schema)
    found: dict[str, list[pl.DataType]] = {}
    for files, schema, keys in groups:
        own = dict(schema) | {key: pl.String() for key in keys if key not in schema}
        # Pandas stores an index as a column only where it is not a plain count.
        if found and (odd := [n for n in own.keys() ^ found.keys() if not INDEX_NAME.fullmatch(n)]):
            raise ValueError(
                f"Only one of {groups[0].files[0]} and {files[0]} has {listed(sorted(odd))}. The "
                "files of a folder need the same columns."
            )
        for name, dtype in own.items():
            if dtype not in found.setdefault(name, []):
                found[name].append(dtype)
    return {name: _supertype(name, dtypes) for name, dtypes in found.items()}


def _supertype(name: str, dtypes: list[pl.DataType]) -> pl.DataType:
    if len(dtypes) == 1:
        return dtypes[0]
    try:
        frames = [pl.DataFrame(schema={"cells": dtype}) for dtype in dtypes]
        filled = [dtype for dtype in dtypes if dtype not in (pl.Null, pl.String)]
        if len({dtype.is_temporal() for dtype in filled}) < 2:  # or dates would become counts
            return pl.concat(frames, how="vertical_relaxed").dtypes[0]
    except pl.exceptions.PolarsError:
        pass
    raise ValueError(f"Column {name!r} is {dtypes[0]} in one file and {dtypes[-1]} in another.")


def _elements(scan: pl.LazyFrame, schema: pl.Schema) -> int:
    """Of a row's lists."""
    if not any(dtype in (pl.List, pl.Array) for dtype in set(schema.values())):
        return 0
    lists = scan.select(pl.selectors.list() | pl.selectors.array()).head(HEAD_ROWS).collect()
    return sum(list_lengths(column.alias("")).max() or 0 for column in lists)


def _joined(frames: list[pl.DataFrame], done: int) -> pl.DataFrame:
    frame = pl.concat(frames, rechunk=True) if len(frames) > 1 else frames[0]
    return numbered(frame, np.arange(len(frame)) + done + 1, frame.width)
