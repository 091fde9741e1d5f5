"""Rule lists beside a 20-leaf tree and FIGS, their SQL against `predict`, and their time."""

import sqlite3
import time
from contextlib import closing

import numpy as np
import pandas as pd
from harness import Table, arguments, show, tables
from sklearn.tree import DecisionTreeClassifier

import artgrove

MODELS = {
    "grove": artgrove.GroveClassifier,
    "hierarchy": artgrove.HierarchyClassifier,
    "artmap": artgrove.FuzzyARTMAPClassifier,
}
SIZE = 20


def own_results(table: Table, model_name: str, train: np.ndarray, test: np.ndarray) -> dict:
    X, y, X_test, y_test = table.X.iloc[train], table.y[train], table.X.iloc[test], table.y[test]
    model = MODELS[model_name](random_state=0).fit(X, y)
    start = time.process_time()
    rules = artgrove.extract_rules(model, X, y, SIZE)
    seconds = time.process_time() - start
    return {
        "list": 100 * rules.score(X_test, y_test),
        "model": 100 * model.score(X_test, y_test),
        "agreement": 100 * rules.agreement(model, X_test),
        "rules": len(rules),
        "conditions": np.mean([rule.n_conditions for rule in rules][:-1] or 0),
        "seconds": seconds,
        "SQL differs": int((in_sqlite(rules.to_sql(), table.X) != rules.predict(table.X)).sum()),
    }


def in_sqlite(sql: str, X: pd.DataFrame) -> np.ndarray:
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("t", database, index=False)
        return np.array([answer for (answer,) in database.execute(f"SELECT {sql} FROM t")])


def peer_results(table: Table, train: np.ndarray, test: np.ndarray, figs: bool) -> dict:
    peers = {"tree": (DecisionTreeClassifier(max_leaf_nodes=SIZE, random_state=0), table.one_hot())}
    if figs:
        from imodels import FIGSClassifier

        peers["FIGS"] = FIGSClassifier(max_rules=SIZE, random_state=0), table.filled()
    return {
        name: 100 * np.mean(peer.fit(X[train], table.y[train]).predict(X[test]) == table.y[test])
        for name, (peer, X) in peers.items()
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--model", choices=MODELS, default="grove")
    parser.add_argument("--no-figs", action="store_true")
    options = parser.parse_args()
    rows = {}
    for table in tables(options.data, only=options.only):
        twins = table.X.columns.str.lower().duplicated()  # SQLite cannot tell `a` from `A`
        table.X.columns = table.X.columns.where(~twins, table.X.columns + "_2")
        folds = [
            peer_results(table, *split, not options.no_figs)
            | own_results(table, options.model, *split)
            for split in table.splits()
        ]
        rows[table.name] = pd.DataFrame(folds).mean()
    results = pd.DataFrame(rows).T
    results.loc["mean"] = results.mean()
    show(f"Rules from the {options.model}", results.reset_index(names="table"), digits=1)


if __name__ == "__main__":
    main()
