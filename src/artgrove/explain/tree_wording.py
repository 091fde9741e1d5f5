"""A hierarchy's cuts and boxes in the user's columns and units."""

import numpy as np

from artgrove.encoding.features import MISSING, VALUE, Coding, interpolate_rows
from artgrove.encoding.schema import Schema
from artgrove.explain.reasons import Box, cell_text, levels_text
from artgrove.explain.wording import Wording, cell_of, roundest
from artgrove.grove.ensemble import Ensemble
from artgrove.kernels.arrays import Doubles
from artgrove.trees.kernels.layout import TAIL, UNIT


def in_units(coding: Coding, steps: Doubles) -> Doubles:
    """The inverse of `quantise`, for rows that have a column for each feature."""
    steps = steps + UNIT // 2
    least, greatest = coding.knots[:, 0], coding.knots[:, -1]
    heights = steps.clip(0, UNIT * coding.heights[:, -1])
    tail = np.minimum(np.abs(steps - heights), TAIL - 0.25)
    beyond = np.expm1(np.minimum(TAIL * tail / (TAIL - tail) / UNIT, 300))
    constant = np.maximum(beyond - 1, 0) * np.maximum(np.abs(least), 1)
    with np.errstate(over="ignore"):
        past = np.where(greatest > least, beyond * (greatest - least), constant)
    within = interpolate_rows(coding.heights, coding.knots, heights / UNIT)
    within = np.where(steps >= UNIT * coding.heights[:, -1], greatest, within)
    return (within + np.copysign(past, steps - heights)).clip(-1e300, 1e300)


class TreeWording(Wording):
    def __init__(self, schema: Schema, ensemble: Ensemble) -> None:
        super().__init__(schema, ensemble.space.coding, self._corner_bounds)
        self.forest = ensemble.forest

    def tree_box(self, number: int, label: object, cells: Doubles) -> Box:
        return self.box(number, label, self.forest.mass[number], cells)

    def cut(self, feature: int, level: int, above: bool, cells: Doubles) -> tuple[str, object]:
        """What sent a row to one side of a cut, and the threshold if the cut is on a number."""
        place, role = self.coding.column[feature], self.coding.role[feature]
        column = self.schema.columns[place]
        if role == MISSING:
            return f"{column.name} is {'missing' if above else 'not missing'}", None
        if role != VALUE:
            features, table = self.level_features(place)
            marked = np.flatnonzero(table[:-1, features.searchsorted(feature)])
            levels = levels_text(tuple(sorted(column.levels[code] for code in marked)))
            return f"{column.name} is {'' if above else 'not '}{levels}", None
        missing, stand_in = np.isnan(cells[place]), float(self.coding.argument[feature])
        taken = f" (missing, taken as {cell_text(cell_of(column, stand_in))})" if missing else ""
        if column.kind == "boolean":
            return f"{column.name} is {cell_text(above)}{taken}", None
        own = Coding._make(part[[feature]] for part in self.coding)
        ends = in_units(own, level + np.array([[0.0], [1.0]]))
        # Rounding may move the threshold by half a step, but never past the row.
        value = stand_in if missing else cells[place]
        low, high = ends.clip(max=np.nextafter(value, -np.inf)) if above else ends.clip(min=value)
        threshold = cell_of(column, float(roundest(low, high, self.dates[[feature]])[0]))
        shown = cell_text(threshold, exact=True)
        return f"{column.name} {'>' if above else '≤'} {shown}{taken}", threshold

    def mix(self, features: list[int], signs: list[float], above: bool) -> str:
        """An oblique cut. It adds up scaled features, so its level has no units."""
        terms = (
            f"{'−' if sign < 0 else '+'} {self._feature_name(feature)}"
            for feature, sign in zip(features, signs, strict=True)
        )
        return f"a weighted sum is {'high' if above else 'low'}: {' '.join(terms)}"

    def _feature_name(self, feature: int) -> str:
        if self.coding.role[feature] == VALUE:
            return self.schema.names[self.coding.column[feature]]
        return f"({self.cut(feature, 0, True, np.empty(0))[0]})"

    def _corner_bounds(self, box: int) -> tuple[Doubles, Doubles]:
        width = min(self.forest.corners.shape[2], len(self.coding.column))
        spanned = Coding._make(part[:width] for part in self.coding)
        corners = self.forest.corners[box, :, :width].astype(np.float64)
        return in_units(spanned, corners - 0.501), in_units(spanned, corners + 0.501)
