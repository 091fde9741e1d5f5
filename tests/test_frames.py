"""Frames in Python: names, indexes, weights of 0, values held as text, and precision."""

import enum
import pickle
import subprocess
import sys
from datetime import date, time
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from models import CLASSIFIERS, MODELS, name_of, outputs, raw_table, seeded
from numpy import nan
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

import artgrove
from artgrove import FuzzyARTMAPClassifier, GroveClassifier, GroveRegressor, StepwiseSelector
from artgrove.core.splits import read_groups
from artgrove.encoding.schema import Schema

X, y = raw_table(60)
NUMBERS = pd.DataFrame(np.arange(12.0).reshape(4, 3))
ONE_OF_EACH = list({type(model): model for model in reversed(MODELS)}.values())
WEIGHTED = [model for model in ONE_OF_EACH if has_fit_parameter(model, "sample_weight")]
SUPERVISED = [model for model in ONE_OF_EACH if model.__sklearn_tags__().target_tags.required]
FRAMES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
BIG = 2**60


@pytest.mark.parametrize("model", ONE_OF_EACH, ids=name_of)
def test_integer_names_are_matched_by_name(model, tmp_path):
    table = X[:20].set_axis(range(6), axis=1)
    artgrove.save(seeded(model).fit(table, y[:20]), tmp_path / "model")
    model = artgrove.load(tmp_path / "model")
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(outputs(model, table[[5, 1, 2, 3, 4, 0]]), outputs(model, table))


def test_integer_names_in_other_tables():
    schema, matrix = Schema.learn(NUMBERS[[2, 0]])
    for table in (NUMBERS, NUMBERS[[0, 2]], pl.from_pandas(NUMBERS), pa.table(NUMBERS), matrix):
        assert_array_equal(schema.read(table), matrix)
    assert_array_equal(schema.read(pd.DataFrame(matrix)), matrix)  # 0 and 1 name nothing
    assert_array_equal(Schema.learn(pl.from_pandas(NUMBERS[[2, 0]]))[0].read(NUMBERS), matrix)
    with pytest.raises(ValueError, match=r"lacks columns .* 'x0'"):
        schema.read(NUMBERS[[1, 2]])


@pytest.mark.parametrize("first", [NUMBERS.to_numpy(), NUMBERS.add_prefix("c")])
def test_integer_names_out_of_order_are_refused_by_a_model_without_them(first):
    schema, matrix = Schema.learn(first)
    assert_array_equal(schema.read(NUMBERS), matrix)
    with pytest.raises(ValueError, match="out of order"):
        schema.read(NUMBERS[[2, 1, 0]])


@pytest.mark.parametrize(
    "names", [[0.5, 1.5, 2.5], pd.MultiIndex.from_product([["a", "b", "c"], [1]])]
)
def test_names_of_any_other_type_are_names(names):
    schema, matrix = Schema.learn(table := NUMBERS.set_axis(names, axis=1))
    assert_array_equal(schema.read(table.iloc[:, ::-1]), matrix)


def test_a_record_batch_keeps_its_names_and_not_the_row_numbers_of_pandas():
    batch = pa.RecordBatch.from_pandas(X.sort_values("size"))
    schema, matrix = Schema.learn(batch)
    assert schema.names == list(X.columns)
    assert_array_equal(schema.read(batch.select(schema.names[::-1])), matrix)


def test_an_unreadable_column_that_the_model_does_not_use_is_ignored():
    schema, matrix = Schema.learn(pa.table({"a": [1, 2]}))
    odd = {"b": [pa.MonthDayNano([1, 0, 0])] * 2, "c": [{"k": 1}] * 2}
    assert_array_equal(schema.read(pa.table(odd | {"a": [1, 2]})), matrix)


