"""Exported groves in ONNX Runtime beside their own `predict`: agreement, size, time and memory."""

import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
import pandas as pd
from harness import arguments, geometric_mean, seconds, show
from real import SUITE, grove_for
from real_tables import real_tables

from artgrove import to_onnx
from artgrove.encoding.cells import level_text

BATCH, LARGE = 2000, 100_000
# In a new process, whose peak (on Linux) is that of the runtime alone.
PEAK = """
import pickle, re, sys, onnxruntime
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e3
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
feed = pickle.load(open(sys.argv[2], "rb"))
loaded = peak()
session.run(None, feed)
print(loaded, peak())
"""


def spoiled(X):
    """The rows, and then 200 again, each with one missing cell or one new level."""
    more = X[:200].astype(dict.fromkeys(X.select_dtypes(bool), float)).reset_index(drop=True)
    picked = np.random.default_rng(0).integers(X.shape[1], size=len(more))
    for place, name in enumerate(X):
        if more[name].dtype == "category":
            more[name] = more[name].cat.add_categories("never seen")
            more[name] = more[name].mask((picked == place) & (more.index % 2 == 0), "never seen")
        more[name] = more[name].mask((picked == place) & (more[name] != "never seen"))
    return pd.concat([X.astype(more.dtypes), more])


def feed_of(model, X):
    def cells(column, kind):
        if kind == "empty":
            return np.zeros(len(column))
        if kind != "category":
            return column.to_numpy(float)
        return np.array([*map(level_text, column.cat.categories), "<NA>"], object)[column.cat.codes]

    return {one.name: cells(X[one.name], one.kind)[:, None] for one in model.state_.schema.inputs}


def answers(model, X):
    if hasattr(model, "classes_"):
        return model.predict_proba(X)
    return np.column_stack([model.predict(X), model.predict_interval(X)])


def exported(table):
    (train, test), (model, X) = table.splits()[0], grove_for(table)
    model.fit(X.iloc[train], table.y[train])
    return model, to_onnx(model).SerializeToString(), X.iloc[test]


def compare(table):
    model, content, X = exported(table)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, asked = onnxruntime.InferenceSession(content, options), spoiled(X)
    found = session.run(None, feed_of(model, asked))
    if table.numeric:
        difference = abs(np.column_stack(found) - answers(model, asked)).max() / table.y.std()
    else:
        difference = abs(found[1] - answers(model, asked)).max()
        assert (found[0] == model.predict(asked)).all()

    def times(some, repeats):
        runs = partial(session.run, None, feed_of(model, some)), partial(answers, model, some)
        return np.array([seconds(run, repeats) / len(some) for run in runs])

    # Each row once, as a model may remember its answer to the last one.
    one = np.median([times(X.iloc[at : at + 1], 1) for at in range(30)], axis=0)
    batch = times(X.iloc[np.arange(BATCH) % len(X)], 2)
    row = {"Table": table.name, "Largest difference": f"{difference:.0e}", "MB": len(content) / 1e6}
    titles = ("One row, ms", "Ours, ms", "A row of a batch, µs", "Ours, µs")
    return row | dict(zip(titles, [*one * 1e3, *batch * 1e6], strict=True))


def memory(table):
    model, content, X = exported(table)
    with TemporaryDirectory() as folder:
        (graph := Path(folder, "model.onnx")).write_bytes(content)
        pd.to_pickle(
            feed_of(model, X.iloc[np.arange(LARGE) % len(X)]), feed := Path(folder, "feed")
        )
        peaks = subprocess.check_output([sys.executable, "-c", PEAK, graph, feed]).split()
    return {"Table": table.name, "Loaded, with rows": float(peaks[0]), "Peak": float(peaks[1])}


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--memory", action="store_true", help=f"for a batch of {LARGE:,} rows")
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "Columns have shifted")
    tables = (t for t in real_tables(given.data, SUITE) if t.name in given.only or not given.only)
    if given.memory:
        show("Megabytes of the process", list(map(memory, tables)), 0)
    else:
        frame = pd.DataFrame(map(compare, tables))
        means = frame.select_dtypes(float).agg(geometric_mean).to_dict()
        last = {"Table": "geometric mean", "Largest difference": ""} | means
        show("ONNX Runtime and our own predict, on one thread", [*frame.to_dict("records"), last])
