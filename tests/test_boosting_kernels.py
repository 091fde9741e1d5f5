"""The slow stage's kernels and solvers against plain NumPy, SciPy and scikit-learn."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import boosting as naive
from scipy import sparse
from scipy.optimize import approx_fprime, minimize
from scipy.special import kl_div, log_softmax
from sklearn.linear_model import LogisticRegression, Ridge

from artgrove.boosting import levels, linear, linear_kernels, stage_weights
from artgrove.boosting.levels import LevelEncoder
from artgrove.boosting.stage_weights import LINEAR, TREES, VOTERS, StageWeights
from artgrove.boosting.training_set import row_losses
from artgrove.encoding.schema import Schema
from artgrove.kernels import index
from artgrove.kernels.losses import LOGISTIC, POISSON, SOFTMAX, SQUARED, best_constant
from artgrove.trees import boosted
from artgrove.trees.boosted import BoostedTrees, Booster
from artgrove.trees.kernels import boosting
from artgrove.trees.kernels import layout as at

LOSSES = {"squared": SQUARED, "poisson": POISSON, "logistic": LOGISTIC, "softmax": SOFTMAX}
every_loss = pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
stacked_losses = pytest.mark.parametrize("loss", [SQUARED, LOGISTIC, SOFTMAX])


def drawn_targets(loss, signal, rng):
    noisy = signal + rng.normal(size=len(signal)) / 2
    if loss >= LOGISTIC:
        return 1.0 * np.digitize(noisy, [0] if loss == LOGISTIC else [-0.5, 0.5])
    return noisy if loss == SQUARED else 1.0 * rng.poisson(np.exp(signal / 2))


def boosting_task(loss, count=700, features=5, seed=0):
    """Rows over the whole range that the quantizer gives, and margins that differ by row."""
    rng = np.random.default_rng(seed)
    rows = rng.integers(-at.TAIL, at.UNIT + at.TAIL, (count, features)).astype(np.int16)
    rows[:, 1], rows[:, 2] = rng.integers(2, size=count) * at.UNIT, 7
    signal = (rows[:, 0] / 9000 - rows[:, -1] / 9000) + rows[:, 1] / at.UNIT - 0.5
    start = rng.normal(size=(count, 3 if loss == SOFTMAX else 1)) / 4
    return rows, drawn_targets(loss, signal, rng), rng.uniform(0.2, 1.8, count), start


def booster_for(task, loss, trained=500, budget=10**6, seed=0):
    """After ten rounds."""
    booster = Booster(*task, trained, loss, budget, seed, False)
    booster.run(min(10, booster.most))
    booster.mark_best()
    return booster


@every_loss
@pytest.mark.parametrize(("count", "features"), [(700, 5), (2500, 150)])
def test_leaf_values_and_gains_are_those_of_newton_boosting(loss, count, features):
    rows, targets, weights, margins = task = boosting_task(loss, count, features)
    trained = count - 201
    booster = booster_for(task, loss, trained)
    nodes, terms, values, gains, starts = booster.trees()
    assert len(starts) == 11
    assert {*nodes[:, at.KIND]} == {at.LEAF, at.CUT, at.OBLIQUE}
    weights = weights * (np.arange(count) < trained)
    for root in starts[:-1]:
        first, second = naive.derivatives(loss, margins, targets)
        reached = naive.members(nodes, terms, root, rows)
        sums = {node: (weights * inside) @ [first, second] for node, inside in reached.items()}
        leaves = [node for node in reached if nodes[node, at.KIND] == at.LEAF]
        cuts = [node for node in reached if node not in leaves]
        # A tree is cut to suit one output, whose mean hessian also sets the ridge.
        ridges = boosting._RIDGE + boosting._RIDGE_ROWS * sums[root][1] / trained
        purity = {node: g**2 / (h + ridges) for node, (g, h) in sums.items()}
        children = nodes[:, at.CHILD]
        expected = np.array(
            [purity[children[node]] + purity[children[node] + 1] - purity[node] for node in cuts]
        )
        # As importance, a gain counts by the rate, and for less where it could be noise.
        variances = np.mean((weights[:, None] * first)[: min(trained, 512)] ** 2, axis=0)
        noise = boosting._SIGNIFICANT * variances * trained / sums[root][1]
        expected *= booster._rounds.rate * np.minimum(expected / noise, 1) ** 4
        output = abs(expected - gains[cuts, None]).sum(axis=0).argmin()
        assert_allclose(gains[cuts], expected[:, output], rtol=5e-3, atol=1e-7)
        steps = [sums[node][0] / (sums[node][1] + ridges[output]) for node in leaves]
        assert_allclose(values[leaves], booster._rounds.rate * np.array(steps), atol=1e-4)
        margins = margins + naive.margins(nodes, terms, values, [root], rows)
    centre = margins.mean(axis=1, keepdims=True) * (loss == SOFTMAX)
    assert_allclose(booster.held_out_margins(), (margins - centre)[trained:], atol=1e-4)


@every_loss
def test_the_held_out_loss_is_that_of_the_trees(loss):
    rows, targets, weights, margins = task = boosting_task(loss)
    booster = booster_for(task, loss)
    nodes, terms, values, _, starts = booster.trees()
    margins = margins[500:] + naive.margins(nodes, terms, values, starts[:-1], rows[500:])
    if loss == POISSON:
        total = weights[500:] @ kl_div(targets[500:], np.exp(margins[:, 0]))
    else:
        total = (
            weights[500:]
            @ row_losses(loss, margins, targets[500:])
            * (1 if loss >= LOGISTIC else 2)
        )
    assert booster.run(10) == pytest.approx(total, rel=1e-4)


def test_trees_that_learn_from_part_of_the_rows_move_them_all(monkeypatch):
    monkeypatch.setattr(boosted, "_WINDOW", 200)
    rows, _, _, margins = task = boosting_task(SQUARED)
    booster = booster_for(task, SQUARED)
    nodes, terms, values, _, starts = booster.trees()
    expected = margins + naive.margins(nodes, terms, values, starts[:-1], rows)
    assert_allclose(booster._rounds.scores, expected, atol=1e-5)


@pytest.mark.parametrize("loss", [SQUARED, SOFTMAX])
def test_the_predictor_gives_the_mean_of_plain_walks_in_any_batch(loss):
    task, rows = boosting_task(loss, features=20), boosting_task(loss, 600, 20, seed=1)[0]
    models = [booster_for(task, loss, seed=seed).trees() for seed in (0, 1)]
    expected = np.mean([naive.margins(*one[:3], one.starts[:-1], rows) for one in models], axis=0)
    trees = BoostedTrees.average(models, np.arange(20))
    trees.check(expected.shape[1])
    whole = trees.margins(rows[:, trees.features])
    assert_allclose(whole, expected, atol=1e-5)
    for count in (0, 1, 6, 7, 64, 65, 257):
        assert_array_equal(trees.margins(rows[:count, trees.features]), whole[:count])
    assert trees.importance.sum() == pytest.approx(np.mean([one.gains.sum() for one in models]))
    assert {*trees.features[trees.importance.argsort()[-3:]]} == {0, 1, 19}


@pytest.mark.parametrize("budget", [0, 2000, 5000])
def test_boosted_trees_keep_to_their_budget(budget):
    model = booster_for(boosting_task(SOFTMAX), SOFTMAX, budget=budget).trees()
    assert budget / 4 <= BoostedTrees.average([model], np.arange(5)).nbytes <= budget


@every_loss
def test_the_best_constant_leaves_no_gradient(loss):
    _, targets, weights, margins = boosting_task(loss)
    constant = best_constant(loss, targets, weights, margins.shape[1])
    gradients = naive.derivatives(loss, 0 * margins + constant, targets)[0]
    assert_allclose(weights @ gradients, 0, atol=0.5 if loss >= LOGISTIC else 0.01)


@pytest.mark.parametrize("distinct", [0, 1, 2048, 2049, 40_000])
def test_the_hash_index_agrees_with_pandas(distinct):
    rng = np.random.default_rng(0)
    # Keys that differ only in their high bits, only in their low bits, and anywhere.
    some = np.arange(distinct // 3 + 1)
    known = np.r_[some + 1 << 48, some, rng.integers(-(2**63), 2**63, len(some))][:distinct]
    values = rng.permutation(np.tile(known, 2))
    keys, codes = index.factorize(values)
    expected_codes, expected_keys = pd.factorize(values)
    assert_array_equal(keys, expected_keys)
    assert_array_equal(codes, expected_codes)
    asked = np.r_[keys, -5, 1 << 47]
    found = linear_kernels.sparse_rows(
        np.arange(len(asked) + 1), asked, index.table_of(keys), keys, np.ones(distinct, np.float32)
    )
    assert_array_equal(found[0], np.r_[: distinct + 1, distinct, distinct])
    assert_array_equal(found[1], np.arange(distinct))


def level_table(rows=1500):
    """The target depends on the pair of the first two columns, and on neither alone."""
    rng = np.random.default_rng(0)
    codes = rng.integers(15, size=(rows, 3))
    X = pd.DataFrame(codes.astype(str), columns=["shop", "item", "noise"])
    X.loc[:40, "noise"] = None
    targets = rng.normal(size=(15, 15, 2))[codes[:, 0], codes[:, 1]] + rng.normal(size=(rows, 2))
    return X, targets, rng.uniform(0.2, 1.8, rows)


def test_level_statistics_are_smoothed_means_and_counts():
    X, targets, weights = level_table()
    schema, matrix = Schema.learn(X)
    encoder = LevelEncoder(schema, matrix, targets, weights)
    assert encoder.pairs == [(0, 1)]
    statistics, cells = encoder.statistics(), X.fillna("").to_numpy()
    found = statistics.transform(matrix).reshape(len(X), 4, 3)
    order = np.random.default_rng(0).permutation(len(X))
    held_out = encoder.out_of_fold(order, 1000, 0).reshape(len(X), 4, 3)[1000:]
    trained = np.isin(np.arange(len(X)), order[:1000])
    targets = (targets - np.average(targets, axis=0, weights=weights)) / targets.std(axis=0)
    for term, columns in enumerate([[0], [1], [2], [0, 1]]):
        for row, own in zip(order[1000:1100], held_out[:100, term], strict=True):
            alike = (cells[:, columns] == cells[row, columns]).all(axis=1)
            for given, among, others in ((found[row, term], alike, 0), (own, alike & trained, 1)):
                means = naive.target_mean(targets, weights, among, levels._PRIOR_ROWS)
                count = np.log1p(alike.sum() - others) * levels._COUNT_STEPS
                assert_allclose(given, [*(means * levels._MEAN_STEPS), count], atol=1.01)
    unseen = statistics.transform(schema.read(X[:1].assign(shop="new"))).reshape(4, 3)
    assert unseen.any(axis=1).tolist() == [False, True, True, False]


def test_no_level_statistic_sees_its_own_rows_target_or_a_held_out_one():
    X, targets, _ = level_table()
    targets, (schema, matrix) = targets[:, :1], Schema.learn(X)

    def statistics(*swapped):
        """A swap leaves the targets' mean and spread as they were."""
        changed = targets.copy()
        changed[[*swapped]] = targets[[*swapped[::-1]]]
        encoder = LevelEncoder(schema, matrix, changed, np.ones(len(X)))
        return encoder.out_of_fold(np.arange(len(X)), 1000, 0).astype(int)

    before = statistics()
    assert_allclose(statistics(1100, 1200), before, atol=1)
    for row in (0, 500, 999):
        after = statistics(row, 1000 + abs(targets[1000:] - targets[row]).argmax())
        assert_allclose(after[row], before[row], atol=1)
        assert abs(after - before).max() > 50


