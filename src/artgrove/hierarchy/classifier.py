"""One tree of networks, as in Ruda and Snorrason (1996)."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from artgrove.art.classifier import FuzzyARTMAPClassifier
from artgrove.core.classifier import Batch, Classifier, ClassifierState, Scorer
from artgrove.core.estimator import seeded
from artgrove.core.parallel import by_blocks
from artgrove.core.parameters import (
    NONE,
    has_methods,
    in_range,
    instance_of,
    one_of,
)
from artgrove.encoding.cells import level_text
from artgrove.encoding.coding import add_features
from artgrove.encoding.labels import places_among, read_labels
from artgrove.explain.reasons import Evidence
from artgrove.explain.wording import Question
from artgrove.grove import fitting as planting
from artgrove.grove.base import GrownClassifier, GrownState
from artgrove.hierarchy.criteria import ENTROPIES, purity
from artgrove.hierarchy.estimator_reasons import committee_grounds
from artgrove.hierarchy.estimator_tree import Committee
from artgrove.hierarchy.inputs import Inputs
from artgrove.hierarchy.taxonomy import nodes_of, read_taxonomy
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.novelty.reference_rows import ReferenceRows
from artgrove.trees import storage as pools
from artgrove.trees.grower import Job, Steward, build
from artgrove.trees.kernels.layout import GIVEN, NO_CAP, PRUNE, Plan
from artgrove.trees.quantizer import WIDEST, Space
from artgrove.trees.strategies import NodeByNode, Tuner

_SEARCH_ROWS = 2000  # that the search over vigilance looks at


@dataclass
class CommitteeState(ClassifierState):
    committee: Committee
    class_rows: Longs
    seed: int
    reference_rows: ReferenceRows

    def check(self) -> None:
        self.committee.check(self.schema, self.classes, self.class_rows)
        self.reference_rows.check(self.schema, self.reference_rows.grid, len(self.classes))


def _streams(model: "HierarchyClassifier") -> bool:
    own = isinstance(model.estimator, Classifier) and model.taxonomy is not None
    if model.estimator is not None and not own:
        raise AttributeError(
            "A hierarchy with an `estimator` has partial_fit only under a taxonomy, and only if "
            "that estimator is one of artgrove's."
        )
    return True


class HierarchyClassifier(GrownClassifier):
    """A tree of networks, each of which solves a smaller problem than its parent.

    Parameters
    ----------
    strategy : "prune_and_grow" or "tune_and_descend"
        Prune-and-grow trains an ARTMAP, keeps its most used categories, and grows a network under
        each that then holds mixed labels. Tune-and-descend clusters a node's rows with the Fuzzy
        ART whose vigilance gives the purest clusters.
    taxonomy
        Your own tree of classes, which takes the place of the strategy: a mapping from each name
        to its parent, or to a list or a mapping of its children.
    estimator
        Any classifier, to stand at the nodes of a taxonomy or of prune-and-grow.
    selector
        Any feature selector, to be fitted at each node that has 30 rows or more.
    criterion : "daroczy", "shannon" or "gini"
        The entropy that tune-and-descend lowers.
    homogeneity
        A node whose commonest class has this share is a leaf.
    leaf_rows
        A node with no more rows than this is a leaf, and keeps its network whole.
    max_branches
        Categories that a node keeps.
    max_depth, network, class_weight, max_megabytes, drift, n_jobs
        As in `GroveClassifier`.

    >>> taxonomy = {"cat": "animal", "dog": "animal", "oak": "plant"}
    >>> model = HierarchyClassifier(taxonomy=taxonomy).fit([[1], [2], [9]], ["cat", "dog", "oak"])
    >>> model.predict_path([[2]])
    [['animal', 'dog']]
    """

    _classic: ClassVar[dict[str, Any]] = {"network": "classic", "leaf_rows": 1, "max_branches": 32}
    _constraints: ClassVar[dict[str, Any]] = GrownClassifier._constraints | {
        "strategy": [one_of("prune_and_grow", "tune_and_descend")],
        "taxonomy": [instance_of(Mapping), NONE],
        "estimator": [has_methods("fit", "predict"), NONE],
        "selector": [has_methods("fit", "get_support"), NONE],
        "criterion": [one_of(*ENTROPIES)],
        "homogeneity": [in_range(Real, 0, 1, "(]")],
        "leaf_rows": [in_range(Integral, 1, 2**31, "[)")],
        "max_branches": [in_range(Integral, 2, 1024)],
    }
    state_: GrownState | CommitteeState

    def __init__(
        self,
        strategy: str = "prune_and_grow",
        *,
        taxonomy: Mapping[Any, Any] | None = None,
        estimator: Any = None,
        selector: Any = None,
        criterion: str = "daroczy",
        homogeneity: float = 1.0,
        leaf_rows: int = 500,
        max_branches: int = 6,
        max_depth: int | None = None,
        network: str = "tuned",
        class_weight: Any = None,
        max_megabytes: float = 180,
        drift: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.strategy = strategy
        self.taxonomy = taxonomy
        self.estimator = estimator
        self.selector = selector
        self.criterion = criterion
        self.homogeneity = homogeneity
        self.leaf_rows = leaf_rows
        self.max_branches = max_branches
        self.max_depth = max_depth
        self.network = network
        self.class_weight = class_weight
        self.max_megabytes = max_megabytes
        self.drift = drift
        self.n_jobs = n_jobs
        self.random_state = random_state

    @available_if(_streams)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on learning. New classes, levels and ranges may arrive at any time."""
        return super().partial_fit(X, y, classes, sample_weight)

    def predict_path(self, X: Any) -> list[list[Any]]:
        """Each row's way down: names under a taxonomy, else node numbers from the root's 0."""
        matrix, state = self._read(X), self.state_
        if isinstance(state, GrownState):
            ensemble = state.learner.ensemble
            leaves = by_blocks(lambda rows: ensemble.leaves(rows)[0, :, 0], matrix, self.n_jobs)
            return pools.paths(pools.parents(ensemble.forest), leaves)
        committee = state.committee
        if committee.is_taxonomy:
            return committee.lineages(
                nodes_of(committee.names, state.classes)[self._decide(matrix)]
            )
        ends = by_blocks(
            lambda rows: committee.endings(state.schema, rows).argmax(axis=1), matrix, self.n_jobs
        )
        return pools.paths(committee.parents, ends)

    def level_scores(self, X: Any, y: Any) -> Doubles:
        """Accuracy at each level of the taxonomy. A near miss is right at all but the last."""
        predicted, state = self.predict_path(X), self.state_
        if not (isinstance(state, CommitteeState) and state.committee.is_taxonomy):
            raise ValueError("level_scores needs a model that was fitted with a taxonomy.")
        classes, labels = read_labels(y, len(predicted))
        committee = state.committee
        lineages = committee.lineages(np.arange(len(committee.names)))
        lineage_of = dict(zip(committee.names, lineages, strict=True))
        true = [lineage_of.get(level_text(label), []) for label in classes.tolist()]
        pairs = [(path, true[label]) for path, label in zip(predicted, labels, strict=True)]
        levels = max(len(lineage_of[level_text(label)]) for label in state.classes.tolist())
        return np.array(
            [np.mean([a[:level] == b[:level] for a, b in pairs]) for level in range(1, levels + 1)]
        )

    @property
    def n_nodes_(self) -> int:
        state = self._fitted()
        grown = isinstance(state, GrownState)
        return len(state.learner.ensemble.forest.nodes if grown else state.committee.names)

    def _space(self, batch: Batch) -> Space:
        labels = None if self.network == "classic" else batch.labels
        return Space.learn(batch.schema, batch.matrix, labels, WIDEST)

    def _jobs(
        self, space: Space, rows: int, classes: int, generator: np.random.Generator, streaming: bool
    ) -> list[Job]:
        classic = self.network == "classic"
        plan = Plan(
            splitter=PRUNE if self.strategy == "prune_and_grow" else GIVEN,
            candidates=int(self.max_branches),
            leaf_rows=int(self.leaf_rows),
            homogeneity=float(self.homogeneity),
            max_depth=self._depth,
            cap=NO_CAP if classic else planting.LEAF_CAP,
            classic=classic,
        )
        (job,) = planting.jobs_for([(plan, 1)], self._budget, rows, classes, generator)
        return [job._replace(most_rows=rows)]

    def _steward(
        self, batch: Batch, order: Longs, space: Space, generator: np.random.Generator
    ) -> Steward:
        steward = NodeByNode()
        if self.strategy == "tune_and_descend":
            steward.tuner = Tuner(
                lambda sample, rows: purity(sample.labels[rows], self.criterion),
                generator,
                _SEARCH_ROWS,
            )
        if self.selector is not None:
            inputs, seed = Inputs.learn(batch), int(generator.integers(2**31))

            def select(places: Longs) -> Flags | None:
                rows = np.sort(order[places])
                kept = inputs.select(self.selector, batch, rows, batch.labels[rows], seed)
                return None if kept is None else kept[space.coding.column]

            steward.select = select
        return steward if steward.tuner or steward.select else build

    @property
    def _delegates(self) -> bool:
        return self.taxonomy is not None or self.estimator is not None

    def _fit(self, batch: Batch) -> Any:
        return self._convene(batch, streaming=False) if self._delegates else super()._fit(batch)

    def _begin(self, batch: Batch) -> Any:
        return self._convene(batch, streaming=True) if self._delegates else super()._begin(batch)

    def _convene(self, batch: Batch, streaming: bool) -> CommitteeState:
        if self.taxonomy is None and self.strategy == "tune_and_descend":
            raise ValueError(
                "strategy='tune_and_descend' has Fuzzy ART at its nodes, and takes no estimator."
            )
        if self.drift:
            raise ValueError("drift=True does not go with a taxonomy or an estimator.")
        if not streaming:
            self._check_class_weight(batch.classes)
        class_rows = np.bincount(batch.labels, minlength=len(batch.classes))
        batch, seed = self._weighted(batch, class_rows), int(self._generator().integers(2**31))
        names, parents = read_taxonomy(self.taxonomy or {})
        committee = Committee(names, parents, [], Inputs.learn(batch), self.taxonomy is not None)
        recruit = partial(self._recruit, committee.inputs, batch, seed)
        if committee.is_taxonomy:
            committee.learn_taxonomy(batch, recruit, streaming)
        else:
            committee.prune_and_grow(batch, recruit, self.homogeneity, self._depth)
        reference_rows = ReferenceRows.gather(
            committee.inputs.coding, batch.matrix, batch.labels, len(batch.classes)
        )
        return CommitteeState(
            batch.schema, batch.classes, committee, class_rows, seed, reference_rows
        )

    def _weighted(self, batch: Batch, class_rows: Longs) -> Batch:
        factors = self._class_factors(batch.classes, class_rows)
        return (
            batch
            if factors is None
            else batch._replace(weights=batch.weights * factors[batch.labels])
        )

    def _recruit(
        self, inputs: Inputs, batch: Batch, seed: int, rows: Longs, answers: Longs
    ) -> tuple[Any, Flags]:
        estimator = self.estimator
        if estimator is None:
            estimator = (
                FuzzyARTMAPClassifier.classic()
                if self.network == "classic"
                else FuzzyARTMAPClassifier()
            )
        kept = inputs.select(self.selector, batch, rows, answers, seed)
        return seeded(estimator, seed), np.ones(
            len(batch.schema.columns), bool
        ) if kept is None else kept

    def _update(self, batch: Batch) -> None:
        state = self.state_
        if isinstance(state, GrownState):
            super()._update(batch)
            return
        if not state.committee.is_taxonomy:
            raise ValueError(
                "A hierarchy that was grown around an estimator cannot go on learning."
            )
        class_rows = np.bincount(batch.labels, minlength=len(batch.classes))
        class_rows[places_among(batch.classes, state.classes)] += state.class_rows
        batch = self._weighted(batch, class_rows)
        # A user's estimator may fail at any node, so the nodes learn in a copy.
        committee = (
            state.committee
            if self.estimator is None and self.selector is None
            else deepcopy(state.committee)
        )
        committee.learn_taxonomy(
            batch, partial(self._recruit, committee.inputs, batch, state.seed), True
        )
        state.committee, state.class_rows = committee, class_rows
        reference_rows = state.reference_rows
        if batch.classes is not state.classes:
            reference_rows.relabel(places_among(batch.classes, state.classes), len(batch.classes))
        coding = add_features(reference_rows.grid, batch.schema, batch.matrix)
        reference_rows.learn(coding, batch.matrix, batch.labels)

    def _probabilities(self, matrix: Doubles) -> Doubles:
        state = self.state_
        if isinstance(state, GrownState):
            return super()._probabilities(matrix)
        vote = partial(state.committee.probabilities, state.schema, state.classes)
        return by_blocks(vote, matrix, self.n_jobs, rows=4096)

    def _scorer(self) -> Scorer:
        state = self.state_
        return super()._scorer() if isinstance(state, GrownState) else state.reference_rows.scorer

    def _evidence(self, question: Question) -> Iterator[Evidence]:
        state = self.state_
        if isinstance(state, GrownState):
            return super()._evidence(question)
        return committee_grounds(state.committee, question)
