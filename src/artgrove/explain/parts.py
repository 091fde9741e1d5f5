"""Which part of a cell made it a reason: which words of a text, or which part of a date."""

from collections.abc import Sequence

import numpy as np

from artgrove.encoding.words import split_words, tokenise
from artgrove.explain.contributions import Attribution
from artgrove.explain.marginals import DRAWS
from artgrove.kernels.arrays import Doubles

_WORDS = 3
_FAINT = 0.1  # of the strongest word's effect
_DRAWS = np.arange(1, DRAWS, 2)
_CELLS = 2**21  # of made-up rows and their answers at once


def strongest_words(
    attribution: Attribution, matrix: Doubles, signs: Doubles, column: int, texts: Sequence[str]
) -> list[tuple[str, ...]]:
    """For each row, the words without which the answer falls most.

    `signs` is (rows, outputs): 1 or −1 at the output that is explained, by the reason's sign.
    """
    slots = attribution.schema.words[column]
    size, found = slots.stop - slots.start, []
    for some in _blocks(attribution, len(matrix), 2 * size):
        kept = [split_words(text)[: 2 * size] for text in texts[some]]  # the model reads no more
        distinct = [list(dict.fromkeys(words)) for words in kept]
        shorter = [
            " ".join(other for other in words if other != word)
            for words, own in zip(kept, distinct, strict=True)
            for word in own
        ]
        rows = np.repeat(np.arange(len(kept)), list(map(len, distinct)))
        made_up = matrix[some][rows]
        made_up[:, slots] = tokenise(shorter, size)[1]
        falls = _falls(attribution, matrix[some], signs[some], rows, made_up)
        for row, own in enumerate(distinct):
            effects = falls[rows == row]
            order = np.argsort(-effects, kind="stable")[:_WORDS]
            least = _FAINT * effects.max(initial=0)
            found.append(tuple(own[at] for at in order if effects[at] > least))
    return found


def strongest_parts(
    attribution: Attribution, matrix: Doubles, signs: Doubles, column: int
) -> list[int]:
    """For each row, the place of the date itself or of the derived column that counts most."""
    schema, values = attribution.schema, attribution.marginals.values
    own = np.flatnonzero(schema.sources == column)
    places = np.array([place for place in own if schema.columns[place].kind != "empty"])
    found = []
    for some in _blocks(attribution, len(matrix), len(places) * len(_DRAWS)):
        shape = len(matrix[some]), len(places), len(_DRAWS)
        rows, parts, draws = np.indices(shape).reshape(3, -1)
        made_up = matrix[some][rows]
        # The draws are in the date's order, so each part needs quantiles of its own.
        usual = np.sort(values[:, places], axis=0)[_DRAWS]
        made_up[np.arange(len(rows)), places[parts]] = usual[draws, parts]
        falls = _falls(attribution, matrix[some], signs[some], rows, made_up)
        found += places[falls.reshape(shape).sum(axis=2).argmax(axis=1)].tolist()
    return found


def _blocks(attribution: Attribution, rows: int, each: int) -> list[slice]:
    """Of rows, from each of which so many are made up."""
    step = _CELLS // (each * (attribution.schema.width + len(attribution.baseline))) + 1
    return [slice(start, start + step) for start in range(0, rows, step)]


def _falls(
    attribution: Attribution, matrix: Doubles, signs: Doubles, rows: np.ndarray, made_up: Doubles
) -> Doubles:
    answers = attribution.answer(np.vstack([matrix, made_up]))
    return ((answers[rows] - answers[len(matrix) :]) * signs[rows]).sum(axis=1)
