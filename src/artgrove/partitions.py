"""Fit a grove with Dask on Parquet files that no one machine could hold.

Voters that each saw a single file would go wrong whenever files hold different classes or ranges.
So each worker reads its own files, and draws a sample of their rows for each group of voters.
Groups grow wherever Dask puts their samples, and merge into one grove.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from os import PathLike
from os.path import commonpath
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np
import polars as pl
from polars.selectors import categorical, enum
from sklearn.base import clone, is_classifier

from artgrove.core.classifier import Batch
from artgrove.core.level_counts import LevelCounts
from artgrove.core.profile import Profile
from artgrove.encoding.labels import extend_labels, merge_classes, read_labels
from artgrove.encoding.matching import exact_spellings
from artgrove.encoding.merging import merged
from artgrove.encoding.schema import Schema
from artgrove.encoding.targets import read_targets
from artgrove.grove import fitting
from artgrove.grove.classifier import GroveClassifier
from artgrove.grove.kept_rows import capacity
from artgrove.grove.regressor import GroveRegressor
from artgrove.grove.regressor_state import TargetBins
from artgrove.io.parquet import Parquet, scan_parquet
from artgrove.io.sources import BATCH_CELLS
from artgrove.kernels.arrays import Doubles, Flags, Longs
from artgrove.trees.grower import Grown, Job, class_shares, grow_trees
from artgrove.trees.quantizer import Quantizer
from artgrove.trees.settings import Sample

SURVEY_ROWS = 16_000  # come to the client, which fixes the scales and the feature weights on them

Rows = tuple[pl.DataFrame, np.ndarray]
Reader = Callable[[Path], Iterable[Rows]]
Labeller = Callable[[np.ndarray], Longs]
Model = TypeVar("Model", GroveClassifier, GroveRegressor)


def fit_partitions(model: Model, files: Sequence[str | PathLike[str]], target: str) -> Model:
    """Fit a grove on Parquet files, with the current Dask client. Workers must see the files."""
    paths = [Path(file).resolve() for file in files]
    folder = Path(commonpath([path.parent for path in paths])) if paths else None
    Partitions(paths, partial(_read_parquet, target=target, folder=folder), model).fit()
    return model


def _read_parquet(path: Path, target: str, folder: Path | None = None) -> Iterator[Rows]:
    for frame in Parquet([path], BATCH_CELLS, folder).features(target):
        yield frame.drop(target), frame.get_column(target).to_numpy()


def _length(path: Path) -> int:
    try:
        return int(scan_parquet(path).select(pl.len()).collect().item())
    except pl.exceptions.PolarsError:
        raise ValueError(f"{path} is not a Parquet file, or it is damaged.") from None


@dataclass(frozen=True)
class _File:
    path: Path
    read: Reader
    seed: tuple[int, int]
    share: float  # of its rows that go to the survey

    def batches(self) -> Iterator[tuple[pl.DataFrame, np.ndarray, Flags]]:
        """Rows, labels, and which are in the survey: the same each time that a task is run."""
        generator = np.random.default_rng(self.seed)
        for X, y in self.read(self.path):
            yield X, y, generator.random(len(y)) < self.share


class _Survey(NamedTuple):
    schema: Schema
    class_rows: Counter[Any]
    X: pl.DataFrame
    y: np.ndarray


@exact_spellings()  # as in any one call of `fit`
def _survey(file: _File, model: Any) -> _Survey | None:
    """Check every row of a file, and bring back its levels, its classes and a sample."""
    schema, class_rows, frames, labels = None, Counter[Any](), [], []
    try:
        for X, y, surveyed in file.batches():
            schema = (schema.extend if schema else model._learn_schema)(X)[0]
            if is_classifier(model):
                classes, codes = read_labels(y, len(X))
            else:  # one class, until the sample has shown where to cut the target into bins
                y, classes, codes = read_targets(y, len(X)), np.arange(1), np.zeros(len(X), int)
            class_rows.update(dict(zip(classes.tolist(), np.bincount(codes).tolist(), strict=True)))
            frames.append(X.filter(surveyed).cast({categorical() | enum(): pl.String}))
            labels.append(y[surveyed])
    except ValueError as error:
        named = str(error).startswith(str(file.path))
        raise ValueError(error if named else f"{file.path}: {error}") from None
    if schema is None:
        return None
    return _Survey(schema, class_rows, pl.concat(frames, how="vertical_relaxed"), np.hstack(labels))


def _draw_samples(
    file: _File,
    schema: Schema,
    classes: np.ndarray,
    labels_of: Labeller,
    quantizer: Quantizer,
    shares: Doubles,
    groups: int,
) -> list[list[Sample]]:
    """For each group of voters, a random sample of the file's rows that are not in the survey."""
    generator = np.random.default_rng([*file.seed, 1])
    drawn_rows: list[list[Sample]] = [[] for _ in range(groups)]
    for X, y, surveyed in file.batches():
        labels = labels_of(y)
        batch = Batch(schema, schema.read(X), classes, labels, shares.min() / shares[labels])
        rows = fitting.sample_of(batch, quantizer.transform(batch.matrix), unit=1.0)
        for sample in drawn_rows:
            drawn = generator.random(len(y), np.float32) < shares[labels]
            sample.append(rows.take(np.flatnonzero(drawn & ~surveyed)))
    return drawn_rows


