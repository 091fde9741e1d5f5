"""Novelty with a quarter of the classes left out, refusal rates, far rows, and what they cost."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
from harness import Table, arguments, seconds, show, tables
from real_tables import real_tables
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import MinMaxScaler

from artgrove import FuzzyARTMAPClassifier, GroveClassifier, HierarchyClassifier
from artgrove.novelty.reference_rows import ReferenceRows

MODELS = {
    "grove": partial(GroveClassifier, random_state=0),
    "hierarchy": partial(HierarchyClassifier, random_state=0),
    "network": partial(FuzzyARTMAPClassifier, random_state=0),
}
TEST_ROWS = 2000
STREAM_BATCH = 100
REAL_ROWS = 20_000
FEWEST_TESTED = 50  # rows of a class, for its share to be shown
UPDATES = 300


def hidden_classes(classes: int, draws: int, seed: int) -> list[np.ndarray]:
    """Quarters of the classes: every one if they are few, and otherwise some at random."""
    size, generator = max(round(classes / 4), 1), np.random.default_rng(seed)
    if comb(classes, size) <= 15:
        return [np.array(hidden) for hidden in combinations(range(classes), size)]
    return [generator.choice(classes, size, replace=False) for _ in range(draws)]


def detection(table: Table, draws: int, seed: int) -> dict:
    splits, numbers, found = table.splits(seed), table.filled(), defaultdict(list)
    for draw, hidden in enumerate(hidden_classes(table.y.max() + 1, draws, seed)):
        train, test = splits[draw % len(splits)]
        train, test = train[~np.isin(table.y[train], hidden)], test[:TEST_ROWS]
        y, novel = table.y[train], np.isin(table.y[test], hidden)
        scaled = MinMaxScaler().fit(numbers[train]).transform(numbers)
        scores = {}
        for name, power in (("nearest, L1", 1), ("nearest, L2", 2)):
            search = NearestNeighbors(n_neighbors=1, p=power, algorithm="brute").fit(scaled[train])
            scores[name] = search.kneighbors(scaled[test])[0][:, 0]
        forest = RandomForestClassifier(random_state=0).fit(scaled[train], y)
        scores["forest"] = -forest.predict_proba(scaled[test]).max(axis=1)
        for name, make in (MODELS | {"classic network": FuzzyARTMAPClassifier.classic}).items():
            scores[name] = make().fit(table.X.iloc[train], y).novelty(table.X.iloc[test])
        for name, score in scores.items():
            found[name].append(roc_auc_score(novel, score))
    means = {name: float(np.mean(values)) for name, values in found.items()}
    best = max(("nearest, L1", "nearest, L2", "forest"), key=means.__getitem__)
    leads = np.subtract(found["grove"], found[best])
    return {"table": table.name, **means, "grove ahead": f"{(leads >= 0).sum()} of {len(leads)}"}


def refused(model, X) -> np.ndarray:
    return np.equal(model.predict_or_abstain(X, 0.05), None)


def far_rows(X):
    """For each numeric column, a familiar row with that cell ten ranges above or below the data."""
    names = X.select_dtypes("number").columns
    far = X.iloc[np.arange(len(names))].astype(dict.fromkeys(names, float)).reset_index(drop=True)
    for row, name in enumerate(names):
        reach = 10 * (X[name].max() - X[name].min() or 1)
        far.loc[row, name] = X[name].max() + reach if row % 2 else X[name].min() - reach
    return far


def refusals(table: Table, seed: int) -> dict:
    found, far = defaultdict(list), []
    for train, test in table.splits(seed):
        X, y, unseen = table.X.iloc[train], table.y[train], table.X.iloc[test]
        models = {name: make().fit(X, y) for name, make in MODELS.items()}
        models["grove, streamed"] = streamed = MODELS["grove"]()
        order = np.random.default_rng(seed).permutation(len(y))
        for rows in np.array_split(order, max(len(y) // STREAM_BATCH, 1)):
            streamed.partial_fit(X.iloc[rows], y[rows])
        for name, model in models.items():
            found[name].extend(refused(model, unseen))
        far.extend(refused(models["grove"], far_rows(X)))
    rates = {name: 100 * float(np.mean(values)) for name, values in found.items()}
    return {"table": table.name, **rates, "far rows refused": f"{sum(far)} of {len(far)}"}


def worst_class(y: np.ndarray, refusals: np.ndarray) -> float:
    classes = pd.Series(refusals).groupby(y)
    return 100 * float(classes.mean()[classes.size() >= FEWEST_TESTED].max())


def by_class(table) -> dict:
    """Refusals on a real table as it is, with some rows repeated, and with later dates."""
    found, truth, dates = defaultdict(list), [], pd.Timestamp("2024-01-01")
    for train, test in table.splits():
        generator = np.random.default_rng(0)
        train, test = (generator.permutation(rows)[:REAL_ROWS] for rows in (train, test))
        repeated = np.r_[train, np.tile(train[: len(train) // 5], 4)]
        days = generator.integers(0, 365, len(table.y)) + 365 * np.isin(range(len(table.y)), test)
        dated = table.X.copy().assign(added_date=dates + pd.to_timedelta(days, "D"))
        cases = {"plain": (table.X, train), "repeats": (table.X, repeated), "later": (dated, train)}
        for name, (X, rows) in cases.items():
            grove = GroveClassifier(8, boosting=False, random_state=0)
            found[name].extend(refused(grove.fit(X.iloc[rows], table.y[rows]), X.iloc[test]))
        truth.extend(table.y[test])
    worst = {name: worst_class(np.array(truth), np.array(one)) for name, one in found.items()}
    return {"table": table.name, "all rows": 100 * float(np.mean(found["plain"])), **worst}


def updates(table: Table) -> dict:
    """Learn one row, then answer one, over and over."""
    train, test = table.splits()[0]
    found, X = {"table": table.name}, table.X
    for name in ("grove", "network"):
        model, times = MODELS[name]().fit(X.iloc[train], table.y[train]), []
        model.predict_or_abstain(X[:1])
        for row in test[:UPDATES]:
            one = X.iloc[[row]]
            learn = seconds(partial(model.partial_fit, one, table.y[[row]]), 1)
            times.append((learn, seconds(partial(model.predict_or_abstain, one), 1)))
        learn, answer = 1e3 * np.transpose(times)
        found[f"{name}: partial_fit"] = float(np.median(learn))
        found[f"{name}: answer"] = float(np.median(answer))
        found[f"{name}: answers over 2 ms"] = f"{(answer > 2).sum()} of {len(answer)}"
    return found


def costs(table: Table) -> dict:
    train, test = table.splits()[0]
    X, y, unseen = table.X.iloc[train], table.y[train], table.X.iloc[test]
    grove = MODELS["grove"]().fit(X, y)
    reference_rows, matrix = grove.state_.learner.reference_rows, grove._read(X)
    coding, labels = (
        grove.state_.learner.ensemble.forest.quantizer.coding,
        grove.classes_.searchsorted(y),
    )
    gather = seconds(lambda: ReferenceRows.gather(coding, matrix, labels, len(grove.classes_)), 9)

    def calibrate() -> None:
        reference_rows.forget_derived()
        grove.novelty_threshold()

    one, few = unseen[:1], unseen[:100]
    return {
        "table": table.name,
        "share of fit, %": 100 * gather / seconds(lambda: MODELS["grove"]().fit(X, y)),
        "reference rows, kB": (reference_rows.points.nbytes + reference_rows.labels.nbytes) // 1000,
        "first threshold, ms": 1e3 * seconds(calibrate),
        "novelty, µs a row": 1e6 * seconds(lambda: grove.novelty(unseen)) / len(unseen),
        "predict, µs a row": 1e6 * seconds(lambda: grove.predict(unseen)) / len(unseen),
        "one row's answer, ms": 1e3 * seconds(lambda: grove.predict_or_abstain(one), 20),
        "explain, ms a row": 1e3 * seconds(lambda: grove.explain(few), 2) / len(few),
    }


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("part", choices=["detection", "refusals", "classes", "updates", "costs"])
    parser.add_argument("--draws", type=int, default=10, help="quarters to leave out")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--folds", action="store_true", help="in place of the published splits")
    options = parser.parse_args()
    chosen = list(tables(options.data, only=options.only))
    chosen = [replace(one, train_rows=None) for one in chosen] if options.folds else chosen
    if options.part == "detection":
        rows = [detection(one, options.draws, options.seed) for one in chosen if one.y.max() > 2]
        show("AUROC for rows of classes left out", rows, 3)
    elif options.part == "refusals":
        show("Familiar rows refused, %", [refusals(one, options.seed) for one in chosen], 1)
    elif options.part == "classes":
        rows = [by_class(one) for one in real_tables(options.data, ["classification"])]
        show("Familiar rows refused, %: in all, and in the class with the most", rows, 1)
    elif options.part == "updates":
        show("Median CPU time for one row, ms", [updates(one) for one in chosen])
    else:
        show("CPU time of the grove", [costs(one) for one in chosen], 1)
