"""Class labels and sample weights, checked and turned into arrays for the kernels."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from artgrove.encoding.cells import factorize, is_missing
from artgrove.kernels.arrays import Doubles, Longs

MAX_CLASSES = 10_000


def as_vector(y: Any, rows: int) -> np.ndarray:
    """One target for each row."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    # Left to itself, NumPy turns [1, "a"] into text and [1, 2**64] into floats.
    vector = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if isinstance(y, str):
        raise ValueError(f"y is the name {y!r}. Pass that column itself, and X without it.")
    if vector.ndim != 1:
        vector = column_or_1d(vector, warn=True)
    if len(vector) != rows:
        raise ValueError(f"X has {rows} rows but y has {len(vector)}: inconsistent lengths.")
    return vector


def read_labels(y: Any, rows: int) -> tuple[np.ndarray, Longs]:
    """The sorted classes, and each row's place among them."""
    labels = as_vector(y, rows)
    if labels.dtype.kind in "OT":
        classes, codes = _distinct_objects(labels.tolist())
    elif labels.dtype.kind in "iu" and rows and 0 <= labels.min() <= labels.max() < 65536:
        present = np.bincount(labels.astype(np.int64)) > 0  # no sort for the commonest case
        classes = np.flatnonzero(present).astype(labels.dtype)
        codes = (present.cumsum() - 1)[labels]
    else:
        classes, codes = np.unique(labels, return_inverse=True)
    if classes.dtype.kind == "f":
        if np.isnan(classes).any():
            raise _missing(np.isnan(classes[codes]))
        if len(odd := classes[~np.isfinite(classes) | (classes != np.round(classes))]):
            raise ValueError(
                f"Unknown label type: y is continuous (it holds {odd[0]}). "
                "Labels must be text, integers or booleans; use a regressor for numbers."
            )
    elif classes.dtype.kind not in "OUiub":
        raise ValueError(f"Unknown label type: y holds {classes.dtype}, not text or integers.")
    return _limited(classes), codes


def _missing(where: np.ndarray) -> ValueError:
    return ValueError(f"y has a missing label (None or NaN) in row {where.argmax() + 1}.")


def _distinct_objects(labels: list[Any]) -> tuple[np.ndarray, Longs]:
    codes, distinct = factorize(labels)
    for place, label in enumerate(distinct):
        if is_missing(label):
            raise _missing(codes == place)
    if all(isinstance(label, str) for label in distinct):
        array = np.array([str(label) for label in distinct], dtype=object)
    elif all(isinstance(label, Real | np.bool_) for label in distinct):
        array = np.array(distinct)
        if array.dtype.kind == "f" and all(isinstance(label, Integral) for label in distinct):
            array = np.array(distinct, dtype=object)
    else:
        types = sorted({type(label).__name__ for label in distinct})
        raise ValueError(
            f"Unknown label type: y holds {' and '.join(types)}. Use text or integers."
        )
    classes, order = np.unique(array, return_inverse=True)
    return classes, order[codes]


def _limited(classes: np.ndarray) -> np.ndarray:
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}.")
    return classes


def merge_classes(known: np.ndarray, arriving: np.ndarray) -> np.ndarray:
    """The sorted union: `known` itself if nothing is new."""
    if isinstance(known[0], str) != isinstance(arriving[0], str):
        raise ValueError(
            f"y has labels such as {arriving.tolist()[0]!r}, but the model's labels are like "
            f"{known.tolist()[0]!r}. Text and numbers cannot be mixed."
        )
    names = {*known.tolist(), *arriving.tolist()}
    if len(names) == len(known):
        return known
    return _limited(_distinct_objects(list(names))[0])


def extend_labels(known: np.ndarray, y: Any, rows: int) -> tuple[np.ndarray, Longs]:
    """`read_labels` for a model that has classes already."""
    labels = as_vector(y, rows)
    if labels.dtype == known.dtype != object:
        codes = known.searchsorted(labels)
        if not np.count_nonzero(known.take(codes, mode="clip") != labels):
            return known, codes
    arriving, codes = read_labels(labels, rows)
    classes = merge_classes(known, arriving)
    return classes, places_among(classes, arriving)[codes]


def places_among(classes: np.ndarray, labels: np.ndarray) -> Longs:
    places = {label: place for place, label in enumerate(classes.tolist())}
    return np.array([places[label] for label in labels.tolist()], np.int64)


def read_weights(sample_weight: Any, rows: int) -> Doubles:
    if sample_weight is None:
        return np.ones(rows)
    weights = np.array(np.asarray(sample_weight), np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows} rows.")
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise ValueError("sample_weight must hold finite numbers that are not negative.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row: one weight must be non-zero.")
    return weights
