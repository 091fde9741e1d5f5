"""A linear model on numbers, levels, pairs of levels and words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from artgrove.boosting.levels import check_terms
from artgrove.boosting.linear_kernels import (
    MODELS,
    WORD_KEYS,
    Design,
    ascend,
    decision,
    key_sources,
    row_keys,
    sparse_rows,
)
from artgrove.boosting.training_set import TrainingSet
from artgrove.encoding.coding import spread_sample
from artgrove.encoding.features import MISSING, VALUE, Coding
from artgrove.encoding.record import Record
from artgrove.encoding.schema import Schema
from artgrove.kernels.arrays import Doubles, Flags, Floats, Ints, Longs, Shorts
from artgrove.kernels.checks import require, within
from artgrove.kernels.index import factorize, table_of
from artgrove.kernels.losses import LOGISTIC, SQUARED

_PENALTIES = np.array([0.03, 0.2, 1.2, 7.0])  # times a row's mean squared norm
_FOLDS = MODELS // len(_PENALTIES)
_SPREAD = 0.5  # of a standardised number, beside a level's 1
_MOST_CELLS, _MOST_ROWS = 2**25, 2**18  # that it learns from; the latter times the outputs
_MOST_WEIGHTS = 2**18
_EPOCHS, _VISITS = 12, 2**19  # passes at most, and rows in all passes at about most
_MOST_BENT = 128  # more numbers are usually a vector, whose signal is linear
BENT_MEAN, BENT_SCALE = 0.4, 1.5  # standardise a distance from the centre
_BLOCK = 8192


@dataclass
class LinearModel(Record):
    features: Longs  # the trees' features that are numbers, or mark missing cells
    scaling: Floats  # (2, features): their centres and their factors
    terms: Longs  # levels and pairs of levels
    texts: Longs  # the user's columns whose words count
    keys: Longs  # of the levels and words that were seen twice
    scales: Floats  # of each key: 1, or a word's inverse document frequency
    coefficients: Floats  # (outputs, features + 1 + keys), with the constant's in the middle
    offset: Doubles
    straight: int  # features. The rest repeat some of them, as distances from the centre

    @classmethod
    def fit(
        cls, data: TrainingSet, coding: Coding, pairs: list[tuple[int, int]], budget: int, seed: int
    ) -> tuple["LinearModel", Doubles]:
        """The mean of four folds' models, and each row's margins by the one that held it out."""
        schema, outputs = data.schema, data.outputs
        features = np.flatnonzero((coding.role == VALUE) | (coding.role == MISSING))
        sample, straight = data.rows[spread_sample(len(data.rows))], len(features)
        bent = features[~_two_valued(sample[:, features])]
        features = np.r_[features, bent] if len(bent) <= _MOST_BENT else features
        terms = [(at, -1) for at, column in enumerate(schema.inputs) if column.levels] + pairs
        width = len(features) + len(terms) + 4 * (schema.width - len(schema.columns))
        picked = spread_sample(
            len(data.targets), min(_MOST_CELLS // (width + 1), _MOST_ROWS // outputs)
        )
        matrix, rows = data.matrix[picked], data.rows[picked]
        none, offset = np.empty(0, np.float32), data.constant(squared=True)
        model = cls(
            features,
            _scaling(sample[:, features]),
            np.array(terms, np.int64).reshape(-1, 2),
            np.array(list(schema.words), np.int64),
            features[:0],
            none,
            none,
            offset,
            straight,
        )
        model._learn_keys(
            schema, matrix, min(_MOST_WEIGHTS // outputs, budget // (12 + 4 * outputs))
        )
        design, folds = model._design(schema, matrix, rows), data.folds % _FOLDS
        loss = data.loss if data.loss >= LOGISTIC else SQUARED
        weights = _solve(
            design,
            len(model.keys),
            loss,
            data.targets[picked],
            data.weights[picked],
            folds[picked],
            offset,
            seed,
        )
        # Of the penalties, the one whose models do best on the rows that they held out.
        margins = [decision(design, own, folds[picked]) + offset for own in weights]
        best = int(np.argmin([data.total_loss(own, picked) for own in margins]))
        model.coefficients, held_out = weights[best].mean(axis=0), margins[best]
        if len(matrix) < len(folds):
            blocks = (slice(start, start + _BLOCK) for start in range(0, len(folds), _BLOCK))
            designs = (
                (model._design(schema, data.matrix[at], data.rows[at]), folds[at]) for at in blocks
            )
            held_out = (
                np.vstack([decision(one, weights[best], own) for one, own in designs]) + offset
            )
        return model, held_out

    def margins(self, schema: Schema, matrix: Doubles, rows: Shorts) -> Doubles:
        design, first = self._design(schema, matrix, rows), np.zeros(len(rows), np.int64)
        return decision(design, self.coefficients[None], first) + self.offset

    def column_variances(self, data: TrainingSet, coding: Coding) -> Doubles:
        """How much each of the user's columns moves the margins."""
        some, schema = spread_sample(len(data.rows), 1024), data.schema
        design = self._design(schema, data.matrix[some], data.rows[some])
        squares, dense = np.square(self.coefficients).sum(axis=0), len(self.features)
        of_dense = squares[:dense] * design.dense[:, :dense].var(axis=0)
        of_keys = (
            squares[dense + 1 :]
            * np.bincount(design.features, design.values**2, len(self.keys))
            / len(design.dense)
        )
        owners = np.r_[self.terms[:, 0], self.texts][key_sources(self.keys, len(self.terms))]
        columns = np.r_[schema.sources[coding.column[self.features]], owners]
        return np.bincount(columns, np.r_[of_dense, of_keys], len(schema.inputs)).astype(np.float64)

    def _row_keys(self, schema: Schema, matrix: Doubles) -> tuple[Longs, Longs]:
        slots = [
            (schema.words[text].start, schema.words[text].stop) for text in self.texts.tolist()
        ]
        return row_keys(matrix, self.terms, np.array(slots, np.int64).reshape(-1, 2))

    def _learn_keys(self, schema: Schema, matrix: Doubles, most: int) -> None:
        keys, codes = factorize(self._row_keys(schema, matrix)[1])
        counts = np.bincount(codes)
        kept = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts > 1), most)]
        rarity = 1 + np.log(np.maximum(len(matrix) / counts[kept], 1))
        self.keys, self.scales = (
            keys[kept],
            np.where(keys[kept] & WORD_KEYS, rarity, 1).astype(np.float32),
        )

    def _design(self, schema: Schema, matrix: Doubles, rows: Shorts) -> Design:
        dense = np.ones((len(rows), len(self.features) + 1), np.float32)
        dense[:, :-1] = (rows.take(self.features, axis=1) - self.scaling[0]) * self.scaling[1]
        dense[:, self.straight : -1] = (abs(dense[:, self.straight : -1]) - BENT_MEAN) * BENT_SCALE
        return Design(
            dense,
            *sparse_rows(*self._row_keys(schema, matrix), self._table, self.keys, self.scales),
        )

    @cached_property
    def _table(self) -> Ints:
        return table_of(self.keys)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.scales.nbytes + self.coefficients.nbytes

    def check(self, schema: Schema, features: int, outputs: int) -> None:
        check_terms(self.terms, schema)
        dense, sparse = self.features.size, self.keys.size
        require(
            self.features.shape == (dense,) and within(self.features, 0, features - 1),
            "linear features",
        )
        require(
            self.scaling.shape == (2, dense) and within(self.scaling, -1e5, 1e5), "linear features"
        )
        require(0 <= self.straight <= dense, "linear features")
        require(self.texts.ndim == 1 and {*self.texts.tolist()} <= schema.words.keys(), "texts")
        require(
            self.keys.shape == self.scales.shape == (sparse,) and within(self.scales, 0, 1e3),
            "keys",
        )
        require(self.coefficients.shape == (outputs, dense + 1 + sparse), "coefficients")
        require(
            self.offset.shape == (outputs,) and within(self.offset, -1e30, 1e30), "coefficients"
        )
        require(within(self.coefficients, -1e30, 1e30), "coefficients")


