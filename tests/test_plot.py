"""Figures show the model's own numbers, and the user's text as typed."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from models import raw_table
from sklearn.metrics import confusion_matrix

import artgrove
from artgrove import plot
from artgrove.evaluation.answers import Answers
from artgrove.explain.outline import outline

LABELS = np.array(["$x^$", "_<b>x</b>", 'O\'Neil "a"'])
X, CODES = raw_table(200)
X, Y = X.rename(columns={"size": "$a_$ [red]", "colour": "$c^$"}), LABELS[CODES]
NETWORK = artgrove.FuzzyARTMAPClassifier(random_state=0)
TREES = [
    artgrove.GroveClassifier(12, random_state=0),
    artgrove.HierarchyClassifier.classic(random_state=0),
]


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn_texts(ax):
    ax.figure.savefig(io.BytesIO(), dpi=30)  # raises if a text is taken for mathematics
    return [text.get_text() for text in ax.figure.findobj(Text)]


@pytest.mark.parametrize("model", [NETWORK, *TREES], ids=lambda model: type(model).__name__)
def test_boxes_span_the_rows_in_the_users_units(model, ax):
    assert (
        plot.boxes(model.fit(X, Y), ("$a_$ [red]", "joined"), X, Y, min_samples_leaf=1, ax=ax) is ax
    )
    corners = np.vstack([path.vertices for path in ax.collections[0].get_paths()])
    days = (X["joined"] - pd.Timestamp(0)).dt.days
    for ends, cells in zip(corners.T, (X["$a_$ [red]"], days), strict=True):
        assert [ends.min(), ends.max()] == pytest.approx([cells.min(), cells.max()], rel=0.01)
    assert {*LABELS, "$a_$ [red]"} <= set(drawn_texts(ax))


def test_boxes_need_two_numeric_columns(ax):
    for columns, words in [(("$c^$", "noise"), "not one of the numbers"), (("no", 0), "'no'")]:
        with pytest.raises(ValueError, match=words):
            plot.boxes(NETWORK.fit(X, Y), columns, ax=ax)


@pytest.mark.parametrize(
    "model",
    [
        NETWORK,
        *TREES,
        artgrove.HierarchyClassifier(taxonomy={"$p^$": LABELS[:2].tolist(), "q": [LABELS[2]]}),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_outline_counts_every_row(model, ax):
    root = outline(model.fit(X, Y), 10_000, min_samples_leaf=1)
    assert root.rows == len(Y)
    assert dict(root.shares) == pytest.approx(pd.Series(Y).value_counts(normalize=True).to_dict())
    for node in root.walk():
        if node.children and len(node.children) == node.branches:
            assert node.rows == sum(child.rows for child in node.children)
    assert len(outline(model, 7).walk()) <= 7
    assert any(LABELS[0] in text for text in drawn_texts(plot.hierarchy(model, ax=ax)))


def test_a_cut_is_worded_in_the_users_units():
    ages = pd.DataFrame({"age": np.tile(np.arange(20, 80), 3)})
    root = outline(artgrove.GroveClassifier(random_state=0).fit(ages, ages["age"] > 64), 3)
    assert [len(ages.query(child.way)) for child in root.children] == [
        child.rows for child in root.children
    ]
    assert 0 < root.children[0].rows < 180


def test_each_stage_of_growth_adds_to_the_last():
    model = TREES[0].fit(X, np.random.default_rng(0).permutation(Y))
    axes = plot.growth(model, axes=Figure().subplots(1, 3))
    numbers = [{text.get_text() for text in ax.texts if text.get_text().isdigit()} for ax in axes]
    assert "1" in numbers[0]
    assert numbers[0] < numbers[1] < numbers[2]


def test_confusion_and_coverage_match_a_plain_count(ax):
    model, y = NETWORK.fit(X[:60], Y[:60]), np.where(np.arange(200) % 9, Y, "new")
    expected = confusion_matrix(y, model.predict(X))
    plot.confusion(model, X, y, ax=ax)
    assert {text.get_position()[::-1]: int(text.get_text()) for text in ax.texts} == {
        (row, column): expected[row, column] for row, column in np.argwhere(expected)
    }
    assert {*LABELS, "new"} <= set(drawn_texts(ax))
    labels, counts, rows = Answers.of(model, X, y).confusion(2)
    assert np.array_equal(counts, confusion_matrix(y, model.predict(X), labels=labels))
    assert rows.tolist() == [np.sum(y == label) for label in labels]

    sure, right = model.predict_proba(X).max(axis=1), model.predict(X) == y
    curve = [(np.mean(sure >= least), right[sure >= least].mean()) for least in np.unique(sure)]
    lines = plot.coverage(model, X, y, ax=Figure().subplots()).lines
    assert lines[0].get_xydata() == pytest.approx(np.array(curve[::-1]))


def test_the_selection_path_rings_the_chosen_subset(ax):
    selector = artgrove.StepwiseSelector(cv=3, random_state=0).fit(X, Y)
    path, chosen = plot.selection_path(selector, ax=ax).lines
    assert np.array_equal(path.get_ydata(), selector.path_["score"])
    assert chosen.get_xdata().tolist() == [selector.get_support().sum()]


def test_pass_rules(ax):
    y = CODES + np.random.default_rng(0).normal(0, 0.1, len(CODES))
    model = artgrove.PASSRegressor(width=0.5, random_state=0).fit(X, y)
    assert tuple(plot.rules(model, ax=ax).lines[0].get_xdata()) == model.rules_[0].interval
    assert any("$c^$" in text for text in drawn_texts(ax))


@pytest.mark.parametrize("kind", [artgrove.PASSRegressor, artgrove.GroveRegressor])
def test_a_rows_distribution(kind):
    y = CODES + np.random.default_rng(0).normal(0, 0.1, len(CODES))
    model = kind(width=0.5, random_state=0).fit(X, y)
    density, edges, _ = plot.distribution(model, X, 3, ax=Figure().subplots()).patches[1].get_data()
    assert density @ np.diff(edges) == pytest.approx(1)
    mean = density @ np.diff(edges**2) / 2
    assert mean == pytest.approx(model.predict(X)[3], abs=0.03)


def test_no_figure_shows_a_node_or_box_of_few_rows(ax):
    model = TREES[1].fit(X, np.random.default_rng(0).permutation(Y))
    assert min(node.rows for node in outline(model, 10_000).walk()) >= 5
    assert min(node.rows for node in outline(model, 10_000, min_samples_leaf=1).walk()) < 5
    drawn = plot.boxes(model, ax=ax).collections[0].get_paths()
    assert len(drawn) == np.sum(model.state_.boxes().rows >= 5)
    empty = plot.boxes(model, min_samples_leaf=999, ax=Figure().subplots())
    assert not empty.collections[0].get_paths()


@pytest.mark.parametrize("model", [NETWORK, TREES[0], artgrove.GroveRegressor(4, random_state=0)])
def test_a_rows_contributions_lead_from_the_baseline_to_the_answer(model, ax):
    model.fit(X, CODES if isinstance(model, artgrove.GroveRegressor) else Y)
    (found,), bars = model.explain(X[3:4]), plot.contributions(model, X, 3, ax=ax).patches
    assert [bar.get_width() for bar in bars] == pytest.approx(
        [r.contribution for r in found.reasons]
    )
    assert bars[0].get_x() == pytest.approx(found.baseline or 0)
    assert str(found.reasons[0]) in drawn_texts(ax)
    with pytest.raises(ValueError, match="row must be from 0 to 199"):
        plot.contributions(model, X, 200, ax=ax)


def test_dependence_draws_each_rows_contribution(ax):
    model = TREES[0].fit(X, Y)
    expected = model.contributions(X)[:, 0, model.classes_.tolist().index("$x^$")]
    dots = plot.dependence(model, X, "$a_$ [red]", label="$x^$", ax=ax).collections[0].get_offsets()
    np.testing.assert_allclose(dots, np.column_stack([X["$a_$ [red]"], expected]))
    assert "contribution to the probability of $x^$" in drawn_texts(ax)
    for column, text in [
        (1, "red"),
        (1, "$c^$"),
        (3, "true"),
        (4, "joined"),
        (5, "mean where missing"),
    ]:
        assert text in drawn_texts(plot.dependence(model, X, column, ax=Figure().subplots()))
    with pytest.raises(ValueError, match="'no', which is no column"):
        plot.dependence(model, X, "no", ax=ax)
    with pytest.raises(ValueError, match="'no', which is no class"):
        plot.dependence(model, X, 0, label="no", ax=ax)
    with pytest.raises(TypeError, match="has no contributions"):
        plot.dependence(NETWORK.fit(X, Y), X, 0, ax=ax)