@stacked_losses
def test_the_linear_models_are_scikit_learns_in_every_fold_and_at_every_penalty(loss, monkeypatch):
    monkeypatch.setattr(linear, "_EPOCHS", 200)
    rng, outputs = np.random.default_rng(0), 3 if loss == SOFTMAX else 1
    dense = np.c_[rng.normal(size=(300, 4)) / 2, np.ones(300)].astype(np.float32)
    cells = sparse.csr_matrix((rng.random((300, 20)) < 0.1) * rng.random((300, 20)), dtype="f4")
    design = linear_kernels.Design(dense, cells.indptr.astype(np.int64), cells.indices, cells.data)
    X, folds = np.c_[dense, cells.toarray()].astype(float), np.arange(300) % 4
    y, weights = drawn_targets(loss, X @ rng.normal(size=25), rng), rng.uniform(0.2, 1.8, 300)
    solutions = linear._solve(design, 20, loss, y, weights, folds, np.zeros(outputs), 0)
    for penalty, own in zip(linear._PENALTIES * (X**2).sum(axis=1).mean(), solutions, strict=True):
        margins = linear_kernels.decision(design, own, folds)
        for fold, coefficients in enumerate(own):
            peer = Ridge(penalty) if loss == SQUARED else LogisticRegression(C=1 / penalty)
            peer.set_params(fit_intercept=False, tol=1e-8)
            peer.fit(X[folds != fold], y[folds != fold], weights[folds != fold])
            assert_allclose(coefficients, peer.coef_.reshape(outputs, -1), rtol=0.02, atol=0.02)
            assert_allclose(margins[folds == fold], X[folds == fold] @ coefficients.T, atol=1e-5)


