"""Fit an ensemble: hand out the jobs, then join the trees and stack their read-outs."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from joblib import Parallel, delayed

from artgrove.core import progress
from artgrove.core.classifier import Batch
from artgrove.core.parallel import on_cluster, on_threads
from artgrove.encoding.coding import spread_sample
from artgrove.grove.ensemble import Ensemble, Voters, stream_settings
from artgrove.grove.stacking import Stacking
from artgrove.kernels.arrays import Longs, Shorts
from artgrove.trees.forest import Forest
from artgrove.trees.grower import Grown, Job, Strategy, grow_trees
from artgrove.trees.quantizer import Quantizer
from artgrove.trees.settings import READ_OUTS, Sample, TreeSettings

FOLDS = 4
_FEWEST_TO_HOLD_OUT = 16
VOTER_ROWS = 200_000
LEAF_CAP = 0.04  # the largest box in a tuned leaf, as a share of the extent
_PURE_ROWS = 32  # a pure leaf may hold this many rows, or one in this many
_VALIDATION_ROWS, _VALIDATION_CELLS = 4096, 2**19  # at most: rows, and rows × classes
_BATCH_SHARE = 0.8  # of the budget; the rest is for what comes later

# Sorted rows, the validation rows among them, the quantizer and the jobs, to each job's result.
Runner = Callable[[Sample, Longs, Quantizer, list[Job]], Iterable[Grown]]


def sample_of(batch: Batch, rows: Shorts, unit: float) -> Sample:
    """A batch and its quantized rows for the trees. `unit` is the weight of a usual row."""
    weights = (batch.weights / unit).clip(1e-6, 1e6).astype(np.float32)
    return Sample(rows, batch.labels.astype(np.int32), weights)


def by_label(sample: Sample) -> tuple[Sample, Longs]:
    """The sample sorted as the grower needs it, and the order that sorts it."""
    order = sample.labels.astype(np.int16).argsort(kind="stable")
    return sample.take(order), order


def validation_rows(rows: int, classes: int) -> Longs:
    """The rows on which out-of-fold votes are recorded."""
    return np.arange(rows)[spread_sample(rows, min(_VALIDATION_ROWS, _VALIDATION_CELLS // classes))]


def jobs_for(
    groups: Sequence[tuple[TreeSettings, int]],
    budget: int,
    rows: int,
    classes: int,
    streaming: bool,
    generator: np.random.Generator,
) -> list[Job]:
    """A job for every FOLDS trees, given each group's settings and its count of trees."""
    share, jobs = int(_BATCH_SHARE * budget) // sum(count for _, count in groups), []
    for settings, count in groups:
        folds = 1 if settings.classic or rows < _FEWEST_TO_HOLD_OUT else FOLDS
        # Keep enough of a pure region's shape for a class that comes later to be told from it.
        if not settings.classic and settings.homogeneity == 1:
            pure_rows = 0 if streaming else max(_PURE_ROWS, rows // _PURE_ROWS)
            settings = stream_settings(settings) if streaming else settings
            settings = settings._replace(pure_rows=pure_rows)
        for done in range(0, count, FOLDS):
            trees, seed = min(FOLDS, count - done), int(generator.integers(2**62))
            jobs.append(Job(settings, trees, folds, share, classes, VOTER_ROWS, seed))
    return jobs


def run_jobs(
    sample: Sample,
    validation: Longs,
    quantizer: Quantizer,
    jobs: list[Job],
    n_jobs: int | None,
    strategy: Strategy,
) -> Iterable[Grown]:
    shared = (*sample, validation, quantizer)
    if on_cluster() and len(jobs) > 1:
        return Parallel(n_jobs or -1)(delayed(grow_trees)(*shared, job) for job in jobs)
    return on_threads(lambda job: grow_trees(*shared, job, strategy), jobs, n_jobs)


def assemble(
    results: Iterable[Grown], jobs: list[Job], quantizer: Quantizer, validation: Sample, budget: int
) -> tuple[Ensemble, float | None]:
    """Join the trees. Also gives their accuracy on the validation rows that they held out."""
    (_, labels, weights), classes = validation, jobs[0].classes
    kinds, grown = list(dict.fromkeys(job.settings for job in jobs)), []
    group_of = [kinds.index(job.settings) for job in jobs]
    votes = np.zeros((len(kinds), len(labels), READ_OUTS, classes), np.float32)
    counts = np.zeros((len(kinds), len(labels)), np.float32)
    with progress.track("Growing hierarchies", len(jobs)) as advance:
        for group, result in zip(group_of, results, strict=True):
            votes[group] += result.votes
            counts[group] += result.held_out
            grown.append(result._replace(votes=result.votes[:0].copy()))
            advance(1)
    forest, roots = Forest.join(quantizer, grown, jobs[0].seed)
    stacking, score = Stacking.prior(len(kinds), forest.classic), None
    if len(rows := np.flatnonzero(counts.all(axis=0))):
        means = np.concatenate(votes[:, rows] / counts[:, rows, None, None], axis=1)
        stacking = stacking.updated(means, labels[rows], weights[rows])
        right = stacking.combine(means).argmax(axis=1) == labels[rows]
        score = float(np.average(right, weights=weights[rows]))
    tree_groups = np.repeat(group_of, [job.n_trees for job in jobs])
    groups = [Voters(kind, roots[tree_groups == group]) for group, kind in enumerate(kinds)]
    return Ensemble(forest, groups, stacking, classes, budget), score
