"""The compiled grower and predictor against plain NumPy."""

import numpy as np
import pytest
from models import raw_table
from reference import hierarchy as naive
from reference.artmap import NaiveARTMAP

from artgrove import GroveClassifier, HierarchyClassifier
from artgrove.encoding.schema import Schema
from artgrove.hierarchy.criteria import entropy, silhouette
from artgrove.trees import storage
from artgrove.trees.grower import Job, TreeGrower
from artgrove.trees.kernels import layout as at
from artgrove.trees.kernels import networks
from artgrove.trees.kernels.online import absorb_rows
from artgrove.trees.kernels.predictor import read_votes
from artgrove.trees.quantizer import Quantizer
from artgrove.trees.settings import (
    BEST_CUT,
    NO_CAP,
    OBLIQUE_CUT,
    PRUNE,
    READ_OUTS,
    Sample,
    TreeSettings,
)


def noisy_table(rows=600):
    X, y = raw_table(rows)
    return X, np.where(np.random.default_rng(0).random(rows) < 0.2, (y + 1) % 3, y)


def grower_for(X, y, settings, weights=None):
    quantizer = Quantizer.learn(*Schema.learn(X), None, 192)
    weights = np.ones(len(y)) if weights is None else weights
    sample = Sample(quantizer.transform(X), y.astype(np.int32), weights.astype(np.float32))
    job = Job(settings, 1, 1, 10**8, y.max() + 1, len(y), 0)
    grower = TreeGrower(sample, np.arange(len(y)), quantizer, job)
    grower.begin(np.argsort(y, kind="stable").astype(np.int32))
    return grower


@pytest.mark.parametrize("model", [GroveClassifier(12), HierarchyClassifier(leaf_rows=30)])
@pytest.mark.parametrize("streamed", [False, True])
def test_read_outs_equal_a_plain_walk(model, streamed):
    X, y = noisy_table()
    model.set_params(random_state=0).fit(
        X[: 100 if streamed else 600], y[: 100 if streamed else 600]
    )
    ensemble = (model.partial_fit(X, y) if streamed else model).state_.learner.ensemble
    model.state_.check()
    rows = ensemble.forest.quantizer.transform(model._read(raw_table(21, seed=1)[0]))
    votes, which = np.zeros((21, READ_OUTS, 3), np.float32), np.arange(21, dtype=np.int32)
    mix, candidates = np.ones(READ_OUTS), networks.new_candidates()
    read_votes(ensemble.forest._trees, ensemble.roots, rows, which, mix, candidates, votes)
    expected = [
        sum(naive.read_outs(ensemble.forest._trees, root, row, 3) for root in ensemble.roots)
        for row in rows
    ]
    np.testing.assert_allclose(votes, expected, atol=1e-4)


@pytest.mark.parametrize("model", [GroveClassifier(12), HierarchyClassifier.classic()])
def test_leaves_count_the_rows_that_a_plain_walk_brings_them(model):
    X, y = noisy_table(300)
    ensemble = model.set_params(random_state=0).fit(X, y).state_.learner.ensemble
    trees, leaves = ensemble.forest._trees, model.state_.route(model._read(X)).ends
    counts = np.zeros((len(trees.nodes), 3))
    np.add.at(counts, (leaves, y[:, None]), 1)
    for leaf in np.flatnonzero(trees.nodes[:, at.KIND] == at.LEAF):
        tallies = np.bincount(trees.tally_labels[leaf], trees.tallies[leaf], 3)
        np.testing.assert_array_equal(tallies, counts[leaf])
        boxes = naive.boxes_of(trees, leaf)
        masses = np.bincount(trees.boxes[boxes, at.LABEL], trees.mass[boxes], 3)
        np.testing.assert_array_equal(masses, counts[leaf])


@pytest.mark.parametrize(
    ("classic", "options"),
    [
        (True, {"alpha": 4e-4}),
        (False, {"alpha": storage.SIZE_COST, "choice": "difference", "match_tracking": "minus"}),
    ],
)
def test_a_leaf_learns_as_the_equations_do(classic, options):
    generator = np.random.default_rng(0)
    X = generator.integers(0, at.UNIT + 1, (300, 4)) / at.UNIT
    X[0], X[1] = 0, 1
    y = np.r_[3, 4, generator.integers(0, 3, 298)]
    settings = TreeSettings(BEST_CUT, 1, 300, 1.0, 1, 0.5, classic)
    grower = grower_for(X, y, settings)
    grower.begin(np.zeros(1, np.int32))
    grower.split()
    grower.fill()
    rest, held = np.arange(1, 300, dtype=np.int32), np.zeros(5, np.int64)
    absorb_rows(grower.trees, grower.sample, rest, settings, 10**8, held, grower.candidates)
    corners = storage.trimmed(grower.trees).corners[:, :, :4] / at.UNIT + 0.5
    expected = NaiveARTMAP(vigilance=0.5, **options).fit(X, y).weights
    np.testing.assert_allclose(np.hstack([corners[:, 0], 1 - corners[:, 1]]), expected)


