"""Labels and categories: one spelling for each, and a stop where two may or may not be one."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import polars as pl

from artgrove.encoding.cells import level_text
from artgrove.encoding.matching import Match, Spellings, caseless, has_usual_case, same
from artgrove.encoding.patterns import TRUTHS
from artgrove.io.grid import CellError, stripped
from artgrove.io.options import Lookalikes

BOOLEAN = "^(?i:true|false)$"
_ADVICE = "Pass --lookalikes merge if they are the same, or --lookalikes keep if they are not."


class Levels:
    """Past `most` levels, lookalikes within a file are nothing strange."""

    def __init__(self, known: Iterable[str], lookalikes: Lookalikes | None, most: int) -> None:
        self._known, self._lookalikes, self._most = tuple(known), lookalikes, most
        self._canonical = {level: level for level in self._known}
        self._first_alike = {caseless(level): level for level in self._known[: most + 1]}
        self._own = {same(_tidy(level)): level for level in self._known}
        self.remarks: list[str] = []

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(() if self._lookalikes == "keep" else self._known)

    def read(self, text: pl.Series, learning: bool = True) -> pl.Series:
        """When nothing is learned, the model's own spelling is better than a level it never saw."""
        distinct = text.drop_nulls().unique()
        if len(distinct) > self._most or len(self._canonical) > self._most:
            return self._read_many(text, distinct, learning)
        levels = distinct.to_list()
        if not all(level in self._canonical for level in levels):
            counts = text.drop_nulls().alias("level").value_counts().rows()
            for level, _ in sorted(counts, key=lambda pair: (-pair[1], pair[0])):
                if level not in self._canonical:
                    self._canonical[level] = self._resolve(level, text, learning)
        changes = {level: self._canonical[level] for level in levels}
        return text.replace(changes) if list(changes.values()) != levels else text

    def _read_many(self, text: pl.Series, distinct: pl.Series, learning: bool) -> pl.Series:
        own = {key: level for key, level in self._own.items() if key != level}
        for level in _normalized(distinct).sort().to_list() if self._known else ():
            if level not in self._canonical and level not in own:
                match = self._spellings.match(level, learning)
                if match.candidates:
                    self._canonical[level] = self._matched(level, match)
            if self._canonical.get(level, level) != level:
                own[level] = self._canonical[level]
        own = {key: level for key, level in own.items() if self._canonical.get(key) != key}
        return _normalized(text).replace(own) if own else _normalized(text)

    def _resolve(self, written: str, text: pl.Series, learning: bool) -> str:
        level = _tidy(written)
        if level in self._canonical:
            return self._canonical[level]
        if same(level) in self._own:
            return self._own[same(level)]
        first = self._first_alike.get(caseless(level))
        if learning and first and self._lookalikes != "keep":
            if self._lookalikes == "merge":
                return self._matched(level, Match((first,), sure=True))
            # A long name with capitals inside, such as PayPal, does get retyped.
            usual = has_usual_case(level) and has_usual_case(first)
            if usual or min(len(level), len(first)) > 3:
                problem = f"differs from {first!r} only in letter case or form. {_ADVICE}"
                raise CellError(text, text == written, problem)
            self.remarks.append(f"{level!r} stays apart from {first!r} (--lookalikes merge joins)")
        elif (match := self._spellings.match(level, learning)).candidates:
            if learning and not self._is_settled(match):
                advice = (
                    _ADVICE
                    if len(match.candidates) == 1
                    else "Correct it, or pass --lookalikes keep."
                )
                raise CellError(
                    text, text == written, f"may be the model's {match.choices}. {advice}"
                )
            return self._matched(level, match)
        self._first_alike.setdefault(caseless(level), level)
        self._own[same(level)] = level
        return level

    def _is_settled(self, match: Match) -> bool:
        return match.sure or (self._lookalikes == "merge" and len(match.candidates) == 1)

    def _matched(self, level: str, match: Match) -> str:
        if not self._is_settled(match):
            self.remarks.append(f"{level!r} may be {match.choices}, but stays apart")
            return level
        self.remarks.append(f"{level!r} is read as {match.candidates[0]!r}")
        return match.candidates[0]


def _normalized(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)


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
            labels.append(TRUTHS[caseless(label)] if boolean else int(same(label)))
        except (KeyError, ValueError):
            kind = "true or false" if boolean else "whole numbers"
            problem = f"cannot be a class of this model, whose classes are {kind}."
            raise CellError(text, text == label, problem) from None
    large = any(abs(label) >= 2**63 for label in labels)
    return np.array(labels, object if large else None)[codes]


def class_texts(classes: np.ndarray | None) -> list[str]:
    return [] if classes is None else [c if isinstance(c, str) else level_text(c) for c in classes]
