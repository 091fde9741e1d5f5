"""One row's reasons, and how a column's contribution depends on its value."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import PercentFormatter

from artgrove.encoding.dates import DAY
from artgrove.encoding.tables import as_table, take_rows
from artgrove.explain.dependence import groups_of, sampled_contributions, usual_output
from artgrove.explain.explainer import MOST_REASONS
from artgrove.explain.explanation import contribution_text
from artgrove.explain.reasons import cell_text
from artgrove.explain.wording import cell_of
from artgrove.plot.style import (
    ACCENT,
    COLOURS,
    INK,
    PALE,
    as_typed,
    column_title,
    label_ticks,
    new_axes,
)

_RANGES = 12


def contributions(model: Any, X: Any, row: int = 0, *, ax: Axes | None = None) -> Axes:
    """The largest reasons for one row of `X`, as steps from the baseline to the answer."""
    model._fitted()
    if not hasattr(model, "explain"):
        raise TypeError(f"A {type(model).__name__} gives no reasons.")
    table = as_table(X)
    if not (isinstance(row, Integral) and 0 <= row < len(table)):
        raise ValueError(f"row must be from 0 to {len(table) - 1}, not {row!r}.")
    (found,) = model.explain(take_rows(table, np.array([row])))
    terms, start, number = found.terms(MOST_REASONS - 1), found.baseline or 0, bool(found.interval)
    sizes = np.array([size for _, size in terms])
    ax = ax or new_axes(7.5, 1.5 + 0.32 * len(terms))
    colours = [ACCENT if size > 0 else COLOURS[1] for size in sizes]
    ends = start + sizes.cumsum()
    ax.use_sticky_edges = False
    ax.barh(range(len(terms)), sizes, 0.65, ends - sizes, color=colours)
    for line, (size, end) in enumerate(zip(sizes.tolist(), ends.tolist(), strict=True)):
        text, at = contribution_text(size, number), (max(end, end - size), line)
        ax.annotate(text, at, (4, 0), textcoords="offset points", va="center", size=8, c=INK)
    ax.axvline(start, color=PALE, zorder=0)
    ax.axvline(start + sizes.sum(), color=PALE, ls="--", zorder=0)
    label_ticks(ax.yaxis, [text for text, _ in terms], 48)
    ax.set_ylim(max(len(terms), 1) - 0.4, -0.6)
    ax.margins(x=0.14)
    as_typed(ax.set_title("", loc="left"), f"Prediction: {found.answer_text()}", 70)
    as_typed(ax.xaxis.label, found.title(), 80)
    if not number:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def dependence(
    model: Any, X: Any, column: str | int, *, label: Any = None, ax: Axes | None = None
) -> Axes:
    """A column's contribution against its value: a dot for each of up to 1,000 rows, and means.

    `label` is the class, by default the one that the column moves most; of two, the rarer.
    """
    schema = model._fitted().schema
    place = schema.names.index(column) if column in schema.names else column
    if not (isinstance(place, Integral) and 0 <= int(place) < len(schema.names)):
        raise ValueError(f"column is {column!r}, which is no column of the model.")
    if (own := schema.inputs[place]).kind == "vector":
        raise ValueError(f"Column {own.name!r} holds vectors, which have no range to draw.")
    labels = model.classes_.tolist() if hasattr(model, "classes_") else []
    if label is not None and label not in labels:
        raise ValueError(f"label is {label!r}, which is no class of the model.")
    matrix, found = sampled_contributions(model, X)
    output = usual_output(model, found[:, place]) if label is None else labels.index(label)
    cells, sizes = matrix[:, place], found[:, place, output]
    groups = groups_of(own, cells, _RANGES)
    axis: Axis
    other: Axis
    dots: dict[str, Any] = {"s": 8, "color": ACCENT, "alpha": 0.35, "linewidths": 0}
    if own.kind in ("category", "boolean"):
        ax = ax or new_axes(6.4, 1.5 + 0.32 * len(groups))
        groups.sort(key=lambda group: sizes[group.members].mean())
        for line, (_, members) in enumerate(groups):
            ax.scatter(sizes[members], line + np.linspace(-0.25, 0.25, members.sum()), **dots)
        ax.plot([sizes[one.members].mean() for one in groups], range(len(groups)), "D", color=INK)
        shown = [cell_of(own, cells[group.members][0].item()) for group in groups]
        label_ticks(ax.yaxis, list(map(cell_text, shown)))
        ax.axvline(0, color=PALE, zorder=0)
        axis, other = ax.xaxis, ax.yaxis
    else:
        ax, cells = ax or new_axes(), cells / (DAY if own.kind == "date" else 1)
        ax.scatter(cells, sizes, **dots)
        means = [(np.median(cells[members]), sizes[members].mean()) for _, members in groups]
        ax.plot(*np.reshape(means, (-1, 2)).T, "o-", color=INK, ms=4, label="mean")
        if groups and groups[-1].condition.missing:
            ax.axhline(means[-1][1], color=COLOURS[1], ls="--", label="mean where missing")
        ax.axhline(0, color=PALE, zorder=0)
        if own.kind == "date":
            ax.xaxis.axis_date()
            ax.tick_params(axis="x", labelrotation=30)
        ax.legend(frameon=False)
        axis, other = ax.yaxis, ax.xaxis
    as_typed(other.label, column_title(model, own.title), 60)
    target = "the prediction"
    if labels:
        target = f"the probability of {labels[output]}"
        axis.set_major_formatter(PercentFormatter(1))
    as_typed(axis.label, f"contribution to {target}", 70)
    return ax