def test_a_rows_keys_are_its_levels_its_words_and_its_pairs_of_words_once_each():
    notes = ["red hat red hat", "hat red", None, "blue", "a red hat and a blue hat too"]
    X = pd.DataFrame({"town": [*"abab", None], "note": notes})
    schema, matrix = Schema.learn(X, True, ["note"])
    slots = np.array([[schema.words[1].start, schema.words[1].stop]])
    starts, found = linear_kernels.row_keys(matrix, np.array([[0, -1]]), slots)
    keys = np.unique(found)
    starts, features, values = linear_kernels.sparse_rows(
        starts, found, index.table_of(keys), keys, np.ones(len(keys), np.float32)
    )
    rows = sparse.csr_matrix((values, features, starts)).toarray()
    words = [(note or "").split() for note in notes]
    tokens = [{*own, *itertools.pairwise(own)} for own in words]
    norms = linear_kernels.TEXT_NORM / np.sqrt([len(own) or 1 for own in tokens])
    shared = np.array([[len(one & other) for one in tokens] for other in tokens])
    towns = X["town"].fillna("").to_numpy()
    assert_allclose(
        rows @ rows.T, shared * np.outer(norms, norms) + (towns[:, None] == towns), 1e-5
    )


def member_margins(loss, rows=2000, seed=0, useless=None):
    """Three noisy views of the margins from which the targets were drawn."""
    rng = np.random.default_rng(seed)
    truth = 2 * rng.normal(size=(rows, 3 if loss == SOFTMAX else 1))
    if loss == SOFTMAX:
        targets = (truth + rng.gumbel(size=truth.shape)).argmax(axis=1)
    else:
        noisy = truth[:, 0] + rng.logistic(size=rows)
        targets = noisy > 0 if loss == LOGISTIC else noisy
    margins = truth + 0.3 + rng.normal(size=(3, *truth.shape)) * [[[1.5]], [[0.7]], [[1.0]]]
    if useless is not None:
        margins[useless] *= -1
    return margins, 1.0 * targets, rng.uniform(0.2, 1.8, rows)


