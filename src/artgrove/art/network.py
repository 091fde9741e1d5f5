"""One Fuzzy ART module with its map field, on features whose ranges grow as rows come."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from artgrove.core.interrupts import undo_log
from artgrove.encoding import coding as codings
from artgrove.encoding.features import MISSING, Coding, encode
from artgrove.encoding.record import Record
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Longs
from artgrove.kernels.boxes import SPARE, Boxes, Choice, empty_boxes, padded, rank_rows, refresh_all
from artgrove.kernels.checks import require, within
from artgrove.kernels.jit import kernel
from artgrove.kernels.learning import Map, Rule, empty_map, learn_rows

_BATCHES_PER_COPY, _FEW_ROWS = 64, 16


class _Compiled(NamedTuple):
    """The network as the kernels take it, with room to grow."""

    boxes: Boxes
    field: Map
    choice: Choice
    tops: Doubles


@dataclass
class Network(Record):
    coding: Coding
    weber: bool
    alpha: float
    rule: Rule
    corners: Doubles  # (categories, 2, features): low and high, in scaled features
    label: Longs
    counts: Doubles  # (categories, classes)

    @classmethod
    def empty(
        cls, coding: Coding, weber: bool, alpha: float, rule: Rule, classes: int
    ) -> "Network":
        corners = np.empty((0, 2, len(coding.column)))
        counts = np.empty((0, classes))
        return cls(coding, weber, alpha, rule, corners, np.empty(0, np.int64), counts)

    @property
    def choice(self) -> Choice:
        return self._compiled.choice

    @property
    def extent(self) -> float:
        return self.choice.extent

    @property
    def cost_scale(self) -> float:
        return 1.0 if self.weber else self.extent

    def learn(self, matrix: Doubles, labels: Longs, weights: Doubles) -> tuple[Longs, int]:
        """Each row's category (−1 for none), and the number of rows that changed a box."""
        needed = min(len(self.label) + len(matrix), self.rule.budget)
        if needed + SPARE > len(self._compiled.boxes.size):
            self._compiled = self._compile(min(2 * needed, self.rule.budget))
        boxes, field, choice, tops = self._compiled
        self._prepare_undo(matrix, labels, weights)
        rows = encode(self.coding, matrix)[0]
        learned = learn_rows(boxes, field, choice, self.rule, tops, rows, labels, weights)
        used = boxes.used[0]
        self.corners = boxes.corners[:used, :, : self.corners.shape[2]]
        self.label, self.counts = field.label[:used], field.counts[:used]
        return learned

    def _prepare_undo(self, *batch: np.ndarray) -> None:
        """A copy of the boxes for each row would take longer than learning it.

        So one copy serves many updates, and the rows since then are learned again to undo one.
        """
        log, (before, batches) = undo_log.get(), self.__dict__.pop("_since_copy", (None, ()))
        if log is None or id(self) in log:
            return
        steps = log[id(self)] = []
        arrays = {"corners": self.corners, "label": self.label, "counts": self.counts}
        if not np.may_share_memory(self.corners, self._compiled.boxes.corners):
            return
        if before is None or len(batches) >= _BATCHES_PER_COPY:
            before, batches = deepcopy(self), ()

        def undo() -> None:
            for earlier in batches:
                before.learn(*earlier)
            for name, array in arrays.items():
                array[:] = getattr(before, name)

        steps.append(undo)
        if len(batch[0]) <= _FEW_ROWS:
            self._since_copy = before, (*batches, [part.copy() for part in batch])

    def cluster(self, matrix: Doubles) -> tuple[Longs, int]:
        """Fuzzy ART: `learn` with one label for all rows."""
        return self.learn(matrix, np.zeros(len(matrix), np.int64), np.ones(len(matrix)))

    def rank(self, matrix: Doubles, winners: int = 1) -> tuple[Longs, Doubles, Doubles]:
        """Index, cost and gap of each row's best categories, best first."""
        boxes, _, choice, _ = self._compiled
        rows = encode(self.coding, matrix)[0]
        return rank_rows(boxes, choice, rows, min(winners, len(self.label)))

    def winning(self, matrix: Doubles) -> Longs:
        """Each row's winning category."""
        boxes, _, choice, _ = self._compiled
        return _winning_boxes(self.coding[:], boxes[:], choice[:], matrix)

    def membership(self, matrix: Doubles) -> Doubles:
        """|x ∧ w| / |w| for each row's winner: 1 inside its box, falling with distance."""
        index, _, gap = self.rank(matrix)
        template = self.extent - self._compiled.boxes.size[index[:, 0]]
        return np.clip(1 - gap[:, 0] / np.maximum(template, 1e-300), 0, 1)

    def adapt(self, schema: Schema, matrix: Doubles, new_levels: bool) -> None:
        """Make room for new ranges, levels and missing cells, keeping every box in place."""
        coding = self.coding
        if new_levels or np.count_nonzero(np.isnan(matrix.take(self._gapless, axis=1))):
            coding = codings.add_features(coding, schema, matrix)
        if encode(coding, matrix)[1]:
            coding = codings.widen(coding, matrix)
        if coding is not self.coding:
            self.recode(coding)

    def recode(self, coding: Coding) -> None:
        flat = self.corners.reshape(-1, self.corners.shape[2])
        corners = codings.recode(flat, self.coding, coding).reshape(-1, 2, len(coding.column))
        if self.rule.natural:
            corners[:, 1] = coding.weight
        self.coding, self.corners = coding, corners
        self.forget_derived()

    def relabel(self, places: Longs, classes: int) -> None:
        """Move each class to its place in a longer list of classes."""
        counts = np.zeros((len(self.label), classes))
        counts[:, places] = self.counts
        self.label, self.counts = places[self.label], counts
        self.forget_derived()

    def retune(self, weber: bool, alpha: float, rule: Rule) -> None:
        """Take up parameters that were changed between two batches."""
        if (weber, alpha, rule) != (self.weber, self.alpha, self.rule):
            if rule.natural != self.rule.natural:
                raise ValueError("coding cannot change once a network has learned. Call fit.")
            if rule.budget < len(self.label):
                raise ValueError(f"max_categories is below the {len(self.label)} already in use.")
            self.weber, self.alpha, self.rule = weber, alpha, rule
            self.forget_derived()

    def boxes_in_units(self) -> Doubles:
        """The corners with numbers in the user's units, and 0 or 1 for the other features."""
        flat = self.corners.reshape(-1, self.corners.shape[2])
        return codings.unscale(self.coding, flat).reshape(self.corners.shape)

    def check(self, schema: Schema, classes: int) -> None:
        codings.check_coding(self.coding, schema)
        count = self.label.size
        require(0 < count <= self.rule.budget and self.label.shape == (count,), "category count")
        require(self.corners.shape == (count, 2, len(self.coding.column)), "boxes")
        require(within(self.corners, 0, 1) and within(np.diff(self.corners, axis=1), 0, 1), "boxes")
        require(self.counts.shape == (count, classes) and within(self.counts, 0, 1e300), "counts")
        require(within(self.label, 0, classes - 1), "category labels")
        require(bool(self.counts.any(axis=1).all()), "counts")
        require(0 < self.rule.beta <= 1 and 0 <= self.rule.vigilance <= 1, "rule")
        require(1e-12 <= self.alpha <= 1e12, "choice")

    @cached_property
    def _compiled(self) -> _Compiled:
        return self._compile(len(self.label))

    @cached_property
    def _gapless(self) -> Longs:
        """Columns that have had no missing cell so far."""
        return np.setdiff1d(self.coding.column, self.coding.column[self.coding.role == MISSING])

    def _compile(self, room: int) -> _Compiled:
        (used, _, features), classes = self.corners.shape, self.counts.shape[1]
        boxes = empty_boxes(room, features)
        field = empty_map(boxes, classes)
        boxes.used[0], boxes.corners[:used, :, :features] = used, self.corners
        field.label[:used], field.counts[:used] = self.label, self.counts
        field.categories[:] = np.bincount(self.label, minlength=classes)
        tops = np.zeros(padded(features))
        tops[:features] = self.coding.weight
        choice = Choice(self.weber, self.alpha, float(tops.sum()))
        refresh_all(boxes, choice)
        return _Compiled(boxes, field, choice, tops)


@kernel
def _winning_boxes(coding: tuple, boxes: tuple, choice: tuple, matrix: Doubles) -> Longs:
    """Scale and search in one call, on plain tuples: Numba takes 1 µs to recognise a named one."""
    rows = encode(Coding(*coding), matrix)[0]
    return rank_rows(Boxes(*boxes), Choice(*choice), rows, np.int64(1))[0].reshape(len(matrix))
