"""From a fitted model and its rows to a rule list."""

from collections import Counter
from itertools import starmap
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from artgrove.core.classifier import Batch, Classifier
from artgrove.core.estimator import Estimator
from artgrove.encoding.binning import FINE_BINS, Binning
from artgrove.encoding.coding import spread_sample
from artgrove.encoding.column import DerivedColumn
from artgrove.encoding.labels import extend_labels
from artgrove.encoding.rows import check_index
from artgrove.encoding.targets import read_targets
from artgrove.explain.conditions import Condition
from artgrove.explain.rules.boxes import rows_in_boxes, seeds_of
from artgrove.explain.rules.premises import Climber, bins_by_column
from artgrove.explain.rules.pruning import pruned
from artgrove.explain.rules.rule_list import IfThen, RuleList
from artgrove.explain.rules.search import Search
from artgrove.explain.rules.targets import targets_of
from artgrove.explain.rules.thresholds import thresholds
from artgrove.explain.structure import Structure, column_shares
from artgrove.kernels.arrays import Longs
from artgrove.trees.quantizer import WIDEST, Quantizer

_SEARCH_ROWS = 20_000
_BOX_ROWS = 2000
_COLUMNS = 48  # that rules may test: in a wider table, the most important
_PRICE = 0.007  # the rows that a test must put right, for each unit of √rows


def extract_rules(
    model: Any, X: Any, y: Any, max_rules: int = 20, min_samples_leaf: int = 5
) -> RuleList:
    """A short ordered list of rules that answers much as a fitted classifier or regressor does.

    `X` and `y` are labelled rows, usually those that the model learned. `max_rules` counts the
    last rule, which takes all rows that are left. Each rule answers at least `min_samples_leaf`
    of the rows. The model's `class_weight` holds. The same input always gives the same list.

    >>> from artgrove import FuzzyARTMAPClassifier
    >>> X = np.arange(100).reshape(-1, 1)
    >>> y = np.where(X[:, 0] > 70, "old", "young")
    >>> rules = extract_rules(FuzzyARTMAPClassifier(random_state=0).fit(X, y), X, y)
    >>> rules.predict([[70], [70.1]]).tolist()
    ['young', 'old']
    """
    for name, value in {"max_rules": max_rules, "min_samples_leaf": min_samples_leaf}.items():
        if not isinstance(value, Integral) or isinstance(value, bool) or value < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
    batch = _checked(model, X, y)
    sample = batch.take(spread_sample(len(batch.matrix), _SEARCH_ROWS))
    fewest = min_samples_leaf * len(sample.matrix) // len(batch.matrix)
    rules = pruned(_searched(model, sample, int(max_rules), fewest), batch, min_samples_leaf)
    return RuleList(rules, batch, model.state_.origin)


def _searched(model: Any, batch: Batch, max_rules: int, fewest: int) -> list[IfThen]:
    places = _columns(model, batch)
    if len(places) == 0:
        targets = targets_of(model, batch, np.zeros((1, len(batch.matrix)), np.uint8), max_rules)
        return [IfThen((), int(targets.labels[targets.payoffs.sum(axis=1).argmax()]))]
    columns, matrix = [batch.schema.columns[place] for place in places], batch.matrix[:, places]
    bins = Binning.learn(columns, matrix, thresholds, FINE_BINS)
    targets = targets_of(model, batch, bins_by_column(bins, matrix), max_rules)
    cells, price = bins_by_column(bins, targets.matrix[:, places]), _PRICE * targets.noise
    climber = Climber(bins, cells, price, np.array([one.kind == "number" for one in columns]))

    seeds = []
    if isinstance(model.state_, Structure):
        some = spread_sample(len(targets.matrix), _BOX_ROWS)
        boxes = list(rows_in_boxes(model.state_, np.array(targets.matrix[some])))
        cells, labels = climber.cells[:, some], targets.payoffs[:, some].argmax(axis=0)
        seeds = seeds_of(boxes, bins, np.ascontiguousarray(cells), labels)

    rules, search = [], Search(climber, targets.payoffs, len(matrix), fewest)
    for premise, label, _ in search.run(seeds, max_rules):
        parts = ((columns[at], bins.marks_of(at), premise[at].accepted) for at in sorted(premise))
        rules.append(IfThen(tuple(starmap(Condition.of_bins, parts)), int(targets.labels[label])))
    return rules


def _checked(model: Any, X: Any, y: Any) -> Batch:
    if not (
        isinstance(model, Classifier) or (isinstance(model, Estimator) and is_regressor(model))
    ):
        raise TypeError(
            f"model must be one of artgrove's classifiers or regressors, not a "
            f"{type(model).__name__}. From a Pipeline, pass its last step and the rows as that "
            "step gets them."
        )
    check_index(X, y=y)
    matrix = model._read(X)
    if (rows := len(matrix)) == 0:
        raise ValueError("X has 0 rows, so there is nothing to draw rules from.")
    schema, weights = model.state_.schema, np.ones(rows)
    if isinstance(model, Classifier):
        return Batch(schema, matrix, *extend_labels(model.classes_, y, rows), weights)
    targets = read_targets(y, rows)
    return Batch(schema, matrix, np.arange(2), 1 * (targets > targets.mean()), weights, targets)


def _columns(model: Any, batch: Batch) -> Longs:
    """The user's own columns, apart from text and vectors, and what is derived from dates."""
    schema = batch.schema
    names = Counter(column.name for column in schema.columns)
    places = np.flatnonzero(
        [
            schema.inputs[one.source].kind == "date"
            and one.kind != "empty"
            and names[one.name] == 1
            if isinstance(one, DerivedColumn)
            else one.kind not in ("text", "vector")
            for one in schema.columns
        ]
    )
    if len(places) <= _COLUMNS:
        return places
    importance = getattr(model, "feature_importances_", np.zeros(1))
    if importance.any():
        importance = importance[schema.sources]
    else:
        coding = Quantizer.learn(batch.schema, batch.matrix, batch.labels, WIDEST).coding
        importance = column_shares(coding, len(schema.columns))
    return np.sort(places[np.argsort(-importance[places], kind="stable")[:_COLUMNS]])
