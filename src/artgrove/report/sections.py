"""What the page says, as plain values. Every list is capped, which bounds the page's size."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from artgrove.classifier_system.rules import rules_for_the_rest
from artgrove.encoding.coding import spread_sample
from artgrove.evaluation.answers import Answers
from artgrove.explain.outline import outline
from artgrove.explain.rules.extraction import extract_rules
from artgrove.report import charts
from artgrove.report.importance import importances

_LISTED = 1000  # columns or classes
_MATRIX = 30  # classes
_MISTAKES = 10
_NODES = 300
_BARS = 20
_DOTS = 600
_RULES = 50


class Training(NamedTuple):
    name: str  # of the kind of model
    model: Any
    account: dict[str, Any]  # of how the table was read
    credit: str | None
    score: dict[str, Any] | None  # None if no rows were held out
    scored_model: Any  # knows nothing of `held_out`
    learned: tuple[pl.DataFrame, np.ndarray]  # by `scored_model`
    held_out: tuple[pl.DataFrame, np.ndarray]


def sections_of(training: Training) -> dict[str, Any]:
    classifies = hasattr(training.model, "classes_")
    method, weights = importances(training.model, training.learned[0])
    names = training.model.state_.schema.names
    strongest = np.argsort(-weights, kind="stable")[: min(_BARS, np.count_nonzero(weights))]
    return {
        "name": training.name,
        "credit": training.credit,
        "table": training.account,
        "file": Path(training.account["file"]).name,
        "kinds": Counter(training.account["columns"].values()),
        "used": set(names),
        "listed": _LISTED,
        "score": training.score,
        "classifies": classifies,
        "importance": {"method": method, "bars": [(names[at], weights[at]) for at in strongest]},
    } | (_classification(training) if classifies else _regression(training))


def _classification(training: Training) -> dict[str, Any]:
    model = training.scored_model if training.score else training.model
    rules, nodes = extract_rules(model, *training.learned), training.model.state_.nodes()
    sections = {
        "rules": rules,
        "root": outline(training.model, _NODES),
        "n_classes": len(training.model.classes_),
        "voters": len(nodes.roots),
        "flat": nodes.flat,
    }
    if not training.score:
        return sections
    X, y = training.held_out
    answers, listed = Answers.of(model, X, y), rules.predict(X)
    labels, counts, rows = answers.confusion(_MATRIX)
    wrong = answers.actual != answers.predicted
    pairs = (answers.classes[side[wrong]].tolist() for side in (answers.actual, answers.predicted))
    classes = sorted(
        training.score["classes"], key=lambda one: (one["recall"] is None, one["recall"])
    )
    return sections | {
        "classes": classes[:_LISTED],
        "matrix": list(zip(labels, counts.tolist(), rows.tolist(), strict=True)),
        "mistakes": Counter(zip(*pairs, strict=True)).most_common(_MISTAKES),
        "curve": charts.coverage(*answers.coverage()),
        "rules_accuracy": np.mean(listed == y),
        "rules_agreement": np.mean(listed == answers.classes[answers.predicted]),
    }


def _regression(training: Training) -> dict[str, Any]:
    model, sections = training.model, dict[str, Any](rules=None)
    if hasattr(type(model), "rules_"):
        found = model.rules_
        sections["rules"] = found[:_RULES] + rules_for_the_rest(model)
        sections["found"] = len(found)
    if training.score:
        X, y = training.held_out
        some = np.arange(len(y))[spread_sample(len(y), _DOTS)]
        X, y, scored = X[some], y[some], training.scored_model
        low, high = scored.predict_interval(X).T
        sections["scatter"] = charts.scatter(scored.predict(X), y, (low <= y) & (y <= high))
    return sections
