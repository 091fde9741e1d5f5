"""Scores as plain values, each with its margin of error and a baseline that reads no column."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from artgrove.core.bases import ClassifierMixin
from artgrove.encoding.labels import extend_labels
from artgrove.evaluation.answers import Answers, Intervals, Trial
from artgrove.evaluation.jackknife import Jackknife, finite, ratio
from artgrove.evaluation.summary import positive_class
from artgrove.intervals.regressor import read_goal
from artgrove.kernels.arrays import Doubles, Flags, Longs

Score = dict[str, Any]
_LEAST = np.finfo(float).eps  # probability, as in scikit-learn's log loss
_RECALLS = (0.25, 0.5, 0.75, 0.9)


def score_model(model: Any, batches: Iterable[tuple[Any, np.ndarray]]) -> Score:
    """On rows that the user has brought. The baseline is the best single answer for them."""
    answers = answers_to(model, ((model, X, y) for X, y in batches))
    positive = positive_class(model) if isinstance(model, ClassifierMixin) else None
    units = np.random.default_rng(0).permutation(len(answers.actual))  # a file may be sorted
    return score_answers(model, answers, units, None, positive) | {"split": None}


def answers_to(estimator: Any, trials: Iterable[Trial]) -> Answers | Intervals:
    return (Answers if isinstance(estimator, ClassifierMixin) else Intervals).gather(trials)


def score_answers(
    estimator: Any, answers: Answers | Intervals, units: Longs, learned: Any, positive: Any
) -> Score:
    """Rows of one unit are not independent. The baseline is fitted to the targets `learned`."""
    if isinstance(answers, Answers):
        return _class_scores(answers, units, learned, positive)
    learned = answers.actual if learned is None else learned
    return _interval_scores(answers, units, learned, *read_goal(estimator))


def _class_scores(answers: Answers, units: Longs, learned: Any, positive: Any) -> Score:
    classes, actual, jackknife = answers.classes.tolist(), answers.actual, Jackknife(units)
    right, count = actual == answers.predicted, len(classes)
    rows, answered, hits = (
        np.bincount(labels, minlength=count)
        for labels in (actual, answers.predicted, actual[right])
    )
    prior = rows
    if learned is not None:
        prior = np.bincount(extend_labels(answers.classes, learned, len(learned))[1], None, count)
    place = classes.index(positive) if count == 2 and positive in classes else None
    shares, true, tenths = answers.stated(place)
    gaps = abs(jackknife.sums(shares - true, tenths, tenths.max() + 1)).sum(axis=1)
    measures = {
        "accuracy": jackknife.mean(right),
        "log_loss": jackknife.mean(-np.log(answers.likelihood.clip(_LEAST, 1))),
        **_ranking(answers, Jackknife(units[answers.sample]), place),
        "calibration_error": ratio(gaps, jackknife.sums(None)[:, 0]),
    }
    baselines = {"log_loss": float(-np.log((prior / prior.sum()).clip(_LEAST))[actual].mean())}
    score = {
        "rows": len(actual),
        **jackknife.summary(measures),
        "baseline": float(rows[prior.argmax()] / len(actual)),
        "baselines": baselines | {"auc": 0.5},
        "majority_class": classes[prior.argmax()],
        "accuracy_by_level": answers.accuracy_by_level,
        "classes": [
            {
                "class": classes[at],
                "rows": int(rows[at]),
                "recall": finite(ratio(hits[at], rows[at])),
                "precision": finite(ratio(hits[at], answered[at])),
            }
            for at in np.flatnonzero(rows + answered)
        ],
    }
    if place is not None:
        score["baselines"]["average_precision"] = float(rows[place] / len(actual))
        score |= {"positive": positive, "thresholds": _thresholds(answers, place)}
    return score


def _ranking(answers: Answers, jackknife: Jackknife, positive: int | None) -> dict[str, Doubles]:
    """For more than two classes, the AUC is the mean over each class against the rest."""
    actual = answers.actual[answers.sample]
    places = np.unique(actual) if positive is None else [positive]
    each = [_areas(answers.probabilities[:, at], actual == at, jackknife) for at in places]
    aucs, precisions = np.array(each).transpose(1, 0, 2)
    # A class that lies wholly in the block left out counts with its value on all rows.
    auc = np.where(np.isnan(aucs), aucs[:, :1], aucs).mean(axis=0)
    return {"auc": auc} | ({} if positive is None else {"average_precision": precisions[0]})


def _areas(shares: Doubles, positive: Flags, jackknife: Jackknife) -> tuple[Doubles, Doubles]:
    """The AUC and the average precision."""
    # Falling: a bin for each probability that a positive row has, and one for each gap.
    marks = np.unique(-shares[positive])
    bins = marks.searchsorted(-shares) + marks.searchsorted(-shares, "right")
    hits, misses = (jackknife.sums(own, bins, 2 * len(marks) + 1) for own in (positive, ~positive))
    found, false = hits.cumsum(axis=1), misses.cumsum(axis=1)
    auc = ratio((misses * (found - hits / 2)).sum(axis=1), found[:, -1] * false[:, -1])
    return auc, ratio((hits * found / np.maximum(found + false, 1)).sum(axis=1), found[:, -1])


def _thresholds(answers: Answers, positive: int) -> list[dict[str, Any]]:
    """One half, and round thresholds that find about a quarter, a half, ... of the class."""
    shares, true = answers.probabilities[:, positive], answers.actual[answers.sample] == positive
    if not true.any():
        return []
    exact = np.quantile(shares[true], 1 - np.array(_RECALLS))
    chosen = {0.5, *(min(float(f"{one:.2g}"), 0.99) for one in exact)} - {0.0}
    return [
        {
            "threshold": threshold,
            "flagged": float((flagged := shares >= threshold).mean()),
            "recall": float(flagged[true].mean()),
            "precision": float(true[flagged].mean()) if flagged.any() else None,
        }
        for threshold in sorted(chosen, reverse=True)
    ]


def _interval_scores(
    answers: Intervals, units: Longs, learned: Doubles, width: float | None, coverage: float | None
) -> Score:
    y, jackknife = answers.actual, Jackknife(units)
    same = (learned.mean(), *_best_interval(learned, width, coverage))
    baseline = _errors(Intervals(y, *(np.full(len(y), one) for one in same)), jackknife)
    return {
        "rows": len(y),
        "asked": {"width": width, "coverage": coverage},
        **jackknife.summary(_errors(answers, jackknife)),
        "unanswered": int(np.isnan(answers.low).sum()),
        "baseline": {name: finite(measure[0]) for name, measure in baseline.items()},
    }


def _errors(answers: Intervals, jackknife: Jackknife) -> dict[str, Doubles]:
    y, predicted, low, high = answers
    squared, centred = jackknife.mean((y - predicted) ** 2).clip(0), y - y.mean()
    variance = jackknife.mean(centred**2) - jackknife.mean(centred) ** 2
    return {
        "hit_rate": jackknife.mean(answers.inside),
        "mean_width": jackknife.mean(np.nan_to_num(high - low), ~np.isnan(low)),
        "mean_absolute_error": jackknife.mean(abs(y - predicted)),
        "rmse": np.sqrt(squared),
        "r2": 1 - ratio(squared, variance),
    }


def _best_interval(y: Doubles, width: float | None, coverage: float | None) -> tuple[float, float]:
    """The fullest of this width, or the narrowest of this coverage."""
    y = np.sort(y)
    if width is not None:
        low = y[(y.searchsorted(y + width, "right") - np.arange(len(y))).argmax()]
        return low, low + width
    last = int(np.ceil(len(y) * (coverage or 1))) - 1
    first = (y[last:] - y[: len(y) - last]).argmin()
    return y[first], y[first + last]


def score_rules(rules: Any, model: Any, X: Any, y: np.ndarray) -> dict[str, Any]:
    """A rule list beside the model that it was drawn from."""
    own = model.predict(X)
    return {
        "rows": len(y),
        "accuracy": rules.score(X, y),
        "model_accuracy": float((own == y).mean()),
        "agreement": rules.score(X, own),
    }
