"""Locks between processes, which end with their process however it ends."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_POLL = 0.01  # seconds


def lock(descriptor: int, wait: bool) -> bool:
    """Whether this descriptor now holds the lock on its file. Closing it gives the lock up."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: Path, seconds: float) -> Iterator[bool]:
    """Hold a lock that only saves work. Gives False if another keeps it for so long.

    Where no lock can be made, everyone goes ahead.
    """
    with ExitStack() as stack:
        free = True
        with suppress(OSError):
            free = _acquire(stack, path, seconds)
        yield free


def _acquire(stack: ExitStack, path: Path, seconds: float) -> bool:
    if os.name != "posix":
        from filelock import FileLock, Timeout

        with suppress(Timeout):
            return bool(stack.enter_context(FileLock(path, timeout=seconds)))
        return False
    descriptor, end = stack.enter_context(path.open("ab")).fileno(), time.monotonic() + seconds
    while not (held := lock(descriptor, wait=False)) and time.monotonic() < end:
        time.sleep(_POLL)
    return held
