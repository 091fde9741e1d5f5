"""Fit an ensemble: hand out the jobs, then join the trees and stack their read-outs."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress, islice
from operator import call
from typing import Any, NamedTuple

import numpy as np

from artgrove.core import progress
from artgrove.core.classifier import Batch
from artgrove.core.parallel import on_cluster, on_threads
from artgrove.encoding.coding import spread_sample
from artgrove.grove.ensemble import Ensemble, Voters, stream_settings
from artgrove.grove.stacking import Stacking
from artgrove.kernels.arrays import Doubles, Floats, Longs, Shorts
from artgrove.trees.forest import Forest
from artgrove.trees.grower import Grown, Job, Strategy, TreeGrower, grow_trees
from artgrove.trees.quantizer import Quantizer
from artgrove.trees.settings import OBLIQUE_CUT, Sample, TreeSettings

FOLDS = 4
_FEWEST_TO_HOLD_OUT = 16
VOTER_ROWS = 200_000
LEAF_CAP = 0.04  # the largest box in a tuned leaf, as a share of the extent
_PURE_ROWS = 32  # a pure leaf may hold this many rows, or one in this many
_VALIDATION_ROWS, _VALIDATION_CELLS = 4096, 2**19  # at most: rows, and rows × classes
_BATCH_SHARE = 0.8  # of the budget; the rest is for what comes later

# Sorted rows, the validation rows among them, the quantizer and the jobs, to each job's result.
Runner = Callable[[Sample, Longs, Quantizer, list[Job]], Iterable[Grown]]


class OutOfFold(NamedTuple):
    stacking: Stacking
    rows: Longs  # of the batch
    shares: Doubles  # of the vote of the trees that held them out


def sample_of(batch: Batch, rows: Shorts, unit: float) -> Sample:
    """A batch and its quantized rows for the trees. `unit` is the weight of a usual row."""
    weights = (batch.weights / unit).clip(1e-6, 1e6).astype(np.float32)
    return Sample(rows, batch.labels.astype(np.int32), weights)


def by_label(sample: Sample) -> tuple[Sample, Longs]:
    """The sample sorted as the grower needs it, and the order that sorts it."""
    order = sample.labels.astype(np.int16).argsort(kind="stable")
    return sample.take(order), order


def validation_rows(eligible: Longs, classes: int, most: int = _VALIDATION_ROWS) -> Longs:
    """The rows on which out-of-fold votes are recorded."""
    return eligible[spread_sample(len(eligible), min(most, _VALIDATION_CELLS // classes))]


def jobs_for(
    groups: Sequence[tuple[TreeSettings, int]],
    budget: int,
    rows: int,
    classes: int,
    streaming: bool,
    generator: np.random.Generator,
) -> list[Job]:
    """A job for every FOLDS trees, given each group's settings and its count of trees."""
    share = int(_BATCH_SHARE * budget) // sum(count for _, count in groups)
    jobs: list[Job] = []
    for settings, count in groups:
        folds = 1 if settings.classic or rows < _FEWEST_TO_HOLD_OUT else FOLDS
        # Keep enough of a pure region's shape for a class that comes later to be told from it.
        if not settings.classic and settings.homogeneity == 1:
            pure_rows = 0 if streaming else max(_PURE_ROWS, rows // _PURE_ROWS)
            settings = stream_settings(settings) if streaming else settings
            settings = settings._replace(pure_rows=pure_rows)
        for done in range(0, count, FOLDS):
            trees, seed = min(FOLDS, count - done), int(generator.integers(2**62))
            if count < FOLDS and jobs:  # with the same folds, few trees hold the same rows out
                seed = jobs[0].seed
            jobs.append(Job(settings, trees, folds, share, classes, VOTER_ROWS, seed))
    return jobs


def turns(jobs: list[Job]) -> Longs:
    """How many jobs with the same settings come before each."""
    kinds = [job.settings for job in jobs]
    return np.array([kinds[:at].count(kind) for at, kind in enumerate(kinds)])


class VoterTraining:
    """Grows the trees of some jobs, and then perhaps of more."""

    def __init__(self, batch: Batch, quantizer: Quantizer, n_jobs: int | None) -> None:
        self.batch, self.quantizer, self._n_jobs = batch, quantizer, n_jobs
        self.unit, self.rows = (
            float(batch.weights.mean()),
            quantizer.transform(batch.matrix, n_jobs),
        )
        self._sample, self.order = by_label(sample_of(batch, self.rows, self.unit))
        # Places in the sorted sample. The caller may choose others before any tree is grown.
        self.validation = validation_rows(np.arange(len(self.order)), len(batch.classes))
        self._jobs: list[Job] = []
        self._grown: list[Grown] = []
        self._votes: dict[TreeSettings, tuple[Floats, Floats]] = {}  # and their counts

    def grow(
        self,
        jobs: list[Job],
        strategy: Strategy = TreeGrower.grow,
        run: Runner | None = None,
        beside: Callable[[], Any] = lambda: None,
    ) -> None:
        """`beside` is other work, which shares the threads."""
        shared = (*self._sample, self.validation, self.quantizer)
        results: Iterable[Any]
        if self.batch.groups is not None:
            groups = self.batch.groups[self.order]
            jobs = [job._replace(groups=groups) for job in jobs]
        if run:
            results = [beside(), *run(self._sample, self.validation, self.quantizer, jobs)]
        elif on_cluster() and len(jobs) > 1:
            from joblib import Parallel, delayed

            results = [
                beside(),
                *Parallel(self._n_jobs or -1)(delayed(grow_trees)(*shared, job) for job in jobs),
            ]
        else:
            tasks: list[Any] = [
                beside,
                *(partial(grow_trees, *shared, job, strategy) for job in jobs),
            ]
            results = on_threads(call, tasks, self._n_jobs if len(jobs) > 1 else 1)
        with progress.track("Growing hierarchies", len(jobs)) as advance:
            for job, result in zip(jobs, islice(results, 1, None), strict=True):
                votes, counts = self._votes.get(job.settings, (0, np.float32(0)))
                self._votes[job.settings] = votes + result.votes, counts + result.held_out
                self._grown.append(result._replace(votes=result.votes[:0].copy()))
                advance(1)
        self._jobs += jobs

    def stack(self, rows_for_floor: int = 0) -> OutOfFold:
        votes, counts = map(np.array, zip(*self._votes.values(), strict=True))
        stacking = Stacking.prior(len(votes), self._jobs[0].settings.classic, rows_for_floor)
        tried = np.flatnonzero(counts.all(axis=0))
        means = np.concatenate(votes[:, tried] / counts[:, tried, None, None], axis=1)
        if len(places := self.validation[tried]):
            stacking = stacking.updated(
                means, self._sample.labels[places], self._sample.weights[places]
            )
        return OutOfFold(stacking, self.order[places], stacking.combine(means).astype(np.float64))

    def keep(self, most: int, stacking: Stacking) -> Stacking:
        """Drop all but the first so many jobs of each kind, and the kinds that have no weight.

        The best kind with straight cuts keeps a job even so, for reasons and for later classes.
        """
        kinds, weights = list(self._votes), stacking.weights.sum(axis=1)
        straight = [kind.splitter != OBLIQUE_CUT for kind in kinds]
        counts = np.where(weights > 0, most, 0)
        counts[np.argmax(weights + straight)] = max(most, 1)
        allowed = counts[[kinds.index(job.settings) for job in self._jobs]]
        places = np.flatnonzero(turns(self._jobs) < allowed)
        self._jobs = [self._jobs[place] for place in places]
        self._grown = [self._grown[place] for place in places]
        self._votes = dict(compress(self._votes.items(), counts))
        return stacking if counts.all() else stacking.of_groups(np.flatnonzero(counts))

    def ensemble(self, stacking: Stacking, budget: int) -> Ensemble:
        forest, roots = Forest.join(self.quantizer, self._grown, self._jobs[0].seed)
        kinds, sizes = list(self._votes), [job.n_trees for job in self._jobs]
        group_of = np.repeat([kinds.index(job.settings) for job in self._jobs], sizes)
        groups = [Voters(kind, roots[group_of == group]) for group, kind in enumerate(kinds)]
        return Ensemble(forest, groups, stacking, len(self.batch.classes), budget)
