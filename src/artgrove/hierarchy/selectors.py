"""What `selector=` does at a node, of a tree that builds itself or of a tree of estimators."""

from typing import Any

import numpy as np

from artgrove.core import progress
from artgrove.core.classifier import Batch
from artgrove.core.estimator import Estimator, seeded
from artgrove.encoding.coding import learn_coding, scaled, spread_sample
from artgrove.encoding.features import Coding
from artgrove.encoding.relevance import with_relevance
from artgrove.hierarchy.inputs import is_built_in, table_for
from artgrove.hierarchy.node_selection import NodeSelection
from artgrove.kernels.arrays import Flags, Ints, Longs
from artgrove.trees.grower import TreeGrower
from artgrove.trees.quantizer import Quantizer, as_shares
from artgrove.trees.strategies import Selection

_FEWEST_ROWS = 30  # on fewer, the search would only fit noise
_NO_SETTINGS = {"random_state": None, "n_jobs": None}


def has_defaults(selector: Any) -> bool:
    """Whether it is our own selector, and the user has left the method to us."""
    if not is_built_in(selector):
        return False
    given, usual = selector.get_params(deep=False) | _NO_SETTINGS, type(selector)().get_params()
    return all(type(given[name]) is type(one) and given[name] == one for name, one in usual.items())


def can_select(labels: np.ndarray) -> bool:
    return len(labels) >= _FEWEST_ROWS and labels.min() < labels.max()


def selected_columns(
    selector: Any, coding: Coding, batch: Batch, rows: Longs, answers: Longs, seed: int
) -> Flags | None:
    """The columns that a selector keeps, if any."""
    selector, everything = seeded(selector, seed), np.ones(len(batch.schema.columns), bool)
    table = table_for(selector, coding, batch.schema, batch.matrix[rows], everything)
    with progress.listening(None):
        selector.fit(table, answers)
    kept = selector.get_support()
    if not isinstance(selector, Estimator):
        kept = np.isin(np.arange(len(everything)), coding.column[kept])
    return kept if kept.any() else None


def tested_columns(batch: Batch, rows: Longs, answers: Longs) -> Flags:
    """The columns that `NodeSelection` keeps, starting from all."""
    picked = spread_sample(len(rows))
    matrix, answers = batch.matrix[rows[picked]], answers[picked]
    coding = learn_coding(batch.schema, matrix, quantiles=True)
    selection = NodeSelection(with_relevance(coding, matrix, answers))
    kept = selection(np.array(scaled(coding, matrix), np.float32, order="C"), answers, None)
    return ~np.isin(np.arange(len(batch.schema.columns)), coding.column[~kept])


def by_selector(
    selector: Any, batch: Batch, order: Longs, quantizer: Quantizer, seed: int
) -> Selection:
    """Fit the selector at each node. The grower's rows are those of the batch in this `order`."""
    coding = learn_coding(batch.schema, batch.matrix, quantiles=False)

    def select(grower: TreeGrower, places: Ints, parent: Flags | None) -> Flags | None:
        rows = np.sort(order[grower.source[places]])
        if not can_select(labels := batch.labels[rows]):
            return parent
        kept = selected_columns(selector, coding, batch, rows, labels, seed)
        return parent if kept is None else kept[quantizer.coding.column]

    return select


def by_tests(quantizer: Quantizer) -> Selection:
    """`NodeSelection` at each node, on the scales and feature weights that the tree has anyway."""
    selection, features = NodeSelection(quantizer.coding), len(quantizer.coding.column)

    def select(grower: TreeGrower, places: Ints, parent: Flags | None) -> Flags | None:
        places = places[spread_sample(len(places))]
        if not can_select(labels := grower.sample.labels[places]):
            return parent
        return selection(as_shares(grower.sample.rows[places, :features]), labels, parent)

    return select
