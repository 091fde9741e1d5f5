"""Trials a second against xcsf, and what the regressors take to fit and predict."""

import numpy as np
import pandas as pd
from diffuse_figure import new_xcsf
from harness import seconds, show

from artgrove import FuzzyARTMAPRegressor, PASSRegressor
from artgrove.datasets import pattern_task


def trial_rates(size, trials):
    X, y = pattern_task("I").sample(500, 0)
    X = X.astype(float)
    model = PASSRegressor.classic(
        width=0.3, max_rules=size, epochs=trials // len(y), random_state=0
    )
    own = seconds(lambda: model.fit(X, y), 5)
    peer = seconds(lambda: new_xcsf(12, 1, size, trials, 1).fit(X, y[:, None], verbose=False))
    rates = {"PASS": f"{trials / own:,.0f}", "xcsf": f"{trials / peer:,.0f}"}
    return {"population": size, "trials": f"{trials:,}", **rates, "ratio": peer / own}


def smooth_table(rows):
    """Friedman's first function, among 30 columns."""
    rng = np.random.default_rng(0)
    X = rng.random((rows, 30))
    a, b, c, d, e = X.T[:5]
    return X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(
        size=rows
    )


def times(kind, name, X, y):
    model, frame = kind(random_state=0), pd.DataFrame(X)
    return {
        "model": kind.__name__,
        "table": name,
        "fit, s": seconds(lambda: model.fit(X, y), 3 if len(y) <= 500 else 1),
        "predict_interval, µs a row": 1e6 * seconds(lambda: model.predict_interval(X), 1) / len(y),
        "from a frame": 1e6 * seconds(lambda: model.predict_interval(frame), 1) / len(y),
        "one row, ms": 1e3 * seconds(lambda: model.predict_interval(X[:1]), 20),
        "partial_fit of one row, ms": 1e3 * seconds(lambda: model.partial_fit(X[:1], y[:1])),
    }


def main():
    runs = [(50, 2000), (50, 100_000), (200, 100_000), (1000, 20_000)]
    show("Trials a second, through fit", [trial_rates(*run) for run in runs], digits=1)
    tables = {"task I, 500 x 12": pattern_task("I").sample(500, 0)}
    tables |= {f"{rows:,} x 30": smooth_table(rows) for rows in (500, 10_000, 100_000)}
    kinds = (PASSRegressor, FuzzyARTMAPRegressor)
    show("Defaults", [times(kind, name, *tables[name]) for kind in kinds for name in tables])


if __name__ == "__main__":
    main()
