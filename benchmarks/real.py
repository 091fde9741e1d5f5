"""The grove beside CatBoost and LightGBM on real tables: defaults, one thread, the same splits."""

import json
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from pickle import dumps
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from harness import arguments, geometric_mean, seconds, show
from real_tables import catboost_for, lightgbm_for, real_tables
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from artgrove import GroveClassifier, GroveRegressor, load, save
from artgrove.grove import estimator, stacking
from artgrove.trees import boosted
from artgrove.trees.settings import NARROW, OBLIQUE_CUT, RANDOM_CUT, READ_OUTS

SUITE, MORE = ["classification", "regression"], ["more classes", "more numbers"]


def grove_for(table, **parameters):
    kind = GroveRegressor if table.numeric else GroveClassifier
    return kind(random_state=0, **parameters), table.X


def measure(table, model, X, splits=None):
    """The mean error over the splits, and the seconds of a fit and of a prediction."""
    results = []
    for train, test in table.splits()[:splits]:
        known, new = X.iloc[train], X.iloc[test]
        fit = seconds(partial(model.fit, known, table.y[train]), 1)
        answer = model.predict if table.numeric else model.predict_proba
        error = table.error(table.y[test], answer(new), getattr(model, "classes_", None))
        results.append((error, fit, seconds(partial(answer, new))))
    return np.mean(results, axis=0)


def by_group(frame):
    return frame.drop(columns="Table").groupby("Group").agg(geometric_mean).reset_index()


def _show_with_means(title, rows):
    frame = pd.DataFrame(rows)
    show(title, frame, 3)
    show("Geometric means", by_group(pd.concat([frame, frame.assign(Group="suite")])), 3)


def errors(tables):
    """The peers' errors on these splits are recorded with the tables."""
    rows, recorded = [], json.loads((given.data / "real" / "baselines.json").read_text())
    for table in tables:
        theirs = recorded[table.name]
        found = {"Grove": measure(table, *grove_for(table))[0], "LightGBM": theirs["lightgbm"]}
        ratios = {name: error / theirs["catboost"] for name, error in found.items()}
        rows.append({"Table": table.name, "Group": table.group} | ratios)
    _show_with_means("Error ÷ CatBoost's", rows)


def times(tables):
    rows, models = [], (grove_for, catboost_for, lightgbm_for)
    for table in tables:
        ours, cat, light = (measure(table, *make(table), splits=1) for make in models)
        ratios = {"CatBoost's fit ÷ ours": cat[1] / ours[1]}
        ratios["Our predict ÷ LightGBM's"] = ours[2] / light[2]
        rows.append({"Table": table.name, "Group": table.group} | ratios)
    _show_with_means("Times on the first split", rows)


def sizes(tables):
    rows = []
    for table in tables:
        (train, test), (cat, codes) = table.splits()[0], catboost_for(table)
        grove, y, new = grove_for(table)[0], table.y[train], table.X.iloc[test]
        with TemporaryDirectory() as folder:
            paths = [Path(folder, name) for name in ("whole", "small", "catboost")]
            save(grove.fit(table.X.iloc[train], y), paths[0])
            save(grove, paths[1], training=False)
            cat.fit(codes.iloc[train], y).save_model(str(paths[2]))
            whole, small, theirs = (path.stat().st_size / 1e6 for path in paths)
            answers = [
                model.predict(new) if table.numeric else model.predict_proba(new)
                for model in map(load, paths[:2])
            ]
        full, less = (table.error(table.y[test], one, np.unique(y)) for one in answers)
        row = {"Table": table.name, "Group": table.group, "In memory": len(dumps(grove)) / 1e6}
        row |= {"File": whole, "To hand on": small, "Its error ÷ the whole's": less / full}
        rows.append(row | {"CatBoost's file": theirs, "File ÷ CatBoost's": whole / theirs})
    _show_with_means("MB on the first split", rows)


def _counts_only(errors, solve=stacking._solve):
    boxes = np.arange(len(errors)) % READ_OUTS < NARROW
    return solve(errors + np.diag(boxes * 1e3 * (errors.max() + 100)))


def parts(tables):
    straight = np.where(estimator._TURNS == OBLIQUE_CUT, RANDOM_CUT, estimator._TURNS)
    without = {
        "ART leaves": ({}, [(stacking, "_solve", _counts_only)]),
        "oblique cuts": ({}, [(estimator, "_TURNS", straight), (boosted, "_MIXED", 0.0)]),
        "slow stage": ({"boosting": False}, []),
    }
    rows = []
    for table in tables:
        whole, row = (
            measure(table, *grove_for(table))[0],
            {"Table": table.name, "Group": table.group},
        )
        for name, (parameters, changes) in without.items():
            with ExitStack() as stack:
                for change in changes:
                    stack.enter_context(patch.object(*change))
                row[f"No {name}"] = measure(table, *grove_for(table, **parameters))[0] / whole
        rows.append(row)
    show("Error ÷ that of the whole grove", by_group(pd.DataFrame(rows)), 3)


