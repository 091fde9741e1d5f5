"""Fitted trees. This class owns their arrays, and is all that the layers above see of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from artgrove.core.interrupts import undo_log
from artgrove.encoding.record import Record
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Flags, Floats, Longs, Shorts
from artgrove.kernels.boxes import compare_boxes
from artgrove.kernels.checks import require, within
from artgrove.trees import storage
from artgrove.trees.grower import Grown
from artgrove.trees.kernels import layout as at
from artgrove.trees.kernels.cuts import new_scratch
from artgrove.trees.kernels.networks import choice_at, new_candidates
from artgrove.trees.kernels.online import stream_rows
from artgrove.trees.kernels.predictor import find_leaves, read_votes
from artgrove.trees.kernels.undo import SavedPaths, save_paths
from artgrove.trees.kernels.voting import vote_shares
from artgrove.trees.quantizer import Quantizer, feature_sampler
from artgrove.trees.row_kernels import Teaching
from artgrove.trees.settings import BEST_CUT, PRUNE, Sample, TreeSettings
from artgrove.trees.topology import Topology, ranges

_MOST_UNDO_STEPS = 8  # in one update, before the trees are copied instead
_USUAL_BOXES = 16  # of a leaf
# The values of "node_kind" among the named arrays, for boosted trees too.
LEAF, CUT, OBLIQUE, ROUTER = at.LEAF, at.CUT, at.OBLIQUE, at.ROUTER


class Cut(NamedTuple):
    """Rows go to the first child if the weighted sum of these features is at most the level."""

    features: list[int]
    coefficients: list[int]
    level: int
    oblique: bool


@dataclass
class Forest(Record):
    """Any number of trees on the same features. A tree is known by the number of its root."""

    quantizer: Quantizer
    _trees: at.TreeArrays
    importance: Doubles  # of each feature, padding too
    random: Longs  # (1,): the state of the generator for cuts that are still to come
    overwritten: ClassVar = ("importance", "random")

    @classmethod
    def join(cls, quantizer: Quantizer, grown: Sequence[Grown], seed: int) -> tuple[Self, Longs]:
        """The forest of these trees, and their roots."""
        trees, roots = storage.joined([tree for one in grown for tree in one.trees])
        importance = np.sum([one.importance for one in grown], axis=0)
        return cls(quantizer, storage.shared(trees), importance, np.array([seed], np.int64)), roots

    def to_named(self) -> dict[str, Any]:
        """All that a file must keep, under names that do not depend on the layout in memory."""
        return self.__getstate__() | storage.to_named(self._trees)

    @classmethod
    def from_named(
        cls, quantizer: Quantizer, importance: Doubles, random: Longs, **named: Any
    ) -> Self:
        return cls(quantizer, storage.from_named(named), importance, random)

    def check(self, schema: Schema, roots: Longs, classes: int) -> None:
        self.quantizer.check(schema)
        storage.check(self._trees, self.quantizer.width, len(self.quantizer.coding.column), classes)
        require(self.importance.shape == self.quantizer.relevance.shape, "importances")
        require(roots.ndim == 1 and len(roots) > 0 and within(roots, 0, len(self) - 1), "roots")
        require(self.random is None or self.random.shape == (1,), "generator")

    def __len__(self) -> int:
        """The count of nodes."""
        return len(self._trees.nodes)

    @property
    def classic(self) -> bool:
        return self._trees.classic

    @property
    def nbytes(self) -> int:
        """While it learns. Until then it takes less, since its boxes share rows."""
        return int(self._trees.used @ self._trees.item_bytes)

    # Predicting

    def apply(self, roots: Longs, rows: Shorts) -> Longs:
        """(2, rows, trees): the leaf that each row reaches, and the box that it chooses there."""
        return find_leaves(self._trees, roots, rows, np.arange(len(rows), dtype=np.int32))

    def add_votes(self, roots: Longs, rows: Shorts, weights: Doubles, votes: Floats) -> None:
        """Add the trees' mean read-outs, times `weights`, to `votes`.

        `votes` has the shape (rows, READ_OUTS, classes), or (rows, 1, classes) for their sum.
        """
        if weights.any():
            which, each = np.arange(len(rows), dtype=np.int32), weights / len(roots)
            read_votes(self._trees, roots, rows, which, each, new_candidates(), votes)

    def shares(
        self, roots: Longs, stops: Longs, weights: Doubles, rows: Shorts, classes: int
    ) -> Doubles:
        """The sum of `add_votes` over groups of the roots, which end at `stops`."""
        return vote_shares(self._trees, roots, stops, weights, rows, classes)

    # Nodes

    def topology(self) -> Topology:
        inner, parents = np.flatnonzero(~self.is_leaf), np.full(len(self), -1)
        counts = storage.branches(self._trees)[inner]
        parents[ranges(self._trees.nodes[inner, at.CHILD], counts)] = np.repeat(inner, counts)
        return Topology(parents)

    @property
    def is_leaf(self) -> Flags:
        return self._trees.nodes[:, at.KIND] == at.LEAF

    @property
    def node_rows(self) -> np.ndarray:
        return self._trees.nodes[:, at.SEEN]

    def label_counts(self, nodes: Any) -> tuple[Shorts, Floats]:
        """(nodes, slots) each: a node's commonest labels and their weights, with 0 for none."""
        return self._trees.tally_labels[nodes], self._trees.tallies[nodes]

    def cut(self, node: int) -> Cut | None:
        """None for a network, whose rows go to the child of the box that they choose."""
        kind, test, level = self._trees.nodes[node, [at.KIND, at.TEST, at.LEVEL]].tolist()
        if kind == at.OBLIQUE:
            terms = self._trees.terms[test]
            features, coefficients = terms[:, terms[1] != 0].tolist()
            return Cut(features, coefficients, level, oblique=True)
        return Cut([test], [1], level, oblique=False) if kind == at.CUT else None

    # Boxes

    def boxes_at(self, nodes: Any) -> Longs:
        """The boxes of these networks. Those of one node come in the order of its children."""
        links, found = np.atleast_1d(self._trees.nodes[nodes, at.BOX]).tolist(), []
        for box in links:
            while box >= 0:
                found.append(box)
                box = int(self._trees.boxes[box, at.NEXT])
        return np.array(found, np.int64)

    @property
    def box_labels(self) -> np.ndarray:
        return self._trees.boxes[:, at.LABEL]

    @property
    def box_weights(self) -> Floats:
        return self._trees.mass

    def box_corners(self, boxes: Any, shift: float = 0.0) -> Doubles:
        """(boxes, 2, features that boxes span), moved by `shift` steps, in the user's units."""
        width = min(self.quantizer.width, len(self.quantizer.coding.column))
        steps = storage.corners_of(self._trees, boxes)[..., :width] + shift
        return self.quantizer.inverse(steps.reshape(-1, width), slice(width)).reshape(steps.shape)

    def compare_boxes(self, node: int, boxes: Longs, row: Shorts) -> tuple[Doubles, Doubles]:
        """The costs of a node's boxes for a row, and what each feature adds to each cost."""
        trees = self._trees
        metric = trees.metrics[trees.nodes[node, at.TEST]].astype(np.float64)
        choice = choice_at.py_func(trees, node)  # type: ignore[attr-defined]
        corners = storage.corners_of(trees, boxes)
        return compare_boxes(choice, corners * metric, row[: len(metric)] * metric)

    # Learning

    def learn(
        self,
        roots: Longs,
        settings: TreeSettings,
        sample: Sample,
        strides: Longs,
        classes: int,
        budget: int,
    ) -> None:
        """Teach one tree in every `strides[row]` each row, within a budget of bytes."""
        settings, done = self.online_settings(settings), 0
        trees, scratch = self.growing(classes)
        self.outgrow()
        while True:
            done = stream_rows(trees, roots, sample, strides, done, settings, budget, *scratch)
            if done == len(roots) * len(strides):
                return
            trees, scratch = self._growing = storage.enlarged(trees), scratch

    def online_settings(self, settings: TreeSettings) -> TreeSettings:
        """A router would need the rows that a stream does not keep."""
        if settings.splitter < PRUNE:
            return settings
        return settings._replace(splitter=BEST_CUT, n_candidates=min(self.quantizer.width, 32))

    def growing(self, classes: int) -> tuple[at.TreeArrays, tuple[Any, ...]]:
        """The arrays with room to grow, and the last arguments of `stream_rows`."""
        if "_growing" not in self.__dict__:
            self._growing = storage.enlarged(self._trees), self._scratch(classes)
        return self._growing

    @property
    def arrays(self) -> at.TreeArrays:
        """For a kernel. Once there are `growing` ones, they stay valid while rows are learned."""
        return self._growing[0] if "_growing" in self.__dict__ else self._trees

    def outgrow(self) -> None:
        """Before the `growing` arrays change. The part in use is found again when it is read."""
        self.__dict__.pop("_trees", None)

    def room_for_paths(self, paths: int) -> SavedPaths:
        return storage.room_for_paths(self.arrays, paths)

    def restore(self, teaching: Teaching) -> None:
        """Put back what `row_kernels.prepare` has saved."""
        trees, counts = teaching.voting.trees, teaching.saved_counts
        storage.restore_paths(trees, teaching.saved, counts[:-1])
        self.importance, self.random = teaching.saved_importance, counts[-1:].copy()
        self._trees = storage.trimmed(trees)
        self.forget_derived()

    def __getattr__(self, name: str) -> at.TreeArrays:
        if name != "_trees" or "_growing" not in self.__dict__:
            raise AttributeError(name)
        self._trees = storage.trimmed(self._growing[0])
        return self._trees

    def prepare_undo(self, roots: Longs, rows: Shorts) -> None:
        """Before rows are learned: save their paths or, if that is no less work, use a copy."""
        log = undo_log.get()
        if log is None or (steps := log.setdefault(id(self), []))[-1:] == [None]:
            return
        if "_growing" in self.__dict__:  # or else `learn` begins with a copy
            (trees, scratch), paths = self._growing, len(roots) * len(rows)
            if len(steps) < _MOST_UNDO_STEPS and _USUAL_BOXES * paths < trees.used[at.BOXES]:
                saved = storage.room_for_paths(trees, paths)
                if save_paths(trees, roots, rows, saved):
                    steps.append(partial(storage.restore_paths, trees, saved, trees.used.copy()))
                    return
            self._growing = storage.enlarged(trees), scratch
        steps.append(None)

    def narrow_votes(self, factor: float) -> None:
        """Let fewer of a leaf's boxes share in its vote, but no fewer than usual."""
        near = max(self._trees.near / factor, at.TreeArrays._field_defaults["near"])
        if near < self._trees.near:
            self._trees = self._trees._replace(near=near)
            self.forget_derived()

    def _scratch(self, classes: int) -> tuple[Any, ...]:
        width, most = self.quantizer.width, at.MAX_BOXES
        self.random, self.importance = self.random.copy(), self.importance.copy()  # now writable
        relevance = self.quantizer.relevance[:width]
        scratch = new_scratch(most, relevance, feature_sampler(relevance), width, 0)
        scratch = scratch._replace(random=self.random, importance=self.importance)
        rows = np.empty((most, width), np.int16)
        centres = Sample(rows, np.empty(most, np.int32), np.empty(most, np.float32))
        class_boxes = np.bincount(self.box_labels, minlength=classes)
        return class_boxes, centres, np.empty(most, np.int32), scratch, new_candidates()

    def add_features(self, schema: Schema, matrix: Doubles, budget: int) -> None:
        """Add features for new levels and gaps. Ranges need no change."""
        old, (new, absent) = self.quantizer, self.quantizer.extended(schema, matrix)
        if new is not old:
            if not self._affords(new.width, self._trees.tallies.shape[1], budget):
                new = Quantizer(new.coding, old.width)
            self._trees = storage.widened(self._trees, new.width, len(old.coding.column), absent)
            self.importance = np.pad(self.importance, (0, len(new.relevance) - len(old.relevance)))
            self.quantizer = new
            self.forget_derived()

    def reweigh(self, rows: Doubles, labels: Longs) -> None:
        """Learn the features' relevance again, for the cuts and metrics that are still to come."""
        if not self.classic:
            self.quantizer = self.quantizer.reweighed(rows, labels)
            self.forget_derived()

    def relabel(self, places: Longs, classes: int, budget: int) -> None:
        slots, now = storage.slots_for(classes), self._trees.tallies.shape[1]
        while slots > now and not self._affords(self.quantizer.width, slots, budget):
            slots -= 1
        self._trees = storage.relabelled(self._trees, places, slots)
        self.forget_derived()

    def _affords(self, width: int, slots: int, budget: int) -> bool:
        """Whether wider boxes or more slots would take no more than half of the room left."""
        more = self._trees.used @ storage.item_bytes(width, slots) - self.nbytes
        return bool(more == 0 or 2 * more <= budget - self.nbytes)
