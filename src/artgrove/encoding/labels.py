"""Class labels, checked and turned into arrays for the kernels."""

import warnings
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from artgrove.encoding.cells import EXACT_INTEGERS, RowError, factorize, is_missing
from artgrove.encoding.matching import Spellings, is_matching
from artgrove.encoding.tables import is_from, unmasked
from artgrove.kernels.arrays import Longs

MAX_CLASSES = 10_000


def as_array(given: Any) -> np.ndarray:
    """Labels, targets, weights or groups from any library, with every value as it was."""
    if type(given) is np.ndarray:
        return given
    if isinstance(given, list | tuple):  # NumPy turns [1, "a"] into text and [1, 2**64] into floats
        return np.array(given, dtype=object)
    if is_from("pandas", "Series", given) and hasattr(given.dtype, "pyarrow_dtype"):
        given = given.array.__arrow_array__()
    if is_from("pyarrow", "Array", given) or is_from("pyarrow", "ChunkedArray", given):
        import pyarrow as pa

        # Its own conversion gives a missing cell of a dictionary the first level.
        if (
            given.null_count
            or not pa.types.is_primitive(given.type)
            or pa.types.is_interval(given.type)
        ):
            return _from_cells(given.to_pylist(), getattr(given.type, "extension_name", ""))
    elif is_from("polars", "Series", given):
        import polars as pl

        if isinstance(given.dtype, pl.BaseExtension):
            return _from_cells(given.to_list(), given.dtype.ext_name())
        wide = given.dtype in (pl.Int128, pl.UInt128)
        if wide or given.dtype.is_nested() or given.has_nulls():
            return _from_cells(given.to_list())
    elif hasattr(given, "hasnans") and not isinstance(given.dtype, np.dtype) and given.hasnans:
        return _from_cells(given.tolist())  # or integers would become floats
    return np.asarray(unmasked(given))


def _from_cells(cells: list[Any], extension: str = "") -> np.ndarray:
    if extension not in ("", "arrow.bool8", "arrow.json"):  # which may be stored as bare counts
        raise ValueError(f"The extension type {extension} cannot be y, weights or groups.")
    return np.fromiter(cells, object, len(cells))


def as_vector(y: Any, rows: int) -> np.ndarray:
    """One target for each row."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    vector = as_array(y)
    if isinstance(y, str):
        raise ValueError(f"y is the name {y!r}. Pass that column itself, and X without it.")
    if vector.ndim != 1:
        from sklearn.utils.validation import column_or_1d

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
            raise _continuous(odd[0])
    elif classes.dtype.kind not in "OUiub":
        raise ValueError(f"Unknown label type: y holds {classes.dtype}, not text or integers.")
    return _limited(classes), codes


def _missing(where: np.ndarray) -> ValueError:
    return RowError("y has a missing label (None or NaN)", int(where.argmax()), ".")


def _continuous(label: Any) -> ValueError:
    return ValueError(
        f"Unknown label type: y is continuous (it holds {label}). "
        "Labels must be text, integers or booleans; use a regressor for numbers."
    )


def _unknown_type(labels: list[Any]) -> ValueError:
    types = sorted({type(label).__name__ for label in labels})
    return ValueError(f"Unknown label type: y holds {' and '.join(types)}. Use text or integers.")


def _distinct_objects(labels: list[Any]) -> tuple[np.ndarray, Longs]:
    try:
        codes, distinct = factorize(labels)
    except TypeError:
        raise _unknown_type(labels) from None
    for place, label in enumerate(distinct):
        if is_missing(label):
            raise _missing(codes == place)
    if all(isinstance(label, str) for label in distinct):
        # `str` would give the name of an enum's member, and not its text.
        array = np.array([str.__str__(label) for label in distinct], dtype=object)
    elif all(isinstance(label, Real | Decimal | np.bool_) for label in distinct):
        array = np.array(distinct)
        rounded = array.dtype.kind == "f" and (abs(array) > EXACT_INTEGERS).any()
        if array.dtype == object or (rounded and any(isinstance(x, Integral) for x in distinct)):
            array = _integers(distinct)
    else:
        raise _unknown_type(distinct)
    classes, order = np.unique(array, return_inverse=True)
    return classes, order[codes]


def _integers(labels: list[Any]) -> np.ndarray:
    for label in labels:
        if abs(label) == np.inf or label != int(label):
            raise _continuous(label)
    whole = list(map(int, labels))
    return np.array(whole, np.int64 if max(map(abs, whole)) < 2**63 else object)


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


def check_spellings(known: np.ndarray, classes: np.ndarray, declared: Any) -> None:
    """A class cannot be unlearned, and labels come back as given, so a respelled one is refused."""
    if not (isinstance(known[0], str) and is_matching()):
        return
    old = known.tolist()
    spellings = Spellings(old)
    for label in sorted({*classes.tolist()} - {*old} - {*(() if declared is None else declared)}):
        match = spellings.match(label, learning=True)
        problem = f"y has the new label {label!r}, which may be the model's {match.choices}."
        # Codes as short as 1 and 01 may well be two classes.
        if match.sure and not (len(label) <= 2 and (label + match.candidates[0]).isdecimal()):
            raise ValueError(
                f"{problem} Spell it as the model does or, if it is a new class, name it in "
                "partial_fit's classes."
            )
        if match.candidates:
            warnings.warn(f"{problem} It is learned as a new class.", stacklevel=2)
