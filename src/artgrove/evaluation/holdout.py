"""Fit a model on four fifths of the rows, and score it on the other fifth."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone, is_classifier

from artgrove.core.splits import holdout_mask
from artgrove.encoding.labels import read_labels
from artgrove.evaluation.scores import score_model
from artgrove.kernels.arrays import Flags

Fit = Callable[[Flags], Any]  # gives a model of a whole table, less these rows of a sample of it


class Rows(NamedTuple):
    X: pl.DataFrame
    y: np.ndarray

    def where(self, mask: Flags) -> "Rows":
        return Rows(self.X.filter(mask), self.y[mask])


def joined(parts: Iterable[Rows]) -> Rows:
    frames, targets = zip(*parts, strict=True)
    return Rows(pl.concat(frames, how="vertical_relaxed"), np.concatenate(targets))


def sampled(parts: Iterable[Rows], most_rows: int, most_cells: int, seed: int) -> Rows:
    """An even sample: each row draws a random key, and the lowest keys stay."""
    generator, keys, kept = np.random.default_rng(seed), np.empty(0), list[Rows]()
    for part in parts:
        keys = np.append(keys, generator.random(len(part.y)))
        staying = keys.argsort().argsort() < min(most_rows, most_cells // part.X.width)
        kept, keys = [joined([*kept, part]).where(staying)], keys[staying]
    return kept[0]


def as_classes(y: np.ndarray, count: int = 5) -> np.ndarray:
    """Numbers cut at their quantiles. A very common greatest value gets a class of its own."""
    edges = np.unique(np.quantile(y, np.arange(1, count) / count, method="lower"))
    return np.minimum(edges, y[y < y.max()].max(initial=y.min())).searchsorted(y)


def held_out(y: np.ndarray, seed: int, stratify: bool = True) -> Flags:
    labels = read_labels(y, len(y))[1] if stratify else None
    return holdout_mask(len(y), 5, np.random.default_rng(seed), labels)


class Holdout:
    """`model` is a copy of the estimator, or what `fit` gives. It knows nothing of `test`."""

    def __init__(self, estimator: Any, rows: Rows, seed: int, fit: Fit | None = None) -> None:
        self._rows, self._in_batches = rows, fit is not None
        self._held = held_out(rows.y, seed, is_classifier(estimator))
        self.test = rows.where(self._held)
        self.model = fit(self._held) if fit else clone(estimator).fit(*self.train)

    @property
    def train(self) -> Rows:
        return self._rows.where(~self._held)

    def score(self) -> dict[str, Any] | None:
        """None if the rows are too few to hold any out."""
        y_train = self._rows.y[~self._held].tolist()
        return score_model(self.model, [self.test], y_train) if self._held.any() else None

    def final_model(self) -> Any:
        """A model that has learned every row."""
        if not self._held.any():
            return self.model
        if self._in_batches:
            return deepcopy(self.model).partial_fit(*self.test)
        return clone(self.model).fit(*self._rows)
