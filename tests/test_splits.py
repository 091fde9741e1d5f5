import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_array_equal

from artgrove import StepwiseSelector
from artgrove.core.splits import fold_numbers, holdout_mask, k_fold, partial_k_fold, shuffle_split

LABELS = np.repeat([0, 1, 2, 3], [60, 30, 2, 1])


@pytest.mark.parametrize("seed", range(10))
def test_a_random_split_keeps_shares_and_teaches_every_class(seed):
    train, test = shuffle_split(LABELS, 1 / 3, 1000, default_rng(seed))
    assert sorted([*train, *test]) == list(range(93)) and len(set(LABELS[train])) == 4
    assert np.bincount(LABELS[test])[:2].tolist() == [20, 10]
    assert (np.diff(LABELS[train]) < 0).any()
    assert sum(map(len, shuffle_split(LABELS, 0.5, 40, default_rng(seed)))) == 40


@pytest.mark.parametrize(("cv", "folds"), [(None, 5), ("loo", 93)])
def test_the_selectors_folds_test_every_row_once(cv, folds):
    splits = StepwiseSelector(evaluator="cv", cv=cv)._splits(None, LABELS, None, default_rng(0))
    tests = [test for _, test in splits]
    assert len(tests) == folds and sorted(np.concatenate(tests)) == list(range(93))


@pytest.mark.parametrize(("rows", "most"), [(2, 50), (23, 50), (70, 50), (251, 50), (900, 50)])
def test_partial_folds_are_the_first_blocks_of_one_shuffle(rows, most):
    order, size = default_rng(0).permutation(rows), min(-(-rows // 5), most)
    splits = partial_k_fold(rows, 5, most, default_rng(0))
    for start, (train, test) in zip(range(0, min(rows, most), size), splits, strict=True):
        assert_array_equal(test, order[start : start + size])
        assert_array_equal(train, np.r_[order[:start], order[start + size :]])


def test_fold_numbers_and_the_holdout_are_stratified():
    folds = fold_numbers(93, 3, default_rng(0))
    assert len(folds) == 93 and np.bincount(folds[LABELS == 1]).tolist() == [10, 10, 10]
    labels = default_rng(0).permutation(np.repeat([0, 1, 2, 3], [60, 30, 4, 1]))
    held = holdout_mask(95, 5, default_rng(0), labels)
    assert np.bincount(labels[held], minlength=4).tolist() == [12, 6, 0, 0]
    assert holdout_mask(94, 5, default_rng(0)).sum() == 18


@pytest.mark.parametrize("sizes", [[1, 92], [92, 1], [3] * 31, [40, 1, 2, 50]])
@pytest.mark.parametrize("seed", range(3))
def test_a_group_stays_on_one_side(sizes, seed):
    rng = default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    splits = k_fold(LABELS, 5, rng, groups) + partial_k_fold(93, 5, 50, rng, groups)
    for train, test in [*splits, shuffle_split(LABELS, 0.3, 93, rng, groups)]:
        assert len(train) and len(test) and sorted([*train, *test]) == list(range(93))
        assert not set(groups[train]) & set(groups[test])
    folds = fold_numbers(93, 4, rng, groups)
    assert len(set(zip(groups, folds, strict=True))) == len(sizes)
    assert len(set(folds)) == min(len(sizes), 4)
    held = holdout_mask(93, 2, rng, LABELS, groups)
    assert held.any() and not set(groups[held]) & set(groups[~held])
