"""Trials a second against xcsf, and the regressors beside LightGBM on tables of several sizes."""

import argparse

import numpy as np
import pandas as pd
from harness import seconds, show
from lightgbm import LGBMRegressor
from sklearn.metrics import root_mean_squared_error
from threadpoolctl import threadpool_limits

from artgrove import FuzzyARTMAPRegressor, PASSRegressor
from artgrove.datasets import pattern_task

SHAPES = {"small": (500, 20), "wide": (1000, 2000), "long": (1_000_000, 20)}
UNSEEN = 6000


def trial_rates(size, trials):
    from diffuse_figure import new_xcsf

    X, y = pattern_task("I").sample(500, 0)
    X = X.astype(float)
    model = PASSRegressor.classic(
        width=0.3, max_rules=size, epochs=trials // len(y), random_state=0
    )
    own = seconds(lambda: model.fit(X, y), 5)
    peer = seconds(lambda: new_xcsf(12, 1, size, trials, 1).fit(X, y[:, None], verbose=False))
    rates = {"PASS": f"{trials / own:,.0f}", "xcsf": f"{trials / peer:,.0f}"}
    return {"population": size, "trials": f"{trials:,}", **rates, "ratio": peer / own}


def few_columns(rng, rows, columns):
    """Friedman's first function of five columns."""
    X = rng.random((rows, columns))
    a, b, c, d, e = X[:, :: columns // 5].T[:5]
    return X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(
        size=rows
    )


def weak_columns(rng, rows, columns):
    """A linear function of up to 200 columns."""
    slopes = rng.normal(size=columns) * (rng.permutation(columns) < 200)
    X = rng.normal(size=(rows, columns))
    return X, X @ slopes / np.linalg.norm(slopes) + 0.5 * rng.normal(size=rows)


def correlated_columns(rng, rows, columns):
    """Every column is a noisy mix of eight factors, three of which set the target."""
    loadings = rng.normal(size=(8, columns))
    factors = rng.normal(size=(rows, 8))
    X = factors @ loadings + 4 * rng.normal(size=(rows, columns))
    return X, factors[:, 0] + abs(factors[:, 1]) + 0.5 * factors[:, 2] + 0.3 * rng.normal(size=rows)


def levels(rng, rows, columns):
    """Columns of 2 to 20 levels. Six have effects, and two more act together."""
    sizes = np.resize([3, 5, 8, 12, 4, 20, 2], columns)
    effects = rng.normal(size=(6, 20))
    codes = rng.integers(sizes, size=(rows, columns), dtype=np.int8)
    y = sum(effects[k, codes[:, 3 * k]] for k in range(6)) + 2.0 * (codes[:, 1] < 2) * (
        codes[:, 2] < 4
    )
    names = np.array(list("abcdefghijklmnopqrst"))
    X = pd.DataFrame(
        {
            f"x{k}": pd.Categorical.from_codes(codes[:, k], names[:size])
            for k, size in enumerate(sizes)
        }
    )
    return X, y + rng.normal(size=rows)


TABLES = {
    "few": few_columns,
    "weak": weak_columns,
    "correlated": correlated_columns,
    "levels": levels,
}
MODELS = {
    "LightGBM": lambda: LGBMRegressor(n_jobs=1, verbose=-1),
    "PASS": lambda: PASSRegressor(random_state=0),
    "ARTMAP": lambda: FuzzyARTMAPRegressor(random_state=0),
}


def measure(model, X, y):
    (X, y), (unseen, targets) = (X[:-UNSEEN], y[:-UNSEEN]), (X[-UNSEEN:], y[-UNSEEN:])
    found = {"fit, s": seconds(lambda: model.fit(X, y), 1)}
    found["RMSE"] = f"{root_mean_squared_error(targets, model.predict(unseen)):.3f}"
    found["predict, µs a row"] = f"{1e6 * seconds(lambda: model.predict(unseen), 1) / UNSEEN:.0f}"
    found["one row, ms"] = 1e3 * seconds(lambda: model.predict(unseen[:1]))
    if hasattr(model, "partial_fit"):
        low, high = model.predict_interval(unseen).T
        found["covered, %"] = 100 * np.mean((low <= targets) & (targets <= high))
        found["width"] = f"{np.mean(high - low):.2f}"
        found["add a row, ms"] = (
            f"{1e3 * seconds(lambda: model.partial_fit(unseen[:1], targets[:1])):.0f}"
        )
        tenth = slice(len(y) // 10)
        found["add a tenth, s"] = seconds(lambda: model.partial_fit(X[tenth], y[tenth]), 1)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["trials", *SHAPES])
    parser.add_argument("--only", nargs="*", default=list(TABLES), choices=TABLES)
    options = parser.parse_args()
    if options.what == "trials":
        runs = [(50, 2000), (50, 100_000), (200, 100_000), (1000, 20_000)]
        show("Trials a second, through fit", [trial_rates(*run) for run in runs], digits=1)
        return
    for build in MODELS.values():
        build().fit(*pattern_task("II").sample(200, 0))  # compiles
    (rows, columns), results = SHAPES[options.what], []
    for table in options.only:
        X, y = TABLES[table](np.random.default_rng(0), rows + UNSEEN, columns)
        for name, build in MODELS.items():
            results.append({"table": table, "model": name} | measure(build(), X, y))
    show(f"{rows:,} x {columns:,}", pd.DataFrame(results).astype(object).fillna(""), digits=1)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
