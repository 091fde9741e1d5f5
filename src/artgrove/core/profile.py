"""A small sample of each column that a model has learned, and how later rows differ from it."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from math import log, sqrt
from typing import NamedTuple

import numpy as np
import scipy

from artgrove.encoding.coding import spread_sample
from artgrove.encoding.column import Column
from artgrove.encoding.record import Record
from artgrove.encoding.schema import Schema
from artgrove.io.non_data import is_id_name
from artgrove.io.text import amount
from artgrove.kernels.arrays import Doubles, Flags
from artgrove.kernels.checks import require, within
from artgrove.kernels.jit import plain_kernel

FEWEST_ROWS = 20  # in which a shift is looked for
TIME_NAME = re.compile(r"(?i)(.*[\W_])?(year|month|week|day|date|time|timestamp|period|wave)")
_MOST_VALUES, _FEWEST_VALUES, _CELLS = 256, 96, 2**16
_QUICK_ROWS = 128
_ALPHA = 1e-6  # of each test, so that thousands of columns raise no false alarm
_NAMED, _GROSS = 0.6, 0.1  # what is left of the usual share of present or known cells
_DISTANCE = 0.5  # Kolmogorov-Smirnov
_FACTOR = 5.0
_OUTSIDE = 0.25
_MANY_LEVELS = 100
_DECADE = 3.2e8  # seconds


class Shift(NamedTuple):
    column: str
    cause: str  # "missing", "new levels", "scale", "constant", "range" or "distribution"
    detail: str
    gross: bool  # a fault in the data is likelier than a change in the world


@dataclass
class Profile(Record):
    values: Doubles  # an even sample. Each column is sorted apart, so no row is a real one
    advancing: Flags  # columns in which later rows have new values by nature, as an ID does
    rows: int  # learned so far

    @classmethod
    def learn(cls, schema: Schema, matrix: Doubles) -> "Profile":
        count = len(schema.inputs)
        sample = matrix[spread_sample(len(matrix), _size(count)), :count]
        cut = len(sample) * 4 // 5
        advancing = np.zeros(count, bool)
        if len(sample) >= FEWEST_ROWS:
            advancing = (sample[cut:] > np.fmax.reduce(sample[:cut])).mean(axis=0) > 0.4
        for at, column in enumerate(schema.inputs):
            if column.levels:
                cells, cut = matrix[:, at], len(matrix) * 4 // 5
                many = len(column.levels) > _MANY_LEVELS
                advancing[at] = many and np.isin(cells[cut:], cells[:cut]).mean() < 0.5
            else:
                advancing[at] |= is_id_name(column.name) or bool(TIME_NAME.fullmatch(column.name))
        return cls(np.sort(sample, axis=0), advancing, len(matrix))

    def updated(self, matrix: Doubles) -> "Profile":
        """New rows take their share of the sample."""
        count, rows = len(self.advancing), self.rows + len(matrix)
        size = min(_size(count), len(self.values) + len(matrix))
        # Counted on a log scale, so that single rows add up to their share too.
        due = int(size * log(rows)) - int(size * log(self.rows))
        taken = max(min(due, -(-size * len(matrix) // rows), len(matrix)), size - len(self.values))
        if taken == 0:
            return replace(self, rows=rows)
        rng = np.random.default_rng(rows)
        staying = self.values[rng.permutation(len(self.values))[: size - taken]]
        arriving = matrix[rng.choice(len(matrix), taken, replace=False), :count]
        return replace(self, values=np.sort(np.vstack([staying, arriving]), axis=0), rows=rows)

    def shifts(self, schema: Schema, matrix: Doubles, among: Flags | None = None) -> list[Shift]:
        """`schema` is the model's before these rows. `among` narrows the columns to look at."""
        places = range(len(self.advancing)) if among is None else np.flatnonzero(among).tolist()
        found = (self._shift(at, schema.inputs[at], matrix[:, at]) for at in places)
        return list(filter(None, found)) if len(matrix) >= FEWEST_ROWS else []

    def gross_shifts(self, schema: Schema, matrix: Doubles) -> list[Shift]:
        """Quick enough for every batch: a few sums over a few rows clear most columns."""
        sample = matrix[spread_sample(len(matrix), _QUICK_ROWS), : len(self.advancing)]
        suspect = _suspects(np.array(sample, order="C"), self._summary)
        if not suspect.any():
            return []
        return [shift for shift in self.shifts(schema, sample, suspect) if shift.gross]

    @cached_property
    def _summary(self) -> Doubles:
        ends = self.values[0], np.fmax.reduce(self.values)
        return np.vstack([_present_and_magnitude(np.array(self.values, order="C")), *ends])

    def _shift(self, at: int, column: Column, cells: Doubles) -> Shift | None:
        learned = self.values[:, at]
        old, new = learned[~np.isnan(learned)], np.sort(cells[~np.isnan(cells)])
        now, before = len(new) / len(cells), len(old) / len(learned)
        found = None
        if now < _NAMED * before and _is_lower(len(new), len(cells), len(old), len(learned)):
            detail = f"{1 - now:.0%} of its cells are missing, against {1 - before:.0%} in training"
            found = "missing", detail, now <= _GROSS * before
        elif min(len(old), len(new)) == 0:
            pass
        elif column.kind == "date":
            if np.median(new) < old[0] - 2 * np.ptp(old) - _DECADE:
                found = "range", "its dates lie long before those learned", True
        elif column.kind == "category" and not self.advancing[at]:
            found = _level_shift(old, new, len(column.levels), self.rows * before)
        elif column.kind in ("number", "boolean"):
            found = _scale_shift(old, new, self.advancing[at])
            found = found or (None if self.advancing[at] else _value_shift(old, new))
        return Shift(column.name, *found) if found else None

    def check(self, schema: Schema) -> None:
        values, count = self.values, len(schema.inputs)
        require(values.shape[1:] == self.advancing.shape == (count,), "profile")
        require(0 < len(values) <= min(self.rows, _size(count)), "profile")
        require(within(values[~np.isnan(values)], -1e300, 1e300), "profile")