def text(tables):
    rows = []
    for table in tables:
        X = table.X.assign(**{name: table.X[name].fillna("") for name in table.text})
        columns = make_column_transformer(
            *((TfidfVectorizer(ngram_range=(1, 2), min_df=2), name) for name in table.text),
            (OneHotEncoder(handle_unknown="ignore"), list(X.select_dtypes("category"))),
            (StandardScaler(), list(X.select_dtypes("number"))),
        )
        linear = make_pipeline(
            columns, Ridge() if table.numeric else LogisticRegression(max_iter=1000)
        )
        ours, theirs = measure(table, *grove_for(table)), measure(table, linear, X)
        rows.append(
            {
                "Table": table.name,
                "Grove": f"{ours[0]:.4g}",
                "Linear model": f"{theirs[0]:.4g}",
                "Its fit ÷ ours": theirs[1] / ours[1],
            }
        )
    show("Error with free text", rows)


def intervals(tables):
    """The peer's errors on a quarter of the training rows give it one width."""
    rows = []
    for table in (table for table in tables if table.numeric):
        (peer, X), found = lightgbm_for(table), []
        for train, test in table.splits():
            grove = grove_for(table)[0].fit(table.X.iloc[train], table.y[train])
            (low, high), y = grove.predict_interval(table.X.iloc[test]).T, table.y[test]
            held, rest = np.split(np.random.default_rng(0).permutation(train), [len(train) // 4])
            misses = abs(
                peer.fit(X.iloc[rest], table.y[rest]).predict(X.iloc[held]) - table.y[held]
            )
            width = 2 * np.quantile(misses, 0.9 * (1 + 1 / len(held)), method="higher")
            fifth = grove.predict(table.X.iloc[test]).argsort().argsort() * 5 // len(y)
            found.append(
                pd.DataFrame(
                    {"in": (low <= y) & (y <= high), "width": (high - low) / width, "fifth": fifth}
                )
            )
        found = pd.concat(found)
        fifths = 100 * found.groupby("fifth")["in"].mean()
        rows.append(
            {
                "Table": table.name,
                "Rows": len(found),
                "Coverage": 100 * found["in"].mean(),
                "Lowest fifth": fifths.min(),
            }
            | {"Highest fifth": fifths.max(), "Width ÷ LightGBM's": found["width"].mean()}
        )
    show("Intervals asked to cover 90%", rows)
    print(
        "\nWidth, geometric mean:",
        round(geometric_mean(row["Width ÷ LightGBM's"] for row in rows), 3),
    )


def threads(tables):
    rows = []
    for table in tables:
        fits = (
            partial(grove_for(table, n_jobs=count)[0].fit, table.X, table.y) for count in (1, 2)
        )
        one, two = (seconds(fit, 2, time.perf_counter) for fit in fits)
        rows.append(
            {
                "Table": table.name,
                "Group": "10,000 rows or more" if len(table.y) >= 10_000 else "fewer",
                "Speed-up": one / two,
            }
        )
    show("Two threads against one", by_group(pd.DataFrame(rows)))


def _hard_task(rows, columns, seed):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(rows, columns)).T
    y = (
        np.sin(2 * x[0] * x[1])
        + x[2] * x[3] * (x[4] > 0)
        + np.cos(3 * x[5] + x[6])
        + 0.2 * x[7:15].sum(axis=0)
    )
    return x.T, y + 0.3 * generator.normal(size=rows)


def scale(_):
    from lightgbm import LGBMClassifier, LGBMRegressor

    rows = []
    for count, columns in (1000, 2000), (10**6, 20), (4 * 10**6, 20):
        (X, y), (new, truth) = (
            _hard_task(count, columns, 0),
            _hard_task(2 * 10**6 // columns * 2, columns, 1),
        )
        for task, ours, peer in (
            ("classes", GroveClassifier, LGBMClassifier),
            ("numbers", GroveRegressor, LGBMRegressor),
        ):
            known, wanted = (one > 0 if task == "classes" else one for one in (y, truth))
            models = ours(random_state=0), peer(n_jobs=1, verbose=-1)
            times = [seconds(partial(model.fit, X, known), 1) for model in models]
            errors = [100 * (1 - model.score(new, wanted)) for model in models]
            rows.append(
                {
                    "Rows": count,
                    "Columns": columns,
                    "Task": task,
                    "Fit ÷ LightGBM's": times[0] / times[1],
                    "Error": errors[0],
                    "LightGBM's": errors[1],
                }
            )
    show("A hard synthetic task: 1 − accuracy or 1 − R², in %", rows)


if __name__ == "__main__":
    runs = {
        run.__name__: run for run in (errors, times, sizes, parts, text, intervals, threads, scale)
    }
    parser = arguments(__doc__)
    parser.add_argument("run", choices=runs)
    given = parser.parse_args()
    wider = SUITE + MORE
    groups = {"text": ["text"], "scale": [], "parts": wider, "intervals": wider}.get(
        given.run, SUITE
    )
    chosen = [
        one for one in real_tables(given.data, groups) if one.name in given.only or not given.only
    ]
    warm = _hard_task(500, 20, 0)  # compiling is not timed
    for model in GroveClassifier().fit(warm[0], warm[1] > 0), GroveRegressor().fit(*warm):
        model.predict(warm[0])
    runs[given.run](chosen)
