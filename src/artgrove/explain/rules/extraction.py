"""From a fitted classifier and its rows to a rule list."""

from itertools import starmap
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from artgrove.core.classifier import Batch, Classifier
from artgrove.core.parallel import by_blocks
from artgrove.encoding.binning import FINE_BINS, Binning, round_cuts
from artgrove.encoding.coding import spread_sample
from artgrove.encoding.labels import extend_labels, places_among
from artgrove.explain.conditions import Condition
from artgrove.explain.rules.boxes import rows_in_boxes, seeds_of
from artgrove.explain.rules.premises import Climber, bins_by_column
from artgrove.explain.rules.rule_list import IfThen, RuleList, without_needless
from artgrove.explain.rules.search import Search
from artgrove.explain.structure import column_shares
from artgrove.kernels.arrays import Bytes, Doubles, Longs
from artgrove.trees.quantizer import WIDEST, Quantizer

_SEARCH_ROWS = 20_000
_BOX_ROWS = 2000
_COLUMNS = 48  # that rules may test: in a wider table, the most important
_PRICE = 0.007  # the rows that a test must put right, for each unit of √rows
_ROWS = 12_000  # real and made up, unless the real ones are more
_COPIES = 20  # made-up rows for each real one, at most
_CANDIDATES = 8
_SWAPPED = 0.35
_TRUTH = 0.5  # how much a real row's label counts beside the model's opinion of it
_CLASSES = 100  # that rules may answer, at least


def extract_rules(model: Any, X: Any, y: Any, max_rules: int = 20) -> RuleList:
    """A short ordered list of rules that answers much as a fitted classifier does.

    `X` and `y` are labelled rows, usually those that the model learned. `max_rules` counts the
    last rule, which takes all rows that are left. The same input always gives the same list.

    >>> from artgrove import FuzzyARTMAPClassifier
    >>> X = np.arange(100).reshape(-1, 1)
    >>> y = np.where(X[:, 0] > 70, "old", "young")
    >>> rules = extract_rules(FuzzyARTMAPClassifier().fit(X, y), X, y)
    >>> rules.predict([[70], [70.1]]).tolist()
    ['young', 'old']
    """
    batch = _checked(model, X, y, max_rules)
    sample = batch.take(spread_sample(len(batch.matrix), _SEARCH_ROWS))
    places = _columns(model, sample)
    if len(places) == 0:
        commonest = IfThen((), int(np.bincount(batch.labels).argmax()))
        return RuleList([commonest], batch, model.state_.origin)
    columns, matrix = [batch.schema.columns[place] for place in places], sample.matrix[:, places]
    bins = Binning.learn(columns, matrix, round_cuts, FINE_BINS)
    targets = _targets(model, sample, bins_by_column(bins, matrix), max_rules)
    cells, price = bins_by_column(bins, targets.matrix[:, places]), _PRICE * len(matrix) ** 0.5
    climber = Climber(bins, cells, price, np.array([one.kind == "number" for one in columns]))

    some = spread_sample(len(targets.matrix), _BOX_ROWS)
    boxes = list(rows_in_boxes(model.state_, np.array(targets.matrix[some])))
    cells, labels = climber.cells[:, some], targets.payoffs[:, some].argmax(axis=0)
    seeds = seeds_of(boxes, bins, np.ascontiguousarray(cells), labels)

    rules = []
    for premise, label, _ in Search(climber, targets.payoffs).run(seeds, int(max_rules)):
        parts = ((columns[at], bins.marks_of(at), premise[at].accepted) for at in sorted(premise))
        rules.append(IfThen(tuple(starmap(Condition.of_bins, parts)), int(targets.classes[label])))
    return RuleList(without_needless(rules, batch), batch, model.state_.origin)


def _checked(model: Any, X: Any, y: Any, max_rules: Any) -> Batch:
    if not isinstance(model, Classifier):
        raise TypeError(
            f"model must be one of artgrove's classifiers, not a {type(model).__name__}. From a "
            "Pipeline, pass its last step and the rows as that step gets them."
        )
    if not isinstance(max_rules, Integral) or isinstance(max_rules, bool) or int(max_rules) < 1:
        raise ValueError(f"max_rules must be a whole number of at least 1, not {max_rules!r}.")
    matrix = model._read(X)
    if len(matrix) == 0:
        raise ValueError("X has 0 rows, so there is nothing to draw rules from.")
    classes, labels = extend_labels(model.classes_, y, len(matrix))
    return Batch(model.state_.schema, matrix, classes, labels, np.ones(len(matrix)))


def _columns(model: Any, batch: Batch) -> Longs:
    """The user's own columns, apart from text and vectors, on which no condition can be put."""
    schema = batch.schema
    places = np.flatnonzero([column.kind not in ("text", "vector") for column in schema.inputs])
    if len(places) <= _COLUMNS:
        return places
    importance = getattr(model, "feature_importances_", np.zeros(1))
    if not importance.any():
        coding = Quantizer.learn(batch.schema, batch.matrix, batch.labels, WIDEST).coding
        importance = column_shares(coding, len(schema.columns))
    return np.sort(places[np.argsort(-importance[places], kind="stable")[:_COLUMNS]])


class Targets(NamedTuple):
    matrix: Doubles  # the real rows come first
    classes: Longs  # places in the batch's classes
    payoffs: Doubles  # (classes, rows): what each answer earns. A real row is worth about 1


def _targets(model: Classifier, batch: Batch, cells: Bytes, max_rules: int) -> Targets:
    """The real rows, and more rows near them that the model labels.

    A short list fitted to a few hundred rows follows their noise. The model has smoothed that away.
    """
    real = len(batch.matrix)
    matrix = np.vstack([batch.matrix, _crossed(batch, cells)])
    counts = np.bincount(batch.labels, minlength=len(batch.classes))
    classes = np.sort(np.argsort(-counts, kind="stable")[: max(_CLASSES, max_rules)])
    known = places_among(batch.classes, model.classes_)

    def opinion(rows: Doubles) -> Doubles:
        shares = np.zeros((len(rows), len(batch.classes)))
        shares[:, known] = model._probabilities(rows)
        return shares[:, classes]

    payoffs = np.ascontiguousarray(by_blocks(opinion, matrix, getattr(model, "n_jobs", 1)).T)
    payoffs[:, :real] *= 1 - _TRUTH
    payoffs[:, :real] += _TRUTH * (classes[:, None] == batch.labels)
    return Targets(matrix, classes, payoffs * (real / len(matrix)))


def _crossed(batch: Batch, cells: Bytes) -> Doubles:
    """Rows that take some of their cells from another row, the nearest of a few."""
    matrix, schema = batch.matrix, batch.schema
    generator, real = np.random.default_rng(0), len(matrix)
    own = np.arange(np.clip(_ROWS - real, 0, _COPIES * real)) % real
    candidates = generator.integers(real, size=(_CANDIDATES, len(own)))
    ranks = (cells / np.maximum(cells.std(axis=1, keepdims=True), 1e-9)).astype(np.float32).T.copy()
    distances = [np.abs(ranks[other] - ranks[own]).sum(axis=1) for other in candidates]
    partners = candidates[np.argmin(distances, axis=0), np.arange(len(own))]
    swapped = generator.random((len(own), len(schema.inputs)), np.float32) < _SWAPPED
    return np.where(swapped[:, schema.matrix_sources], matrix[partners], matrix[own])
