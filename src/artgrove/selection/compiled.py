"""Scores for subsets from one call of compiled code, the same that `fit` and `predict` give."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from artgrove.art import classifier as artmap
from artgrove.art.classifier import FuzzyARTMAPClassifier
from artgrove.art.module import Rows
from artgrove.encoding.coding import spread_sample, unscale
from artgrove.encoding.features import encode, interpolate_rows
from artgrove.encoding.relevance import learn_weights
from artgrove.encoding.tables import take_rows
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.kernels.boxes import empty_boxes
from artgrove.kernels.learning import empty_map
from artgrove.selection.general import COUNTED_SCORES, credits
from artgrove.selection.subsets import Fold, NetworkSettings, score_subsets


class _Prepared(NamedTuple):
    fold: Fold
    settings: NetworkSettings
    column: Longs  # of each feature
    classes: int
    sample: tuple[Doubles, Longs] | None  # the rows that feature weights are learned from


def can_compile(estimator: Any, scoring: Any) -> bool:
    return (
        type(estimator) is FuzzyARTMAPClassifier  # a subclass may learn in another way
        and scoring in (*COUNTED_SCORES, "overlap")
        and isinstance(estimator.feature_weights, str | None)
        and not (estimator.shuffle and estimator.max_epochs != 1)
    )


@dataclass
class CompiledObjective:
    """Scales each split once: a column's features do not depend on the other columns."""

    model: FuzzyARTMAPClassifier
    scoring: str

    def prepare(self, X: Any, y: np.ndarray, train: Longs, test: Longs) -> _Prepared:
        model = self.model
        batch = model._batch(None, take_rows(X, train), y[train], None, None)
        network = model._new_network(batch.schema, batch.matrix, len(batch.classes))
        coding, sample = network.coding, None
        if model.feature_weights == "auto" and len(train) >= artmap.FIRST_REVIEW:
            picked = batch.take(spread_sample(len(train)))
            in_units = unscale(coding, encode(coding, picked.matrix)[0])
            sample = interpolate_rows(coding.knots, coding.heights, in_units), picked.labels
        order, parts, fading = self._schedule(len(train))
        matrix = np.vstack([batch.matrix[order], batch.schema.read(take_rows(X, test))])
        places = batch.classes.searchsorted(y[test])
        truth = np.where(batch.classes.take(places, mode="clip") == y[test], places, -1)
        fold = Fold(
            rows=encode(coding, matrix)[0],
            labels=np.concatenate([batch.labels[order], truth]),
            credit=credits(self.scoring, y[test]),
            training_parts=parts,
            fading=fading,
            losses=artmap.first_losses(),
        )
        winners = int(model.n_winners)
        doubt, overlap = artmap.DOUBT * (winners > 1), self.scoring == "overlap"
        settings = NetworkSettings(*model._tuning(), int(model.max_epochs), winners, doubt, overlap)
        return _Prepared(fold, settings, coding.column, len(batch.classes), sample)

    def score(self, prepared: _Prepared, subsets: Flags) -> Doubles:
        fold, settings, column, classes, sample = prepared
        members = subsets.take(column, axis=1)
        weights = members.astype(np.float64)
        if sample is not None:
            for weight, member in zip(weights, members, strict=True):
                if member.sum() > 1:  # the greatest weight is always 1
                    weight[member] = learn_weights(sample[0].compress(member, axis=1), sample[1])
        room = min(len(fold.rows) - len(fold.credit), settings.rule.budget)
        space = empty_boxes(room, len(column))
        return score_subsets(fold, settings, space, empty_map(space, classes), weights)

    def _schedule(self, rows: int) -> tuple[Longs, Longs, Doubles]:
        """The order in which `fit` would present the rows, and where it would try its votes."""
        order: list[Longs] = []
        places, parts, fading = np.arange(rows), [], []

        def note(chunk: Rows) -> int:
            seen = sum(map(len, order))
            order.append(places[chunk])
            for start, tried, stop, fade in artmap.training_parts(seen, len(order[-1])):
                parts.append((seen + start, seen + tried, seen + stop))
                fading.append(fade)
            return 0

        self.model._train(note, rows, 1, self.model.shuffle)
        if self.model.n_winners == 1:
            parts, fading = [(0, 0, rows)], [1.0]
        return np.concatenate(order), np.array(parts, np.int64), np.array(fading)
