"""The words of levels such as job titles, which count in the linear model.

No standard operator splits a text into words as we do. A known level's part in the margins is
looked up. A new level is matched against a pattern for each known word and pair of words.
"""

import sys
from collections import defaultdict
from functools import cache
from itertools import pairwise

import numpy as np

from artgrove.boosting.linear import LinearModel
from artgrove.boosting.linear_kernels import TEXT_NORM, key_sources, row_keys, sparse_rows
from artgrove.encoding import words
from artgrove.encoding.column import UNSEEN
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles
from artgrove.kernels.index import table_of
from artgrove.store.onnx.arrays import by_blocks, concatenate, either, where
from artgrove.store.onnx.graph import Tensor
from artgrove.store.onnx.linear import decision, key_coefficients

_REGEX_OPSET = 20
_MOST_COUNTED = 32  # words. A pattern that counts further is slow to load


def level_slots(schema: Schema, column: int) -> Doubles:
    """The word slots of each level, and then those of a missing cell."""
    place = schema.words[column]
    return words.tokenise([*schema.inputs[column].levels, ""], place.stop - place.start)[1]


def by_level(table: np.ndarray, matrix: Tensor, column: int) -> Tensor:
    """Each row's entry in a table like `level_slots`. A new level gets that of a missing cell."""
    codes = matrix.columns(column)
    places = where(codes >= 0, codes, len(table) - 1).astype(np.int64)
    return matrix.graph.constant(table).take(places)


def word_margins(
    linear: LinearModel, schema: Schema, text: int, levels: Tensor, matrix: Tensor
) -> Tensor:
    """What the words of `linear.texts[text]` add to the margins. `levels` is its input."""
    column, coefficients = linear.texts[text], key_coefficients(linear)
    slots = level_slots(schema, column)
    starts, features, values = sparse_rows(
        *_keys(slots, text), table_of(linear.keys), linear.keys, linear.scales
    )
    known = np.zeros((len(slots), len(coefficients)))
    owners = np.repeat(np.arange(len(slots)), np.diff(starts))
    np.add.at(known, owners, (coefficients[:, features] * values).T)
    margins = by_level(known, matrix, column)
    patterns = _patterns(linear, text, schema.inputs[column].levels, 2 * slots.shape[1])
    terms = len(linear.terms)
    if len(patterns) < np.count_nonzero(key_sources(linear.keys, terms) == terms + text):
        raise ValueError(
            f"Column {schema.names[column]!r} cannot be exported to ONNX without its rare levels, "
            "because the model uses their words. Export the full model file, with its training."
        )
    if not patterns:
        return margins
    matrix.graph.opset, keys = _REGEX_OPSET, list(patterns)

    def matched(places: Tensor) -> Tensor:
        some = levels.take(places.columns(0))
        found = [some.op("RegexFullMatch", dtype=bool, pattern=one) for one in patterns.values()]
        scales = concatenate(found).astype(np.float32) * linear.scales[keys]
        norms = TEXT_NORM / ((scales * scales).astype(np.float64).sum() + 1e-9).op("Sqrt")
        scaled = (scales.astype(np.float64) * norms).astype(np.float32)
        return decision(scaled, coefficients[:, keys])

    new = matrix.columns(column).equals(UNSEEN).op("NonZero", dtype=np.int64).op("Transpose")
    return either(
        new.length() > 0,
        lambda: margins.op("ScatterND", new, by_blocks(matched, new, len(keys) / 8)),
        margins,
    )


def _keys(slots: Doubles, text: int) -> tuple[np.ndarray, np.ndarray]:
    """`row_keys` of one text alone."""
    places = np.zeros((text + 1, 2), np.int64)
    places[text, 1] = slots.shape[1]
    return row_keys(slots, np.empty((0, 2), np.int64), places)


def _patterns(linear: LinearModel, text: int, levels: tuple[str, ...], most: int) -> dict[int, str]:
    """For each key's place, what matches a level that has it among its first `most` words."""
    split = [words.split_words(level)[:most] for level in levels]
    phrases = sorted({one for own in split for one in (*zip(own), *pairwise(own))})
    starts, keys = _keys(words.tokenise(list(map(" ".join, phrases)), 1)[1], text)
    places, found = {key: at for at, key in enumerate(linear.keys.tolist())}, defaultdict(list)
    for phrase, key in zip(phrases, keys[starts[1:] - 1].tolist(), strict=True):
        if key in places:
            found[places[key]].append(_pattern(phrase, most))
    return {place: "|".join(own) for place, own in found.items()}


def _pattern(phrase: tuple[str, ...], most: int) -> str:
    """In RE2's syntax. A word is a run of letters, or one character of Chinese and the like."""
    letter, space, single = map(_character_class, (words.LETTER, words.SEPARATOR, words.WORD))
    runs = [words.CHARACTER_CLASSES[ord(word[0])] == words.LETTER for word in phrase]
    earlier = f"{{0,{most - len(phrase)}}}" if most <= _MOST_COUNTED else "*"
    start = f"{space}*(?:(?:{letter}+{space}|{letter}*{single}){space}*){earlier}"
    middle = (space + ("+" if all(runs) else "*")).join(f"(?i:{word})" for word in phrase)
    end = f"(?s:(?:{space}|{single}).*)?" if runs[-1] else "(?s:.*)"
    return start + ("" if runs[0] else f"{letter}*") + middle + end


@cache
def _character_class(kind: int) -> str:
    more = (0, sys.maxunicode + 1 - len(words.CHARACTER_CLASSES))
    classes = np.pad(words.CHARACTER_CLASSES, more, constant_values=words.SEPARATOR)
    own = np.r_[False, classes == kind, False]
    edges = np.flatnonzero(np.diff(own)).reshape(-1, 2).tolist()
    return "[" + "".join(f"\\x{{{first:x}}}-\\x{{{stop - 1:x}}}" for first, stop in edges) + "]"
