"""Whether the score that `artgrove train` prints is the one that new rows get.

Also: false leaks and shifts on both suites, spoiled columns, and what all this costs.
"""

import io
import json
import os
import resource
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import arguments, show

from artgrove.cli import main as command
from artgrove.cli.tasks import labelled
from artgrove.core.profile import Profile
from artgrove.encoding.schema import Schema
from artgrove.evaluation.leaks import find_leaks
from artgrove.evaluation.sampling import joined
from artgrove.evaluation.splits import Request, splits_of
from artgrove.io.options import ReadOptions
from artgrove.io.reader import TableFile


def run(*words):
    """The command's JSON result, and what it said beside it."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), suppress(SystemExit):
        command([str(word) for word in words])
    return json.loads(out.getvalue() or "null"), err.getvalue()


def read(path):
    return pl.read_csv(path, infer_schema=False)


def train_and_evaluate(known, new, target, *flags):
    known.write_csv("known.csv")
    new.write_csv("new.csv")
    trained = run("train", "known.csv", "--target", target, "--out", "model", "--json", *flags)[0]
    return trained, run("evaluate", "model", "new.csv", "--json")[0]


def daily_luck(days, rng):
    day = np.arange(days).repeat(20)
    x = rng.normal(size=(len(day), 3))
    odds = 0.6 * x[:, 0] + rng.normal(0, 2.5, days)[day] + rng.logistic(size=len(day))
    return pl.DataFrame(x.round(3), list("abc")).with_columns(
        date=np.datetime64("2022-01-01") + day, y=odds > 0
    )


def halves(table, units, share, rng):
    known = rng.permutation(units.max() + 1)[units] <= share * units.max()
    return table.filter(known), table.filter(~known)


def cases(data, seed):
    """A name, the rows to train on, new rows, the target and the measure."""
    rng = np.random.default_rng(seed)
    psid, flights = read(data / "real/psid.csv.gz"), read(data / "real/flights.csv.gz")
    people = psid["id"].cast(int).to_numpy()
    yield "psid, new people", *halves(psid, people, 0.6, rng), "union", "accuracy"
    for name, target, measure in [
        ("pima", "diabetes", "accuracy"),
        ("concrete", "strength_mpa", "hit_rate"),
    ]:
        table = read(data / f"{name}.csv.gz")
        known, new = halves(table, np.arange(len(table)), 0.6, rng)
        yield f"{name}, each row three times", pl.concat([known] * 3), new, target, measure
    days = daily_luck(1200, rng)
    yield "200 days, each with its own luck", days[:4000], days[4000:], "y", "accuracy"
    early = flights["date"] < f"2013-{7 + seed % 5:02}"
    yield "flights, later months", flights.filter(early), flights.filter(~early), "late", "auc"


def scores(data, seeds):
    rows = []
    for seed in range(seeds):
        for name, known, new, target, measure in cases(data, seed):
            trained, truth = train_and_evaluate(known, new, target)
            score = trained["held_out"]
            rows.append(
                {"table": name, "measure": measure, "split": score["split"]}
                | {"random split": trained["splits"]["random"][measure], "printed": score[measure]}
                | {"margin": score["margins"][measure], "new rows": truth[measure]}
            )
    frame = pl.DataFrame(rows).with_columns(gap=(pl.col("printed") - pl.col("new rows")).abs())
    summary = frame.group_by("table", "measure", maintain_order=True).agg(
        pl.col("split").unique().sort().str.join(", "),
        pl.col(pl.Float64).mean(),
        pl.col("gap").max().alias("largest gap"),
    )
    show(f"Printed and true scores, the mean of {seeds} draws", summary.to_dicts(), 3)


def cumulative_export(data, seeds):
    table, rates = read(data / "concrete.csv.gz"), []
    for seed in range(seeds):
        known, new = halves(
            table.sample(fraction=1, shuffle=True, seed=seed),
            np.arange(len(table)),
            0.6,
            np.random.default_rng(seed),
        )
        before = train_and_evaluate(known[: len(known) * 9 // 10], new, "strength_mpa")[1]
        known.write_csv("known.csv")
        run("update", "model", "known.csv", "--json")
        rates.append(
            [before["hit_rate"], run("evaluate", "model", "new.csv", "--json")[0]["hit_rate"]]
        )
    row = dict(zip(("before", "after"), np.mean(rates, axis=0), strict=True))
    show("Coverage on concrete, around an update that repeats all earlier rows", [row], 3)


def false_alarms(data, only):
    """What `train` and `evaluate` would find, which needs no model."""
    rows, rng = [], np.random.default_rng(0)
    for folder in (data, data / "real"):
        for name, spec in json.loads((folder / "suite.json").read_text()).items():
            if spec.get("group") == "stream" or (only and name not in only):
                continue
            options = ReadOptions(categorical=spec.get("categorical", ()))
            file = TableFile(folder / f"{name}.csv.gz", options, spec["target"], derive=True)
            table, classifies = joined(labelled(file, spec["task"])), spec["task"] != "regression"
            splits, shifted = splits_of(table, classifies, 0, Request()), []
            for _ in range(5):
                known, new = halves(table.X, np.arange(len(table.y)), 0.5, rng)
                schema, matrix = Schema.learn(known)
                profile = Profile.learn(schema, matrix)
                for part in (new, new.sample(50, seed=0)):
                    shifted += [one.column for one in profile.shifts(schema, schema.read(part))]
            leaks = [leak.column for leak in find_leaks(table, classifies, splits)]
            also = [f"{split.kind} by {split.column}" for split in splits[1:]]
            rows.append({"table": name, "also scored": also, "leaks": leaks, "shifted": shifted})
    found = [row for row in rows if row["also scored"] or row["leaks"] or row["shifted"]]
    show(
        f"Of {len(rows)} tables, those with another split, a leak or a shift between halves", found
    )


def orders(count, rng):
    price, town = rng.lognormal(3, 1, count).round(2), rng.choice(list("abcdefgh"), count)
    heat, age = rng.normal(15, 8, count).round(1), rng.integers(18, 80, count)
    odds = np.log(price) - 3 + (town < "d") + heat / 16 - age / 40 + rng.logistic(size=count)
    return pl.DataFrame({"price": price, "town": town, "heat": heat, "age": age, "y": odds > 0})


SPOILED = {
    "nothing": pl.col("age"),
    "empty": pl.lit(None).alias("age"),
    "cents for dollars": pl.col("price") * 100,
    "hundreds for dollars": pl.col("price") / 100,
    "levels recoded": pl.col("town") + " code",
    "zeros": pl.col("age") * 0,
    "Fahrenheit for Celsius": pl.col("heat") * 1.8 + 32,
}


def spoiled_columns():
    rng, rows = np.random.default_rng(0), {kind: {"spoiled": kind} for kind in SPOILED}
    orders(5000, rng).write_csv("known.csv")
    run("train", "known.csv", "--target", "y", "--out", "model", "--json")
    for count, files in ((50, 20), (1_000_000, 1)):
        for kind, change in SPOILED.items():
            named = []
            for _ in range(files):
                orders(count, rng).with_columns(change).write_parquet("new.parquet")
                shifted = run("evaluate", "model", "new.parquet", "--json")[0]["shifted"]
                named.append(", ".join(f"{one['column']} ({one['cause']})" for one in shifted))
            counted = (
                f"{one or 'none'}: {named.count(one)} of {files}" for one in sorted({*named})
            )
            rows[kind][f"{count:,} rows"] = "; ".join(counted)
    show("Columns named", list(rows.values()))


# The same command with one random fifth and nothing else: no folds, other splits or leaks.
PLAIN = """
import numpy as np
from artgrove.evaluation import leaks, splits
def one_fifth(rows, classifies, seed, *_):
    test = splits.held_out(rows.y, seed, classifies)
    return [splits.Split("random", None, [splits.Fold(~test, test)], np.arange(len(test)))]
