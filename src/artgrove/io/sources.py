"""Open a file as what its first bytes say it is, whatever its name."""

import io
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from artgrove.io.arff import Arff, is_comment
from artgrove.io.compression import unpacked
from artgrove.io.delimited import Delimited, read_line
from artgrove.io.grid import SPACES, Source
from artgrove.io.options import ReadOptions
from artgrove.io.parquet import Parquet, parquet_files
from artgrove.io.signatures import holds_model
from artgrove.io.workbook import Workbook

STANDARD_INPUT = Path("-")
BATCH_CELLS = 2**22
_PARQUET, _WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_source(
    path: Path, options: ReadOptions, expected: list[str], files: ExitStack, folder: Path | None
) -> Source:
    """`expected` are column names to look for, and `files` takes whatever has to be closed.

    A Parquet file may be one of many in a `folder`.
    """
    if path.is_dir():
        path = path.absolute()  # polars would take a name that starts with ~ for the home folder
        return Parquet(parquet_files(path), BATCH_CELLS, path)
    piped = path == STANDARD_INPUT
    name = sys.stdin.fileno() if piped else path
    file = files.enter_context(open(name, "rb", closefd=not piped))  # noqa: SIM115
    if not piped and holds_model(path):
        raise ValueError("This is a model file, and a table belongs here.")
    stream = unpacked(file)
    start = stream.peek(8)
    if start.startswith(_PARQUET) and not start[:8].decode("latin-1").isprintable():
        on_disk = stream is file and not piped and path.is_file()
        return Parquet([path.absolute() if on_disk else stream.read()], BATCH_CELLS, folder)
    if start.startswith(_WORKBOOKS):
        return Workbook(stream.read(), options, expected)
    return _open_text(stream, options, expected)


def _open_text(stream: Any, options: ReadOptions, expected: list[str]) -> Source:
    try:
        text = io.TextIOWrapper(stream, options.encoding or "utf-8-sig")
    except LookupError:
        raise ValueError(f"--encoding {options.encoding!r} is not a text encoding.") from None
    lines = []
    while line := read_line(text):
        lines.append(line)
        if not is_comment(line):
            break
    if line.strip(SPACES).lower().startswith("@relation"):
        return Arff(text, len(lines), BATCH_CELLS)
    return Delimited(text, lines, options, expected)
