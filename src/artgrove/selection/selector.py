"""Stepwise feature selection for any classifier."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import get_scorer_names
from sklearn.utils import Tags

from artgrove.art.classifier import FuzzyARTMAPClassifier
from artgrove.core import progress
from artgrove.core.estimator import Estimator, State, seeded
from artgrove.core.parameters import AnyClassifier, Count, Jobs, Seed, has_methods, in_range, one_of
from artgrove.core.splits import Split, given_splits, k_fold, read_groups, shuffle_split
from artgrove.encoding import tables
from artgrove.encoding.coding import learn_coding
from artgrove.encoding.labels import read_labels
from artgrove.encoding.relevance import with_relevance
from artgrove.encoding.rows import check_index
from artgrove.encoding.schema import Schema
from artgrove.encoding.targets import warn_of_leak
from artgrove.explain.structure import column_shares
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.kernels.checks import require
from artgrove.selection import search
from artgrove.selection.evaluation import Evaluation, mean_scores, scoring_for
from artgrove.selection.neighbours import NeighbourObjective, ranks_like_neighbours

_USUAL_SPLITS = {"holdout": 1, "resample": 30, "cv": 5, "overlap": 30}
_WIDE = 64  # columns beyond which a step of one takes too long
_WIDE_STEP = 0.2
_ScorerName = Annotated[str, one_of(*get_scorer_names())._replace(text="a scorer's name")]


@dataclass
class SelectorState(State):
    subsets: Flags  # (steps, columns): the path, from all columns down
    scores: Doubles  # NaN if the rows were too few to score anything
    noise: Doubles
    chosen: int

    def check(self) -> None:
        steps = self.scores.size
        require(self.scores.shape == self.noise.shape == (steps,), "path")
        require(self.subsets.shape == (steps, len(self.schema.columns)), "path")
        require(0 <= self.chosen < steps and self.subsets.any(axis=1).all(), "chosen subset")


@dataclass(eq=False, repr=False)
class StepwiseSelector(SelectorMixin, Estimator):
    """Start from all columns, and keep dropping two and adding one back, each by best score.

    Parameters
    ----------
    estimator
        Any classifier. None is `FuzzyARTMAPClassifier()` if neighbours find the path, and otherwise
        its `classic()`.
    scout : "auto", "neighbours", a classifier or None
        What finds the path, so that `estimator` only scores it and chooses. "neighbours" is a vote
        of nearest neighbours. With None, `estimator` scores every candidate. "auto" is "neighbours"
        for a network like the default one, unless the score is overlap or a function.
    evaluator : "resample", "holdout", "cv" or "overlap"
        Many random splits, one split, cross-validation, or how little the boxes of different
        classes overlap.
    cv
        The number of random splits (30) or folds (5), "loo" to leave one row or group out, a
        scikit-learn splitter, or pairs of training and test rows.
    scoring
        A scikit-learn scorer or its name. None is the classifier's own score.
    max_features
        The most columns to keep.
    tolerance
        The smallest subset within this many standard errors of the best score is chosen.
    test_size, max_rows
        A random split draws at most `max_rows` rows, and tests on this share of them.
    step : "auto", or a share of up to 0.25
        Each step sheds this share of the columns that are left, and at least one. "auto" is 0 for
        tables of up to 64 columns, and 0.2 for wider ones.
    n_jobs
        Threads for our own network, and joblib's workers for any other classifier.

    >>> X = np.random.default_rng(0).random((100, 5))
    >>> StepwiseSelector(random_state=0).fit(X, X[:, 3] > 0.5).get_feature_names_out().tolist()
    ['x3']
    """

    estimator: AnyClassifier | None = None
    _: KW_ONLY
    scout: Literal["auto", "neighbours"] | AnyClassifier | None = "auto"
    evaluator: Annotated[str, one_of(*_USUAL_SPLITS)] = "resample"
    cv: Count | str | Annotated[Any, has_methods("split")] | Iterable[Any] | None = None
    scoring: _ScorerName | Callable[..., float] | None = None
    max_features: Count | None = None
    tolerance: Annotated[float, in_range(Real, 0, np.inf, "[)")] = 0.5
    test_size: Annotated[float, in_range(Real, 0, 1, "()")] = 1 / 3
    max_rows: Annotated[int, in_range(Integral, 2, np.inf, "[)")] | None = 1000
    step: Literal["auto"] | Annotated[float, in_range(Real, 0, 0.25)] = "auto"
    n_jobs: Jobs = None
    random_state: Seed = None

    _classic: ClassVar[dict[str, Any]] = {
        "scout": None,
        "test_size": 0.5,
        "max_rows": None,
        "step": 0.0,
    }

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search. Rows that share a value in `groups` are never on both sides of a split."""
        self._check_parameters()
        check_index(X, y=y, groups=groups)
        table = tables.as_table(X)
        schema, matrix = Schema.learn(table)
        classes, labels = read_labels(y, len(matrix))
        warn_of_leak(table, y)
        generator = self._generator()
        seed = int(generator.integers(2**31))
        estimator, scout = self._estimator_and_scout()
        models = [
            seeded(one, seed) for one in (scout, estimator) if not isinstance(one, str | None)
        ]
        scorings = [scoring_for(model, self.scoring, self.evaluator) for model in models]
        splits = self._splits(table, labels, groups, generator)
        if not (1 < len(classes) < len(labels) and splits):
            self.state_ = self._all_columns(schema)
            return self
        evaluations = [
            Evaluation(model, scoring, table, classes[labels], splits, self.n_jobs)
            for model, scoring in zip(models, scorings, strict=True)
        ]
        coding = learn_coding(schema, matrix, quantiles=True)
        relevance = column_shares(with_relevance(coding, matrix, labels), len(schema.columns))
        if isinstance(scout, str):
            balanced = self.scoring == "balanced_accuracy"
            objective = NeighbourObjective(coding, "balanced_accuracy" if balanced else "accuracy")
            evaluations.insert(0, Evaluation(objective, None, matrix, labels, splits, self.n_jobs))
        subsets = self._walk(evaluations[0], schema, relevance)
        neighbours = mean_scores(evaluations[0].scores(subsets)) if isinstance(scout, str) else None
        self.state_ = self._choose(evaluations[-1], schema, subsets, neighbours)
        return self

    def transform(self, X: Any) -> Any:
        """The chosen columns, as they are, in the same kind of frame or array."""
        table = self._fitted().schema._aligned(X, type(self).__name__)
        return tables.select(table, self.get_support(indices=True).tolist())

    @property
    def path_(self) -> dict[str, Any]:
        """The columns of a table with a row for each subset on the path, the largest first.

        The search chose these subsets for their scores, so the scores overstate them.
        """
        state = self._fitted()
        names = np.array(state.schema.names, dtype=object)
        return {
            "n_features": state.subsets.sum(axis=1),
            "score": state.scores.copy(),
            "noise": state.noise.copy(),
            "chosen": np.arange(len(state.scores)) == state.chosen,
            "features": [names[subset].tolist() for subset in state.subsets],
        }

    def _get_support_mask(self) -> Flags:
        state = self._fitted()
        return state.subsets[state.chosen].copy()

    def _estimator_and_scout(self) -> tuple[Any, Any]:
        """With the defaults filled in. A scout that is still a string is "neighbours"."""
        estimator = FuzzyARTMAPClassifier() if self.estimator is None else self.estimator
        scout = self.scout
        if scout == "auto":
            own_score = self.evaluator == "overlap" or callable(self.scoring)
            scout = "neighbours" if ranks_like_neighbours(estimator) and not own_score else None
        if self.estimator is None and scout != "neighbours":
            estimator = FuzzyARTMAPClassifier.classic()  # quick enough to score every candidate
        return estimator, scout

    def _all_columns(self, schema: Schema) -> SelectorState:
        """With no evidence against any column, all of them stay."""
        columns = len(schema.columns)
        if (self.max_features or columns) < columns:
            raise ValueError(
                f"max_features={self.max_features} asks for a choice among {columns} columns, but "
                "there is nothing to choose by: y has one class only, or no row can be tested."
            )
        scores, noise = np.full(1, np.nan), np.full(1, np.nan)
        return SelectorState(schema, np.ones((1, columns), bool), scores, noise, 0)

    def _splits(
        self, table: Any, labels: Longs, groups: Any, generator: np.random.Generator
    ) -> list[Split]:
        """No split at all if no row can be tested."""
        cv: Any = _USUAL_SPLITS[self.evaluator] if self.cv is None else self.cv
        codes = None if groups is None else read_groups(groups, len(labels))
        if isinstance(cv, str) and cv != "loo":
            raise ValueError(f"cv is a number, 'loo', a splitter or a list of splits; not {cv!r}.")
        if not isinstance(cv, Integral | str):
            pairs = cv.split(table, labels, groups) if hasattr(cv, "split") else cv
            splits = given_splits(pairs, len(labels), codes)
        elif cv == "loo" or self.evaluator == "cv":
            if cv == 1:
                raise ValueError("cv must be at least 2 for cross-validation.")
            splits = k_fold(labels, len(labels) if cv == "loo" else int(cv), generator, codes)
        else:
            sizes = self.test_size, self.max_rows or len(labels)
            splits = [shuffle_split(labels, *sizes, generator, codes) for _ in range(int(cv))]
        splits = [split for split in splits if len(split.train) and len(split.test)]
        return splits[:1] if self.evaluator == "holdout" else splits

    def _walk(self, evaluation: Evaluation, schema: Schema, relevance: Doubles) -> Flags:
        """The subsets on the path."""
        columns = len(schema.columns)
        step = _WIDE_STEP * (columns > _WIDE) if self.step == "auto" else float(self.step)
        sizes = search.path_sizes(columns, step, self.max_features or columns)
        total = search.candidate_count(sizes) * len(evaluation.splits)
        with progress.track("Selecting", total) as advance:

            def evaluate(subsets: Flags) -> Doubles:
                return mean_scores(_finite(evaluation.scores(subsets, advance), subsets, schema))

            return np.array(list(search.stepwise(evaluate, sizes, relevance)))

    def _choose(
        self,
        evaluation: Evaluation,
        schema: Schema,
        subsets: Flags,
        neighbours: Doubles | None = None,
    ) -> SelectorState:
        with progress.track("Choosing", len(subsets) * len(evaluation.splits)) as advance:
            by_split = _finite(evaluation.scores(subsets, advance), subsets, schema)
        scores = mean_scores(by_split)
        noise = search.standard_errors(by_split, [split.test for split in evaluation.splits])
        allowed = subsets.sum(axis=1) <= (self.max_features or subsets.shape[1])
        chosen = search.smallest_within(scores, self.tolerance * noise, allowed, neighbours)
        return SelectorState(schema, subsets, scores, noise, chosen)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _finite(scores: Doubles, subsets: Flags, schema: Schema) -> Doubles:
    if not np.isfinite(scores).all():
        subset, split = np.argwhere(~np.isfinite(scores))[0]
        names = [repr(schema.names[place]) for place in np.flatnonzero(subsets[subset])]
        raise ValueError(
            f"scoring gave {'NaN' if np.isnan(scores[subset, split]) else 'infinity'} on split "
            f"{split + 1} for the columns {', '.join(names[:5])}{' and more' * (len(names) > 5)}, "
            "so subsets cannot be compared. Does each split have the classes that it needs?"
        )
    return scores