splits.splits_of, leaks.find_leaks = one_fifth, lambda *_: []
"""


def cost(data, only):
    def seconds(setup, *words):
        code = f"import gc; gc.set_threshold(10**6)\n{setup}\nfrom artgrove.cli import main; main()"
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-c", code, *words], check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    rows = []
    targets = {"real/psid": "union", "real/flights": "late", "pima": "diabetes", "vehicle": "Class"}
    targets |= {"concrete": "strength_mpa", "real/lending": "Class"}
    for name, target in targets.items():
        if only and Path(name).name not in only:
            continue
        words = ("train", f"{data / name}.csv.gz", "--target", target, "--out", "model")
        plain, full = np.min([[seconds(one, *words) for one in (PLAIN, "")] for _ in range(3)], 0)
        rows.append({"table": name, "one fifth": plain, "default": full, "ratio": full / plain})
    show("CPU seconds of the whole command, the best of three", rows)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="*", default=["scores", "alarms", "spoiled", "cost"])
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    data = options.data.resolve()
    parts = {
        "scores": lambda: (scores(data, options.seeds), cumulative_export(data, options.seeds)),
        "alarms": lambda: false_alarms(data, options.only),
        "spoiled": spoiled_columns,
        "cost": lambda: cost(data, options.only),
    }
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in options.parts:
            parts[part]()


if __name__ == "__main__":
    main()
