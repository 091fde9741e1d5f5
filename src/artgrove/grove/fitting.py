"""Fit an ensemble: hand out the jobs, then join the hierarchies and weigh their readings."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from joblib import Parallel, delayed

from artgrove.core import progress
from artgrove.core.classifier import Batch
from artgrove.core.parallel import on_cluster, on_threads
from artgrove.encoding.coding import spread_sample
from artgrove.grove.ensemble import Ensemble, Voters, stream_plan
from artgrove.grove.stacking import Blend
from artgrove.kernels.arrays import Longs
from artgrove.trees import storage as pools
from artgrove.trees.grower import Grown, Job, Steward, build, grow
from artgrove.trees.kernels.layout import Plan, Sample
from artgrove.trees.kernels.predictor import READINGS
from artgrove.trees.quantizer import Space

FOLDS = 4
_FEWEST_TO_HOLD_OUT = 16
VOTER_ROWS = 200_000
LEAF_CAP = 0.04  # the largest box in a tuned leaf, as a share of the extent
_PURE_ROWS = 32  # a pure leaf may hold this many rows, or one in this many
_PROBE_ROWS = 4096
_PROBE_CELLS = 2**19  # probe rows × classes
_BATCH_SHARE = 0.8  # of the budget; the rest is for what comes later

# Sorted rows, the probe rows among them, the space and the jobs, to each job's result in turn.
Grower = Callable[[Sample, Longs, Space, list[Job]], Iterable[Grown]]


def sample_of(batch: Batch, space: Space, unit: float, n_jobs: int | None = 1) -> Sample:
    """Rows for the kernels. `unit` is the weight of a usual row."""
    weights = (batch.weights / unit).clip(1e-6, 1e6).astype(np.float32)
    return Sample(space.rows(batch.matrix, n_jobs), batch.labels.astype(np.int32), weights)


def by_label(sample: Sample) -> tuple[Sample, Longs]:
    """The sample sorted as the builder needs it, and the order that sorts it."""
    order = sample.labels.astype(np.int16).argsort(kind="stable")
    return sample.take(order), order


def probe_rows(rows: int, classes: int) -> Longs:
    """The rows on which held-out votes are recorded."""
    return np.arange(rows)[spread_sample(rows, min(_PROBE_ROWS, _PROBE_CELLS // classes))]


def jobs_for(
    plans: Sequence[tuple[Plan, int]],
    budget: int,
    rows: int,
    classes: int,
    generator: np.random.Generator,
) -> list[Job]:
    """A job for every FOLDS hierarchies, given each plan and how many are to follow it."""
    share = int(_BATCH_SHARE * budget) // sum(count for _, count in plans)
    folds = 1 if plans[0][0].classic or rows < _FEWEST_TO_HOLD_OUT else FOLDS
    return [
        Job(
            plan,
            min(FOLDS, count - done),
            folds,
            share,
            classes,
            VOTER_ROWS,
            int(generator.integers(2**62)),
        )
        for plan, count in plans
        for done in range(0, count, FOLDS)
    ]


def with_detail(job: Job, rows: int, streaming: bool) -> Job:
    """Keep enough of a pure region's shape for a class that comes later to be told from it."""
    plan = job.plan
    if plan.classic or plan.homogeneity < 1:
        return job
    if streaming:
        return job._replace(plan=stream_plan(plan)._replace(pure_rows=0))
    return job._replace(plan=plan._replace(pure_rows=max(_PURE_ROWS, rows // _PURE_ROWS)))


def grow_all(
    sample: Sample,
    probe: Longs,
    space: Space,
    jobs: list[Job],
    n_jobs: int | None,
    steward: Steward = build,
) -> Iterable[Grown]:
    if on_cluster() and len(jobs) > 1:
        return Parallel(n_jobs or -1)(delayed(grow)(*sample, probe, space, job) for job in jobs)
    return on_threads(lambda job: grow(*sample, probe, space, job, steward), jobs, n_jobs)


def assemble(
    grown: Iterable[Grown], jobs: list[Job], space: Space, probed: Sample, budget: int
) -> tuple[Ensemble, float]:
    """Join the hierarchies. Also gives their accuracy on the probe rows that they held out."""
    _, labels, weights = probed
    plans, classes = list(dict.fromkeys(job.plan for job in jobs)), jobs[0].classes
    votes = np.zeros((len(plans), len(labels), READINGS, classes), np.float32)
    counts = np.zeros((len(plans), len(labels)), np.float32)
    forests, importance = [], np.zeros(len(space.relevance))
    with progress.track("Growing hierarchies", len(jobs)) as advance:
        for job, result in zip(jobs, grown, strict=True):
            forests += result.forests
            importance += result.importance
            votes[plans.index(job.plan)] += result.votes
            counts[plans.index(job.plan)] += result.tried
            advance(1)
    forest, roots = pools.joined(forests)
    tried, blend = np.flatnonzero(counts.all(axis=0)), Blend.untried(len(plans))
    means = np.concatenate(votes[:, tried] / counts[:, tried, None, None], axis=1)
    if len(tried):
        blend = blend.judged(means, labels[tried], weights[tried])
    kind_of = np.repeat([plans.index(job.plan) for job in jobs], [job.hierarchies for job in jobs])
    kinds = [Voters(plan, roots[kind_of == kind]) for kind, plan in enumerate(plans)]
    chance = np.array([jobs[0].seed], np.int64)
    ensemble = Ensemble(space, forest, kinds, blend, classes, budget, importance, chance)
    right = blend.mixed(means).argmax(axis=1) == labels[tried]
    return ensemble, float(np.average(right, weights=weights[tried])) if len(tried) else np.nan
