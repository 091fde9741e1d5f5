"""One column of the matrix: its kind, its levels, and how a table's cells are read into it."""

import warnings
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from artgrove.encoding.cells import (
    EXACT_INTEGERS,
    Cells,
    Kind,
    as_levels,
    check_precision,
    from_levels,
    is_missing,
    level_counts,
    level_places,
)
from artgrove.encoding.matching import Spellings, is_matching
from artgrove.encoding.objects import as_number
from artgrove.encoding.parsing import inferred, parsed
from artgrove.encoding.record import Record
from artgrove.kernels.arrays import Doubles

UNSEEN = -1.0
_NUMBERS = (float, int, bool)


@dataclass(frozen=True)
class Column(Record):
    name: str
    kind: Kind = "empty"  # until a cell that is not missing arrives
    levels: tuple[str, ...] = ()  # by arrival, and within a batch the commonest first

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.levels)

    @property
    def title(self) -> str:
        """What the column's cell in the matrix is."""
        return f"{self.name}: word count" if self.kind == "text" else self.name

    def known_value(self, item: Any) -> float | None:
        """What `read` makes of a plain number, a date or a known level. None for any other cell."""
        kind = type(item)
        if self.kind == "category":
            if kind in (str, int):
                return self._codes.get(str(item))
        elif self.kind == "date":
            if isinstance(item, date | np.datetime64):
                return np.nan if is_missing(item) else as_number(item)
        elif self.kind not in ("number", "boolean"):
            return None
        elif kind in _NUMBERS and abs(item) < EXACT_INTEGERS:
            return item
        return np.nan if item is None or (kind is float and item != item) else None

    def interpret(self, cells: Cells, learning: bool) -> Cells:
        """A user's cells as this column's kind, and its levels as it spells them."""
        if self.kind == "category":
            return self._respelled(as_levels(cells), learning)
        if cells.kind == "category" and self.kind in ("number", "boolean", "date"):
            cells = parsed(cells, self.kind, self.name)
        elif learning and cells.strings and self.kind == "empty":
            cells = inferred(cells, self.name)
        if learning and self.kind != "text":
            check_precision(cells, f"Column {self.name!r}")
        return cells

    def _respelled(self, cells: Cells, learning: bool) -> Cells:
        unknown = [level for level in cells.levels if level not in self._codes]
        if not (unknown and self.levels and is_matching()):
            return cells
        matches = ((level, self._spellings.match(level, learning)) for level in unknown)
        if not (found := {level: match for level, match in matches if match.candidates}):
            return cells
        counts = dict(zip(cells.levels, level_counts(cells), strict=True))
        own, doubts = {}, []
        for level, match in found.items():
            # A categorical type that has both spellings means two levels.
            if learning and not cells.strings and counts.keys() >= set(match.candidates):
                continue
            if match.sure:
                own[level] = match.candidates[0]
            elif counts[level]:
                doubts.append(f"{level!r} may be {match.choices}")
        if doubts:
            outcome = "is learned as a new level" if learning else "counts as an unknown level"
            warnings.warn(f"In column {self.name!r}, {doubts[0]}, but {outcome}.", stacklevel=2)
        return from_levels(
            level_places(cells), [*(own.get(one, one) for one in cells.levels), None]
        )

    def extend(self, cells: Cells) -> "Column":
        """The column after learning its kind and any new levels."""
        if self.kind not in ("empty", "category") or np.isnan(cells.values).all():
            return self
        if self.kind == "empty" and cells.kind != "category":
            return replace(self, kind=cells.kind)
        cells = as_levels(cells)
        if all(level in self._codes for level in cells.levels):
            return self
        ranked = sorted(
            (-count, level)
            for level, count in zip(cells.levels, level_counts(cells), strict=True)
            if count and level not in self._codes
        )
        if not (new := tuple(level for _, level in ranked)):
            return self
        column = Column(self.name, "category", self.levels + new)
        # In a stream of new levels, building these afresh each time would outweigh all else.
        codes = {level: code for code, level in enumerate(new, len(self.levels))}
        vars(column)["_codes"] = self._codes | codes
        if "_spellings" in vars(self):
            vars(column)["_spellings"] = Spellings(new, self._spellings)
        return column

    def read(self, cells: Cells) -> Doubles:
        if self.kind == "empty":
            return np.full(len(cells.values), np.nan)
        if self.kind == "text":  # the words are counted as their slots are filled
            return np.zeros(len(cells.values))
        if self.kind == "category":
            cells = as_levels(cells)
            codes = [self._codes.get(level, UNSEEN) for level in cells.levels]
            return np.array([*codes, np.nan])[level_places(cells)]
        if (cells.kind == "date") == (self.kind == "date") or np.isnan(cells.values).all():
            return cells.values
        raise ValueError(f"Column {self.name!r} held {self.kind}s, but now has {cells.kind}s.")


@dataclass(frozen=True, kw_only=True)
class DerivedColumn(Column):
    """A number worked out from a user's column. It is "empty" while it is of no use."""

    source: int  # the place of that column
    part: str  # one of `dates.CYCLES`, "days since", "rank" or "element"