_Found = tuple[str, str, bool] | None


def _level_shift(old: Doubles, new: Doubles, levels: int, rows: float) -> _Found:
    known = new[(new >= 0) & (new < levels)]
    # By Good and Turing, new levels are as common as those seen once, which are no more than all.
    usual, share = max(1 - levels / rows, 0), len(known) / len(new)
    if share < _NAMED * usual and _is_lower(len(known), len(new), int(usual * len(old)), len(old)):
        detail = f"{1 - share:.0%} of its cells have levels that the model never saw"
        return "new levels", detail, share <= _GROSS * usual
    if len(known) and _differ(old, known):
        return "distribution", "its levels come in other proportions", False
    return None


def _scale_shift(old: Doubles, new: Doubles, advancing: bool) -> _Found:
    """Zeros are the same in any unit, so they are left out."""
    old, new = (np.sort(np.log(abs(values[values != 0]))) for values in (old, new))
    if min(len(old), len(new)) == 0:
        return None
    change = new.mean() - old.mean()
    if abs(change) < log(_FACTOR) or not _differ(old, new):
        return None
    # A count that has gone on is larger too, but no more spread out.
    if advancing and (abs(change) < log(10 * _FACTOR) or new.std() < old.std() / 2):
        return None
    factor = amount(float(f"{np.exp(min(abs(change), 700)):.1g}"))
    way = "larger" if change > 0 else "smaller"
    return "scale", f"its values are about {factor} times {way}, as if in another unit", True


def _value_shift(old: Doubles, new: Doubles) -> _Found:
    middle, span = float(np.median(new)), np.ptp(old)
    inside = int(np.count_nonzero((old[0] <= new) & (new <= old[-1])))
    if new[0] == new[-1] and _is_lower(0, len(new), int((old != middle).sum()), len(old)):
        return "constant", f"every value is {amount(middle)}", False
    if inside <= (1 - _OUTSIDE) * len(new) and _is_lower(inside, len(new), len(old) - 2, len(old)):
        usual = f"{amount(old[0])} to {amount(old[-1])}"
        far = span > 0 and not old[0] - 3 * span <= middle <= old[-1] + 3 * span
        return "range", f"{1 - inside / len(new):.0%} of its values are outside {usual}", bool(far)
    if _differ(old, new):
        detail = f"its median is {amount(middle)}, against {amount(np.median(old))} in training"
        return "distribution", detail, False
    return None


def _is_lower(count: int, rows: int, usual_count: int, usual_rows: int) -> bool:
    """Fisher's exact test of two shares."""
    return bool(
        scipy.stats.hypergeom.cdf(count, rows + usual_rows, count + usual_count, rows) < _ALPHA
    )


def _differ(old: Doubles, new: Doubles) -> bool:
    """Whether two sorted samples are far apart, and further than sampling would put them."""
    both = np.r_[old, new]
    gaps = old.searchsorted(both, "right") / len(old) - new.searchsorted(both, "right") / len(new)
    noise = sqrt(log(2 / _ALPHA) / 2 * (1 / len(old) + 1 / len(new)))
    return bool(abs(gaps).max() >= max(_DISTANCE, noise))


@plain_kernel
def _present_and_magnitude(sample: Doubles) -> Doubles:
    """Each column's share of present cells, and the mean log size of those that are not 0."""
    found = np.empty((2, sample.shape[1]))
    for column in range(sample.shape[1]):
        present, count, logs, product = 0, 0, 0.0, 1.0
        for row in range(len(sample)):
            size = abs(sample[row, column])
            present, count = present + (size >= 0), count + (size > 0)
            if not 1e-7 < product < 1e7:  # a logarithm for each cell would take most of the time
                logs, product = logs + log(product), 1.0
            product *= max(size, 1e-300) if size > 0 else 1.0
        found[0, column] = present / len(sample)
        found[1, column] = (logs + log(product)) / count if count > 4 else np.nan
    return found


@plain_kernel
def _suspects(sample: Doubles, usual: Doubles) -> Flags:
    """`usual` has `_present_and_magnitude` of the learned rows, then their least and greatest."""
    own, found = _present_and_magnitude(sample), np.empty(sample.shape[1], np.bool_)
    for at in range(len(found)):
        outside = 0
        for row in range(len(sample)):
            outside += (sample[row, at] < usual[2, at]) | (sample[row, at] > usual[3, at])
        emptier = own[0, at] < _NAMED * usual[0, at]
        rescaled = abs(own[1, at] - usual[1, at]) > log(_FACTOR)
        found[at] = emptier | rescaled | (2 * outside > len(sample))
    return found


def _size(columns: int) -> int:
    return min(max(_CELLS // columns, _FEWEST_VALUES), _MOST_VALUES)
