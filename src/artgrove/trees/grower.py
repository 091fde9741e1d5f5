"""Grow one hierarchy, and try it on the rows that it was not shown."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from artgrove.kernels.arrays import Doubles, Flags, Floats, Ints, Longs, Shorts
from artgrove.trees import storage as pools
from artgrove.trees.kernels.cuts import new_bench
from artgrove.trees.kernels.growth import split_nodes
from artgrove.trees.kernels.layout import MAX_BOXES, METRICS, NODES, PRUNE, Forest, Plan, Sample
from artgrove.trees.kernels.leaves import fill_leaves
from artgrove.trees.kernels.networks import Rivals, new_rivals
from artgrove.trees.kernels.online import absorb_rows
from artgrove.trees.kernels.partition import Site
from artgrove.trees.kernels.predictor import READINGS, read_votes
from artgrove.trees.quantizer import Space

_RARE_ROWS = 200  # of each class that a hierarchy sees, however large the table
_PER_ROW = np.array([2, 3, 2, 1])  # entries of each pool that a row can cause, at most
_ROOT = np.zeros(1, np.int64)
_EACH_READING = np.ones(READINGS)


class Job(NamedTuple):
    """A few hierarchies of one kind, each holding out another fold of one deal of the rows."""

    plan: Plan
    hierarchies: int
    folds: int  # 1 holds nothing out
    budget: int  # bytes for each hierarchy
    classes: int
    most_rows: int  # about how many rows a hierarchy learns from, at most
    seed: int


class Grown(NamedTuple):
    forests: list[Forest]
    importance: Doubles
    tried: Flags  # which probe rows were held out by one of the hierarchies
    votes: Floats  # (probe rows, READINGS, classes): what that hierarchy said of them


class Builder:
    """The room in which hierarchies are built. A steward may take the nodes one at a time."""

    def __init__(self, sample: Sample, source: Longs, space: Space, job: Job) -> None:
        self.source = source  # where each row of the sample stood before it was thinned
        rows, self.sample, self.plan, self.budget = len(sample.labels), sample, job.plan, job.budget
        slots = pools.slots_for(job.classes)
        costs = pools.costs(space.width, slots)
        trial_boxes = MAX_BOXES * (job.plan.splitter >= PRUNE)
        room = np.minimum(_PER_ROW * rows, job.budget // costs) + np.array(
            [2, 2 + trial_boxes, 3, 1]
        )
        self.forest = pools.allocate(room, space.width, slots)
        self.forest.metrics[0] = space.metric
        spans, spare = (
            np.empty((room[NODES], 4), np.int32),
            np.empty((3, rows + 2 + trial_boxes), np.int32),
        )
        self.site = Site(spare[0], spans, spare, np.ones(1, np.int64))
        self.bench = new_bench(rows, space.relevance, space.lottery, space.width, job.seed)
        self.rivals = new_rivals()

    def begin(self, order: Ints) -> None:
        self.forest.used[:], self.forest.used[METRICS], self.site.leaves[0] = 0, 1, 1
        self.site = self.site._replace(order=order)

    @cached_property
    def no_labels(self) -> Ints:
        return np.zeros_like(self.sample.labels)

    def has_room(self) -> bool:
        return bool(self.forest.used @ self.forest.costs < self.budget)

    def split(self, first: int = 0, stop: int = 2**31) -> None:
        self._run(split_nodes, self.rivals if self.plan.splitter >= PRUNE else None, first, stop)

    def fill(self, first: int = 0, stop: int = 2**31) -> None:
        self._run(fill_leaves, self.rivals, first, stop)

    def _run(self, step: Callable[..., None], rivals: Rivals | None, first: int, stop: int) -> None:
        parts = (self.forest, self.sample, self.site, self.bench, rivals)
        step(*parts, self.plan, self.budget, first, stop)


Steward = Callable[[Builder], None]


def build(builder: Builder) -> None:
    builder.split()
    builder.fill()


def grow(
    rows: Shorts,
    labels: Ints,
    weights: Floats,
    probe: Longs,
    space: Space,
    job: Job,
    steward: Steward = build,
) -> Grown:
    """Build each hierarchy on all folds but one, read that one's probe rows, then learn it too.

    The rows are sorted by label, and come as separate arrays so that joblib sends each only once.
    """
    generator = np.random.default_rng(job.seed)
    sample = Sample._make(
        np.require(part, requirements=["C", "W"]) for part in (rows, labels, weights)
    )
    sample, source = _thinned(sample, probe, job.most_rows, generator)
    count, probe = len(source), source.searchsorted(probe)
    # Rows sorted by label are dealt out in shuffled rounds, so that folds are stratified.
    rounds = generator.random((-(-count // job.folds), job.folds), np.float32)
    fold_of = rounds.argsort(axis=1).ravel()[:count] if job.folds > 1 else np.full(count, -1)
    shuffled = generator.permutation(count).astype(np.int32)
    builder, forests = Builder(sample, source, space, job), []
    forest, rivals, plan = builder.forest, builder.rivals, job.plan
    votes = np.zeros((len(probe), READINGS, job.classes), np.float32)
    for fold in range(job.hierarchies):
        held_out = fold_of == fold
        builder.begin(np.flatnonzero(~held_out).astype(np.int32))
        steward(builder)
        tried = np.flatnonzero(held_out[probe])
        said, which = votes[tried], probe[tried].astype(np.int32)
        read_votes(forest, _ROOT, sample.rows, which, plan.classic, _EACH_READING, rivals, said)
        votes[tried], held = said, np.zeros(job.classes, np.int64)
        absorb_rows(forest, sample, shuffled[held_out[shuffled]], plan, job.budget, held, rivals)
        forests.append(pools.trimmed(forest, copy=True))
    covered = (fold_of[probe] >= 0) & (fold_of[probe] < job.hierarchies)
    return Grown(forests, builder.bench.importance, covered, votes)


def class_shares(class_rows: Longs, most: int) -> Doubles:
    """The share of each class's rows that a hierarchy learns from."""
    return np.maximum(_RARE_ROWS / np.maximum(class_rows, 1), most / class_rows.sum()).clip(max=1)


def _thinned(
    sample: Sample, probe: Longs, most: int, generator: np.random.Generator
) -> tuple[Sample, Longs]:
    """About `most` rows, among them the probe rows and those of rare classes, and their places."""
    count = len(sample.labels)
    if count <= most:
        return sample, np.arange(count)
    shares = class_shares(np.bincount(sample.labels), most)
    chosen = generator.random(count, np.float32) < shares[sample.labels]
    chosen[probe] = True
    kept = np.flatnonzero(chosen)
    rows, labels, weights = sample.take(kept)
    weights *= (shares.min() / shares)[labels]
    return Sample(rows, labels, weights), kept
