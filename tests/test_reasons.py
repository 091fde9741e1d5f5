"""Explanations are true of the row, of the training rows and of the model."""

import re
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from models import raw_table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeClassifier

from artgrove import FuzzyARTMAPClassifier, GroveClassifier, HierarchyClassifier
from artgrove.encoding.schema import Schema
from artgrove.explain.explanation import Explanation
from artgrove.explain.reasons import Box, Span
from artgrove.trees.quantizer import WIDEST, Quantizer

X, y = raw_table(600)
UNSEEN = raw_table(40, seed=1)[0]


def test_the_text_names_a_column_in_which_the_row_is_outside_the_box():
    names = list("abcdefgh")
    box = Box("paid", 5, dict.fromkeys(names, Span(0.0, 1.0)), outside=("h",))
    reason = Explanation(
        prediction="paid",
        probability=1,
        runner_up=None,
        runner_up_probability=0,
        features=dict.fromkeys(names[:7], 1 / 7),
        box=box,
        baseline=None,
        reasons=(),
        region=None,
        values=dict.fromkeys(names, 1.0) | {"h": 2.0},
    )
    assert reason.lines()[-3:] == ["  h: 0 to 1  (this row: 2)", "  a: 0 to 1", "  b: 0 to 1"]


def test_steps_map_back_to_the_users_units_beyond_the_range_too():
    generator = np.random.default_rng(0)
    columns = [generator.lognormal(size=300), generator.integers(0, 3, 300), np.full(300, 7.0)]
    schema, matrix = Schema.learn(np.column_stack(columns))
    quantizer = Quantizer.learn(schema, matrix, y[:300], WIDEST)
    rows = np.vstack([matrix, matrix * 3.3, -matrix * 40])
    steps = quantizer.transform(rows)[:, :3]
    assert (quantizer.inverse(steps - 0.501, slice(3)) <= rows).all()
    assert (quantizer.inverse(steps + 0.501, slice(3)) >= rows).all()
    assert_allclose(quantizer.inverse(steps, slice(3)), rows, rtol=0.02, atol=0.005)


def test_a_drawn_box_reaches_a_value_far_beyond_the_first_range():
    model = HierarchyClassifier().fit([[0], [10]], [0, 1]).partial_fit([[200]], [2])
    assert model.state_.boxes().corners.max() == pytest.approx(200, rel=0.01)


def test_a_classic_network_shows_its_winner_and_the_next_class_in_the_users_units():
    frame = pd.DataFrame({"age": [20, 30, 60, 70, 200], "town": ["A", "B", "A", "A", "C"]})
    model = FuzzyARTMAPClassifier.classic().fit(frame, ["young", "young", "old", "old", "tree"])
    (reason,) = model.explain(pd.DataFrame({"age": [33], "town": ["A"]}), min_samples_leaf=2)
    assert str(reason).splitlines() == [
        "Prediction: young (100.0%)",
        "Runner-up:  old (0.0%)",
        "Reasons, as shares of the lead over old:",
        "  +98.5%  age = 33",
        "   -1.5%  town = A",
        "Deciding box: young, from 2 rows; this row is outside it in 1 of 2 columns",
        "  age: 20 to 30  (this row: 33)",
        "  town: A or B",
    ]
    assert reason.rival == Box(
        "old", 2, {"age": Span(60, 70), "town": Span(levels=("A",))}, ("age",)
    )


def holds(step, frame):
    """Which rows meet a step, going by its printed text alone."""
    text = step.text.removeprefix("(").removesuffix(" or missing)")
    name, verb, rest = re.split(" (>|<=|is|=|!=) ", text, maxsplit=1)
    at = frame["joined"].dt
    parts = {"weekday": at.day_of_week + 1, "month": at.month, "day of year": at.day_of_year}
    cells = parts[name.removeprefix("joined: ")] if ": " in name else frame[name]
    if verb in (">", "<="):
        return (cells > (pd.Timestamp(rest) if name == "joined" else float(rest))) == (verb == ">")
    if verb == "is":
        return cells.isna() == (rest == "missing")
    return (cells.astype(str) == rest.strip("'")) == (verb == "=")


