"""Tables that ship with the package."""

from pathlib import Path
from typing import NamedTuple

import polars as pl


class Example(NamedTuple):
    path: Path
    target: str
    credit: str


EXAMPLES = {
    "letter": Example(
        Path(__file__).with_name("letter.csv.gz"),
        target="letter",
        credit="Letter Recognition, by D. Slate (Frey and Slate 1991), from the UCI repository",
    )
}


def load_letter() -> tuple[pl.DataFrame, pl.Series]:
    """20,000 printed capital letters, each described by 16 integers, and which letter each is."""
    example = EXAMPLES["letter"]
    table = pl.read_csv(example.path)
    return table.drop(example.target), table[example.target]
