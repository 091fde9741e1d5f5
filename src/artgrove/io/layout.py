"""Which of a file's columns are the target, the features, and set aside."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from artgrove.encoding.schema import Column, Schema, folded
from artgrove.encoding.vectors import as_vectors
from artgrove.io.grid import Source, stripped
from artgrove.io.header import Header, distinct_names
from artgrove.io.non_data import INDEX, INDEX_NAME, holds_text, id_reason, is_id_name
from artgrove.io.options import ReadOptions
from artgrove.io.text import listed


class Layout:
    def __init__(
        self, header: Header, width: int, source: Source, options: ReadOptions, derive: bool
    ) -> None:
        self._written = header.names + [""] * (width - len(header.names))
        self._options, self._derive = options, derive
        self.names = distinct_names(self._written)
        self._kinds = source.kinds
        # Pandas and R leave the names above an index empty.
        unnamed = next((place for place, name in enumerate(self._written) if name), 0)
        named = [place for place, name in enumerate(self._written) if INDEX_NAME.fullmatch(name)]
        self._no_features = dict.fromkeys([*range(unnamed), *named], INDEX) | dict(source.aside)
        self.target: int | None = None
        self.features: dict[int, Column] = {}  # by place in the file, in the model's order
        self.set_aside: dict[str, str] = {}  # and why
        self.categorical: set[int] = set()

    def place(self, name: str, role: str) -> int:
        """Letter case counts only where it has to."""
        places = [place for place, own in enumerate(self._written) if own == name]
        places = places or [p for p, own in enumerate(self.names) if folded(own) == folded(name)]
        if len(places) > 1:
            raise ValueError(f"More than one column is named {name!r}, which is {role}.")
        if not places:
            raise ValueError(
                f"No column is named {name!r}, which is {role}. The columns are "
                f"{listed(self.names, 30)}."
            )
        return places[0]

    def _flagged(self, flag: str) -> set[int]:
        """A flag names one column, or several with commas between."""
        given: Sequence[str] = getattr(self._options, flag)
        names = [name for one in given for name in ([one] if one in self.names else one.split(","))]
        return {self.place(name, f"given to --{flag}") for name in names}

    def choose(self, frame: pl.DataFrame) -> None:
        """Take as features, for a new model, all columns that may hold information."""
        self.categorical, numeric = self._flagged("categorical"), self._flagged("numeric")
        ignored, text = self._flagged("ignore"), self._flagged("text")
        if text and not self._derive:
            raise ValueError(
                "--text needs a model that learns from words: a grove, of all columns."
            )
        if both := text & (self.categorical | numeric):
            raise ValueError(
                f"Column {self.names[min(both)]!r} is given to --text and as another type."
            )
        kept = self._flagged("keep") | self.categorical | numeric
        headed = any(self._written)
        declared = {place for place, kind in self._kinds.items() if kind == "category"}
        self.categorical |= declared - numeric - text
        for place, (name, cells) in enumerate(zip(self.names, frame, strict=False)):
            if place == self.target:
                continue
            if place in ignored:
                self.set_aside[name] = "--ignore"
            elif self._derive and cells.dtype.is_nested() and as_vectors(cells, name):
                self.features[place] = Column(name, "vector")
            elif cells.dtype.is_nested() or cells.dtype == pl.Binary:
                self.set_aside[name] = "not single values"
            elif place in text:
                self.features[place] = Column(name, "text")
            elif place not in kept and (reason := self._reason_to_skip(place, cells, headed)):
                self.set_aside[name] = f"{reason}; --keep uses it"
            elif place in self.categorical:
                self.features[place] = Column(name, "category")
            else:
                kind = "number" if place in numeric else self._kinds.get(place, "empty")
                self.features[place] = Column(name, kind)
        if not self.features:
            aside = listed(f"{name} ({why})" for name, why in self.set_aside.items())
            hint = f"Set aside: {aside}." if aside else "If it has more, pass --separator."
            raise ValueError(f"The table has no column to learn from. {hint}")

    def _reason_to_skip(self, place: int, cells: pl.Series, headed: bool) -> str | None:
        written = self._written[place]
        if headed and not written and 2 * stripped(cells).count() < len(cells):
            return "no name, and mostly empty"
        if place in self._no_features:
            return self._no_features[place]
        if len(self.names) - (self.target is not None) == 1:
            return None
        name = written or self.names[place]
        reason = id_reason(name, cells)
        is_text = reason and self._derive and not is_id_name(name) and holds_text(stripped(cells))
        return None if is_text else reason

    def match(self, schema: Schema) -> None:
        """Find a fitted model's columns: by name, or by position if either side has no names."""
        self.categorical, ignored = self._flagged("categorical"), self._flagged("ignore")
        headed, own = any(self._written), set(schema.names)
        if own <= set(self.names) or (schema.named and headed):
            places = schema.locate(self.names)
        else:
            places = [p for p in range(len(self.names)) if p != self.target and p not in ignored]
            if len(places) > len(own):
                places = [place for place in places if place not in self._no_features]
            if len(places) != len(own):
                raise ValueError(
                    f"The model takes {len(own):,} columns by position, and the table has "
                    f"{len(places):,}. Name those that are not for the model with --ignore."
                )
        used = set(places)
        if self.target is not None and self.target in used:
            raise ValueError(
                f"The model reads {self.names[self.target]!r} to predict, so it cannot be the "
                "--target. For another target, train a new model."
            )
        originals = {self._written[place] for place in used}
        for place, (name, written) in enumerate(zip(self.names, self._written, strict=True)):
            if place not in used and place != self.target:
                if written and name != written and written in originals:
                    raise ValueError(f"More than one column is named {written!r}.")
                self.set_aside[name] = "not in the model"
        for place, column in zip(places, schema.inputs, strict=True):
            as_codes = column.kind == "empty" and place in self.categorical
            self.features[place] = replace(column, kind="category") if as_codes else column