def test_a_groves_printed_path_is_true_of_the_row_and_selects_the_rows_that_it_counts():
    full, rows = X.fillna({"noise": 0.5}), UNSEEN.fillna({"noise": 0.5})
    labels = y + 3 * (full["joined"] > "2021-03-01") * full["member"]
    model, checked = GroveClassifier(12, random_state=0).fit(full, labels), 0
    for row, reason in enumerate(model.explain(rows)):
        reached = np.ones(len(full), bool)
        for step in reason.path[1:]:
            if step.text.startswith("a weighted sum"):
                break
            assert holds(step, rows).iloc[row], step
            reached &= holds(step, full)
            assert abs(reached.sum() - step.rows) <= 2 + 0.3 * step.rows
            checked += 1
        assert reason.voters[0] > 0
    assert checked > 80


def test_a_node_that_cannot_count_all_its_classes_states_no_share():
    rows = np.random.default_rng(0).random((600, 1))
    model = GroveClassifier(4, random_state=0).fit(rows, (rows[:, 0] * 40).astype(int))
    for reason in model.explain(np.linspace(0.01, 0.99, 8)[:, None]):
        assert str(reason.path[0]) == "all rows  (600 rows)"
        assert all(step.share is None or step.share > 0 for step in reason.path)
        assert reason.path[-1].share > 0


def test_one_hierarchy_shows_the_nodes_and_the_box_that_it_used():
    model = HierarchyClassifier.classic(random_state=0).fit(X, y)
    ensemble = model.state_.learner.ensemble
    winners = model.state_.route(model._read(UNSEEN)).boxes[:, 0, 0]
    reasons, paths = model.explain(UNSEEN), model.predict_path(UNSEEN)
    assert [len(reason.path) for reason in reasons] == list(map(len, paths))
    assert_array_equal(
        [reason.box.rows for reason in reasons], ensemble.forest.box_weights[winners]
    )
    assert all(step.box for reason in reasons for step in reason.path[1:])
    assert isinstance(reasons[0].box.spans["joined"].low, datetime)


@pytest.mark.parametrize("inner", [None, GroveClassifier(4), DecisionTreeClassifier(max_depth=3)])
def test_a_taxonomy_shows_its_own_names(inner):
    labels, taxonomy = np.array(["small", "big", "red"])[y], {"plain": ["small", "big"], "red": []}
    model = HierarchyClassifier(taxonomy=taxonomy, estimator=inner, random_state=0).fit(X, labels)
    for reason, path in zip(model.explain(UNSEEN), model.predict_path(UNSEEN), strict=True):
        assert [step.text.split()[1] for step in reason.path] == path
        if reason.box and {reason.prediction, reason.runner_up} == {"small", "big"}:
            assert reason.box.label == reason.prediction
            assert isinstance(reason.box.spans["joined"].high, datetime)
    assert (reason.box is None) == isinstance(inner, DecisionTreeClassifier)


@pytest.mark.parametrize("model", [FuzzyARTMAPClassifier(), GroveClassifier(4, random_state=0)])
def test_many_levels_wide_tables_and_a_single_class(model):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.random((240, 200))).add_prefix("x")
    frame["town"] = [f"t{number % 80}" for number in range(240)]
    for reason in model.fit(frame, np.arange(240) % 80 < 40).explain(frame[:20]):
        box = reason.box or reason.rival
        assert (reason.values["town"] in box.spans["town"].levels) == ("town" not in box.outside)
        assert len(reason.lines()) <= 12
    (reason,) = model.fit(frame[:3], ["only"] * 3).explain(frame[:1])
    assert (reason.prediction, reason.runner_up, reason.features) == ("only", None, {})


def test_the_users_text_is_printed_as_typed_but_cannot_steer_a_terminal():
    frame = pd.DataFrame({"<b>x</b> $x^$": ["[red]", 'O\'Neil "a"'] * 2})
    model = FuzzyARTMAPClassifier().fit(frame, ["a\x1b[2J\nb", "{c}"] * 2)
    reason, other = model.explain(frame[:2])
    assert reason.prediction == "a\x1b[2J\nb"
    for text in ("<b>x</b> $x^$ = [red]", 'O\'Neil "a"', "a\\x1b[2J\\nb", "{c}"):
        assert text in f"{reason}{other}"
