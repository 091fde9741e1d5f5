"""Rule lists: what they find, and that their text, their SQL and `predict` all say the same."""

import itertools
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import refusal, run
from databases import in_duckdb, in_sqlite
from models import CLASSIFIERS, name_of, raw_table, seeded
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

from artgrove import (
    FuzzyARTMAPClassifier,
    FuzzyARTMAPRegressor,
    GroveClassifier,
    GroveRegressor,
    HierarchyClassifier,
    PASSRegressor,
    extract_rules,
    load,
)
from artgrove.core.classifier import Batch
from artgrove.datasets import load_letter
from artgrove.encoding.binning import FINE_BINS, Binning, round_cuts
from artgrove.encoding.rounding import roundest
from artgrove.encoding.schema import Schema
from artgrove.explain.conditions import Condition
from artgrove.explain.rules.premises import Climber, bins_by_column, cost_of
from artgrove.explain.rules.pruning import pruned, without_needless
from artgrove.explain.rules.rule_list import IfThen, RuleList

COMMITTEES = [
    HierarchyClassifier(taxonomy={0: "low", 1: "low", 2: "high"}),
    HierarchyClassifier(estimator=DecisionTreeClassifier(max_depth=3)),
]
ODD = ["<b>x</b>", "[red]", "$x^$", 'O\'Neil "a"', "日本", "é", "a\nb"]


def rules_for(X, y, **options):
    return extract_rules(FuzzyARTMAPClassifier(random_state=0).fit(X, y), X, y, **options)


def odd_table(rows, seed, levels=ODD):
    generator = np.random.default_rng(seed)
    X = raw_table(rows, seed)[0].rename(columns={"size": ODD[3], "noise": ODD[0]})
    X["colour"], X["tiny"] = generator.choice(levels, rows), generator.normal(0, 1e-7, rows)
    X["joined"] += pd.to_timedelta(generator.integers(0, 2, rows) * 13, "h")
    X["member"] = X["member"].astype("boolean")
    X = X.mask(generator.random(X.shape) < 0.12)
    tests = [
        X[ODD[3]] > 53,
        X["colour"].isin(ODD[3:]),
        X["grade"] != 2,
        X["member"].fillna(True).astype(bool),
        X["joined"] > "2021-03-01",
        X[ODD[0]].isna(),
        ~(X["tiny"].abs() > 1e-7),
    ]
    picked = np.random.default_rng(seed // 100).permutation(7)[:3]
    return X, np.array([*ODD, "z"])[sum(tests[at].to_numpy() * 2**n for n, at in enumerate(picked))]


@pytest.mark.parametrize("model", CLASSIFIERS + COMMITTEES, ids=name_of)
def test_every_classifier_gives_the_true_rules(model):
    (X, y), (X_new, y_new) = raw_table(), raw_table(seed=1)
    model = seeded(model).fit(X, y)
    before = pickle.dumps(model)
    rules = extract_rules(model, X, y)
    assert rules.score(X_new, y_new) > 0.95
    assert rules.agreement(model, X_new) == np.mean(rules.predict(X_new) == model.predict(X_new))
    assert pickle.dumps(model) == before


def test_a_plain_rule_comes_out_round_and_alone():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.uniform(0, 100, (2000, 4)), columns=["age", "pay", "a", "b"])
    y = np.where((X["age"] > 65) & (X["pay"] <= 30), "yes", "no")
    rules = extract_rules(GroveClassifier(12, random_state=0).fit(X, y), X, y)
    share = np.mean(y == "yes")
    assert rules.lines()[:2] == [
        f"1. if age > 65 and pay <= 30 then yes  (support {share:.1%}, precision 100.0%)",
        f"2. otherwise no  (support {1 - share:.1%}, precision 100.0%)",
    ]


def test_twenty_short_rules_beat_a_tree_of_twenty_leaves():
    X, y = load_letter()
    rules = rules_for(X[:3000], y[:3000])
    tree = DecisionTreeClassifier(max_leaf_nodes=20).fit(X[:3000].to_numpy(), y[:3000])
    assert len(rules) == 20
    assert rules.to_frame()["n_conditions"].max() <= 5
    assert rules.score(X[16000:], y[16000:]) > tree.score(X[16000:].to_numpy(), y[16000:]) + 0.08


