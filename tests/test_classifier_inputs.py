"""Inputs that break similar libraries, on every classifier."""

import numpy as np
import pandas as pd
import pytest
from models import PLAIN_CLASSIFIERS, name_of, seeded
from sklearn.exceptions import DataConversionWarning

import artgrove


@pytest.fixture(params=PLAIN_CLASSIFIERS, ids=name_of)
def model(request):
    return seeded(request.param)


def test_a_value_outside_the_range_takes_the_nearer_class(model):
    model.fit([[0], [10]], ["a", "b"])
    assert model.predict([[11], [-1], [1e12], [-1e12]]).tolist() == ["b", "a", "b", "a"]


def test_a_target_left_in_the_table_is_told(model, recwarn):
    table = pd.DataFrame({"age": [20, 30, 60, 70], "paid": [0, 0, 1, 1]})
    model.fit(table, table["age"] > 40)
    assert not recwarn
    with pytest.warns(UserWarning, match="X still holds the target, 'paid'"):
        model.fit(table, table["paid"])
    with pytest.raises(ValueError, match="y is the name 'paid'"):
        model.fit(table, "paid")


def test_rows_streamed_one_at_a_time_stay_apart(model):
    for value, label in [(1, "a"), (50, "b"), (900, "c")]:
        model.partial_fit([[value]], [label])
    assert model.predict([[1], [50], [900]]).tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("rows", [4, 600])
def test_a_column_that_is_constant_at_first_counts_later(model, rows):
    first = np.linspace(0, 1, rows)
    model.partial_fit(np.c_[first, np.full(rows, 7.0)], np.where(first < 0.5, "a", "b"))
    model.partial_fit(np.c_[first, np.full(rows, 9.0)], ["c"] * rows)
    assert model.predict([[0, 7], [1, 7], [0, 9], [1, 9]]).tolist() == ["a", "b", "c", "c"]


def test_a_class_that_arrives_later_gets_its_sorted_column(model):
    model.fit([[0], [1], [10], [11]], ["b", "b", "c", "c"])
    model.partial_fit([[20], [21]], ["a", "a"])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.predict_proba([[20], [0], [10]]).argmax(axis=1).tolist() == [0, 1, 2]


def test_declared_classes_get_columns_before_they_arrive(model):
    model.partial_fit([[0], [1]], [5, 9], classes=[1, 5, 9])
    assert model.predict_proba([[0], [1]]).argmax(axis=1).tolist() == [1, 2]


@pytest.mark.parametrize(
    "labels",
    [["01", "1"], [1, 2**32 + 1], [2**63 + 1, 2**63 + 2], [-1, 2**70], [False, True], ["", " "]],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:y has the new label")
def test_labels_survive_as_given(model, labels, tmp_path):
    model.partial_fit([[0]], labels[:1]).partial_fit([[1]], labels[1:])
    artgrove.save(model, tmp_path / "model")
    predicted = artgrove.load(tmp_path / "model").predict([[0], [1]]).tolist()
    assert [(type(label), label) for label in predicted] == [(type(a), a) for a in labels]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", None], "missing label.*row 2"),
        ([np.nan, 1.0], "missing label.*row 1"),
        (pd.array(["a", pd.NA]), "missing label.*row 2"),
        ([0.5, 1.5], "continuous"),
        ([1, "1"], "int and str"),
        (["a"], "2 rows but y has 1"),
    ],
)
def test_unusable_labels_are_refused(model, labels, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[0], [1]], labels)


def test_text_labels_cannot_join_numeric_ones(model):
    with pytest.raises(ValueError, match="cannot be mixed"):
        model.fit([[0], [1]], [1, 2]).partial_fit([[2]], ["1"])


def test_a_large_offset_costs_nothing(model):
    small = np.random.default_rng(0).integers(0, 11, (300, 1))
    labels = small[:, 0] % 2
    plain = seeded(model).fit(small, labels).predict(small)
    shifted = model.fit(small + 1_700_000_000, labels).predict(small + 1_700_000_000)
    assert plain.tolist() == shifted.tolist()
    assert (shifted == labels).mean() > 0.9


def test_y_may_be_a_column(model):
    X, y = np.arange(20.0)[:, None], np.arange(20) // 5
    with pytest.warns(DataConversionWarning):
        as_column = seeded(model).fit(X, y[:, None]).predict_proba(X)
    np.testing.assert_array_equal(as_column, model.fit(X, y).predict_proba(X))


def test_rows_without_weight_are_not_learned(model):
    model.fit([[0], [1], [1.1]], ["a", "b", "a"], sample_weight=[1, 1, 0])
    assert model.predict([[1.1]]).tolist() == ["b"]


def test_no_rows_give_no_predictions(model):
    model.fit([[0], [1]], ["a", "b"])
    assert model.predict_proba(np.empty((0, 1))).shape == (0, 2)
    assert model.predict(np.empty((0, 1))).shape == (0,)
