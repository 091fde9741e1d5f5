"""Large tables: growth with the rows, and Parquet partitions."""

import argparse
import pickle
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from distributed import Client
from harness import seconds, show
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from artgrove import FuzzyARTMAPClassifier, GroveClassifier
from artgrove.datasets import load_letter
from artgrove.partitions import fit_partitions


def noisy_table(rows):
    """20 features and 4 classes, with a fifth of the labels wrong, and 20,000 clean test rows."""
    X, y = make_classification(
        rows + 20_000, 20, n_informative=10, n_classes=4, flip_y=0, random_state=0
    )
    generator = np.random.default_rng(0)
    wrong = (y + generator.integers(1, 4, len(y)) * (generator.random(len(y)) < 0.2)) % 4
    return X[:rows], wrong[:rows], X[rows:], y[rows:]


def measured(model, X, y, unseen, truth):
    return {
        "model": type(model).__name__,
        "rows": f"{len(y):,}",
        "fit s": seconds(partial(model.fit, X, y), 1),
        "predict s": seconds(partial(model.predict, unseen), 1),
        "accuracy": 100 * model.score(unseen, truth),
        "MB": len(pickle.dumps(model)) / 1e6,
    }


def growth():
    X, y, *test = noisy_table(1_000_000)
    for make in (FuzzyARTMAPClassifier, GroveClassifier):
        for rows in (100_000, 1_000_000):
            yield measured(make(random_state=0), X[:rows], y[:rows], *test)
    yield measured(RandomForestClassifier(random_state=0), X[:100_000], y[:100_000], *test)


def partitions():
    X, y, unseen, truth = noisy_table(100_000)
    letters, names = load_letter()
    cases = {
        "noisy": (pl.DataFrame(X).with_columns(y=y), pl.DataFrame(unseen), truth),
        "letter": (
            letters[:16_000].with_columns(y=names[:16_000]),
            letters[16_000:],
            names[16_000:],
        ),
    }
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        for name, (table, *test) in cases.items():
            single = GroveClassifier(random_state=0).fit(table.drop("y"), table["y"])
            row = {"table": name, "one machine": 100 * single.score(*test)}
            orders = {
                "mixed": table,
                "by class": table.sort("y"),
                "by range": table.sort(table.columns[0]),
            }
            for order, rows in orders.items():
                with TemporaryDirectory() as folder:
                    for place, part in enumerate(rows.iter_slices(len(rows) // 8)):
                        part.write_parquet(f"{folder}/{place}.parquet")
                    files = sorted(Path(folder).iterdir())
                    row[order] = 100 * fit_partitions(
                        GroveClassifier(random_state=0), files, "y"
                    ).score(*test)
            yield row


def main():
    parts = {part.__name__: part for part in (growth, partitions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    options = parser.parse_args()
    for make in (FuzzyARTMAPClassifier, GroveClassifier):  # compiling is not part of the timing
        measured(make(), *noisy_table(500))
    show(options.part, list(parts[options.part]()))


if __name__ == "__main__":
    main()
