"""Kernels release the interpreter's lock, so plain threads run them side by side."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from artgrove.core import progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def on_cluster() -> bool:
    """Whether the caller has chosen a joblib back end that is not on this machine, as Dask's is."""
    from joblib.parallel import BACKENDS, get_active_backend

    local = [BACKENDS[name] for name in ("loky", "threading", "sequential") if name in BACKENDS]
    return type(get_active_backend()[0]) not in local


@contextmanager
def thread_map(n_jobs: int | None, most: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` on no more than `most` threads. joblib polls every 10 ms, longer than most jobs."""
    if most <= 1 or (threads := min(import_module("joblib").effective_n_jobs(n_jobs), most)) == 1:
        yield map
        return
    with ThreadPoolExecutor(threads) as pool:
        yield pool.map


def on_threads(
    work: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Results in order."""
    with thread_map(n_jobs, len(items)) as each:
        yield from each(work, items)


def by_blocks(
    work: Callable[[np.ndarray], np.ndarray],
    matrix: np.ndarray,
    n_jobs: int | None,
    rows: int = 1024,
) -> np.ndarray:
    """Apply `work` to blocks of rows: they stay in the cache, and Ctrl-C gets a turn."""
    if len(matrix) <= rows:
        return work(matrix)
    blocks = [matrix[start : start + rows] for start in range(0, len(matrix), rows)]
    results = []
    with progress.track("Predicting", len(matrix)) as advance:
        for result in on_threads(work, blocks, n_jobs):
            results.append(result)
            advance(len(result))
    return np.concatenate(results)
