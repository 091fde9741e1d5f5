"""Try a few settings on held-out rows, and grow one tree on all rows with the best."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from artgrove.core.splits import fold_numbers
from artgrove.encoding.coding import spread_sample
from artgrove.grove.fitting import FOLDS
from artgrove.grove.stacking import Stacking
from artgrove.kernels.arrays import Doubles, Floats, Longs
from artgrove.trees.grower import Grown, Job, Strategy, TreeGrower
from artgrove.trees.leaves import add_border_rows, refine_leaves, root_weights
from artgrove.trees.quantizer import Quantizer
from artgrove.trees.settings import READ_OUTS, Sample, TreeSettings
from artgrove.trees.strategies import NodeByNode

_HELD_OUT_ROWS = 1000  # no more folds are tried once so many rows have been predicted
_TRIAL_ROWS = 8000  # that a trial learns from, at most
_NEAR = (0.003, 0.04, 0.2)  # added to every box's cost: the higher, the more boxes share a vote
_MARGIN = 0.5  # standard errors by which later settings must beat earlier ones


class Trial(NamedTuple):
    settings: TreeSettings
    near: float
    votes: Floats  # of the held-out rows
    errors: Doubles


def grow_best(
    tried: Sequence[TreeSettings],
    strategy: NodeByNode,
    sample: Sample,
    validation: Longs,
    quantizer: Quantizer,
    jobs: list[Job],
) -> list[Grown]:
    """Given its first two arguments, a `Runner` for one job of one tree."""
    (job,), everything = jobs, np.arange(len(sample.labels))
    generator = np.random.default_rng(job.seed)
    grower = TreeGrower(sample, everything, quantizer, job)
    fold_of = fold_numbers(len(everything), FOLDS, generator, job.groups)
    held_out = fold_of[validation] <= FOLDS * _HELD_OUT_ROWS // len(validation)
    rows, best = validation[held_out], None
    weights = root_weights(grower, strategy.select_at_root(grower), generator)
    quick = strategy.for_trials()

    def grow_quickly(grower: TreeGrower) -> None:
        quick.split(grower)
        quick.weigh_leaves(grower)
        refine_leaves(grower, weights, None)
        grower.fill()

    for settings in tried:
        if best and len(everything) <= min(settings.leaf_rows, best.settings.leaf_rows):
            continue  # both are a single leaf
        nears = (best.near,) if best else _NEAR
        trial = _try(grower, grow_quickly, settings, nears, fold_of, rows, job.classes)
        if best is None or standard_score(best.errors - trial.errors) > _MARGIN:
            best = trial
    assert best
    grower.settings, grower.scratch.importance[:] = best.settings, 0
    grower.begin(everything.astype(np.int32))
    strategy.split(grower)
    add_border_rows(grower, generator)
    strategy.weigh_leaves(grower)
    refine_leaves(grower, weights, generator)
    grower.fill()
    votes = np.zeros((len(validation), *best.votes.shape[1:]), np.float32)
    votes[held_out] = best.votes
    return [Grown([grower.tree(best.near)], grower.scratch.importance, held_out, votes)]


def standard_score(gains: np.ndarray) -> Any:
    """The mean along the first axis, in units of its standard error."""
    return gains.mean(axis=0) * np.sqrt(len(gains)) / (gains.std(axis=0) + 1e-12)


def _try(
    grower: TreeGrower,
    strategy: Strategy,
    settings: TreeSettings,
    nears: Sequence[float],
    fold_of: Longs,
    rows: Longs,
    classes: int,
) -> Trial:
    """Predict each of the rows by a tree of the other folds, and keep the best of the `nears`."""
    # Smaller leaves give a fold's tree the shape that one of all rows will have.
    grower.settings = settings._replace(leaf_rows=-(-settings.leaf_rows * (FOLDS - 1) // FOLDS))
    votes = np.zeros((len(nears), len(rows), READ_OUTS, classes), np.float32)
    for fold in np.unique(fold_of[rows]):
        order, own = np.flatnonzero(fold_of != fold), fold_of[rows] == fold
        grower.begin(order[spread_sample(len(order), _TRIAL_ROWS)].astype(np.int32))
        strategy(grower)
        votes[:, own] = [grower.votes(rows[own], classes, near) for near in nears]
    truth = grower.sample.take(rows)
    trials = (
        Trial(settings, *one, _errors(one[1], truth)) for one in zip(nears, votes, strict=True)
    )
    return min(trials, key=lambda trial: trial.errors.sum())


def _errors(votes: Floats, truth: Sample) -> Doubles:
    """Each row's weighted Brier score, once the read-outs are stacked."""
    stacking = Stacking.prior(1, False, 0).updated(votes, truth.labels, truth.weights)
    misses = stacking.probabilities(stacking.combine(votes), stacking.power)
    misses[np.arange(len(misses)), truth.labels] -= 1
    return (misses**2).sum(axis=1) * truth.weights
