"""Checks on a model's state that has been read from a file, before any kernel indexes with it."""

import numpy as np


def require(condition: bool | np.bool_, part: str) -> None:
    if not condition:
        raise ValueError(f"inconsistent {part}")


def within(values: np.ndarray, least: float, greatest: float) -> bool:
    """Whether every value lies in the closed range. NaN does not."""
    return values.size == 0 or bool(least <= values.min() and values.max() <= greatest)
