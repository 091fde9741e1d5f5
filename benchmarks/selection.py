"""Stepwise selection: decoys dropped, speed against mlxtend, the 1996 case and a wide table."""

import io
import json
import time
from contextlib import redirect_stdout, suppress
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from harness import arguments, seconds, show, tables
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from artgrove import FuzzyARTMAPClassifier, StepwiseSelector
from artgrove.cli import main

classic = FuzzyARTMAPClassifier.classic
WIDTH, TRAINED, UNSEEN = 56, 200, 2000
SPEED_CASES = {  # rows, columns, and whether the splits are 30 random ones or 5 folds
    "vehicle": (200, 20, False),
    "glass": (150, 9, True),
    "pima": (500, 8, False),
    "income": (1000, 13, False),
    "letter": (4000, 16, False),
    "shuttle": (20_000, 9, False),
}


def padded(table, seed, width=WIDTH, trained=TRAINED):
    """The table's rows in a random order, cut to `width` or padded with shuffled columns."""
    generator = np.random.default_rng(seed)
    rows = generator.permutation(len(table.y))[: trained + UNSEEN]
    real = table.X.iloc[rows, :width].reset_index(drop=True)
    decoys = {
        f"decoy {place}": real.iloc[:, place % real.shape[1]].array[
            generator.permutation(len(rows))
        ]
        for place in range(width - real.shape[1])
    }
    return pd.concat([real, pd.DataFrame(decoys)], axis=1), table.y[rows]


def unseen_accuracy(model, X, y, kept, trained):
    X = X.loc[:, kept]
    return 100 * model.fit(X[:trained], y[:trained]).score(X[trained:], y[trained:])


def decoys(options):
    rows = []
    for table in tables(options.data, only=options.only):
        real = table.X.shape[1]
        if real > 36 or len(table.y) < 350:
            continue
        for seed in range(options.repeats):
            X, y = padded(table, seed)
            selector = StepwiseSelector(evaluator=options.evaluator, random_state=seed)
            kept = selector.fit(X[:TRAINED], y[:TRAINED]).get_support()
            before, after, ideal = (
                unseen_accuracy(classic(), X, y, columns, TRAINED)
                for columns in (np.ones(WIDTH, bool), kept, np.arange(WIDTH) < real)
            )
            result = {"table": table.name, "real": real, "kept": kept.sum()}
            result |= {"decoys dropped, %": 100 * (1 - kept[real:].mean()), "all 56": before}
            rows.append(result | {"real only": ideal, "chosen": after, "gain": after - before})
    means = pd.DataFrame(rows).groupby("table", sort=False).mean()
    means.loc["mean"] = means.mean()
    show(f"Decoys, evaluator={options.evaluator!r}", means.reset_index(), 1)


def against_mlxtend(estimator, X, y, splits, **parameters):
    """mlxtend's floating backward search and ours, with one classifier and one list of splits."""
    from mlxtend.feature_selection import SequentialFeatureSelector

    ours = StepwiseSelector(estimator, cv=splits, **parameters)
    peer = SequentialFeatureSelector(
        estimator, k_features="parsimonious", forward=False, floating=True, cv=splits
    )
    clone(ours).set_params(cv=2).fit(X[:99], y[:99])  # compiles
    clone(estimator).fit(X[:99], y[:99]).predict(X[:99])
    own, theirs = (seconds(partial(search.fit, X, y), 1) for search in (ours, peer))
    times = {"artgrove, s": own, "mlxtend, s": theirs, "ratio": theirs / own}
    return times, ours.get_support(), np.isin(np.arange(X.shape[1]), peer.k_feature_idx_)


