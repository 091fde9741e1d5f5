"""PASS as a scikit-learn regressor."""

from copy import deepcopy
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np

from artgrove.classifier_system import rule_set as rule_sets
from artgrove.classifier_system.kernels.population import Constants
from artgrove.classifier_system.rule_set import RuleSet
from artgrove.classifier_system.rules import Rule, conditions_of
from artgrove.classifier_system.system import System, settled_phase, slots_for, translate
from artgrove.core.parameters import Count
from artgrove.encoding.binning import Binning
from artgrove.encoding.rows import check_index
from artgrove.encoding.schema import Schema
from artgrove.encoding.targets import read_targets
from artgrove.intervals.condensation import condense
from artgrove.intervals.grid import Grid, normal_scores
from artgrove.intervals.regressor import IntervalRegressor, RegressorState, Rows, next_seed
from artgrove.intervals.search import Sample, match, with_rest
from artgrove.kernels.arrays import Doubles
from artgrove.kernels.checks import require, within

_TEST_BLOCK = 4096
_EPOCHS = 16
_CELLS = 4_000_000  # that a population reads in all, where it only gives the search its starts


@dataclass
class PassModel:
    system: System
    rules: RuleSet
    condensed: bool

    @property
    def grid(self) -> Grid:
        return self.rules.grid

    def cdf(self, matrix: Doubles) -> Doubles:
        return self.rules.cdf(self.system.binning.assign(matrix))

    def check(self, schema: Schema) -> None:
        self.system.check(len(schema.columns))
        self.rules.check(len(schema.columns))
        binning, living = self.system.binning, self.system.population.alive.sum()
        for place in np.flatnonzero(~binning.ordered):
            marks, levels = binning.marks[place], len(schema.columns[place].levels)
            require(within(marks[marks < np.inf], 0, levels - 1), "bins")
        require(self.condensed or len(self.rules.masks) == living, "rules")


