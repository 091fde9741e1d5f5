"""A numeric target: PASS's rules, and a regressor's distribution for a row."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from artgrove.classifier_system.regressor import PASSRegressor
from artgrove.classifier_system.rules import Rule, rules_for_the_rest
from artgrove.grove.regressor import GroveRegressor
from artgrove.intervals.regressor import IntervalRegressor
from artgrove.kernels.arrays import Doubles
from artgrove.plot.style import ACCENT, INK, PALE, as_typed, column_title, label_ticks, new_axes

_BARS = 80
Curve = tuple[Doubles, Doubles]  # targets, and the share of rows up to each


def rules(model: Any, *, max_rules: int = 15, ax: Axes | None = None) -> Axes:
    """Each of PASS's first rules as its interval of the target, with its support and hit rate."""
    if not isinstance(model, PASSRegressor):
        raise TypeError(f"model must be a PASSRegressor, not a {type(model).__name__}.")
    shown = model.rules_[:max_rules] + rules_for_the_rest(model)
    ax = ax or new_axes(9, 1.2 + 0.42 * len(shown))
    for line, rule in enumerate(shown):
        ax.plot(rule.interval, (line, line), "|-", lw=5, color=ACCENT if rule.conditions else PALE)
        counts = f"support {rule.support:.0%}, hit rate {rule.hit_rate:.0%}"
        ax.text(1.02, line, counts, transform=ax.get_yaxis_transform(), va="center", size=8)
    label_ticks(ax.yaxis, [_wrapped(rule) for rule in shown], 200)
    ax.tick_params(axis="y", labelsize=8, length=0)
    ax.set_ylim(max(len(shown), 1) - 0.5, -0.5)
    as_typed(ax.xaxis.label, _target(model))
    return ax


def _wrapped(rule: Rule) -> str:
    """The premise in lines that break only between conditions."""
    lines: list[str] = []
    for words in map(str, rule.conditions):
        if lines and len(lines[-1] + words) < 56:
            lines[-1] += f" and {words}"
        else:
            lines.append(f"and {words}" if lines else words)
    return "\n".join(lines) or rule.premise


def distribution(model: Any, X: Any, row: int = 0, *, ax: Axes | None = None) -> Axes:
    """The predictive density of one row of `X` and its interval, over that of all targets."""
    if not isinstance(model, IntervalRegressor | GroveRegressor):
        raise TypeError(f"model must be an artgrove regressor, not a {type(model).__name__}.")
    matrix = model._read(X)
    if not -len(matrix) <= row < len(matrix):
        raise ValueError(f"row is {row}, but X has {len(matrix):,} rows.")
    curves = _grove_curves if isinstance(model, GroveRegressor) else _grid_curves
    overall, own, (low, high) = curves(model, matrix[[row]])
    edges = np.histogram_bin_edges(np.r_[overall[0], own[0]], _BARS)

    def density(curve: Curve) -> Doubles:
        return np.diff(np.r_[0, np.interp(edges[1:], *curve)]) / np.diff(edges)

    ax = ax or new_axes()
    ax.stairs(density(overall), edges, fill=True, color=PALE, label="all rows")
    if np.isnan(low):
        ax.set_title("The model does not know this row", loc="left")
    else:
        ax.stairs(density(own), edges, color=INK, lw=1.5, label="this row")
        ax.axvspan(low, high, color=ACCENT, alpha=0.15, lw=0, label="its interval")
    ax.set_ylabel("density")
    as_typed(ax.xaxis.label, _target(model))
    ax.legend(frameon=False)
    return ax


def _grid_curves(model: Any, row: Doubles) -> tuple[Curve, Curve, Doubles]:
    """The distribution of all targets, that of the row, and the row's interval."""
    grid, cdf = model.state_.model.grid, model.state_.model.cdf(row)
    return (grid.edges, grid.marginal), (grid.edges, cdf[0]), model.state_.interval(cdf)[0]


def _grove_curves(model: Any, row: Doubles) -> tuple[Curve, Curve, Doubles]:
    state, bins, shares = model.state_, model.state_.bins, np.linspace(0.005, 0.995, 41)
    # The end bins are open, so each is drawn as far beyond its mean as its edge lies before it.
    means = bins.in_units(bins.means[[0, -1]])
    first, last = 2 * means - (bins.edges[[0, -1]] if len(bins.edges) else means)
    rising = np.r_[0, state.class_weights.cumsum()] / state.class_weights.sum()
    mean, scale = state.means_and_scales(row)
    own = bins.in_units(mean + scale * np.quantile(state.calibration.errors, shares))
    overall = np.r_[max(first, bins.least), bins.edges, last], rising
    return overall, (own, np.linspace(0, 1, len(own))), model._intervals(row)[0]


def _target(model: Any) -> str:
    return column_title(model, getattr(model.state_.origin, "target", None) or "target")
