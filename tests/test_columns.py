"""Dates, ordered levels, vectors and free text, from a table to the matrix and to a model."""

import pickle
import re
import unicodedata
from datetime import datetime, timedelta, timezone
from itertools import groupby

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import artgrove
from artgrove import FuzzyARTMAPClassifier, GroveClassifier, HierarchyClassifier, extract_rules
from artgrove.encoding.coding import learn_coding, scaled, widen
from artgrove.encoding.merging import merged
from artgrove.encoding.schema import UNSEEN, Schema
from artgrove.encoding.words import MOST_SLOTS, tokenise

START = np.datetime64("2024-01-01", "ms")
VOCABULARY = [f"word{n}" for n in range(15)]
SIZES = ["small", "medium", "large", "huge"]
TITLES = [f"{a} {b} officer" for a in VOCABULARY[:6] for b in VOCABULARY[6:]]


def times(rng, rows, days):
    return START + rng.integers(0, days * 86_400, rows).astype("timedelta64[s]")


def reviews(rng, rows):
    return [" ".join(rng.choice(VOCABULARY, rng.integers(5, 12))) for _ in range(rows)]


def orders(rows=600, seed=0):
    """A column of every kind, and a class that follows the vector and the hour."""
    rng = np.random.default_rng(seed)
    vectors, sent = rng.normal(size=(rows, 3)), times(rng, rows, 700)
    X = pl.DataFrame(
        {
            "review": reviews(rng, rows),
            "sent": sent,
            "price": rng.random(rows),
            "size": pl.Series(rng.choice(SIZES, rows), dtype=pl.Enum(SIZES)),
            "embedding": pl.Series(vectors.tolist()),
            "title": rng.choice(TITLES, rows),
            "paid": times(rng, rows, 700),
        }
    )
    return X, np.where((vectors[:, 1] > 0) & (X["sent"].dt.hour().to_numpy() >= 8), "yes", "no")


def derived(schema, matrix):
    """The derived columns that are in use, by name."""
    columns = list(enumerate(schema.columns))[len(schema.inputs) :]
    return {column.name: matrix[:, at].tolist() for at, column in columns if column.kind != "empty"}


def fnv(word):
    digest = 0x811C9DC5
    for byte in word.encode():
        digest = (digest ^ byte) * 0x01000193 % 2**32
    return digest % (2**24 - 1) + 1


def naive_words(text):
    spaced = re.sub("([\u3040-\u9fff😀])", r" \1 ", unicodedata.normalize("NFKC", text).lower())
    runs = groupby(spaced, lambda one: unicodedata.category(one)[0] in "LMN" or one == "😀")
    return ["".join(run) for is_word, run in runs if is_word]


def test_the_tokeniser_agrees_with_a_naive_one():
    rng, alphabet = np.random.default_rng(0), list("abZ9 ,_'\0\n—“éÉßЖकि中か。😀Ａ\xa0")
    texts = [
        "".join(alphabet[at] for at in rng.integers(len(alphabet), size=n % 25)) for n in range(500)
    ]
    counts, slots = tokenise(texts, 3)
    for text, count, row in zip(texts, counts, slots, strict=True):
        hashes = [*map(fnv, naive_words(text))]
        first = np.array([*hashes, *[0] * 6][:6])
        assert count == len(hashes)
        assert_array_equal(row, first[::2] + first[1::2] * 2**24)


def test_hashes_never_change():
    assert tokenise(["A"], 1)[1].tolist() == [[0xE40C292C % (2**24 - 1) + 1]]  # FNV-1a of "a"


def test_the_matrix_has_inputs_then_derived_columns_then_word_slots():
    X, _ = orders()
    schema, matrix = Schema.learn(X, derive=True)
    kinds = ["text", "date", "number", "category", "vector", "category", "date"]
    assert [column.kind for column in schema.inputs] == kinds
    assert schema.names == X.columns
    assert schema.sources.tolist() == [*range(7), 1, 1, 1, 1, 3, 4, 4, 4, 6, 6, 6, 6, 6]
    assert schema.columns[-1].name == "paid: days since sent"
    assert schema.words == {0: slice(20, 26), 5: slice(26, 28)}
    assert matrix.shape == (600, schema.width)
    assert schema.inputs[0].levels == ()
    assert_array_equal(matrix[:, 0], [len(review.split()) for review in X["review"]])
    for table in (X.to_pandas(), X.to_arrow(), X.to_pandas(use_pyarrow_extension_array=True)):
        assert_array_equal(schema.read(table), matrix)
        assert_array_equal(Schema.learn(table, derive=True)[1], matrix)
    assert_array_equal(schema.read(X[:1]), matrix[:1])
    assert schema.read(X[:0]).shape == (0, schema.width)
    assert schema.extend(X)[0] is schema