@pytest.mark.parametrize("model", SUPERVISED, ids=name_of)
def test_a_y_in_another_order_is_refused(model):
    model, target = seeded(model), pd.Series(y)
    model.fit(X[:9], target[:9].set_axis(range(9, 0, -1)))  # other labels: by position
    for method in ("fit", "partial_fit", "score"):
        if hasattr(model, method):
            with pytest.raises(ValueError, match=r"y has the index of X in another order"):
                getattr(model, method)(X[::-1], target)
    if is_classifier(model) or is_regressor(model):
        with pytest.raises(ValueError, match="another order"):
            artgrove.extract_rules(model, X[::-1], target)


@pytest.mark.parametrize(
    ("model", "name"),
    [(model, "sample_weight") for model in WEIGHTED]
    + [(model, "groups") for model in (GroveClassifier(), GroveRegressor(), StepwiseSelector())],
)
def test_weights_and_groups_in_another_order_are_refused(model, name):
    with pytest.raises(ValueError, match=f"{name} has the index of X in another order"):
        seeded(model).fit(X, y, **{name: pd.Series(np.arange(60) % 5 + 1)[::-1]})


@pytest.mark.parametrize("model", [*WEIGHTED, CLASSIFIERS[-2]], ids=name_of)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_row_of_weight_0_is_no_row(model, method):
    odd = X[:3].assign(
        size=[1e6, nan, np.inf], colour=["pink", None, "blue"], joined=pd.Timestamp(0)
    )
    padded, labels = pd.concat([odd, X], ignore_index=True), [7, None, 0, *y]
    weights = np.r_[0, 0, 0, np.arange(60) % 2 + 1]
    plain, weighted = seeded(model), seeded(model)
    for _ in range(1 + (method == "partial_fit")):
        getattr(plain, method)(X, y, sample_weight=weights[3:])
        getattr(weighted, method)(padded, labels, sample_weight=weights)
        assert weighted.state_.schema == plain.state_.schema
        assert_array_equal(getattr(weighted, "classes_", 0), getattr(plain, "classes_", 0))
        assert_array_equal(outputs(weighted, padded[:2]), outputs(plain, padded[:2]))
        assert_array_equal(outputs(weighted, X), outputs(plain, X))


def test_errors_count_rows_of_weight_0_and_their_groups_may_be_missing():
    model, weights = GroveClassifier(2), [0, 1, 1, 1]
    with pytest.raises(ValueError, match="infinite value in row 3") as error:
        model.fit([[0], [1], [np.inf], [2]], list("abab"), weights)
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)
    with pytest.raises(ValueError, match=r"missing label .* row 4"):
        model.fit(NUMBERS, ["a", "b", "a", None], weights)
    model.fit(NUMBERS, list("cbab"), weights, groups=[None, 1, 2, 2])
    assert model.classes_.tolist() == ["a", "b"]
    table = pd.DataFrame({"y": pd.array([None, 0, 1, 1])})
    with pytest.warns(UserWarning, match="X still holds the target"):
        model.fit(table, table["y"], weights)


@FRAMES
@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1.5", " -2e3", None, "NA", "", "?"], "number", [1.5, -2000, nan, nan, nan, nan]),
        (list(map(str, range(250))), "number", list(range(250))),
        (["23"], "number", [23]),
        (["1970-01-02", "1970-02", "n/a"], "date", [86_400, 31 * 86_400, nan]),
        (["1970-01-01T02:00+01:00", "1970-01-01 00:00:00.000000250Z"], "date", [3600, 250e-9]),
        (["", None], "empty", [nan, nan]),
    ],
)
def test_numbers_and_dates_held_as_text_are_read(frame, cells, kind, values):
    schema, matrix = Schema.learn(frame({"a": cells}))
    assert schema.inputs[0].kind == kind
    np.testing.assert_allclose(matrix[:, 0], values, rtol=1e-15)
    assert_array_equal(schema.read(frame({"a": cells})), matrix)


def test_text_beside_numbers_or_dates_in_one_column_is_read():
    table = pd.DataFrame({"a": [1.5, "2.5", "NA"], "b": [date(1970, 1, 2), "1970-01-01", None]})
    assert_array_equal(Schema.learn(table)[1].T, [[1.5, 2.5, nan], [86_400, 0, nan]])
    with pytest.raises(ValueError, match="'b' holds dates mixed with numbers"):
        Schema.learn(table.assign(b=[date(1970, 1, 2), 0, 0]))


