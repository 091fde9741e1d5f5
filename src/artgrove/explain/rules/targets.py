"""A list's training targets: the real rows, and more rows near them that the model labels.

A short list fitted to a few hundred rows follows their noise. The model has smoothed that away.
"""

from typing import NamedTuple

import numpy as np

from artgrove.core.classifier import Batch, Classifier
from artgrove.core.parallel import by_blocks
from artgrove.encoding.labels import places_among
from artgrove.kernels.arrays import Bytes, Doubles, Longs

_ROWS = 12_000  # real and made up, unless the real ones are more
_COPIES = 20  # made-up rows for each real one, at most
_CANDIDATES = 8
_SWAPPED = 0.35
_TRUTH = 0.5  # how much a real row's label counts beside the model's opinion of it
_CLASSES = 100  # that rules may answer, at least


class Targets(NamedTuple):
    matrix: Doubles  # the real rows come first
    classes: Longs  # places in the batch's classes
    payoffs: Doubles  # (classes, rows): what each answer earns. A real row is worth about 1


def rule_targets(model: Classifier, batch: Batch, cells: Bytes, max_rules: int) -> Targets:
    real = len(batch.matrix)
    matrix = np.vstack([batch.matrix, _crossed(batch, cells)])
    counts = np.bincount(batch.labels, minlength=len(batch.classes))
    classes = np.sort(np.argsort(-counts, kind="stable")[: max(_CLASSES, max_rules)])
    known = places_among(batch.classes, model.classes_)

    def opinion(rows: Doubles) -> Doubles:
        shares = np.zeros((len(rows), len(batch.classes)))
        shares[:, known] = model._probabilities(rows)
        return shares[:, classes]

    payoffs = np.ascontiguousarray(by_blocks(opinion, matrix, getattr(model, "n_jobs", 1)).T)
    payoffs[:, :real] *= 1 - _TRUTH
    payoffs[:, :real] += _TRUTH * (classes[:, None] == batch.labels)
    return Targets(matrix, classes, payoffs * (real / len(matrix)))


def _crossed(batch: Batch, cells: Bytes) -> Doubles:
    """Rows that take some of their cells from another row, the nearest of a few."""
    matrix, schema = batch.matrix, batch.schema
    generator, real = np.random.default_rng(0), len(matrix)
    own = np.arange(np.clip(_ROWS - real, 0, _COPIES * real)) % real
    candidates = generator.integers(real, size=(_CANDIDATES, len(own)))
    ranks = (cells / np.maximum(cells.std(axis=1, keepdims=True), 1e-9)).astype(np.float32).T.copy()
    distances = [np.abs(ranks[other] - ranks[own]).sum(axis=1) for other in candidates]
    partners = candidates[np.argmin(distances, axis=0), np.arange(len(own))]
    swapped = generator.random((len(own), len(schema.inputs)), np.float32) < _SWAPPED
    return np.where(swapped[:, schema.matrix_sources], matrix[partners], matrix[own])
