"""Raw tables to a matrix, and the matrix to features."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

from artgrove import FuzzyARTMAPClassifier
from artgrove.encoding.coding import learn_coding, unscale
from artgrove.encoding.features import encode
from artgrove.encoding.relevance import learn_weights
from artgrove.encoding.schema import MAX_COLUMNS, UNSEEN, Schema
from artgrove.encoding.tables import select, take_rows

DAY = 86400.0
COLUMNS = {
    "number": ([1.5, None, 3], [1.5, nan, 3]),
    "boolean": ([True, None, False], [1, nan, 0]),
    "date": ([date(1970, 1, 2), None, date(1970, 1, 3)], [DAY, nan, 2 * DAY]),
    "category": (["NA", None, "None"], [0, nan, 1]),
    "empty": ([None, None, None], [nan, nan, nan]),
}
TABLES = {
    "pandas": lambda cells: pd.DataFrame({"a": cells}),
    "nullable": lambda cells: pd.DataFrame({"a": cells}).convert_dtypes(),
    "arrow-backed": lambda cells: pa.table({"a": cells}).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda cells: pl.DataFrame({"a": cells}, strict=False),
    "arrow": lambda cells: pa.table({"a": cells}),
    "list": lambda cells: [[cell] for cell in cells],
}


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("container", TABLES)
@pytest.mark.parametrize("repeats", [1, 100])
def test_each_kind_of_column_reads_alike_in_every_container(kind, container, repeats):
    cells, expected = COLUMNS[kind]
    schema, matrix = Schema.learn(TABLES[container](cells * repeats))
    assert schema.columns[0].kind == kind
    assert_array_equal(matrix[:, 0], expected * repeats)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_a_wide_frame_of_mixed_columns_keeps_their_order(container):
    columns = {
        f"c{i}": ["b", "a"] if i % 7 == 3 else [i, None if i % 2 else 2**40] for i in range(40)
    }
    expected = [[1, 0] if i % 7 == 3 else [i, nan if i % 2 else 2**40] for i in range(40)]
    assert_array_equal(Schema.learn(container(columns))[1].T, expected)


@pytest.mark.parametrize(
    "container", [np.array, pl.DataFrame, lambda rows: pd.DataFrame(rows, [2, 0, 1], [7, 7])]
)
def test_rows_and_columns_are_taken_by_position(container):
    table = container(np.arange(6).reshape(3, 2))
    taken = select(take_rows(table, np.array([2, 0])), [1])
    assert type(taken) is type(table)
    assert_array_equal(taken, [[5], [1]])


def test_time_zones_decimals_and_durations():
    noon = datetime(1970, 1, 1, 12, tzinfo=UTC)
    frame = pd.DataFrame(
        {
            "when": pd.Series([noon]).dt.tz_convert("Asia/Tokyo"),
            "price": [Decimal("1.25")],
            "wait": pd.to_timedelta([2], "m"),
        }
    )
    for table in (frame, pl.from_pandas(frame)):
        assert Schema.learn(table)[1].tolist() == [[DAY / 2, 1.25, 120]]


def test_codes_are_one_level_however_they_are_typed():
    schema, _ = Schema.learn(pd.DataFrame({"a": pd.Categorical([3.0, 3.0, 7.0, nan])}))
    for cells in ([7, 3, 5], ["7", "3", "5"], [7.0, 3.0, 5.0]):
        assert schema.read(pl.DataFrame({"a": cells}))[:, 0].tolist() == [1, 0, UNSEEN]


def test_frames_are_matched_by_name():
    schema, _ = Schema.learn(pd.DataFrame({"Age": [1], "a": [2], "A": [3]}))
    later = pd.DataFrame({"A": [3], "extra": ["x"], "a": [2], "age": [1]})
    assert schema.read(later).tolist() == [[1, 2, 3]]
    with pytest.raises(ValueError, match="lacks columns that the model needs: 'a'"):
        schema.read(later.drop(columns="a"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' appears more than once"),
        (pd.DataFrame({"a": [1.5, "oops", 2.5]}), "'a' mixes numbers with text such as 'oops'"),
        (pl.DataFrame({"a": ["x"], "b": [-np.inf]}), "'b' has an infinite value in row 1"),
        (np.array([[1.0, 1e305]]), "'x1' has a value too large"),
        (np.zeros((1, MAX_COLUMNS + 1)), "limit is 100,000"),
        (np.zeros(3), "Reshape"),
        ("loans.csv", "holds a str, which is not a table"),
        (pl.LazyFrame({"a": [1]}), "holds a LazyFrame, which is not a table"),
        ([{"a": 1}], "holds a dict, which is not a table"),
    ],
)
def test_unusable_tables_are_refused(table, message):
    with pytest.raises(ValueError, match=message):
        Schema.learn(table)


def test_a_column_cannot_change_its_kind():
    schema, _ = Schema.learn(pd.DataFrame({"a": [1.0]}))
    with pytest.raises(ValueError, match="'a' held numbers, but now has the text 'tall'"):
        schema.read(pd.DataFrame({"a": ["2", "tall"]}))
    with pytest.raises(ValueError, match="'a' held numbers, but now has dates"):
        schema.read(pd.DataFrame({"a": pd.to_datetime(["2020-01-01"])}))


def test_a_column_that_is_empty_at_first_counts_later():
    model = FuzzyARTMAPClassifier().fit(pd.DataFrame({"a": [nan]}), ["none"])
    model.partial_fit(pd.DataFrame({"a": ["x", "y"]}), ["ex", "why"])
    assert model.predict(pd.DataFrame({"a": ["y", None, "x"]})).tolist() == ["why", "none", "ex"]


def test_a_missing_cell_can_be_what_tells_classes_apart():
    model = FuzzyARTMAPClassifier().fit([[1.0], [2.0], [3.0]], ["known"] * 3)
    model.partial_fit([[nan]], ["gap"])
    assert model.predict([[2.0], [nan]]).tolist() == ["known", "gap"]


def test_thousands_of_levels_give_few_features_and_stay_apart():
    schema, matrix = Schema.learn(pl.DataFrame({"town": [f"t{i}" for i in range(5000)]}))
    rows = encode(learn_coding(schema, matrix, quantiles=True), matrix)[0]
    assert rows.shape[1] == 64
    assert len(np.unique(rows, axis=0)) == 5000


def test_the_default_scaling_is_the_mean_of_range_and_rank_and_can_be_undone():
    matrix = np.random.default_rng(0).lognormal(size=(2000, 3))
    coding = learn_coding(*Schema.learn(matrix), quantiles=True)
    rows = encode(coding, matrix)[0][:, :3]
    # The last segment counts for no more than the inner ones together.
    second, last, greatest = coding.knots[:, [1, -2, -1]].T
    shrink = np.minimum((last - second) / (greatest - last), 1)
    assert shrink.min() < 1
    linear = np.minimum(matrix, last) + np.maximum(matrix - last, 0) * shrink
    linear = (linear - linear.min(axis=0)) / np.ptp(linear, axis=0)
    assert_allclose(rows, (linear + rankdata(matrix, axis=0) / 2000) / 2, atol=0.02)
    assert_allclose(unscale(coding, rows), matrix)


def test_weights_find_features_that_count_alone_and_only_together():
    rows = np.random.default_rng(0).random((2000, 6))
    alone = learn_weights(rows, (rows[:, 3] > 0.5).astype(np.int64))
    together = learn_weights(rows, ((rows[:, 0] > 0.5) ^ (rows[:, 1] > 0.5)).astype(np.int64))
    assert np.delete(alone, 3).max() < 0.2 * alone[3]
    assert together[2:].max() < 0.5 * together[:2].min()
