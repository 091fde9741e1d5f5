"""Put a model's features and boxes in the user's columns, units and labels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from artgrove.encoding.coding import scaled
from artgrove.encoding.features import MISSING, VALUE, Coding
from artgrove.encoding.rounding import roundest
from artgrove.encoding.schema import Column, Schema
from artgrove.explain.conditions import moment_of
from artgrove.explain.reasons import Box, Span
from artgrove.io.text import plural
from artgrove.kernels.arrays import Doubles, Flags, Longs


class Question(NamedTuple):
    """Rows whose answers are to be explained."""

    schema: Schema
    labels: list[Any]  # the classes, as the user knows them
    matrix: Doubles
    best: Longs
    contenders: Flags  # (rows, classes): those that tie for second place

    @classmethod
    def of(
        cls, schema: Schema, labels: list[Any], matrix: Doubles, proba: Doubles, best: Longs
    ) -> "Question":
        others = np.where(np.arange(len(labels)) == best[:, None], -1, proba)
        contenders = (others == others.max(axis=1, keepdims=True)) & (others >= 0)
        return cls(schema, labels, matrix, best, contenders)

    def runner_up(self, row: int) -> Any:
        return next((self.labels[tied] for tied in np.flatnonzero(self.contenders[row])), None)


def cell_of(column: Column, value: float) -> Any:
    """A cell of the matrix as the user would write it."""
    if np.isnan(value):
        return None
    if column.kind == "category":
        return column.levels[int(value)] if value >= 0 else "(an unseen level)"
    if column.kind == "date":
        with suppress(OverflowError):
            return moment_of(value)
    return value > 0.5 if column.kind == "boolean" else value


def value_of(column: Column, value: float) -> Any:
    """The matrix keeps no text and no whole vector, so those are described."""
    if column.kind not in ("text", "vector") or np.isnan(value):
        return cell_of(column, value)
    return f"({plural(int(value), 'word')})" if column.kind == "text" else "(a vector)"


def positive_shares(names: list[str], sizes: Doubles) -> dict[str, float]:
    """The columns whose sizes are above 0, largest first, each with its share of those."""
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 0)]
    shares = (sizes[order] / sizes[order].sum()).tolist()
    return {names[place]: share for place, share in zip(order, shares, strict=True)}


class Wording:
    def __init__(
        self, schema: Schema, coding: Coding, bounds: Callable[[int], tuple[Doubles, Doubles]]
    ) -> None:
        """`bounds` gives, in the user's units, the least and most that a box's corners can be."""
        self.schema, self.coding, self._bounds = schema, coding, bounds
        self._raw = coding.unweighted()
        self._boxes: dict[int, tuple[dict[str, Span], Doubles]] = {}
        self._levels: dict[int, tuple[Longs, Doubles]] = {}

    def box(self, number: int, label: Any, rows: float, cells: Doubles) -> Box:
        """One of the model's boxes, as it stands to a row of the matrix."""
        if number not in self._boxes:
            least, most = self._bounds(number)
            spans = self._spans(least, most)
            self._boxes[number] = spans, np.array([least[0], most[1]])
        spans, (low, high) = self._boxes[number]
        coding, width = self.coding, len(low)
        numbers = np.where(np.isnan(cells[coding.column]), coding.argument, cells[coding.column])
        flags = scaled(self._raw, cells[None])[0, :width]
        apart = np.where(
            coding.role[:width] == VALUE,
            (numbers[:width] < low) | (numbers[:width] > high),
            (flags < np.rint(low)) | (flags > np.rint(high)),
        )
        places = np.unique(coding.column[:width][apart])
        outside = tuple(self.schema.columns[place].title for place in places)
        return Box(label, float(rows), dict(spans), outside)

    def by_column(self, credits: Doubles) -> Doubles:
        """The sum of the features' credits for each of the user's columns, less rounding noise."""
        columns = self.schema.sources[self.coding.column[: len(credits)]]
        sums = np.bincount(columns, credits[: len(columns)], len(self.schema.inputs))
        return np.where(abs(sums) > 1e-9 * abs(sums).max(), sums, 0)

    def level_features(self, place: int) -> tuple[Longs, Doubles]:
        """A category's features, and their values for each of its levels, then for a gap."""
        if place not in self._levels:
            features = np.flatnonzero(self.coding.column == place)
            own = self._raw.take(features)._replace(column=np.zeros_like(features))
            codes = np.r_[np.arange(len(self.schema.columns[place].levels)), np.nan][:, None]
            self._levels[place] = features, scaled(own, codes)
        return self._levels[place]

    def _spans(self, least: Doubles, most: Doubles) -> dict[str, Span]:
        width = least.shape[1]
        low, high = (least + most) / 2
        columns, roles = self.coding.column[:width], self.coding.role[:width]
        gappy = set(columns[(roles == MISSING) & (high > 0.5)].tolist())
        number_of = {int(columns[feature]): feature for feature in np.flatnonzero(roles == VALUE)}
        spans = {}
        for place in np.unique(columns).tolist():
            column, missing = self.schema.columns[place], place in gappy
            if column.kind == "category":
                features, table = self.level_features(place)
                features, table = features[features < width], table[:-1, features < width]
                held = (np.rint(low[features]) <= table) & (table <= np.rint(high[features]))
                levels = sorted(column.levels[code] for code in np.flatnonzero(held.all(axis=1)))
                spans[column.name] = Span(levels=tuple(levels), missing=missing)
            elif place in number_of:
                bounds = least[:, number_of[place]], np.nextafter(most[:, number_of[place]], np.inf)
                pairs, date = np.transpose(bounds).tolist(), column.kind == "date"
                ends = [cell_of(column, roundest(start, stop, date)) for start, stop in pairs]
                if column.kind == "boolean":
                    spans[column.name] = Span(levels=tuple(dict.fromkeys(ends)), missing=missing)
                else:
                    spans[column.title] = Span(ends[0], ends[1], missing=missing)
            elif column.kind == "vector":
                spans[column.name] = Span(levels=("a vector",), missing=missing)
            else:
                spans[column.title] = Span(levels=(), missing=missing)
        return spans