def test_without_derive_there_are_only_the_users_columns():
    X, y = orders(100)
    schema, matrix = Schema.learn(X)
    assert matrix.shape == X.shape
    assert {column.kind for column in schema.columns} == {"category", "date", "number"}
    for model in (GroveClassifier.classic(), HierarchyClassifier()):
        assert model.fit(X, y).state_.schema == schema


@pytest.mark.parametrize(
    ("cells", "kind", "slots"),
    [
        ([f"{n * 7919:08x}-ab{n}-cdef-fe{n}" for n in range(99)], "category", False),
        ([f"INV 2024 {n:04}" for n in range(99)], "category", False),
        (["very good indeed, thank you", "not good at all"] * 50, "category", False),
        (TITLES * 3, "category", True),
        (TITLES, "text", True),
        (["这件衣服很好看" + chr(0x4E00 + n) for n in range(99)], "text", True),
        (["One review is all there is"], "text", True),
        (pd.Categorical(TITLES), "category", False),
    ],
)
def test_text_is_told_from_codes_and_categories(cells, kind, slots):
    schema = Schema.learn(pd.DataFrame({"a": cells}), derive=True)[0]
    assert (schema.inputs[0].kind, bool(schema.words)) == (kind, slots)


def test_a_level_never_seen_has_its_words_and_a_missing_cell_has_none():
    schema = Schema.learn(pl.DataFrame({"a": TITLES * 10}), derive=True)[0]
    matrix = schema.read(pl.DataFrame({"a": ["Chief Officer", None]}))
    assert_array_equal(matrix, [[UNSEEN, fnv("chief") + fnv("officer") * 2**24, 0], [nan, 0, 0]])


def test_slots_are_bounded_and_words_past_them_are_still_counted():
    schema, matrix = Schema.learn([["word " * 2000]], derive=True)
    assert (schema.width, matrix[0, 0]) == (1 + MOST_SLOTS, 2000)


def test_text_features_overrides_and_names_a_wrong_column():
    X, y = pd.DataFrame({"a": ["x", "y"], "b": pd.Categorical(["p q", None])}), [0, 1]
    for given in (["b"], (1,)):
        inputs = GroveClassifier(3, text_features=given).fit(X, y).state_.schema.inputs
        assert [column.kind for column in inputs] == ["category", "text"]
    with pytest.raises(ValueError, match="text_features names 'c'"):
        GroveClassifier(text_features=["c"]).fit(X, y)


def test_date_parts_agree_with_pandas_in_local_time():
    utc = pd.Series(times(np.random.default_rng(0), 300, 40_000) - np.timedelta64(25_000, "D"))
    for zone in ("America/New_York", timezone(timedelta(hours=5, minutes=30)), None):
        local = utc.dt.tz_localize("UTC").dt.tz_convert(zone)
        schema, matrix = Schema.learn(local.to_frame("t"), derive=True)
        at = local.dt
        hour = at.hour + at.minute / 60 + at.second / 3600
        assert_allclose(matrix[:, 1:].T, [hour, at.day_of_week + 1, at.month, at.day_of_year])
        assert_array_equal(schema.read(pl.DataFrame({"t": utc.to_numpy()})), matrix)
    zoned = pl.DataFrame({"t": [datetime(2024, 7, 6, 23), None]})["t"].dt.replace_time_zone(
        "Asia/Tokyo"
    )
    assert_array_equal(Schema.learn(zoned.to_frame(), True)[1][:, 1:3], [[23, 6], [nan, nan]])


@pytest.mark.parametrize(
    ("step", "count", "parts"),
    [
        (1, 10, []),
        (1, 72, ["hour"]),
        (24, 7, ["weekday"]),
        (24 * 7, 200, ["month", "day of year"]),
    ],
)
def test_only_parts_that_vary_and_come_again_are_used(step, count, parts):
    X = pl.DataFrame({"t": START + np.arange(count) * np.timedelta64(step, "h")})
    assert list(derived(*Schema.learn(X, derive=True))) == [f"t: {part}" for part in parts]


def test_pairs_of_dates_are_capped():
    X = pl.DataFrame({f"t{n}": times(np.random.default_rng(n), 9, 9) for n in range(12)})
    assert sum("since" in name for name in derived(*Schema.learn(X, derive=True))) == 10


