"""Class labels as the commands split, score and write them."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from artgrove.cli import console
from artgrove.encoding.labels import read_labels
from artgrove.io.reader import Part, TableFile
from artgrove.io.text import percent

_CLASSES_SHOWN = 50


class ClassScore:
    def __init__(self, learned: np.ndarray | None) -> None:
        self.learned = Counter(() if learned is None else learned.tolist())
        self.actual: Counter[Any] = Counter()
        self.predicted: Counter[Any] = Counter()
        self.right: Counter[Any] = Counter()
        self.right_by_level = np.zeros(0)  # of a taxonomy

    def add(self, model: Any, X: pl.DataFrame, y: np.ndarray) -> None:
        predicted = model.predict(X)
        self.actual.update(y.tolist())
        self.predicted.update(predicted.tolist())
        self.right.update(y[y == predicted].tolist())
        if getattr(model, "taxonomy", None) is not None:
            right = model.level_scores(X, y) * len(y)
            self.right_by_level = right + (self.right_by_level if self.right_by_level.size else 0)

    def values(self) -> dict[str, Any]:
        rows, majority = self.actual.total(), (self.learned or self.actual).most_common(1)[0][0]
        return {
            "rows": rows,
            "accuracy": self.right.total() / rows,
            "baseline": self.actual[majority] / rows,
            "majority_class": majority,
            "accuracy_by_level": (self.right_by_level / rows).tolist(),
            "classes": [
                {
                    "class": label,
                    "rows": self.actual[label],
                    "recall": _share(self.right[label], self.actual[label]),
                    "precision": _share(self.right[label], self.predicted[label]),
                }
                for label in sorted(self.actual | self.predicted)
            ],
        }

    def lines(self) -> list[str]:
        values = self.values()
        classes = values["classes"]
        hidden = len(classes) - _CLASSES_SHOWN
        if hidden > 0:
            classes = sorted(classes, key=lambda entry: -entry["rows"])[:_CLASSES_SHOWN]
        rows = [
            (one["class"], f"{one['rows']:,}", percent(one["recall"]), percent(one["precision"]))
            for one in classes
        ]
        return [
            *console.table(("class", "rows", "recall", "precision"), rows),
            *([f"and {hidden:,} rarer classes, which --json lists"] if hidden > 0 else []),
            "",
            *(
                f"Level {level}   {share:.1%}"
                for level, share in enumerate(values["accuracy_by_level"], 1)
            ),
            f"Accuracy  {values['accuracy']:.1%}",
            f"Baseline  {values['baseline']:.1%}"
            f"  (always the majority class, {values['majority_class']!r})",
        ]


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


class Classification:
    name = "classification"

    def targets(self, table: TableFile, part: Part, model: Any = None) -> np.ndarray:
        return table.labels(part, None if model is None else model.classes_)

    def held_out(self, y: np.ndarray, share: float, seed: int) -> np.ndarray:
        """The same share of each class, but never all of one."""
        generator, codes = np.random.default_rng(seed), read_labels(y, len(y))[1]
        order = generator.permutation(len(y))
        order = order[codes[order].argsort(kind="stable")]
        held = np.zeros(len(y), bool)
        held[order] = np.diff((np.arange(len(y) + 1) * share + 1e-9).astype(int)) > 0
        held[np.bincount(codes)[codes] == 1] = False
        return held

    def score(self, learned: np.ndarray | None = None) -> ClassScore:
        return ClassScore(learned)

    def answers(self, model: Any, X: pl.DataFrame) -> dict[str, Any]:
        # One pass gives both columns, in blocks because a row has a share for every class.
        step = max(1, 2**23 // len(model.classes_))
        best, confidence = np.empty(len(X), np.int64), np.empty(len(X))
        for start in range(0, len(X), step):
            shares, rows = model.predict_proba(X.slice(start, step)), slice(start, start + step)
            best[rows], confidence[rows] = shares.argmax(axis=1), shares.max(axis=1)
        prediction = _label_column(model.classes_).gather(best)
        return {"prediction": prediction, "confidence": confidence.round(4)}


def with_abstentions(
    answers: dict[str, Any], model: Any, X: pl.DataFrame, refusal_rate: float
) -> dict[str, Any]:
    """Empty cells for refused rows. A label may be empty too, so `abstained` tells them apart."""
    novelty = model.novelty(X)
    refused = novelty > model.novelty_threshold(refusal_rate)
    places = np.flatnonzero(refused)
    blanked = {name: pl.Series(column).scatter(places, None) for name, column in answers.items()}
    return blanked | {"abstained": refused, "novelty": novelty.round(4)}


def _label_column(classes: np.ndarray) -> pl.Series:
    """Integers, where that loses nothing of the labels' text."""
    labels = pl.Series([label if type(label) is bool else str(label) for label in classes.tolist()])
    whole = labels.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.String).equals(labels.cast(pl.String)) else labels
