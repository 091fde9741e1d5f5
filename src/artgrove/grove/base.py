"""What one hierarchy and a grove of them share: planting, streaming, drift and the read-out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from artgrove.core import progress
from artgrove.core.classifier import Batch, Classifier, ClassifierState, Scorer
from artgrove.core.parallel import by_blocks
from artgrove.core.parameters import (
    BOOLEAN,
    COUNT,
    JOBS,
    NONE,
    SEED,
    in_range,
    instance_of,
    one_of,
)
from artgrove.encoding.labels import places_among
from artgrove.explain.reasons import Evidence
from artgrove.explain.tree_paths import Tracer
from artgrove.explain.wording import Question
from artgrove.grove import fitting as planting
from artgrove.grove.drift import Watch, follow
from artgrove.grove.learner import Learner, begun
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.checks import require
from artgrove.novelty.reference_rows import ReferenceRows
from artgrove.trees.grower import Job, Steward, build
from artgrove.trees.quantizer import Space

_DEEPEST = 200
_BLOCK_CELLS = 2**20
_LANDMARK_SHARE = 8  # landmarks may take an eighth as much as the hierarchies


@dataclass
class GrownState(ClassifierState):
    learner: Learner
    watch: Watch
    seed: int

    def check(self) -> None:
        for learner in filter(None, (self.learner, self.watch.challenger)):
            learner.check(self.schema, len(self.classes))
        self.watch.check()
        require(self.seed >= 0, "seed")


class GrownClassifier(Classifier):
    _constraints: ClassVar[dict[str, Any]] = {
        "max_depth": [COUNT, NONE],
        "network": [one_of("tuned", "classic")],
        "class_weight": [instance_of(dict), one_of("balanced"), NONE],
        "max_megabytes": [in_range(Real, 0, 16_000, "(]")],
        "drift": [BOOLEAN],
        "n_jobs": JOBS,
        "random_state": SEED,
    }
    max_depth: int | None
    network: str
    class_weight: Any
    max_megabytes: float
    drift: bool
    n_jobs: int | None

    @property
    def feature_importances_(self) -> Doubles:
        """Each column's share of the impurity that the cuts and the networks resolved."""
        state = self._fitted()
        ensemble = state.learner.ensemble
        column = ensemble.space.coding.column
        sums = np.bincount(column, ensemble.importance[: len(column)], len(state.schema.columns))
        return sums / (sums.sum() or 1)

    @property
    def _depth(self) -> int:
        return int(min(self.max_depth or _DEEPEST, _DEEPEST))

    @property
    def _budget(self) -> int:
        return int(self.max_megabytes * 10**6)

    def _space(self, batch: Batch) -> Space:
        raise NotImplementedError

    def _jobs(
        self, space: Space, rows: int, classes: int, generator: np.random.Generator, streaming: bool
    ) -> list[Job]:
        raise NotImplementedError

    def _steward(
        self, batch: Batch, order: Longs, space: Space, generator: np.random.Generator
    ) -> Steward:
        """Who builds a hierarchy. The builder's rows are those of the batch in this `order`."""
        return build

    def _fit(self, batch: Batch) -> Any:
        self._check_class_weight(batch.classes)
        seed = int(self._generator().integers(2**62))
        learner = self._plant(batch, seed)
        return GrownState(batch.schema, batch.classes, learner, Watch(), seed)

    def _begin(self, batch: Batch) -> Any:
        seed = int(self._generator().integers(2**62))
        learner = begun(batch, partial(self._sow, seed=seed))
        return GrownState(batch.schema, batch.classes, learner, Watch(), seed)

    def _sow(self, batch: Batch, seed: int) -> Learner:
        """Plant on the first rows of a stream."""
        with progress.listening(None):
            return self._plant(batch, seed, streaming=True)

    def _plant(
        self, batch: Batch, seed: int, grow: planting.Grower | None = None, streaming: bool = False
    ) -> Learner:
        generator, classes = np.random.default_rng(seed), len(batch.classes)
        space, unit = self._space(batch), float(batch.weights.mean())
        sample = planting.sample_of(batch, space, unit, self.n_jobs)
        sample, order = planting.by_label(sample)
        probe = planting.probe_rows(len(order), classes)
        jobs = self._jobs(space, len(order), classes, generator, streaming)
        jobs = [planting.with_detail(job, len(order), streaming) for job in jobs]
        steward = self._steward(batch, order, space, generator)
        grow = grow or partial(planting.grow_all, n_jobs=self.n_jobs, steward=steward)
        grown = grow(sample, probe, space, jobs)
        probed = sample.take(probe)
        ensemble, score = planting.assemble(grown, jobs, space, probed, self._budget)
        counts = np.bincount(batch.labels, minlength=classes)
        reference_rows = ReferenceRows.gather(
            space.coding, batch.matrix, batch.labels, classes, self._budget // _LANDMARK_SHARE
        )
        return Learner(ensemble, reference_rows, unit, counts, counts / len(order), score)

    def _update(self, batch: Batch) -> None:
        state = self.state_
        places = places_among(batch.classes, state.classes)
        for learner in filter(None, (state.learner, state.watch.challenger)):
            if batch.classes is not state.classes:
                learner.relabel(places, len(batch.classes))
            learner.ensemble.budget = self._budget
        state.schema, state.classes = batch.schema, batch.classes

        plant = partial(self._sow, seed=state.seed)
        if self.drift:
            state.learner, state.watch = follow(state.learner, state.watch, batch, plant)
        else:
            state.learner, state.watch = state.learner.taught(batch, plant), Watch()

    def _class_factors(self, classes: np.ndarray, class_rows: np.ndarray) -> Doubles | None:
        """Each class's weight. "balanced" goes by all rows so far."""
        if self.class_weight is None:
            return None
        if isinstance(self.class_weight, str):
            return class_rows.sum() / np.count_nonzero(class_rows) / np.maximum(class_rows, 1)
        factors = np.array([self.class_weight.get(label, 1) for label in classes.tolist()], float)
        if not (np.isfinite(factors).all() and factors.min() >= 0):
            raise ValueError("class_weight must hold finite numbers that are not negative.")
        return np.maximum(factors, 1e-12)  # so that a row with no other vote still gets a class

    def _batch(self, state: Any, X: Any, y: Any, declared: Any, sample_weight: Any) -> Batch:
        batch = super()._batch(state, X, y, declared, sample_weight)
        self._class_factors(batch.classes, np.ones(len(batch.classes)))  # fails before any change
        return batch

    def _check_class_weight(self, classes: np.ndarray) -> None:
        """A stream may name classes that are still to come, but in `fit` a stranger is a slip."""
        labels = set(classes.tolist())
        named = set(self.class_weight) if isinstance(self.class_weight, dict) else labels
        if named - labels and labels - named:
            raise ValueError(f"class_weight names {(named - labels).pop()!r}, which is no label.")

    def _probabilities(self, matrix: Doubles) -> Doubles:
        # Class weights scale the votes. As row weights they would be lost in every pure leaf.
        learner = self.state_.learner
        factors = self._class_factors(self.state_.classes, learner.class_rows)
        vote = partial(learner.ensemble.probabilities, factors=factors)
        # Each hierarchy is fetched from memory once for a block, so long tables get long blocks.
        cells = len(self.state_.classes) + len(learner.ensemble.space.relevance)
        rows = max(min(len(matrix) // 8, _BLOCK_CELLS // cells), 2048)
        return by_blocks(vote, matrix, self.n_jobs, rows)

    def _scorer(self) -> Scorer:
        return self.state_.learner.reference_rows.scorer

    def _evidence(self, question: Question) -> Iterator[Evidence]:
        return Tracer(self.state_.learner.ensemble, question).evidence()
