"""Peak memory and time of `artgrove train` on a large CSV file that is sorted by class."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from files import made_table
from harness import show

CHUNK = 250_000


def write_sorted(path: Path, rows: int) -> None:
    """Each class is gathered in a file of its own, and the files are then joined."""
    pieces = {label: path.with_stem(label) for label in "abcde"}
    for start in range(0, rows, CHUNK):
        table = made_table(min(CHUNK, rows - start), 20, seed=start)
        for label, piece in pieces.items():
            with piece.open("ab") as file:
                table.filter(pl.col("label") == label).write_csv(file, include_header=False)
    with path.open("wb") as file:
        table.clear().write_csv(file)
        for piece in pieces.values():
            with piece.open("rb") as source:
                shutil.copyfileobj(source, file)
            piece.unlink()


def measure(data: Path, flags: list[str]) -> dict:
    model, started = data.with_suffix(".artgrove"), time.perf_counter()
    command = [Path(sys.executable).with_name("artgrove"), "train", data, "--target", "label"]
    process = subprocess.Popen([*command, "--out", model, "--json", *flags], stdout=subprocess.PIPE)
    output = process.stdout.read()
    usage = os.wait4(process.pid, 0)[2]
    result = json.loads(output)
    return {
        "model": result["model"],
        "rows": result["rows"],
        "file MB": data.stat().st_size / 1e6,
        "peak memory MB": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6,
        "seconds": time.perf_counter() - started,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "model MB": model.stat().st_size / 1e6,
        "held-out % (at best 80)": 100 * result["held_out"]["accuracy"],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `train`.")
    parser.add_argument("--rows", type=int, default=10_000_000)
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        write_sorted(Path(folder, "large.csv"), arguments.rows)
        show("Training on a sorted file", [measure(Path(folder, "large.csv"), flags)], digits=1)
