"""The page, from plain values. Every list is capped, which bounds the page's size."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from artgrove.classifier_system.rules import rules_for_the_rest
from artgrove.encoding.coding import spread_sample
from artgrove.evaluation.answers import Answers
from artgrove.explain.outline import outline
from artgrove.explain.rules.extraction import extract_rules
from artgrove.explain.structure import Structure
from artgrove.io.atomic import replacing
from artgrove.io.text import amount, percent, shortened
from artgrove.kernels.arrays import Doubles
from artgrove.report import charts
from artgrove.report.reasons import mean_reasons

_LISTED = 1000  # columns or classes
_MATRIX = 30  # classes
_MISTAKES = 10
_NODES = 300
_BARS = 20
_DOTS = 600
_RULES = 50
_TRIALS = 8000  # shuffled rows predicted for all columns together
_FEWEST, _MOST = 8, 400  # and for each


class Training(NamedTuple):
    name: str  # of the kind of model
    model: Any
    account: dict[str, Any]  # of how the table was read
    credit: str | None
    score: dict[str, Any] | None  # None if no rows were held out
    scored_model: Any  # knows nothing of `held_out`
    learned: tuple[pl.DataFrame, np.ndarray]  # by `scored_model`
    held_out: tuple[pl.DataFrame, np.ndarray]


def write_report(training: Training, path: Path) -> None:
    """Everything is escaped, and the page may neither run nor fetch anything."""
    environment = Environment(
        loader=PackageLoader("artgrove.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": partial(percent, absent="–"),
        "amount": partial(amount, absent="–"),
        "count": "{:,}".format,
        "short": partial(shortened, most=200),
        "shortened": shortened,
    }
    page = environment.get_template("report.html").render(_sections(training))
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _sections(training: Training) -> dict[str, Any]:
    classifies = hasattr(training.model, "classes_")
    method, weights = _importances(training.model, training.learned[0])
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
        "reasons": mean_reasons(training.model, training.learned[0]),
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


def _importances(model: Any, X: pl.DataFrame) -> tuple[str, Doubles]:
    """What was measured, by the best measure that the model has, and each column's share of it."""
    if isinstance(model.state_, Structure) and (own := model.state_.importances()):
        if hasattr(model, "classes_"):
            return own
        return "Each column's share of the work of predicting the target.", own.shares
    changes = _shuffled(model, model._read(X))
    method = "Each column's share of the change in the answers when its cells are shuffled."
    return method, changes / (changes.sum() or 1)


def _shuffled(model: Any, matrix: Doubles) -> Doubles:
    columns = matrix.shape[1]
    size = min(max(_TRIALS // columns, _FEWEST), _MOST)
    rows = np.array(matrix[spread_sample(len(matrix), size)])
    answer = model._probabilities if hasattr(model, "classes_") else model.state_.model.cdf
    before, order = answer(rows), np.roll(np.arange(len(rows)), len(rows) // 2)
    changes = np.empty(columns)
    for column in range(columns):
        changed = rows.copy()
        changed[:, column] = rows[order, column]
        changes[column] = np.nansum(np.abs(answer(changed) - before))
    return changes