@pytest.mark.parametrize("seed", range(5))
def test_the_best_cut_has_the_least_weighted_gini(seed):
    generator = np.random.default_rng(seed)
    X, y = generator.integers(0, 6, (120, 3)).astype(float), generator.integers(0, 4, 120)
    weights = generator.random(120) + 0.1
    grower = grower_for(X, y, TreeSettings(BEST_CUT, 30, 1, 1.0, 2, 0.1, False), weights)
    grower.split()

    def purity(left):
        counts = [np.bincount(y[side], weights[side]) for side in (left, ~left)]
        return sum((count**2).sum() / count.sum() for count in counts)

    _, feature, level = grower.trees.nodes[0, :3]
    best = max(purity(column <= value) for column in X.T for value in range(5))
    assert purity(grower.sample.rows[:, feature] <= level) == pytest.approx(best)


def test_an_oblique_cut_follows_fishers_discriminant():
    generator = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = generator.normal(size=(60, 3)) @ [[1, 0.9, 0], [0, 0.3, 0], [0, 0, 1]] + np.outer(
        y, [1.5, -0.5, 0]
    )
    grower = grower_for(X, y, TreeSettings(OBLIQUE_CUT, 3, 1, 1.0, 2, 0.1, False))
    grower.split()
    direction = np.bincount(*grower.trees.terms[0], minlength=3)
    rows = grower.sample.rows[:, :3].astype(float)
    scatter = sum(29 * np.cov(rows[y == label].T) for label in (0, 1))
    scatter += np.diag(np.diag(scatter) + np.trace(scatter) / 3) / 120
    fisher = np.linalg.solve(scatter, rows[y == 1].mean(axis=0) - rows[y == 0].mean(axis=0))
    assert abs(direction @ fisher) / np.linalg.norm(direction) / np.linalg.norm(fisher) > 0.999


def test_a_leafs_weights_follow_their_formula():
    generator = np.random.default_rng(0)
    X = generator.random((50, 3))
    y = (X[:, 0] + 0.3 * X[:, 1] > 0.6).astype(int)
    grower = grower_for(X, y, TreeSettings(BEST_CUT, 1, 50, 1.0, 1, 0.1, False))
    grower.split()
    grower.fill()
    rows = grower.sample.rows[:, :3] / at.UNIT
    between = sum((y == k).sum() * (rows[y == k].mean(0) - rows.mean(0)) ** 2 for k in (0, 1))
    weights = (np.sqrt(between / (50 * rows.var(0) + 1e-3)) + 0.05) / np.sqrt(rows.std(0) + 0.05)
    expected = weights / weights.sum() * at.METRIC_SUM
    np.testing.assert_allclose(grower.trees.metrics[1, :3], np.minimum(expected, 32767), atol=2)


@pytest.mark.parametrize("classic", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_prune_and_grow_follows_the_paper_at_every_node(classic, seed):
    generator = np.random.default_rng(seed)
    X = generator.random((150, 3))
    y = (X[:, 0] > X[:, 1]) + 2 * (generator.random(150) < 0.15)
    grower = grower_for(X, y, TreeSettings(PRUNE, 4, 5, 1.0, 9, NO_CAP, classic))
    trees, part, node, routers = grower.trees, grower.partition, 0, 0
    grower.split(0, 0)
    while node < trees.used[at.NODES]:
        rows, is_open = part.order[slice(*part.spans[node, :2])].copy(), part.spans[node, 3] == 0
        assert is_open == (len(rows) > 5 and len(set(y[rows])) > 1 and part.spans[node, 2] < 9)
        metric = trees.used[at.METRICS]
        grower.split(node, node + 1)
        if is_open:
            # The order of presentation and the metric are the kernel's own, and tested apart.
            order = grower.scratch.picked[: len(rows)]
            steps, weights = grower.sample.rows.astype(float), trees.metrics[metric].astype(float)
            extent = weights @ grower.scratch.sums[2].astype(int) + 1
            assert sorted(order) == sorted(rows)
            expected = naive.prune_and_grow(steps, y, order, weights, extent, 4, classic)
            # A leaf has no boxes yet, and the arrays past those in use hold anything.
            is_router = trees.nodes[node, at.KIND] == at.ROUTER
            children = [
                set(part.order[slice(*part.spans[trees.nodes[node, at.CHILD] + child, :2])])
                for child in range(len(naive.boxes_of(trees, node)) if is_router else 0)
            ]
            assert sorted(map(sorted, children)) == sorted(map(sorted, expected))
            routers += bool(children)
        node += 1
    assert routers > 3


def test_values_beyond_the_range_keep_their_order_and_fit_sixteen_bits():
    quantizer = Quantizer.learn(*Schema.learn([[0.0], [10.0]]), None, 16)
    steps = quantizer.transform(
        np.array([[-1e300], [-50], [-1], [0], [5], [10], [11], [900], [1e300]])
    )[:, 0]
    assert steps[3:6].tolist() == [-at.UNIT // 2, 0, at.UNIT // 2]
    assert (np.diff(steps.astype(int)) > 0).all()
    assert int(steps[-1]) - int(steps[0]) < 2**15


def test_daroczy_entropy_is_the_papers():
    shares = np.array([4, 2, 1]) / 7  # counts of 3, 1 and 0, each with λ = 1 added
    expected = (np.sqrt(shares).sum() - 1) / (2**0.5 - 1)
    assert entropy(np.array([[3.0, 1, 0]]), "daroczy") == pytest.approx(expected)


def test_the_silhouette_is_scikit_learns():
    from sklearn.metrics import silhouette_score

    generator = np.random.default_rng(0)
    rows, groups = generator.random((40, 3)), np.r_[7, generator.integers(0, 3, 39)]
    assert silhouette(rows)(groups) == pytest.approx(
        silhouette_score(rows, groups, metric="cityblock")
    )
