"""Locks that end with their process, however it ends."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from artgrove.io.permissions import POSIX


def lock(descriptor: int, wait: bool) -> bool:
    """Whether this descriptor now holds the lock on its file. Closing it gives the lock up."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    return True


def still_named(descriptor: int, path: Path) -> bool:
    """Whoever held the lock before may have removed the file."""
    try:
        return os.path.samestat(os.fstat(descriptor), path.lstat())
    except FileNotFoundError:
        return False


@contextmanager
def lock_file(path: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """Hold an empty file that every user can lock, and remove it afterwards."""
    if not POSIX:
        from filelock import FileLock

        with FileLock(path):
            yield
        return
    waited = False
    while True:
        descriptor = _open_for_all(path)
        try:
            if not lock(descriptor, wait=waited):
                on_wait()
                waited = lock(descriptor, wait=True)
            if still_named(descriptor, path):
                try:
                    yield
                finally:
                    with suppress(OSError):  # another user's, in a folder such as /tmp
                        path.unlink()
                return
        finally:
            os.close(descriptor)


def _open_for_all(path: Path) -> int:
    reading = os.O_NOFOLLOW | os.O_NONBLOCK
    writing = reading | os.O_RDWR | os.O_CREAT  # NFS locks nothing less
    umask = os.umask(0)
    try:
        with suppress(PermissionError):
            return os.open(path, writing, 0o666)
        with suppress(FileNotFoundError):
            with suppress(PermissionError):
                return os.open(path, reading)
            path.unlink()  # one that is closed to us was not made here
        return os.open(path, writing, 0o666)
    finally:
        os.umask(umask)
