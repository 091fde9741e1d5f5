"""Take the names of rare levels out of a file that is handed on. They are often names or IDs."""

from typing import Any

from artgrove.core.estimator import State
from artgrove.encoding.features import OWN_LEVELS
from artgrove.encoding.parsing import FEWEST_ROWS


def rare_levels(state: State) -> list[str]:
    """Those that no column has often, and that are no part of a declared order."""
    inputs, counts = state.schema.inputs, state.all_level_counts()
    named = {level for one in state.schema.derivations or () for level in one.order}
    if counts is None:  # format 1 has no counts, but it lists the commonest first
        named.update(level for column in inputs for level in column.levels[:OWN_LEVELS])
    else:
        for column, rows in zip(inputs, counts.by_column(), strict=True):
            pairs = zip(column.levels, (rows >= FEWEST_ROWS).tolist(), strict=False)
            named.update(level for level, common in pairs if common)
    return [level for column in inputs for level in column.levels if level not in named]


def rename_levels(data: Any, levels: list[str]) -> None:
    """Number these levels in place of their names, in every column of a model's plain data."""
    names = {level: f"(rare level {at})" for at, level in enumerate(levels, 1)}
    parts = [data]
    while parts:
        if isinstance(part := parts.pop(), list):
            parts += part
        elif isinstance(part, dict) and part.get("kind") == "column":
            part["levels"] = [names.get(level, level) for level in part["levels"]]
        elif isinstance(part, dict):
            parts += part.values()
