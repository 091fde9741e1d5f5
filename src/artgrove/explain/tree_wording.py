"""A tree's cuts and boxes in the user's columns and units."""

from typing import Any, NamedTuple

import numpy as np

from artgrove.encoding.features import MISSING, VALUE
from artgrove.encoding.rounding import roundest
from artgrove.encoding.schema import Schema
from artgrove.explain.conditions import Condition
from artgrove.explain.reasons import Box
from artgrove.explain.wording import Wording, cell_of
from artgrove.kernels.arrays import Doubles
from artgrove.trees.forest import Cut, Forest


class CutWords(NamedTuple):
    text: str
    columns: tuple[str, ...]
    threshold: Any = None  # of a cut on one number or date


class TreeWording(Wording):
    def __init__(self, schema: Schema, forest: Forest) -> None:
        super().__init__(schema, forest.quantizer.coding, self._corner_bounds)
        self.forest = forest

    def tree_box(self, number: int, label: object, cells: Doubles) -> Box:
        return self.box(number, label, self.forest.box_weights[number], cells)

    def cut(self, cut: Cut, above: bool, cells: Doubles | None = None, slack: int = 0) -> CutWords:
        """One side of a cut. Its threshold may move by `slack` steps, but never past the row."""
        places = self.coding.column[cut.features]
        names = [self.schema.names[source] for source in self.schema.sources[places]]
        titles = [self.schema.columns[place].title for place in places]
        if not cut.oblique:
            condition = self._condition(cut.features[0], cut.level, above, cells, slack)
            column, end = self.schema.columns[self.coding.column[cut.features[0]]], condition.bound
            numeric = column.kind in ("number", "date", "text") and np.isfinite(end)
            return CutWords(str(condition), (names[0],), cell_of(column, end) if numeric else None)
        # It adds up scaled features, so its level has no units.
        terms = " ".join(
            ("− " if sign < 0 else "+ ")
            + (name if self.coding.role[one] == VALUE else f"({self._condition(one, 0, True)})")
            for one, sign, name in zip(cut.features, cut.coefficients, titles, strict=True)
        )
        text = f"a weighted sum is {'high' if above else 'low'}: {terms}"
        return CutWords(text, tuple(dict.fromkeys(names)))

    def _condition(
        self, feature: int, level: int, above: bool, cells: Doubles | None = None, slack: int = 0
    ) -> Condition:
        coding, place = self.coding, self.coding.column[feature]
        column, stand_in = self.schema.columns[place], coding.argument[feature]
        if coding.role[feature] == MISSING:
            return Condition(column.name, "number", low=np.inf if above else -np.inf, missing=above)
        cell = 0.0 if cells is None else cells[place]
        gaps = bool(np.isnan(cell) or (coding.role[coding.column == place] == MISSING).any())
        if coding.role[feature] != VALUE:
            features, table = self.level_features(place)
            codes = np.flatnonzero(table[:-1, features.searchsorted(feature)])
            levels, negated = tuple(sorted(column.levels[code] for code in codes)), not above
            gaps &= negated
            return Condition(column.name, "category", levels=levels, negated=negated, missing=gaps)
        steps = np.array([[level - slack], [level + slack + 1]])
        ends = self.forest.quantizer.inverse(steps, np.array([feature]))[:, 0]
        if cells is not None:
            cell = stand_in if np.isnan(cell) else cell
            ends = ends.clip(max=np.nextafter(cell, -np.inf)) if above else ends.clip(min=cell)
        low, high = ends.tolist()
        bound = 0.0 if column.kind == "boolean" else roundest(low, high, column.kind == "date")
        low, high = (bound, np.inf) if above else (-np.inf, bound)
        missing = gaps and low < stand_in <= high
        return Condition(column.title, column.kind, low, high, missing=missing)

    def _corner_bounds(self, box: int) -> tuple[Doubles, Doubles]:
        return self.forest.box_corners(box, -0.501), self.forest.box_corners(box, 0.501)
