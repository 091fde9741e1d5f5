"""Fuzzy ARTMAP with two modules, as Muruzábal and Muñoz (1994) used it, and as they proposed."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import scipy

from artgrove.art.module import Alpha
from artgrove.art.network import Network
from artgrove.art.regressor_patterns import search_table
from artgrove.art.regressor_tuning import prefers_voters, tuned
from artgrove.art.regressor_voters import (
    TARGET,
    Setting,
    Voter,
    VoterEnsemble,
    narrow_schema,
    output_rule,
    pick,
)
from artgrove.core import progress
from artgrove.core.parameters import Count, PositiveShare, Share
from artgrove.encoding.coding import learn_coding
from artgrove.encoding.features import Coding
from artgrove.encoding.relevance import with_relevance
from artgrove.encoding.schema import Schema
from artgrove.intervals.grid import Grid, normal_scores
from artgrove.intervals.regressor import IntervalRegressor, RegressorState, Rows
from artgrove.kernels.arrays import Doubles
from artgrove.kernels.learning import Rule

_CELLS = 80
_WEIGHT_CLASSES = 4  # quantile classes of the target that feature weights are learned on
_JITTER = 0.3  # of each voter's log feature weights, so that voters err differently
_VIGILANCES = (0.0, 0.7, 0.9)
_OUTPUT_VIGILANCES = (0.75, 0.6, 0.88)
_BUDGETS = (4, 1, 2, 8, 16)  # times the square root of the number of rows
_LEARNED_ROWS, _COUNTED_ROWS = 50_000, 160_000  # the most for one voter's boxes, and its beliefs


@dataclass(eq=False, repr=False, kw_only=True)
class FuzzyARTMAPRegressor(IntervalRegressor):
    """Boxes of inputs (module A) mapped to stretches of the target (module B).

    Parameters
    ----------
    width, coverage, max_samples
        As in `PASSRegressor`.
    vigilance
        Module A's baseline ρa. A row that no category matches so well gets "don't know".
        "auto" picks it, and the number of categories, on held-out rows, and always answers.
    output_vigilance
        Module B's ρb. "width" bounds its categories by the intervals' width, and "auto" picks it.
    alpha, beta, choice, scaling, max_epochs, shuffle
        Of module A, as in `FuzzyARTMAPClassifier`. A `beta` below 1 is slow recoding.
    feature_weights : "auto" or None
    max_categories
        The most that one module A may have.
    n_winners
        Categories of each network whose beliefs are combined.
    n_voters
        Networks, each with its own order of the rows.
    beliefs : "counts" or "map"
        A category predicts the outcomes of the rows that it wins, or its category of module B.
    condense
        Where a few disjoint patterns explain the target, make them the only categories. In a wide
        table, learn from the columns that matter. Both need `vigilance="auto"` and counted beliefs.

    >>> X = np.arange(200.0)[:, None]
    >>> model = FuzzyARTMAPRegressor(width=40, random_state=0).fit(X, 2 * X[:, 0])
    >>> ((low, high),) = model.predict_interval([[50]])
    >>> bool(low < 100 < high)
    True
    """

    vigilance: Share | Literal["auto"] = "auto"
    output_vigilance: Share | Literal["auto", "width"] = "auto"
    alpha: Alpha = 0.3
    beta: PositiveShare = 1.0
    choice: Literal["difference", "weber"] = "difference"
    scaling: Literal["linear", "blend"] = "blend"
    feature_weights: Literal["auto"] | None = "auto"
    max_categories: Count = 1000
    max_epochs: Count = 1
    shuffle: bool = True
    n_winners: Count = 4
    n_voters: Count = 12
    beliefs: Literal["counts", "map"] = "counts"
    condense: bool = True

    _classic: ClassVar[dict[str, Any]] = {
        "vigilance": 0.1,
        "output_vigilance": "width",
        "alpha": 0.075,
        "beta": 0.075,
        "choice": "weber",
        "scaling": "linear",
        "feature_weights": None,
        "max_categories": 50,
        "max_epochs": 20,
        "shuffle": False,
        "n_winners": 1,
        "n_voters": 1,
        "beliefs": "map",
        "condense": False,
    }

    @property
    def n_categories_(self) -> int:
        """Of module A, over all voters."""
        return len(self._fitted().model.beliefs)

    @property
    def vigilance_(self) -> float:
        return self._fitted().model.voters[0].inputs.rule.vigilance

    @property
    def output_vigilance_(self) -> float:
        return self._fitted().model.voters[0].outputs.rule.vigilance

    @property
    def _learns_every_row(self) -> bool:
        return self.vigilance != "auto"

    def _learn(
        self,
        schema: Schema,
        rows: Rows,
        sample: Rows,
        rng: np.random.Generator,
        like: VoterEnsemble | None = None,
    ) -> VoterEnsemble:
        """A model `like` another has its setting, and is condensed only if that one is."""
        columns = patterns = None
        if self.condense and self.vigilance == "auto" and self.beliefs == "counts":
            additive = not like.condensed if like else None
            columns, patterns = search_table(schema, sample, self.max_categories, additive, rng)
        rows, sample, grid = rows.narrow(columns), sample.narrow(columns), self._grid(rows.y)
        coding = learn_coding(narrow_schema(schema, columns), rows.matrix, self.scaling == "blend")
        linear = self.scaling == "linear" or self.output_vigilance == "width"
        target = learn_coding(TARGET, rows.y[:, None], quantiles=not linear)
        build = partial(self._ensemble, self._weighted(coding, sample, rng), target)
        setting = like.setting if like else tuned(build, self._options(rows.y), rows, rng)
        ensemble = None
        if patterns:
            voter = patterns.voter(coding, _module_b(target, setting[-1]), sample)
            ensemble = replace(VoterEnsemble.empty(grid, [voter], 1, False), condensed=True)
            self._believe(ensemble, rows, rng)
        if not ensemble or (not like and prefers_voters(build, setting, ensemble, sample, rng)):
            ensemble = build(setting, self.n_voters, rows, grid, rng)
        return replace(ensemble, columns=columns, setting=setting)

    def _weighted(self, coding: Coding, rows: Rows, rng: np.random.Generator) -> Coding:
        if not self.feature_weights:
            return coding
        ranks = scipy.special.ndtr(normal_scores(rows.y, rng))
        return with_relevance(coding, rows.matrix, (ranks * _WEIGHT_CLASSES).astype(np.int64))

    def _ensemble(
        self,
        coding: Coding,
        target: Coding,
        setting: Setting,
        n_voters: int,
        rows: Rows,
        grid: Grid,
        rng: np.random.Generator,
    ) -> VoterEnsemble:
        size, vigilance, output_vigilance = setting
        budget = int(min(size * len(rows.y) ** 0.5, self.max_categories))
        rule = Rule(vigilance, float(self.beta), False, False, False, budget)
        voters = []
        with progress.track("Learning", n_voters) as advance:
            for _ in range(n_voters):
                own = coding
                if self.feature_weights and n_voters > 1:
                    weight = coding.weight * np.exp(_JITTER * rng.normal(size=len(coding.weight)))
                    own = coding._replace(weight=weight / weight.max())
                inputs = Network.empty(own, self.choice == "weber", float(self.alpha), rule, 0)
                voters.append(Voter(inputs, _module_b(target, output_vigilance)))
                some = rows.take(pick(len(rows.y), self._most(_LEARNED_ROWS), rng))
                for _ in range(self.max_epochs):
                    ordered = some.take(rng.permutation(len(some.y))) if self.shuffle else some
                    if not voters[-1].learn(ordered):
                        break
                advance(1)
        ensemble = VoterEnsemble.empty(grid, voters, int(self.n_winners), self.vigilance != "auto")
        self._believe(ensemble, rows, rng)
        return ensemble

    def _grid(self, y: Doubles) -> Grid:
        grid = Grid.learn(y, _CELLS)
        return grid.refined() if self.beliefs == "map" else grid

    def _believe(self, ensemble: VoterEnsemble, rows: Rows, rng: np.random.Generator) -> None:
        if ensemble.condensed:
            ensemble.fit_beliefs(rows, rng)
        elif self.beliefs == "map":
            ensemble.read_map()
        else:
            ensemble.count(rows, self._most(_COUNTED_ROWS), rng)

    def _most(self, rows: int) -> int | None:
        return None if self._learns_every_row else rows

    def _output_vigilance(self, y: Doubles, extent: float) -> float:
        if self.output_vigilance == "width":
            return max(1 - self._rule_width(y) / extent, 0.0) if extent else 0.0
        return float(self.output_vigilance)

    def _options(self, y: Doubles) -> list[tuple[float, ...]]:
        """What each part of a `Setting` may be."""
        automatic = self.vigilance == "auto"
        # The few rows that tune would choose a module B too coarse for a long table.
        outputs = (max(_OUTPUT_VIGILANCES),) if len(y) > _LEARNED_ROWS else _OUTPUT_VIGILANCES
        if self.output_vigilance != "auto":
            outputs = (self._output_vigilance(y, float(np.ptp(y))),)
        return [
            _BUDGETS if automatic else (np.inf,),
            _VIGILANCES if automatic else (float(self.vigilance),),
            outputs,
        ]

    def _continue(
        self, state: RegressorState, rows: Rows, review: bool, rng: np.random.Generator
    ) -> VoterEnsemble:
        """Networks learn on line. What sets itself is set anew, from the sample, at each review."""
        sample, counted = state.sample, self.beliefs == "counts"
        automatic = "auto" in (self.vigilance, self.output_vigilance, self.feature_weights)
        if review and (automatic or state.model.condensed):
            return self._learn(state.schema, sample, sample, rng)
        ensemble = deepcopy(state.model)
        schema = narrow_schema(state.schema, ensemble.columns)
        rows = rows.narrow(ensemble.columns)
        before = [len(voter.inputs.label) for voter in ensemble.voters]
        ensemble.grid = ensemble.grid.widened(rows.y)
        for voter in [] if ensemble.condensed else ensemble.voters:
            voter.inputs.adapt(schema, rows.matrix, state.schema is not self.state_.schema)
            voter.outputs.adapt(TARGET, rows.y[:, None], new_levels=False)
            if self.output_vigilance != "auto":
                extent = float(np.ptp(voter.outputs.coding.knots))
                rule = output_rule(self._output_vigilance(sample.y, extent))
                voter.outputs.retune(True, voter.outputs.alpha, rule)
            voter.learn(rows.take(pick(len(rows.y), self._most(_LEARNED_ROWS), rng)))
        added = [len(voter.inputs.label) for voter in ensemble.voters] - np.array(before)
        ensemble.beliefs = np.insert(ensemble.beliefs, np.cumsum(before).repeat(added), 0, axis=0)
        if review or not (counted and ensemble.bandwidth):
            ensemble.grid = self._grid(np.r_[sample.y, ensemble.grid.edges[[0, -1]]])
            ensemble.bandwidth, rows = 0.0, sample.narrow(ensemble.columns)
            ensemble.beliefs = np.zeros((len(ensemble.beliefs), len(ensemble.grid.edges) - 1))
        self._believe(ensemble, rows, rng)
        return ensemble


def _module_b(target: Coding, vigilance: float) -> Network:
    return Network.empty(target, True, 1e-3, output_rule(vigilance), 1)
