"""A model's boxes, seen over two of the user's columns."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from artgrove.encoding.coding import spread_sample
from artgrove.encoding.features import VALUE
from artgrove.encoding.labels import extend_labels, places_among
from artgrove.encoding.rows import check_index
from artgrove.explain.explanation import MIN_SAMPLES_LEAF, check_min_samples_leaf, is_shown
from artgrove.explain.structure import Boxes, structure_of
from artgrove.plot.style import COLOURS, PALE, add_legend, as_typed, column_title, new_axes

_DAY = 86400  # matplotlib counts dates in days


def boxes(
    model: Any,
    columns: tuple[str | int, str | int] | None = None,
    X: Any = None,
    y: Any = None,
    *,
    max_boxes: int = 200,
    min_samples_leaf: int = MIN_SAMPLES_LEAF,
    ax: Axes | None = None,
) -> Axes:
    """The fullest boxes over two numeric columns, by default the two that weigh most.

    Rows in `X` are drawn as dots, coloured by `y`. A grove shows one of its hierarchies.
    """
    check_min_samples_leaf(min_samples_leaf)
    found, schema = structure_of(model).boxes(), model.state_.schema
    if found is None:
        raise TypeError(
            f"This {type(model).__name__} has no boxes of its own: pass a network, a grove, "
            "or a hierarchy without a taxonomy or an estimator."
        )
    features = _features(found, [column.name for column in schema.columns], columns)
    places = found.coding.column[features]
    dates = np.array([schema.columns[place].kind == "date" for place in places])
    scale = np.where(dates, _DAY, 1)
    shown = np.argsort(-found.rows, kind="stable")[:max_boxes]
    shown = shown[[is_shown(rows, min_samples_leaf) for rows in found.rows[shown]]]
    classes = getattr(model, "classes_", np.zeros(1))
    common = np.argsort(-np.bincount(found.labels, found.rows, len(classes)), kind="stable")
    named = np.sort(common[: len(COLOURS)])
    colours = to_rgba_array([PALE] * len(classes))
    colours[named] = COLOURS[: len(named)]

    ax = ax or new_axes(6.8, 5.2)
    ends, own = found.corners[shown][:, :, features] / scale, colours[found.labels[shown]]
    outlines = np.stack([ends[:, [0, 1, 1, 0], 0], ends[:, [0, 0, 1, 1], 1]], axis=2)
    faces = own * [1, 1, 1, 0.08]
    ax.add_collection(PolyCollection(list(outlines), facecolors=faces, edgecolors=own, lw=0.9))
    points = (ends[:, 0] == ends[:, 1]).all(axis=1)  # such a box has no outline
    across, up = ends[points, 0].T
    ax.scatter(across, up, s=14, marker="s", facecolors="none", edgecolors=own[points])
    if X is not None:
        matrix = model._read(X)
        dots = to_rgba_array(["grey"] * len(matrix))
        if y is not None and hasattr(model, "classes_"):
            check_index(X, y=y)
            merged, labels = extend_labels(classes, y, len(matrix))
            by_class = to_rgba_array(["grey"] * len(merged))
            by_class[places_among(merged, classes)] = colours
            dots = by_class[labels]
        some = spread_sample(len(matrix))
        across, up = (matrix[some][:, places] / scale).T
        ax.scatter(across, up, s=4, c=dots[some], linewidths=0)
    ax.autoscale_view()
    for axis, place, date in zip((ax.xaxis, ax.yaxis), places, dates, strict=True):
        as_typed(axis.label, column_title(model, schema.columns[place].title), 60)
        if date:
            axis.axis_date()
    limit = f", none of fewer than {min_samples_leaf} rows" * (min_samples_leaf > 1)
    ax.set_title(f"{len(shown):,} of {len(found.rows):,} boxes{limit}", loc="left")
    if hasattr(model, "classes_"):
        names = classes[named].tolist() + ["other classes"] * (len(classes) > len(named))
        patches = [Patch(color=colour) for colour in [*colours[named], PALE]]
        add_legend(ax, patches[: len(names)], names)
    return ax


def _features(found: Boxes, names: list[str], columns: Any) -> list[int]:
    coding = found.coding
    numeric = np.flatnonzero(coding.role[: found.corners.shape[2]] == VALUE)
    if columns is None:
        if len(numeric) < 2:
            raise ValueError("Boxes are drawn over two numeric columns, and the model has fewer.")
        return sorted(numeric[np.argsort(-coding.weight[numeric], kind="stable")[:2]].tolist())
    if isinstance(columns, str) or len(columns) != 2:
        raise ValueError(f"columns must be two names or places, not {columns!r}.")
    by_place = dict(zip(coding.column[numeric].tolist(), numeric.tolist(), strict=True))
    features = []
    for column in columns:
        place = names.index(column) if column in names else column
        if not isinstance(place, Integral) or not 0 <= int(place) < len(names):
            raise ValueError(f"columns names {column!r}, which is no column of the model.")
        if place not in by_place:
            raise ValueError(f"Column {column!r} is not one of the numbers that the boxes span.")
        features.append(by_place[int(place)])
    return features
