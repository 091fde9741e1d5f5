"""Write a table's rows back, in batches, with columns of answers added."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from artgrove.io.atomic import replacing, scratch_folder
from artgrove.io.column_types import as_text
from artgrove.io.compression import COMPRESSIONS, compressing
from artgrove.io.exact import exact_values
from artgrove.io.grid import positions
from artgrove.io.header import distinct_names
from artgrove.io.parquet import scan_parquet
from artgrove.io.parts import Part
from artgrove.io.sheet_writer import Sink, sheet_sink

_TYPED = (".parquet", ".pq", ".xlsx")
# Names that promise what is not written.
_OTHER_FORMATS = {".xls", ".xlsm", ".xlsb", ".ods", ".json", ".jsonl", ".ndjson", ".arff", ".xml"}
_OTHER_FORMATS |= {".feather", ".arrow", ".ipc", ".orc", ".avro", ".pkl", ".h5", ".sqlite", ".db"}
_OTHER_FORMATS |= {".zip", ".tar", ".tgz", ".7z", ".rar", ".zstd", ".gzip", ".bz", ".lzma", ".lz4"}
_OTHER_FORMATS |= {".lz", ".lzo", ".br", ".z", ".snappy"}
# What a spreadsheet would compute. A signed number, or a sign on its own, is no formula.
_FORMULA = r"^\s*[=@+-]"
_HARMLESS = r"^\s*(?:[-+/=]{1,3}|[+-][$€£]?[0-9.,' \xa0]+(?:[eE][+-]?[0-9]+)?\s*[%$€£]?)\s*$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


@contextmanager
def table_writer(path: Path | None) -> Iterator[Callable[[Part, dict[str, Any]], None]]:
    """A function that takes a part and its added columns. No path means standard output."""
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] if path else []
    packed = suffixes.pop() if suffixes and suffixes[-1] in COMPRESSIONS else None
    suffix = suffixes[-1] if suffixes else ""
    if suffix in _OTHER_FORMATS or (packed and suffix in _TYPED):
        raise ValueError(
            f"Cannot write {path}: the formats are .parquet, .xlsx, .csv and .tsv, and the last "
            f"two may end in {', '.join(COMPRESSIONS)}."
        )
    metadata: dict[str, str] = {}
    with replacing(path) if path else nullcontext(sys.stdout.buffer) as file:
        if suffix == ".xlsx":
            sink = sheet_sink(file)
        elif path and suffix in _TYPED:
            sink = _parquet(file, path, metadata)
        else:
            sink = _text(file, "\t" if ".tsv" in suffixes else ",", packed)
        with sink as write:

            def write_part(part: Part, added: dict[str, Any]) -> None:
                metadata.update(part.original.metadata)
                answers = pl.DataFrame(added, nan_to_null=True).get_columns()
                typed = exact_values(part) if suffix in _TYPED else _parsed(part)
                write(_names(part, added), [*part.original.cells.get_columns(), *answers], typed)

            yield write_part


def _names(part: Part, added: Mapping[str, Any]) -> list[str]:
    """The added columns keep their names, so an earlier `prediction` becomes prediction_2."""
    own = part.cells.columns
    renamed = distinct_names([*added, *own])[len(added) :]
    names = zip(part.original.names, own, renamed, strict=True)
    return [
        new if new != name or written.strip() in added else written for written, name, new in names
    ] + list(added)


def _parsed(part: Part) -> dict[int, pl.Series]:
    """The columns that were read as numbers, booleans or dates, by place."""
    columns = zip(part.places, part.X.get_columns(), strict=True)
    return {
        place: values
        for place, values in columns
        if not isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum | pl.Null)
    }


def _escaped(columns: list[pl.Series], terminal: bool) -> list[pl.Series]:
    """An apostrophe before each cell that a spreadsheet would run, and no control characters."""
    if not columns or len(columns[0]) == 0:
        return columns
    cells = pl.concat(columns)
    formulas = cells.str.contains(_FORMULA).fill_null(False)
    starts = formulas.arg_true()
    formulas = formulas.scatter(starts, ~cells.gather(starts).str.contains(_HARMLESS))
    for place, is_formula in enumerate(formulas.to_numpy().reshape(len(columns), -1)):
        column = columns[place]
        if is_formula.any():
            column = ("'" + column).zip_with(pl.Series(is_formula), column).alias(column.name)
        columns[place] = column.str.replace_all(_CONTROL, "\ufffd") if terminal else column
    return columns


@contextmanager
def _text(file: BinaryIO, separator: str, packed: str | None) -> Iterator[Sink]:
    started, terminal = False, file.isatty()
    as_csv = partial(pl.DataFrame.write_csv, separator=separator, include_header=False)
    with compressing(file, packed) if packed else nullcontext(file) as stream:

        def write(names: list[str], columns: list[pl.Series], typed: dict[int, pl.Series]) -> None:
            nonlocal started
            if not started:
                header = _escaped(
                    [pl.Series([name or None for name in names], dtype=pl.String)], terminal
                )[0]
                stream.write(as_csv(pl.DataFrame([header.to_list()], orient="row")).encode())
            started, texts = True, []
            for place, column in enumerate(columns):
                if not isinstance(dtype := column.dtype, pl.String):
                    if dtype.is_numeric() or dtype == pl.Boolean:
                        continue
                    columns[place] = as_text(column)
                if terminal or not (place in typed or dtype.is_temporal()):  # those are no formulas
                    texts.append(place)
            escaped = dict(
                zip(texts, _escaped([columns[at] for at in texts], terminal), strict=True)
            )
            stream.write(as_csv(_frame([escaped.get(*one) for one in enumerate(columns)])).encode())
            stream.flush()

        yield write


def _frame(columns: list[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame(list(map(pl.Series.alias, columns, positions(len(columns)))))


@contextmanager
def _parquet(file: BinaryIO, path: Path, metadata: dict[str, str]) -> Iterator[Sink]:
    """Polars cannot append to Parquet, so each batch is a file until they are streamed into one.

    A column of text is typed only if all its cells can be, so a batch keeps it in both forms.
    """
    with scratch_folder(path) as folder:
        pieces: dict[Path, dict[int, int]] = {}  # each with where it has a column's typed form
        header: list[str] = []
        textual: set[int] = set()

        def write(names: list[str], columns: list[pl.Series], typed: dict[int, pl.Series]) -> None:
            header[:], places = distinct_names(names), {}
            for place, column in enumerate(columns[:]):
                values = typed.get(place)
                if column.dtype == pl.Object:
                    column = columns[place] = as_text(column)
                if column.count() > (0 if values is None else values.count()):
                    textual.add(place)
                elif values is not None and place not in textual:
                    places[place] = len(columns)
                    columns.append(values)
            pieces[piece := Path(folder, f"{len(pieces)}.parquet")] = places
            _frame(columns).write_parquet(piece, compression="lz4", statistics=False)

        def scan(piece: Path) -> pl.LazyFrame:
            typed = {place for places in pieces.values() for place in places} - textual
            chosen = list(map(pl.col, positions(len(header))))
            for place in typed:
                own = pieces[piece].get(place)
                chosen[place] = pl.lit(None) if own is None else pl.col(str(own))
            return scan_parquet(piece).select(map(pl.Expr.alias, chosen, header))

        try:
            yield write
            whole = pl.concat(map(scan, pieces), how="vertical_relaxed", parallel=False)
            whole.sink_parquet(file, metadata=metadata or None)
        except pl.exceptions.PolarsError as error:  # which is how it reports a full disk
            raise OSError(f"Cannot write {path}: {error}") from None
