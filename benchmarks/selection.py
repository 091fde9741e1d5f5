"""Stepwise selection: decoys dropped, speed against mlxtend, the 1996 case and a wide table."""

import time
from functools import partial

import numpy as np
import pandas as pd
from harness import arguments, seconds, show, tables
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from artgrove import FuzzyARTMAPClassifier, StepwiseSelector

classic = FuzzyARTMAPClassifier.classic
WIDTH, TRAINED, UNSEEN = 56, 200, 2000


def padded(table, seed, width=WIDTH):
    """The table's rows in a random order, with shuffled copies of its columns up to `width`."""
    generator = np.random.default_rng(seed)
    rows = generator.permutation(len(table.y))[: TRAINED + UNSEEN]
    real = table.X.iloc[rows].reset_index(drop=True)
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
            selector = StepwiseSelector(classic(), evaluator=options.evaluator, random_state=seed)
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


def speed(options):
    from mlxtend.feature_selection import SequentialFeatureSelector

    estimators = {
        "classic network": classic(),
        "default network, no weights": FuzzyARTMAPClassifier(feature_weights=None, random_state=0),
        "default network": FuzzyARTMAPClassifier(random_state=0),
        "nearest neighbours": KNeighborsClassifier(),
        "decision tree": DecisionTreeClassifier(random_state=0),
    }
    rows = []
    for table in tables(options.data, only=options.only or ["vehicle", "vowel"]):
        X, y = (np.asarray(part[:TRAINED]) for part in padded(table, 0, width=20))
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
        for name, estimator in estimators.items():
            ours = StepwiseSelector(estimator, evaluator="cv", cv=folds)
            peer = SequentialFeatureSelector(
                estimator, k_features="parsimonious", forward=False, floating=True, cv=folds
            )
            ours.fit(X[:, :2], y)  # compiles
            own, theirs = (seconds(partial(search.fit, X, y), 1) for search in (ours, peer))
            same = "-"
            if isinstance(estimator, FuzzyARTMAPClassifier):
                general = StepwiseSelector(make_pipeline(estimator), evaluator="cv", cv=folds)
                same = general.fit(X, y).path_["features"] == ours.path_["features"]
            result = {"table": table.name, "classifier": name, "artgrove, s": own}
            rows.append(result | {"mlxtend, s": theirs, "ratio": theirs / own, "same path": same})
    show("20 features, 200 rows, 5 folds", rows)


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
    selectors = {
        "defaults": StepwiseSelector(),
        "default network": StepwiseSelector(FuzzyARTMAPClassifier()),
        "default network, classic scout": StepwiseSelector(
            FuzzyARTMAPClassifier(), scout=classic()
        ),
    }
    times = {
        name: seconds(partial(selector.set_params(random_state=0).fit, X[:44], y[:44]), 1)
        for name, selector in selectors.items()
    }
    show("Seconds on the last of those samples", [times])


def whole(options):
    """Selection on each table's first training split, and accuracy on its test rows."""
    rows, selector = [], StepwiseSelector(random_state=0)
    if options.scout:
        selector.set_params(estimator=FuzzyARTMAPClassifier(), scout=classic())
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
        fit = StepwiseSelector(random_state=0).fit
        result = {"rows": count, "columns": width, "array, s": seconds(partial(fit, X, y), 1)}
        if width == 16:
            frame = pd.DataFrame(X).add_prefix("x").assign(x0=lambda part: part["x0"].astype(str))
            result["frame with text, s"] = seconds(partial(fit, frame, y), 1)
        rows.append(result)
    show("The default selector", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (decoys, speed, paper, whole, sizes)}
    parser = arguments(__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--evaluator", default="resample", help="for decoys")
    parser.add_argument("--scout", action="store_true", help="for whole: as `artgrove select`")
    options = parser.parse_args()
    parts[options.part](options)