@pytest.mark.parametrize("first_rows", [2000, 1])
def test_late_on_weekends_is_learned_for_later_days(first_rows):
    X = pl.DataFrame({"when": np.sort(times(np.random.default_rng(0), 3000, 120))})
    y = ((X["when"].dt.weekday() > 5) & (X["when"].dt.hour() >= 18)).to_numpy()
    model = GroveClassifier(random_state=0)
    (model.fit if first_rows > 1 else model.partial_fit)(X[:first_rows], y[:first_rows])
    for start in range(first_rows, 2000, 50):
        model.partial_fit(X[start:2000][:50], y[start:2000][:50])
    right = model.predict(X[2000:]) == y[2000:]
    assert right.mean() > 0.98
    assert right[y[2000:]].mean() > 0.85


def test_the_time_between_two_dates_is_learned():
    rng = np.random.default_rng(0)
    sent, days = np.sort(times(rng, 1500, 2000)), rng.integers(0, 60, 1500)
    X, y = pl.DataFrame({"sent": sent, "paid": sent + days.astype("timedelta64[D]")}), days > 30
    assert GroveClassifier(random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.98


@pytest.mark.parametrize("container", ["pandas", "polars", "arrow", "arrow-backed"])
def test_ordered_levels_get_their_rank(container):
    frame = pd.DataFrame({"a": pd.Categorical(["large", "small", None], SIZES, ordered=True)})
    table = {
        "pandas": frame,
        "polars": pl.DataFrame({"a": ["large", "small", None]}, {"a": pl.Enum(SIZES)}),
        "arrow": pa.table(frame),
        "arrow-backed": pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    }[container]
    schema, matrix = Schema.learn(table, derive=True)
    assert_array_equal(matrix, [[0, 3], [1, 1], [nan, nan]])
    later = schema.read(pl.DataFrame({"a": ["medium", "tiny"]}))
    assert_array_equal(later, [[UNSEEN, 2], [UNSEEN, nan]])


VECTORS = {
    "pandas": lambda cells: pd.DataFrame({"v": cells}),
    "arrays": lambda cells: pd.DataFrame({"v": [c and np.array(c, float) for c in cells]}),
    "polars": lambda cells: pl.DataFrame({"v": cells}),
    "arrow": lambda cells: pa.table({"v": cells}),
    "arrow-backed": lambda cells: pa.table({"v": cells}).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("container", VECTORS)
def test_vectors_give_their_elements(container):
    table = VECTORS[container]
    schema, matrix = Schema.learn(table([None, [1, 2], [3, None]]), derive=True)
    assert_array_equal(matrix, [[nan, nan, nan], [0, 1, 2], [0, 3, nan]])
    fixed = pl.DataFrame({"v": [None, [1, 2], [3, None]]}, {"v": pl.Array(pl.Float32, 2)})
    assert_array_equal(schema.read(fixed), matrix)
    assert_array_equal(schema.read(table([None])), matrix[:1])
    with pytest.raises(ValueError, match=r"'v' held vectors of 2 .* list of 3 in row 2"):
        schema.read(table([[1, 2], [1, 2, 3]]))
    with pytest.raises(ValueError, match="'v' has an infinite value in row 1"):
        schema.read(table([[1.0, np.inf]]))
    with pytest.raises(ValueError, match=r"'v' held vectors .* single value in row 1"):
        schema.read(pl.DataFrame({"v": ["1 2"]}))


@pytest.mark.parametrize("container", ["pandas", "polars"])
@pytest.mark.parametrize("cells", [[[1], [1, 2]], [["1"], ["2"]], [[[1]], [[2]]], [[], []]])
def test_other_lists_stay_levels(container, cells):
    schema, matrix = Schema.learn(VECTORS[container](cells), derive=True)
    assert schema.columns == Schema.learn(VECTORS[container](cells))[0].columns
    assert_array_equal(schema.read(VECTORS[container](cells[:1])), matrix[:1])


def gappy_start():
    """Rows whose first tells nothing of any column but the price and the title."""
    X, y = orders(500)
    blank = pl.when(pl.int_range(pl.len()) > 0).then(pl.exclude("price", "title"))
    return X.with_columns(blank), y


def test_earlier_rows_are_converted_when_a_column_shows_its_kind():
    X, _ = gappy_start()
    schema, matrix = Schema.learn(X[:1], derive=True)
    for start in range(1, 100, 9):
        earlier, (schema, rows) = schema, schema.extend(X[start : start + 9])
        matrix = np.vstack([schema.converted(matrix, earlier), rows])
        assert [c.name for c in schema.columns][: len(earlier.columns)] == [
            column.name for column in earlier.columns
        ]
    assert set(schema.words) == {0, 5}
    assert_array_equal(matrix, schema.read(X[:100]))


@pytest.mark.parametrize("drift", [False, True])
def test_a_stream_goes_on_alike_after_saving(tmp_path, drift):
    X, y = gappy_start()
    models = [GroveClassifier(drift=drift, random_state=0).partial_fit(X[:1], y[:1]) for _ in "ab"]
    for start in [1, 2, 3, *range(4, 500, 62)]:
        rows = slice(start, start + (1 if start < 4 else 62))
        artgrove.save(models[1], tmp_path / "model")
        models[1] = artgrove.load(tmp_path / "model")
        for model in models:
            model.partial_fit(X[rows], y[rows])
    X, y = orders(seed=1)
    assert_array_equal(*(model.predict_proba(X) for model in models))
    assert models[0].score(X, y) > 0.85


def test_files_that_were_learned_apart_merge():
    X, _ = gappy_start()
    parts = X[:1], X[1:4].select(X.columns[::-1]), X[4:]
    schema = Schema.learn(parts[0], derive=True)[0]
    for part in parts[1:]:
        schema = merged(schema, Schema.learn(part, derive=True)[0])
    schema.check()
    whole = Schema.learn(X, derive=True)[0]
    assert [one.kind for one in schema.inputs] == [one.kind for one in whole.inputs]
    assert (schema.words.keys(), len(derived(schema, schema.read(X)))) == (whole.words.keys(), 13)
    other = X.with_columns(pl.col("embedding").list.head(2))
    with pytest.raises(ValueError, match="'embedding' has vectors of 2 numbers here, and 3"):
        merged(schema, Schema.learn(other, derive=True)[0])


def test_a_model_speaks_of_the_users_columns():
    X, y = gappy_start()
    model = GroveClassifier(9, random_state=0).fit(X, y)
    before = pickle.dumps(model)
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (7, X.columns)
    assert set(np.argsort(model.feature_importances_)[-2:]) == {1, 4}
    explanations = model.explain(X[:40])
    for one in explanations:
        assert list(one.values) == X.columns
        assert {*one.features, *(c for step in one.path for c in step.columns)} <= set(X.columns)
    assert "sent: hour" in "".join(map(str, explanations))
    rules = extract_rules(model, X, y)
    assert not re.search("review|embedding", rules.to_sql())
    model.predict_or_abstain(X)
    assert pickle.dumps(model) == before


def test_rules_for_text_and_vectors_alone_give_the_commonest_class():
    X, y = orders(200)
    X = X.select("review", "embedding")
    assert set(extract_rules(GroveClassifier(3).fit(X, y), X, y).predict(X)) == {"no"}


def test_novelty_ignores_the_parts_of_a_date():
    noon = START + np.arange(400) * np.timedelta64(1, "D") + np.timedelta64(12, "h")
    X = pl.DataFrame({"t": noon + np.arange(400) % 2 * np.timedelta64(1, "m")})
    model = GroveClassifier(3, random_state=0).fit(X, np.arange(400) % 2)
    assert model.novelty(pl.DataFrame({"t": noon[5:9] + np.timedelta64(9, "h")})).max() < 0.5


def test_a_grove_at_a_hierarchys_node_gives_reasons():
    X, y = orders(100)
    model = HierarchyClassifier(estimator=GroveClassifier(3), random_state=0).fit(X, y)
    assert list(model.explain(X[:1])[0].values) == X.columns


@pytest.mark.parametrize(
    "model", [GroveClassifier(9), HierarchyClassifier(), FuzzyARTMAPClassifier()]
)
@pytest.mark.parametrize(("rows", "share"), [(3000, 0.03), (60_000, 0.001), (3000, 1)])
@pytest.mark.parametrize("outlier", [1e6, -1e12])
def test_an_outlier_does_not_hide_the_other_values(model, rows, share, outlier):
    rng = np.random.default_rng(0)
    fee = np.where(rng.random(rows) < share, rng.uniform(1, 50, rows), 0)
    fee[7], limit = outlier, 20 if share < 1 else 49
    model.set_params(random_state=0).fit(fee[:, None], fee > limit)
    assert model.predict([[0], [5], [15], [49.7]]).tolist() == [False, False, False, True]


def test_an_outlier_in_a_stream_leaves_the_scale_steep():
    schema, matrix = Schema.learn(np.arange(100.0)[:, None])
    coding = widen(learn_coding(schema, matrix, quantiles=True), np.array([[1e9]]))
    assert np.ptp(scaled(coding, matrix[:96])) > 0.7
