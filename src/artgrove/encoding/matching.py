"""Which known level or class a new spelling stands for, in Python and on the command line.

On its way through a spreadsheet or another program, 01730 loses its zero, yes becomes TRUE, letters
change their case, and +ve keeps the apostrophe that stopped it from being taken for a formula.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from artgrove.encoding.patterns import TRUTH_PAIRS, TRUTHS

_POINT_ZERO = re.compile(r"^(-?\d+)(?:\.0+|,00?)$")
_ESCAPE = re.compile(r"^'(?=\s*[=@+-])")
_WRAPPED = re.compile(r"b'(.*)'|(\d{4}-\d\d-\d\d)[ t]00:00:00")
_DECIMAL = re.compile(r"(?:\+|(-))?0*(\d+)(?:(\.\d*[1-9])0*)?")
_MATCHING = ContextVar("matching", default=True)


@contextmanager
def exact_spellings() -> Iterator[None]:
    """Models take levels and labels as they are. A file's reader has matched them already."""
    token = _MATCHING.set(False)
    try:
        yield
    finally:
        _MATCHING.reset(token)


def is_matching() -> bool:
    return _MATCHING.get()


def same(level: str) -> str:
    """For spellings that people never mean apart: 3.0 and 3, TRUE and true, '+ve and +ve."""
    if level.lower() in ("true", "false"):
        return level.lower()
    return level if level.isalnum() else _POINT_ZERO.sub(r"\1", _ESCAPE.sub("", level))


def caseless(level: str) -> str:
    """For spellings that differ in case, width, spaces around them or a final period."""
    if level.isascii() and level.isalnum():
        return level.lower()
    return unicodedata.normalize("NFKC", same(level.strip())).casefold().removesuffix(".")


def _key(level: str) -> str:
    """Also for numbers with and without zeros, bytes and their text, and a day and its midnight."""
    text = caseless(level)
    if text.isdecimal():
        return text.lstrip("0") or "0"
    if text.isalnum():
        return text
    if found := _DECIMAL.fullmatch(text) or _WRAPPED.fullmatch(text):
        return "".join(found.groups(""))
    return text


def has_usual_case(level: str) -> bool:
    """Nobody types `hId` for `hid` by mistake."""
    return level in (level.lower(), level.upper(), level.capitalize(), level.title())


class Match(NamedTuple):
    candidates: tuple[str, ...] = ()  # the known spellings that a new one resembles
    sure: bool = False  # there is one, and it is hardly meant to be another

    @property
    def choices(self) -> str:
        return " or ".join(map(repr, self.candidates[:5]))


class Spellings:
    """A column's known levels, or a model's classes."""

    def __init__(self, known: Iterable[str] = (), earlier: "Spellings | None" = None) -> None:
        self._by_key: dict[str, tuple[str, ...]] = earlier._by_key.copy() if earlier else {}
        for level in known:
            self.add(level)

    def add(self, level: str) -> None:
        key = _key(level)
        self._by_key[key] = (*self._by_key.get(key, ()), level)

    def match(self, level: str, learning: bool) -> Match:
        """For a spelling that is not known. What is learned stays, so it takes more to be sure."""
        key = _key(level)
        if not (found := self._by_key.get(key)):
            return self._same_truth(key) if key in TRUTHS else Match()
        for closer in (same, caseless):
            if len(found) > 1:
                found = tuple(one for one in found if closer(one) == closer(level)) or found
        if len(found) > 1:
            return Match(found)
        if key in TRUTHS and self._truths():
            return Match(found, sure=True)
        return Match(found, not _may_differ(level, found[0], learning))

    def _truths(self) -> list[str]:
        """The keys that are answers to a yes-or-no question, as N is beside Y but not beside S."""
        keys = self._by_key.keys()
        if len(keys) == 1:
            return [key for key in keys if key in TRUTHS and len(key) > 1]
        pairs = [pair for pair in TRUTH_PAIRS if keys >= set(pair)]
        others = len(keys) - 2  # "maybe" is one, but an alphabet is no question
        return [k for pair in pairs for k in pair if len(k) > 1 or others <= (k not in "01")]

    def _same_truth(self, key: str) -> Match:
        keys = [known for known in self._truths() if TRUTHS[known] == TRUTHS[key]]
        found = tuple(level for known in keys for level in self._by_key[known])
        if len(found) != 1:
            return Match(found)
        both = sorted((key, keys[0]), key=len)
        # Beside yes and no, 1 may be the first of two codes. Beside Y and N, T may be a letter.
        coded = any(map(str.isdecimal, both)) and both[1] not in TRUTH_PAIRS[0]
        return Match(found, not coded and len(both[1]) > 1)


def _may_differ(level: str, known: str, learning: bool) -> bool:
    """As hId does from hid, aB3x from Ab3X, and perhaps Aa from AA and 1.10 from 1.1."""
    if same(level) == same(known):
        return False
    if caseless(level) != caseless(known):
        return learning and bool(_DECIMAL.fullmatch(level)) and "." in same(level)
    shortest, usual = min(len(level), len(known)), has_usual_case(level) + has_usual_case(known)
    if level.strip() == known.strip():
        return not level.strip()
    return usual == 0 or (usual == 1 and shortest <= 3) or (learning and shortest <= 2)