@pytest.mark.parametrize("seed", range(0, 400, 100))
def test_sql_equals_predict(seed):
    X, y = odd_table(400, seed)
    rules = rules_for(X, y)
    assert len(rules) > 4
    for table in (X, odd_table(400, seed + 1, [*ODD, "unseen", "e\u0301"])[0]):
        assert in_sqlite(rules.to_sql(), table) == rules.predict(table).tolist()


@pytest.mark.parametrize("stored", [lambda X: X, lambda X: X.astype(float)], ids=["text", "real"])
def test_sql_knows_codes_however_they_are_stored(stored):
    X = pd.DataFrame({"code": pd.Categorical([1.0, 2.0, 3.0, np.nan] * 10)})
    y = ["a", "b", "a", "c"] * 10
    assert in_sqlite(rules_for(X, y).to_sql(), stored(X)) == y


def read_aloud(premise, cell):
    """What the words of one condition say of a cell, by Python's own reading of them."""
    if cell is None:
        return premise.endswith(("or missing)", "is missing"))
    words = re.sub(r"^\((.*) or missing\)$", r"\1", premise).replace(" = ", " == ")
    return eval(words.replace("missing", "None"), {"x": cell})


NUMBERS = [None, -1.0, 0.0, 0.3, 0.1 + 0.2, 0.31, 2.0, 2.5, 1e22]
LEVELS = [None, "a", "it's", "3", "03", "unseen"]
CONDITIONS = [
    *(
        Condition("x", "number", low, high, missing=missing)
        for low, high in itertools.combinations([-np.inf, 0.0, 0.1 + 0.2, 2.0, np.inf], 2)
        for missing in (False, True)
        if np.isfinite([low, high]).any() or not missing
    ),
    Condition("x", "number", np.inf, np.inf, missing=True),
    *(
        Condition("x", "category", levels=levels, negated=negated, missing=missing)
        for levels in [(), ("a",), ("3", "it's")]
        for negated, missing in itertools.product((False, True), repeat=2)
        if levels or negated != missing
    ),
]


@pytest.mark.parametrize("condition", CONDITIONS, ids=str)
def test_each_form_of_condition_does_what_it_says(condition):
    cells = LEVELS if condition.kind == "category" else NUMBERS
    schema, matrix = Schema.learn(pl.DataFrame({"x": cells[:-1]}))
    batch = Batch(schema, matrix, np.array([False, True]), np.zeros(len(matrix), int), None)
    rules, X = (
        RuleList([IfThen((condition,), 1), IfThen((), 0)], batch),
        pd.DataFrame({"x": cells}),
    )
    expected = [read_aloud(rules[0].premise, cell) for cell in cells]
    assert rules.predict(X).tolist() == in_sqlite(rules.to_sql(), X) == expected


def test_the_counts_are_of_the_rows_that_each_rule_answers():
    X, y = odd_table(300, 0)
    y[::7] = ODD[0]
    rules = rules_for(X, y)
    first = rules.apply(X)
    for place, row in enumerate(rules.to_frame().to_dicts()):
        assert row["support"] == np.mean(first == place) > 0
        assert row["precision"] == pytest.approx(np.mean(y[first == place] == row["prediction"]))


def test_needless_rules_conditions_and_bounds_go():
    schema, matrix = Schema.learn(np.array(list(itertools.product(range(5), repeat=2))))
    batch = Batch(schema, matrix, np.arange(3), np.zeros(25, int), None)
    over = [Condition("x0", "number", low=low) for low in range(5)]
    listed = [
        IfThen((Condition("x0", "number", 2, 9), Condition("x1", "number", high=7)), 1),
        IfThen((over[3],), 2),
        IfThen((over[1],), 0),
        IfThen((), 0),
    ]
    assert without_needless(listed, batch) == [IfThen((over[2],), 1), IfThen((), 0)]


@pytest.mark.parametrize("seed", range(12))
def test_the_climb_finds_the_best_test_of_a_column(seed):
    generator = np.random.default_rng(seed)
    cells = pd.Series(generator.integers(0, 6, 80)).mask(generator.random(80) < 0.2)
    schema, matrix = Schema.learn(cells.astype("category" if seed % 2 else float).to_frame("x"))
    bins = Binning.learn(schema.columns, matrix, round_cuts, FINE_BINS)
    benefit = generator.normal(size=80)
    climber = Climber(bins, bins_by_column(bins, matrix), 1e-4, bins.ordered)
    premise = climber.climb({}, benefit)
    sums = pd.Series(benefit).groupby(cells).sum().to_numpy()
    runs = [sums[first:last].sum() for first, last in itertools.combinations(range(7), 2)]
    missing = benefit[cells.isna()].sum()
    best = max(missing, (sums.clip(0).sum() if seed % 2 else max(runs)) + max(missing, 0))
    assert benefit[climber.cover(premise)].sum() == pytest.approx(best)
    assert 0 <= cost_of(premise) < 3e-4


