"""All that commands print. Results go to standard output, and the rest to standard error."""

import json
import logging
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NoReturn, TextIO

from artgrove.io.text import printable


def _write(lines: Iterable[str], stream: TextIO) -> None:
    text = "".join(f"{printable(line)}\n" for line in lines)
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()


def say(*lines: str) -> None:
    _write(lines, sys.stdout)


def note(*lines: str) -> None:
    _write(lines, sys.stderr)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def show_log() -> None:
    """Print what the library logs, such as that it is compiling."""
    logger = logging.getLogger("artgrove")
    logger.addHandler(_Notes())
    logger.setLevel(logging.INFO)


def fail(message: str) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(1)


def result(values: dict[str, Any], lines: Iterable[str], as_json: bool) -> None:
    """A command's result, for a program or for a person."""
    if as_json:
        text = json.dumps(values, indent=2, allow_nan=False, default=datetime.isoformat)
        lines = text.splitlines()
    say(*lines)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Lines with the first column to the left, and the others to the right."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        rest = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        lines.append("  ".join([row[0] + gaps[0], *rest]))
    return lines
