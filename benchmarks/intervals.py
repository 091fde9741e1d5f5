"""Coverage and width of 90% intervals on real tables, beside a conformal tree and LightGBM."""

import time

import lightgbm
import numpy as np
from harness import arguments, geometric_mean, show, tables
from sklearn.tree import DecisionTreeRegressor

from artgrove import FuzzyARTMAPRegressor, PASSRegressor

COVERAGE = 0.9


def ours(estimator):
    def intervals(table, train, test, seed):
        model = estimator(coverage=COVERAGE, random_state=seed)
        return model.fit(table.X.iloc[train], table.y[train]).predict_interval(table.X.iloc[test])

    return intervals


def conformal(bounds):
    """Fit on three quarters of the rows, and widen by the conformal quantile of the others."""

    def intervals(table, train, test, seed):
        held, fitted = np.split(np.random.default_rng(seed).permutation(train), [len(train) // 4])
        ends, y = bounds(table, fitted, np.r_[held, test], seed), table.y[held]
        excess = np.sort(np.maximum(ends[: len(y), 0] - y, y - ends[: len(y), 1]))
        return ends[len(y) :] + excess[int(np.ceil((len(y) + 1) * COVERAGE)) - 1] * np.array(
            [-1, 1]
        )

    return intervals


def tree(table, train, test, seed):
    X, model = table.one_hot(), DecisionTreeRegressor(max_leaf_nodes=50, random_state=seed)
    return np.tile(model.fit(X[train], table.y[train]).predict(X[test])[:, None], 2)


def quantile_boosting(table, train, test, seed):
    X, ends = table.one_hot(), []
    for level in (0.5 - COVERAGE / 2, 0.5 + COVERAGE / 2):
        settings = {"objective": "quantile", "alpha": level, "verbose": -1, "num_threads": 1}
        data = lightgbm.Dataset(X[train], table.y[train].astype(float))
        ends.append(lightgbm.train(settings | {"seed": seed}, data).predict(X[test]))
    return np.column_stack(ends)


METHODS = {
    "tree": conformal(tree),
    "PASS": ours(PASSRegressor),
    "ARTMAP": ours(FuzzyARTMAPRegressor),
    "LightGBM": quantile_boosting,
    "LightGBM, conformal": conformal(quantile_boosting),
}


def measure(method, table, seeds):
    """Coverage in per cent, mean width and seconds for a fold, over five folds for each seed."""
    results = []
    for seed in range(seeds):
        for train, test in table.splits(seed):
            start = time.process_time()
            (low, high), y = method(table, train, test, seed).T, table.y[test]
            covered = 100 * np.mean((low <= y) & (y <= high))
            results.append([covered, np.nanmean(high - low), time.process_time() - start])
    return np.mean(results, axis=0)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--methods", nargs="*", default=list(METHODS), choices=METHODS)
    options = parser.parse_args()
    rows, ratios = [], {name: [] for name in dict.fromkeys(["tree", *options.methods])}
    for table in tables(options.data, "regression", options.only):
        results = {name: measure(METHODS[name], table, options.seeds) for name in ratios}
        rows.append({"table": f"{table.name} ({len(table.y):,} x {table.X.shape[1]})"})
        for name, (covered, width, spent) in results.items():
            ratios[name].append(width / results["tree"][1])
            rows[-1][name] = f"{covered:.1f}%, {ratios[name][-1]:.2f}, {spent:.2f} s"
    rows.append({"table": "geometric mean"} | {n: geometric_mean(r) for n, r in ratios.items()})
    show("Rows covered, mean width over the tree's, and CPU time to fit and predict", rows)


if __name__ == "__main__":
    main()
