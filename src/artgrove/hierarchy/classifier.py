"""One tree of networks, as in Ruda and Snorrason (1996)."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np

from artgrove.art.classifier import FuzzyARTMAPClassifier
from artgrove.core.bases import available_if
from artgrove.core.classifier import Batch, Classifier
from artgrove.core.estimator import seeded
from artgrove.core.parameters import (
    AnyClassifier,
    Branches,
    PositiveShare,
    has_methods,
    in_range,
    one_of,
)
from artgrove.encoding.cells import level_text
from artgrove.encoding.coding import add_features, learn_coding
from artgrove.encoding.labels import places_among, read_labels
from artgrove.explain.marginals import Marginals
from artgrove.grove import fitting
from artgrove.grove.base import BaseGroveClassifier
from artgrove.grove.learner import REFERENCE_SHARE
from artgrove.grove.state import GroveState
from artgrove.hierarchy.criteria import ENTROPIES, purity
from artgrove.hierarchy.estimator_state import EstimatorTreeState
from artgrove.hierarchy.estimator_tree import EstimatorTree
from artgrove.hierarchy.inputs import selected_columns
from artgrove.hierarchy.taxonomy import leaf_codes, nodes_of, read_taxonomy
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.novelty.reference_rows import ReferenceRows
from artgrove.trees.grower import Job, Strategy, TreeGrower
from artgrove.trees.quantizer import WIDEST, Quantizer
from artgrove.trees.settings import GIVEN, NO_CAP, PRUNE, TreeSettings
from artgrove.trees.strategies import NodeByNode, VigilanceSearch
from artgrove.trees.topology import Topology

_COLUMN_BYTES = 2200  # of its profile and its usual values
_SEARCH_ROWS = 2000  # that the search over vigilance looks at


def _streams(model: "HierarchyClassifier") -> bool:
    own = isinstance(model.estimator, Classifier) and model.taxonomy is not None
    if model.estimator is not None and not own:
        raise AttributeError(
            "A hierarchy with an `estimator` has partial_fit only under a taxonomy, and only if "
            "that estimator is one of artgrove's."
        )
    return True


@dataclass(eq=False, repr=False)
class HierarchyClassifier(BaseGroveClassifier):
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

    strategy: Literal["prune_and_grow", "tune_and_descend"] = "prune_and_grow"
    _: KW_ONLY
    taxonomy: Mapping[Any, Any] | None = None
    estimator: AnyClassifier | None = None
    selector: Annotated[Any, has_methods("fit", "get_support")] | None = None
    criterion: Annotated[str, one_of(*ENTROPIES)] = "daroczy"
    homogeneity: PositiveShare = 1.0
    leaf_rows: Annotated[int, in_range(Integral, 1, 2**31, "[)")] = 500
    max_branches: Branches = 6

    _classic: ClassVar[dict[str, Any]] = {"network": "classic", "leaf_rows": 1, "max_branches": 32}

    @available_if(_streams)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on learning. New classes, levels and ranges may arrive at any time."""
        return super().partial_fit(X, y, classes, sample_weight)

    def predict_path(self, X: Any) -> list[list[Any]]:
        """Each row's way down: names under a taxonomy, else node numbers from the root's 0."""
        matrix, state = self._read(X), self.state_
        if taxonomy := self._fitted_taxonomy:
            return taxonomy.lineages(nodes_of(taxonomy.names, state.classes)[self._decide(matrix)])
        return state.nodes().topology.paths(state.ends(matrix, self.n_jobs))

    def level_scores(self, X: Any, y: Any) -> Doubles:
        """Accuracy at each level of the taxonomy. A near miss is right at all but the last."""
        predicted, taxonomy = self.predict_path(X), self._fitted_taxonomy
        if not taxonomy:
            raise ValueError("level_scores needs a model that was fitted with a taxonomy.")
        classes, labels = read_labels(y, len(predicted))
        lineages = taxonomy.lineages(np.arange(len(taxonomy.names)))
        lineage_of = dict(zip(taxonomy.names, lineages, strict=True))
        true = [lineage_of.get(level_text(label), []) for label in classes.tolist()]
        pairs = [(path, true[label]) for path, label in zip(predicted, labels, strict=True)]
        levels = range(max(len(lineage_of[level_text(one)]) for one in self.classes_.tolist()))
        return np.array([np.mean([a[: n + 1] == b[: n + 1] for a, b in pairs]) for n in levels])

    @property
    def n_nodes_(self) -> int:
        return len(self._fitted().nodes().topology.parents)

    @property
    def _fitted_taxonomy(self) -> EstimatorTree | None:
        tree = getattr(self.state_, "tree", None)
        return tree if tree and tree.is_taxonomy else None

    def _quantizer(self, batch: Batch) -> Quantizer:
        labels = None if self.network == "classic" else batch.labels
        return Quantizer.learn(batch.schema, batch.matrix, labels, WIDEST)

    def _jobs(
        self, batch: Batch, features: int, streaming: bool, rng: np.random.Generator
    ) -> list[Job]:
        classic, rows = self.network == "classic", len(batch.labels)
        settings = TreeSettings(
            splitter=PRUNE if self.strategy == "prune_and_grow" else GIVEN,
            n_candidates=int(self.max_branches),
            leaf_rows=int(self.leaf_rows),
            homogeneity=float(self.homogeneity),
            max_depth=self._depth,
            cap=NO_CAP if classic else fitting.LEAF_CAP,
            classic=classic,
        )
        groups, classes = [(settings, 1)], len(batch.classes)
        jobs = fitting.jobs_for(groups, self._budget, rows, classes, streaming, rng)
        return [jobs[0]._replace(most_rows=rows)]

    def _strategy(
        self, batch: Batch, order: Longs, quantizer: Quantizer, rng: np.random.Generator
    ) -> Strategy:
        strategy = NodeByNode()
        if self.strategy == "tune_and_descend":
            criterion = partial(purity, name=self.criterion)
            strategy.search = VigilanceSearch(criterion, rng, _SEARCH_ROWS)
        if self.selector is not None:
            coding = learn_coding(batch.schema, batch.matrix, quantiles=False)
            seed = int(rng.integers(2**31))

            def select(places: Longs) -> Flags | None:
                rows = np.sort(order[places])
                kept = selected_columns(
                    self.selector, coding, batch, rows, batch.labels[rows], seed
                )
                return None if kept is None else kept[quantizer.coding.column]

            strategy.select = select
        return strategy if strategy.search or strategy.select else TreeGrower.grow

    def _fit(self, batch: Batch) -> Any:
        self._check_class_weight(batch.classes)
        return self._fit_estimators(batch, streaming=False) or super()._fit(batch)

    def _begin(self, batch: Batch) -> Any:
        return self._fit_estimators(batch, streaming=True) or super()._begin(batch)

    def _fit_estimators(self, batch: Batch, streaming: bool) -> EstimatorTreeState | None:
        """None unless the nodes are to be whole estimators."""
        if self.taxonomy is None and self.estimator is None:
            return None
        if self.taxonomy is None and self.strategy == "tune_and_descend":
            raise ValueError(
                "strategy='tune_and_descend' has Fuzzy ART at its nodes, and takes no estimator."
            )
        if self.drift:
            raise ValueError("drift=True does not go with a taxonomy or an estimator.")
        coding = learn_coding(batch.schema, batch.matrix, quantiles=False)
        names, parents = read_taxonomy(self.taxonomy or {})
        codes = {} if streaming else leaf_codes(self.taxonomy or {}, batch.classes)
        names = [str(codes.get(name, name)) for name in names]
        tree = EstimatorTree(names, parents, [], coding, is_taxonomy=self.taxonomy is not None)
        seed = int(self._generator().integers(2**31))
        classes, room = len(batch.classes), self._budget // REFERENCE_SHARE
        reference = ReferenceRows.gather(coding, batch.matrix, batch.labels, classes, room)
        # An estimator that gives no probabilities has no odds for a class weight to multiply.
        weighs_rows = self.estimator is not None and not hasattr(self.estimator, "predict_proba")
        weights = batch.class_weights
        state = EstimatorTreeState(
            batch.schema,
            batch.classes,
            tree,
            reference,
            weighs_rows,
            seed,
            weights,
            Marginals.learn(batch.schema, batch.matrix),
        )
        batch = self._weighted(state, batch, weights)
        clone = partial(self._clone, state, batch)
        if tree.is_taxonomy:
            tree.learn_taxonomy(batch, clone, streaming)
        else:
            tree.prune_and_grow(batch, clone, self.homogeneity, self._depth)
        return state

    def _weight_codes(self, named: dict[Any, float], classes: np.ndarray) -> dict[Any, int]:
        if self.taxonomy is None:
            return super()._weight_codes(named, classes)
        codes = leaf_codes(self.taxonomy, classes)
        return {label: codes[level_text(label)] for label in named if level_text(label) in codes}

    def _weighted(self, state: EstimatorTreeState, batch: Batch, weights: Doubles) -> Batch:
        factors = self._class_factors(batch.classes, weights)
        if factors is None or not state.weighs_rows:
            return batch
        return batch._replace(weights=batch.weights * factors[batch.labels])

    def _clone(
        self, state: EstimatorTreeState, batch: Batch, node: int, rows: Longs, answers: Longs
    ) -> tuple[Any, Flags]:
        estimator, tree = self.estimator, state.tree
        if estimator is None:
            classic = self.network == "classic"
            estimator = FuzzyARTMAPClassifier.classic() if classic else FuzzyARTMAPClassifier()
            # A node's share of the budget goes by the nodes under it. A third is left for the rest.
            visits = Topology(tree.parents).visits(np.arange(len(tree.names)))[0]
            size = 12 * (2 * len(tree.coding.column) + (tree.parents == node).sum() + 2)
            taken = _COLUMN_BYTES * len(batch.schema.inputs) + self._budget // REFERENCE_SHARE
            room = max(self._budget - taken, self._budget // 4)
            most = max(int(room * np.mean(visits == node) / size), 2 * len(set(answers)))
            estimator.max_categories = min(most, estimator.max_categories or most)
        kept = selected_columns(self.selector, tree.coding, batch, rows, answers, state.seed)
        columns = np.ones(len(batch.schema.columns), bool) if kept is None else kept
        return seeded(estimator, state.seed), columns

    def _update(self, batch: Batch) -> None:
        state = self.state_
        if isinstance(state, GroveState):
            super()._update(batch)
            return
        if not state.tree.is_taxonomy:
            raise ValueError("A hierarchy grown around an estimator cannot go on learning.")
        places, reference = places_among(batch.classes, state.classes), state.reference_rows
        weights = batch.class_weights
        weights[places] += state.class_weights
        batch = self._weighted(state, batch, weights)
        # A user's estimator may fail at any node, so the nodes learn in a copy.
        own = self.estimator is None and self.selector is None
        tree = state.tree if own else deepcopy(state.tree)
        tree.learn_taxonomy(batch, partial(self._clone, state, batch), streaming=True)
        state.tree, state.class_weights = tree, weights
        if state.marginals:
            state.marginals = state.marginals.extended(state.schema, batch.schema, batch.matrix)
        if batch.classes is not state.classes:
            reference.relabel(places, len(batch.classes))
        coding = add_features(reference.grid, batch.schema, batch.matrix)
        reference.learn(coding, batch.matrix, batch.labels)
