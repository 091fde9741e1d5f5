"""Free text: how it is recognised, and its words as hashes that fit in a matrix of doubles.

A word slot is one double. It holds two words as `first + second * WORD_HASHES`, and 0 is no word.
"""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from artgrove.encoding.cells import Cells
from artgrove.kernels.arrays import Bytes, Doubles, Longs
from artgrove.kernels.jit import inline, kernel

WORD_HASHES = 2**24
MOST_SLOTS = 256
_FEW_ROWS, _GENEROUS_SLOTS = 400, 64  # so few rows say little of the lengths to come
_MANY_VALUES = 20
_SAMPLE = 500

LETTER, SEPARATOR, WORD = range(3)
# Fixed ranges, because Python's own Unicode tables change between releases, and hashes must not.
_SEPARATORS = (
    "\0-/:-@[-`{-\xbf\xd7-\xd7\xf7-\xf7\u060c-\u060c\u061b-\u061f\u06d4-\u06d4\u0964-\u0965"
    "\u2000-\u25ff\u27c0-\u2bff\u2e00-\u2e7f\u3000-\u303f\u30fb-\u30fb\ufe00-\ufe0f\ufeff-\ufeff"
)
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
_EMOJI = "\u2600-\u27bf\U0001f000-\U0001faff"
# Stricter than the tokeniser, to which a code such as 7f3a-b2c1-09de is three words.
_WORD_START = re.compile(rf"[{_CJK}]|(?<!\S)[^\w\s]*[^\W\d_]")


def _character_classes() -> Bytes:
    classes = np.full(0x40000, LETTER, np.uint8)
    for ranges, kind in ((_CJK + _EMOJI, WORD), (_SEPARATORS, SEPARATOR)):
        for first, last in zip(ranges[::3], ranges[2::3], strict=True):
            classes[ord(first) : ord(last) + 1] = kind
    return classes


CHARACTER_CLASSES = _character_classes()


def is_text(cells: Cells) -> bool:
    """Whether values are mostly distinct and have several words. A name or a code has too few."""
    if cells.kind != "category" or not cells.levels:
        return False
    codes = cells.values[~np.isnan(cells.values)]
    if 2 * len(cells.levels) <= len(codes):
        return False
    sample = [cells.levels[int(code)] for code in codes[:: len(codes) // _SAMPLE + 1]]
    return _mean_words(sample) >= (2.5 if len(cells.levels) >= _MANY_VALUES else 4)


def has_words(levels: Sequence[str]) -> bool:
    """Whether a category has many levels of more than one word, as job titles are."""
    many = len(levels) >= _MANY_VALUES
    return many and _mean_words(levels[:: len(levels) // _SAMPLE + 1]) >= 1.5


def _mean_words(texts: Sequence[str]) -> float:
    return len(_WORD_START.findall(" ".join(texts))) / max(len(texts), 1)


def slots_for(texts: Sequence[str], rows: int) -> int:
    """Enough word slots for 99 in 100 of the distinct texts that so many rows held."""
    counts = tokenise(texts, 0)[0]
    words = int(np.quantile(counts, 0.99, method="higher")) if len(texts) else 0
    slots = max(2 * words, _GENEROUS_SLOTS) if rows < _FEW_ROWS or not words else (words + 1) // 2
    return min(slots, MOST_SLOTS)


def tokenise(texts: Sequence[str], slots: int) -> tuple[Doubles, Doubles]:
    """Each text's count of words, and its first words in so many slots."""
    encoded = [_folded(text) for text in texts]
    ends = np.fromiter(map(len, encoded), np.int64, len(encoded)).cumsum()
    counts, words = np.zeros(len(texts)), np.zeros((len(texts), slots))
    _hash_words(
        np.frombuffer(bytearray().join(encoded), np.uint8), ends, CHARACTER_CLASSES, counts, words
    )
    return counts, words


def split_words(text: str) -> list[str]:
    """The words that `tokenise` hashes."""
    return [word for word in _folded(text).decode().translate(_SPACED).split(" ") if word]


def _folded(text: str) -> bytes:
    return unicodedata.normalize("NFKC", text).lower().encode(errors="replace")


class _Spaced(dict[int, str]):
    """A table for `str.translate` that leaves spaces between words."""

    def __missing__(self, point: int) -> str:
        kind = CHARACTER_CLASSES[point] if point < len(CHARACTER_CLASSES) else SEPARATOR
        return self.setdefault(point, (chr(point), " ", f" {chr(point)} ")[kind])


_SPACED = _Spaced()


@inline
def _character(content: Bytes, at: int) -> tuple[int, int]:
    """The code point that starts here in valid UTF-8, and its length in bytes."""
    lead = np.int64(content[at])
    if lead < 0x80:
        return lead, 1
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & (0x7F >> length)
    for following in range(at + 1, at + length):
        point = point << 6 | content[following] & 0x3F
    return point, length


@kernel
def _hash_words(
    content: Bytes, ends: Longs, classes: Bytes, counts: Doubles, words: Doubles
) -> None:
    """A word's hash is the 32-bit FNV-1a of its bytes, folded onto 1 to WORD_HASHES − 1."""
    at = 0
    for text in range(len(ends)):
        count = 0
        while at < ends[text]:
            start, digest = at, 0x811C9DC5
            while at < ends[text]:
                point, length = _character(content, at)
                kind = classes[point] if point < len(classes) else SEPARATOR
                if kind == SEPARATOR and at == start:
                    start = at = at + length
                    continue
                if kind != LETTER and at > start:
                    break
                for byte in range(at, at + length):
                    digest = (digest ^ content[byte]) * 0x01000193 & 0xFFFFFFFF
                at += length
                if kind == WORD:
                    break
            if at > start:
                if count < 2 * words.shape[1]:
                    word = digest % (WORD_HASHES - 1) + 1
                    words[text, count // 2] += word * WORD_HASHES if count % 2 else word
                count += 1
        counts[text] = count
