"""Every estimator and command through every interface, on a tiny, a wide and a long table."""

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
from artgrove.encoding.labels import read_labels
from artgrove.encoding.schema import Schema

SHAPES = {"tiny": (150, 4), "wide": (1000, 2000), "long": (1_000_000, 12)}
ESTIMATORS = [name for name in artgrove.__all__ if hasattr(getattr(artgrove, name), "classic")]


def table(rows, columns):
    """Numbers, of which the last column is also given as text; a number and a class to predict."""
    generator = np.random.default_rng(1)
    array = generator.lognormal(size=(rows, columns)).round(3)
    array[:, -1] = generator.integers(0, 8, rows)
    amount = (
        np.log(array[:, :3] + 0.1) @ [1, -1, 0.5]
        + array[:, -1] % 2
        + generator.normal(0, 0.3, rows)
    )
    frame = pl.DataFrame(array).with_columns(pl.nth(-1).cast(pl.Int8).cast(pl.String) + "th")
    kind = np.array(["low", "middle", "high"], dtype=object)[np.digitize(amount, [0, 1.2])]
    return {"array": array, "pandas": frame.to_pandas(), "polars": frame}, amount, kind


def conversions(shape):
    """All that differs between the interfaces is this step, before any estimator's own work."""
    forms, _, kind = table(*shape)
    for name, X in forms.items():
        schema = Schema.learn(X)[0]
        yield {
            "from": name,
            "before fit, ms": 1e3
            * seconds(lambda X=X: (Schema.learn(X), read_labels(kind, len(kind)))),
            "before predict, ms": 1e3 * seconds(partial(schema.read, X)),
            "one row, ms": 1e3 * seconds(partial(schema.read, X[:1]), 20),
        }


def estimators(shape, only):
    forms, amount, kind = table(*shape)
    small = table(*SHAPES["tiny"])
    for name in only or ESTIMATORS:
        model, X = getattr(artgrove, name)(random_state=0), forms["polars"]
        y, few = (amount, small[1]) if is_regressor(model) else (kind, small[2])
        answer = getattr(model, "predict", None) or model.transform
        model.fit(small[0]["polars"], few)  # compiling is not part of the timing
        answer(small[0]["polars"])
        row = {"estimator": name, "fit": seconds(partial(model.fit, X, y), 1)}
        row["predict"] = seconds(partial(answer, X), 1)
        row["predict one"] = seconds(partial(answer, X[:1]), 20)
        learn = getattr(model, "partial_fit", None)
        row["partial_fit one"] = seconds(partial(learn, X[:1], y[:1]), 9) if learn else np.nan
        yield {key: value if key == "estimator" else 1e3 * value for key, value in row.items()}


def commands(shape, only):
    forms, _, kind = table(*shape)
    lines = {
        "train": "train data.csv --target kind --out model",
        "predict": "predict model data.csv --out out.csv",
        "evaluate": "evaluate model data.csv",
        "update": "update model data.csv --out updated",
        "rules": "rules model data.csv",
        "explain": "explain model data.csv",
        "cluster": "cluster data.csv --ignore kind --out out.csv",
        "select": "select data.csv --target kind",
    }
    with TemporaryDirectory() as folder:
        forms["polars"].with_columns(kind=pl.Series(kind.tolist())).write_csv(f"{folder}/data.csv")
        for name in only or lines:
            command = [Path(sys.executable).with_name("artgrove"), *lines[name].split()]
            work = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            yield {"command": name, "CPU s": seconds(work, 1, children_clock)}


def children_clock():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["conversions", "estimators", "commands"])
    parser.add_argument("--tables", nargs="*", default=SHAPES, choices=SHAPES)
    parser.add_argument("--only", nargs="*", help="names of estimators or commands")
    options = parser.parse_args()
    parts = {"estimators": estimators, "commands": commands}
    part = partial(parts[options.part], only=options.only) if options.part in parts else conversions
    for name in options.tables:
        show(f"{options.part}, {name} table of {SHAPES[name]}", list(part(SHAPES[name])))


if __name__ == "__main__":
    main()
