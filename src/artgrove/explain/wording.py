"""Put a model's features and boxes in the user's columns, units and labels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from artgrove.encoding.features import MISSING, VALUE, Coding, encode
from artgrove.encoding.schema import Column, Schema
from artgrove.explain.conditions import moment_of
from artgrove.explain.reasons import Box, Evidence, Explanation, Span
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.kernels.boxes import Choice

_DAY = 86_400
_DIGITS = 15
_TIE_BREAK = 1e-3  # what a box's size counts for under Weber choice, where it settles ties


class Question(NamedTuple):
    """Rows whose answers are to be explained."""

    schema: Schema
    labels: list[Any]  # the classes, as the user knows them
    matrix: Doubles
    best: Longs
    contenders: Flags  # (rows, classes): those that tie for second place

    @classmethod
    def of(
        cls, schema: Schema, labels: list[Any], matrix: Doubles, chances: Doubles, best: Longs
    ) -> "Question":
        others = np.where(np.arange(len(labels)) == best[:, None], -1, chances)
        contenders = (others == others.max(axis=1, keepdims=True)) & (others >= 0)
        return cls(schema, labels, matrix, best, contenders)

    def answered(self, row: int, evidence: Evidence, chances: Doubles) -> Explanation:
        cells = map(cell_of, self.schema.columns, self.matrix[row].tolist())
        return Explanation(
            **vars(evidence),
            prediction=self.labels[self.best[row]],
            probability=float(chances[self.best[row]]),
            runner_up_probability=float(chances.max(where=self.contenders[row], initial=0)),
            values=dict(zip(self.schema.names, cells, strict=True)),
        )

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


def roundest(low: Doubles, high: Doubles, dates: Flags) -> Doubles:
    """The number with the fewest digits in each closed interval; for dates, a midnight if any."""
    middle = low / 2 + high / 2
    top = np.floor(np.log10(np.maximum(np.abs(middle), 1e-280))) + 1
    places = np.arange(_DIGITS)[:, None] - top
    up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
    units = np.array([_DAY, 3600, 60, 1])[:, None]
    times = np.where(dates, np.rint(middle / units) * units, np.nan)
    options = np.vstack([0 * middle, times, np.rint(middle * up / down) * down / up, middle])
    first = ((low <= options) & (options <= high)).argmax(axis=0)
    return options[first, np.arange(len(middle))] + 0.0  # which drops the sign of a zero


def box_costs(choice: Choice, gaps: Doubles, sizes: np.ndarray) -> Doubles:
    """`cost_of` for many boxes."""
    if choice.weber:
        return (choice.alpha + gaps) / (choice.alpha + np.maximum(choice.extent - sizes, 0))
    return gaps + choice.alpha * sizes


def cost_terms(corners: Doubles, row: Doubles, weber: bool, alpha: float) -> Doubles:
    """(boxes, features): what each feature adds to each box's cost. Lower is better."""
    low, high = corners[:, 0], corners[:, 1]
    gaps = np.maximum(low, row) - np.minimum(high, row)
    return gaps + (_TIE_BREAK if weber else alpha) * (high - low)


class Wording:
    def __init__(
        self, schema: Schema, coding: Coding, bounds: Callable[[int], tuple[Doubles, Doubles]]
    ) -> None:
        """`bounds` gives, in the user's units, the least and most that a box's corners can be."""
        self.schema, self.coding, self._bounds = schema, coding, bounds
        self.dates = np.array([column.kind == "date" for column in schema.columns])[coding.column]
        self._raw = coding._replace(weight=np.ones(len(coding.column)))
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
        flags = encode(self._raw, cells[None])[0][0, :width]
        apart = np.where(
            coding.role[:width] == VALUE,
            (numbers[:width] < low) | (numbers[:width] > high),
            (flags < np.rint(low)) | (flags > np.rint(high)),
        )
        outside = tuple(
            self.schema.names[place] for place in np.unique(coding.column[:width][apart])
        )
        return Box(label, float(rows), dict(spans), outside)

    def counted(self, credits: Doubles) -> dict[str, float]:
        """The columns whose features have a positive credit in all, each with its share."""
        columns = self.coding.column[: len(credits)]
        sums = np.bincount(columns, credits[: len(columns)], len(self.schema.columns))
        sums = np.where(sums > 1e-9 * np.abs(sums).max(), sums, 0)
        order = np.argsort(-sums, kind="stable")[: np.count_nonzero(sums)]
        shares = (sums[order] / sums.sum()).tolist()
        return {self.schema.names[place]: share for place, share in zip(order, shares, strict=True)}

    def level_features(self, place: int) -> tuple[Longs, Doubles]:
        """A category's features, and their values for each of its levels, then for a gap."""
        if place not in self._levels:
            features = np.flatnonzero(self.coding.column == place)
            own = Coding._make(part[features] for part in self._raw)
            codes = np.r_[np.arange(len(self.schema.columns[place].levels)), np.nan][:, None]
            table = encode(own._replace(column=np.zeros_like(features)), codes)[0]
            self._levels[place] = features, table[:, : len(features)]
        return self._levels[place]

    def _spans(self, least: Doubles, most: Doubles) -> dict[str, Span]:
        width = least.shape[1]
        low, high = (roundest(*ends, self.dates[:width]) for ends in zip(least, most, strict=True))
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
                ends = [cell_of(column, float(end[number_of[place]])) for end in (low, high)]
                spans[column.name] = (
                    Span(levels=tuple(dict.fromkeys(ends)), missing=missing)
                    if column.kind == "boolean"
                    else Span(ends[0], ends[1], missing=missing)
                )
            else:
                spans[column.name] = Span(levels=(), missing=missing)
        return spans