def total_loss(loss, total, targets, weights):
    if loss == SQUARED:
        return weights @ (total[:, 0] - targets) ** 2 / 2
    logs = log_softmax(total if loss == SOFTMAX else np.c_[0 * total, total], axis=1)
    return -weights @ logs[np.arange(len(targets)), targets.astype(int)]


@stacked_losses
@pytest.mark.parametrize("useless", [None, LINEAR])
def test_stage_weights_are_scipys_bounded_minimum(loss, useless, monkeypatch):
    for name in ("_PULL", "_PULL_FOR_NUMBERS", "_SUM_PULL", "_BIAS_PULL"):
        monkeypatch.setattr(stage_weights, name, 1e-3)
    margins, *rest = member_margins(loss, useless=useless)
    found = StageWeights.fit(loss, margins, *rest, [VOTERS, TREES, LINEAR])
    best = minimize(
        lambda point: total_loss(loss, np.tensordot(point[:3], margins, 1) + point[3:], *rest),
        np.zeros(3 + margins.shape[2]),
        bounds=[(0, None)] * 3 + [(None, None)] * margins.shape[2],
    )
    assert_allclose(found.weights, best.x[:3], atol=2e-3)
    assert (found.weights[LINEAR] == 0) == (useless == LINEAR)
    assert total_loss(loss, found.combine(margins), *rest) == pytest.approx(best.fun, abs=0.01)


@stacked_losses
def test_the_derivatives_of_the_stage_weights_are_the_numerical_ones(loss):
    margins, *rest = member_margins(loss, 200)
    point = np.linspace(0.1, 0.4, 3 + margins.shape[2])

    def total(point):
        return np.tensordot(point[:3], margins, 1) + point[3:]

    def derivatives(point):
        return stage_weights._derivatives(loss, margins, total(point), *rest)

    slope = approx_fprime(point, lambda point: total_loss(loss, total(point), *rest))
    assert_allclose(derivatives(point)[0], slope, atol=1e-3)
    curvature = approx_fprime(point, lambda point: derivatives(point)[0])
    assert_allclose(derivatives(point)[1], curvature, atol=1e-3)


@stacked_losses
def test_stage_weights_leave_a_member_that_goes_wrong_in_a_stream(loss):
    members = [VOTERS, TREES, LINEAR]
    steady = changed = first = StageWeights.fit(loss, *member_margins(loss, 20_000), members)
    for seed in range(1, 30):
        steady = steady.updated(loss, *member_margins(loss, 500, seed), members)
        changed = changed.updated(loss, *member_margins(loss, 500, seed, TREES), members)
    assert_allclose(steady.weights, first.weights, atol=0.08)
    assert changed.weights[TREES] < 0.05 < 0.3 < first.weights[TREES]
