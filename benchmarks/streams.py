"""Streams, one row at a time and in batches of 50, beside river's adaptive random forest."""

import time
from functools import partial

import numpy as np
import pandas as pd
from drift_streams import class_streams, number_streams
from harness import arguments, geometric_mean, show, tables
from river.forest import ARFClassifier, ARFRegressor
from sklearn.ensemble import RandomForestClassifier

from artgrove import GroveClassifier, GroveRegressor, HierarchyClassifier

BATCH = 50


class River:
    """river's forest, with its defaults, behind the two methods that are used here."""

    def __init__(self):
        self.forest = ARFClassifier(seed=0)

    def partial_fit(self, X, y):
        for row, label in zip(X.tolist(), y.tolist(), strict=True):
            self.forest.learn_one(dict(enumerate(row)), label)

    def predict(self, X):
        return np.array([self.forest.predict_one(dict(enumerate(row))) for row in X.tolist()])


def one_pass(model, X, y, train, test):
    """Accuracy on the test rows, and rows learned a second."""
    take = X.iloc if isinstance(X, pd.DataFrame) else X
    batches = [(take[rows], y[rows]) for rows in np.split(train, range(BATCH, len(train), BATCH))]
    start = time.process_time()
    for batch in batches:
        model.partial_fit(*batch)
    rate = len(train) / (time.process_time() - start)
    return 100 * np.mean(model.predict(take[test]) == y[test]), rate


def steady(table, with_river):
    train, test = table.splits()[0]
    train, y, numbers = np.random.default_rng(0).permutation(train), table.y, table.filled()
    by_class = train[y[train].argsort(kind="stable")]
    forest = RandomForestClassifier(random_state=0).fit(numbers[train], y[train])
    row = {"table": table.name, "batch forest": 100 * forest.score(numbers[test], y[test])}
    row["grove"], row["grove rows/s"] = one_pass(
        GroveClassifier(random_state=0), table.X, y, train, test
    )
    row["grove, arrays, rows/s"] = one_pass(
        GroveClassifier(random_state=0), numbers, y, train, test
    )[1]
    row["60 voters"] = one_pass(GroveClassifier(60, random_state=0), table.X, y, train, test)[0]
    row["grove, sorted"] = one_pass(GroveClassifier(random_state=0), table.X, y, by_class, test)[0]
    for name, order in (("hierarchy", train), ("hierarchy, sorted", by_class)):
        row[name] = one_pass(HierarchyClassifier(random_state=0), table.X, y, order, test)[0]
    if with_river:
        row["river"], row["river rows/s"] = one_pass(River(), numbers, y, train, test)
    return row


def drifting(table, with_river):
    """Accuracy on each batch before it is learned, after the labels rotate at row 2,000."""
    order = np.random.default_rng(0).permutation(len(table.y))[:3500]
    X, y = table.filled()[order], table.y[order]
    y[2000:] = (y[2000:] + 1) % (table.y.max() + 1)
    models = {"grove, drift": GroveClassifier(drift=True, random_state=0)}
    models |= {"grove": GroveClassifier(random_state=0)} | (
        {"river": River()} if with_river else {}
    )
    for name, model in models.items():
        right = np.zeros(len(y))
        for start in range(0, len(y), BATCH):
            rows = slice(start, start + BATCH)
            if start >= 1500:
                right[rows] = 100 * (model.predict(X[rows]) == y[rows])
            model.partial_fit(X[rows], y[rows])
        windows = {
            "before": (1500, 2000),
            "0-250": (2000, 2250),
            "250-500": (2250, 2500),
            "500-1000": (2500, 3000),
        }
        yield {"model": name} | {
            title: right[slice(*rows)].mean() for title, rows in windows.items()
        }


def row_by_row(predict, learn, rows, targets):
    """Each row but the first is predicted and then learned. Also the rows a second."""
    start, answers = time.process_time(), []
    learn(rows[0], targets[0])
    for row, target in zip(rows[1:], targets[1:], strict=True):
        answers.append(predict(row))
        learn(row, target)
    rate = len(rows) / (time.process_time() - start)
    return np.ravel(answers), rate


def best_run(make, methods, rows, targets):
    """A run of under half a second is easily disturbed, so the best of three counts."""
    runs = []
    while len(runs) < 3 and not (runs and runs[0][1] < 2 * len(rows)):
        model = make()
        runs.append(row_by_row(*(getattr(model, name) for name in methods), rows, targets))
    return max(runs, key=lambda run: run[1])


def prequential(name, X, y):
    """Accuracy in percent, or RMSE. Each library gets its own form of row, made beforehand."""
    numeric, frame = y.dtype.kind == "f", pd.DataFrame(X).add_prefix("x")
    grove = partial(GroveRegressor if numeric else GroveClassifier, random_state=0)
    river = partial(ARFRegressor if numeric else ARFClassifier, seed=0)
    own, arrays, targets = ("predict", "partial_fit"), list(X[:, None]), list(y[:, None])
    frames = [frame.iloc[row : row + 1] for row in range(len(y))]
    records = [dict(enumerate(row)) for row in X.tolist()]
    peer, peer_rate = best_run(river, ("predict_one", "learn_one"), records, y.tolist())
    runs = {
        "drift": best_run(partial(grove, drift=True), own, arrays, targets),
        "no drift": best_run(grove, own, arrays, targets),
        "drift, frames": best_run(partial(grove, drift=True), own, frames, targets),
    }
    answers = {"drift": runs["drift"][0], "river": peer, "last target": y[:-1]}
    scores = {
        model: np.sqrt(np.mean((found - y[1:]) ** 2)) if numeric else 100 * np.mean(found == y[1:])
        for model, found in answers.items()
    }
    ratios = {f"{how} ÷ river": rate / peer_rate for how, (_, rate) in runs.items()}
    return {"stream": name} | scores | {"river rows/s": int(peer_rate)} | ratios


def one_at_a_time(data):
    for title, streams in (("accuracy", class_streams(data)), ("RMSE", number_streams())):
        streams = list(streams)
        name, X, y = streams[-1]
        prequential(name, X[:600], y[:600])  # compiles
        show(f"One row at a time, {title}", [prequential(*stream) for stream in streams])


def main():
    parser = arguments(__doc__)
    parser.add_argument("--without-river", action="store_true")
    parser.add_argument("--by-row", action="store_true", help="drifting streams, row by row")
    options = parser.parse_args()
    if options.by_row:
        one_at_a_time(options.data)
        return
    suite = [table for table in tables(options.data, only=options.only) if len(table.y) >= 2000]
    one_pass(GroveClassifier(), suite[0].X, suite[0].y, np.arange(1500), np.arange(9))  # compiles
    rows = pd.DataFrame(steady(table, not options.without_river) for table in suite)
    means = {
        name: geometric_mean(rows[name]) if "/s" in name else rows[name].mean()
        for name in rows.columns[1:]
    }
    show("One pass", [*rows.to_dict("records"), {"table": "mean"} | means], 1)
    drifts = pd.DataFrame(
        row for table in suite for row in drifting(table, not options.without_river)
    )
    show(
        "Rows after an abrupt drift, mean over the tables",
        drifts.groupby("model").mean().reset_index(),
        1,
    )


if __name__ == "__main__":
    main()
