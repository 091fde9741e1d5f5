"""A rule list's SQL gives `predict`'s answer in SQLite, DuckDB and PostgreSQL."""

from datetime import timedelta, timezone

import numpy as np
import polars as pl
import pytest
from databases import DATABASES, ERRORS

from artgrove import GroveClassifier, GroveRegressor, extract_rules
from artgrove.core.classifier import Batch
from artgrove.encoding.schema import Schema
from artgrove.explain.conditions import Condition
from artgrove.explain.rules.rule_list import IfThen, RuleList
from artgrove.explain.rules.thresholds import thresholds

pytestmark = pytest.mark.parametrize("dialect", DATABASES)
NAMES = [
    'O\'Neil "a"',
    "`b`; --",
    "select",
    "% ? /*",
    "日本\n",
    "a.b\\",
    "Current_Date",
    "user",
]
LEVELS = ["it's", "back\\", "%s", "a\nb", "", " ", "NaN", "NULL", "é", "3", "03", "--"]


def listed(schema, matrix, conditions):
    """A rule for each condition, which answers with its place."""
    rules = [IfThen((one,), place) for place, one in enumerate(conditions)]
    batch = Batch(schema, matrix, np.arange(len(rules) + 1), np.zeros(len(matrix), int), None)
    return RuleList([*rules, IfThen((), len(rules))], batch)


def agreed(rules, X, dialect):
    answers = rules.predict(X).tolist()
    assert DATABASES[dialect](rules.to_sql(dialect), X) == answers
    return answers


def moments(rows, seed):
    """From 1950 to 2050, on the hour or a microsecond away."""
    rng = np.random.default_rng(seed)
    hours = rng.integers(-20 * 8766, 80 * 8766, rows)
    cells = pl.Series((hours * 3_600_000_000 + rng.integers(-1, 2, rows)).astype("M8[us]"))
    return cells.scatter(range(seed, rows, 50), None)


