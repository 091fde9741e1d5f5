"""Every classifier beside its peers on the suite: defaults, one thread, the same splits."""

import pickle
import time

import numpy as np
import pandas as pd
from harness import arguments, geometric_mean, show, tables
from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from artgrove import FuzzyARTMAPClassifier, GroveClassifier, HierarchyClassifier, StepwiseSelector

# Ours and LightGBM take the raw frame. The others are handed one-hot columns, made off the clock.
RAW = {
    "grove": GroveClassifier,
    "LightGBM": lambda **seed: LGBMClassifier(reg_lambda=1, n_jobs=1, verbose=-1, **seed),
    "hierarchy": HierarchyClassifier,
    "network": FuzzyARTMAPClassifier,
    "classic": FuzzyARTMAPClassifier.classic,
    "hierarchy+select": lambda **seed: HierarchyClassifier(selector=StepwiseSelector(), **seed),
    "classic-tree": HierarchyClassifier.classic,
    "classic-tree+select": lambda **seed: HierarchyClassifier.classic(
        selector=StepwiseSelector(cv=8, step=0.2), **seed
    ),
}
ONE_HOT = {
    "forest": RandomForestClassifier,
    "extra-trees": ExtraTreesClassifier,
    "tree": DecisionTreeClassifier,
}
USUAL = ["grove", "forest", "extra-trees", "LightGBM", "hierarchy", "tree", "network", "classic"]


def with_wrong_labels(y, share, classes):
    generator = np.random.default_rng(0)
    others = (y + generator.integers(1, classes, len(y))) % classes
    return np.where(generator.random(len(y)) < share, others, y)


def trials(table, name, seeds, noise):
    X, classes = table.X if name in RAW else pd.DataFrame(table.one_hot()), table.y.max() + 1
    for train, test in table.splits():
        seen, unseen = (
            X.iloc[rows] if name in RAW else X.to_numpy()[rows] for rows in (train, test)
        )
        labels, truth = with_wrong_labels(table.y[train], noise, classes), table.y[test]
        for seed in range(seeds):
            model, shares = (RAW | ONE_HOT)[name](random_state=seed), np.zeros((len(test), classes))
            start = time.process_time()
            model.fit(seen, labels)
            fitted = time.process_time()
            shares[:, model.classes_] = model.predict_proba(unseen)
            done = time.process_time()
            yield {
                "table": table.name,
                "model": name,
                "accuracy": 100 * np.mean(shares.argmax(axis=1) == truth),
                "log loss": -np.log(shares[np.arange(len(test)), truth].clip(1e-15)).mean(),
                "fit ms": 1000 * (fitted - start),
                "predict ms": 1000 * (done - fitted),
                "MB": len(pickle.dumps(model)) / 1e6,
            }


def compare(title, group, models, seeds, noise=0):
    """Print and return each model's results on each table."""
    results = [
        trial for table in group for name in models for trial in trials(table, name, seeds, noise)
    ]
    means = pd.DataFrame(results).groupby(["table", "model"], sort=False).mean()
    show(f"{title}: accuracy", means["accuracy"].unstack(sort=False).reset_index(), 1)
    summaries = dict.fromkeys(means, geometric_mean) | {"accuracy": "mean", "log loss": "mean"}
    summary = means.groupby("model", sort=False).agg(summaries).reset_index()
    show("Means over the tables; geometric for time and size", summary)
    return means


def main():
    parser = arguments(__doc__)
    parser.add_argument("--models", nargs="*", default=USUAL, choices=[*RAW, *ONE_HOT])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument(
        "--noise", type=float, default=0, help="share of training labels made wrong"
    )
    options = parser.parse_args()
    suite = list(tables(options.data, only=options.only))
    for name in options.models:  # compiling is not part of the timing
        next(trials(min(suite, key=lambda table: table.X.size), name, 1, 0))
    compare("The suite", suite, options.models, options.seeds, options.noise)


if __name__ == "__main__":
    main()
