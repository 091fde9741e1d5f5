"""Grow trees, and take their read-outs on the rows that they were not shown."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from artgrove.core.splits import fold_numbers
from artgrove.kernels.arrays import Doubles, Flags, Floats, Ints, Longs, Shorts
from artgrove.trees import storage
from artgrove.trees.kernels.cuts import new_scratch
from artgrove.trees.kernels.growth import fill_leaves, split_nodes
from artgrove.trees.kernels.layout import MAX_BOXES, METRICS, NODES, TreeArrays
from artgrove.trees.kernels.networks import new_candidates
from artgrove.trees.kernels.online import absorb_rows
from artgrove.trees.kernels.partition import Partition
from artgrove.trees.kernels.predictor import read_votes
from artgrove.trees.quantizer import Quantizer
from artgrove.trees.settings import PRUNE, READ_OUTS, Sample, TreeSettings

_RARE_ROWS = 200  # of each class that a tree sees, however large the table
_PER_ROW = np.array([2, 3, 2, 1])  # nodes, boxes, metrics and oblique cuts that a row can cause
_ROOT, _EACH = np.zeros(1, np.int64), np.ones(READ_OUTS)


class Job(NamedTuple):
    """A few trees with the same settings, each holding out another fold of the rows."""

    settings: TreeSettings
    n_trees: int
    folds: int  # 1 holds nothing out
    budget: int  # bytes for each tree
    classes: int
    most_rows: int  # about how many rows a tree learns from, at most
    seed: int
    groups: Longs | None = None  # of the sorted rows: a group's rows share their fold


class Grown(NamedTuple):
    trees: list[TreeArrays]  # for `Forest.join`
    importance: Doubles
    held_out: Flags  # which validation rows one of the trees was not shown
    votes: Floats  # (validation rows, READ_OUTS, classes): what that tree said of them


class TreeGrower:
    """The arrays in which one tree after another is grown."""

    def __init__(self, sample: Sample, source: Longs, quantizer: Quantizer, job: Job) -> None:
        self.source = source  # where each row of the sample stood before it was thinned
        self.sample, self.settings, self.budget = sample, job.settings, job.budget
        rows, width, slots = len(source), quantizer.width, storage.slots_for(job.classes)
        trial_boxes = MAX_BOXES * (job.settings.splitter >= PRUNE)
        room = np.minimum(_PER_ROW * rows, job.budget // storage.item_bytes(width, slots))
        room += [2, 2 + trial_boxes, 3, 1]
        self.trees = storage.allocate(room, width, slots, job.settings.classic)
        self.trees.metrics[0] = quantizer.metric
        spare = np.empty((3, rows + 2 + trial_boxes), np.int32)
        spans = np.empty((room[NODES], 4), np.int32)
        self.partition = Partition(spare[0], spans, spare, np.ones(1, np.int64))
        self.scratch = new_scratch(rows, quantizer.relevance, quantizer.sampler, width, job.seed)
        self.candidates = new_candidates()

    def begin(self, order: Ints) -> None:
        """Start a new tree on these rows, which are sorted by label."""
        self.trees.used[:], self.trees.used[METRICS], self.partition.leaves[0] = 0, 1, 1
        self.partition = self.partition._replace(order=order)

    def split(self, first: int = 0, stop: int = 2**31) -> None:
        candidates = self.candidates if self.settings.splitter >= PRUNE else None
        arrays = (self.trees, self.sample, self.partition, self.scratch, candidates)
        split_nodes(*arrays, self.settings, self.budget, first, stop)

    def fill(self, first: int = 0, stop: int = 2**31) -> None:
        arrays = (self.trees, self.sample, self.partition, self.scratch, self.candidates)
        fill_leaves(*arrays, self.settings, self.budget, first, stop)

    def grow(self) -> None:
        self.split()
        self.fill()

    def votes(self, which: Longs, classes: int, near: float) -> Floats:
        """(rows, READ_OUTS, classes): the tree's read-outs of these rows of the sample."""
        votes = np.zeros((len(which), READ_OUTS, classes), np.float32)
        trees, rows = self.trees._replace(near=near), which.astype(np.int32)
        read_votes(trees, _ROOT, self.sample.rows, rows, _EACH, self.candidates, votes)
        return votes

    def tree(self, near: float) -> TreeArrays:
        return storage.trimmed(self.trees._replace(near=near), copy=True)


Strategy = Callable[[TreeGrower], None]  # splits the nodes and fills the leaves of one tree


def grow_trees(
    rows: Shorts,
    labels: Ints,
    weights: Floats,
    validation: Longs,
    quantizer: Quantizer,
    job: Job,
    strategy: Strategy = TreeGrower.grow,
) -> Grown:
    """Grow each tree on all folds but one, predict that one's validation rows, then learn it too.

    The rows are sorted by label, and come as separate arrays so that joblib sends each only once.
    """
    generator = np.random.default_rng(job.seed)
    sample = Sample._make(np.require(part, None, ["C", "W"]) for part in (rows, labels, weights))
    sample, source = _thinned(sample, validation, job.most_rows, generator)
    count, validation = len(source), source.searchsorted(validation)
    groups = None if job.groups is None else job.groups[source]
    fold_of = fold_numbers(count, job.folds, generator, groups) - (job.folds == 1)  # −1: none
    shuffled = generator.permutation(count).astype(np.int32)
    grower, grown = TreeGrower(sample, source, quantizer, job), []
    trees, candidates = grower.trees, grower.candidates
    votes = np.zeros((len(validation), READ_OUTS, job.classes), np.float32)
    for fold in range(job.n_trees):
        held_out = fold_of == fold
        grower.begin(np.flatnonzero(~held_out).astype(np.int32))
        strategy(grower)
        places = np.flatnonzero(held_out[validation])
        votes[places] = grower.votes(validation[places], job.classes, trees.near)
        rest, class_boxes = shuffled[held_out[shuffled]], np.zeros(job.classes, np.int64)
        absorb_rows(trees, sample, rest, job.settings, job.budget, class_boxes, candidates)
        grown.append(grower.tree(trees.near))
    covered = (fold_of[validation] >= 0) & (fold_of[validation] < job.n_trees)
    return Grown(grown, grower.scratch.importance, covered, votes)


def class_shares(class_rows: Longs, most: int) -> Doubles:
    """The share of each class's rows that a tree learns from."""
    return np.maximum(_RARE_ROWS / np.maximum(class_rows, 1), most / class_rows.sum()).clip(max=1)


def _thinned(
    sample: Sample, validation: Longs, most: int, generator: np.random.Generator
) -> tuple[Sample, Longs]:
    """About `most` rows, with all validation rows and those of rare classes, and their places."""
    count = len(sample.labels)
    if count <= most:
        return sample, np.arange(count)
    shares = class_shares(np.bincount(sample.labels), most)
    chosen = generator.random(count, np.float32) < shares[sample.labels]
    chosen[validation] = True
    kept = np.flatnonzero(chosen)
    rows, labels, weights = sample.take(kept)
    weights *= (shares.min() / shares)[labels]
    return Sample(rows, labels, weights), kept
