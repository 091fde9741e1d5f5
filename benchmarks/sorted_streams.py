"""Streams in a bad order beside shuffled ones, and what is learned once rows are not all kept."""

import numpy as np
import pandas as pd
from harness import arguments, show, tables

from artgrove import GroveClassifier, GroveRegressor

BATCH = 50
TABLES = ("letter", "satellite", "shuttle", "spam", "dna", "vehicle", "vowel", "soybean")
MOST_ROWS = 8000


def streamed(model, X, y, order):
    take = X.iloc if isinstance(X, pd.DataFrame) else X
    for rows in np.split(order, range(BATCH, len(order), BATCH)):
        model.partial_fit(take[rows], y[rows])
    return model


def class_by_class(table):
    (train, test), X, y = table.splits()[0], table.X, table.y
    shuffled = np.random.default_rng(0).permutation(train)[:MOST_ROWS]
    row = {"Table": table.name}
    for name, order in ("Shuffled", shuffled), ("By class", shuffled[y[shuffled].argsort()]):
        models = (streamed(GroveClassifier(random_state=seed), X, y, order) for seed in range(2))
        row[name] = 100 * np.mean([model.score(X.iloc[test], y[test]) for model in models])
    return row | {"Difference": row["By class"] - row["Shuffled"]}


def noisy_wave(rows):
    """The noise grows with the first column."""
    rng = np.random.default_rng(rows)
    X = rng.random((rows, 3))
    noise = (0.2 + 0.4 * X[:, 0]) * rng.normal(size=rows)
    return X, 8 * X[:, 0] + np.sin(12 * X[:, 0]) + X[:, 1] + noise


def intervals(rows, megabytes):
    (X, y), (new_X, new_y) = noisy_wave(rows), noisy_wave(4001)
    orders = {"Shuffled": np.arange(rows), "By x": X[:, 0].argsort(), "By target": y.argsort()}
    row = {"Rows": rows, "max_megabytes": megabytes}
    for name, order in orders.items():
        model = streamed(GroveRegressor(max_megabytes=megabytes, random_state=0), X, y, order)
        low, high = model.predict_interval(new_X).T
        row[name] = f"{np.mean((low <= new_y) & (new_y <= high)):.0%}, {np.mean(high - low):.2f}"
    return row


if __name__ == "__main__":
    given = arguments(__doc__).parse_args()
    sizes = (2000, 180), (5000, 180), (12_000, 180), (5000, 1), (12_000, 1)
    show("Coverage of 90% intervals, and their mean width", [intervals(*size) for size in sizes])
    suite = tables(given.data, only=given.only or TABLES)
    show("Accuracy after one pass, %", list(map(class_by_class, suite)), 1)