def _grow_group(
    surveyed: Sample, validation: Longs, quantizer: Quantizer, job: Job, *samples: list[Sample]
) -> Grown:
    parts = [surveyed, *(part for sample in samples for part in sample)]
    sample, order = fitting.by_label(Sample._make(map(np.concatenate, zip(*parts, strict=True))))
    job = job._replace(most_rows=len(order))
    if job.groups is not None:  # of the surveyed rows. Each other row is a group of its own
        others = job.groups.max() + 1 + np.arange(len(order) - len(job.groups))
        job = job._replace(groups=np.r_[job.groups, others][order])
    return grow_trees(*sample, order.argsort()[validation], quantizer, job)


class Partitions:
    """A table in many files, surveyed. `X` and `y` are an even sample of it."""

    def __init__(self, paths: list[Path], read: Reader, model: Any) -> None:
        model._check_parameters()
        self._model, self._seed = model, int(model._generator().integers(2**62))
        lengths = dask.compute(*map(dask.delayed(_length), paths))
        share = SURVEY_ROWS / max(sum(lengths), 1)
        files = [_File(path, read, (self._seed, place), share) for place, path in enumerate(paths)]
        self._files = list(compress(files, lengths))
        tasks = (partial(_survey, file, clone(model)) for file in self._files)
        found = dask.compute(*(dask.delayed(task)() for task in tasks))
        surveys = [survey for survey in found if survey]
        if not surveys:
            raise ValueError("The Parquet files hold no rows.")
        self._schema = surveys[0].schema
        for file, survey in zip(self._files, found, strict=True):
            try:
                self._schema = merged(self._schema, survey.schema) if survey else self._schema
            except ValueError as error:
                raise ValueError(f"{file.path}: {error}") from None
        self._class_rows = sum((survey.class_rows for survey in surveys), Counter[Any]())
        self.rows = self._class_rows.total()
        frames = [survey.X.select(self._schema.names) for survey in surveys]
        self.X = pl.concat(frames, how="vertical_relaxed")
        self.y = np.hstack([survey.y for survey in surveys])

    def fit(self, held_out: Flags | None = None) -> None:
        """Fit the model on all rows but those of the sample that are held out."""
        kept = np.ones(len(self.y), bool) if held_out is None else ~held_out
        model, schema = self._model, self._schema
        y, matrix = self.y[kept], schema.read(self.X.filter(kept))
        classes, labels_of, class_rows = (self._classes if is_classifier(model) else self._bins)(y)
        shares = class_shares(class_rows, fitting.VOTER_ROWS)
        targets = None if is_classifier(model) else y
        batch = Batch(schema, matrix, classes, labels_of(y), np.ones(len(y)), targets)

        def run_jobs(
            sample: Sample, validation: Longs, quantizer: Quantizer, jobs: list[Job]
        ) -> list[Grown]:
            # Through `partial`, Dask passes our records on as they are, without looking inside.
            setting = (schema, classes, labels_of, quantizer, shares, len(jobs))
            drawn_rows = [
                dask.delayed(partial(_draw_samples, file, *setting), nout=len(jobs))()
                for file in self._files
            ]
            groups = [
                dask.delayed(partial(_grow_group, sample, validation, quantizer, job))(*samples)
                for job, *samples in zip(jobs, *drawn_rows, strict=True)
            ]
            return list(dask.compute(*groups))

        state = model._fit_state(batch, self._seed, False, run_jobs)
        state.learner.class_rows, state.class_weights = class_rows, 1.0 * class_rows
        if state.kept and self.rows > len(self.y):  # they are not all the rows
            sample = state.labelled(batch)
            factors = class_rows / np.maximum(sample.class_weights, 1e-300)
            sample = sample._replace(weights=sample.weights * factors[sample.labels])
            state.kept.thin(sample, capacity(schema, model._budget))
        state.profile = replace(Profile.learn(schema, matrix), rows=self.rows - int((~kept).sum()))
        state.level_counts = LevelCounts()
        state.level_counts.add(schema, matrix)
        model.state_ = state

    def _classes(self, y: np.ndarray) -> tuple[np.ndarray, Labeller, Longs]:
        """The classes, how to find a row's, and the rows of each in all files."""
        everyone = list(self._class_rows)
        classes = merge_classes(read_labels(y, len(y))[0], read_labels(everyone, len(everyone))[0])
        self._model._check_class_weight(classes)
        class_rows = np.array([self._class_rows[label] for label in classes.tolist()])
        return classes, lambda y: extend_labels(classes, y, len(y))[1], class_rows

    def _bins(self, y: Doubles) -> tuple[np.ndarray, Labeller, Longs]:
        """The same for the bins that a regressor will cut, with counts from the sample."""
        edges = TargetBins.learn(y, np.ones(len(y)), from_zero=False).edges
        class_rows = np.bincount(edges.searchsorted(y)) * self.rows // len(y)
        return (
            np.arange(len(class_rows)),
            lambda y: edges.searchsorted(read_targets(y, len(y))),
            class_rows,
        )
