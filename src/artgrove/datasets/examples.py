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
    ),
    "credit": Example(
        Path(__file__).with_name("credit.csv.gz"),
        target="Status",
        credit="Credit data, from L. A. Belanche Muñoz and G. Sanchez, in the R package modeldata",
    ),
}


def load_letter() -> tuple[pl.DataFrame, pl.Series]:
    """20,000 printed capital letters, each described by 16 integers, and which letter each is."""
    return _load(EXAMPLES["letter"])


def load_credit() -> tuple[pl.DataFrame, pl.Series]:
    """4,454 loans, each described by 13 numbers and levels, and whether it was good or bad."""
    return _load(EXAMPLES["credit"])


def _load(example: Example) -> tuple[pl.DataFrame, pl.Series]:
    table = pl.read_csv(example.path, glob=False)
    return table.drop(example.target), table[example.target]