def test_round_numbers_lie_in_their_gaps_at_any_scale():
    generator = np.random.default_rng(0)
    for scale in (1e-280, 1e-7, 1, 1e12, 1e290):
        for low, gap in generator.normal(size=(50, 2)).tolist():
            low, high = low * scale, (low + abs(gap)) * scale
            assert low <= roundest(low, high) < high
            assert 0.249 < (roundest(low, high, central=True) - low) / (high - low) < 0.751
    assert roundest(1.0, np.nextafter(1, 2)) == 1


@pytest.mark.parametrize("y", [["a"] * 4, [True, True, False, False], [7, 7, -1, -1]])
def test_tiny_tables_and_labels_of_any_type(y):
    X = pd.DataFrame({"x": [1, 2, 3, 4], "same": 1, "empty": np.nan})
    rules = rules_for(X, y, min_samples_leaf=1)
    assert rules.predict(X).tolist() == in_sqlite(rules.to_sql(), X) == y
    assert len(rules_for(X, y)) == 1
    assert len(rules_for(X, y, max_rules=1)) == 1


def test_a_wide_table_keeps_the_columns_that_matter():
    X = np.random.default_rng(0).random((300, 100))
    assert {one.column for one in rules_for(X, X[:, 90] > 0.5)[0].conditions} == {"x90"}


def test_bad_input_is_named():
    X, y = raw_table(40)
    model = FuzzyARTMAPClassifier().fit(X, y)
    for arguments, error, words in [
        ((model, X, y, 0), ValueError, "max_rules"),
        ((model, X, y, 5, 0), ValueError, "min_samples_leaf"),
        ((model, X, y[:5]), ValueError, "y has 5"),
        ((model, X[:0], y[:0]), ValueError, "0 rows"),
        ((model, X.drop(columns="size"), y), ValueError, "'size'"),
        ((DecisionTreeClassifier(), X, y), TypeError, "DecisionTreeClassifier"),
        ((FuzzyARTMAPClassifier(), X, y), NotFittedError, "not fitted"),
    ]:
        with pytest.raises(error, match=words):
            extract_rules(*arguments)


def test_the_command_prints_text_sql_and_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generator = np.random.default_rng(0)
    table = pd.DataFrame({ODD[3]: generator.choice(ODD[:4], 200), "[red]": generator.random(200)})
    table["noise"] = generator.random(200)
    table["y"] = np.where(
        table[ODD[3]] == ODD[3], ODD[0], np.where(table["[red]"] > 0.5, "$x^$", "b")
    )
    table.to_csv("t.csv", index=False)
    run("train", "t.csv", "--target", "y", "--model", "artmap", "--select", "--out", "m")
    printed = run("rules", "m", "t.csv", "--out", "r.sql").out
    assert all(text in printed for text in [f"{ODD[3]} ", "[red] ", ODD[0], "40 held-out rows"])
    sql = run("rules", "m", "t.csv", "--sql", "--test", "t.csv").out
    assert sql == (tmp_path / "r.sql").read_text()
    assert np.mean(in_sqlite(sql, table) == table["y"]) > 0.98
    duck = run("rules", "m", "t.csv", "--sql", "--dialect", "duckdb", "--out", "d.sql").out
    assert duck == (tmp_path / "d.sql").read_text()
    assert in_duckdb(duck, pl.from_pandas(table)) == in_sqlite(sql, table)
    assert (
        len(run("rules", "m", "t.csv", "--json", "--min-samples-leaf", "101").json()["rules"]) == 1
    )
    assert "t.csv is an input" in refusal("rules", "m", "t.csv", "--out", "t.csv")
    assert ".sql, .csv or .txt" in refusal("rules", "m", "t.csv", "--out", "r.xlsx")


