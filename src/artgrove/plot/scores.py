"""How well a model does: its confusions, what abstaining buys, and the selection path."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from artgrove.evaluation.answers import Answers
from artgrove.plot.style import ACCENT, COLOURS, INK, label_ticks, new_axes


def confusion(model: Any, X: Any, y: Any, *, max_classes: int = 30, ax: Axes | None = None) -> Axes:
    """Counts of each answer for each class, shaded by the share of that class's rows.

    Of more than `max_classes` classes, those in the most mistakes are shown.
    """
    answers = Answers.of(model, X, y)
    labels, counts, rows = answers.confusion(max_classes)
    longest = min(max(len(str(label)) for label in labels), 28)
    side = 2.4 + 0.24 * len(labels) + 0.08 * longest
    ax = ax or new_axes(side, side)
    shares = counts / np.maximum(rows, 1)[:, None]
    ax.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.35 else INK
        text, size = str(counts[row, column]), 7 if len(labels) > 8 else 10
        ax.text(column, row, text, ha="center", va="center", size=size, c=colour)
    label_ticks(ax.xaxis, labels, 28)
    label_ticks(ax.yaxis, labels, 28)
    ax.tick_params(axis="x", labelrotation=90 if longest > 2 else 0)
    ax.set(xlabel="predicted", ylabel="actual")
    if len(labels) < len(answers.classes):
        ax.set_title(f"The {len(labels)} most confused of {len(answers.classes):,}", loc="left")
    return ax


def coverage(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Accuracy on the rows that are answered, as the least sure or the strangest are refused."""
    answers = Answers.of(model, X, y)
    ax = ax or new_axes()
    ax.plot(*answers.coverage(), color=ACCENT, label="refusing the least confident")
    ax.plot(*answers.coverage(model.novelty(X)), color=COLOURS[1], label="refusing the most novel")
    ax.plot(1, np.mean(answers.actual == answers.predicted), "o", color=INK, clip_on=False)
    ax.set(xlabel="rows answered", ylabel="accuracy on those rows", xlim=(0, 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, loc="lower left")
    return ax


def selection_path(selector: Any, *, ax: Axes | None = None) -> Axes:
    """A `StepwiseSelector`'s score at each number of columns, with one standard error."""
    path = selector.path_
    sizes, score, noise, chosen = path["n_features"], path["score"], path["noise"], path["chosen"]
    ax = ax or new_axes()
    ax.fill_between(sizes, score - noise, score + noise, color=ACCENT, alpha=0.2, lw=0)
    ax.plot(sizes, score, ".-", color=ACCENT)
    kept = f"chosen: {sizes[chosen][0]} of {sizes[0]}"
    ax.plot(sizes[chosen], score[chosen], "o", ms=11, mfc="none", color=INK, label=kept)
    ax.set(xlabel="columns", ylabel="score during the search")
    if sizes[0] > 64:
        ax.set_xscale("log")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False, loc="lower right")
    return ax