def speed(options):
    """The default selector. The rows that neither search saw score the two subsets."""
    rows, network = [], FuzzyARTMAPClassifier(random_state=0)
    for table in tables(options.data, only=options.only or SPEED_CASES):
        count, width, resampled = SPEED_CASES[table.name]
        X, y = padded(table, 0, width, count)
        splitter = (
            StratifiedShuffleSplit(30, test_size=1 / 3, random_state=0)
            if resampled
            else StratifiedKFold(5, shuffle=True, random_state=0)
        )
        splits = list(splitter.split(X[:count], y[:count]))
        times, *kept = against_mlxtend(network, X[:count], y[:count], splits)
        result = {"table": table.name, "rows": count, "columns": width, "splits": len(splits)}
        for name, columns in zip(("artgrove", "mlxtend"), kept, strict=True):
            accuracy = unseen_accuracy(network, X, y, columns, count)
            times[f"{name}, % (kept)"] = f"{accuracy:.1f} ({columns.sum()})"
        rows.append(result | times)
    show("The default network", rows)


def command(options):
    """`artgrove select` after its imports, and mlxtend on the rows and splits of its search."""
    rows, suite = [], json.loads((options.data / "suite.json").read_text())
    for name in options.only or ["pima"]:
        words = ["select", str(options.data / f"{name}.csv.gz"), "--target", suite[name]["target"]]
        with patch.object(
            StepwiseSelector, "fit", autospec=True, side_effect=StepwiseSelector.fit
        ) as fit:
            took = seconds(partial(quietly, words), 2)
        selector, X, y, groups = fit.call_args.args
        search = seconds(partial(selector.set_params(n_jobs=1).fit, X, y, groups), 1)
        splits = selector._splits(
            X, np.unique(y, return_inverse=True)[1], groups, np.random.default_rng(0)
        )
        network = FuzzyARTMAPClassifier(random_state=0)
        theirs = against_mlxtend(network, X.to_pandas(), y, splits)[0]["mlxtend, s"]
        result = {"table": name, "command, s": took, "its search, s": search}
        rows.append(result | {"mlxtend, s": theirs, "ratio to the search": theirs / search})
    show("artgrove select", rows)


def quietly(words):
    with redirect_stdout(io.StringIO()), suppress(SystemExit):
        main(words)


def classifiers(options):
    """Searches in which the classifier itself scores every candidate."""
    estimators = {
        "classic network": classic(),
        "default network": FuzzyARTMAPClassifier(random_state=0),
        "nearest neighbours": KNeighborsClassifier(),
        "decision tree": DecisionTreeClassifier(random_state=0),
    }
    rows = []
    for table in tables(options.data, only=options.only or ["vehicle"]):
        X, y = (np.asarray(part[:TRAINED]) for part in padded(table, 0, width=20))
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
        for name, estimator in estimators.items():
            times = against_mlxtend(estimator, X, y, folds, scout=None)[0]
            rows.append({"table": table.name, "classifier": name} | times)
    show("20 features, 200 rows, 5 folds, no scout", rows)


