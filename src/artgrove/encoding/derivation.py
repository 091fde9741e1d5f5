"""What is worked out from a user's column: parts of dates, ranks, elements and word slots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from artgrove.encoding import dates, words
from artgrove.encoding.cells import Cells, as_levels, level_places
from artgrove.encoding.column import Column, DerivedColumn
from artgrove.encoding.dtypes import declared_order
from artgrove.encoding.parsing import numeric_order
from artgrove.encoding.record import Record
from artgrove.kernels.arrays import Doubles
from artgrove.kernels.checks import require

_PAIRED_DATES = 5  # the first so many date columns give ten pairs


@dataclass(frozen=True)
class Derivation(Record):
    """How one of the user's columns gives derived columns or word slots."""

    source: int
    kind: Literal["date", "categorical", "vector", "words"]
    size: int = 0  # a vector's elements, or the word slots
    order: tuple[str, ...] = ()  # of a categorical's levels, if they have one
    zone: str = ""  # see `dates.zone_of`
    offset: float = 0.0
    least: tuple[float, ...] = ()  # seen of a date, and of each of its parts
    greatest: tuple[float, ...] = ()
    since: tuple[int, ...] = ()  # the date columns from which the days to this one are counted

    @classmethod
    def learn(cls, source: int, column: Column, cells: Cells, series: Any) -> "Derivation | None":
        """For a column that has just got its kind, or more levels."""
        if column.kind == "date":
            zone, offset = dates.zone_of(series)
            return cls(source, "date", zone=zone, offset=offset)
        if cells.elements is not None:
            return cls(source, "vector", cells.elements.shape[1])
        if column.kind == "category" and (order := declared_order(series)) is not None:
            return cls(source, "categorical", order=order)
        first = (
            column.kind == "category" and cells.strings and len(cells.levels) == len(column.levels)
        )
        if first and (order := numeric_order(cells)):
            return cls(source, "categorical", order=order)
        if column.kind == "text" or words.has_words(column.levels):
            texts = column.levels or as_levels(cells).levels
            rows = np.count_nonzero(~np.isnan(cells.values))
            return cls(source, "words", words.slots_for(texts, int(rows)))
        return None

    def after(self, earlier: Sequence["Derivation"]) -> "Derivation":
        """Paired with the date columns that came before it."""
        since = tuple(one.source for one in earlier if one.kind == "date")
        paired = self.kind == "date" and len(since) < _PAIRED_DATES
        return replace(self, since=since if paired else ())

    def extend(self, cells: Doubles) -> "Derivation":
        """After more of a date column's cells."""
        if np.isnan(cells).all():
            return self
        values = np.column_stack([cells, dates.date_parts(cells, self.zone, self.offset)])
        return self.covering(np.fmin.reduce(values), np.fmax.reduce(values))

    def covering(self, least: Any, greatest: Any) -> "Derivation":
        least = tuple(np.minimum(least, self.least or least).tolist())
        greatest = tuple(np.maximum(greatest, self.greatest or greatest).tolist())
        same = (least, greatest) == (self.least, self.greatest)
        return self if same else replace(self, least=least, greatest=greatest)

    @property
    def count(self) -> int:
        """Of its derived columns."""
        if self.kind == "date":
            return len(dates.CYCLES) + len(self.since)
        return self.size if self.kind == "vector" else int(bool(self.order))

    def columns(self, inputs: Sequence[Column]) -> Iterator[DerivedColumn]:
        def derived(part: str, detail: str = "", useful: bool = True) -> DerivedColumn:
            name = f"{inputs[self.source].name}: {part} {detail}".removesuffix(" ")
            return DerivedColumn(
                name, "number" if useful else "empty", source=self.source, part=part
            )

        if self.kind == "date":
            useful = dates.repeating(self.least, self.greatest)
            yield from (derived(part, useful=useful[at]) for at, part in enumerate(dates.CYCLES))
            yield from (derived("days since", inputs[other].name) for other in self.since)
        elif self.kind == "vector":
            yield from (derived("element", str(element)) for element in range(self.size))
        elif self.order:
            yield derived("rank")

    def fill(self, matrix: Doubles, place: slice, cells: Cells, column: Column) -> None:
        """Write its part of a matrix that has the user's columns already."""
        own = matrix[:, self.source]
        if self.kind == "date":
            days = (own[:, None] - matrix[:, self.since]) / dates.DAY
            matrix[:, place] = np.hstack([dates.date_parts(own, self.zone, self.offset), days])
        elif self.kind == "vector":
            matrix[:, place] = cells.elements
        elif self.kind == "words":
            cells = as_levels(cells)
            (counts, slots), at = (
                words.tokenise([*cells.levels, ""], self.size),
                level_places(cells),
            )
            matrix[:, place], counts[-1] = slots[at], np.nan
            if column.kind == "text":
                own[:] = counts[at]
        elif self.order:
            cells = as_levels(cells)
            ranks = [self._ranks.get(level, np.nan) for level in cells.levels]
            matrix[:, place.start] = np.array([*ranks, np.nan])[level_places(cells)]

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {level: rank for rank, level in enumerate(self.order, 1)}

    def check(self, inputs: Sequence[Column], most: int) -> None:
        """Raise ValueError unless this fits the columns. It came from a file."""
        require(all(0 <= at < len(inputs) for at in (self.source, *self.since)), "derived columns")
        kinds = {"categorical": ["category"], "words": ["category", "text"]}
        require(inputs[self.source].kind in kinds.get(self.kind, [self.kind]), "derived columns")
        largest = {"vector": most, "words": words.MOST_SLOTS}.get(self.kind, 0)
        require(min(largest, 1) <= self.size <= largest, "derived columns")
        require(self.kind == "categorical" or not self.order, "derived columns")
        ends = (1 + len(dates.CYCLES)) * (self.kind == "date")
        require(len(self.least) == len(self.greatest) == ends, "date ranges")
        require(len(self.since) < _PAIRED_DATES and abs(self.offset) < dates.DAY, "dates")
        require(not self.zone or dates.is_zone(self.zone), "time zone")