def table(rows, seed):
    rng = np.random.default_rng(seed)
    columns = [
        rng.choice([0.1, 0.2, 0.3, 0.4, 0.6, np.nan], rows).astype(np.float32),
        np.where(rng.random(rows) < 0.1, np.nan, rng.normal(0, 1e-7, rows)),
        rng.random(rows) < 0.5,
        rng.choice(LEVELS + ["unseen", "e\u0301"] * seed, rows),
        moments(rows, seed).dt.date(),
        moments(rows, seed + 1),
        rng.integers(0, 9, rows),
        rng.random(rows, np.float32),
    ]
    X = pl.DataFrame(dict(zip(NAMES, columns, strict=True)))
    return X.select(one.scatter(rng.integers(rows, size=rows // 12), None) for one in X)


def target(X):
    single, tiny, flag, level, day, moment, whole, noise = X
    tests = [
        single.fill_nan(0) > 0.25,
        tiny.is_nan() | (tiny > 5e-8),
        flag,
        level.is_in(LEVELS[::2]),
        day.dt.year() > 2000,
        moment.dt.hour() > 11,
        whole.is_null(),
        noise > 0.3,
    ]
    return sum(test.fill_null(False).to_numpy() * (1.0 + at / 7) for at, test in enumerate(tests))


@pytest.mark.parametrize("numeric", [False, True])
def test_extracted_rules_on_every_kind_of_column(dialect, numeric):
    X = table(1500, 0)
    y = target(X) if numeric else np.array(LEVELS)[target(X).astype(int) // 2]
    model = (GroveRegressor if numeric else GroveClassifier)(6, random_state=0).fit(X, y)
    rules = extract_rules(model, X, y)
    tested = {one.column.partition(": ")[0] for rule in rules for one in rule.conditions}
    assert len(tested) >= 7
    assert f"{NAMES[5]}: hour" in str(rules)
    for rows in (X, table(1500, 1)):
        assert len(set(agreed(rules, rows, dialect))) > 3


@pytest.mark.parametrize("name", NAMES)
def test_an_absent_column_is_an_error(dialect, name):
    X = table(50, 0)
    schema, matrix = Schema.learn(X)
    kind = schema.inputs[NAMES.index(name)].kind
    rules = listed(schema, matrix, [Condition(name, kind, negated=kind == "category")])
    assert set(agreed(rules, X, dialect)) == {0, 1}
    with pytest.raises(ERRORS):
        DATABASES[dialect](rules.to_sql(dialect), X.drop(name))


@pytest.mark.parametrize("zone", [None, "America/New_York", "Australia/Lord_Howe", "CET", 5.5])
def test_dates_and_their_parts(dialect, zone):
    X = learned = pl.DataFrame({"utc": moments(3000, 0), "paid": moments(3000, 1)})
    if zone:
        X = X.with_columns(pl.all().dt.replace_time_zone("UTC"))
        local = zone if isinstance(zone, str) else timezone(timedelta(hours=zone))
        learned = X.to_pandas().apply(lambda cells: cells.dt.tz_convert(local))
    schema, matrix = Schema.learn(learned, derive=True)
    assert len(schema.columns) == 11
    for column, cells in zip(schema.columns, matrix.T, strict=True):
        cuts = np.unique(np.nanquantile(cells, np.linspace(0, 1, 25), method="lower").round())
        conditions = [Condition(column.name, column.kind, high=cut) for cut in cuts.tolist()]
        assert len(set(agreed(listed(schema, matrix, conditions), X, dialect))) > 6


@pytest.mark.parametrize("stored", [pl.Boolean, pl.Int64, pl.Float32, pl.String])
@pytest.mark.parametrize("missing", [False, True])
def test_booleans_however_they_are_stored(dialect, stored, missing):
    X = pl.DataFrame({"x": [True, False, None]})
    rules = listed(*Schema.learn(X), [Condition("x", "boolean", low=0.0, missing=missing)])
    X = X.cast(stored).fill_null(np.nan) if stored == pl.Float32 else X.cast(stored)
    assert agreed(rules, X, dialect) == [0, 1, 1 - missing]


@pytest.mark.parametrize("stored", [pl.Int64, pl.Float32, pl.Float64, pl.String])
def test_codes_however_they_are_stored(dialect, stored):
    X = pl.DataFrame({"x": ["1", "2", None]})
    rules = listed(*Schema.learn(X), [Condition("x", "category", levels=("1",), negated=True)])
    X = X.cast(stored).fill_null(np.nan) if stored.is_float() else X.cast(stored)
    assert agreed(rules, X, dialect) == [1, 0, 1]


@pytest.mark.parametrize("learned", [np.float32, np.float64])
def test_a_threshold_has_float32_cells_on_one_side_in_any_precision(dialect, learned):
    rng = np.random.default_rng(0)
    close = np.float32(0.3) + np.arange(40) * np.spacing(np.float32(0.3))
    for cells in (np.arange(-30, 30) / 10, rng.normal(size=3000).round(3), close):
        schema, matrix = Schema.learn(pl.DataFrame({"x": cells.astype(learned)}))
        values, counts = np.unique(matrix, return_counts=True)
        cuts = thresholds(schema.inputs[0], values, counts)
        assert len(cuts) == len(values) - 1 or len(cuts) > 90
        rules = listed(schema, matrix, [Condition("x", "number", high=cut) for cut in cuts])
        single = np.r_[cells, cuts].astype(np.float32)
        answers = agreed(rules, pl.DataFrame({"x": single}), dialect)
        printed = np.array([float(rule.premise.split()[-1]) for rule in rules[:-1]])
        assert printed.astype(np.float32).searchsorted(single).tolist() == answers
        assert printed.searchsorted([float(str(cell)) for cell in single]).tolist() == answers


def test_an_unknown_dialect_is_named(dialect):
    with pytest.raises(ValueError, match=f"{dialect}.*not 'oracle'"):
        listed(*Schema.learn([[1]]), []).to_sql("oracle")


@pytest.mark.parametrize(
    "name", ["current_timestamp", "localtime", "current_role", "current_schema"]
)
def test_a_column_named_like_a_function_is_never_that_function(dialect, name):
    X = pl.DataFrame({name: ["a", "b"], "other": 0})
    rules = listed(*Schema.learn(X), [Condition(name, "category", levels=("a",))])
    assert agreed(rules, X, dialect) == [0, 1]
    with pytest.raises(ERRORS):
        DATABASES[dialect](rules.to_sql(dialect), X.drop(name))