def scouts(options):
    """The default network's accuracy on unseen rows, by what found the path and what chose."""
    selectors = {
        "no scout": StepwiseSelector(FuzzyARTMAPClassifier(), scout=None),
        "neighbours": StepwiseSelector(),
        "classic scout": StepwiseSelector(FuzzyARTMAPClassifier(), scout=classic()),
        "classic estimator": StepwiseSelector(classic()),
    }
    rows, network = [], FuzzyARTMAPClassifier(random_state=0)
    for table in tables(options.data, only=options.only):
        count = min(options.rows, 2 * len(table.y) // 3)
        for seed in range(10, 10 + options.repeats):  # the scout was designed on lower seeds
            X, y = padded(table, seed, options.columns, count)
            for name, selector in selectors.items():
                selector.set_params(evaluator=options.evaluator, random_state=seed)
                took = seconds(partial(selector.fit, X[:count], y[:count]), 1)
                kept = selector.get_support()
                accuracy = unseen_accuracy(network, X, y, kept, count)
                rows.append({"search": name, "seconds": took, "kept": kept.sum(), "%": accuracy})
    results = pd.DataFrame(rows)
    results["gain"] = results["%"] - results["%"].to_numpy()[:: len(selectors)].repeat(
        len(selectors)
    )
    grouped = results.groupby("search", sort=False)
    means = grouped.mean().assign(seconds=grouped["seconds"].median(), error=grouped["gain"].sem())
    show(f"Scouts, {len(rows) // len(selectors)} samples", means.reset_index())


def paper(options):
    """20 rows of one class and 24 of the other, as in the paper. All other rows are unseen."""
    rows = []
    for table in tables(options.data, only=options.only or ["sonar", "spam", "musk"]):
        for seed in range(options.repeats):
            generator = np.random.default_rng(seed)
            order = generator.permutation(len(table.y))
            first = np.concatenate([order[table.y[order] == k][: 24 - 4 * k] for k in (0, 1)])
            order = np.concatenate([generator.permutation(first), order[~np.isin(order, first)]])
            X, y = table.X.iloc[order, :WIDTH], table.y[order]
            for evaluator in ("holdout", "resample"):
                selector = StepwiseSelector.classic(evaluator=evaluator, random_state=seed)
                selector.fit(X.iloc[:44, :2], y[:44])  # compiles
                took = seconds(partial(selector.fit, X[:44], y[:44]), 1)
                own = 100 * selector.path_["score"][selector.path_["chosen"]][0]
                unseen = unseen_accuracy(classic(), X, y, selector.get_support(), 44)
                result = {"evaluator": evaluator, "table": table.name, "seconds": took}
                result |= {"kept": selector.get_support().sum(), "search's score": own}
                rows.append(result | {"unseen": unseen, "overstated by": own - unseen})
    means = pd.DataFrame(rows).groupby(["evaluator", "table"]).mean()
    show("44 rows, 56 features", means.reset_index())


def whole(options):
    """Selection on each table's first training split, and accuracy on its test rows."""
    rows, selector = [], StepwiseSelector(random_state=0)
    selector.fit(np.eye(60, 2), np.arange(60) % 2)  # compiles
    for table in tables(options.data, only=options.only or ["dna"]):
        train, test = table.splits()[0]
        order = np.concatenate([np.random.default_rng(0).permutation(train), test])
        X, y = table.X.iloc[order], table.y[order]
        start = time.process_time()
        kept = selector.fit(X[: len(train)], y[: len(train)]).get_support()
        result = {"table": table.name, "seconds": time.process_time() - start}
        result |= {"columns": len(kept), "kept": kept.sum()}
        for name, model in [
            ("classic", classic()),
            ("default", FuzzyARTMAPClassifier(random_state=0)),
        ]:
            for which, columns in [("all", np.ones_like(kept)), ("chosen", kept)]:
                result[f"{name}, {which}"] = unseen_accuracy(model, X, y, columns, len(train))
        rows.append(result)
    results = pd.DataFrame(rows).set_index("table").astype(float)
    results.loc["mean"] = results.mean()
    show("Whole tables", results.reset_index(), 1)


def sizes(options):
    """Letter's rows and columns, padded or cut."""
    rows = []
    table = next(tables(options.data, only=["letter"]))
    generator = np.random.default_rng(0)
    StepwiseSelector().fit(table.X.iloc[:99, :2], table.y[:99])  # compiles
    for count, width in [(10, 16), (200, 16), (2000, 16), (20_000, 16), (200, 160), (200, 640)]:
        real, y = table.X.to_numpy(float)[:count], table.y[:count] % 4
        X = np.hstack([real, *(generator.permutation(real) for _ in range(width // 16 - 1))])
        fit = (selector := StepwiseSelector(random_state=0)).fit
        result = {"rows": count, "columns": width, "array, s": seconds(partial(fit, X, y), 1)}
        result["real, decoys kept"] = [
            int(part.sum()) for part in np.split(selector.get_support(), [16])
        ]
        if width == 16:
            frame = pd.DataFrame(X).add_prefix("x").assign(x0=lambda part: part["x0"].astype(str))
            result["frame with text, s"] = seconds(partial(fit, frame, y), 1)
        rows.append(result)
    show("The default selector", rows)


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (speed, command, scouts, classifiers, decoys, paper, whole, sizes)
    }
    parser = arguments(__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--evaluator", default="resample", help="for decoys and scouts")
    parser.add_argument("--rows", type=int, default=TRAINED, help="for scouts")
    parser.add_argument("--columns", type=int, default=20, help="for scouts")
    options = parser.parse_args()
    parts[options.part](options)