@pytest.mark.parametrize("convert", [str, date.fromisoformat, lambda text: pd.Period(text, "D")])
def test_a_grove_finds_the_weekday_of_any_kind_of_date(convert):
    days = pd.date_range("2024-01-01", periods=140)
    table = pd.DataFrame({"day": [convert(text) for text in days.strftime("%Y-%m-%d")]})
    model = GroveClassifier(6, random_state=0).fit(table[:112], days.weekday[:112] > 4)
    assert model.score(table[112:], days.weekday[112:] > 4) == 1


@pytest.mark.parametrize(
    "cells",
    [
        [f"{n:05}" for n in range(9990, 10_020)],
        [str(BIG + n) for n in range(30)],
        ["1", "2"],
        ["10", "20", "30"] * 2,
        ["1", "2", "3+"],
        [*(f"{n}.1" for n in range(250, 280)), "V57"],
        pd.Categorical([f"{n}.5" for n in range(30)]),
    ],
)
def test_codes_stay_levels(cells):
    assert Schema.learn(pd.DataFrame({"a": cells}), derive=True)[0].width == 1
    assert set(Schema.learn(pd.DataFrame({"a": cells}))[0].inputs[0].levels) == set(cells)


def test_whole_numbers_that_repeat_may_be_codes_or_amounts_so_a_grove_gets_both():
    ages = np.r_[np.arange(400) % 40 + 5, 99]
    schema, matrix = Schema.learn(pd.DataFrame({"a": ages.astype(str)}), derive=True)
    assert [column.kind for column in schema.columns] == ["category", "number"]
    assert_array_equal(matrix[:, 1], [*ages[:-1] - 4, nan])  # an order names no rare level


@pytest.mark.parametrize(
    ("form", "odd"),
    [
        ("{}", "unknown"),
        ("2024-01-{}", "soon"),
        ("2024-01-{}", "2024-02-31"),
        *((form, form.format(10)) for form in ("{},5", "1,0{}.50", "${}", "{}%", "{}/01/2024")),
    ],
)
def test_text_that_would_take_a_guess_is_refused_by_name(form, odd):
    with pytest.raises(ValueError, match="Column 'a' holds numbers or dates as text") as error:
        Schema.learn(pd.DataFrame({"a": [odd, *map(form.format, range(10, 30))]}))
    assert repr(odd) in str(error.value)


CLOSE = {
    "int64": np.array([[BIG], [BIG + 1]]),
    "list": [[BIG, 0.5], [BIG + 1, 0.5]],
    "uint64": pd.DataFrame({"x0": np.array([2**64 - 1, 2**64 - 2], np.uint64)}),
    "nullable": pd.DataFrame({"x0": pd.array([BIG, None, BIG + 1])}),
    "wide": pl.DataFrame({f"x{n}": [BIG, BIG + 1] if n == 0 else [1, 2] for n in range(30)}),
    "int128": pl.DataFrame({"x0": pl.Series([2**100, 2**100 + 1], dtype=pl.Int128)}),
    "decimal": pl.DataFrame({"x0": [Decimal("1.00000000000000000001"), Decimal(1)]}),
    "decimal256": pa.table({"x0": [Decimal(10**50), Decimal(10**50 + 1)]}),
    "fraction": [[Fraction(BIG, 3)], [Fraction(BIG + 1, 3)]],
    "nanoseconds": pl.DataFrame({"x0": np.array([BIG, BIG + 1], "M8[ns]")}),
    "zoned": pd.DataFrame({"x0": pd.to_datetime([BIG, BIG + 1], utc=True)}),
    "timestamps": [[pd.Timestamp(BIG)], [pd.Timestamp(BIG + 1)]],
    "iso": [["2024-01-01 00:00:00.000000001"], ["2024-01-01 00:00:00.000000002"]],
    "durations": np.array([[BIG], [BIG + 1]], "m8[ns]"),
}


