"""Single hierarchies: the two strategies, taxonomies, estimators at the nodes, and clusters."""

import pickle
from itertools import product

import numpy as np
import polars as pl
import pytest
from models import raw_table
from sklearn.datasets import make_blobs
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from artgrove import (
    FuzzyARTMAPClassifier,
    GroveClassifier,
    HierarchyClassifier,
    HierarchyClusterer,
    StepwiseSelector,
    load,
    save,
)
from artgrove.datasets import load_letter
from artgrove.encoding.coding import learn_coding
from artgrove.encoding.schema import Schema
from artgrove.hierarchy.node_selection import NodeSelection
from artgrove.hierarchy.taxonomy import read_taxonomy
from artgrove.trees.kernels.layout import CUT, KIND, LEAF, ROUTER, TEST
from artgrove.trees.neighbours import Neighbours

STRATEGIES = ["prune_and_grow", "tune_and_descend"]
TREES = [
    make(strategy=strategy)
    for make in (HierarchyClassifier, HierarchyClassifier.classic)
    for strategy in STRATEGIES
]
TAXONOMY = {"animal": {"pet": {"cat", "dog"}, "wolf": None}, "plant": ["oak", "fern"]}


def creatures(rows=300, seed=0):
    generator = np.random.default_rng(seed)
    kinds = generator.integers(0, 5, rows)
    centres = np.array([[0, 0], [0, 1], [4, 0], [12, 0], [12, 5]])
    X = centres[kinds] + generator.normal(0, 0.5, (rows, 2))
    return X, np.array(["cat", "dog", "wolf", "oak", "fern"])[kinds]


@pytest.mark.parametrize(("model", "least"), list(zip(TREES, [0.85, 0.85, 0.75, 0.6], strict=True)))
def test_each_strategy_learns_letter(model, least):
    X, y = load_letter()
    model.set_params(random_state=0).fit(X[:6000], y[:6000])
    assert model.score(X[16_000:], y[16_000:]) > least
    paths = model.predict_path(X[:50])
    assert all(path[0] == 0 and len(path) > 1 and path == sorted(path) for path in paths)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_lower_homogeneity_stops_sooner(strategy):
    X, y = creatures()
    pure, rough = (
        HierarchyClassifier.classic(strategy=strategy, homogeneity=share, random_state=0).fit(X, y)
        for share in (1.0, 0.45)
    )
    assert rough.n_nodes_ < pure.n_nodes_
    assert rough.score(X, y) < pure.score(X, y)


@pytest.mark.parametrize("criterion", ["daroczy", "shannon", "gini"])
def test_each_criterion_finds_plain_clusters(criterion):
    X, y = make_blobs(300, centers=[[0, 0], [10, 0], [0, 10]], cluster_std=0.5, random_state=0)
    model = HierarchyClassifier.classic(
        strategy="tune_and_descend", criterion=criterion, random_state=0
    )
    assert model.fit(X, y).n_nodes_ == 4


