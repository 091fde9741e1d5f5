"""The page, from plain values. Every list is capped, which bounds the page's size."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from artgrove.classifier_system.rules import rules_for_the_rest
from artgrove.encoding.coding import spread_sample
from artgrove.evaluation import wording
from artgrove.evaluation.answers import Answers, Intervals
from artgrove.evaluation.holdout import Validation
from artgrove.evaluation.importances import importances
from artgrove.evaluation.leaks import Leak
from artgrove.evaluation.scores import Score, score_rules
from artgrove.explain.outline import outline
from artgrove.explain.rules.extraction import extract_rules
from artgrove.intervals.regressor import read_goal
from artgrove.io.atomic import replacing
from artgrove.io.text import amount, percent, shortened
from artgrove.report import charts
from artgrove.report.reasons import mean_reasons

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
    validation: Validation
    leaks: list[Leak]
    without_leaks: Score | None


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
    validation, score = training.validation, training.validation.headline.score
    method, weights = importances(training.model, validation.headline.train.X)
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
        "score": score,
        "scored_rows": score and wording.scored_rows(score),
        "measures": score and wording.measures(score),
        "splits": score and wording.split_sentences(score, validation.scores, validation.lower_by),
        "leaks": wording.leak_sentences(training.leaks, training.without_leaks),
        "classifies": classifies,
        "importance": {"method": method, "bars": [(names[at], weights[at]) for at in strongest]},
        "reasons": mean_reasons(training.model, validation.headline.train.X),
    } | (_classification(training) if classifies else _regression(training))


def _classification(training: Training) -> dict[str, Any]:
    holdout, nodes = training.validation.headline, training.model.state_.nodes()
    score, answers = holdout.score, holdout.answers
    rules = extract_rules(holdout.model or training.model, *holdout.train)
    sections = {
        "rules": rules,
        "root": outline(training.model, _NODES),
        "n_classes": len(training.model.classes_),
        "voters": len(nodes.roots),
        "flat": nodes.flat,
    }
    if not (score and isinstance(answers, Answers)):
        return sections
    positive = answers.classes.tolist().index(score["positive"]) if "positive" in score else None
    labels, counts, rows = answers.confusion(_MATRIX)
    wrong = answers.actual != answers.predicted
    pairs = (answers.classes[side[wrong]].tolist() for side in (answers.actual, answers.predicted))
    classes = sorted(score["classes"], key=lambda one: (one["recall"] is None, one["recall"]))
    return sections | {
        "classes": classes[:_LISTED],
        "matrix": list(zip(labels, counts.tolist(), rows.tolist(), strict=True)),
        "mistakes": Counter(zip(*pairs, strict=True)).most_common(_MISTAKES),
        "curve": charts.coverage(*answers.coverage()),
        "precision": charts.precision_recall(*answers.precision_recall(positive)),
        "calibration": charts.calibration(*answers.stated(positive)),
        "listing": score_rules(rules, holdout.model, *holdout.test),
    }


def _regression(training: Training) -> dict[str, Any]:
    model, sections = training.model, dict[str, Any](rules=None)
    if hasattr(type(model), "rules_"):
        found = model.rules_
        sections["rules"] = found[:_RULES] + rules_for_the_rest(model)
        sections["found"] = len(found)
    if isinstance(answers := training.validation.headline.answers, Intervals):
        actual, predicted, *_ = some = Intervals(
            *(one[spread_sample(len(one), _DOTS)] for one in answers)
        )
        sections["scatter"] = charts.scatter(predicted, actual, some.inside)
        sections["residuals"] = charts.residuals(predicted, actual, some.inside)
        asked = read_goal(model)[1] or float(answers.inside.mean())
        sections["coverage"] = charts.hit_rates(answers.predicted, answers.inside, asked)
    return sections
