"""Ready a classifier for the search: its seed, scorer and judge, and the form of its table."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import check_scoring

from artgrove.art.classifier import FuzzyARTMAPClassifier
from artgrove.encoding.cells import plain_numbers
from artgrove.selection.compiled import CompiledEvaluator, can_compile
from artgrove.selection.evaluation import Evaluation, Trial
from artgrove.selection.evaluator import COUNTED_SCORES
from artgrove.selection.general import GeneralEvaluator


def scoring_for(estimator: Any, scoring: Any, evaluator: str) -> Any:
    """One of COUNTED_SCORES, "overlap", or a scikit-learn scorer."""
    if evaluator == "overlap":
        if not isinstance(estimator, FuzzyARTMAPClassifier):
            raise ValueError(
                "evaluator='overlap' reads the boxes of a FuzzyARTMAPClassifier, but estimator "
                f"is a {type(estimator).__name__}."
            )
        if scoring is not None:
            raise ValueError("evaluator='overlap' is a score of its own: leave scoring at None.")
        return "overlap"
    if scoring is None and getattr(type(estimator), "score", None) is ClassifierMixin.score:
        return "accuracy"
    return scoring if scoring in COUNTED_SCORES else check_scoring(estimator, scoring)


def evaluation_for(estimator: Any, scoring: Any, trial: Trial) -> Evaluation:
    """The quickest evaluation that the classifier accepts."""
    numbers = plain_numbers(trial.X)
    if can_compile(estimator, scoring):
        compiled = CompiledEvaluator(estimator, scoring)
        return Evaluation(compiled, trial if numbers is None else trial._replace(X=numbers))

    # Nothing but an attempt shows whether a foreign classifier takes text or needs column names.
    plain = GeneralEvaluator(estimator, scoring)
    forms = [(plain, trial)]
    if numbers is not None and not isinstance(trial.X, np.ndarray):
        forms.insert(0, (plain, trial._replace(X=numbers)))
    if numbers is None or np.isnan(numbers).any():
        forms.append((replace(plain, encoded=True), trial))
    for evaluator, form in forms[:-1]:
        with suppress(ValueError, TypeError, LookupError, AttributeError):
            return _tried(evaluator, form)
    return _tried(*forms[-1])


def _tried(evaluator: GeneralEvaluator, trial: Trial) -> Evaluation:
    evaluation = Evaluation(evaluator, trial)
    evaluation.scores(np.ones((1, trial.X.shape[1]), bool))
    evaluation.evaluator = replace(evaluator, checked=True)
    return evaluation