def _two_valued(sample: Shorts) -> Flags:
    return ((sample == sample.min(axis=0)) | (sample == sample.max(axis=0))).all(axis=0)


def _scaling(sample: Shorts) -> Floats:
    """A feature with two values is treated as a level is. Others are standardised."""
    low, high, spread = sample.min(axis=0), sample.max(axis=0), sample.std(axis=0)
    span = np.maximum(high.astype(np.float64) - low, 1)
    factors = np.where(_two_valued(sample), 1 / span, _SPREAD / (spread + 0.02 * span)) * (
        high > low
    )
    return np.array([sample.mean(axis=0), factors], np.float32)


def _solve(
    design: Design,
    keys: int,
    loss: int,
    targets: Doubles,
    weights: Doubles,
    folds: Longs,
    offset: Doubles,
    seed: int,
) -> Floats:
    """(penalties, folds, outputs, features)"""
    rows, outputs = len(targets), len(offset)
    ends = np.r_[0, np.square(design.values).cumsum(dtype=np.float64)][design.starts]
    norms = np.einsum("rf,rf->r", design.dense, design.dense) + np.diff(ends)
    trains = folds[:, None] != np.arange(_FOLDS)
    costs = (trains * weights[:, None])[:, None] / (norms.mean() * _PENALTIES)[:, None]
    costs = costs.reshape(rows, MODELS).astype(np.float32)
    curvature = 1.0 if loss == SQUARED else 0.25 if loss == LOGISTIC else 0.5
    steps = 1 / (1 + costs * (curvature * norms[:, None]).astype(np.float32))
    duals = np.zeros((rows, outputs, MODELS), np.float32)
    solution = np.zeros((outputs, design.dense.shape[1] + keys, MODELS), np.float32)
    mean, rng = np.zeros_like(solution), np.random.default_rng(seed)
    epochs = int(np.clip(_VISITS // (rows * outputs), 3, _EPOCHS))
    for epoch in range(epochs):
        ascend(design, rng.permutation(rows), loss, targets, offset, costs, steps, duals, solution)
        if epoch >= epochs // 2:  # the mean of the later passes is much steadier than the last
            mean += solution
    mean /= epochs - epochs // 2
    return np.ascontiguousarray(mean.transpose(2, 0, 1)).reshape(
        len(_PENALTIES), _FOLDS, outputs, -1
    )
