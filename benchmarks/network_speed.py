"""The classic network against artlib's C++ network: same parameters, one thread, public methods."""

from functools import partial

import numpy as np
from artlib.optimized.backends.cpp.FuzzyARTMAP import FuzzyARTMAP
from harness import arguments, geometric_mean, seconds, show, tables
from numba import njit

from artgrove import FuzzyARTMAPClassifier
from artgrove.encoding.features import encode
from artgrove.kernels.boxes import BLOCK, new_search, scan

LARGE = [("letter", 0.85), ("satellite", 0.93), ("spam", 0.99), ("dna", 0.8), ("shuttle", 0.998)]
SMALL = [("shuttle", 0.0), ("satellite", 0.0), ("spam", 0.0), ("vehicle", 0.0), ("glass", 0.0)]


def compare(table, vigilance):
    X, (train, test) = table.filled(), table.splits()[0]
    X = (X - X[train].min(axis=0)) / np.maximum(np.ptp(X[train], axis=0), 1e-12)
    X, y = X.clip(0, 1), table.y
    ours = FuzzyARTMAPClassifier.classic(vigilance=vigilance)
    times = []
    # artlib is handed its complement code ready-made; our scaling is inside the timed calls.
    for model, data in [(FuzzyARTMAP(vigilance, 0.001, 1.0), np.hstack([X, 1 - X])), (ours, X)]:
        fit = seconds(partial(model.fit, data[train], y[train]))
        predict = seconds(partial(model.predict, data[test]))
        rows = [(data[[row]], y[[row]]) for row in train[:40]]
        one = seconds(lambda: [model.predict(x) for x, _ in rows])  # noqa: B023
        learn = seconds(lambda: [model.partial_fit(*row) for row in rows])  # noqa: B023
        times.append(np.array([fit, predict, one, learn]))
    names = ["fit", "predict", "predict one row", "partial_fit one row"]
    about = {"table": table.name, "vigilance": str(vigilance), "features": X.shape[1]}
    about["categories"] = ours.fit(X[train], y[train]).n_categories_
    return about | dict(zip(names, times[0] / times[1], strict=True)), ours, X[test]


@njit
def scan_all(boxes, rows):
    search = new_search(boxes, 1)
    for first in range(0, len(rows), BLOCK):
        scan(boxes, rows, first, search)


def scan_rate(model, X):
    network = model.state_.network
    rows = encode(network.coding, X)[0]
    work = len(X) * model.n_categories_ * X.shape[1] / 1e9
    return {
        "scan, 10⁹/s": work / seconds(partial(scan_all, network._compiled.boxes, rows)),
        "predict, 10⁹/s": work / seconds(partial(model.predict, X)),
    }


def main():
    found = {table.name: table for table in tables(arguments(__doc__).parse_args().data)}
    large = []
    for name, vigilance in LARGE:
        ratios, model, X = compare(found[name], vigilance)
        large.append(ratios | scan_rate(model, X))
    show("Times as fast as artlib, large networks", large, 0)
    for step in ("fit", "predict"):
        print(f"{step}: geometric mean {geometric_mean(row[step] for row in large):.0f}x")
    show("Small networks", [compare(found[name], vigilance)[0] for name, vigilance in SMALL], 1)


if __name__ == "__main__":
    main()
