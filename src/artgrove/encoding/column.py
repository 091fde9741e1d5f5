"""One column of the matrix: its kind, its levels, and how a table's cells are read into it."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from artgrove.encoding import cells as source
from artgrove.encoding.cells import Cells, Kind
from artgrove.encoding.record import Record
from artgrove.kernels.arrays import Doubles

UNSEEN = -1.0
_PARSERS = {
    "number": float,
    "boolean": lambda text: {"false": 0.0, "true": 1.0, "0": 0.0, "1": 1.0}[text.lower()],
    "date": lambda text: source.as_number(datetime.fromisoformat(text)),
}


@dataclass(frozen=True)
class Column(Record):
    name: str
    kind: Kind = "empty"  # until a cell that is not missing arrives
    levels: tuple[str, ...] = ()  # by arrival, and within a batch the commonest first

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @property
    def title(self) -> str:
        """What the column's cell in the matrix is."""
        return f"{self.name}: word count" if self.kind == "text" else self.name

    def extend(self, cells: Cells) -> "Column":
        """The column after learning its kind and any new levels."""
        if self.kind not in ("empty", "category") or np.isnan(cells.values).all():
            return self
        if self.kind == "empty" and cells.kind != "category":
            return replace(self, kind=cells.kind)
        cells = source.as_levels(cells)
        if all(level in self._codes for level in cells.levels):
            return self
        present = cells.values[~np.isnan(cells.values)].astype(np.int64)
        counts = np.bincount(present, minlength=len(cells.levels)).tolist()
        new = sorted(
            (-count, level)
            for level, count in zip(cells.levels, counts, strict=True)
            if count and level not in self._codes
        )
        levels = self.levels + tuple(level for _, level in new)
        return Column(self.name, "category", levels) if new else self

    def read(self, cells: Cells) -> Doubles:
        if self.kind == "empty":
            return np.full(len(cells.values), np.nan)
        if self.kind == "text":  # the words are counted as their slots are filled
            return np.zeros(len(cells.values))
        if self.kind == "category":
            cells = source.as_levels(cells)
            values = [self._codes.get(level, UNSEEN) for level in cells.levels]
        elif cells.kind == "category":
            values = [self._parse(level) for level in cells.levels]
        elif (cells.kind == "date") == (self.kind == "date") or np.isnan(cells.values).all():
            return cells.values
        else:
            raise ValueError(f"Column {self.name!r} held {self.kind}s, but now has {cells.kind}s.")
        return np.array([*values, np.nan])[source.level_places(cells)]

    def _parse(self, text: str) -> float:
        try:
            return _PARSERS[self.kind](text)
        except (ValueError, KeyError):
            raise ValueError(
                f"Column {self.name!r} held {self.kind}s, but now has the text {text!r}."
            ) from None


@dataclass(frozen=True, kw_only=True)
class DerivedColumn(Column):
    """A number worked out from a user's column. It is "empty" while it is of no use."""

    source: int  # the place of that column
    part: str  # one of `dates.CYCLES`, "days since", "rank" or "element"
