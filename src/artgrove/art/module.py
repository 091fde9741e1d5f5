"""The parameters and the training loop that `FuzzyART` and the ARTMAP classifier share."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Annotated, Any, Literal

import numpy as np

from artgrove.art.network import Network
from artgrove.core import progress
from artgrove.core.estimator import Estimator
from artgrove.core.parallel import by_blocks
from artgrove.core.parameters import Array, Count, Jobs, PositiveShare, Seed, Share, in_range
from artgrove.encoding.coding import learn_coding
from artgrove.encoding.features import Coding
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.learning import Rule

NO_BUDGET = 2**62
_CHUNK = 1024  # rows between returns to Python
Rows = Longs | slice
Alpha = Annotated[float, in_range(Real, 1e-12, 1e12)]
Weights = Array | dict[str, float] | None


@dataclass(eq=False, repr=False)
class ArtModule(Estimator):
    """The defaults are those of `FuzzyART`."""

    vigilance: Share = 0.6
    _: KW_ONLY
    alpha: Alpha = 0.1
    beta: PositiveShare = 1.0
    choice: Literal["difference", "weber"] = "difference"
    coding: Literal["complement", "natural"] = "complement"
    scaling: Literal["linear", "blend"] = "linear"
    max_categories: Count | None = 8192
    max_epochs: Count = 1
    shuffle: bool = False
    n_jobs: Jobs = None
    random_state: Seed = None
    feature_weights: Weights = None

    @property
    def n_iter_(self) -> int:
        return self._fitted().epochs

    @property
    def n_categories_(self) -> int:
        return len(self._fitted().network.label)

    def confidence(self, X: Any) -> Doubles:
        """Each row's degree of membership in its winning category: 1 inside the box."""
        return by_blocks(self._fitted().network.membership, self._read(X), self.n_jobs)

    def _supervision(self) -> tuple[bool, bool]:
        """Whether match tracking is MT−, and whether boxes count labels."""
        return False, False

    def _tuning(self) -> tuple[bool, float, Rule]:
        match_minus, count_labels = self._supervision()
        budget = int(min(self.max_categories or NO_BUDGET, NO_BUDGET))
        vigilance, natural = float(self.vigilance), self.coding == "natural"
        rule = Rule(vigilance, float(self.beta), match_minus, natural, count_labels, budget)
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
