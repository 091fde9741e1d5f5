"""Points and ticks for the page's two charts, as shares of the plot's width and height.

The browser draws all text, so any script that it has a font for appears as typed.
"""

from typing import NamedTuple

import numpy as np

from artgrove.encoding.rounding import roundest
from artgrove.kernels.arrays import Doubles, Flags

_POINTS = 200


class Chart(NamedTuple):
    points: list[tuple[float, float, bool]]  # across, up, and whether it is marked
    across: list[tuple[float, str]]  # ticks
    up: list[tuple[float, str]]


def coverage(answered: Doubles, accuracy: Doubles) -> Chart:
    """The first few rows' accuracy is mostly noise, so the curve starts at a twentieth."""
    kept = np.unique(answered.searchsorted(np.linspace(0.05, 1, _POINTS)))
    floor = np.clip(np.floor(accuracy[kept].min() * 25) / 25, 0, 0.96)
    heights, quarters = (accuracy[kept] - floor) / (1 - floor), np.linspace(0, 1, 5).tolist()
    return Chart(
        [(across, up, False) for across, up in zip(answered[kept], heights, strict=True)],
        [(share, f"{share:.0%}") for share in quarters],
        [(share, f"{floor + share * (1 - floor):.0%}") for share in quarters],
    )


def scatter(predicted: Doubles, actual: Doubles, inside: Flags) -> Chart:
    edges = np.histogram_bin_edges(np.r_[predicted, actual], 1)
    low, span = edges[0], edges[1] - edges[0]
    step = roundest(span / 7, span / 3)
    marks = np.arange(np.ceil(low / step), np.floor(edges[1] / step) + 1) * step
    ticks = [((mark - low) / span, f"{mark + 0.0:.10g}") for mark in marks.tolist()]
    points = zip((predicted - low) / span, (actual - low) / span, ~inside, strict=True)
    return Chart(list(points), ticks, ticks)
