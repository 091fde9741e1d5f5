"""What a command costs before it answers: imports, and memory for many classes."""

import json
import subprocess
import sys
import tracemalloc

import numpy as np
import polars as pl
import pytest
from commands import run
from scipy.stats import binom

from artgrove import FuzzyARTMAPClassifier, GroveClassifier, HierarchyClassifier
from artgrove.core import classifier
from artgrove.novelty.thresholds import binomial_quantile

SCRIPT = """
import contextlib, json, sys
from artgrove.cli import main
for line in json.loads(sys.argv[1]):
    if line == "imports":
        heavy = {"sklearn", "scipy.stats", "scipy.sparse", "matplotlib", "pandas", "joblib"}
        assert not heavy & set(sys.modules), heavy & set(sys.modules)
        continue
    sys.argv = ["artgrove", *line.split()]
    try:
        main()
    except SystemExit as ending:
        assert ending.code == 0
"""


def test_commands_that_only_answer_say_the_same_without_scikit_learn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generator = np.random.default_rng(0)
    size, tone = generator.normal(size=120), generator.choice(["dark", "pale"], 120)
    table = pl.DataFrame({"size": size, "tone": tone})
    kind = np.array(["low", "middle", "high"])[np.digitize(size, [-0.5, 0.5])]
    table.with_columns(y=kind).write_csv("classes.csv")
    table.with_columns(y=size + generator.normal(size=120)).write_csv("numbers.csv")
    table[:5].write_csv("new.csv")
    (tmp_path / "taxonomy.json").write_text('{"ends": ["low", "high"], "all": ["ends", "middle"]}')
    models = {
        "grove": "classes.csv",
        "regressor": "numbers.csv",
        "network": "classes.csv --model artmap",
        "taxonomy": "classes.csv --model hierarchy --taxonomy taxonomy.json",
        "pass": "numbers.csv --model pass",
    }
    for name, given in models.items():
        run("train", *given.split(), "--target", "y", "--out", name)
    light = ["predict grove new.csv --abstain --probabilities", "predict regressor new.csv"]
    light += ["inspect grove", "explain grove new.csv"]
    others = [f"{command} {name} new.csv" for command in ("predict", "explain") for name in models]
    others = [line for line in others if not line.startswith("explain pass")]
    others += [f"inspect {name}" for name in models]
    others += ["suggest grove new.csv --count 2", "predict regressor new.csv --reasons 2"]
    expected = "".join(run(*line.split()).out for line in light + others)
    lines = json.dumps([*light, "imports", *others])
    done = subprocess.run([sys.executable, "-c", SCRIPT, lines], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout == expected


def test_the_binomial_quantile_is_that_of_scipy():
    for trials in [*range(40), 333, 5000]:
        for probability in (0.001, 0.02, 0.1, 0.37, 0.9, 1.0):
            expected = binom.ppf(0.05, trials, probability)
            assert binomial_quantile(0.05, trials, probability) == expected
    assert binomial_quantile(0.05, 100, 0.0) == 0


@pytest.mark.parametrize(
    "model", [GroveClassifier(2), HierarchyClassifier(), FuzzyARTMAPClassifier()], ids=repr
)
def test_prediction_holds_no_array_of_rows_times_classes(model, monkeypatch):
    monkeypatch.setattr(classifier, "_BLOCK_CELLS", 2**16)
    X = np.random.default_rng(0).random((40_000, 2))
    model.set_params(random_state=0).fit(X[:600], np.arange(600) // 2)
    model.predict_or_abstain(X[:9])
    for answer in (model.predict, model.predict_or_abstain):
        tracemalloc.start()
        try:
            labels = answer(X)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak < 8 * len(X) * 300 / 10
    expected = model.predict_proba(X[-900:]).argmax(axis=1)
    assert all(one in (None, other) for one, other in zip(labels[-900:], expected, strict=True))
