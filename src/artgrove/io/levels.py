"""Labels and categories: one spelling for each, and a stop where two may or may not be one."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import polars as pl

from artgrove.encoding.cells import level_text
from artgrove.io.grid import CellError, stripped
from artgrove.io.options import Lookalikes

BOOLEAN = "^(?i:true|false)$"
TRUTHS = {"true": True, "false": False, "1": True, "0": False}
_POINT_ZERO = re.compile(r"^(-?\d+)[.,]0+$")


def _same(level: str) -> str:
    """Spellings that programs vary and people never mean apart: 3.0 and 3, TRUE and true."""
    return level.lower() if level.lower() in TRUTHS else _POINT_ZERO.sub(r"\1", level)


def _alike(level: str) -> str:
    return unicodedata.normalize("NFKC", _same(level)).casefold().removesuffix(".")


def _has_usual_case(level: str) -> bool:
    """Nobody types `hId` for `hid` by mistake."""
    return level in (level.lower(), level.upper(), level.capitalize(), level.title())


class Levels:
    """Past `most` levels a column is free text, in which lookalikes are nothing strange."""

    def __init__(self, known: Iterable[str], lookalikes: Lookalikes | None, most: int) -> None:
        self._lookalikes, self._most = lookalikes, most
        self._canonical = {level: level for level in known}
        self._first_alike = {_alike(level): level for level in self._canonical}
        self._own = {_same(_tidy(level)): level for level in self._canonical}
        self.remarks: list[str] = []

    def read(self, text: pl.Series, learning: bool = True) -> pl.Series:
        """When nothing is learned, the model's own spelling is better than a level it never saw."""
        distinct = text.drop_nulls().unique()
        if len(distinct) > self._most or len(self._canonical) > self._most:
            tidy = text.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
            own = {key: level for key, level in self._own.items() if key != level}
            return tidy.replace(own) if own else tidy
        levels = distinct.to_list()
        if not all(level in self._canonical for level in levels):
            counts = text.drop_nulls().alias("level").value_counts().rows()
            for level, _ in sorted(counts, key=lambda pair: (-pair[1], pair[0])):
                if level not in self._canonical:
                    self._canonical[level] = self._resolve(level, text, learning)
        changes = {level: self._canonical[level] for level in levels}
        return text.replace(changes) if list(changes.values()) != levels else text

    def _resolve(self, written: str, text: pl.Series, learning: bool) -> str:
        level = _tidy(written)
        if level in self._canonical:
            return self._canonical[level]
        if _same(level) in self._own:
            return self._own[_same(level)]
        first = self._first_alike.setdefault(_alike(level), level)
        if first != level and self._lookalikes != "keep":
            deliberate = not (_has_usual_case(level) and _has_usual_case(first))
            if self._lookalikes == "merge" or not (learning or deliberate):
                self.remarks.append(f"{level!r} is read as {first!r}")
                return first
            # A long name with capitals inside, such as PayPal, does get retyped.
            if not deliberate or min(len(level), len(first)) > 3:
                raise CellError(
                    text,
                    text == written,
                    f"differs from {first!r} only in letter case or form. Pass --lookalikes "
                    "merge if they are the same, or --lookalikes keep if they are not.",
                )
            self.remarks.append(f"{level!r} stays apart from {first!r} (--lookalikes merge joins)")
        self._own[_same(level)] = level
        return level


def _tidy(level: str) -> str:
    return unicodedata.normalize("NFC", level).replace("\xa0", " ").strip()


def read_labels(text: pl.Series, levels: Levels, classes: np.ndarray | None) -> np.ndarray:
    """Text, unless the model's classes are integers or booleans."""
    text = levels.read(stripped(text))
    distinct = text.unique()
    codes = text.cast(pl.Enum(distinct)).to_physical().to_numpy()
    if classes is None or isinstance(classes[0], str):
        return np.array(distinct.to_list(), object)[codes]
    boolean, labels = classes.dtype == bool, []
    for label in distinct:
        try:
            labels.append(TRUTHS[_same(label)] if boolean else int(_same(label)))
        except (KeyError, ValueError):
            kind = "true or false" if boolean else "whole numbers"
            problem = f"cannot be a class of this model, whose classes are {kind}."
            raise CellError(text, text == label, problem) from None
    large = any(abs(label) >= 2**63 for label in labels)
    return np.array(labels, object if large else None)[codes]


def class_texts(classes: np.ndarray | None) -> list[str]:
    return [] if classes is None else [c if isinstance(c, str) else level_text(c) for c in classes]