@dataclass(eq=False, repr=False, kw_only=True)
class PASSRegressor(IntervalRegressor):
    """Rules of the form "under these conditions the outcome usually lands in this range".

    Parameters
    ----------
    width
        The length of every interval, in the target's units.
    coverage
        The share of new rows that intervals should hold. It is 0.9 if `width` is not given.
    max_rules
        μ, the soft bound on the population, and the most rules that condensing may keep.
    schedule : "adaptive" or "two-phase"
        Whether activity and winners follow the learning curve, or drop halfway as in the paper.
    epochs
        Passes of the population over the rows given to `fit`. Later batches get one.
        "auto" is 16. With `condense` they are over the sample, and fewer if that is large.
    condense
        Predict with the few rules that the evidence supports, not with the whole population.
    constants
        Changes to the paper's constants, by name: bid_rate (κ), bid_specificity (γ), bid_power
        (φ), auction_specificity (ψ), tax, reward (R0), penalty (π) and initial_strength.
    max_samples
        Training rows kept in the model, to search for rules and to go on learning.

    >>> from artgrove.datasets import PatternSource
    >>> X, y = PatternSource([(0.4, "01#1##", 8, 1)]).sample(500, random_state=0)
    >>> model = PASSRegressor(width=0.3, random_state=0).fit(X, y)
    >>> [rule.schema for rule in model.rules_]
    ['01#1##']
    """

    max_rules: Count = 50
    schedule: Literal["adaptive", "two-phase"] = "adaptive"
    epochs: Count | Literal["auto"] = "auto"
    condense: bool = True
    constants: dict[str, float] | None = None

    _classic: ClassVar[dict[str, Any]] = {"schedule": "two-phase", "epochs": 4, "condense": False}

    @property
    def rules_(self) -> list[Rule]:
        """The rules found, none in pure noise. Effects come largest first, patterns commonest."""
        rules = self._described()[:-1]
        if not self.state_.model.condensed:
            return rules
        return sorted(
            rules, key=lambda r: (-(r.shift**2) * r.support * (1 - r.support), -r.support)
        )

    @property
    def default_rule_(self) -> Rule | None:
        """What rows get that match no rule, or None if that is "don't know"."""
        return self._described()[-1] if self._fitted().model.condensed else None

    @property
    def learning_curve_(self) -> Doubles:
        """Under the adaptive schedule, for each 1,000 trials: winners right, and the next ω."""
        return self._fitted().model.system.curve.copy()

    def predict_and_reinforce(self, X: Any, y: Any) -> Doubles:
        """The paper's test mode: an interval for each row in turn, from a random auction.

        The row's target then pays the winners, so this changes strengths. It makes no rule.
        """
        check_index(X, y=y)
        matrix, state = self._read(X), self._trainable()
        if state.model.condensed:
            raise ValueError("Test mode runs on the whole population: fit with condense=False.")
        targets, rng = read_targets(y, len(matrix)), np.random.default_rng(state.seed)
        system, slots = deepcopy(state.model.system), rule_sets.by_bid(state.model.system)
        bins, ends = system.binning.assign(matrix), np.empty((len(matrix), 2))
        phase = settled_phase(self.max_rules)._replace(activity=0.0)
        for start in range(0, len(matrix), _TEST_BLOCK):
            order = np.arange(start, min(start + _TEST_BLOCK, len(matrix)))
            votes = np.zeros((len(order), len(system.population.alive)))
            system.run(phase, bins, targets, order, next_seed(rng), votes)
            ends[order] = state.interval(state.model.rules.mix(votes[:, [*slots, -1]]))
        model = PassModel(system, rule_sets.whole_population(system, state.model.grid), False)
        self.state_ = replace(state, model=model, seed=next_seed(rng))
        return ends

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = not self.condense  # a few passes over a few rows
        return tags

    def _constants(self) -> Constants:
        given = self.constants or {}
        for name, value in given.items():
            if name not in Constants._fields:
                raise ValueError(
                    f"constants has {name!r}: choose from {', '.join(Constants._fields)}."
                )
            most = 1e6 if name in ("reward", "initial_strength") else 1
            most = 10 if name.endswith(("specificity", "power")) else most
            if not isinstance(value, Real) or not 0 <= float(value) <= most:
                raise ValueError(f"constants[{name!r}] must be from 0 to {most:g}, not {value!r}.")
        return Constants(**{name: float(value) for name, value in given.items()})

    @property
    def _learns_every_row(self) -> bool:
        return not self.condense

    def _learn(
        self,
        schema: Schema,
        rows: Rows,
        sample: Rows,
        rng: np.random.Generator,
        like: PassModel | None = None,
    ) -> PassModel:
        """A model `like` another has its bins, which no target went into, and its kind of rules."""
        binning = like.system.binning if like else Binning.learn(schema.columns, sample.matrix)
        width = self._rule_width(sample.y)
        system = System.empty(binning, int(self.max_rules), self._constants(), width, rows.y)
        if self.epochs != "auto":
            self._train(system, rows, self.epochs, rng)
        elif self.condense:
            self._train(system, sample, min(-(-_CELLS // sample.matrix.size), _EPOCHS), rng)
        else:
            self._train(system, rows, _EPOCHS, rng)
        additive = like.rules.additive if like and len(like.rules.masks) else None
        return self._model(system, rows, sample, None, rng, additive)

    def _continue(
        self, state: RegressorState, rows: Rows, review: bool, rng: np.random.Generator
    ) -> PassModel:
        model, sample = state.model, state.sample
        if len(model.system.population.alive) != slots_for(self.max_rules):
            raise ValueError("max_rules cannot change once the model has learned. Call fit.")
        system, rules = deepcopy(model.system), model.rules
        system.constants, system.width = self._constants(), self._rule_width(sample.y)
        system.least = min(system.least, float(rows.y.min()))
        system.greatest = max(system.greatest, float(rows.y.max()))
        if review:
            system.rebin(Binning.learn(state.schema.columns, sample.matrix))
            masks = translate(rules.masks, model.system.binning, system.binning)
            rules = replace(rules, masks=masks)
        self._train(system, rows, 1, rng)
        if self.condense and model.condensed and not review:
            rules = rule_sets.estimate(system.binning, sample, rules.masks, rules.additive, rng)
            return PassModel(system, rules, condensed=True)
        return self._model(system, sample, sample, rules, rng)

    def _train(self, system: System, rows: Rows, epochs: int, rng: np.random.Generator) -> None:
        bins, adaptive = system.binning.assign(rows.matrix), self.schedule == "adaptive"
        system.train(bins, rows.y, int(epochs), int(self.max_rules), adaptive, rng)

    def _model(
        self,
        system: System,
        rows: Rows,
        sample: Rows,
        earlier: RuleSet | None,
        rng: np.random.Generator,
        additive: bool | None = None,
    ) -> PassModel:
        if not self.condense:
            rules = rule_sets.whole_population(system, Grid.learn(rows.y, 60).refined())
            return PassModel(system, rules, condensed=False)
        starts = system.population.masks[rule_sets.by_bid(system)]
        if earlier:
            starts = np.concatenate([earlier.masks, starts])
        found = condense(
            Sample.of(system.binning, sample, rng), sample.y, starts, int(self.max_rules), additive
        )
        rules = rule_sets.estimate(system.binning, rows, found.masks, found.additive, rng)
        return PassModel(system, rules, condensed=True)

    def _described(self) -> list[Rule]:
        """Every rule, and last the one for rows that match none."""
        state = self._trainable() or self._fitted()
        (matrix, y), system, rules = state.sample, state.model.system, state.model.rules
        matched = match(system.binning.assign(matrix), rules.masks)
        members, grid, outcomes = with_rest(matched), rules.grid, rules.outcomes
        if rules.additive:  # its own outcomes are only what all the shifts leave unexplained
            grid, scores = Grid.learn(y), normal_scores(y, np.random.default_rng(0))
            outcomes = rule_sets.outcomes_of(grid, members, scores)
        if not state.model.condensed:
            centres = system.population.centre[[*rule_sets.by_bid(system), -1]]
            ends = centres[:, None] + [-system.width / 2, system.width / 2]
        else:
            ends = state.nominal_interval(grid, outcomes)
        premises = [conditions_of(one, state.schema, system.binning, matrix) for one in rules.masks]
        premises.append(((), "#" * matrix.shape[1]))
        described = []
        for place, (low, high) in enumerate(ends.tolist()):
            met = y[members[place]]
            hit_rate = float(((low <= met) & (met <= high)).sum() / max(len(met), 1))
            strength, shift = float(rules.strength[place]), float(rules.shifts[place])
            rows, support = len(met), len(met) / len(y)
            rule = Rule(*premises[place], (low, high), rows, support, hit_rate, strength, shift)
            described.append(rule)
        return described
