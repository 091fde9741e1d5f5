"""Points and ticks for the page's charts, as shares of the plot's width and height.

The browser draws all text, so any script that it has a font for appears as typed.
"""

from typing import Any, NamedTuple

import numpy as np

from artgrove.encoding.rounding import roundest
from artgrove.evaluation.answers import quantile_bins
from artgrove.kernels.arrays import Doubles, Flags, Longs

_POINTS = 200


Ticks = list[tuple[float, str]]
_DIAGONAL = (0.0, 1.0)


class Chart(NamedTuple):
    points: list[tuple[float, float, bool]]  # across, up, and whether it is marked
    across: Ticks
    up: Ticks
    guide: tuple[float, float] | None  # the heights of a straight line's two ends


class _Axis(NamedTuple):
    low: float
    span: float
    ticks: Ticks

    @classmethod
    def of_shares(cls, low: float = 0, high: float = 1) -> "_Axis":
        span, quarters = high - low, np.linspace(0, 1, 5).tolist()
        return cls(low, span, [(share, f"{100 * (low + share * span):.3g}%") for share in quarters])

    @classmethod
    def of_amounts(cls, values: Doubles) -> "_Axis":
        low, high = np.histogram_bin_edges(values, 1).tolist()
        step = roundest((high - low) / 6, (high - low) / 2.4)
        marks = (np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0).tolist()
        return cls(
            low, high - low, [((mark - low) / (high - low), f"{mark:.10g}") for mark in marks]
        )

    def place(self, values: Any) -> Any:
        return (values - self.low) / self.span


def _chart(
    x: Doubles, across: _Axis, y: Doubles, up: _Axis, guide: Any = None, marked: Any = False
) -> Chart:
    points = zip(across.place(x), up.place(y), np.broadcast_to(marked, len(x)), strict=True)
    return Chart(list(points), across.ticks, up.ticks, guide)


def coverage(answered: Doubles, accuracy: Doubles) -> Chart:
    """The first few rows' accuracy is mostly noise, so the curve starts at a twentieth."""
    kept = np.unique(answered.searchsorted(np.linspace(0.05, 1, _POINTS)))
    floor = np.clip(np.floor(accuracy[kept].min() * 25) / 25, 0, 0.96)
    return _chart(answered[kept], _Axis.of_shares(), accuracy[kept], _Axis.of_shares(floor))


def precision_recall(recall: Doubles, precision: Doubles) -> Chart:
    """The guide is the precision of taking every row."""
    kept = np.unique(recall.searchsorted(np.linspace(0.02, 1, _POINTS)).clip(max=len(recall) - 1))
    shares = _Axis.of_shares()
    return _chart(recall[kept], shares, precision[kept], shares, (precision[-1],) * 2)


def calibration(stated: Doubles, true: Doubles, bins: Longs) -> Chart:
    means = np.array([_means(stated, bins), _means(true, bins)])
    # A rare class fills only the low end, and sure answers only the high one.
    low, high = np.floor(means.min() * 10) / 10, np.ceil(means.max() * 10) / 10
    axis = _Axis.of_shares(low, high) if low < high else _Axis.of_shares()
    return _chart(means[0], axis, means[1], axis, _DIAGONAL)


def scatter(predicted: Doubles, actual: Doubles, inside: Flags) -> Chart:
    axis = _Axis.of_amounts(np.r_[predicted, actual])
    return _chart(predicted, axis, actual, axis, _DIAGONAL, ~inside)


def residuals(predicted: Doubles, actual: Doubles, inside: Flags) -> Chart:
    errors = actual - predicted
    up = _Axis.of_amounts(np.r_[errors, -errors])
    return _chart(predicted, _Axis.of_amounts(predicted), errors, up, (0.5, 0.5), ~inside)


def hit_rates(predicted: Doubles, inside: Flags, asked: float) -> Chart:
    """In each fifth of the rows, by prediction."""
    fifths = quantile_bins(predicted, 5)
    rates = _means(inside, fifths)
    up = _Axis.of_shares(max(np.floor(min(rates.min(), asked) * 5 - 0.25) / 5, 0))
    across = _Axis.of_amounts(np.quantile(predicted, [0.02, 0.98]))
    middles = across.low + across.span * across.place(_means(predicted, fifths)).clip(0, 1)
    return _chart(middles, across, rates, up, (up.place(asked),) * 2)


def _means(values: np.ndarray, bins: Longs) -> Doubles:
    return np.bincount(bins, values) / np.bincount(bins)
