"""The parameters and the training loop that `FuzzyART` and the ARTMAP classifier share."""

from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from artgrove.art.network import Network
from artgrove.core import progress
from artgrove.core.estimator import Estimator
from artgrove.core.parallel import by_blocks
from artgrove.core.parameters import (
    ARRAY,
    BOOLEAN,
    COUNT,
    JOBS,
    NONE,
    SEED,
    SHARE,
    in_range,
    instance_of,
    one_of,
)
from artgrove.encoding.coding import learn_coding
from artgrove.encoding.features import Coding
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.learning import Rule

NO_BUDGET = 2**62
_CHUNK = 1024  # rows between returns to Python
Rows = Longs | slice


class ArtModule(Estimator):
    _constraints: ClassVar[dict[str, Any]] = {
        "vigilance": [SHARE],
        "alpha": [in_range(Real, 1e-12, 1e12)],
        "beta": [in_range(Real, 0, 1, "(]")],
        "choice": [one_of("weber", "difference")],
        "coding": [one_of("complement", "natural")],
        "scaling": [one_of("linear", "blend")],
        "feature_weights": [ARRAY, instance_of(dict), NONE],
        "max_categories": [COUNT, NONE],
        "max_epochs": [COUNT],
        "shuffle": [BOOLEAN],
        "n_jobs": JOBS,
        "random_state": SEED,
    }
    vigilance: float
    alpha: float
    beta: float
    choice: str
    coding: str
    scaling: str
    feature_weights: Any
    max_categories: int | None
    max_epochs: int
    shuffle: bool
    n_jobs: int | None

    @property
    def n_categories_(self) -> int:
        return len(self._fitted().network.label)

    def confidence(self, X: Any) -> Doubles:
        """Each row's degree of membership in its winning category: 1 inside the box."""
        matrix = self._read(X)
        return by_blocks(self.state_.network.membership, matrix, self.n_jobs)

    def _supervision(self) -> tuple[bool, bool]:
        """Whether match tracking is MT−, and whether boxes count labels."""
        return False, False

    def _tuning(self) -> tuple[bool, float, Rule]:
        match_minus, count_labels = self._supervision()
        budget = int(min(self.max_categories or NO_BUDGET, NO_BUDGET))
        natural = self.coding == "natural"
        rule = Rule(
            float(self.vigilance), float(self.beta), match_minus, natural, count_labels, budget
        )
        return self.choice == "weber", float(self.alpha), rule

    def _new_network(self, schema: Schema, matrix: Doubles, classes: int) -> Network:
        coding = learn_coding(schema, matrix, quantiles=self.scaling == "blend")
        return Network.empty(self._weighted(coding, schema), *self._tuning(), classes)

    def _weighted(self, coding: Coding, schema: Schema) -> Coding:
        """The coding with the user's weights, if there are any, on each column's features."""
        given = self.feature_weights
        if given is None or isinstance(given, str):
            return coding
        if isinstance(given, dict):
            if unknown := given.keys() - set(schema.names):
                raise ValueError(f"feature_weights names {unknown.pop()!r}, which is no column.")
            given = [given.get(name, 1.0) for name in schema.names]
        weights = np.asarray(given, np.float64)
        usable = np.isfinite(weights).all() and weights.any() and weights.min() >= 0
        if weights.shape != (len(schema.columns),) or not usable:
            raise ValueError(
                f"feature_weights must give each of the {len(schema.columns)} columns a finite "
                "weight that is not negative, and at least one column more than zero."
            )
        return coding._replace(weight=(weights / weights.max())[coding.column])

    def _adapt(self, schema: Schema, matrix: Doubles) -> None:
        """Ready the network for a later batch. All that can fail comes before any change."""
        state = self.state_
        network, before = state.network, state.network.coding
        self._weighted(network.coding, schema)  # raises if the weights have become unusable
        network.retune(*self._tuning())
        network.adapt(schema, matrix, new_levels=schema is not state.schema)
        if network.coding is not before:
            weighted = self._weighted(network.coding, schema)
            if not np.array_equal(weighted.weight, network.coding.weight):
                network.recode(weighted)

    def _train(self, learn: Callable[[Rows], int], rows: int, epochs: int, shuffle: bool) -> int:
        """Present the rows until no box changes or the epochs run out. Returns the epochs run."""
        generator = self._generator() if shuffle else None
        with progress.track("Learning", rows * epochs) as advance:
            for epoch in range(1, epochs + 1):
                order = generator.permutation(rows) if generator else None
                changes = 0
                for start in range(0, rows, _CHUNK):
                    chunk = slice(start, start + _CHUNK)
                    changes += learn(chunk if order is None else order[chunk])
                    advance(min(_CHUNK, rows - start))
                if not changes:
                    return epoch
        return epochs
