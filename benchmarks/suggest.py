"""Labels that `suggest` chooses against random ones: 20 random rows, then nine updates of 20."""

from itertools import islice

import numpy as np
import pandas as pd
from harness import arguments, show, tables
from real_tables import real_tables

from artgrove import GroveClassifier, GroveRegressor

BATCH, LABELS = 20, 200
MOST_ROWS = 10_000  # to choose from, and to score on
REAL_TABLES = 9  # the first ones, to keep the run short
TUNED_ON = ("letter", "satellite", "shuttle", "dna", "spam")


def scores(table, kind, seed):
    train, test = (np.random.default_rng(seed).permutation(rows) for rows in table.splits()[0])
    train, test, X, y = train[:MOST_ROWS], test[:MOST_ROWS], table.X, table.y

    def fitted(count):
        return kind(random_state=seed).fit(X.iloc[train[:count]], y[train[:count]])

    model, unlabelled = fitted(BATCH), train[BATCH:]
    for _ in range(LABELS // BATCH - 1):
        places = model.suggest(X.iloc[unlabelled], BATCH)
        model.partial_fit(X.iloc[unlabelled[places]], y[unlabelled[places]])
        unlabelled = np.delete(unlabelled, places)
    models = {f"{count} random": fitted(count) for count in (LABELS, 2 * LABELS)}
    models[f"{LABELS} suggested"] = model
    return {name: 100 * one.score(X.iloc[test], y[test]) for name, one in models.items()}


def compare(title, chosen, kind, options):
    rows = {
        table.name: pd.DataFrame(scores(table, kind, seed) for seed in range(options.seeds)).mean()
        for table in chosen
        if len(table.splits()[0][0]) >= 2.5 * LABELS
        and (not options.only or table.name in options.only)
    }
    if rows:
        frame = pd.DataFrame(rows).T
        frame.loc["mean"] = frame.mean()
        show(title, frame.reset_index(names="table"), 1)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    data = options.data
    others = (table for table in tables(data) if table.name not in TUNED_ON)
    compare("Accuracy, five tables", tables(data, only=TUNED_ON), GroveClassifier, options)
    compare("Accuracy, the rest of the suite", others, GroveClassifier, options)
    real = islice(real_tables(data, ["classification"]), REAL_TABLES)
    compare("Accuracy, real tables", real, GroveClassifier, options)
    compare("R² in percent", real_tables(data, ["regression"]), GroveRegressor, options)


if __name__ == "__main__":
    main()
