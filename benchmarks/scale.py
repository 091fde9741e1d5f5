"""Large tables: growth with the rows, two threads, Parquet partitions and Fashion-MNIST."""

import argparse
import gzip
import pickle
import time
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


def growth(_):
    X, y, *test = noisy_table(1_000_000)
    for make in (FuzzyARTMAPClassifier, GroveClassifier):
        for rows in (100_000, 1_000_000):
            yield measured(make(random_state=0), X[:rows], y[:rows], *test)
    yield measured(RandomForestClassifier(random_state=0), X[:100_000], y[:100_000], *test)


def threads(_):
    letters, names = (part.to_numpy() for part in load_letter())
    for name, (X, y) in {"letter": (letters, names), "noisy": noisy_table(50_000)[:2]}.items():
        times = []
        for n_jobs in (1, 2) * 7:  # in turns, so that a slow spell of the machine hits both
            model = GroveClassifier(n_jobs=n_jobs, random_state=0)
            steps = (partial(model.fit, X, y), partial(model.predict, X))
            times.append(np.array([seconds(step, 1, time.perf_counter) for step in steps]))
        yield {"table": name} | dict(
            zip(
                ("fit", "predict"),
                np.min(times[::2], axis=0) / np.min(times[1::2], axis=0),
                strict=True,
            )
        )


def partitions(_):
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


def fashion(folder):
    def read(name, header):
        return np.frombuffer(gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes()), np.uint8)[
            header:
        ]

    data = []
    for part in ("train", "t10k"):
        data += [read(f"{part}-images-idx3", 16).reshape(-1, 784), read(f"{part}-labels-idx1", 8)]
    for make in (GroveClassifier, RandomForestClassifier):
        yield measured(make(random_state=0), *data)


def main():
    parts = {part.__name__: part for part in (growth, threads, partitions, fashion)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, help="the folder of Fashion-MNIST's four files")
    options = parser.parse_args()
    for make in (FuzzyARTMAPClassifier, GroveClassifier):  # compiling is not part of the timing
        measured(make(), *noisy_table(500))
    show(options.part, list(parts[options.part](options.data)))


if __name__ == "__main__":
    main()
