"""How long the first commands take with an empty cache, and a later `predict`.

    python benchmarks/start.py [REPEATS]

The unit is the time of `python -c "import sklearn.ensemble, pandas"`. CPU time includes workers.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

ROWS = 7000
ARTGROVE = [sys.executable, "-c", "from artgrove.cli import main; main()"]


def table(numeric: bool) -> pl.DataFrame:
    """Like a table of customers: 15 numbers, and four columns of levels."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(ROWS, 15)).round(2)
    levels = rng.integers([50, 3, 2, 2], size=(ROWS, 4))
    signal = numbers[:, 0] * numbers[:, 1] + numbers[:, 2] + levels[:, 0] % 3 - levels[:, 2]
    signal += rng.normal(size=ROWS) / 2
    columns = {f"number{at}": column for at, column in enumerate(numbers.T)}
    columns |= {f"level{at}": [f"v{one}" for one in column] for at, column in enumerate(levels.T)}
    return pl.DataFrame(columns | {"y": signal if numeric else np.where(signal > 2, "yes", "no")})


def seconds(command: list[str], folder: Path) -> tuple[float, float]:
    """By the wall clock, and of CPU."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    start, before = time.perf_counter(), os.times()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def one_run(numeric: bool) -> dict[str, tuple[float, float]]:
    train = [*ARTGROVE, "train", "table.csv", "--target", "y", "--out", "model"]
    predict = [*ARTGROVE, "predict", "model", "five.csv"]
    commands = {
        "unit": [sys.executable, "-c", "import sklearn.ensemble, pandas"],
        "first train": train,
        "first predict": predict,
        "first explain": [*ARTGROVE, "explain", "model", "five.csv"],
        "first update": [*ARTGROVE, "update", "model", "more.csv"],
        "later train": train,
        "later predict": predict,
    }
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), table(numeric)
        for file, count in (("table.csv", ROWS), ("more.csv", 300), ("five.csv", 5)):
            rows.head(count).write_csv(folder / file)
        return {step: seconds(command, folder) for step, command in commands.items()}


def main(repeats: int = 3) -> None:
    print("| target | command | seconds | units | CPU seconds |\n|---|---|---|---|---|")
    for target in ("classes", "number"):
        runs = [one_run(target == "number") for _ in range(repeats)]
        unit = median(run["unit"][0] for run in runs)
        for step in runs[0]:
            wall, cpu = (median(run[step][at] for run in runs) for at in (0, 1))
            print(f"| {target} | {step} | {wall:.2f} | {wall / unit:.2f} | {cpu:.2f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
