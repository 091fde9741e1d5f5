"""The columns that `predict` adds."""

from typing import Any

import numpy as np
import polars as pl

from artgrove.io.levels import class_texts


def answers_of(
    model: Any, X: pl.DataFrame, probabilities: bool, threshold: tuple[int, float] | None
) -> dict[str, Any]:
    """`threshold` is the place of one of two classes, and the probability that it needs."""
    if not hasattr(model, "classes_"):
        low, high = (pl.Series(ends, nan_to_null=True) for ends in model.predict_interval(X).T)
        return {"prediction": model.predict(X), "low": low, "high": high}
    parts, names = [], class_texts(model.classes_) if probabilities else []
    for _, shares in model._probability_blocks(model._read(X)):
        best = shares.argmax(axis=1)
        if threshold:
            place, least = threshold
            best = np.where(shares[:, place] >= least, place, 1 - place)
        parts.append((best, shares[np.arange(len(best)), best], shares[:, : len(names)].copy()))
    best, confidence, shares = map(np.concatenate, zip(*parts, strict=True))
    answers = {"prediction": label_column(model.classes_)[best], "confidence": confidence.round(4)}
    return answers | {f"probability_{name}": one for name, one in zip(names, shares.T, strict=True)}


def with_abstentions(
    answers: dict[str, Any], model: Any, X: pl.DataFrame, refusal_rate: float
) -> dict[str, Any]:
    """Empty cells for refused rows. A label may be empty too, so `abstained` tells them apart."""
    novelty = model.novelty(X)
    refused = novelty > model.novelty_threshold(refusal_rate)
    places = np.flatnonzero(refused)
    blanked = {name: pl.Series(column).scatter(places, None) for name, column in answers.items()}
    return blanked | {"abstained": refused, "novelty": novelty.round(4)}


def label_column(classes: np.ndarray) -> pl.Series:
    """Integers, where that loses nothing of the labels' text."""
    labels = pl.Series([label if type(label) is bool else str(label) for label in classes.tolist()])
    whole = labels.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.String).equals(labels.cast(pl.String)) else labels