@pytest.mark.parametrize("name", CLOSE)
def test_values_that_would_become_one_are_refused_by_name(name):
    table = CLOSE[name]
    schema = Schema.learn(table[:1])[0]
    for learn in (Schema.learn, schema.extend):
        with pytest.raises(ValueError, match=r"Column 'x0' has values that .* cannot tell apart"):
            learn(table)
    assert_array_equal(schema.read(table)[:1], schema.read(table[:1]))  # a row is always answered


@FRAMES
def test_large_and_fine_values_that_stay_apart_are_read(frame):
    table = frame(
        {
            "a": [BIG + 1, BIG + 1, BIG + 2048],
            "b": np.array([1, 1, 2], "M8[ns]"),
            "c": np.array([1, 1, 2], "m8[ns]"),
        }
    )
    expected = [[BIG, BIG, BIG + 2048], [1e-9, 1e-9, 2e-9], [1e-9, 1e-9, 2e-9]]
    np.testing.assert_allclose(Schema.learn(table)[1].T, expected, rtol=1e-15)


def test_large_codes_keep_every_digit_as_levels_labels_and_groups():
    codes = [BIG, BIG + 1]
    schema, matrix = Schema.learn(pd.DataFrame({"a": pd.Categorical(codes)}))
    for dtype in (pl.Int64, pl.Int128, pl.Decimal(38, 0), pl.Object):
        series = pl.Series("a", codes, dtype)
        assert_array_equal(schema.read(series.to_frame()), matrix)
        assert FuzzyARTMAPClassifier().fit(matrix, series).predict(matrix).tolist() == codes
        assert read_groups(series, 2).tolist() == [0, 1]
    weighted = FuzzyARTMAPClassifier().fit(
        np.eye(3), pd.Series([*codes, None], dtype="Int64"), [1, 1, 0]
    )
    assert weighted.classes_.tolist() == codes
    with pytest.raises(ValueError, match=r"y has values that .* cannot tell apart"):
        GroveRegressor().fit(matrix, codes)


def test_labels_of_an_enum_come_back_equal_and_fractions_are_refused():
    colours = list(enum.Enum("Colour", {"RED": "red", "BLUE": "blue"}, type=str))
    assert FuzzyARTMAPClassifier().fit([[0], [1]], colours).predict([[0], [1]]).tolist() == colours
    with pytest.raises(ValueError, match="continuous"):
        FuzzyARTMAPClassifier().fit([[0], [1]], [Fraction(1, 2), Fraction(1, 3)])


@pytest.mark.parametrize(
    "cells",
    [
        [time(1), time(2)],
        pd.period_range("2024-01", periods=2, freq="M"),
        pd.date_range("2024-01-01", periods=2),
        ["1.5", "2.5"],
    ],
)
def test_a_column_that_was_learned_as_levels_is_still_read_as_them(cells):
    schema, matrix = Schema.learn(pd.DataFrame({"a": pd.Categorical(cells)}))
    assert_array_equal(schema.read(pd.DataFrame({"a": cells})), matrix)


@pytest.mark.parametrize("derive", [False, True])
def test_one_row_is_read_as_it_is_among_others(derive):
    frame = X.assign(colour=["RED", None, "pink", *X["colour"][3:]], size=X["size"].astype("f4"))
    schema = Schema.learn(X, derive)[0]
    for table in (frame, pl.from_pandas(frame), frame.convert_dtypes(), frame.to_numpy()):
        rows = [schema.read(table[row : row + 1]) for row in range(12)]
        assert_array_equal(np.vstack(rows), schema.read(table[:12]))


def test_reading_a_polars_frame_imports_no_other_library_of_tables():
    program = """
import sys, polars as pl
from artgrove.encoding import dtypes, matching, parsing, rows, targets, vectors
frame = pl.DataFrame({"a": [1], "b": ["x"], "c": pl.Series([1], dtype=pl.Date)})
dtypes.columns_of(rows.as_table(frame), frame.columns)
print({"narwhals", "pandas", "pyarrow", "scipy", "sklearn"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