AWKWARD = {
    "identical rows": (np.ones((600, 2)), np.arange(600) % 3),
    "one class": (np.arange(1200.0).reshape(600, 2), np.zeros(600, int)),
    "a row for each class": (np.arange(60.0).reshape(30, 2), np.arange(30)),
    "1,000 classes": (
        np.repeat(np.random.default_rng(0).random((1000, 3)), 2, 0),
        np.arange(2000) // 2,
    ),
    "a ladder": (1.5 ** np.arange(900.0)[:, None], np.arange(900) % 2),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize(
    "model", [*TREES, GroveClassifier(12), GroveClassifier.classic(max_depth=None)], ids=str
)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_awkward_tables_end_and_are_saved(model, name, tmp_path):
    X, y = AWKWARD[name]
    save(model.set_params(random_state=0).fit(X, y), tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.score(X, y) > (0.3 if name in ("identical rows", "a ladder") else 0.95)


def test_a_taxonomy_shows_near_misses():
    model = HierarchyClassifier(taxonomy=TAXONOMY, random_state=0).fit(*creatures())
    X, y = creatures(seed=1)
    top, middle, last = model.level_scores(X, y)
    assert top == middle == 1
    assert 0.85 < last == model.score(X, y) < 1
    assert model.predict_path([[0, -1], [12, 6]]) == [["animal", "pet", "cat"], ["plant", "fern"]]


def test_every_spelling_of_a_taxonomy_is_one_tree():
    parents = {
        "pet": "animal",
        "wolf": "animal",
        "cat": "pet",
        "dog": "pet",
        "oak": "plant",
        "fern": "plant",
    }
    children = {"animal": ["pet", "wolf"], "pet": {"cat", "dog"}, "plant": ("oak", "fern")}
    mixed = {"animal": [{"pet": ["cat", "dog"]}, "wolf"], "plant": {"oak": {}, "fern": []}}
    trees = [read_taxonomy(taxonomy) for taxonomy in (TAXONOMY, parents, children, mixed)]
    links = [
        {(name, names[above]) for name, above in zip(names[1:], up[1:], strict=True)}
        for names, up in trees
    ]
    assert links[0] == links[1] == links[2] == links[3]


@pytest.mark.parametrize(
    ("taxonomy", "message"),
    [
        ({"a": "x", "b": "y", "x": "y", "y": "x"}, "cycle: 'x' → 'y' → 'x'"),
        ({"a": "a", "b": "top"}, "cycle: 'a' → 'a'"),
        ({"a": "top"}, "lacks the label 'b'"),
        ({"x": ["a", "b"], "y": ["b"]}, "'b' under both 'x' and 'y'"),
    ],
)
def test_a_faulty_taxonomy_is_named(taxonomy, message):
    with pytest.raises(ValueError, match=message):
        HierarchyClassifier(taxonomy=taxonomy).fit([[0], [1]], ["a", "b"])


def test_a_class_may_have_classes_under_it_and_numbers_match_their_text():
    model = HierarchyClassifier(taxonomy={"2": "1", "3": "1", "4": None})
    X = [[0], [10], [20], [30]]
    assert model.fit(X, [1, 2, 3, 4]).predict_path(X) == [["1"], ["1", "2"], ["1", "3"], ["4"]]


def test_a_taxonomy_learns_a_stream_class_by_class_and_is_saved(tmp_path):
    X, y = creatures()
    model = HierarchyClassifier(taxonomy=TAXONOMY, random_state=0)
    for label in np.unique(y):
        save(model.partial_fit(X[y == label], y[y == label]), tmp_path / "model")
        model = load(tmp_path / "model")
    assert model.score(*creatures(seed=1)) > 0.85
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="lacks the label 'yeti'"):
        model.partial_fit(X[:2], ["cat", "yeti"])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("taxonomy", [None, {0: "plain", 1: "plain", 2: "red"}])
@pytest.mark.parametrize(
    "estimator",
    [LogisticRegression(), LinearSVC(), DecisionTreeClassifier(), FuzzyARTMAPClassifier()],
)
def test_any_classifier_can_stand_at_the_nodes_of_a_raw_table(estimator, taxonomy):
    model = HierarchyClassifier(estimator=estimator, taxonomy=taxonomy, random_state=0)
    X, y = raw_table(seed=1)
    assert model.fit(*raw_table()).score(X.assign(grade=9), y) > 0.85


def test_prune_and_grow_lifts_a_stump_above_what_it_can_do_alone():
    X, y = creatures()
    stump = DecisionTreeClassifier(max_depth=1)
    assert HierarchyClassifier(estimator=stump).fit(X, y).score(X, y) > 0.85
    assert HierarchyClassifier(estimator=stump, max_depth=1).fit(X, y).score(X, y) < 0.5


def test_under_a_taxonomy_class_weight_multiplies_the_odds_and_the_budget_holds():
    X, y = creatures()
    plain, weighted = (
        HierarchyClassifier(taxonomy=TAXONOMY, class_weight=weight, random_state=0)
        .fit(X, y)
        .predict_proba(X)
        for weight in (None, {"cat": 5})
    )
    np.testing.assert_allclose(weighted[:, 0] * plain[:, 1], 5 * plain[:, 0] * weighted[:, 1])
    X = np.random.default_rng(0).random((3000, 20))
    sizes = [
        len(
            pickle.dumps(
                HierarchyClassifier(taxonomy=TAXONOMY, max_megabytes=most).fit(
                    X, np.resize(y, 3000)
                )
            )
        )
        for most in (0.2, 180)
    ]
    assert sizes[0] < 200_000 < sizes[1] / 5


def test_what_a_foreign_estimator_rules_out(tmp_path):
    model = HierarchyClassifier(estimator=LogisticRegression()).fit(*creatures())
    assert not hasattr(model, "partial_fit")
    with pytest.raises(TypeError, match=r"LogisticRegression.*pickle or skops"):
        save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="takes no estimator"):
        model.set_params(strategy="tune_and_descend").fit(*creatures())


@pytest.mark.parametrize("selector", [StepwiseSelector(cv=5, max_features=2), SelectKBest(k=2)])
@pytest.mark.parametrize("taxonomy", [None, TAXONOMY])
def test_a_selector_at_each_node_shuts_out_decoys(selector, taxonomy):
    def padded(seed):
        X, y = creatures(200, seed)
        return np.hstack([X, np.random.default_rng(seed).random((200, 10))]), y

    plain = (
        HierarchyClassifier.classic(taxonomy=taxonomy, random_state=0)
        .fit(*padded(0))
        .score(*padded(1))
    )
    model = HierarchyClassifier.classic(taxonomy=taxonomy, selector=selector, random_state=0)
    assert model.fit(*padded(0)).score(*padded(1)) > max(plain + 0.02, 0.8)
    if taxonomy is None:
        assert features_at(model, ROUTER).sum(axis=1).max() <= 2


