"""What every benchmark shares: the tables, their splits, timing and the printed result."""

import argparse
import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold


@dataclass
class Table:
    name: str
    X: pd.DataFrame
    y: np.ndarray
    task: str
    train_rows: int | None

    def splits(self, seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
        """The published split where there is one, otherwise five shuffled folds."""
        if self.train_rows:
            rows = np.arange(len(self.y))
            return [(rows[: self.train_rows], rows[self.train_rows :])]
        folds = StratifiedKFold if self.task == "classification" else KFold
        return list(folds(5, shuffle=True, random_state=seed).split(self.X, self.y))

    def one_hot(self) -> np.ndarray:
        """Numbers only, for peers that take no text. Missing numbers stay NaN."""
        return pd.get_dummies(self.X).to_numpy(dtype=float)

    def filled(self) -> np.ndarray:
        """`one_hot` with medians in the missing cells, for peers that take neither."""
        numbers = self.one_hot()
        return np.where(np.isnan(numbers), np.nanmedian(numbers, axis=0), numbers)


def tables(folder: Path, task: str = "classification", only: Iterable[str] = ()) -> Iterator[Table]:
    """The tables that `suite.json` lists in a folder, with text and codes as categoricals."""
    for name, spec in json.loads((folder / "suite.json").read_text()).items():
        if spec["task"] != task or (only and name not in only):
            continue
        X = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
        y = X.pop(spec["target"]).to_numpy()
        if task == "classification":
            y = np.unique(y, return_inverse=True)[1]
        levels = {*spec["categorical"], *X.select_dtypes(exclude="number")}
        yield Table(name, X.astype(dict.fromkeys(levels, "category")), y, task, spec["train_rows"])


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="folder with suite.json")
    parser.add_argument("--only", nargs="*", default=(), help="names of tables to run")
    return parser


def seconds(work: Callable[[], object], repeats: int = 3, clock=time.process_time) -> float:
    """The best of several runs. CPU time by default: pass `time.perf_counter` for threads."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def show(title: str, rows: list[dict] | pd.DataFrame, digits: int = 2) -> None:
    """Print results as a Markdown table."""
    frame = pd.DataFrame(rows)
    print(f"\n{title}\n\n| {' | '.join(map(str, frame.columns))} |\n{'|---' * frame.shape[1]}|")
    for row in frame.itertuples(index=False):
        cells = (f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
