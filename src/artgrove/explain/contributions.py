"""How far each of a row's cells moves the answer, against the usual values of its column.

A column's *effect* is the answer less the mean answer with that one cell replaced. Effects do not
add up where columns act together, so they are scaled until they do.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from artgrove.encoding.schema import Schema
from artgrove.explain.marginals import Marginals, same_cells
from artgrove.kernels.arrays import Doubles, Flags, Longs

_MOST_COLUMNS = 24  # that are tried for a row of a wider table
_ROUGH, _FINE = 2, 8  # values tried in each of them, and again in those that moved the answer most
_LEADING = 3
_CELLS = 2**21  # of made-up rows and their answers at once


@dataclass
class Attribution:
    schema: Schema
    marginals: Marginals
    answer: Callable[[Doubles], Doubles]  # from a matrix to (rows, outputs)
    baseline: Doubles  # the answer when no column is known
    importance: Doubles  # of each column, to choose among many

    def contributions(self, matrix: Doubles, answers: Doubles) -> Doubles:
        """(rows, columns + 1, outputs), which add up to `answers`. The baseline is last."""
        count = len(self.schema.inputs)
        found = np.empty((len(matrix), count + 1, len(self.baseline)))
        step = (
            _CELLS // (3 * min(count, _MOST_COLUMNS) * (matrix.shape[1] + len(self.baseline))) + 1
        )
        for start in range(0, len(matrix), step):
            some = slice(start, start + step)
            found[some, :-1] = self._adding_up(
                self.effects(matrix[some]), answers[some] - self.baseline
            )
        found[:, -1] = self.baseline
        return found

    def effects(self, matrix: Doubles) -> Doubles:
        """(rows, columns, outputs)"""
        schema, own, count = self.schema, self.answer(matrix), len(self.schema.inputs)
        differs = ~same_cells(matrix[:, :count, None], self.marginals.values[:, :count].T)
        texts = [at for at in schema.words if schema.inputs[at].kind == "text"]
        differs[:, [*schema.vector_sizes, *texts]] = True
        rough, fine = (self.marginals.weights(schema, draws) for draws in (_ROUGH, _FINE))
        tried = _largest(differs.mean(axis=2) * (self.importance + 1e-9), _MOST_COLUMNS)
        effects, moves = self._replaced(matrix, own, rough * (differs & tried[:, :, None]))
        again = _largest(moves * (rough != fine).any(axis=1), _LEADING)
        finer, _ = self._replaced(matrix, own, fine * (differs & again[:, :, None]))
        return np.where(again[:, :, None], finer, effects)

    def _replaced(self, matrix: Doubles, own: Doubles, weights: Doubles) -> tuple[Doubles, Doubles]:
        """The mean change, and its mean size, under `weights` of (rows, columns, draws)."""
        rows, columns, draws = np.nonzero(weights)
        effects, moves = np.zeros((*weights.shape[:2], own.shape[1])), np.zeros(weights.shape[:2])
        if len(rows):
            changes = own[rows] - self.answer(self.made_up(matrix[rows], columns, draws))
            changes *= weights[rows, columns, draws, None]
            firsts = np.flatnonzero(np.diff(rows * weights.shape[1] + columns, prepend=-1))
            places = rows[firsts], columns[firsts]
            effects[places] = np.add.reduceat(changes, firsts)
            moves[places] = np.add.reduceat(abs(changes).max(axis=1), firsts)
        return effects, moves

    def made_up(self, rows: Doubles, columns: Longs, draws: Longs) -> Doubles:
        """In each of these rows, which are changed, one of the user's columns gets a draw."""
        values, count = self.marginals.values, len(self.schema.inputs)
        rows[np.arange(len(rows)), columns] = values[draws, columns]
        derived = self.schema.matrix_sources[count:] == columns[:, None]
        np.copyto(rows[:, count:], values[:, count:][draws], where=derived)
        return rows

    def _adding_up(self, effects: Doubles, totals: Doubles) -> Doubles:
        """One factor for all keeps their order. What is left goes to those on its side."""
        net, gross = effects.sum(axis=1), abs(effects).sum(axis=1) + 1e-300
        agree = net * totals > 0
        factors = np.where(agree, totals / np.where(agree, net, 1), 1)
        scaled = effects * factors.clip(0.25, np.maximum(2 * abs(totals) / gross, 2))[:, None]
        left = totals - scaled.sum(axis=1)
        sides = np.maximum(effects * np.sign(left)[:, None], 0)
        # Where columns stand in for each other, none has an effect by itself.
        shares = np.where(sides.any(axis=1, keepdims=True), sides, self.importance[:, None] + 1e-12)
        return scaled + left[:, None] * (shares / shares.sum(axis=1, keepdims=True))


def _largest(scores: Doubles, count: int) -> Flags:
    """The largest so many in each row, if they are above 0."""
    chosen = np.zeros(scores.shape, bool)
    np.put_along_axis(chosen, np.argsort(-scores, axis=1, kind="stable")[:, :count], True, axis=1)
    return chosen & (scores > 0)
