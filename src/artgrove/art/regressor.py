"""Fuzzy ARTMAP with two modules, as Muruzábal and Muñoz (1994) used it, and as they proposed."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Literal

import numpy as np
import scipy

from artgrove.art.module import Alpha
from artgrove.art.network import Network
from artgrove.art.regressor_voters import TARGET, Voter, VoterEnsemble, output_rule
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
_TUNING_ROWS = 2000
_TUNING_FOLDS, _TUNING_VOTERS = 3, 2
_VIGILANCES = (0.0, 0.7, 0.9)
_OUTPUT_VIGILANCES = (0.75, 0.6, 0.88)
_BUDGETS = (4, 1, 2, 8, 16)  # times the square root of the number of rows
Setting = tuple[float, ...]  # a budget as in _BUDGETS, a vigilance and an output vigilance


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

    def _learn(
        self, schema: Schema, rows: Rows, sample: Rows, rng: np.random.Generator
    ) -> VoterEnsemble:
        coding = learn_coding(schema, rows.matrix, quantiles=self.scaling == "blend")
        linear = self.scaling == "linear" or self.output_vigilance == "width"
        target = learn_coding(TARGET, rows.y[:, None], quantiles=not linear)
        if self.feature_weights:
            classes = (scipy.special.ndtr(normal_scores(sample.y, rng)) * _WEIGHT_CLASSES).astype(
                np.int64
            )
            coding = with_relevance(coding, sample.matrix, classes)
        setting = self._tuned(coding, target, rows, rng)
        return self._ensemble(coding, target, setting, self.n_voters, rows, self._grid(rows.y), rng)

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
                outputs = Network.empty(target, True, 1e-3, output_rule(output_vigilance), 1)
                voters.append(Voter(inputs, outputs))
                for _ in range(self.max_epochs):
                    ordered = rows.take(rng.permutation(len(rows.y))) if self.shuffle else rows
                    if not voters[-1].learn(ordered):
                        break
                advance(1)
        beliefs = np.zeros((sum(len(voter.inputs.label) for voter in voters), len(grid.edges) - 1))
        winners, vigilant = int(self.n_winners), self.vigilance != "auto"
        ensemble = VoterEnsemble(grid, voters, winners, vigilant, 0.0, beliefs, beliefs[:, 0])
        self._believe(ensemble, rows, rng)
        return ensemble

    def _grid(self, y: Doubles) -> Grid:
        grid = Grid.learn(y, _CELLS)
        return grid.refined() if self.beliefs == "map" else grid

    def _believe(self, ensemble: VoterEnsemble, rows: Rows, rng: np.random.Generator) -> None:
        if self.beliefs == "map":
            ensemble.read_map()
        else:
            ensemble.count(rows.matrix, ensemble.grid.draw_cells(rows.y, rng))

    def _output_vigilance(self, y: Doubles, extent: float) -> float:
        if self.output_vigilance == "width":
            return max(1 - self._rule_width(y) / extent, 0.0) if extent else 0.0
        return float(self.output_vigilance)

    def _tuned(
        self, coding: Coding, target: Coding, rows: Rows, rng: np.random.Generator
    ) -> Setting:
        """Try each open choice in turn on small ensembles, and keep the best on held-out rows."""
        automatic = self.vigilance == "auto"
        options: list[tuple[float, ...]] = [
            _BUDGETS if automatic else (np.inf,),
            _VIGILANCES if automatic else (float(self.vigilance),),
            _OUTPUT_VIGILANCES
            if self.output_vigilance == "auto"
            else (self._output_vigilance(rows.y, float(np.ptp(rows.y))),),
        ]
        best = tuple(values[0] for values in options)
        if len(rows.y) < 10 * _TUNING_FOLDS or max(map(len, options)) == 1:
            return best
        some = rows.take(rng.permutation(len(rows.y))[:_TUNING_ROWS])
        grid, seed = Grid.learn(some.y, _CELLS // 4), rng.integers(2**62)
        cells, folds = grid.draw_cells(some.y, rng), np.arange(len(some.y)) % _TUNING_FOLDS

        @cache
        def loss(setting: Setting) -> float:
            same, total = np.random.default_rng(seed), 0.0
            for fold in range(_TUNING_FOLDS):
                train, test = some.take(folds != fold), folds == fold
                trial = self._ensemble(coding, target, setting, _TUNING_VOTERS, train, grid, same)
                total += _ranked_loss(grid, trial.cdf(some.matrix[test]), cells[test])
            return total

        with progress.listening(None):
            for place, values in enumerate(options):
                best = min(((*best[:place], v, *best[place + 1 :]) for v in values), key=loss)
        return best

    def _continue(
        self, state: RegressorState, rows: Rows, review: bool, rng: np.random.Generator
    ) -> VoterEnsemble:
        """Networks learn on line. What sets itself is set anew, from the sample, at each review."""
        sample, counted = state.sample, self.beliefs == "counts"
        automatic = "auto" in (self.vigilance, self.output_vigilance, self.feature_weights)
        if review and automatic:
            return self._learn(state.schema, sample, sample, rng)
        ensemble = deepcopy(state.model)
        before = [len(voter.inputs.label) for voter in ensemble.voters]
        ensemble.grid = ensemble.grid.widened(rows.y)
        for voter in ensemble.voters:
            voter.inputs.adapt(state.schema, rows.matrix, state.schema is not self.state_.schema)
            voter.outputs.adapt(TARGET, rows.y[:, None], new_levels=False)
            if self.output_vigilance != "auto":
                extent = float(np.ptp(voter.outputs.coding.knots))
                rule = output_rule(self._output_vigilance(sample.y, extent))
                voter.outputs.retune(True, voter.outputs.alpha, rule)
            voter.learn(rows)
        added = [len(voter.inputs.label) for voter in ensemble.voters] - np.array(before)
        ensemble.beliefs = np.insert(ensemble.beliefs, np.cumsum(before).repeat(added), 0, axis=0)
        if review or not (counted and ensemble.bandwidth):
            ensemble.grid, rows = self._grid(np.r_[sample.y, ensemble.grid.edges[[0, -1]]]), sample
            ensemble.bandwidth = 0.0
            ensemble.beliefs = np.zeros((len(ensemble.beliefs), len(ensemble.grid.edges) - 1))
        self._believe(ensemble, rows, rng)
        return ensemble


def _ranked_loss(grid: Grid, cdf: Doubles, cells: np.ndarray) -> float:
    """The ranked probability score, on the scale of the target's ranks."""
    passed = np.arange(1, cdf.shape[1]) > cells[:, None]
    stated = np.where(np.isnan(cdf), grid.marginal, cdf)[:, 1:]
    return float((((stated - passed) ** 2) @ np.diff(grid.marginal)).sum())
