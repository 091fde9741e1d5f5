"""Voting hierarchies: the default model."""

from math import ceil, sqrt
from typing import Any, ClassVar

import numpy as np

from artgrove.core.classifier import Batch
from artgrove.core.parameters import COUNT, NONE
from artgrove.grove import fitting as planting
from artgrove.grove.base import GrownClassifier, GrownState
from artgrove.trees.grower import Job
from artgrove.trees.kernels.layout import (
    BEST_CUT,
    LANES,
    NO_CAP,
    OBLIQUE_CUT,
    PRUNE,
    RANDOM_CUT,
    Plan,
)
from artgrove.trees.quantizer import WIDEST, Space

_VOTERS, _STREAM_VOTERS = 60, 9  # in a stream, 60 gain under a point and cost most of the speed
_BOX_FEATURES = 192  # in a wider table boxes span the most relevant features; cuts use them all
_CLASSIC_BRANCHES = 32
_FEWEST_FEATURES, _ROWS_PER_LEAF, _BYTES_PER_FEATURE = 16, 2, 6
# The kinds take turns in this order, a few hierarchies at a time.
_TURNS = (
    OBLIQUE_CUT,
    RANDOM_CUT,
    BEST_CUT,
    OBLIQUE_CUT,
    RANDOM_CUT,
    OBLIQUE_CUT,
    BEST_CUT,
    RANDOM_CUT,
    OBLIQUE_CUT,
)


class GroveClassifier(GrownClassifier):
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

    _classic: ClassVar[dict[str, Any]] = {"n_estimators": 5, "max_depth": 1, "network": "classic"}
    _constraints: ClassVar[dict[str, Any]] = GrownClassifier._constraints | {
        "n_estimators": [COUNT, NONE],
    }
    state_: GrownState

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        max_depth: int | None = None,
        network: str = "tuned",
        class_weight: Any = None,
        max_megabytes: float = 180,
        drift: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.network = network
        self.class_weight = class_weight
        self.max_megabytes = max_megabytes
        self.drift = drift
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def oob_score_(self) -> float:
        """Accuracy on up to 4,096 rows, each judged by hierarchies that had not yet learned it."""
        score = self._fitted().learner.held_out_score
        if np.isnan(score):
            raise AttributeError(
                "No rows were held out: they were too few, or network is 'classic'."
            )
        return score

    def _space(self, batch: Batch) -> Space:
        if self.network == "classic":
            return Space.learn(batch.schema, batch.matrix, None, WIDEST)
        # Where the budget binds, deep hierarchies with narrow boxes beat shallow ones with wide.
        voters = self.n_estimators or _VOTERS
        leaves = voters * min(len(batch.labels), planting.VOTER_ROWS) / _ROWS_PER_LEAF
        affordable = int(self._budget / leaves / _BYTES_PER_FEATURE) // LANES * LANES
        widest = min(max(affordable, _FEWEST_FEATURES), _BOX_FEATURES)
        return Space.learn(batch.schema, batch.matrix, batch.labels, widest)

    def _jobs(
        self, space: Space, rows: int, classes: int, generator: np.random.Generator, streaming: bool
    ) -> list[Job]:
        return planting.jobs_for(
            self._plans(space, streaming), self._budget, rows, classes, generator
        )

    def _plans(self, space: Space, streaming: bool) -> list[tuple[Plan, int]]:
        count = int(self.n_estimators or (_STREAM_VOTERS if streaming else _VOTERS))
        depth = self._depth
        if self.network == "classic":
            return [(Plan(PRUNE, _CLASSIC_BRANCHES, 1, 1.0, depth, NO_CAP, classic=True), count)]
        root = sqrt(len(space.coding.column))
        # For each kind: the cuts tried at a node, and the rows that a leaf may have.
        shapes = {
            OBLIQUE_CUT: (2, 24),
            RANDOM_CUT: (ceil(root), 24),
            BEST_CUT: (ceil(2 * root), 1),
        }
        run = planting.FOLDS if count >= 3 * planting.FOLDS else 1  # so that each kind has a voter
        kinds = np.resize(np.repeat(_TURNS, run), count)
        return [
            (Plan(kind, *shape, 1.0, depth, planting.LEAF_CAP, classic=False), share)
            for kind, shape in shapes.items()
            if (share := int((kinds == kind).sum()))
        ]