def test_the_command_does_not_score_on_rows_that_the_model_learned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generator = np.random.default_rng(0)
    table = pl.DataFrame(generator.random((400, 5))).with_columns(y=generator.integers(0, 4, 400))
    table.write_csv("noise.csv")
    run("train", "noise.csv", "--target", "y", "--model", "artmap", "--out", "m")
    result = run("rules", "m", "noise.csv", "--json", "--max-rules", "5").json()
    assert len(result["rules"]) <= 5
    assert max(result["held_out"]["accuracy"], result["held_out"]["model_accuracy"]) < 0.42


@pytest.mark.parametrize("class_weight", ["balanced", {"bad": 12}])
@pytest.mark.parametrize("kind", [GroveClassifier, HierarchyClassifier])
def test_a_weighted_models_rules_keep_its_recall(kind, class_weight):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(12_000, 4))
    y = np.where(X[:, 0] + X[:, 1] + generator.logistic(size=len(X)) > 3.8, "bad", "good")
    model = kind(class_weight=class_weight, random_state=0).fit(X[:4000], y[:4000])
    rules, bad = extract_rules(model, X[:4000], y[:4000]), X[4000:][y[4000:] == "bad"]
    recall = np.mean(model.predict(bad) == "bad")
    assert recall > 0.5
    assert np.mean(rules.predict(bad) == "bad") == pytest.approx(recall, abs=0.1)


@pytest.mark.parametrize("odd", [slice(3), slice(-3, None)])
def test_no_rule_answers_under_five_rows_unless_asked(odd):
    X, y = np.arange(60.0)[:, None], np.array(["a"] * 30 + ["b"] * 30)
    y[odd] = "c"
    assert min(rule.n_rows for rule in rules_for(X, y)) >= 5
    assert min(rule.n_rows for rule in rules_for(X, y, min_samples_leaf=1)) == 3


def test_a_small_last_rule_goes_too():
    schema, matrix = Schema.learn(np.arange(20)[:, None])
    listed = [IfThen((Condition("x0", "number", high=high),), high) for high in (8, 17)]
    batch = Batch(schema, matrix, np.arange(20), np.zeros(20, int), None)
    assert pruned([*listed, IfThen((), 0)], batch, 5) == [listed[0], IfThen((), 17)]


def prices(rows=600):
    generator = np.random.default_rng(0)
    X = pl.DataFrame(
        {"area": generator.integers(20, 200, rows), "city": generator.choice(list("abc"), rows)}
    )
    return X, np.where(X["area"] > 100, np.where(X["city"] == "a", 950.5, 400), 120)


@pytest.mark.parametrize("kind", [GroveRegressor, PASSRegressor, FuzzyARTMAPRegressor])
def test_every_regressor_gives_the_true_rules(kind):
    X, y = prices()
    model = kind(random_state=0).fit(X, y)
    rules = extract_rules(model, X, y, max_rules=3)
    assert rules.agreement(model, X) > 0.95
    if kind is PASSRegressor:  # its own cut on the area is a little off, and the list follows it
        assert rules.score(X, y) > 0.98
        return
    assert rules.predict(X).tolist() == y.tolist()
    assert rules.score(X, y) == 1
    assert rules.to_frame()["mean_absolute_error"].to_list() == [0, 0, 0]
    assert re.search(r" 950\.5  \(support [0-9.]+%, error 0\)", str(rules))


@pytest.mark.parametrize("scale", [0, 1e-9, 1e12])
def test_a_rule_answers_the_mean_of_its_rows(scale):
    X = np.random.default_rng(0).random((400, 3))
    y = scale * (X[:, 0] + X[:, 1] ** 2)
    rules = extract_rules(GroveRegressor(6, random_state=0).fit(X, y), X, y)
    assert rules.score(X, y) > 0.9
    for place, rule in enumerate(rules):
        own = y[rules.apply(X) == place]
        assert rule.prediction == pytest.approx(own.mean(), abs=scale / 1000)
        assert rule.mean_absolute_error == pytest.approx(
            abs(own - rule.prediction).mean(), abs=0, rel=1e-9
        )


def test_the_command_gives_rules_for_a_number(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = prices()
    X.with_columns(price=y).write_csv("t.csv")
    for model in ("grove", "pass"):
        run("train", "t.csv", "--target", "price", "--model", model, "--out", model)
        result = run("rules", model, "t.csv", "--json").json()
        expected = extract_rules(load(model), X, y).predict(X).tolist()
        assert in_sqlite(result["sql"], X) == expected
        assert result["held_out"]["r2"] > 0.95
    assert "R²         1.000" in run("rules", "grove", "t.csv", "--test", "t.csv").out
