"""Parameters that name classes, under scikit-learn's tools that recode the labels.

`cross_val_predict`, `VotingClassifier` and others give `fit` each label's place among the sorted
labels, and do not say what the labels were.
"""

import re
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from artgrove.encoding.cells import level_text


def codes_of(labels: Collection[Any], classes: np.ndarray) -> dict[Any, int]:
    """Each label's code, if `classes` can be codes for just these labels, and in one way only."""
    # A fold may lack a class, but without the last it looks like a table of fewer classes.
    if not _may_be_codes(classes) or classes[-1] != len(labels) - 1:
        return {}
    if not set(map(level_text, labels)).isdisjoint(map(str, range(len(labels)))):
        return {}  # one number would stand for two classes
    if all(isinstance(label, str) for label in labels):
        numerals = all(re.fullmatch("-?[1-9][0-9]*", label) for label in labels)
        if numerals and sorted(labels) != sorted(labels, key=int):
            return {}  # y may have held them as text or as numbers
    elif not all(isinstance(label, Real | np.bool_) for label in labels):
        return {}
    return {label: code for code, label in enumerate(sorted(labels))}


def recoding_hint(classes: np.ndarray) -> str:
    """The end of a message that a parameter's names are not the labels."""
    if not _may_be_codes(classes) or classes[0] != 0:
        return ""
    return (
        " If scikit-learn has recoded the labels, as cross_val_predict and VotingClassifier do, "
        "name each class by its place among the sorted labels: 0, 1 and so on."
    )


def _may_be_codes(classes: np.ndarray) -> bool:
    return classes.dtype.kind in "iu" and classes[0] >= 0