def test_clusters_within_clusters_are_found_level_by_level():
    centres = [[0, 0], [0, 6], [60, 60], [66, 60]]
    X, y = make_blobs(800, centers=centres, cluster_std=0.5, random_state=0)
    model = HierarchyClusterer(random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert adjusted_rand_score(y // 2, [path[1] for path in model.predict_path(X)]) == 1
    assert HierarchyClusterer(max_depth=1, random_state=0).fit(X).n_clusters_ == 2


def test_identical_rows_are_one_cluster():
    assert HierarchyClusterer().fit_predict(np.ones((50, 3))).tolist() == [0] * 50


@pytest.mark.parametrize("selector", [None, StepwiseSelector(cv=2)])
def test_nodes_learn_from_the_matrix_as_from_a_table_and_need_no_polars(selector, monkeypatch):
    class Subclass(FuzzyARTMAPClassifier):
        """Gets a table, through `fit`, `partial_fit` and `predict_proba`."""

    monkeypatch.setattr(pl.Series, "__init__", pytest.fail)
    X, y = raw_table(400)
    X.loc[::7, "colour"], X.loc[320:340, "colour"], X.loc[:249, "noise"] = None, "pink", np.nan
    answers = []
    for node in (FuzzyARTMAPClassifier(), Subclass()):
        options = {"estimator": node, "selector": selector, "random_state": 0}
        model = HierarchyClassifier(taxonomy={"low": [0, 1], "high": [2]}, **options)
        before = model.fit(X[:250], y[:250]).predict_proba(X)
        answers.append([before, model.partial_fit(X[250:], y[250:]).predict_proba(X)])
    np.testing.assert_array_equal(*answers)


def arrays_of(model):
    return model.state_.learner.ensemble.forest._trees


def features_at(model, kind):
    """Which features have a weight at each node of this kind that has weights of its own."""
    trees = arrays_of(model)
    metrics = trees.nodes[trees.nodes[:, KIND] == kind, TEST]
    return trees.metrics[metrics[metrics > 0]] > 0


def graded():
    """Every combination of coarse columns, in a random order, and a class by their interplay."""
    X = np.random.default_rng(0).permutation(list(product(*map(range, (4, 4, 4, 3, 3, 3)))))
    return X, np.minimum(X[:, 0] + X[:, 1], X[:, 2] * X[:, 3]).clip(0, 3) * (X[:, 4] > 0)


def test_auto_takes_cuts_where_they_do_better_and_a_named_strategy_never_does(tmp_path):
    X, y = graded()
    auto, named = (
        HierarchyClassifier(strategy, random_state=0).fit(X[:1200], y[:1200])
        for strategy in ("auto", "prune_and_grow")
    )
    assert set(arrays_of(auto).nodes[:, KIND]) == {CUT, LEAF}
    assert set(arrays_of(named).nodes[:, KIND]) == {ROUTER, LEAF}
    assert auto.score(X[1200:], y[1200:]) > 0.99
    save(auto, tmp_path / "model")
    updated = load(tmp_path / "model").partial_fit(X[1200:1500], y[1200:1500])
    assert updated.score(X[1500:], y[1500:]) > 0.98


def test_auto_keeps_to_the_leaf_rows_that_it_is_given():
    model = HierarchyClassifier(leaf_rows=300, random_state=0).fit(*graded())
    forest = model.state_.learner.ensemble.forest
    mixed = np.count_nonzero(forest.label_counts(slice(None))[1], axis=1) > 1
    assert forest.node_rows[mixed & ~forest.is_leaf].min() > 300
    assert forest.node_rows[mixed & forest.is_leaf].max() <= 300


def test_leaves_learn_rows_beyond_their_borders_but_count_only_their_own():
    X = np.random.default_rng(0).random((1200, 3))
    model = HierarchyClassifier(leaf_rows=100, random_state=0).fit(X, np.sin(9 * X.sum(axis=1)) > 0)
    forest = model.state_.learner.ensemble.forest
    leaves = np.flatnonzero(forest.is_leaf)
    assert forest.node_rows[leaves].sum() == forest.label_counts(leaves)[1].sum() == 1200
    assert 1200 < forest.box_weights[forest.boxes_at(leaves)].sum() <= 2400


def test_noisy_labels_get_a_wider_vote_than_clean_ones():
    generator = np.random.default_rng(0)
    X = generator.random((450, 2))
    clean, noisy = (X * 6).astype(int).sum(axis=1) % 2, generator.random(450) < X[:, 0]
    sharp, wide = (arrays_of(HierarchyClassifier(random_state=0).fit(X, y)) for y in (clean, noisy))
    assert sharp.near < wide.near
    model = HierarchyClassifier(random_state=0).fit(X, noisy)
    model.partial_fit(np.tile(X, (3, 1)), np.tile(noisy, 3))
    assert arrays_of(model).near == wide.near / 4


def test_the_neighbours_vote_and_its_slopes_equal_plain_sums():
    generator = np.random.default_rng(0)
    rows, labels = generator.random((45, 4), np.float32), generator.integers(0, 3, 45)

    def right(weights):
        votes = (0.1 + abs(rows[:, None] - rows) @ weights / weights.sum()) ** -12 * (
            1 - np.eye(45)
        )
        return (votes * (labels[:, None] == labels)).sum(axis=1) / votes.sum(axis=1)

    weights = np.array([1, 0.5, 0, 2])
    shares, slopes = Neighbours(rows, labels).test(np.arange(45), weights)
    np.testing.assert_allclose(shares, right(weights), atol=1e-5)
    moved = np.array([right(weights * np.exp(1e-6 * one)) for one in np.eye(4)])
    expected = np.log((moved + 0.05) / (right(weights) + 0.05)).T / 1e-6
    np.testing.assert_allclose(slopes, expected, atol=1e-3)


def with_decoys(rows, seed=0):
    """The first two columns count only together, the third alone, and the other twelve not."""
    X = np.random.default_rng(seed).integers(0, 3, (rows, 15))
    return X, (X[:, 0] == X[:, 1]) | (X[:, 2] == 0)


@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
def test_the_default_selector_drops_decoys_by_tests_alone(learn, monkeypatch):
    monkeypatch.setattr(StepwiseSelector, "fit", pytest.fail)
    model = HierarchyClassifier(selector=StepwiseSelector(random_state=1), random_state=0)
    getattr(model, learn)(*with_decoys(900))
    assert model.score(*with_decoys(500, seed=1)) > 0.97
    assert model.feature_importances_[3:].sum() < 0.01
    assert not features_at(model, LEAF)[:, 3:].any()


def test_the_default_selector_keeps_every_column_without_evidence():
    generator = np.random.default_rng(0)
    X, y = generator.random((60, 12)), generator.integers(0, 2, 60)
    plain, selected = (
        HierarchyClassifier(selector=selector, random_state=0).fit(X, y).predict_proba(X + 0.1)
        for selector in (None, StepwiseSelector())
    )
    np.testing.assert_array_equal(plain, selected)


def test_a_column_that_the_parent_dropped_comes_back_on_evidence():
    X = np.random.default_rng(0).random((200, 4), np.float32)
    coding = learn_coding(*Schema.learn(X), quantiles=False)
    parent = np.array([True, False, False, False])
    kept = NodeSelection(coding)(X, X[:, 0] + X[:, 2] > 1, parent)
    assert kept.tolist() == [True, False, True, False]


def test_under_a_taxonomy_the_default_selector_chooses_for_each_group(monkeypatch):
    monkeypatch.setattr(StepwiseSelector, "fit", pytest.fail)
    X = np.random.default_rng(0).random((600, 12))
    y = np.where(X[:, 0] > 0.5, X[:, 1] > 0.5, 2 + (X[:, 2] > 0.5))
    taxonomy = {"high": [0, 1], "low": [2, 3]}
    model = HierarchyClassifier(taxonomy=taxonomy, selector=StepwiseSelector()).fit(X, y)
    columns = [np.flatnonzero(member.columns).tolist() for member in model.state_.tree.members]
    assert columns == [[0], [1], [2]]


@pytest.mark.parametrize(
    ("make", "settings"), [(HierarchyClassifier, {"cv": 2}), (HierarchyClassifier.classic, {})]
)
def test_explicit_settings_and_classic_run_the_stepwise_search(make, settings, monkeypatch):
    fitted, fit = [], StepwiseSelector.fit
    monkeypatch.setattr(StepwiseSelector, "fit", lambda *args: fitted.append(fit(*args)))
    make(selector=StepwiseSelector(**settings), max_depth=1).fit(*creatures(60))
    assert [selector.cv for selector in fitted] == [settings.get("cv")]


def test_no_cut_or_network_uses_a_column_that_the_users_selector_dropped():
    selector = SelectKBest(lambda X, y: -np.arange(X.shape[1]), k=3)
    model = HierarchyClassifier(selector=selector, leaf_rows=10, random_state=0).fit(*graded())
    nodes = arrays_of(model).nodes
    assert set(nodes[nodes[:, KIND] == CUT, TEST]) <= {0, 1, 2}
    assert not np.vstack([features_at(model, LEAF), features_at(model, ROUTER)])[:, 3:].any()
    assert not model.feature_importances_[3:].any()
