"""Outputs that are written through, never replaced: pipes, devices and open descriptors."""

import errno
import io
import os
import re
import sys
from pathlib import Path
from typing import BinaryIO, NoReturn

_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")
_MOST_LINKS = 40  # as in Linux


class _Sequential(io.FileIO):
    """It acts as a pipe does. After `>>`, a zip archive that sought back would be damaged."""

    def seekable(self) -> bool:
        return False

    def tell(self) -> NoReturn:
        raise io.UnsupportedOperation("tell")


def is_stream(path: Path) -> bool:
    """`/dev/stdout` is one even where the shell has sent it to an ordinary file."""
    return bool(_descriptor(path)) or (path.exists() and not path.is_file())


def open_stream(path: Path) -> BinaryIO:
    """It goes on from where the stream is, and cuts nothing."""
    if (number := own_descriptor(path)) is None:
        return io.BufferedWriter(_Sequential(path, "a"))
    for printed in filter(None, (sys.stdout, sys.stderr)):
        printed.flush()
    return io.BufferedWriter(_Sequential(number, "w", closefd=False))


def own_descriptor(path: Path) -> int | None:
    """The descriptor of this process that `path` names, if any. It must be open for writing."""
    found = _descriptor(path)
    if not found or found["process"] not in (None, Path("/proc/self").resolve().name):
        return None
    import fcntl

    number = int(found["number"])
    if not path.exists() or fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(errno.EBADF, "This descriptor is not open for writing", str(path))
    return number


def _descriptor(path: Path) -> re.Match[str] | None:
    """Follow links one at a time, since the last would lead on to the descriptor's file."""
    for _ in range(_MOST_LINKS):
        path = Path(os.path.realpath(path.parent), path.name)
        if (found := _DESCRIPTOR.fullmatch(str(path))) or not path.is_symlink():
            return found
        path = path.parent / path.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))
