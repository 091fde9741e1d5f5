"""Write a file so that a reader, or a crash, finds either the old content or the new.

The new content is a draft until it is complete. On Linux a draft has no name, so a kill leaves
nothing. A named draft is locked by its writer, and the next writer removes any that is not.
"""

import errno
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from artgrove.io.locks import lock, still_named
from artgrove.io.permissions import POSIX, initial_mode, set_permissions
from artgrove.io.streams import is_stream, open_stream

_DESCRIPTORS = Path("/proc/self/fd")


def replacing(path: str | os.PathLike[str]) -> AbstractContextManager[BinaryIO]:
    """A file that takes the place of `path` only when the block ends without an error."""
    path = Path(path)
    if is_stream(path):
        return open_stream(path)
    return _replacing(path) if POSIX else _replacing_on_windows(path)


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """A private folder for the pieces of `path`. It is beside it, as /tmp is often in memory."""
    target = Path(tempfile.gettempdir(), path.name) if is_stream(path) else path.resolve()
    if not POSIX:
        with tempfile.TemporaryDirectory(dir=target.parent) as name:
            yield Path(name)
        return

    def create(folder: Path) -> int:
        while True:
            folder.mkdir(0o700)
            with suppress(FileNotFoundError):  # another writer took it for abandoned
                return os.open(folder, os.O_RDONLY)

    _remove_abandoned(target)
    folder, descriptor = _named_draft(target, create)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(descriptor)


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    target = path.resolve()
    _remove_abandoned(target)
    with _errors_naming(path):
        draft, descriptor = _open_draft(target)
    try:
        with open(descriptor, "wb", closefd=False) as file:
            with _errors_naming(path):
                set_permissions(descriptor, target)
            yield file
        with _errors_naming(path):
            os.fsync(descriptor)
            if not still_named(descriptor, draft):
                # Only with a dir_fd, which an absolute path ignores, does Python follow the link.
                os.link(_DESCRIPTORS / str(descriptor), draft, src_dir_fd=descriptor)
            draft.replace(target)
            _sync(target.parent)
    finally:
        draft.unlink(missing_ok=True)
        os.close(descriptor)


@contextmanager
def _replacing_on_windows(path: Path) -> Iterator[BinaryIO]:
    """It has no modes, and renames no file that is open."""
    with scratch_folder(path) as folder:
        with (folder / "draft").open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        (folder / "draft").replace(path.resolve())


def _open_draft(target: Path) -> tuple[Path, int]:
    """The name that it has or will have, and its locked descriptor."""
    mode = initial_mode(target)
    if hasattr(os, "O_TMPFILE") and _DESCRIPTORS.is_dir():
        with suppress(OSError):  # not every file system has it
            descriptor = os.open(target.parent, os.O_TMPFILE | os.O_WRONLY, mode)
            _hold(descriptor)
            return _draft_name(target), descriptor
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    return _named_draft(target, partial(os.open, flags=flags, mode=mode))


def _named_draft(target: Path, create: Callable[[Path], int]) -> tuple[Path, int]:
    while True:
        descriptor = create(draft := _draft_name(target))
        _hold(descriptor)
        if still_named(descriptor, draft):  # until it was locked, it looked abandoned
            return draft, descriptor
        os.close(descriptor)


def _hold(draft: int) -> None:
    with suppress(OSError):  # where there are no locks, no draft is removed either
        lock(draft, wait=True)


def _draft_name(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")


def _remove_abandoned(target: Path) -> None:
    pattern = re.compile(rf"\.{re.escape(target.name[:50])}\.[0-9a-f]{{8}}\.part")
    names: list[str] = []
    with suppress(OSError):
        names = os.listdir(target.parent)  # noqa: PTH208
    for draft in map(target.with_name, filter(pattern.fullmatch, names)):
        with suppress(OSError):  # it is another user's, or has just gone
            access = os.O_RDONLY if draft.is_dir() or not os.access(draft, os.W_OK) else os.O_RDWR
            descriptor = os.open(draft, access | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                if lock(descriptor, wait=False):
                    shutil.rmtree(draft) if draft.is_dir() else draft.unlink()
            finally:
                os.close(descriptor)


def _sync(folder: Path) -> None:
    """Until its folder is on the disk, a loss of power may undo a rename."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:  # a folder may be write-only, and not every file system syncs one
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    """The user knows nothing of the draft."""
    try:
        yield
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
