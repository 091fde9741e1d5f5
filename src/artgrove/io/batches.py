"""A file's frames as batches of data rows: no empty rows, no footer, and none of another width."""

from collections.abc import Iterator
from typing import Literal

import polars as pl

from artgrove.io.grid import HEAD_ROWS, filled_rows
from artgrove.io.header import Header
from artgrove.io.text import plural

KeptEmpty = Literal["none", "inner", "all"]  # "inner" rows have a row of data below them


def trimmed(
    frames: Iterator[pl.DataFrame], header: Header, footer: int, keep_empty: KeptEmpty
) -> Iterator[tuple[pl.DataFrame, bool]]:
    """Each batch, and whether it is the last."""
    held = next(frames)
    first = True
    for frame in frames:
        joined = pl.concat([held, frame])
        # Text opens with a few rows on their own, which are too few to tell the types by.
        if not (first and len(held) <= HEAD_ROWS):
            # The footer, and the row before it, may be all that the next frame has.
            cut = min(len(held), _end(joined, footer + 1))
            if cut:
                yield _checked(joined[:cut], header, keep_empty), False
                joined = joined[cut:]
        held, first = joined, False
    end = len(held) if keep_empty == "all" and not footer else _end(held, footer)
    yield _checked(held[:end], header, keep_empty), True


def _end(frame: pl.DataFrame, spare: int) -> int:
    """How many rows are left without the last `spare` that hold anything."""
    filled = filled_rows(frame)
    return int(filled[-spare - 1]) + 1 if len(filled) > spare else 0


def _checked(frame: pl.DataFrame, header: Header, keep_empty: KeptEmpty) -> pl.DataFrame:
    filled, width = filled_rows(frame), len(header.names)
    least = max((place for place, name in enumerate(header.names, 1) if name), default=width)
    counts = frame["cells"].to_numpy()[filled]
    if len(odd := filled[(counts < least) | (counts > width)]):
        row, cells = frame["row"][int(odd[0])], frame["cells"][int(odd[0])]
        advice = (
            "A value with the separator in it needs quotes."
            if cells > width
            else "If it is a note below the table, pass --footer-rows N."
        )
        above = f"the header in row {header.row}" if header.row else "the first row"
        raise ValueError(
            f"Row {row:,} has {plural(cells, 'cell')}, but {above} has {width:,}. "
            f"{advice} If that is not the header, pass --header-row N or --separator."
        )
    return frame if keep_empty != "none" or len(filled) == len(frame) else frame[filled]
