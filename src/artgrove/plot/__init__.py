"""Figures. Each takes the matplotlib Axes to draw on, or makes one, and returns it."""

from artgrove.plot.categories import boxes
from artgrove.plot.intervals import distribution, rules
from artgrove.plot.reasons import contributions, dependence
from artgrove.plot.scores import confusion, coverage, selection_path
from artgrove.plot.trees import growth, hierarchy

__all__ = [
    "boxes",
    "confusion",
    "contributions",
    "coverage",
    "dependence",
    "distribution",
    "growth",
    "hierarchy",
    "rules",
    "selection_path",
]
