"""Compile a grove's kernels on all cores.

Numba compiles one function at a time in a process, so worker processes fill the cache beside the
one that fits. That one never depends on them: it compiles whatever it finds missing.
"""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numba

from artgrove.grove.signatures import kernels
from artgrove.kernels.locks import locked

_MOST_WORKERS = 3  # more would wait for the two largest kernels
# Not multiprocessing, which would fork our threads or import the user's `__main__` again.
_WORKER = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import work; work()"
_first_use = threading.Lock()


def fill_cache() -> None:
    """Compile each kernel that is not cached, and that no other process is compiling."""
    for kernel, signature in kernels():
        if not kernel.compile_ahead(signature):
            return


def work() -> None:
    def end_with_parent() -> None:
        os.read(0, 1)  # returns when the parent's end closes, however the parent ends
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    gc.disable()  # for a few seconds' work, collecting costs more than it frees
    fill_cache()
    os._exit(0)


@contextmanager
def compiling_ahead(n_jobs: int | None) -> Iterator[None]:
    """Run workers within this context, if the cache is empty. None means all cores."""
    with ExitStack() as stack:
        if _first_use.acquire(blocking=False) and _can_run_workers():
            _start_workers(stack, n_jobs or -1)
        yield


def _can_run_workers() -> bool:
    # In a frozen or embedded Python, the executable is the user's own program.
    python = Path(sys.executable or "").name.lower().startswith("python")
    return python and not (getattr(sys, "frozen", False) or numba.config.DISABLE_JIT)


def _start_workers(stack: ExitStack, n_jobs: int) -> None:
    kernel, signature = next(kernels())
    path = kernel.cache.path(signature)
    if path is None or kernel.cache.holds(signature):
        return
    from joblib import effective_n_jobs

    # Fits that start together, as in a parallel cross-validation, share one set of workers.
    if not stack.enter_context(locked(path.with_name("workers.lock"), 0)):
        return
    settings = {"NUMBA_CACHE_DIR": numba.config.CACHE_DIR, "OPENBLAS_NUM_THREADS": "1"}
    for _ in range(min(effective_n_jobs(n_jobs) - 1, _MOST_WORKERS)):
        with suppress(OSError):
            worker = subprocess.Popen(
                [sys.executable, "-c", _WORKER, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | settings,
            )
            stack.enter_context(worker)
            stack.callback(worker.kill)
