"""A hierarchy and its stages of growth, after Figures 3 to 5 of Ruda and Snorrason (1996)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from artgrove.explain.explanation import MIN_SAMPLES_LEAF
from artgrove.explain.outline import Node, outline
from artgrove.io.text import plural, shortened
from artgrove.plot.style import ACCENT, INK, PALE, as_typed, new_axes

_LINE = 0.24  # inches for each leaf


def hierarchy(
    model: Any,
    *,
    max_nodes: int = 48,
    which: int | None = None,
    min_samples_leaf: int = MIN_SAMPLES_LEAF,
    ax: Axes | None = None,
) -> Axes:
    """The largest nodes, with the root at the left. `which` picks one of a grove's hierarchies.

    A node that was subdivided has a number, in the order of growth. An empty box holds one class.
    A grey box holds several, in a network or in nodes that are not drawn.
    """
    root = outline(model, max_nodes, which, min_samples_leaf)
    places = _places(root)
    depth, height = np.max(list(places.values()), axis=0)
    ax = ax or new_axes(min(4 + 1.3 * depth, 16), 1 + _LINE * (height + 1))
    _draw(ax, root, _subdivided(root), worded=True)
    return ax


def growth(
    model: Any,
    *,
    max_nodes: int = 48,
    which: int | None = None,
    min_samples_leaf: int = MIN_SAMPLES_LEAF,
    axes: Sequence[Axes] | None = None,
) -> Sequence[Axes]:
    """The hierarchy at even stages of its growth: one on each of the `axes`, by default three."""
    root = outline(model, max_nodes, which, min_samples_leaf)
    order, height = _subdivided(root), max(place[1] for place in _places(root).values())
    axes = new_axes(12, 1.2 + _LINE * (height + 1), 3) if axes is None else axes
    for stage, ax in enumerate(axes, 1):
        count = -(-len(order) * stage // len(axes))
        _draw(ax, root, order[:count], worded=False)
        ax.set_title(f"After {count} of {len(order)} subdivisions drawn", loc="left", fontsize=10)
    return axes


def _subdivided(root: Node) -> list[Node]:
    inner = [node for node in root.walk() if node.children]
    return sorted(inner, key=lambda node: min(child.number for child in node.children))


def _places(root: Node) -> dict[int, tuple[float, float]]:
    """Each node's depth and line. Leaves have a line each, and a parent is amid its children."""
    places, lines = {}, iter(range(len(root.walk())))

    def place(node: Node, depth: int) -> float:
        below = [place(child, depth + 1) for child in node.children] or [next(lines)]
        places[node.number] = (float(depth), (below[0] + below[-1]) / 2)
        return places[node.number][1]

    place(root, 0)
    return places


def _draw(ax: Axes, root: Node, opened: list[Node], worded: bool) -> None:
    places = _places(root)
    numbers = {node.number: str(turn) for turn, node in enumerate(opened, 1)}
    elbows = []
    for parent in opened:
        across, down = places[parent.number]
        for child in parent.children:
            end = places[child.number]
            elbows.append([(across, down), (across, end[1]), end])
            if worded and not child.way.startswith("category "):
                as_typed(_beside(ax, (across, end[1]), (9, 5), size=7), child.way, 22)
    ax.add_collection(LineCollection(elbows, colors=PALE, linewidths=1.2, zorder=1))
    for node in [root, *(child for parent in opened for child in parent.children)]:
        number, at = numbers.get(node.number), places[node.number]
        fill = ACCENT if number else "white" if len(node.shares) == 1 else PALE
        ax.scatter(*at, s=150, marker="s", c=fill, edgecolors=INK, lw=0.7, zorder=2)
        if number:
            _beside(ax, at, (0, -0.5), size=7).set(text=number, ha="center", c="w")
        elif not node.children:
            as_typed(_beside(ax, at, (10, 0), size=8), _summary(node, worded), 70)
    depth, height = np.max(list(places.values()), axis=0)
    ax.set(xlim=(-0.4, depth + 1), ylim=(height + 0.7, -0.9))
    ax.set_axis_off()


def _beside(ax: Axes, at: tuple[float, float], offset: tuple[float, float], size: int) -> Any:
    return ax.annotate("", at, offset, textcoords="offset points", va="center", size=size, c=INK)


def _summary(node: Node, full: bool) -> str:
    parts = [
        shortened(str(label), 24 if full else 14) + f" {share:.0%}" * (len(node.shares) > 1)
        for label, share in node.shares[:1]
    ]
    if node.rows is not None and (full or not parts):
        parts.append(plural(node.rows, "row"))
    return ", ".join(parts) + " …" * bool(node.branches)
