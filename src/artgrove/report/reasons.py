"""The report's reasons: means over groups of rows, so that no single row is shown."""

from typing import Any, NamedTuple

import numpy as np

from artgrove.explain.conditions import Condition
from artgrove.explain.dependence import groups_of, sampled_contributions, usual_output
from artgrove.explain.explanation import contribution_text

_COLUMNS = 6
_RANGES = 5


class MeanReason(NamedTuple):
    condition: Condition
    support: float
    label: Any  # None for a number
    contribution: str


def mean_reasons(model: Any, X: Any) -> list[MeanReason]:
    """For each of the columns that contribute most, its highest and its lowest group."""
    if not hasattr(model, "contributions"):
        return []
    matrix, found = sampled_contributions(model, X)
    sizes, labels, reasons = abs(found).mean(axis=0), getattr(model, "classes_", None), []
    for place in np.argsort(-sizes.sum(axis=1), kind="stable")[:_COLUMNS]:
        groups = groups_of(model.state_.schema.inputs[place], matrix[:, place], _RANGES)
        if len(groups) < 2 or not sizes[place].any():
            continue
        output = usual_output(model, found[:, place])
        means = np.array([found[group.members, place, output].mean() for group in groups])
        for at in dict.fromkeys([means.argmax(), means.argmin()]):
            (condition, members), text = groups[at], contribution_text(means[at], labels is None)
            label = None if labels is None else labels[output]
            reasons.append(MeanReason(condition, members.mean(), label, text))
    return reasons
