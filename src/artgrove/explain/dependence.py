"""How a column's contribution depends on its value, over many rows."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from artgrove.core import progress
from artgrove.encoding.coding import spread_sample
from artgrove.encoding.rounding import roundest
from artgrove.encoding.schema import Column
from artgrove.explain.conditions import Condition
from artgrove.explain.explanation import MIN_SAMPLES_LEAF
from artgrove.kernels.arrays import Doubles, Flags

_ROWS, _CELLS = 1000, 2**23  # and rows × columns × classes
_LEVELS = 20


class Group(NamedTuple):
    """Rows with one level, or with numbers in one range."""

    condition: Condition
    members: Flags


def sampled_contributions(model: Any, X: Any) -> tuple[Doubles, Doubles]:
    """An even sample of the matrix, and its contributions as (rows, columns, outputs)."""
    matrix = model._read(X)
    if not (attribution := getattr(model, "_attribution", lambda: None)()):
        raise TypeError(
            f"A {type(model).__name__} has no contributions: pass a grove or a hierarchy."
        )
    most = np.clip(_CELLS // (model.n_features_in_ * len(attribution.baseline)), 50, _ROWS)
    matrix = matrix[spread_sample(len(matrix), int(most))]
    with progress.listening(None):
        return matrix, attribution.contributions(matrix, model._outputs(matrix)[0])[:, :-1]


def usual_output(model: Any, contributions: Doubles) -> int:
    """The class that a column's (rows, outputs) move most. Two move alike, so then the rarer."""
    if contributions.shape[1] == 2:
        return int(model.state_.class_weights.argmin())
    return int(abs(contributions).sum(axis=0).argmax())


def groups_of(column: Column, cells: Doubles, ranges: int) -> list[Group]:
    """The commonest levels or about so many ranges, then the missing cells. None is small."""
    present, groups = cells[~np.isnan(cells)], []
    if column.kind == "category":
        codes, counts = np.unique(present[present >= 0], return_counts=True)
        for code in codes[np.argsort(-counts, kind="stable")[:_LEVELS]]:
            level = Condition(column.name, "category", levels=(column.levels[int(code)],))
            groups.append(Group(level, cells == code))
    elif column.kind != "vector" and len(present):
        around = (np.arange(1, ranges)[:, None] + [-0.25, 0.25]) / ranges
        ends = np.quantile(present, around, method="lower").tolist()
        cuts = {roundest(low, high, column.kind == "date") for low, high in ends}
        cuts = {0.0} if column.kind == "boolean" else cuts
        for low, high in pairwise([-np.inf, *sorted(cuts), np.inf]):
            members = (low < cells) & (cells <= high)
            groups.append(Group(Condition(column.title, column.kind, low, high), members))
    missing = Condition(column.name, "number", low=np.inf, missing=True)
    groups.append(Group(missing, np.isnan(cells)))
    return [group for group in groups if group.members.sum() >= MIN_SAMPLES_LEAF]
