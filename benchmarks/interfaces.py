"""Every estimator, feature and command through every interface, on four made-up tables."""

import argparse
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import seconds, show
from sklearn.base import is_regressor

import artgrove

SHAPES = {"tiny": (150, 4), "mixed": (30_000, 12), "wide": (1000, 2000), "long": (1_000_000, 12)}
ESTIMATORS = [name for name in artgrove.__all__ if hasattr(getattr(artgrove, name), "classic")]
SOME_ROWS = 1000  # for what people read row by row


def table(shape):
    """The table in three forms, and a number and a class to predict.

    In frames the last column is text. "mixed" also has 3,000 levels, dates, free text and gaps.
    """
    generator, (rows, columns) = np.random.default_rng(1), SHAPES[shape]
    array = generator.lognormal(size=(rows, columns)).round(3)
    array[:, -1] = generator.integers(0, 8, rows)
    noise = generator.normal(0, 0.3, rows)
    amount = np.log(array[:, :3] + 0.1) @ [1, -1, 0.5] + array[:, -1] % 2 + noise
    frame = pl.DataFrame(array).with_columns(pl.nth(-1).cast(pl.Int8).cast(pl.String) + "th")
    if shape == "mixed":
        shop, hours = generator.integers(0, 3000, rows), generator.integers(0, 20_000, rows)
        words = generator.zipf(1.3, (rows, 12)) % 5000
        amount += np.sin(shop) + (hours % 24 > 17) + (words == 7).any(axis=1)
        frame = frame.with_columns(
            pl.when(pl.nth(4) < 3).then(pl.nth(4)),
            shop=pl.Series([f"shop {one}" for one in shop]),
            time=pl.Series((450_000 + hours).astype("M8[h]").astype("M8[us]")),
            remark=pl.Series([" ".join(f"w{one}" for one in own) for own in words]),
        )
    kind = np.array(["low", "middle", "high"], dtype=object)[np.digitize(amount, [0, 1.2])]
    forms = {"array": array, "pandas": frame.to_pandas(), "polars": frame}
    if shape == "mixed":
        del forms["array"]
    return forms, amount, kind


def milliseconds(work):
    """Quick work is repeated, and the best run counts."""
    first = seconds(work, 1)
    return 1e3 * (min(first, seconds(work, 9)) if first < 0.05 else first)


def by_row(work, *columns):
    """The median over 50 rows, as a model may remember its answer to the last one."""
    rows = ([one[at : at + 1] for one in columns] for at in range(50))
    return 1e3 * float(np.median([seconds(partial(work, *row), 1) for row in rows]))


def _grove_times(model, X, y, folder):
    share, some, path = len(y) // 100 + 1, X[:SOME_ROWS], f"{folder}/model"
    answer = model.predict_interval if is_regressor(model) else model.predict_proba
    works = {
        "fit": partial(model.fit, X[:-share], y[:-share]),
        answer.__name__: partial(answer, X),
        "predict_or_abstain": partial(model.predict_or_abstain, X),
        "suggest, 100": partial(model.suggest, X, 100),
        f"contributions, {SOME_ROWS:,} rows": partial(model.contributions, some),
        "explain, 100 rows": partial(model.explain, X[:100]),
        "extract_rules": partial(artgrove.extract_rules, model, X, y),
        "save": partial(artgrove.save, model, path),
        "load": partial(artgrove.load, path),
    }
    times = {name: milliseconds(work) for name, work in works.items()}
    for name in ("predict", "predict_or_abstain", "explain"):
        times[f"one row: {name}"] = by_row(getattr(model, name), X)
    times["partial_fit, 1%"] = 1e3 * seconds(partial(model.partial_fit, X[-share:], y[-share:]), 1)
    return times | {"one row: partial_fit": by_row(model.partial_fit, X, y)}


def features(shape, only):
    (forms, amount, kind), warm, times = table(shape), table("mixed"), {}
    with TemporaryDirectory() as folder:
        for name, y, few in ("GroveClassifier", kind, warm[2]), ("GroveRegressor", amount, warm[1]):
            model = getattr(artgrove, name)(random_state=0)
            _grove_times(model, warm[0]["polars"][:300], few[:300], folder)  # compiling
            for form in only or forms:
                times[f"{name[5:]}, {form}"] = _grove_times(model, forms[form], y, folder)
    for feature in dict.fromkeys(feature for own in times.values() for feature in own):
        yield {"ms": feature} | {name: own.get(feature, "") for name, own in times.items()}


def estimators(shape, only):
    (forms, amount, kind), small = table(shape), table("tiny")
    for name in only or [one for one in ESTIMATORS if not one.startswith("Grove")]:
        model, X = getattr(artgrove, name)(random_state=0), forms["polars"]
        y, few = (amount, small[1]) if is_regressor(model) else (kind, small[2])
        answer = getattr(model, "predict", None) or model.transform
        model.fit(small[0]["polars"], few)  # compiling is not part of the timing
        answer(small[0]["polars"])
        row = {"ms": name, "fit": milliseconds(partial(model.fit, X, y))}
        row["predict"] = milliseconds(partial(answer, X))
        row["one row: predict"] = by_row(answer, X)
        learn = getattr(model, "partial_fit", None)
        row["one row: partial_fit"] = by_row(learn, X, y) if learn else ""
        yield row


def commands(shape, only):
    forms, _, kind = table(shape)
    lines = {
        "train": "train data.csv --target kind --out model",
        "predict": "predict model data.csv --out out.csv",
        "evaluate": "evaluate model data.csv",
        "update": "update model later.csv --out updated",
        "suggest": "suggest model data.csv --count 100",
        "inspect": "inspect model",
        "export": "export model --out small.artgrove --no-training",
        "rules": "rules model data.csv",
        "explain": "explain model data.csv",
        "cluster": "cluster data.csv --ignore kind --out out.csv",
        "select": "select data.csv --target kind",
    }
    frame = forms["polars"].with_columns(kind=pl.Series(kind.tolist()))
    with TemporaryDirectory() as folder:
        frame[: -len(frame) // 100].write_csv(f"{folder}/data.csv")
        frame[-len(frame) // 100 :].write_csv(f"{folder}/later.csv")
        for name in only or lines:
            command = [Path(sys.executable).with_name("artgrove"), *lines[name].split()]
            work = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            yield {"command": name, "CPU s": seconds(work, 1 + (shape == "tiny"), children_clock)}


def children_clock():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main():
    parts = {part.__name__: part for part in (features, estimators, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--tables", nargs="*", default=SHAPES, choices=SHAPES)
    parser.add_argument("--only", nargs="*", help="names of forms, estimators or commands")
    options = parser.parse_args()
    for name in options.tables:
        rows = list(parts[options.part](name, options.only))
        show(f"{options.part}, {name} table of {SHAPES[name]}", rows)


if __name__ == "__main__":
    main()
