"""Voting hierarchies: the default model."""

from dataclasses import dataclass, field
from math import ceil, sqrt
from typing import Any, ClassVar

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.core.parameters import Array, Count
from artgrove.grove import fitting
from artgrove.grove.base import BaseGroveClassifier
from artgrove.trees.grower import Job
from artgrove.trees.quantizer import FEATURE_STEP, WIDEST, Quantizer
from artgrove.trees.settings import BEST_CUT, NO_CAP, OBLIQUE_CUT, PRUNE, RANDOM_CUT, TreeSettings

_VOTERS, _STREAM_VOTERS = 60, 9  # in a stream, 60 gain under a point and cost most of the speed
_BOX_FEATURES = 192  # in a wider table boxes span the most relevant features; cuts use them all
_CLASSIC_BRANCHES = 32
_FEWEST_FEATURES, _ROWS_PER_LEAF, _BYTES_PER_FEATURE = 16, 2, 6
# The kinds take turns in this order, a few hierarchies at a time.
_TURNS = np.array([OBLIQUE_CUT, RANDOM_CUT, BEST_CUT])[[0, 1, 2, 0, 1, 0, 2, 1, 0]]


@dataclass(eq=False, repr=False)
class GroveClassifier(BaseGroveClassifier):
    """Many hierarchies that vote. It needs no tuning.

    Each hierarchy cuts the rows into small groups, and gives every group that is still mixed an
    ARTMAP with its own feature weights. There are three kinds, with the best cuts, random cuts and
    oblique cuts. Rows that a hierarchy had not yet learned decide how much each kind is trusted.

    Parameters
    ----------
    n_estimators
        Hierarchies. None is 60 for `fit`, and 9 for a stream begun with `partial_fit`.
    max_depth
        Levels. With 1, each voter is a single network that sees the rows in an order of its own.
    network : "tuned" or "classic"
        "classic" puts the textbook ARTMAP at every node, grows by prune-and-grow, and gives each
        hierarchy one whole vote.
    text_features
        Names or places of columns that are free text, whatever they look like.
    class_weight : None, "balanced", or a weight for each label
    max_megabytes
        The most that the hierarchies may take, however many rows they learn.
    drift
        Whether `partial_fit` retires the voters once new ones, raised on recent rows, do better.
        Classes that those rows lack are then forgotten.
    n_jobs
        Threads. The result does not depend on it.

    >>> X = np.arange(40).reshape(20, 2)
    >>> GroveClassifier(random_state=0).fit(X, X[:, 0] > 19).predict([[3, 4], [90, 91]]).tolist()
    [False, True]
    """

    n_estimators: Count | None = None
    text_features: Array | None = field(default=None, kw_only=True)

    _classic: ClassVar[dict[str, Any]] = {"n_estimators": 5, "max_depth": 1, "network": "classic"}

    @property
    def _derives(self) -> bool:
        return self.network != "classic"

    @property
    def oob_score_(self) -> float:
        """Accuracy on up to 4,096 rows, each predicted by trees that had not yet learned it."""
        score = self._fitted().learner.held_out_score
        if score is None:
            raise AttributeError(
                "No rows were held out: they were too few, or network is 'classic'."
            )
        return score

    def _quantizer(self, batch: Batch) -> Quantizer:
        if self.network == "classic":
            return Quantizer.learn(batch.schema, batch.matrix, None, WIDEST)
        # Where the budget binds, deep hierarchies with narrow boxes beat shallow ones with wide.
        voters = self.n_estimators or _VOTERS
        leaves = voters * min(len(batch.labels), fitting.VOTER_ROWS) / _ROWS_PER_LEAF
        affordable = int(self._budget / leaves / _BYTES_PER_FEATURE) // FEATURE_STEP * FEATURE_STEP
        widest = min(max(affordable, _FEWEST_FEATURES), _BOX_FEATURES)
        return Quantizer.learn(batch.schema, batch.matrix, batch.labels, widest)

    def _jobs(
        self, batch: Batch, features: int, streaming: bool, rng: np.random.Generator
    ) -> list[Job]:
        groups, rows = self._groups(features, streaming), len(batch.labels)
        return fitting.jobs_for(groups, self._budget, rows, len(batch.classes), streaming, rng)

    def _groups(self, features: int, streaming: bool) -> list[tuple[TreeSettings, int]]:
        count = int(self.n_estimators or (_STREAM_VOTERS if streaming else _VOTERS))
        depth = self._depth
        if self.network == "classic":
            settings = TreeSettings(PRUNE, _CLASSIC_BRANCHES, 1, 1.0, depth, NO_CAP, classic=True)
            return [(settings, count)]
        root = sqrt(features)
        # For each kind: the cuts tried at a node, and the rows that a leaf may have.
        shapes = {OBLIQUE_CUT: (2, 24), RANDOM_CUT: (ceil(root), 24), BEST_CUT: (ceil(2 * root), 1)}
        run = fitting.FOLDS if count >= 3 * fitting.FOLDS else 1  # so that each kind has a voter
        kinds = np.resize(np.repeat(_TURNS, run), count)
        return [
            (TreeSettings(kind, *shape, 1.0, depth, fitting.LEAF_CAP, classic=False), share)
            for kind, shape in shapes.items()
            if (share := int((kinds == kind).sum()))
        ]
